//! Buffers: memory with one range of GPU addresses that shows all of it.

use std::ops::Deref;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use crate::{
    AddressRange, BufferDesc, BufferFlags, Error, Memory, PAGE_SIZE, Placement, Replay, Winsys,
};

/// Memory that every job of its device can reach.
#[derive(Debug)]
pub struct Buffer {
    /// Dropped first: the handle of shared memory may stay open, and so stay in the page table.
    addresses: AddressRange,
    memory: Memory,
}

impl Buffer {
    pub fn new(winsys: &Arc<Winsys>, desc: &BufferDesc) -> Result<Buffer, Error> {
        let in_window = desc.flags.contains(BufferFlags::ADDRESS32);
        Buffer::of(Memory::new(winsys, desc)?, desc.alignment, in_window)
    }

    /// The whole of a dma-buf, which stays the caller's to close. Of the flags, those about the GPU's access count.
    pub fn import(
        winsys: &Arc<Winsys>,
        fd: BorrowedFd,
        alignment: u64,
        flags: BufferFlags,
    ) -> Result<Buffer, Error> {
        Buffer::of(Memory::import(winsys, fd, flags)?, alignment, false)
    }

    /// The pages of this process that hold `size` bytes at `start`, and the offset of those bytes in
    /// them. They must be anonymous and writable. No job may use the buffer until it is
    /// [listed](Memory::set_listed), and Linux refuses a job that lists it once they are unmapped.
    ///
    /// # Safety
    /// Jobs use only those bytes, and only while the caller could.
    pub unsafe fn from_host(
        winsys: &Arc<Winsys>,
        start: usize,
        size: usize,
    ) -> Result<(Buffer, u64), Error> {
        let offset = start as u64 % PAGE_SIZE;
        let (addr, size) =
            (start as u64 - offset, (offset + size as u64).next_multiple_of(PAGE_SIZE));
        // SAFETY: the caller's promise.
        let memory = unsafe { Memory::from_host(winsys, addr, size) }?;
        Ok((Buffer::of(memory, PAGE_SIZE, false)?, offset))
    }

    fn of(memory: Memory, alignment: u64, in_window: bool) -> Result<Buffer, Error> {
        // The page table can describe an aligned run of pages in one entry.
        let fragment = (1 << memory.size().ilog2()).min(memory.winsys().info().fragment_size);
        let alignment = alignment.max(fragment).max(PAGE_SIZE);
        let placement = Placement { alignment, in_window, replay: Replay::Never };
        Ok(Buffer { addresses: AddressRange::showing(&memory, placement)?, memory })
    }

    /// At an address near the end of the 32-bit window, which code may then know beforehand.
    pub fn at(winsys: &Arc<Winsys>, desc: &BufferDesc, va: u64) -> Result<Buffer, Error> {
        let memory = Memory::new(winsys, desc)?;
        let placement = Placement { alignment: PAGE_SIZE, in_window: true, replay: Replay::At(va) };
        Ok(Buffer { addresses: AddressRange::showing(&memory, placement)?, memory })
    }

    pub fn va(&self) -> u64 {
        self.addresses.va()
    }
}

impl Deref for Buffer {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl Drop for Buffer {
    /// Saves an ioctl.
    fn drop(&mut self) {
        if !self.memory.is_shared && self.memory.close() {
            self.addresses.is_mapped = false;
        }
    }
}
