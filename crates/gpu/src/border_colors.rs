//! The table in which texture units look up custom border colours.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use scoria_winsys::{Error, Replay};

use crate::{Block, Gpu, Heap};

/// As many as a sampler descriptor can name.
pub const MAX_BORDER_COLORS: u32 = 4096;

pub(crate) struct Table {
    pub va: u64,
    /// The entries, and a bit for each one that is taken.
    entries: Mutex<(Block, [u64; MAX_BORDER_COLORS as usize / 64])>,
}

impl Table {
    pub fn new(heap: &Arc<Heap>) -> Result<Table, Error> {
        let block = heap.allocate(MAX_BORDER_COLORS as usize * size_of::<[u32; 4]>())?;
        assert!(block.va().is_multiple_of(256), "the registers count in 256 bytes");
        Ok(Table { va: block.va(), entries: Mutex::new((block, [0; _])) })
    }
}

/// One entry of the table, until it is dropped.
pub struct CustomBorder {
    table: Arc<Table>,
    index: usize,
}

impl CustomBorder {
    /// The colour is red to alpha, as integers or as the bits of floats.
    pub fn new(gpu: &Gpu, color: [u32; 4], replay: Replay) -> Result<CustomBorder, Error> {
        let table = gpu.border_colors()?;
        let (block, taken) = &mut *table.entries.lock();
        let has_room = |&word: &u64| word != u64::MAX;
        // Those that may be replayed are kept out of the others' way.
        let index = match replay {
            Replay::Never => (taken.iter().position(has_room))
                .map(|word| 64 * word + taken[word].trailing_ones() as usize),
            Replay::Later => (taken.iter().rposition(has_room))
                .map(|word| 64 * word + 63 - taken[word].leading_ones() as usize),
            Replay::At(index) => {
                let word = taken.get(index as usize / 64);
                let is_free = word.is_some_and(|word| word >> (index % 64) & 1 == 0);
                Some(is_free.then_some(index as usize).ok_or(Error::AddressTaken)?)
            }
        };
        let index = index.ok_or_else(|| {
            tracing::warn!("all {MAX_BORDER_COLORS} custom border colours are in use");
            Error::OutOfDeviceMemory
        })?;
        taken[index / 64] |= 1 << (index % 64);
        // Running jobs may be reading the other entries.
        for (to, from) in
            block.qwords()[2 * index..].iter().zip(bytemuck::cast::<_, [u64; 2]>(color))
        {
            to.store(from, Ordering::Relaxed);
        }
        Ok(CustomBorder { table: table.clone(), index })
    }

    pub fn index(&self) -> u32 {
        self.index as u32
    }
}

impl Drop for CustomBorder {
    fn drop(&mut self) {
        self.table.entries.lock().1[self.index / 64] &= !(1 << (self.index % 64));
    }
}
