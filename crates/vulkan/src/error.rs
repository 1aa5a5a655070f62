//! Failures, and the one place where they become a `VkResult`.

use ash::vk;
use scoria_host::heap::Exhausted;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub vk::Result);

impl Error {
    /// For an object that could not be made however much memory were free.
    pub fn too_large(what: &str) -> Error {
        tracing::warn!("{what} is larger than the device's limits allow");
        Error(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
    }
}

impl From<Error> for vk::Result {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        Error(result)
    }
}

impl From<Exhausted> for Error {
    fn from(_: Exhausted) -> Self {
        Error(vk::Result::ERROR_OUT_OF_HOST_MEMORY)
    }
}

impl From<scoria_winsys::Error> for Error {
    fn from(error: scoria_winsys::Error) -> Self {
        use scoria_winsys::Error::*;
        Error(match error {
            AddressTaken => vk::Result::ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS,
            // Only `vkMapMemory` may report a failed mapping; elsewhere it is our address space.
            OutOfHostMemory | MapFailed => vk::Result::ERROR_OUT_OF_HOST_MEMORY,
            OutOfDeviceMemory => vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
            InvalidHandle => vk::Result::ERROR_INVALID_EXTERNAL_HANDLE,
            TooManyFiles => vk::Result::ERROR_TOO_MANY_OBJECTS,
            NotPermitted => vk::Result::ERROR_NOT_PERMITTED_KHR,
            DeviceLost => vk::Result::ERROR_DEVICE_LOST,
        })
    }
}
