//! A wave's registers, laid out for the host's vector units.

use scoria_isa::{Operand, WaveSize};
use scoria_sim_lanes::{Lanes, each, merge};

use crate::Interpolants;
use crate::alu::Mode;

/// The rows after the 256 VGPRs, which only steps see.
pub(crate) mod row {
    /// Takes results that nothing reads.
    pub const SINK: u16 = 256;
    /// For each lane, the mask of the lanes before it: the low dword, then the high one.
    pub const LANES_BELOW: u16 = 257;
    pub const ZERO: u16 = 259;
    /// The result of one operation of a pair, until the other has read its sources.
    pub const HELD: u16 = 260;
    /// Values that pass between the steps of one instruction.
    pub const TEMPORARIES: u16 = 261;
    pub const COUNT: u16 = TEMPORARIES + 24;
}

/// Places in the scalar file. The first 128 are the hardware's.
pub(crate) mod scalar {
    pub const VCC: u8 = 106;
    pub const M0: u8 = 124;
    pub const EXEC: u8 = 126;
    /// Always zero.
    pub const ZERO: u8 = 128;
    /// Take results that nothing reads.
    pub const SINK: u8 = 144;
    pub const EXITING_WAVE: u8 = 239;
    pub const VCCZ: u8 = 251;
    pub const EXECZ: u8 = 252;
    pub const SCC: u8 = 253;
}

pub(crate) struct Registers {
    pub rows: [Lanes; row::COUNT as usize],
    /// The lanes that vector steps write: those of `EXEC`, less any that DPP has switched off.
    pub active: u64,
    pub scalars: [u32; 256],
    pub mode: Mode,
    /// Approximate instructions whose results are not recorded err as far as they may.
    pub is_rough: bool,
    pub wave_size: WaveSize,
    pub interpolants: Interpolants,
}

impl Registers {
    pub fn new() -> Box<Registers> {
        let mut registers = Box::new(Registers {
            rows: [Lanes::ZERO; row::COUNT as usize],
            active: 0,
            scalars: [0; 256],
            mode: Mode::new(0),
            is_rough: false,
            wave_size: WaveSize::Wave64,
            interpolants: Interpolants::default(),
        });
        for half in 0..2 {
            registers.rows[usize::from(row::LANES_BELOW) + half] =
                each(|lane| (((1u64 << lane) - 1) >> (32 * half)) as u32);
        }
        registers
    }

    #[inline(always)]
    pub fn scalar(&self, index: u8) -> u32 {
        self.scalars[usize::from(index)]
    }

    #[inline(always)]
    pub fn pair(&self, [low, high]: [u8; 2]) -> u64 {
        u64::from(self.scalar(low)) | u64::from(self.scalar(high)) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, [low, high]: [u8; 2], value: u64) {
        self.scalars[usize::from(low)] = value as u32;
        self.scalars[usize::from(high)] = (value >> 32) as u32;
    }

    /// The lane mask that starts at this scalar register.
    #[inline(always)]
    pub fn lane_mask(&self, first: u8) -> u64 {
        self.pair([first, first + 1]) & (u64::MAX >> (64 - self.wave_size.lanes()))
    }

    #[inline]
    pub fn set_exec(&mut self, exec: u64) {
        let lanes = u64::MAX >> (64 - self.wave_size.lanes());
        self.set_pair([scalar::EXEC, scalar::EXEC + 1], exec & lanes);
        self.active = exec & lanes;
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.scalar(scalar::SCC) != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, value: bool) {
        self.scalars[usize::from(scalar::SCC)] = value.into();
    }

    /// The scalar registers that an operand of a memory instruction starts.
    #[inline]
    pub fn scalars_at<const N: usize>(&self, first: Operand) -> [u32; N] {
        *self.scalars[first.code() as usize % 128..].first_chunk().expect("the file is longer")
    }

    /// A scalar operand of a memory instruction; zero if it is absent.
    #[inline]
    pub fn uniform(&self, operand: Operand) -> u32 {
        match operand.sgpr_index() {
            Some(index) if operand != Operand::NULL => self.scalars[index as usize],
            _ => operand.constant(scoria_isa::Type::B32, 0).unwrap_or(0) as u32,
        }
    }

    /// The VGPR that comes `offset` after the first of an operand.
    #[inline]
    pub fn vgpr(&self, first: Operand, offset: usize) -> &Lanes {
        &self.rows[first.code() as usize % 256 + offset]
    }

    /// The VGPRs from that one on.
    #[inline]
    pub fn vgprs(&self, first: Operand, offset: usize) -> &[Lanes] {
        &self.rows[first.code() as usize % 256 + offset..]
    }

    #[inline]
    pub fn vgprs_mut(&mut self, first: Operand, offset: usize) -> &mut [Lanes] {
        &mut self.rows[first.code() as usize % 256 + offset..]
    }

    /// Writes the active lanes of the VGPR that comes `offset` after the first of an operand.
    #[inline]
    pub fn set_vgpr(&mut self, first: Operand, offset: usize, values: &Lanes) {
        merge(&mut self.rows[first.code() as usize % 256 + offset], values, self.active);
    }
}
