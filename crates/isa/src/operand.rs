//! Physical operands: registers and inline constants.

use std::fmt;

use crate::Type;

/// A register or a constant, held as the hardware's 9-bit source code. An operand of several dwords
/// is named by its first register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operand(u16);

/// The floats that need no literal: their text, and their bits at 16, 32 and 64 bits.
const INLINE_FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];
const FIRST_FLOAT: u16 = 240;
const FIRST_VGPR: u16 = 256;

impl Operand {
    /// The scalar registers that a program may allocate.
    pub const SGPR_COUNT: u32 = 106;

    /// `vcc`, or `vcc_lo` where one dword is read.
    pub const VCC: Operand = Operand(106);
    pub const VCC_HI: Operand = Operand(107);
    pub const M0: Operand = Operand(124);
    /// Reads as zero and discards what is written.
    pub const NULL: Operand = Operand(125);
    /// `exec`, or `exec_lo` where one dword is read.
    pub const EXEC: Operand = Operand(126);
    pub const EXEC_HI: Operand = Operand(127);
    pub const ZERO: Operand = Operand(128);
    pub const SHARED_BASE: Operand = Operand(235);
    pub const SHARED_LIMIT: Operand = Operand(236);
    pub const PRIVATE_BASE: Operand = Operand(237);
    pub const PRIVATE_LIMIT: Operand = Operand(238);
    pub const POPS_EXITING_WAVE_ID: Operand = Operand(239);
    pub const VCCZ: Operand = Operand(251);
    pub const EXECZ: Operand = Operand(252);
    pub const SCC: Operand = Operand(253);
    /// Stands for [`Instruction::literal`](crate::Instruction::literal).
    pub const LITERAL: Operand = Operand(255);
    /// An unused slot, or `off`.
    pub const NONE: Operand = Operand(0x200);

    /// The scalar register of this number; from 106 on, these are the special ones.
    #[inline]
    pub const fn sgpr(index: u32) -> Operand {
        debug_assert!(index < 128);
        Operand(index as u16)
    }

    #[inline]
    pub const fn vgpr(index: u32) -> Operand {
        debug_assert!(index < 256);
        Operand(FIRST_VGPR + index as u16)
    }

    /// The operand of this 9-bit source code.
    #[inline]
    pub const fn from_code(code: u32) -> Operand {
        Operand(code as u16 & 0x1ff)
    }

    /// The 9-bit source code; 0 for `NONE`, which is how unused fields are encoded.
    #[inline]
    pub const fn code(self) -> u32 {
        self.0 as u32 & 0x1ff
    }

    /// The inline constant for an integer from -16 to 64.
    #[inline]
    pub const fn int(value: i64) -> Option<Operand> {
        match value {
            0..=64 => Some(Operand(128 + value as u16)),
            -16..=-1 => Some(Operand((192 - value) as u16)),
            _ => None,
        }
    }

    /// The inline constant that a source of this type reads as these bits, if there is one.
    pub fn inline(bits: u64, ty: Type) -> Option<Operand> {
        let (integer, bits) = match ty {
            _ if ty.is_16_bit() => (i64::from(bits as i16), bits & 0xffff),
            _ if ty.is_64_bit() => (bits as i64, bits),
            _ => (i64::from(bits as i32), bits & 0xffff_ffff),
        };
        Operand::int(integer).or_else(|| {
            let mut floats = (FIRST_FLOAT..FIRST_FLOAT + INLINE_FLOATS.len() as u16).map(Operand);
            floats.find(|float| float.constant(ty, 0) == Some(bits))
        })
    }

    /// The bits that a source of this type reads from an inline constant or the literal. Types
    /// narrower than 64 bits use the low part.
    #[inline]
    pub fn constant(self, ty: Type, literal: u32) -> Option<u64> {
        Some(match self.0 {
            128..=192 => u64::from(self.0 - 128),
            193..=208 => (192 - i64::from(self.0)) as u64,
            240..=248 => {
                let (_, half, single, double) = INLINE_FLOATS[usize::from(self.0 - FIRST_FLOAT)];
                match ty {
                    Type::F16 | Type::PackedF16 | Type::Tile16 => half.into(),
                    Type::B64 | Type::I64 | Type::F64 => double,
                    _ => single.into(),
                }
            }
            255 => match ty {
                Type::F64 => u64::from(literal) << 32,
                Type::I64 => i64::from(literal as i32) as u64,
                _ => literal.into(),
            },
            _ => return None,
        })
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 == Self::NONE.0
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.0 & FIRST_VGPR != 0
    }

    /// Whether this is an inline constant or the literal.
    #[inline]
    pub const fn is_constant(self) -> bool {
        matches!(self.0, 128..=208 | 240..=248 | 255)
    }

    #[inline]
    pub const fn vgpr_index(self) -> Option<u32> {
        if self.is_vgpr() { Some(self.0 as u32 & 0xff) } else { None }
    }

    /// The number of a scalar register, the special ones included.
    #[inline]
    pub const fn sgpr_index(self) -> Option<u32> {
        if self.0 < 128 { Some(self.0 as u32) } else { None }
    }

    /// The register that comes `dwords` after this one.
    #[inline]
    pub const fn offset(self, dwords: u32) -> Operand {
        Operand(self.0 + dwords as u16)
    }

    /// Writes the operand in LLVM's syntax.
    pub(crate) fn write(self, f: &mut fmt::Formatter, dwords: u32, literal: u32) -> fmt::Result {
        let mut range = |file: &str, first: u16| match dwords {
            0 | 1 => write!(f, "{file}{first}"),
            _ => write!(f, "{file}[{first}:{}]", u32::from(first) + dwords - 1),
        };
        let name = match self.0 {
            0..106 => return range("s", self.0),
            108..124 => return range("ttmp", self.0 - 108),
            256..512 => return range("v", self.0 - FIRST_VGPR),
            128..=192 => return write!(f, "{}", self.0 - 128),
            193..=208 => return write!(f, "-{}", self.0 - 192),
            255 => return write!(f, "{literal:#x}"),
            106 if dwords == 2 => "vcc",
            106 => "vcc_lo",
            107 => "vcc_hi",
            124 => "m0",
            125 => "null",
            126 if dwords == 2 => "exec",
            126 => "exec_lo",
            127 => "exec_hi",
            235 => "src_shared_base",
            236 => "src_shared_limit",
            237 => "src_private_base",
            238 => "src_private_limit",
            239 => "src_pops_exiting_wave_id",
            248 if dwords == 2 => "0.15915494309189532",
            240..=248 => INLINE_FLOATS[usize::from(self.0 - FIRST_FLOAT)].0,
            251 => "src_vccz",
            252 => "src_execz",
            253 => "src_scc",
            512 => "off",
            code => return write!(f, "reserved({code})"),
        };
        f.write_str(name)
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == Operand::LITERAL { f.write_str("literal") } else { self.write(f, 1, 0) }
    }
}
