//! Small blocks of mapped GPU memory, cut from larger buffers so that most cost no ioctl.
//!
//! Sizes are rounded up to a power of two, and a freed block waits on a list for the next of its
//! size. Slabs go back to the kernel only with the heap.

use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use scoria_winsys::{Buffer, BufferDesc, BufferFlags, Domain, Error, Winsys};

/// Every block's size and address are multiples of this, which is what shader code needs.
const MIN_BLOCK: usize = 256;
/// A larger block gets a buffer of its own.
const MAX_BLOCK: usize = 64 << 10;
const SLAB: usize = 512 << 10;
const SIZE_CLASSES: usize = (MAX_BLOCK / MIN_BLOCK).ilog2() as usize + 1;

// Shaders rebuild a block's address from its low half.
const _: () = assert!(scoria_pipeline::ADDRESS_HIGH == scoria_winsys::ADDRESS32_HIGH);

/// The two addresses of one byte.
#[derive(Clone, Copy)]
struct Place {
    cpu: NonNull<u8>,
    va: u64,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Place {}
// SAFETY: as above.
unsafe impl Sync for Place {}

impl Place {
    fn of(buffer: &Buffer, offset: usize) -> Result<Place, Error> {
        assert!((offset as u64) < buffer.size());
        // SAFETY: the offset is inside the mapping.
        Ok(Place { cpu: unsafe { buffer.map()?.add(offset) }, va: buffer.va() + offset as u64 })
    }
}

#[derive(Default)]
struct Slabs {
    buffers: Vec<Buffer>,
    /// Bytes that the last buffer has yet to give out.
    room: usize,
    free: [Vec<Place>; SIZE_CLASSES],
}

/// Memory of one kind, in the 32-bit address window.
pub struct Heap {
    winsys: Arc<Winsys>,
    domain: Domain,
    flags: BufferFlags,
    slabs: Mutex<Slabs>,
}

fn size_class(size: usize) -> usize {
    (size / MIN_BLOCK).ilog2() as usize
}

impl Heap {
    pub(crate) fn new(winsys: &Arc<Winsys>, domain: Domain, flags: BufferFlags) -> Arc<Heap> {
        let flags = flags | BufferFlags::CPU_ACCESS | BufferFlags::ADDRESS32;
        Arc::new(Heap { winsys: winsys.clone(), domain, flags, slabs: Mutex::default() })
    }

    /// At least `size` bytes, which hold whatever their last user left.
    pub fn allocate(self: &Arc<Self>, size: usize) -> Result<Block, Error> {
        if size > MAX_BLOCK {
            let buffer = self.buffer(size)?;
            let (place, size) = (Place::of(&buffer, 0)?, buffer.size() as usize);
            return Ok(Block { place, size, owner: Owner::Buffer { _buffer: buffer } });
        }
        let size = size.max(MIN_BLOCK).next_power_of_two();
        let slabs = &mut *self.slabs.lock();
        let place = match slabs.free[size_class(size)].pop() {
            Some(place) => place,
            None => {
                if slabs.room < size {
                    slabs.buffers.push(self.buffer(SLAB)?);
                    slabs.room = SLAB;
                }
                let place = Place::of(&slabs.buffers[slabs.buffers.len() - 1], SLAB - slabs.room)?;
                slabs.room -= size;
                place
            }
        };
        Ok(Block { place, size, owner: Owner::Heap(self.clone()) })
    }

    fn buffer(&self, size: usize) -> Result<Buffer, Error> {
        let Heap { domain, flags, .. } = *self;
        Buffer::new(&self.winsys, &BufferDesc { size: size as u64, alignment: 1, domain, flags })
    }
}

enum Owner {
    Heap(Arc<Heap>),
    Buffer { _buffer: Buffer },
}

/// Memory that both the CPU and the GPU can reach.
pub struct Block {
    place: Place,
    size: usize,
    owner: Owner,
}

impl Block {
    pub fn va(&self) -> u64 {
        self.place.va
    }

    /// For owners that share the block between threads, or with a running GPU.
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.place.cpu
    }

    pub fn dwords(&self) -> &[u32] {
        // SAFETY: the block is mapped, aligned and ours.
        unsafe { std::slice::from_raw_parts(self.place.cpu.as_ptr().cast(), self.size / 4) }
    }

    pub fn dwords_mut(&mut self) -> &mut [u32] {
        // SAFETY: the block is mapped, aligned and ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.place.cpu.as_ptr().cast(), self.size / 4) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Owner::Heap(heap) = &self.owner {
            heap.slabs.lock().free[size_class(self.size)].push(self.place);
        }
    }
}
