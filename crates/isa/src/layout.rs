//! Where each format keeps its fields, for the encoder and the decoder alike.
//!
//! Bits are numbered through the instruction's first two dwords.

use crate::{Cache, Format};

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
pub(crate) struct Header {
    pub format: Format,
    mask: u32,
    value: u32,
    opcode: Field,
    /// Later generations of some formats grew an opcode bit elsewhere.
    opcode_high: Field,
}

impl Header {
    const fn new(format: Format, prefix: u32, length: u32, opcode: Field) -> Header {
        let (mask, value) = (!0 << (32 - length), prefix << (32 - length));
        Header { format, mask, value, opcode, opcode_high: ABSENT }
    }

    const fn flat(format: Format, segment: u32) -> Header {
        let header = Header::new(format, 0b110111, 6, Field(18, 7));
        Header { mask: header.mask | 3 << 14, value: header.value | segment << 14, ..header }
    }

    #[inline]
    pub fn put(&self, code: u32) -> u64 {
        u64::from(self.value) | self.opcode.put(code) | self.opcode_high.put(code >> self.opcode.1)
    }

    pub fn code(&self, bits: u64) -> u32 {
        self.opcode.get(bits) | self.opcode_high.get(bits) << self.opcode.1
    }

    #[inline]
    pub fn of(format: Format) -> &'static Header {
        &HEADERS[format as usize]
    }

    /// The format of an instruction. Prefixes nest, so the longest match is the right one.
    pub fn matching(word: u32) -> Option<&'static Header> {
        HEADERS.iter().filter(|header| word & header.mask == header.value).max_by_key(|h| h.mask)
    }
}

/// In the order of [`Format`].
static HEADERS: [Header; 20] = [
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
    Header::new(Format::Vop3p, 0b110011, 6, Field(16, 7)),
    Header::new(Format::Vintrp, 0b110010, 6, Field(16, 2)),
    Header::new(Format::Ds, 0b110110, 6, Field(18, 8)),
    Header::new(Format::Mubuf, 0b111000, 6, Field(18, 8)),
    Header { opcode_high: Field(53, 1), ..Header::new(Format::Mtbuf, 0b111010, 6, Field(16, 3)) },
    Header::flat(Format::Flat, 0),
    Header::flat(Format::Global, 2),
    Header::flat(Format::Scratch, 1),
    Header { opcode_high: Field(0, 1), ..Header::new(Format::Mimg, 0b111100, 6, Field(18, 7)) },
    Header::new(Format::Exp, 0b111110, 6, ABSENT),
];

pub(crate) mod sop {
    use super::Field;
    pub const SRC: [Field; 2] = [Field(0, 8), Field(8, 8)];
    pub const DST: Field = Field(16, 7);
    pub const IMMEDIATE: Field = Field(0, 16);
}

pub(crate) mod smem {
    use super::{ABSENT, CacheFields, Field};
    /// Counts pairs of registers.
    pub const BASE: Field = Field(0, 6);
    pub const DATA: Field = Field(6, 7);
    pub const CACHE: CacheFields = CacheFields(Field(16, 1), ABSENT, Field(14, 1));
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
    pub const OFFSET: Field = Field(0, 12);
    pub const ADDRESS: Field = Field(32, 8);
    pub const DATA: Field = Field(40, 8);
    /// Counts fours of registers.
    pub const DESCRIPTOR: Field = Field(48, 5);
}

pub(crate) mod buffer {
    use super::{CacheFields, Field};
    pub const OFFEN: Field = Field(12, 1);
    pub const IDXEN: Field = Field(13, 1);
    pub const CACHE: CacheFields = CacheFields(Field(14, 1), Field(54, 1), Field(15, 1));
    /// MUBUF only: loads straight to LDS.
    pub const LDS: Field = Field(16, 1);
    /// MTBUF only.
    pub const FORMAT: Field = Field(19, 7);
    pub const TFE: Field = Field(55, 1);
    pub const SOFFSET: Field = Field(56, 8);
}

pub(crate) mod flat {
    use super::{CacheFields, Field};
    pub const CACHE: CacheFields = CacheFields(Field(16, 1), Field(17, 1), Field(12, 1));
    pub const LDS: Field = Field(13, 1);
    pub const SCALAR_ADDRESS: Field = Field(48, 7);
    pub const DST: Field = Field(56, 8);
    /// In `SCALAR_ADDRESS`: a scratch access with neither kind of address.
    pub const NO_ADDRESS: u32 = 0x7f;
}

pub(crate) mod image {
    use super::{CacheFields, Field};
    pub const NSA_DWORDS: Field = Field(1, 2);
    pub const DIM: Field = Field(3, 3);
    pub const DMASK: Field = Field(8, 4);
    pub const UNORM: Field = Field(12, 1);
    pub const CACHE: CacheFields = CacheFields(Field(13, 1), Field(25, 1), Field(7, 1));
    pub const R128: Field = Field(15, 1);
    pub const TFE: Field = Field(16, 1);
    pub const LWE: Field = Field(17, 1);
    /// Counts fours of registers.
    pub const SAMPLER: Field = Field(53, 5);
    pub const A16: Field = Field(62, 1);
    pub const D16: Field = Field(63, 1);
}

pub(crate) mod export {
    use super::Field;
    pub const ENABLE: Field = Field(0, 4);
    pub const TARGET: Field = Field(4, 6);
    pub const COMPRESSED: Field = Field(10, 1);
    pub const DONE: Field = Field(11, 1);
    pub const VALID_MASK: Field = Field(12, 1);
    pub const SRC: [Field; 4] = [Field(32, 8), Field(40, 8), Field(48, 8), Field(56, 8)];
}

/// Spreads a mask with one bit for each source over one field for each source.
pub(crate) fn put_each(fields: &[Field], mask: u8) -> u64 {
    fields.iter().enumerate().fold(0, |bits, (slot, field)| bits | field.put(mask >> slot))
}

pub(crate) fn get_each(fields: &[Field], bits: u64) -> u8 {
    fields.iter().enumerate().fold(0, |mask, (slot, field)| mask | field.byte(bits) << slot)
}
