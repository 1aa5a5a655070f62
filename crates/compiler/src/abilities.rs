//! What only some chips can do for a shader, which a driver must know before it offers it.

use scoria_hw::chip::Chip;
use scoria_isa::{Isa, Opcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Atomic additions of 32-bit floats in buffers.
    BufferFloatAdd,
    /// Atomic minimums and maximums: of 64-bit floats in buffers, and of 32-bit floats in images.
    BufferDoubleExtremes,
    ImageFloatExtremes,
    /// Gathers with a bias or a level, with or without offsets.
    GatherAtLevel,
    /// This and the next two are dot products that take one instruction: signed by unsigned bytes, 16-bit
    /// integers, and half floats with a sum that is one too.
    MixedByteDot,
    ShortDot,
    HalfSumDot,
    /// Products of cooperative matrices.
    MatrixProduct,
}

impl Ability {
    pub fn is_on(self, chip: Chip) -> bool {
        let opcode = match self {
            Ability::BufferFloatAdd => Opcode::BufferAtomicAddF32,
            Ability::BufferDoubleExtremes => Opcode::BufferAtomicFminX2,
            Ability::ImageFloatExtremes => Opcode::ImageAtomicFmin,
            Ability::GatherAtLevel => Opcode::ImageGather4LO,
            Ability::MixedByteDot => Opcode::VDot4I32Iu8,
            Ability::ShortDot => Opcode::VDot2I32I16,
            Ability::HalfSumDot => Opcode::VDot2F16F16,
            Ability::MatrixProduct => Opcode::VWmmaF3216x16x16F16,
        };
        opcode.exists_in(Isa::from(chip.generation()))
    }
}
