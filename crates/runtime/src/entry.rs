//! The table of entry points, and the look-up behind `vkGet*ProcAddr`.

use ash::vk;

use crate::Extensions;
use crate::param::{Lengths, Param, Return};
use scoria_host::guard::guarded;

/// Declares a module's `ENTRY_POINTS`: its commands, grouped by what makes them available.
///
/// ```text
/// entry_points! {
///     core(1, 0) { PFN_vkCreateBuffer => create, }
///     promoted(1, 1, "VK_KHR_bind_memory2") { PFN_vkBindBufferMemory2 => bind, }
///     extension("VK_KHR_swapchain") { PFN_vkQueuePresentKHR => present, }
/// }
/// ```
///
/// A promoted command answers to its name both with and without the extension's vendor suffix.
#[macro_export]
macro_rules! entry_points {
    ($($kind:ident $condition:tt { $($signature:ident => $function:expr,)* })*) => {
        pub const ENTRY_POINTS: &[$crate::EntryGroup] = &[$($crate::EntryGroup {
            availability: $crate::Availability::$kind $condition,
            entries: &[$({
                #[derive(Clone, Copy)]
                struct Name;
                impl $crate::Named for Name {
                    const SIGNATURE: &'static str = stringify!($signature);
                }
                $crate::Entry::new(Name, $function, None::<$crate::vk::$signature>)
            },)*],
        },)*];
    };
}

/// A function that can stand behind a C command. `Params` only tells the arities apart.
pub trait Handler<Params>: Copy {
    /// The type of the C function.
    type Signature: Copy;
    const C_FUNCTION: Self::Signature;
    /// The type of the handle that the command is dispatched on.
    const DISPATCH: vk::ObjectType;
}

/// A command's name as a type, since a C function can carry no value.
pub trait Named {
    /// The name, after `PFN_`.
    const SIGNATURE: &'static str;
}

/// A [`Handler`] in a second form, which first calls
/// [`Exclusive::announce`](crate::Exclusive::announce).
pub trait Announcing<Name, Params>: Handler<Params> {
    const ANNOUNCING: Self::Signature;
}

/// A [`Handler`] that takes its parameters with any lifetime, and so cannot keep what they borrow.
pub trait Borrowing<Params> {}

macro_rules! handlers {
    () => {};
    ($first:ident $first_value:ident $($type:ident $value:ident)*) => {
        impl<Fun, Ret, $first, $($type),*> Handler<($first, $($type),*)> for Fun
        where
            Fun: Fn($first, $($type),*) -> Ret + Copy,
            Ret: Return,
            $first: Param,
            $($type: Param,)*
        {
            type Signature = unsafe extern "system" fn($first::Raw, $($type::Raw),*) -> Ret::Raw;
            const DISPATCH: vk::ObjectType = $first::HANDLE;
            const C_FUNCTION: Self::Signature = {
                unsafe extern "system" fn c_function<Fun, Ret, $first, $($type),*>(
                    $first_value: $first::Raw,
                    $($value: $type::Raw),*
                ) -> Ret::Raw
                where
                    Fun: Fn($first, $($type),*) -> Ret + Copy,
                    Ret: Return,
                    $first: Param,
                    $($type: Param,)*
                {
                    const { assert!(size_of::<Fun>() == 0, "an entry point captures nothing") };
                    let lengths = &mut Lengths::default();
                    // SAFETY: `Fun` has no bytes and is `Copy`, and `Entry::new` was shown a value
                    // of it. The application promises valid usage of the parameters.
                    let result = guarded(|| unsafe {
                        let function: Fun = std::mem::zeroed();
                        function($first::from_raw($first_value, lengths), $($type::from_raw($value, lengths)),*).into_raw()
                    });
                    result.unwrap_or_else(|| {
                        // SAFETY: as above.
                        unsafe { $first::poison($first_value) };
                        Ret::PANICKED
                    })
                }
                c_function::<Fun, Ret, $first, $($type),*>
            };
        }
        impl<Fun, Ret, $first: Param, $($type: Param),*> Borrowing<($first, $($type),*)> for Fun
        where
            Fun: for<'call> Fn($first::Lent<'call>, $($type::Lent<'call>),*) -> Ret,
        {
        }

        impl<Name: Named, Fun, Ret, $first, $($type),*> Announcing<Name, ($first, $($type),*)> for Fun
        where
            Fun: Fn($first, $($type),*) -> Ret + Copy,
            Ret: Return,
            $first: Param,
            $($type: Param,)*
        {
            const ANNOUNCING: Self::Signature = {
                unsafe extern "system" fn announcing<Name: Named, Fun, Ret, $first, $($type),*>(
                    $first_value: $first::Raw,
                    $($value: $type::Raw),*
                ) -> Ret::Raw
                where
                    Fun: Fn($first, $($type),*) -> Ret + Copy,
                    Ret: Return,
                    $first: Param,
                    $($type: Param,)*
                {
                    // Hidden from the optimiser, which would otherwise copy the whole command here.
                    let plain = std::hint::black_box(<Fun as Handler<($first, $($type),*)>>::C_FUNCTION);
                    // SAFETY: the application promises valid usage of the parameters.
                    unsafe {
                        $first::announce($first_value, &Name::SIGNATURE["PFN_".len()..]);
                        plain($first_value, $($value),*)
                    }
                }
                announcing::<Name, Fun, Ret, $first, $($type),*>
            };
        }
        handlers!($($type $value)*);
    };
}

handlers!(A a B b C c D d E e F f G g H h I i J j K k);

type VoidFunction = unsafe extern "system" fn();

/// What a command is dispatched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Global,
    Instance,
    PhysicalDevice,
    Device,
}

/// One command.
pub struct Entry {
    name: &'static str,
    /// Of the name without its vendor's suffix.
    stem_hash: u32,
    pub function: VoidFunction,
    /// The same command, but it first tells its name to the object that it is dispatched on.
    pub announcing: VoidFunction,
    pub level: Level,
}

impl Entry {
    /// The last argument has the type that Vulkan's headers give the command, so a function with
    /// other parameters does not compile.
    pub const fn new<N: Named + Copy, F: Announcing<N, P> + Borrowing<P>, P>(
        _: N,
        _: F,
        _: Option<F::Signature>,
    ) -> Self {
        let level = match F::DISPATCH {
            vk::ObjectType::UNKNOWN => Level::Global,
            vk::ObjectType::INSTANCE => Level::Instance,
            vk::ObjectType::PHYSICAL_DEVICE => Level::PhysicalDevice,
            _ => Level::Device,
        };
        // SAFETY: all are function pointers, and callers cast these back before they call them.
        let [function, announcing] =
            unsafe { std::mem::transmute_copy(&[F::C_FUNCTION, F::ANNOUNCING]) };
        let name = N::SIGNATURE.split_at("PFN_".len()).1;
        Self { name, stem_hash: hash(split_suffix(name).0), function, announcing, level }
    }
}

/// The core version and the extension that provide some commands; either may be missing.
#[derive(Clone, Copy)]
pub struct Availability {
    version: Option<u32>,
    extension: Option<&'static str>,
}

impl Availability {
    pub const fn core(major: u32, minor: u32) -> Self {
        Self { version: Some(vk::make_api_version(0, major, minor, 0)), extension: None }
    }

    pub const fn extension(name: &'static str) -> Self {
        Self { version: None, extension: Some(name) }
    }

    pub const fn promoted(major: u32, minor: u32, name: &'static str) -> Self {
        Self { extension: Some(name), ..Self::core(major, minor) }
    }
}

pub struct EntryGroup {
    pub availability: Availability,
    pub entries: &'static [Entry],
}

/// A command's name, apart from its vendor's suffix.
const fn split_suffix(name: &str) -> (&str, &str) {
    let mut stem = name.len();
    while stem > 0 && name.as_bytes()[stem - 1].is_ascii_uppercase() {
        stem -= 1;
    }
    name.split_at(stem)
}

/// FNV-1a. A loader asks for every command that it knows, so most comparisons should be of one word.
const fn hash(text: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, text.as_bytes());
    while let [byte, later @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), later);
    }
    hash
}

/// The command called `name`, if that version of Vulkan or one of the extensions provides it. `extensions` gives their
/// aliases.
pub fn find_entry<D>(
    modules: &[&'static [EntryGroup]],
    extensions: &Extensions<D>,
    name: &str,
    api_version: u32,
    has_extension: &dyn Fn(&str) -> bool,
) -> Option<&'static Entry> {
    let (stem, suffix) = split_suffix(name);
    let is_vendor_of = |extension: &str| extension.split('_').nth(1) == Some(suffix);
    let is_available = |availability: Availability, declared_suffix| match availability {
        Availability { version: Some(version), .. } if suffix.is_empty() => version <= api_version,
        Availability { version, extension: Some(extension) } => {
            let is_own_name =
                if version.is_some() { is_vendor_of(extension) } else { suffix == declared_suffix };
            (is_own_name && has_extension(extension))
                || extensions.aliases(extension).any(|it| is_vendor_of(it) && has_extension(it))
        }
        _ => false,
    };
    let stem_hash = hash(stem);
    modules.iter().copied().flatten().find_map(|group| {
        group.entries.iter().filter(|entry| entry.stem_hash == stem_hash).find(|entry| {
            let (declared_stem, declared_suffix) = split_suffix(entry.name);
            declared_stem == stem && is_available(group.availability, declared_suffix)
        })
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;
    use crate::{Allocator, Count, In, Object, Owned};

    #[derive(Default)]
    struct Device {
        poisoned: AtomicBool,
    }

    impl Object for Device {
        type Handle = vk::Device;

        fn poison(&self) {
            self.poisoned.store(true, Ordering::Relaxed);
        }
    }

    fn bind(_: &Device, _: Count, infos: &[In<vk::BindBufferMemoryInfo>]) -> vk::Result {
        vk::Result::from_raw(infos[1].memory_offset as i32)
    }

    entry_points! {
        promoted(1, 1, "VK_KHR_bind_memory2") { PFN_vkBindBufferMemory2 => bind, }
    }

    /// The alias is made up.
    const EXTENSIONS: Extensions<()> =
        Extensions(&[crate::extensions! { |device: &()| amd::gcn_shader = khr::bind_memory2 {} }]);

    fn find(name: &str, version: u32, extension: bool) -> Option<&'static Entry> {
        find_entry(&[ENTRY_POINTS], &EXTENSIONS, name, version, &|_| extension)
    }

    #[test]
    fn an_alias_gives_a_command_its_own_suffix_and_no_other() {
        let is_found = |name, enabled| {
            find_entry(&[ENTRY_POINTS], &EXTENSIONS, name, 0, &|it| it == enabled).is_some()
        };
        assert!(is_found("vkBindBufferMemory2AMD", "VK_AMD_gcn_shader"));
        assert!(!is_found("vkBindBufferMemory2KHR", "VK_AMD_gcn_shader"));
        assert!(!is_found("vkBindBufferMemory2AMD", "VK_KHR_bind_memory2"));
    }

    #[test]
    fn a_promoted_command_has_one_name_for_the_version_and_one_for_the_extension() {
        assert!(find("vkBindBufferMemory2", vk::API_VERSION_1_1, false).is_some());
        assert!(find("vkBindBufferMemory2", vk::API_VERSION_1_0, true).is_none());
        assert!(find("vkBindBufferMemory2KHR", vk::API_VERSION_1_0, true).is_some());
        assert!(find("vkBindBufferMemory2KHR", vk::API_VERSION_1_1, false).is_none());
        assert!(find("vkBindBufferMemory2EXT", vk::API_VERSION_1_1, true).is_none());
    }

    #[test]
    fn a_panic_becomes_an_error_and_poisons_the_object() {
        let entry = find("vkBindBufferMemory2", vk::API_VERSION_1_1, false).unwrap();
        assert_eq!(entry.level, Level::Device);
        let device = Owned::new(Device::default(), Allocator::default()).unwrap();
        let infos = [vk::BindBufferMemoryInfo::default().memory_offset(5); 2];
        // SAFETY: the function has this type, and the array holds at least `count` elements.
        let call = |count| unsafe {
            let bind: vk::PFN_vkBindBufferMemory2 = std::mem::transmute(entry.function);
            bind(device.handle(), count, infos.as_ptr())
        };
        assert_eq!(call(2), vk::Result::INCOMPLETE);
        assert!(!device.poisoned.load(Ordering::Relaxed));
        assert_eq!(call(1), vk::Result::ERROR_UNKNOWN);
        assert!(device.poisoned.load(Ordering::Relaxed));
    }
}
