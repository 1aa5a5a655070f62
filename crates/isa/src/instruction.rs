//! A machine instruction with physical operands.

use crate::{Fields, Flags, Format, Image, Isa, Opcode, Operand, Operation, Type, WaveSize};

/// One machine instruction. Unused slots hold [`Operand::NONE`].
///
/// | Format | `dst` | `src` |
/// | --- | --- | --- |
/// | ALU | result, carry out | LLVM's order; a carry in or a condition comes last |
/// | SOPK | the register written | the register read, unless it is also written |
/// | SMEM | data | address or descriptor, offset register |
/// | DS | data; for a ray's stack, also its address register | address, data, second data |
/// | MUBUF, MTBUF | data | address, data, descriptor, scalar offset |
/// | FLAT, GLOBAL, SCRATCH | data | address, data, scalar address |
/// | MIMG | data | address, data, image, sampler |
/// | EXP | | the channels; two pairs if compressed |
///
/// Lane masks are named in every encoding, so the short ones have [`Operand::VCC`] there; `v_cmpx`
/// names no result. An accumulator such as `v_fmac_f32`'s is `dst[0]` alone. An atomic has a `dst`
/// exactly when it returns a value, and for buffers and images that is its data register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: Opcode,
    pub dst: [Operand; 2],
    pub src: [Operand; 4],
    /// The value of every source that is [`Operand::LITERAL`].
    pub literal: u32,
    /// In a short encoding with [true 16-bit operands](crate::Features::true16), what [`Vop3::opsel`](crate::Vop3::opsel)
    /// is in a long one.
    pub high_halves: u8,
    pub fields: Fields,
}

impl Instruction {
    /// An instruction in its shortest encoding.
    #[inline]
    pub fn new(opcode: Opcode, dst: &[Operand], src: &[Operand]) -> Instruction {
        let mut instruction = Instruction {
            opcode,
            dst: [Operand::NONE; 2],
            src: [Operand::NONE; 4],
            literal: 0,
            high_halves: 0,
            fields: Fields::None,
        };
        instruction.dst[..dst.len()].copy_from_slice(dst);
        instruction.src[..src.len()].copy_from_slice(src);
        instruction
    }

    /// An instruction with only an immediate, such as a branch.
    #[inline]
    pub fn sopp(opcode: Opcode, immediate: u16) -> Instruction {
        Instruction::new(opcode, &[], &[]).with(Fields::Immediate(immediate))
    }

    #[inline]
    pub fn with(self, fields: Fields) -> Instruction {
        Instruction { fields, ..self }
    }

    #[inline]
    pub fn has_literal(&self) -> bool {
        self.src.contains(&Operand::LITERAL)
            || matches!(self.fields, Fields::Dual(second) if second.src.contains(&Operand::LITERAL))
    }

    /// The immediate of a SOPK or SOPP instruction.
    #[inline]
    pub fn immediate(&self) -> u16 {
        if let Fields::Immediate(immediate) = self.fields { immediate } else { 0 }
    }

    /// `fields`, with `None` replaced by the defaults of the opcode's format.
    pub fn explicit_fields(&self) -> Fields {
        if self.fields != Fields::None {
            return self.fields;
        }
        match self.opcode.format() {
            _ if self.opcode.interpolates() => Fields::Interp(Default::default()),
            Format::Sopk | Format::Sopp => Fields::Immediate(0),
            Format::Smem => Fields::Smem(Default::default()),
            Format::Vop3 => Fields::Vop3(Default::default()),
            Format::Vop3p => Fields::Vop3p(Default::default()),
            Format::Vinterp => Fields::Vinterp(Default::default()),
            Format::Ldsdir => Fields::Ldsdir(Default::default()),
            Format::Ds => Fields::Ds(Default::default()),
            Format::Mubuf | Format::Mtbuf => Fields::Buffer(Default::default()),
            Format::Flat | Format::Global | Format::Scratch => Fields::Flat(Default::default()),
            Format::Mimg => Fields::Image(Default::default()),
            _ => Fields::None,
        }
    }

    /// The length of the machine code.
    pub fn size_dwords(&self, isa: Isa) -> u32 {
        use Format::*;
        let base = match (self.opcode.format(), self.fields) {
            (_, Fields::Image(image @ Image { nsa: Some(_), .. })) => {
                2 + (self.scattered_addresses(isa, &image).count_ones() - 1).div_ceil(4)
            }
            (_, Fields::Vop3Dpp(..) | Fields::Vop3pDpp(..)) => 3,
            (Vintrp, Fields::Interp(interp)) if interp.vop3.is_none() => 1,
            (Sop1 | Sop2 | Sopk | Sopc | Sopp | Ldsdir, _) => 1,
            (Vop1 | Vop2 | Vopc | Vintrp, Fields::None) => 1,
            _ => 2,
        };
        base + u32::from(self.has_literal())
    }

    /// How many registers `dst[slot]` covers.
    #[inline]
    pub fn dst_dwords(&self, slot: usize, wave: WaveSize) -> u32 {
        let info = self.opcode.info();
        match self.fields {
            _ if self.dst[slot].is_none() => 0,
            Fields::Image(image) => match info.operation {
                Operation::Atomic(op) if op.compares() => self.image_data_dwords(&image) / 2,
                _ => self.image_data_dwords(&image) + u32::from(image.tfe || image.lwe),
            },
            Fields::Buffer(buffer) => info.dst[slot].dwords(wave) + u32::from(buffer.tfe),
            _ => info.dst[slot].dwords(wave),
        }
    }

    /// How many consecutive registers `src[slot]` covers. For a non-sequential image address that
    /// is one: see [`Instruction::image_address`].
    #[inline]
    pub fn src_dwords(&self, slot: usize, wave: WaveSize) -> u32 {
        let info = self.opcode.info();
        match (self.fields, slot) {
            _ if self.src[slot].is_none() => 0,
            (Fields::Image(image), 2) if image.r128 => 4,
            _ if info.src[slot] != Type::Varies => info.src[slot].dwords(wave),
            (Fields::Image(Image { nsa: Some(_), .. }), 0) => 1,
            (Fields::Image(image), 0) => self.image_address_dwords(&image),
            (Fields::Image(image), _) => self.image_data_dwords(&image),
            (Fields::Buffer(buffer), _) => u32::from(buffer.idxen) + u32::from(buffer.offen),
            _ if info.format == Format::Scratch || !self.src[2].is_none() => 1,
            _ => 2,
        }
    }

    /// The numbers of the VGPRs that make up an image instruction's address, in order.
    #[inline]
    pub fn image_address(&self, image: &Image) -> impl Iterator<Item = u32> + use<> {
        let (first, nsa) = (self.src[0].code() & 0xff, image.nsa);
        (0..self.image_address_dwords(image)).map(move |index| match nsa {
            Some(rest) if index > 0 => rest[index as usize - 1].into(),
            _ => first + index,
        })
    }

    /// One bit for each dword of a non-sequential address whose register is named. Each other one follows
    /// the dword before.
    #[inline]
    pub fn scattered_addresses(&self, isa: Isa, image: &Image) -> u32 {
        let named = match self.opcode.info().operation {
            Operation::Intersect(node) if isa.features().ray_address_groups => {
                1 | 0b1001_0011 << node
            }
            _ => (1 << isa.features().scattered_image_addresses) - 1,
        };
        named & ((1 << self.image_address_dwords(image)) - 1)
    }

    /// The length of an image address, which follows from the opcode and the dimension.
    #[inline]
    pub fn image_address_dwords(&self, image: &Image) -> u32 {
        let count = |flags| u32::from(self.opcode.has(flags));
        let packed = |values: u32, half: bool| if half { values.div_ceil(2) } else { values };
        let coordinates = match self.opcode.info().operation {
            Operation::Intersect(node) => return u32::from(node) + if image.a16 { 7 } else { 10 },
            Operation::QuerySize => 0,
            _ => image.dim.coordinates(),
        };
        let gradients = packed(image.dim.gradients(), self.opcode.has(Flags::G16));
        count(Flags::OFFSET)
            + count(Flags::BIAS)
            + count(Flags::COMPARE)
            + count(Flags::DERIVATIVES) * 2 * gradients
            + packed(coordinates + count(Flags::LOD | Flags::LOD_CLAMP), image.a16)
    }

    #[inline]
    fn image_data_dwords(&self, image: &Image) -> u32 {
        let channels = match self.opcode.info().operation {
            Operation::Gather => 4,
            _ => image.dmask.count_ones().max(1),
        };
        if image.d16 { channels.div_ceil(2) } else { channels }
    }
}

impl crate::AtomicOp {
    /// Whether the operation takes an expected value besides the new one.
    #[inline]
    pub const fn compares(self) -> bool {
        matches!(self, Self::CompareSwap | Self::CompareSwapFloat)
    }
}
