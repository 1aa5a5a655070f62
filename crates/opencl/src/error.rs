//! OpenCL's error codes, and which of them each failure of the world becomes.

use opencl_sys::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub cl_int);

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Fails with `code` unless `condition` holds.
pub fn require(condition: bool, code: cl_int) -> Result {
    if condition { Ok(()) } else { Err(Error(code)) }
}

/// So that `?` takes a bare code.
impl From<cl_int> for Error {
    fn from(code: cl_int) -> Error {
        Error(code)
    }
}

impl From<scoria_winsys::Error> for Error {
    fn from(error: scoria_winsys::Error) -> Error {
        use scoria_winsys::Error::*;
        Error(match error {
            OutOfHostMemory | MapFailed | TooManyFiles => CL_OUT_OF_HOST_MEMORY,
            // OpenCL has no code for a lost device, and every call may return this one.
            OutOfDeviceMemory | AddressTaken | InvalidHandle | NotPermitted | DeviceLost => {
                CL_OUT_OF_RESOURCES
            }
        })
    }
}

impl From<scoria_host::heap::Exhausted> for Error {
    fn from(_: scoria_host::heap::Exhausted) -> Error {
        Error(CL_OUT_OF_HOST_MEMORY)
    }
}
