//! Index fetch, and the cutting of a draw into runs at restart indices.

use std::ops::Range;

use scoria_hw::regs::*;
use scoria_sim_mem::{Fault, Port};

use super::Draw;
use crate::registers::Registers;

/// The vertex indices of one draw.
pub struct Indices {
    /// What the index buffer holds of the draw; the rest reads as zero. `None` counts up instead.
    fetched: Option<Vec<u32>>,
    offset: u32,
    min: u32,
    max: u32,
    /// The positions between restarts.
    pub runs: Vec<Range<u32>>,
}

/// The size of an index, in bytes.
pub fn index_size(registers: &Registers) -> Result<u32, Fault> {
    match registers.get::<VGT_INDEX_TYPE>().index_type() {
        IndexType::INDEX_8 => Ok(1),
        IndexType::INDEX_16 => Ok(2),
        IndexType::INDEX_32 => Ok(4),
        other => Err(Fault::illegal(format!("index type {other:?}"))),
    }
}

impl Indices {
    pub fn fetch(registers: &Registers, port: &mut Port, draw: &Draw) -> Result<Indices, Fault> {
        let mut indices = Indices {
            fetched: None,
            offset: registers.get::<GE_INDX_OFFSET>().0,
            min: registers.get::<GE_MIN_VTX_INDX>().0,
            max: registers.get::<GE_MAX_VTX_INDX>().0,
            runs: Vec::new(),
        };
        let mut start = 0;
        if let Some(buffer) = draw.index_buffer {
            let size = index_size(registers)?;
            let fetched = read(port, buffer.address, draw.count.min(buffer.length), size)?;
            if let Some(restart) = restart_index(registers, size) {
                for (position, _) in (0..).zip(&fetched).filter(|(_, index)| **index == restart) {
                    indices.runs.push(start..position);
                    start = position + 1;
                }
            }
            indices.fetched = Some(fetched);
        }
        indices.runs.push(start..draw.count);
        Ok(indices)
    }

    #[inline]
    pub fn at(&self, position: u32) -> u32 {
        let index = match &self.fetched {
            Some(fetched) => fetched.get(position as usize).copied().unwrap_or(0),
            None => position,
        };
        index.wrapping_add(self.offset).min(self.max).max(self.min)
    }

    /// How many indices are not restarts.
    pub fn vertices(&self) -> u64 {
        self.runs.iter().map(|run| run.len() as u64).sum()
    }
}

fn restart_index(registers: &Registers, size: u32) -> Option<u32> {
    let reset = registers.get::<GE_MULTI_PRIM_IB_RESET_EN>();
    let compared = if reset.match_all_bits() { u32::MAX } else { u32::MAX >> (32 - 8 * size) };
    reset.reset_en().then(|| registers.get::<VGT_MULTI_PRIM_IB_RESET_INDX>().0 & compared)
}

/// Reads a piece at a time, so that a wild count faults before it takes much memory.
fn read(port: &mut Port, address: u64, count: u32, size: u32) -> Result<Vec<u32>, Fault> {
    const PIECE: usize = 4096;
    let mut indices = Vec::new();
    let mut piece = [0; PIECE];
    let length = count as usize * size as usize;
    for done in (0..length).step_by(PIECE) {
        let bytes = &mut piece[..PIECE.min(length - done)];
        port.read(address + done as u64, bytes)?;
        match size {
            1 => indices.extend(bytes.iter().map(|&index| u32::from(index))),
            2 => indices
                .extend(bytes.as_chunks().0.iter().map(|&i| u32::from(u16::from_le_bytes(i)))),
            _ => indices.extend(bytes.as_chunks().0.iter().map(|&i| u32::from_le_bytes(i))),
        }
    }
    Ok(indices)
}
