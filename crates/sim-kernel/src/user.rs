//! Copying from and to the caller's memory, as `copy_from_user` and `copy_to_user` do.

use bytemuck::Pod;
use scoria_uapi::{Errno, Ioctl};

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
        // SAFETY: any bytes make a valid `Pod`.
        unsafe { self.copy_in(address, usize::MAX, &mut values[..]) }?;
        Ok(values)
    }

    /// The first `size` bytes of an ioctl's argument, extended with zeros.
    pub fn read_argument<T: Default>(
        self,
        _: Ioctl<T>,
        address: u64,
        size: usize,
    ) -> Result<T, Errno> {
        let mut argument = T::default();
        // SAFETY: an `Ioctl<T>` exists only if any bytes make a valid `T`.
        unsafe { self.copy_in(address, size, &mut argument) }?;
        Ok(argument)
    }

    /// # Safety
    ///
    /// Any bytes make a valid `T`.
    unsafe fn copy_in<T: ?Sized>(
        self,
        address: u64,
        size: usize,
        value: &mut T,
    ) -> Result<(), Errno> {
        let len = size_of_val(value).min(size);
        if let Some(source) = Self::pointer(address, len)? {
            // SAFETY: the ioctl's caller vouches for the range, which is not our own `value`.
            unsafe { source.copy_to_nonoverlapping(std::ptr::from_mut(value).cast(), len) };
        }
        Ok(())
    }

    /// Writes as much of `value` as fits in `room`.
    pub fn write<T: ?Sized>(self, address: u64, room: u64, value: &T) -> Result<(), Errno> {
        let len = size_of_val(value).min(room as usize);
        if let Some(destination) = Self::pointer(address, len)? {
            // SAFETY: the ioctl's caller vouches for the range, which is not our own `value`.
            unsafe { destination.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), len) };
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
