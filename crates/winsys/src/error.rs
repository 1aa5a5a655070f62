//! The ways in which the kernel can let us down.

use std::io;

use scoria_host::heap::Exhausted;
use scoria_uapi::Errno;

/// A failure on an open device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of host memory")]
    OutOfHostMemory,
    /// A heap or the GPU address space is full.
    #[error("out of device memory")]
    OutOfDeviceMemory,
    #[error("the address that a replay asks for is not free")]
    AddressTaken,
    #[error("the buffer cannot be mapped")]
    MapFailed,
    #[error("the descriptor is not of the kind that was asked for")]
    InvalidHandle,
    #[error("the process has no descriptor left")]
    TooManyFiles,
    #[error("the process lacks a privilege")]
    NotPermitted,
    /// The GPU was reset, or the kernel refused work that it had no reason to.
    #[error("the device is lost")]
    DeviceLost,
}

impl From<Exhausted> for Error {
    fn from(_: Exhausted) -> Error {
        Error::OutOfHostMemory
    }
}

impl Error {
    /// For an ioctl that has no failure of its own to expect.
    pub(crate) fn from_ioctl(name: &'static str) -> impl Fn(Errno) -> Error {
        move |errno| {
            tracing::error!("{name} failed: {errno}");
            match errno {
                Errno::ENOMEM => Error::OutOfHostMemory,
                Errno::EMFILE | Errno::ENFILE => Error::TooManyFiles,
                _ => Error::DeviceLost,
            }
        }
    }

    /// For an ioctl that takes a descriptor from the application.
    pub(crate) fn from_import(errno: Errno) -> Error {
        tracing::warn!("cannot import a descriptor: {errno}");
        if errno == Errno::ENOMEM { Error::OutOfHostMemory } else { Error::InvalidHandle }
    }
}

/// Why a render node is passed over.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot be opened: {0}")]
    Open(#[from] io::Error),
    /// Another vendor's card, or a Radeon too old for amdgpu.
    #[error("its kernel driver is {0}, not amdgpu")]
    OtherDriver(String),
    #[error("amdgpu {0}.{1} is too old; version 3.{min} (Linux 5.15) or later is needed", min = crate::info::OLDEST_MINOR)]
    OldKernel(i32, i32),
    #[error(
        "chip {device_id:04x} (family {family}, revision {revision:#x}) is not supported: only RDNA 2, 3 and 3.5 are"
    )]
    UnsupportedChip { device_id: u32, family: u32, revision: u32 },
    #[error("the kernel offers no graphics ring on it")]
    NoGraphics,
    #[error("the kernel does not describe it: {0}")]
    Query(#[from] Errno),
}
