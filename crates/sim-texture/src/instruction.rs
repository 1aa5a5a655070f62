//! An image instruction, and the meaning of its address registers.

use scoria_sim_lanes::{Lanes, each, widen_half};

/// The `DIM` field: which coordinates an instruction supplies. The descriptor, not this, says what
/// shape the image has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    D1,
    D2,
    D3,
    /// Coordinates on a face, from 1 to 2, and the face's number plus eight times the cube's.
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dim {
    pub const fn from_raw(raw: u8) -> Dim {
        use Dim::*;
        [D1, D2, D3, Cube, D1Array, D2Array, D2Msaa, D2MsaaArray][raw as usize % 8]
    }

    /// The axes along which a texture is filtered.
    fn axes(self) -> usize {
        match self {
            Dim::D1 | Dim::D1Array => 1,
            Dim::D3 => 3,
            _ => 2,
        }
    }
}

/// Where the level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lod {
    /// The differences between the lanes of a quad.
    Implicit,
    /// `_b`: those, plus a bias.
    Bias,
    /// `_l`
    Explicit,
    /// `_lz`
    Zero,
    /// `_d`
    Gradients,
}

/// The suffixes of a sample or gather opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub lod: Lod,
    /// `_c`
    pub compare: bool,
    /// `_o`
    pub offset: bool,
    /// `_cl`
    pub clamp: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load {
        mip: bool,
    },
    /// One component of four samples: the first four of a pixel, or the last four.
    LoadSamples,
    /// Atomics are addressed as a store with no level.
    Store {
        mip: bool,
    },
    Sample(Sampling),
    Gather(Sampling),
    GetLod,
    ResInfo,
}

/// What an image instruction's encoding says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub operation: Operation,
    pub dim: Dim,
    pub dmask: u8,
    /// Coordinates are in texels.
    pub unorm: bool,
    /// Coordinates, levels and the bias have 16 bits.
    pub a16: bool,
    /// Gradients have 16 bits.
    pub g16: bool,
    /// Data have 16 bits, two components to a register.
    pub d16: bool,
    /// It asks whether the texels have memory behind them.
    pub tfe: bool,
}

/// An instruction, with the places of its operands worked out.
#[derive(Debug)]
pub struct Decoded {
    pub(crate) instruction: Instruction,
    pub(crate) operands: Operands,
}

impl From<Instruction> for Decoded {
    fn from(instruction: Instruction) -> Decoded {
        Decoded { instruction, operands: instruction.operands() }
    }
}

/// One wave's execution of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub decoded: &'a Decoded,
    pub image: &'a [u32; 8],
    /// Ignored by operations that take no sampler.
    pub sampler: &'a [u32; 4],
    /// The address registers, in order.
    pub address: &'a [&'a Lanes],
    pub exec: u64,
    /// The address of the table of border colours.
    pub border_colors: u64,
}

/// Where one operand lies among the address registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    register: u8,
    /// For a 16-bit operand, its lowest bit.
    half: Option<u8>,
}

/// The slots of the operands that an instruction has.
#[derive(Debug, Default)]
pub(crate) struct Operands {
    pub offset: Option<Slot>,
    pub bias: Option<Slot>,
    pub reference: Option<Slot>,
    /// Along screen x, then along screen y.
    pub gradients: [[Option<Slot>; 3]; 2],
    /// x, y, and the slice, layer or face.
    pub coordinates: [Option<Slot>; 3],
    pub sample: Option<Slot>,
    pub level: Option<Slot>,
    pub clamp: Option<Slot>,
    pub registers: usize,
}

/// Deals out the halves of registers.
#[derive(Default)]
struct Packer {
    halves: u8,
}

impl Packer {
    #[inline(always)]
    fn take(&mut self, is_present: bool, is_half: bool) -> Option<Slot> {
        is_present.then(|| {
            let half = is_half.then_some(self.halves % 2 * 16);
            let slot = Slot { register: self.halves / 2, half };
            self.halves += if is_half { 1 } else { 2 };
            slot
        })
    }

    fn next_register(&mut self) {
        self.halves = self.halves.next_multiple_of(2);
    }
}

impl Instruction {
    pub fn address_registers(&self) -> usize {
        self.operands().registers
    }

    /// The registers that a store reads, or that any other operation writes.
    pub fn data_registers(&self) -> usize {
        let components = self.component_mask().count_ones() as usize;
        components.div_ceil(if self.d16 { 2 } else { 1 })
    }

    /// For an operation that gives one component of four texels, which that is.
    pub(crate) fn gathered(&self) -> Option<usize> {
        let gathers = matches!(self.operation, Operation::Gather(_) | Operation::LoadSamples);
        gathers.then(|| (self.dmask | 8).trailing_zeros() as usize)
    }

    /// The components that have a data register.
    pub(crate) fn component_mask(&self) -> u8 {
        if self.gathered().is_some() { 0xf } else { self.dmask.max(1) }
    }

    pub(crate) fn sampling(&self) -> Sampling {
        let plain = |lod| Sampling { lod, compare: false, offset: false, clamp: false };
        match self.operation {
            Operation::Sample(sampling) | Operation::Gather(sampling) => sampling,
            Operation::GetLod => plain(Lod::Implicit),
            Operation::Load { mip: true } | Operation::Store { mip: true } | Operation::ResInfo => {
                plain(Lod::Explicit)
            }
            Operation::Load { mip: false }
            | Operation::LoadSamples
            | Operation::Store { mip: false } => plain(Lod::Zero),
        }
    }

    fn operands(&self) -> Operands {
        let Sampling { lod, compare, offset, clamp } = self.sampling();
        let (dim, mut packer) = (self.dim, Packer::default());
        let offset = packer.take(offset, false);
        let bias = packer.take(lod == Lod::Bias, self.a16);
        packer.next_register();
        let reference = packer.take(compare, false);
        let mut gradients = [[None; 3]; 2];
        if lod == Lod::Gradients {
            for slots in &mut gradients {
                slots[..dim.axes()].fill_with(|| packer.take(true, self.g16));
                packer.next_register();
            }
        }
        let is_array = matches!(dim, Dim::D1Array | Dim::D2Array | Dim::D2MsaaArray);
        let has_third =
            matches!(dim, Dim::D3 | Dim::Cube) || is_array && self.operation != Operation::GetLod;
        let has_position = self.operation != Operation::ResInfo;
        let mut take = |is_present| packer.take(is_present, self.a16);
        let coordinates = [
            take(has_position),
            take(has_position && dim.axes() > 1),
            take(has_position && has_third),
        ];
        let sample = take(matches!(dim, Dim::D2Msaa | Dim::D2MsaaArray) && has_position);
        let (level, clamp) = (take(lod == Lod::Explicit), take(clamp));
        let registers = packer.halves.div_ceil(2).into();
        Operands {
            offset,
            bias,
            reference,
            gradients,
            coordinates,
            sample,
            level,
            clamp,
            registers,
        }
    }
}

impl Request<'_> {
    /// An operand as integers. One that is absent is zero.
    #[inline(always)]
    pub(crate) fn integers(&self, slot: Option<Slot>) -> Lanes {
        let Some(Slot { register, half }) = slot else { return Lanes::ZERO };
        let register = self.address[usize::from(register)];
        match half {
            Some(shift) => each(|lane| register[lane] >> shift & 0xffff),
            None => *register,
        }
    }

    #[inline(always)]
    pub(crate) fn floats(&self, slot: Option<Slot>) -> Lanes<f32> {
        let lanes = self.integers(slot);
        match slot.is_some_and(|slot| slot.half.is_some()) {
            true => widened(&lanes),
            false => *lanes.floats(),
        }
    }
}

#[inline(never)]
fn widened(halves: &Lanes) -> Lanes<f32> {
    each(|lane| widen_half(halves[lane]))
}
