//! Tables of extensions and features, from which come both the reports and the checks.

use std::ffi::{CStr, c_char};

use ash::vk;

use crate::{Enumeration, In, Reply};

/// The extensions that are offered: names and revisions.
pub struct Extensions(pub &'static [(&'static CStr, u32)]);

#[derive(Clone)]
pub struct EnabledExtensions(Vec<&'static CStr>);

impl Extensions {
    pub const fn offers(&self, name: &str) -> bool {
        let mut rest = self.0;
        while let [(offered, _), others @ ..] = rest {
            if offered.to_bytes().eq_ignore_ascii_case(name.as_bytes()) {
                return true;
            }
            rest = others;
        }
        false
    }

    pub fn enumerate(
        &self,
        layer: Option<&CStr>,
        is_usable: impl Fn(&CStr) -> bool,
        out: Enumeration<vk::ExtensionProperties>,
    ) -> vk::Result {
        if layer.is_some() {
            return vk::Result::ERROR_LAYER_NOT_PRESENT;
        }
        let usable = self.0.iter().filter(|(name, _)| is_usable(name));
        out.fill(usable.map(|&(name, spec_version)| vk::ExtensionProperties {
            extension_name: c_string(name.to_bytes()),
            spec_version,
        }))
    }

    pub fn enable(&self, names: &[In<*const c_char>]) -> Result<EnabledExtensions, vk::Result> {
        let find = |name: &In<_>| {
            self.0.iter().map(|row| row.0).find(|&offered| offered == In::to_c_str(name))
        };
        let enabled: Option<_> = names.iter().map(find).collect();
        enabled.map(EnabledExtensions).ok_or(vk::Result::ERROR_EXTENSION_NOT_PRESENT)
    }
}

impl EnabledExtensions {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|enabled| enabled.to_bytes() == name.as_bytes())
    }
}

/// Text for a field of fixed size, cut if need be, and ended with zeros.
pub fn c_string<const N: usize>(text: impl AsRef<[u8]>) -> [c_char; N] {
    let mut field = [0; N];
    field[..N - 1].iter_mut().zip(text.as_ref()).for_each(|(to, &from)| *to = from as c_char);
    field
}

/// One structure of features. Made by [`feature_structs!`](crate::feature_structs).
pub struct FeatureStruct {
    s_type: vk::StructureType,
    /// The name and offset of each feature, and whether it is supported.
    fields: &'static [(&'static str, usize, bool)],
}

/// A table of feature structures. It names every field, or it does not compile.
#[macro_export]
macro_rules! feature_structs {
    ($($type:ident { $($field:ident: $supported:expr),* $(,)? })*) => {
        &[$({
            #[allow(unused_imports)]
            use $crate::vk::*;
            let _names_every_field = |$type { s_type: _, p_next: _, $($field: _,)* _marker }| ();
            let fields = const { &[$((stringify!($field), std::mem::offset_of!($type, $field), $supported)),*] };
            // SAFETY: these are the structure's own type and offsets, and features are `VkBool32`.
            unsafe { $crate::FeatureStruct::new($type::STRUCTURE_TYPE, fields) }
        }),*]
    };
}

impl FeatureStruct {
    /// # Safety
    /// A structure of type `s_type` has a `VkBool32` at each offset.
    pub const unsafe fn new(
        s_type: vk::StructureType,
        fields: &'static [(&'static str, usize, bool)],
    ) -> Self {
        Self { s_type, fields }
    }

    /// Whether any of `structs` has a feature of this name that is supported.
    pub const fn any_supports(mut structs: &[FeatureStruct], name: &str) -> bool {
        while let [first, others @ ..] = structs {
            let mut fields = first.fields;
            while let [(field, _, supported), rest @ ..] = fields {
                if *supported && field.eq_ignore_ascii_case(name) {
                    return true;
                }
                fields = rest;
            }
            structs = others;
        }
        false
    }

    /// Fills in the structure, if the chain has it.
    pub fn report(&self, chain: &mut Reply<vk::PhysicalDeviceFeatures2>) {
        let Some(base) = chain.find_raw(self.s_type) else { return };
        for &(_, offset, supported) in self.fields {
            // SAFETY: see `new`.
            unsafe { base.byte_add(offset).cast::<vk::Bool32>().write(supported.into()) };
        }
    }

    /// The features of this structure that `info` asks for, and whether each is supported.
    fn asked(&self, info: &In<vk::DeviceCreateInfo>) -> impl Iterator<Item = (&'static str, bool)> {
        let base = info.find_raw(self.s_type);
        self.fields.iter().filter_map(move |&(name, offset, supported)| {
            // SAFETY: see `new`.
            let value = unsafe { base?.byte_add(offset).cast::<vk::Bool32>().read() };
            (value != 0).then_some((name, supported))
        })
    }

    /// Whether all that `info` asks for in this structure is supported.
    pub fn allows(&self, info: &In<vk::DeviceCreateInfo>) -> bool {
        self.asked(info).all(|(_, supported)| supported)
    }

    /// Whether `info` asks, in this structure, for the feature of this name.
    pub fn enables(&self, info: &In<vk::DeviceCreateInfo>, feature: &str) -> bool {
        self.asked(info).any(|(name, _)| name == feature)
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
