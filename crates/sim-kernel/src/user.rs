//! Copying from and to the caller's memory, as `copy_from_user` and `copy_to_user` do.

use bytemuck::Pod;
use scoria_uapi::Errno;

/// Leave to follow the addresses inside one ioctl's argument.
#[derive(Clone, Copy)]
pub(crate) struct User(());

impl User {
    /// # Safety
    ///
    /// The addresses given to this value's methods must come from an ioctl argument that its caller
    /// vouches for. Unlike Linux we share the caller's process, so null is all that we can detect.
    pub unsafe fn new() -> User {
        User(())
    }

    pub fn read<T: Pod>(self, address: u64, count: u32) -> Result<Vec<T>, Errno> {
        let mut values = bytemuck::try_zeroed_vec(count as usize).map_err(|()| Errno::ENOMEM)?;
        self.read_into(address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    pub fn read_into(self, address: u64, bytes: &mut [u8]) -> Result<(), Errno> {
        if let Some(source) = Self::pointer(address, bytes.len())? {
            // SAFETY: the ioctl's caller vouches for the range, which is not our own `bytes`.
            unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// Writes as much of `bytes` as fits in `room`.
    pub fn write(self, address: u64, room: u64, bytes: &[u8]) -> Result<(), Errno> {
        let len = bytes.len().min(room as usize);
        if let Some(destination) = Self::pointer(address, len)? {
            // SAFETY: the ioctl's caller vouches for the range, which is not our own `bytes`.
            unsafe { destination.copy_from_nonoverlapping(bytes.as_ptr(), len) };
        }
        Ok(())
    }

    fn pointer(address: u64, len: usize) -> Result<Option<*mut u8>, Errno> {
        match (address, len) {
            (_, 0) => Ok(None),
            (0, _) => Err(Errno::EFAULT),
            _ => Ok(Some(address as *mut u8)),
        }
    }
}
