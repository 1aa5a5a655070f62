//! Tables of extensions and features, from which come both the reports and the checks.
//!
//! `D` is what a row may ask, where its answer depends on the device.

use std::ffi::{CStr, c_char};

use ash::vk;

use crate::{Enumeration, In, Reply};

/// Whether an extension or a feature is offered.
pub enum Support<D> {
    No,
    Yes,
    If(fn(&D) -> bool),
}

impl<D> Clone for Support<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Support<D> {}

impl<D> Support<D> {
    fn on(self, device: &D) -> bool {
        match self {
            Support::No => false,
            Support::Yes => true,
            Support::If(holds) => holds(device),
        }
    }
}

/// A row of [`extensions!`](crate::extensions).
pub struct Extension<D: 'static> {
    pub name: &'static CStr,
    pub revision: u32,
    /// The extension that this is only another name for.
    pub alias_of: Option<&'static CStr>,
    pub support: Support<D>,
    pub features: &'static [FeatureStruct<D>],
    pub report_properties: fn(&D, &mut Reply<vk::PhysicalDeviceProperties2>),
}

/// Makes rows of [`Extension`]. A structure names every field, or it does not compile.
///
/// ```text
/// extensions! { |device: &PhysicalDevice|
///     khr::maintenance4 {
///         features PhysicalDeviceMaintenance4Features { maintenance4: true }
///         properties PhysicalDeviceMaintenance4Properties { max_buffer_size: device.largest() }
///     }
///     khr::cooperative_matrix if (device.has_matrices()) { ... }
///     amd::draw_indirect_count = khr::draw_indirect_count {}
/// }
/// ```
///
/// A feature is `true`, `false`, or a question to the device in parentheses. An alias has the commands of the
/// extension that it names, under its own vendor's suffix.
#[macro_export]
macro_rules! extensions {
    (|$device:ident: $asked:ty| $($vendor:ident::$name:ident $(= $original_vendor:ident::$original:ident)? $(if $condition:tt)? {
        $(features $features:ident $supported:tt)*
        $(properties $properties:ident { $($field:ident: $value:expr),* $(,)? })*
    })*) => {
        &[$($crate::Extension {
            name: $crate::vendors::$vendor::$name::NAME,
            revision: $crate::vendors::$vendor::$name::SPEC_VERSION,
            alias_of: [$(Some($crate::vendors::$original_vendor::$original::NAME),)? None][0],
            support: $crate::support!($device: $asked, $($condition)?),
            features: $crate::feature_structs! { |$device: $asked| $($features $supported)* },
            report_properties: |#[allow(unused_variables)] $device: $asked, _chain| {
                $(if let Some(out) = _chain.find::<$crate::vk::$properties>() {
                    let $crate::vk::$properties { s_type: _, p_next: _, $($field,)* _marker } = out;
                    $(*$field = $value;)*
                })*
            },
        }),*]
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! support {
    ($device:ident: $asked:ty, $(true)?) => {
        $crate::Support::Yes
    };
    ($device:ident: $asked:ty, false) => {
        $crate::Support::No
    };
    ($device:ident: $asked:ty, ($condition:expr)) => {
        $crate::Support::If(|$device: $asked| $condition)
    };
    ($device:ident: $asked:ty, {$support:expr}) => {
        $support
    };
}

/// All the extensions of an instance or of a device, in groups.
pub struct Extensions<D: 'static>(pub &'static [&'static [Extension<D>]]);

/// The name of each, and that of the extension which it is an alias of.
#[derive(Clone)]
pub struct EnabledExtensions(Vec<(&'static CStr, Option<&'static CStr>)>);

impl<D> Extensions<D> {
    pub fn rows(&self) -> impl Iterator<Item = &'static Extension<D>> + use<D> {
        self.0.iter().copied().flatten()
    }

    /// Whether some device may have it.
    pub fn has(&self, name: &str) -> bool {
        self.rows().any(|row| row.name.to_bytes() == name.as_bytes())
    }

    /// The other names of an extension.
    pub fn aliases<'a>(&self, name: &'a str) -> impl Iterator<Item = &'static str> + use<'a, D> {
        let is_alias =
            |row: &&Extension<D>| row.alias_of.is_some_and(|it| it.to_bytes() == name.as_bytes());
        self.rows().filter(is_alias).filter_map(|row| row.name.to_str().ok())
    }

    /// The support of the feature of this name, in whichever structure has it.
    pub const fn feature(&self, name: &str) -> Support<D> {
        let mut groups = self.0;
        while let [group, later_groups @ ..] = groups {
            let mut rows = *group;
            while let [row, later_rows @ ..] = rows {
                if let Some(support) = FeatureStruct::find(row.features, name) {
                    return support;
                }
                rows = later_rows;
            }
            groups = later_groups;
        }
        Support::No
    }

    /// Each structure of features, with `device` if that has its extension.
    pub fn feature_structs<'a>(
        &self,
        device: &'a D,
    ) -> impl Iterator<Item = (&'static FeatureStruct<D>, Option<&'a D>)> + use<'a, D> {
        self.rows().flat_map(move |row| {
            let device = row.support.on(device).then_some(device);
            row.features.iter().map(move |it| (it, device))
        })
    }

    pub fn enumerate(
        &self,
        device: &D,
        layer: Option<&CStr>,
        out: Enumeration<vk::ExtensionProperties>,
    ) -> vk::Result {
        if layer.is_some() {
            return vk::Result::ERROR_LAYER_NOT_PRESENT;
        }
        out.fill(self.rows().filter(|row| row.support.on(device)).map(|row| {
            vk::ExtensionProperties {
                extension_name: c_string(row.name.to_bytes()),
                spec_version: row.revision,
            }
        }))
    }

    pub fn enable(
        &self,
        device: &D,
        names: &[In<*const c_char>],
    ) -> Result<EnabledExtensions, vk::Result> {
        let find = |name: &In<_>| {
            let name = In::to_c_str(name);
            let row = self.rows().find(|row| row.name == name && row.support.on(device))?;
            Some((row.name, row.alias_of))
        };
        let enabled: Option<_> = names.iter().map(find).collect();
        enabled.map(EnabledExtensions).ok_or(vk::Result::ERROR_EXTENSION_NOT_PRESENT)
    }
}

impl EnabledExtensions {
    /// Whether the extension is enabled, by this name or by an alias.
    pub fn contains(&self, name: &str) -> bool {
        let mut originals = self.0.iter().filter_map(|&(_, original)| original);
        self.contains_exactly(name) || originals.any(|it| it.to_bytes() == name.as_bytes())
    }

    pub fn contains_exactly(&self, name: &str) -> bool {
        self.0.iter().any(|(enabled, _)| enabled.to_bytes() == name.as_bytes())
    }
}

/// Text for a field of fixed size, cut if need be, and ended with zeros.
pub fn c_string<const N: usize>(text: impl AsRef<[u8]>) -> [c_char; N] {
    let mut field = [0; N];
    field[..N - 1].iter_mut().zip(text.as_ref()).for_each(|(to, &from)| *to = from as c_char);
    field
}

/// One structure of features. Made by [`feature_structs!`](crate::feature_structs).
pub struct FeatureStruct<D: 'static> {
    s_type: vk::StructureType,
    /// The name and offset of each feature.
    fields: &'static [(&'static str, usize, Support<D>)],
}

/// A table of feature structures. It names every field, or it does not compile.
#[macro_export]
macro_rules! feature_structs {
    (|$device:ident: $asked:ty| $($type:ident { $($field:ident: $supported:tt),* $(,)? })*) => {
        &[$({
            use $crate::{TaggedStructure, vk::$type};
            let _names_every_field = |$type { s_type: _, p_next: _, $($field: _,)* _marker }| ();
            // SAFETY: these are the structure's own type and offsets, and features are `VkBool32`.
            unsafe {
                $crate::FeatureStruct::new($type::STRUCTURE_TYPE, const {
                    &[$((stringify!($field), std::mem::offset_of!($type, $field), $crate::support!($device: $asked, $supported))),*]
                })
            }
        }),*]
    };
}

impl<D> FeatureStruct<D> {
    /// # Safety
    /// A structure of type `s_type` has a `VkBool32` at each offset.
    pub const unsafe fn new(
        s_type: vk::StructureType,
        fields: &'static [(&'static str, usize, Support<D>)],
    ) -> Self {
        Self { s_type, fields }
    }

    const fn find(mut structs: &[Self], name: &str) -> Option<Support<D>> {
        while let [first, others @ ..] = structs {
            let mut fields = first.fields;
            while let [(field, _, support), rest @ ..] = fields {
                if field.eq_ignore_ascii_case(name) && !matches!(support, Support::No) {
                    return Some(*support);
                }
                fields = rest;
            }
            structs = others;
        }
        None
    }

    /// Fills in the structure, if the chain has it. `None` is a device that lacks the extension.
    pub fn report(&self, device: Option<&D>, chain: &mut Reply<vk::PhysicalDeviceFeatures2>) {
        let Some(base) = chain.find_raw(self.s_type) else { return };
        for &(_, offset, support) in self.fields {
            let is_supported = device.is_some_and(|device| support.on(device));
            // SAFETY: see `new`.
            unsafe { base.byte_add(offset).cast::<vk::Bool32>().write(is_supported.into()) };
        }
    }

    /// The features of this structure that `info` asks for, each with whether it is supported.
    pub fn asked(
        &self,
        device: Option<&D>,
        info: &In<vk::DeviceCreateInfo>,
    ) -> impl Iterator<Item = (&'static str, bool)> {
        let base = info.find_raw(self.s_type);
        self.fields.iter().filter_map(move |&(name, offset, support)| {
            // SAFETY: see `new`.
            let value = unsafe { base?.byte_add(offset).cast::<vk::Bool32>().read() };
            (value != 0).then(|| (name, device.is_some_and(|device| support.on(device))))
        })
    }
}

/// Whether all the Vulkan 1.0 features in `asked` are in `supported`.
pub fn core_features_allow(
    supported: &vk::PhysicalDeviceFeatures,
    asked: &vk::PhysicalDeviceFeatures,
) -> bool {
    type Flags = [vk::Bool32; size_of::<vk::PhysicalDeviceFeatures>() / 4];
    // SAFETY: the structure is `repr(C)` and has only `VkBool32` fields.
    let flags =
        |features| unsafe { std::mem::transmute::<vk::PhysicalDeviceFeatures, Flags>(features) };
    flags(*supported)
        .iter()
        .zip(flags(*asked))
        .all(|(&supported, asked)| supported != 0 || asked == 0)
}
