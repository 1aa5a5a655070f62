//! What is newer than the headers that `ash` is made from, in the form that `ash` would give it.
//!
//! `generated.rs` is made from Vulkan's registry. To add an extension, name it in `tests/newer/main.rs`
//! and run `UPDATE_EXPECT=1 cargo test -p scoria-runtime`. A type that `ash` has under an older name
//! is an alias of that. A new value of one of its enums is a constant of this module.

use std::ffi::c_void;
use std::marker::PhantomData;

use ash::vk;

macro_rules! extensions {
    ($($module:ident = $name:literal, $revision:literal;)*) => {$(
        pub mod $module {
            pub const NAME: &std::ffi::CStr = $name;
            pub const SPEC_VERSION: u32 = $revision;
        }
    )*};
}

macro_rules! handles {
    ($($name:ident = $object_type:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(u64);

        impl vk::Handle for $name {
            const TYPE: vk::ObjectType = vk::ObjectType::from_raw($object_type);

            fn as_raw(self) -> u64 {
                self.0
            }

            fn from_raw(raw: u64) -> Self {
                Self(raw)
            }
        }
    )*};
}

/// Enums and sets of flags.
macro_rules! numbers {
    ($($name:ident: $raw:ty { $($constant:ident = $value:literal,)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub $raw);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            pub const fn from_raw(raw: $raw) -> Self {
                Self(raw)
            }
        }
    )*};
}

macro_rules! records {
    ($($kind:ident $name:ident $(<$life:lifetime>)? $(= $s_type:literal)? { $($field:ident: $type:ty,)* })*) => {
        $(
            records!(@declare $kind $name [$($life)?] { $($field: $type,)* });
            records!(@debug $kind $name [$($life)?] { $($field,)* });
            $(
                // SAFETY: it is `repr(C)` and starts with `sType` and `pNext`.
                unsafe impl vk::TaggedStructure for $name<'_> {
                    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw($s_type);
                }
            )?
        )*

        /// For the test against the C header: the name, the size and the offsets of each.
        #[doc(hidden)]
        pub const LAYOUTS: &[(&str, usize, &[usize])] =
            &[$((stringify!($name), size_of::<$name>(), &[$(std::mem::offset_of!($name, $field)),*])),*];
    };
    (@debug $kind:ident $name:ident [$($life:lifetime)?] { $($field:ident,)* }) => {
        impl $(<$life>)? std::fmt::Debug for $name $(<$life>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                records!(@fields $kind self f $name $($field)*)
            }
        }
    };
    (@fields struct $self:ident $f:ident $name:ident $($field:ident)*) => {
        $f.debug_struct(stringify!($name))$(.field(stringify!($field), &$self.$field))*.finish()
    };
    (@fields union $self:ident $f:ident $name:ident $($field:ident)*) => {
        $f.write_str(stringify!($name))
    };
    (@declare $kind:ident $name:ident [$life:lifetime] { $($field:ident: $type:ty,)* }) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub $kind $name<$life> {
            $(pub $field: $type,)*
            pub _marker: PhantomData<&$life ()>,
        }
    };
    (@declare $kind:ident $name:ident [] { $($field:ident: $type:ty,)* }) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub $kind $name { $(pub $field: $type,)* }
    };
}

include!("generated.rs");
