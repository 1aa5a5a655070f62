//! Where each format keeps its fields, for the encoder and the decoder alike.
//!
//! Bits are numbered through the instruction's first two dwords. A field that is the same in every generation
//! is a constant in its format's module, and the others are in a [`Layout`].

use crate::{Cache, Format, Message, Operand};

/// A run of bits: the first, and how many.
#[derive(Clone, Copy)]
pub(crate) struct Field(pub u32, pub u32);

impl Field {
    #[inline]
    pub fn put(self, value: impl Into<u32>) -> u64 {
        (u64::from(value.into()) & ((1 << self.1) - 1)) << self.0
    }

    #[inline]
    pub fn get(self, bits: u64) -> u32 {
        ((bits >> self.0) & ((1 << self.1) - 1)) as u32
    }

    pub fn signed(self, bits: u64) -> i32 {
        (self.get(bits) as i32) << (32 - self.1) >> (32 - self.1)
    }

    #[inline]
    pub fn byte(self, bits: u64) -> u8 {
        self.get(bits) as u8
    }

    #[inline]
    pub fn flag(self, bits: u64) -> bool {
        self.get(bits) != 0
    }
}

/// A field that a format lacks.
const ABSENT: Field = Field(0, 0);

/// A number whose high bits lie elsewhere.
#[derive(Clone, Copy)]
pub(crate) struct Split(Field, Field);

impl Split {
    #[inline]
    pub fn put(self, value: u32) -> u64 {
        self.0.put(value) | self.1.put(value >> self.0.1)
    }

    #[inline]
    pub fn get(self, bits: u64) -> u32 {
        self.0.get(bits) | self.1.get(bits) << self.0.1
    }
}

const fn bit(at: u32) -> Field {
    Field(at, 1)
}

/// The fields `glc`, `slc` and `dlc`.
pub(crate) struct CacheFields(Field, Field, Field);

impl CacheFields {
    pub fn put(&self, cache: Cache) -> u64 {
        self.0.put(cache.glc) | self.1.put(cache.slc) | self.2.put(cache.dlc)
    }

    pub fn get(&self, bits: u64) -> Cache {
        Cache { glc: self.0.flag(bits), slc: self.1.flag(bits), dlc: self.2.flag(bits) }
    }
}

/// The bits that identify a format, and where its opcode lies.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub format: Format,
    mask: u32,
    value: u32,
    opcode: Split,
}

impl Header {
    const fn new(format: Format, prefix: u32, length: u32, opcode: Field) -> Header {
        let (mask, value) = (!0 << (32 - length), prefix << (32 - length));
        Header { format, mask, value, opcode: Split(opcode, ABSENT) }
    }

    const fn with_high_bit(self, at: u32) -> Header {
        Header { opcode: Split(self.opcode.0, bit(at)), ..self }
    }

    const fn flat(format: Format, segment: u32, at: u32) -> Header {
        let header = Header::new(format, 0b110111, 6, Field(18, 7));
        Header { mask: header.mask | 3 << at, value: header.value | segment << at, ..header }
    }

    #[inline]
    pub fn put(&self, code: u32) -> u64 {
        u64::from(self.value) | self.opcode.put(code)
    }

    pub fn code(&self, bits: u64) -> u32 {
        self.opcode.get(bits)
    }
}

type Headers = [Option<Header>; Format::COUNT];

/// Adds formats to those of an earlier generation, or changes them.
const fn with_headers(mut all: Headers, mut changes: &[Header]) -> Headers {
    while let [header, rest @ ..] = changes {
        (all[header.format as usize], changes) = (Some(*header), rest);
    }
    all
}

const fn without(mut all: Headers, format: Format) -> Headers {
    all[format as usize] = None;
    all
}

/// All that the encodings of one generation do not share with every other.
pub(crate) struct Layout {
    headers: Headers,
    /// `M0` has the code of [`Operand::NULL`], and the other way round.
    pub swaps_m0_and_null: bool,
    pub scalar_cache: CacheFields,
    pub buffer: BufferFields,
    pub flat: FlatFields,
    pub image: ImageFields,
    pub export: ExportFields,
    pub waits: WaitFields,
    pub messages: &'static [(Message, u16)],
}

pub(crate) struct BufferFields {
    pub offen: Field,
    pub idxen: Field,
    pub cache: CacheFields,
    /// MUBUF only: loads straight to LDS.
    pub lds: Field,
    pub tfe: Field,
}

pub(crate) struct FlatFields {
    pub offset: Field,
    pub cache: CacheFields,
    pub lds: Field,
    /// Whether a scratch access has a vector address. Without this field, its scalar address tells.
    pub has_address: Field,
}

pub(crate) struct ImageFields {
    pub nsa_dwords: Field,
    pub dim: Field,
    pub unorm: Field,
    pub cache: CacheFields,
    pub tfe: Field,
    pub lwe: Field,
    /// Counts fours of registers.
    pub sampler: Field,
    pub a16: Field,
    pub d16: Field,
}

pub(crate) struct ExportFields {
    pub compressed: Field,
    pub valid_mask: Field,
}

pub(crate) struct WaitFields {
    pub vm: Split,
    pub exp: Field,
    pub lgkm: Field,
}

impl Layout {
    #[inline]
    pub fn header(&self, format: Format) -> &Header {
        self.headers[format as usize].as_ref().expect("the generation has the format")
    }

    /// The format of an instruction. Prefixes nest, so the longest match is the right one.
    pub fn matching(&self, word: u32) -> Option<&Header> {
        self.headers
            .iter()
            .flatten()
            .filter(|header| word & header.mask == header.value)
            .max_by_key(|h| h.mask)
    }

    /// Turns an operand into the one whose code this generation uses for it, and back.
    #[inline]
    pub fn renamed(&self, operand: Operand) -> Operand {
        match operand {
            Operand::M0 if self.swaps_m0_and_null => Operand::NULL,
            Operand::NULL if self.swaps_m0_and_null => Operand::M0,
            _ => operand,
        }
    }
}

const GFX10_HEADERS: Headers = with_headers(
    [None; _],
    &[
        Header::new(Format::Sop1, 0b1_0111_1101, 9, Field(8, 8)),
        Header::new(Format::Sop2, 0b10, 2, Field(23, 7)),
        Header::new(Format::Sopk, 0b1011, 4, Field(23, 5)),
        Header::new(Format::Sopc, 0b1_0111_1110, 9, Field(16, 7)),
        Header::new(Format::Sopp, 0b1_0111_1111, 9, Field(16, 7)),
        Header::new(Format::Smem, 0b111101, 6, Field(18, 8)),
        Header::new(Format::Vop1, 0b0111111, 7, Field(9, 8)),
        Header::new(Format::Vop2, 0b0, 1, Field(25, 6)),
        Header::new(Format::Vopc, 0b0111110, 7, Field(17, 8)),
        Header::new(Format::Vop3, 0b110101, 6, Field(16, 10)),
        Header::new(Format::Vop3p, 0b1100_1100, 8, Field(16, 7)),
        Header::new(Format::Vintrp, 0b110010, 6, Field(16, 2)),
        Header::new(Format::Ds, 0b110110, 6, Field(18, 8)),
        Header::new(Format::Mubuf, 0b111000, 6, Field(18, 8)),
        Header::new(Format::Mtbuf, 0b111010, 6, Field(16, 3)).with_high_bit(53),
        Header::flat(Format::Flat, 0, 14),
        Header::flat(Format::Global, 2, 14),
        Header::flat(Format::Scratch, 1, 14),
        Header::new(Format::Mimg, 0b111100, 6, Field(18, 7)).with_high_bit(0),
        Header::new(Format::Exp, 0b111110, 6, ABSENT),
    ],
);

pub(crate) static GFX10: Layout = Layout {
    headers: GFX10_HEADERS,
    swaps_m0_and_null: false,
    scalar_cache: CacheFields(bit(16), ABSENT, bit(14)),
    buffer: BufferFields {
        offen: bit(12),
        idxen: bit(13),
        cache: CacheFields(bit(14), bit(54), bit(15)),
        lds: bit(16),
        tfe: bit(55),
    },
    flat: FlatFields {
        offset: Field(0, 12),
        cache: CacheFields(bit(16), bit(17), bit(12)),
        lds: bit(13),
        has_address: ABSENT,
    },
    image: ImageFields {
        nsa_dwords: Field(1, 2),
        dim: Field(3, 3),
        unorm: bit(12),
        cache: CacheFields(bit(13), bit(25), bit(7)),
        tfe: bit(16),
        lwe: bit(17),
        sampler: Field(53, 5),
        a16: bit(62),
        d16: bit(63),
    },
    export: ExportFields { compressed: bit(10), valid_mask: bit(12) },
    waits: WaitFields { vm: Split(Field(0, 4), Field(14, 2)), exp: Field(4, 3), lgkm: Field(8, 6) },
    messages: &[
        (Message::ANY_GS, 2),
        (Message::GsDone, 3),
        (Message::OrderedPsDone, 7),
        (Message::GsAllocReq, 9),
    ],
};

pub(crate) static GFX11: Layout = Layout {
    headers: with_headers(
        without(GFX10_HEADERS, Format::Vintrp),
        &[
            Header::new(Format::Vinterp, 0b1100_1101, 8, Field(16, 7)),
            Header::new(Format::Ldsdir, 0b1100_1110, 8, Field(20, 2)),
            Header::new(Format::Mtbuf, 0b111010, 6, Field(15, 4)),
            Header::flat(Format::Flat, 0, 16),
            Header::flat(Format::Global, 2, 16),
            Header::flat(Format::Scratch, 1, 16),
            Header::new(Format::Mimg, 0b111100, 6, Field(18, 8)),
            Header::new(Format::Exp, 0b111110, 6, bit(13)),
        ],
    ),
    swaps_m0_and_null: true,
    scalar_cache: CacheFields(bit(14), ABSENT, bit(13)),
    buffer: BufferFields {
        offen: bit(54),
        idxen: bit(55),
        cache: CacheFields(bit(14), bit(12), bit(13)),
        lds: ABSENT,
        tfe: bit(53),
    },
    flat: FlatFields {
        offset: Field(0, 13),
        cache: CacheFields(bit(14), bit(15), bit(13)),
        lds: ABSENT,
        has_address: bit(55),
    },
    image: ImageFields {
        nsa_dwords: bit(0),
        dim: Field(2, 3),
        unorm: bit(7),
        cache: CacheFields(bit(14), bit(12), bit(13)),
        tfe: bit(53),
        lwe: bit(54),
        sampler: Field(58, 5),
        a16: bit(16),
        d16: bit(17),
    },
    export: ExportFields { compressed: ABSENT, valid_mask: ABSENT },
    waits: WaitFields { vm: Split(Field(10, 6), ABSENT), exp: Field(0, 3), lgkm: Field(4, 6) },
    messages: &[
        (Message::TessFactors, 2),
        (Message::FreeVgprs, 3),
        (Message::GsAllocReq, 9),
        (Message::RealTime, 131),
    ],
};

pub(crate) mod sop {
    use super::Field;
    pub const SRC: [Field; 2] = [Field(0, 8), Field(8, 8)];
    pub const DST: Field = Field(16, 7);
    pub const IMMEDIATE: Field = Field(0, 16);
}

pub(crate) mod smem {
    use super::Field;
    /// Counts pairs of registers.
    pub const BASE: Field = Field(0, 6);
    pub const DATA: Field = Field(6, 7);
    pub const OFFSET: Field = Field(32, 21);
    pub const SOFFSET: Field = Field(57, 7);
}

/// VOP1, VOP2 and VOPC.
pub(crate) mod vop {
    use super::Field;
    pub const SRC0: Field = Field(0, 9);
    pub const SRC1: Field = Field(9, 8);
    pub const DST: Field = Field(17, 8);
    /// Where SDWA and DPP keep the first source, since `SRC0` holds one of the marks below.
    pub const MOVED_SRC0: Field = Field(32, 8);
    /// With true 16-bit operands, this bit of a VGPR's number names the high half.
    pub const HIGH_HALF: u32 = 128;
    pub const MARK_DPP8: u32 = 233;
    pub const MARK_DPP8_FETCH_INACTIVE: u32 = 234;
    pub const MARK_SDWA: u32 = 249;
    pub const MARK_DPP16: u32 = 250;
}

pub(crate) mod sdwa {
    use super::Field;
    pub const DST_SELECT: Field = Field(40, 3);
    pub const UNUSED: Field = Field(43, 2);
    pub const CLAMP: Field = Field(45, 1);
    pub const OMOD: Field = Field(46, 2);
    pub const MASK_DST: Field = Field(40, 7);
    /// Clear when a comparison writes `VCC`.
    pub const HAS_MASK_DST: Field = Field(47, 1);
    pub const SELECT: [Field; 2] = [Field(48, 3), Field(56, 3)];
    pub const SIGN_EXTEND: [Field; 2] = [Field(51, 1), Field(59, 1)];
    pub const NEG: [Field; 2] = [Field(52, 1), Field(60, 1)];
    pub const ABS: [Field; 2] = [Field(53, 1), Field(61, 1)];
    pub const SCALAR: [Field; 2] = [Field(55, 1), Field(63, 1)];
}

pub(crate) mod dpp {
    use super::Field;
    pub const LANES: Field = Field(40, 24);
    pub const CONTROL: Field = Field(40, 9);
    pub const FETCH_INACTIVE: Field = Field(50, 1);
    pub const BOUND_CONTROL: Field = Field(51, 1);
    pub const NEG: [Field; 2] = [Field(52, 1), Field(54, 1)];
    pub const ABS: [Field; 2] = [Field(53, 1), Field(55, 1)];
    pub const BANK_MASK: Field = Field(56, 4);
    pub const ROW_MASK: Field = Field(60, 4);
}

/// VOP3 and VOP3P.
pub(crate) mod vop3 {
    use super::Field;
    pub const DST: Field = Field(0, 8);
    pub const ABS: Field = Field(8, 3);
    pub const OPSEL: Field = Field(11, 4);
    /// Takes the place of `ABS` and `OPSEL` in opcodes with two results.
    pub const MASK_DST: Field = Field(8, 7);
    pub const CLAMP: Field = Field(15, 1);
    pub const SRC: [Field; 3] = [Field(32, 9), Field(41, 9), Field(50, 9)];
    pub const OMOD: Field = Field(59, 2);
    pub const NEG: Field = Field(61, 3);

    pub const NEG_HI: Field = Field(8, 3);
    pub const OPSEL_LO: Field = Field(11, 3);
    pub const OPSEL_HI: [Field; 3] = [Field(59, 1), Field(60, 1), Field(14, 1)];

    /// Interpolation has these in place of its first source.
    pub const ATTRIBUTE: Field = Field(32, 6);
    pub const CHANNEL: Field = Field(38, 2);
    pub const HIGH: Field = Field(40, 1);
}

pub(crate) mod vintrp {
    use super::Field;
    pub const SRC: Field = Field(0, 8);
    pub const CHANNEL: Field = Field(8, 2);
    pub const ATTRIBUTE: Field = Field(10, 6);
    pub const DST: Field = Field(18, 8);
}

pub(crate) mod vinterp {
    use super::Field;
    /// Takes the place of VOP3's `ABS`.
    pub const WAIT_EXP: Field = Field(8, 3);
}

pub(crate) mod ldsdir {
    use super::Field;
    pub const DST: Field = Field(0, 8);
    pub const WAIT_VDST: Field = Field(16, 4);
}

/// VOPD. Each pair of fields is for the first operation and the second.
pub(crate) mod vopd {
    use super::Field;
    pub const PREFIX: (Field, u32) = (Field(26, 6), 0b110010);
    pub const OPCODE: [Field; 2] = [Field(22, 4), Field(17, 5)];
    pub const SRC0: [Field; 2] = [Field(0, 9), Field(32, 9)];
    pub const SRC1: [Field; 2] = [Field(9, 8), Field(41, 8)];
    /// The second lacks its lowest bit, which is the opposite of the first's.
    pub const DST: [Field; 2] = [Field(56, 8), Field(49, 7)];
}

pub(crate) mod ds {
    use super::Field;
    pub const OFFSET: Field = Field(0, 16);
    pub const GDS: Field = Field(17, 1);
    pub const SRC: [Field; 3] = [Field(32, 8), Field(40, 8), Field(48, 8)];
    pub const DST: Field = Field(56, 8);
}

/// What buffer, flat and image instructions share.
pub(crate) mod vmem {
    use super::Field;
    pub const ADDRESS: Field = Field(32, 8);
    pub const DATA: Field = Field(40, 8);
    /// Counts fours of registers.
    pub const DESCRIPTOR: Field = Field(48, 5);
}

pub(crate) mod buffer {
    use super::Field;
    pub const OFFSET: Field = Field(0, 12);
    /// MTBUF only.
    pub const FORMAT: Field = Field(19, 7);
    pub const SOFFSET: Field = Field(56, 8);
}

pub(crate) mod flat {
    use super::Field;
    pub const SCALAR_ADDRESS: Field = Field(48, 7);
    pub const DST: Field = Field(56, 8);
    /// In `SCALAR_ADDRESS`: a scratch access with neither kind of address, where no bit says that.
    pub const NO_ADDRESS: u32 = 0x7f;
}

pub(crate) mod image {
    use super::Field;
    pub const DMASK: Field = Field(8, 4);
    pub const R128: Field = Field(15, 1);
}

pub(crate) mod export {
    use super::Field;
    pub const ENABLE: Field = Field(0, 4);
    pub const TARGET: Field = Field(4, 6);
    pub const DONE: Field = Field(11, 1);
    pub const SRC: [Field; 4] = [Field(32, 8), Field(40, 8), Field(48, 8), Field(56, 8)];
}

/// Spreads a mask with one bit for each source over one field for each source.
pub(crate) fn put_each(fields: &[Field], mask: u8) -> u64 {
    fields.iter().enumerate().fold(0, |bits, (slot, field)| bits | field.put(mask >> slot))
}

pub(crate) fn get_each(fields: &[Field], bits: u64) -> u8 {
    fields.iter().enumerate().fold(0, |mask, (slot, field)| mask | field.byte(bits) << slot)
}
