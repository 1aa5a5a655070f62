//! Primitive-ordered pixel shading: which earlier wave a pixel wave must wait for.
//!
//! The waves of a pixel run one after the other here. So that a shader's wait is still put to the
//! test, a wave is told that the last one with any of its pixels has yet to leave its section.

use scoria_sim_shader::Overlap;

use super::quads::{Block, Quads};
use crate::raster::{BLOCK, Rate};

/// Waves are numbered in ten bits, and one that is further back than this has surely left.
const WAVE_IDS: u32 = 1 << 10;
const IN_FLIGHT: u32 = WAVE_IDS / 2;
const SLOTS: usize = 256;

#[derive(Clone, Copy)]
pub struct Interlock {
    /// The invocations for different samples of a pixel are not ordered.
    pub is_per_sample: bool,
    /// A wave gets an SGPR that names the wave before it.
    pub tells_overlap: bool,
}

impl Interlock {
    /// Whether a block must not join these quads, since nothing orders the lanes of one wave.
    pub fn separates(self, quads: &Quads, block: &Block) -> bool {
        let is_other_sample =
            |other: &Block| self.is_per_sample && std::ptr::eq(other.shape, block.shape);
        quads.pieces.iter().any(|piece| piece.block.meets(block) && !is_other_sample(&piece.block))
    }
}

/// What one block has had drawn lately.
#[derive(Clone, Copy, Default)]
struct Drawn {
    corner: [u32; 2],
    lanes: u64,
    wave: u32,
}

/// One thread's waves of a draw.
pub struct History {
    /// By a hash of their corners.
    blocks: Box<[Drawn; SLOTS]>,
    waves: u32,
}

impl History {
    pub fn new() -> History {
        // The numbers soon wrap around, which shaders must allow for.
        History { blocks: Box::new([Drawn::default(); _]), waves: WAVE_IDS - 4 }
    }

    /// Numbers the next wave.
    pub fn admit(&mut self, quads: &Quads) -> Overlap {
        self.waves += 1;
        let footprints = quads.pieces.iter().map(|piece| {
            let Block { corner: corner @ [x, y], lanes, rate, .. } = piece.block;
            let slot = (x / BLOCK * 2 + y / BLOCK) as usize % SLOTS;
            (slot, corner, if rate == Rate::FINE { lanes } else { u64::MAX })
        });
        let met = footprints.clone().filter_map(|(slot, corner, lanes)| {
            let drawn = self.blocks[slot];
            (drawn.corner == corner && drawn.lanes & lanes != 0).then_some(drawn.wave)
        });
        let newest = met.max().filter(|&wave| self.waves - wave < IN_FLIGHT);
        for (slot, corner, lanes) in footprints {
            let old = self.blocks[slot];
            let lanes = if old.corner == corner { old.lanes | lanes } else { lanes };
            self.blocks[slot] = Drawn { corner, lanes, wave: self.waves };
        }
        Overlap { wave: self.waves % WAVE_IDS, awaited: newest.map(|wave| wave % WAVE_IDS) }
    }
}
