//! The forms in which the ABI is declared. Each declaration also yields the C expressions that
//! must equal it, so nothing can be added without being checked against the headers.

use std::marker::PhantomData;

use bytemuck::Pod;

/// An ioctl whose argument is a `T`: a C struct, of which any bytes make a valid value.
#[derive(Clone, Copy, Debug)]
pub struct Ioctl<T> {
    /// The command number, which is all that DRM dispatches on.
    pub number: u8,
    /// Whether the kernel writes the argument back.
    pub replies: bool,
    argument: PhantomData<T>,
}

impl<T> Ioctl<T> {
    /// # Safety
    ///
    /// Every bit pattern is a valid `T`. That is less than `Pod`, which `drm-ffi`'s structs are not.
    pub(crate) const unsafe fn new(number: u8, replies: bool) -> Self {
        Ioctl { number, replies, argument: PhantomData }
    }

    /// The code that `ioctl(2)` takes: direction, argument size, the letter `d` and the number.
    pub const fn request(&self) -> u32 {
        let direction = if self.replies { 3 } else { 1 };
        direction << 30
            | (size_of::<T>() as u32) << 16
            | (drm_ffi::DRM_IOCTL_BASE as u32) << 8
            | self.number as u32
    }
}

/// The `in` arm of a C union, whose first bytes the kernel overwrites with the `out` arm.
pub trait Union: Pod {
    type Reply: Pod;

    fn reply(&self) -> Self::Reply {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(self)[..size_of::<Self::Reply>()])
    }

    fn set_reply(&mut self, reply: Self::Reply) {
        bytemuck::bytes_of_mut(self)[..size_of::<Self::Reply>()]
            .copy_from_slice(bytemuck::bytes_of(&reply));
    }
}

/// Declares structs. `as "name"` gives a field's C name where it differs, and `as ""` marks padding
/// that C leaves implicit.
macro_rules! structs {
    ($($(#[$meta:meta])* $name:ident = $c_type:literal {
        $($(#[$field_meta:meta])* $field:ident $(as $c_field:literal)?: $type:ty,)*
    })*) => {
        $(
            $(#[$meta])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
            pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }
        )*

        #[cfg(test)]
        pub(crate) fn layouts() -> Vec<(String, u64)> {
            let mut facts = Vec::new();
            $(
                facts.push((format!("sizeof({})", $c_type), size_of::<$name>() as u64));
                $(if let [.., field] = [stringify!($field) $(, $c_field)?] && !field.is_empty() {
                    let offset = std::mem::offset_of!($name, $field) as u64;
                    facts.push((format!("offsetof({}, {field})", $c_type), offset));
                })*
            )*
            facts
        }
    };
}

/// Declares constants, whose C names have `$prefix` in front.
macro_rules! constants {
    ($prefix:literal; $($type:ty { $($name:ident = $value:expr,)* })*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        pub(crate) fn values() -> Vec<(String, u64)> {
            vec![$($((format!("{}{}", $prefix, stringify!($name)), $name as u64),)*)*]
        }
    };
}

/// Declares ioctls, as `NAME = number, argument, whether the kernel replies in it`.
macro_rules! ioctls {
    ($prefix:literal; $($name:ident = $number:expr, $argument:ty, $replies:expr;)*) => {
        $(
            // SAFETY: the kernel's structs hold only integers and raw pointers.
            pub const $name: $crate::Ioctl<$argument> = unsafe { $crate::Ioctl::new($number, $replies) };
        )*

        #[cfg(test)]
        pub(crate) fn requests() -> Vec<(String, u64)> {
            vec![$((format!("{}{}", $prefix, stringify!($name)), $name.request().into()),)*]
        }
    };
}
