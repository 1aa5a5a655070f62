//! The message of a shader that has aborted. Whoever next asks whether the device is alive finds it.

use std::sync::atomic::{AtomicU32, Ordering};

use scoria_gpu::Gpu;
use scoria_pipeline::AbortRecord;
use scoria_winsys::{Alarm, Buffer, BufferDesc, BufferFlags, Domain, Error, PAGE_SIZE};

/// An [`AbortRecord`].
#[derive(Debug)]
pub struct Aborts(Buffer);

impl Aborts {
    pub fn new(gpu: &Gpu) -> Result<Aborts, Error> {
        let desc = BufferDesc {
            size: (AbortRecord::MESSAGE + AbortRecord::MAX_MESSAGE_BYTES) as u64,
            alignment: PAGE_SIZE,
            domain: Domain::Gtt,
            flags: BufferFlags::CPU_ACCESS | BufferFlags::GPU_UNCACHED | BufferFlags::UNWATCHED,
        };
        let buffer = Buffer::at(&gpu.winsys, &desc, AbortRecord::ADDRESS)?;
        buffer.map()?;
        Ok(Aborts(buffer))
    }

    pub fn message(&self) -> Option<&[u8]> {
        let start = self.0.map().ok()?;
        // SAFETY: the mapping lasts as long as the buffer, and the dword is aligned and within it.
        let size = unsafe { AtomicU32::from_ptr(start.add(AbortRecord::SIZE).cast().as_ptr()) };
        let size = size.load(Ordering::Acquire).checked_sub(1)? as usize;
        let size = size.min(AbortRecord::MAX_MESSAGE_BYTES);
        // SAFETY: that much is mapped, and the one invocation that writes it has finished.
        Some(unsafe { std::slice::from_raw_parts(start.add(AbortRecord::MESSAGE).as_ptr(), size) })
    }
}

impl Alarm for Aborts {
    fn cause(&self) -> Option<&'static str> {
        self.message().map(|_| "a shader aborted")
    }
}
