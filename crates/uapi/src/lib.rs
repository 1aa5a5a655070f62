//! The amdgpu ioctl ABI, and the seam between a driver and a kernel.
//!
//! [`drm`] and [`amdgpu`] mirror the parts of Linux's `drm.h` and `amdgpu_drm.h` that a Vulkan or
//! OpenGL driver uses, under the same names less their prefixes. The core's structs come from
//! `drm-ffi`, which has none of amdgpu's. A test has the C compiler check every size, offset and
//! constant that is declared here. [`Kernel`] is all that the driver knows of what answers them.

#[macro_use]
mod declare;

pub mod amdgpu;
pub mod drm;
mod kernel;
pub mod sync_file;

pub use declare::{Ioctl, Union};
pub use kernel::{Kernel, Linux};
pub use nix::errno::Errno;

#[cfg(test)]
mod header_test;
