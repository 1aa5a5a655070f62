//! What the kernel can say of a fault after the event.

use scoria_uapi::amdgpu;

use crate::{Winsys, info};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageFault {
    /// Of the page.
    pub va: u64,
    /// `GCVM_L2_PROTECTION_FAULT_STATUS`.
    pub status: u32,
}

impl PageFault {
    pub fn access(self) -> Access {
        /// The last bit of `PERMISSION_FAULTS`.
        const EXECUTE: u32 = 1 << 7;
        const RW: u32 = 1 << 18;
        match self.status {
            status if status & RW != 0 => Access::Write,
            status if status & EXECUTE != 0 => Access::Execute,
            _ => Access::Read,
        }
    }
}

impl Winsys {
    /// The latest in our address space. Linux tells from 6.7 (amdgpu 3.55) on.
    pub fn page_fault(&self) -> Option<PageFault> {
        let fault: amdgpu::InfoGpuvmFault =
            info::query(&*self.kernel, amdgpu::INFO_GPUVM_FAULT, [0; 4]).ok()?;
        // The interrupt has 48 bits of the address, and those of the upper half repeat the last.
        let va = (fault.addr.cast_signed() << 16 >> 16).cast_unsigned();
        (fault.status != 0).then_some(PageFault { va, status: fault.status })
    }

    /// See [`Kernel::core_dump`](scoria_uapi::Kernel::core_dump).
    pub fn core_dump(&self) -> Option<String> {
        self.kernel.core_dump()
    }
}
