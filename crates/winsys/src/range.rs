//! Ranges of GPU addresses, and what the page table shows in them.

use std::ops::Range;
use std::sync::Arc;

use scoria_hw::descriptor::UNBOUND_BIT;
use scoria_uapi::amdgpu;

use crate::{BufferDesc, BufferFlags, Domain, Error, Memory, Placement, Replay, Winsys};

/// A twin takes an ioctl for each so many bytes that have no memory.
const ZEROS_BYTES: u64 = 16 << 20;

/// A change to what some bytes of a sparse range show, which a queue makes in its turn.
#[derive(Clone, Debug)]
pub struct Rebinding {
    range: Arc<AddressRange>,
    bytes: Range<u64>,
    /// The page flags, the handle of the memory and an offset in it.
    pages: (u32, u32, u64),
}

impl Rebinding {
    /// The bytes will show some memory from an offset on, or else nothing. The memory must last until then.
    pub fn new(range: &Arc<AddressRange>, bytes: Range<u64>, to: Option<(&Memory, u64)>) -> Self {
        let pages = to.map(|(memory, offset)| (memory.page_flags, memory.handle, offset));
        Rebinding {
            range: range.clone(),
            bytes,
            pages: pages.unwrap_or((amdgpu::VM_PAGE_PRT, 0, 0)),
        }
    }

    /// Takes in the next change if it goes on where this ends, which saves an ioctl.
    pub fn absorb(&mut self, next: &Rebinding) -> bool {
        let (flags, handle, offset) = self.pages;
        let length = if handle == 0 { 0 } else { self.bytes.end - self.bytes.start };
        let goes_on = Arc::ptr_eq(&self.range, &next.range)
            && next.bytes.start == self.bytes.end
            && next.pages == (flags, handle, offset + length);
        if goes_on {
            self.bytes.end = next.bytes.end;
        }
        goes_on
    }

    pub(crate) fn apply(&self) -> Result<(), Error> {
        let (flags, handle, offset) = self.pages;
        self.range.change(amdgpu::VA_OP_REPLACE, self.bytes.clone(), flags, handle, offset)
    }
}

/// Addresses that nothing else is given. Every size and offset is of whole pages.
#[derive(Debug)]
pub struct AddressRange {
    winsys: Arc<Winsys>,
    va: u64,
    size: u64,
    /// Its address then has [`UNBOUND_BIT`].
    has_twin: bool,
    /// Whether the page table has anything here.
    pub(crate) is_mapped: bool,
}

impl AddressRange {
    fn reserve(winsys: &Arc<Winsys>, size: u64, placement: Placement) -> Result<Self, Error> {
        let va = winsys.addresses.lock().take(size, placement).ok_or_else(|| {
            tracing::warn!("the GPU's addresses have no range of {size} bytes for {placement:x?}");
            match placement.replay {
                Replay::At(_) => Error::AddressTaken,
                _ => Error::OutOfDeviceMemory,
            }
        })?;
        Ok(AddressRange { winsys: winsys.clone(), va, size, has_twin: false, is_mapped: false })
    }

    pub(crate) fn showing(memory: &Memory, placement: Placement) -> Result<Self, Error> {
        let mut range = Self::reserve(memory.winsys(), memory.size(), placement)?;
        range.change(amdgpu::VA_OP_MAP, 0..range.size, memory.page_flags, memory.handle, 0)?;
        range.is_mapped = true;
        Ok(range)
    }

    /// A range with no memory behind it, which AMD calls partially resident. Reading it gives zeros,
    /// writes to it are dropped, and neither faults.
    pub fn sparse(winsys: &Arc<Winsys>, size: u64, alignment: u64) -> Result<AddressRange, Error> {
        Self::sparse_at(winsys, size, Placement { alignment, ..Default::default() })
    }

    pub fn sparse_at(winsys: &Arc<Winsys>, size: u64, placement: Placement) -> Result<Self, Error> {
        let mut range = Self::reserve(winsys, size, placement)?;
        range.change(amdgpu::VA_OP_MAP, 0..size, amdgpu::VM_PAGE_PRT, 0, 0)?;
        range.is_mapped = true;
        Ok(range)
    }

    /// A sparse range that scalar loads can read too, through its twin. It is not in the window.
    pub fn with_twin(
        winsys: &Arc<Winsys>,
        size: u64,
        mut placement: Placement,
    ) -> Result<Self, Error> {
        if let Replay::At(va) = &mut placement.replay {
            *va &= !UNBOUND_BIT;
        }
        let mut range = Self::reserve(winsys, size, placement)?;
        (range.va, range.has_twin, range.is_mapped) = (range.va | UNBOUND_BIT, true, true);
        range.unbind(0..size)?;
        Ok(range)
    }

    /// Shows `memory`, from `offset` on, in some bytes of the range. Any number of ranges may show
    /// the same memory. Once that is dropped they fault, unless they were [unbound](Self::unbind).
    pub fn bind(&self, bytes: Range<u64>, memory: &Memory, offset: u64) -> Result<(), Error> {
        self.change(amdgpu::VA_OP_REPLACE, bytes, memory.page_flags, memory.handle, offset)
    }

    /// Makes some bytes of the range [sparse](Self::sparse) again.
    pub fn unbind(&self, bytes: Range<u64>) -> Result<(), Error> {
        self.change(amdgpu::VA_OP_REPLACE, bytes, amdgpu::VM_PAGE_PRT, 0, 0)
    }

    pub fn va(&self) -> u64 {
        self.va
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    fn change(
        &self,
        operation: u32,
        bytes: Range<u64>,
        flags: u32,
        handle: u32,
        offset_in_bo: u64,
    ) -> Result<(), Error> {
        assert!(bytes.end <= self.size, "a mapping stays within its range");
        let (va, size) = (self.va + bytes.start, bytes.end - bytes.start);
        self.winsys.map(operation, (va, size), flags, handle, offset_in_bo)?;
        let twin = va & !UNBOUND_BIT;
        match self.has_twin {
            true if flags == amdgpu::VM_PAGE_PRT => self.winsys.show_zeros(twin, size),
            true => self.winsys.map(operation, (twin, size), flags, handle, offset_in_bo),
            false => Ok(()),
        }
    }
}

impl Winsys {
    fn show_zeros(self: &Arc<Self>, va: u64, size: u64) -> Result<(), Error> {
        let handle = match &mut *self.zeros.lock() {
            Some(handle) => *handle,
            slot => {
                let (domain, flags) = (Domain::Vram, BufferFlags::ZEROED);
                let desc = BufferDesc { size: ZEROS_BYTES, alignment: 1, domain, flags };
                // It goes when the device is closed.
                *slot.insert(std::mem::take(&mut Memory::new(self, &desc)?.handle))
            }
        };
        (0..size).step_by(ZEROS_BYTES as usize).try_for_each(|at| {
            let bytes = (va + at, ZEROS_BYTES.min(size - at));
            self.map(amdgpu::VA_OP_REPLACE, bytes, amdgpu::VM_PAGE_READABLE, handle, 0)
        })
    }

    fn map(
        &self,
        operation: u32,
        (va_address, map_size): (u64, u64),
        flags: u32,
        handle: u32,
        offset_in_bo: u64,
    ) -> Result<(), Error> {
        let request = amdgpu::GemVa {
            handle,
            operation,
            flags,
            va_address,
            offset_in_bo,
            map_size,
            ..Default::default()
        };
        // SAFETY: the argument holds no CPU address.
        unsafe { self.kernel.call(amdgpu::GEM_VA, request) }.map(drop).map_err(|errno| {
            tracing::warn!("cannot change the GPU's mapping of {map_size} bytes: {errno}");
            Error::OutOfDeviceMemory
        })
    }
}

impl Drop for AddressRange {
    /// Addresses that may still be mapped must not be handed out again.
    fn drop(&mut self) {
        if !self.is_mapped || self.change(amdgpu::VA_OP_CLEAR, 0..self.size, 0, 0, 0).is_ok() {
            self.winsys.addresses.lock().give_back(self.va & !UNBOUND_BIT, self.size);
        }
    }
}
