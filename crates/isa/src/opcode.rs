//! What the opcode table says about each opcode.

use std::sync::{LazyLock, OnceLock};

use crate::{Isa, WaveSize};

mod table {
    use super::{Access::*, AtomicOp::*, Condition::*};
    use super::{Encodings, Flags, Format, OpcodeInfo, Operation, Type};

    include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));
}

pub use table::Opcode;

/// One row of the opcode table.
#[derive(Clone, Copy, Debug)]
pub struct OpcodeInfo {
    /// The shortest encoding.
    pub format: Format,
    pub dst: [Type; 2],
    pub src: [Type; 4],
    pub flags: Flags,
    pub operation: Operation,
}

/// An opcode's number in each generation, and where its mnemonic is in the table's text.
struct Encodings {
    numbers: [u16; Isa::ALL.len()],
    names: [[u16; 2]; Isa::ALL.len()],
}

impl Encodings {
    const ABSENT: u16 = u16::MAX;
}

/// A machine code format, by the manual's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    /// Interpolation that reads its attribute from LDS.
    Vintrp,
    /// Interpolation that reads it from the registers of its quad, which `Ldsdir` has loaded.
    Vinterp,
    Ldsdir,
    Ds,
    Mubuf,
    Mtbuf,
    Flat,
    Global,
    Scratch,
    Mimg,
    Exp,
}

impl Format {
    pub(crate) const COUNT: usize = Format::Exp as usize + 1;

    pub const fn is_scalar_alu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc | Self::Sopp)
    }

    pub const fn is_vector_alu(self) -> bool {
        matches!(
            self,
            Self::Vop1
                | Self::Vop2
                | Self::Vopc
                | Self::Vop3
                | Self::Vop3p
                | Self::Vintrp
                | Self::Vinterp
        )
    }

    pub const fn is_vector_memory(self) -> bool {
        matches!(
            self,
            Self::Mubuf | Self::Mtbuf | Self::Flat | Self::Global | Self::Scratch | Self::Mimg
        )
    }
}

/// What an operand holds. `B` types are raw bits or unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The opcode has no such operand.
    None,
    B16,
    I16,
    F16,
    B32,
    I32,
    F32,
    B64,
    I64,
    F64,
    PackedB16,
    PackedF16,
    /// One bit for each lane, in scalar registers.
    Mask,
    B96,
    B128,
    B256,
    B512,
    /// The 256 sums of a matrix product, spread over the lanes with a register for each.
    Tile32,
    /// The same in one half of each register. A result keeps the other half.
    Tile16,
    /// Sized by the instruction's fields: see [`Instruction::src_dwords`](crate::Instruction::src_dwords).
    Varies,
}

impl Type {
    /// The registers taken; 0 for `None` and `Varies`.
    #[inline]
    pub const fn dwords(self, wave: WaveSize) -> u32 {
        match self {
            Type::None | Type::Varies => 0,
            Type::B64 | Type::I64 | Type::F64 => 2,
            Type::Mask => wave.mask_dwords(),
            Type::B96 => 3,
            Type::B128 => 4,
            Type::B256 => 8,
            Type::B512 => 16,
            Type::Tile32 | Type::Tile16 => 256 / wave.lanes(),
            _ => 1,
        }
    }

    /// Whether a source of this type takes the `abs` and `neg` modifiers.
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64 | Type::PackedF16)
    }

    pub const fn is_16_bit(self) -> bool {
        matches!(self, Type::B16 | Type::I16 | Type::F16)
    }

    #[inline]
    pub const fn is_64_bit(self) -> bool {
        matches!(self, Type::B64 | Type::I64 | Type::F64)
    }
}

bitflags::bitflags! {
    /// An opcode's implicit operands, its algebra, and the forms that it may take.
    ///
    /// Vector instructions read `EXEC` without saying so.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const READS_SCC = 1 << 0;
        const WRITES_SCC = 1 << 1;
        const READS_VCC = 1 << 2;
        const READS_EXEC = 1 << 3;
        const WRITES_EXEC = 1 << 4;
        const READS_M0 = 1 << 5;
        /// The result accumulates onto, or keeps part of, what `dst[0]` held.
        const READS_DST = 1 << 6;
        /// The first two sources may change places.
        const COMMUTES = 1 << 7;
        const BRANCH = 1 << 8;
        /// One source is always [`Operand::LITERAL`](crate::Operand::LITERAL).
        const LITERAL = 1 << 9;

        /// Has a VOP3 form besides its short one.
        const VOP3 = 1 << 10;
        const SDWA = 1 << 11;
        const DPP = 1 << 12;
        const CLAMP = 1 << 13;
        const OMOD = 1 << 14;
        const OPSEL = 1 << 15;

        /// Memory data are 16 bits wide, from the low half of the first register on.
        const D16 = 1 << 16;
        /// The 16-bit memory datum is in the high half of the register.
        const D16_HI = 1 << 17;

        /// The image address has packed texel offsets. It and the next three precede the
        /// coordinates, in this order.
        const OFFSET = 1 << 18;
        const BIAS = 1 << 19;
        const COMPARE = 1 << 20;
        const DERIVATIVES = 1 << 21;
        /// The image address ends with a level of detail or a mip level.
        const LOD = 1 << 22;
        /// The image address ends with the least level of detail allowed.
        const LOD_CLAMP = 1 << 23;
        const LOD_ZERO = 1 << 24;
        /// Derivatives are 16 bits wide.
        const G16 = 1 << 25;

        /// Its VOP3 or VOP3P form takes DPP, in the generations that have [that](crate::Features::long_dpp).
        const LONG_DPP = 1 << 26;
        /// A compare-and-swap takes the expected value before the new one.
        const EXPECTED_FIRST = 1 << 27;
        /// Runs in the transcendental unit, beside the other vector instructions.
        const TRANSCENDENTAL = 1 << 28;
    }
}

/// What an opcode does, for the families whose members differ only in a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Other,
    Compare(Condition),
    /// Tests a float against a mask of classes.
    Class,
    Load(Access),
    Store(Access),
    Atomic(AtomicOp),
    Sample,
    Gather,
    QuerySize,
    QueryLod,
    /// Tests a ray against a node, whose pointer has so many dwords. Its fields are [`Image::RAY`](crate::Image::RAY).
    Intersect(u8),
    /// Multiplies two matrices of 16 × 16 and adds a third, in all lanes whatever `EXEC` is.
    MatrixProduct,
}

/// A comparison. Its number has one bit for each outcome that makes it true: less (1), equal (2),
/// greater (4) and unordered (8). "Not equal" on integers is `Lg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    False,
    Lt,
    Eq,
    Le,
    Gt,
    Lg,
    Ge,
    Ordered,
    Unordered,
    NotGe,
    NotLg,
    NotGt,
    NotLe,
    NotEq,
    NotLt,
    True,
}

impl Condition {
    const fn from_outcomes(outcomes: u8) -> Condition {
        use Condition::*;
        [
            False, Lt, Eq, Le, Gt, Lg, Ge, Ordered, Unordered, NotGe, NotLg, NotGt, NotLe, NotEq,
            NotLt, True,
        ][outcomes as usize]
    }

    /// The same test with its operands exchanged.
    pub const fn swapped(self) -> Condition {
        let outcomes = self as u8;
        Self::from_outcomes(outcomes & 0b1010 | (outcomes & 1) << 2 | (outcomes >> 2) & 1)
    }

    /// The opposite test on operands of this type.
    pub const fn inverted(self, operands: Type) -> Condition {
        match self {
            Condition::False => Condition::True,
            Condition::True => Condition::False,
            _ if operands.is_float() => Self::from_outcomes(self as u8 ^ 15),
            _ => Self::from_outcomes(self as u8 ^ 7),
        }
    }
}

/// What one lane of a load or store moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    U8,
    I8,
    U16,
    I16,
    Dwords(u8),
    /// This many channels, converted by a buffer format.
    Formatted(u8),
    /// Two LDS elements of this many dwords, with offsets that count elements.
    Pair(u8),
    /// Like `Pair`, with offsets that count 64 elements.
    Pair64(u8),
    Texel,
}

/// A read-modify-write operation on memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Swap,
    /// The data are the new value and then the expected one, but for [`Flags::EXPECTED_FIRST`].
    CompareSwap,
    Add,
    Sub,
    /// Subtracts, stopping at zero.
    SubClamp,
    /// Subtracts memory from the datum.
    SubReverse,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    /// Counts up, wrapping to zero after the datum.
    Increment,
    /// Counts down, wrapping to the datum after zero.
    Decrement,
    CompareSwapFloat,
    MinFloat,
    MaxFloat,
    AddFloat,
}

impl Opcode {
    /// Every opcode, in the order of their discriminants.
    pub fn all() -> &'static [Opcode] {
        &table::ALL
    }

    /// The opcode of a mnemonic that has no encoding suffix.
    pub fn from_name(name: &str) -> Option<Opcode> {
        Self::all().iter().copied().find(|opcode| opcode.name() == name)
    }

    #[inline]
    pub fn info(self) -> &'static OpcodeInfo {
        &table::INFO[self as usize]
    }

    /// The mnemonic that it had first, without an encoding suffix.
    #[inline]
    pub fn name(self) -> &'static str {
        self.name_in(Isa::ALL[0])
    }

    /// LLVM's mnemonic in one generation.
    pub fn name_in(self, isa: Isa) -> &'static str {
        let [start, end] = table::ENCODINGS[self as usize].names[isa as usize];
        &table::NAMES[start.into()..end.into()]
    }

    #[inline]
    pub fn exists_in(self, isa: Isa) -> bool {
        self.code(isa) != Encodings::ABSENT.into()
    }

    #[inline]
    pub fn format(self) -> Format {
        self.info().format
    }

    /// Whether the opcode has any of these flags.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    /// The opcode's number within its shortest format.
    #[inline]
    pub(crate) fn code(self, isa: Isa) -> u32 {
        table::ENCODINGS[self as usize].numbers[isa as usize].into()
    }

    /// The opcode that gives the same result once the first two sources have changed places.
    pub fn swapped(self) -> Option<Opcode> {
        use Opcode::*;
        const REVERSED: [(Opcode, Opcode); 5] = [
            (VSubF32, VSubrevF32),
            (VSubF16, VSubrevF16),
            (VSubNcU32, VSubrevNcU32),
            (VSubCoU32, VSubrevCoU32),
            (VSubCoCiU32, VSubrevCoCiU32),
        ];
        match self.info().operation {
            _ if self.has(Flags::COMMUTES) => Some(self),
            Operation::Compare(_) if self.format() == Format::Sopk => None,
            Operation::Compare(condition) => self.with_condition(condition.swapped()),
            _ => REVERSED.iter().find_map(|&(forward, reverse)| {
                (self == forward).then_some(reverse).or((self == reverse).then_some(forward))
            }),
        }
    }

    /// The comparison that gives the opposite result.
    pub fn inverted(self) -> Option<Opcode> {
        let Operation::Compare(condition) = self.info().operation else { return None };
        self.with_condition(condition.inverted(self.info().src[0]))
    }

    /// The comparison like this one, but for its condition.
    pub fn with_condition(self, condition: Condition) -> Option<Opcode> {
        let info = self.info();
        Self::comparison(info.format, self.has(Flags::WRITES_EXEC), info.src[0], condition)
    }

    /// The comparison of a format (`Sopc`, `Sopk` or `Vopc`); `writes_exec` selects `v_cmpx`.
    pub fn comparison(
        format: Format,
        writes_exec: bool,
        operands: Type,
        condition: Condition,
    ) -> Option<Opcode> {
        fn key(format: Format, writes_exec: bool, operands: Type, condition: Condition) -> usize {
            let family = format as usize * 2 + usize::from(writes_exec);
            (family * (Type::Varies as usize + 1) + operands as usize) * 16 + condition as usize
        }
        static COMPARISONS: LazyLock<Vec<Option<Opcode>>> = LazyLock::new(|| {
            let mut table = vec![None; key(Format::Vop3, false, Type::None, Condition::False)];
            for &opcode in Opcode::all() {
                let info = opcode.info();
                if let Operation::Compare(condition) = info.operation {
                    let writes_exec = opcode.has(Flags::WRITES_EXEC);
                    table[key(info.format, writes_exec, info.src[0], condition)] = Some(opcode);
                }
            }
            table
        });
        *COMPARISONS.get(key(format, writes_exec, operands, condition))?
    }

    /// The opcode with this number in this format.
    pub(crate) fn from_code(isa: Isa, format: Format, code: u32) -> Option<Opcode> {
        const CODES: usize = 1 << 10;
        static BY_CODE: [OnceLock<Vec<Option<Opcode>>>; Isa::ALL.len()] =
            [const { OnceLock::new() }; _];
        let table = BY_CODE[isa as usize].get_or_init(|| {
            let mut table = vec![None; Format::COUNT * CODES];
            for opcode in isa.opcodes() {
                table[opcode.format() as usize * CODES + opcode.code(isa) as usize] = Some(opcode);
                if opcode.has(Flags::VOP3) {
                    table[Format::Vop3 as usize * CODES + opcode.vop3_code(isa) as usize] =
                        Some(opcode);
                }
            }
            table
        });
        table[format as usize * CODES + code as usize]
    }

    /// The opcode's number in the VOP3 format, where each short format has a range of its own.
    pub(crate) fn vop3_code(self, isa: Isa) -> u32 {
        self.code(isa)
            + match self.format() {
                Format::Vop2 => 0x100,
                Format::Vop1 => 0x180,
                Format::Vintrp => 0x200,
                _ => 0,
            }
    }

    #[inline]
    pub fn is_matrix_product(self) -> bool {
        matches!(self.info().operation, Operation::MatrixProduct)
    }

    /// Whether the opcode reads a vertex attribute from LDS.
    pub fn interpolates(self) -> bool {
        self.format() == Format::Vintrp
            || matches!(self, Self::VInterpP1llF16 | Self::VInterpP1lvF16 | Self::VInterpP2F16)
    }

    /// Whether the result of this vector ALU opcode goes to scalar registers.
    pub fn has_scalar_result(self) -> bool {
        self.format() == Format::Vopc
            || matches!(self, Self::VReadlaneB32 | Self::VReadfirstlaneB32)
    }
}
