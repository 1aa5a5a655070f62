//! Vulkan plumbing with no hardware in it.
//!
//! An entry point is a safe Rust function. Its parameters are those of the C command, in the same
//! order, but with types that say what Vulkan's valid-usage rules promise about them:
//!
//! | C parameter | Rust parameter |
//! | --- | --- |
//! | a handle | `&T`, `Option<&T>`, [`Ref<T>`] to know the handle too, `&mut T` if it is [`Exclusive`] |
//! | a handle to destroy | `Option<Owned<T>>` |
//! | `const T*` | [`&In<T>`](In), `Option<&In<T>>` |
//! | a count, then `const T*` | [`Count`], then `&[In<T>]`, `&[T]` for plain data, `&[u8]` for `void` |
//! | `T*` | [`Out<T>`], or [`&mut Reply<T>`](Reply) if `T` has a `pNext` chain |
//! | `uint32_t*`, then `T*` | [`Capacity`], then [`Enumeration<T>`] |
//! | `const VkAllocationCallbacks*` | [`Allocator`] |
//! | a number, an enum, flags | itself; [`Raw<T>`] for any other type |
//!
//! [`entry_points!`] wraps each function in a C function that converts the parameters and catches
//! panics, and checks the result against the signature in Vulkan's headers at compile time. So the
//! `unsafe` that a driver needs to read its input is written once, here.
//!
//! Whatever a parameter borrows, it borrows for the call alone:
//!
//! ```
//! # use scoria_runtime::{Object, entry_points, vk};
//! # struct Device;
//! # impl Object for Device { type Handle = vk::Device; }
//! fn wait_idle(_: &Device) -> vk::Result { vk::Result::SUCCESS }
//! entry_points! { core(1, 0) { PFN_vkDeviceWaitIdle => wait_idle, } }
//! ```
//!
//! A function that could keep its parameter is no entry point:
//!
//! ```compile_fail
//! # use scoria_runtime::{Object, entry_points, vk};
//! # struct Device;
//! # impl Object for Device { type Handle = vk::Device; }
//! fn wait_idle(_: &'static Device) -> vk::Result { vk::Result::SUCCESS }
//! entry_points! { core(1, 0) { PFN_vkDeviceWaitIdle => wait_idle, } }
//! ```
//!
//! Nor is one that would change an object which other threads may be using:
//!
//! ```compile_fail
//! # use scoria_runtime::{Object, entry_points, vk};
//! # struct Device;
//! # impl Object for Device { type Handle = vk::Device; }
//! fn wait_idle(_: &mut Device) -> vk::Result { vk::Result::SUCCESS }
//! entry_points! { core(1, 0) { PFN_vkDeviceWaitIdle => wait_idle, } }
//! ```

mod allocator;
mod capabilities;
mod descriptor_writes;
pub mod discards;
mod entry;
mod fields;
mod input;
pub mod layouts;
pub mod newer;
mod object;
mod output;
mod param;
mod pipeline_info;
pub mod private_data;
mod ray_pipeline;
pub mod render_pass;
pub mod rendering;
pub mod upgrade;
mod wide_flags;

pub use allocator::Allocator;
pub use ash::vk::TaggedStructure;
pub use capabilities::{
    EnabledExtensions, Extension, Extensions, FeatureStruct, Support, c_string, core_features_allow,
};
pub use descriptor_writes::DescriptorWrites;
pub use entry::{
    Announcing, Availability, Borrowing, Entry, EntryGroup, Handler, Level, Named, find_entry,
};
pub use input::{In, slice};
pub use object::{Exclusive, Object, Owned, Ref};
pub use output::{Enumeration, Out, OutArray, OutBytes, Reply, write_all_or_none, write_blob};
pub use param::{Capacity, Count, Raw};
pub use pipeline_info::{AnyPipelineInfo, PipelineInfo};

/// Every name of Vulkan, for our macros.
#[doc(hidden)]
pub mod vk {
    pub use ash::vk::*;

    pub use crate::newer::*;
}

/// The modules that name extensions, for our macros.
#[doc(hidden)]
pub mod vendors {
    pub use ash::{amd, ext, google, intel, khr, nv, valve};

    pub use crate::newer;
}
