//! Temporaries, physical registers and the operands that name them.

use crate::abi::File;

/// An SSA value of the machine IR. It carries its register file and its width.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Temp(u32);

impl Temp {
    /// How many temporaries a program can have.
    pub const LIMIT: usize = 1 << 26;

    pub fn new(index: usize, file: File, dwords: u32) -> Temp {
        debug_assert!((1..32).contains(&dwords));
        Temp((index as u32) << 6 | (file as u32) << 5 | dwords)
    }

    pub fn index(self) -> usize {
        (self.0 >> 6) as usize
    }

    pub fn file(self) -> File {
        if self.0 & 32 == 0 { File::Sgpr } else { File::Vgpr }
    }

    pub fn dwords(self) -> u32 {
        self.0 & 31
    }

    /// What the number of the first register must be a multiple of.
    pub fn alignment(self) -> u32 {
        match self.file() {
            File::Sgpr => self.dwords().next_power_of_two().min(4),
            File::Vgpr => 1,
        }
    }
}

/// A physical register, numbered as in an instruction's source field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reg(pub u16);

impl Reg {
    pub const VCC: Reg = Reg(106);
    pub const M0: Reg = Reg(124);
    pub const NULL: Reg = Reg(125);
    pub const EXEC: Reg = Reg(126);
    pub const EXITING_WAVE: Reg = Reg(239);
    pub const V0: Reg = Reg(256);
    /// One past the last register.
    pub const COUNT: usize = 512;
    pub const UNASSIGNED: Reg = Reg(u16::MAX);

    // The allocator never hands out the SGPRs from here on. They hold state that is not in SSA form.
    /// In a fragment shader, the lanes that are neither helpers nor demoted.
    pub const LIVE: Reg = Reg(100);
    /// In a fragment shader, the lanes that have not terminated.
    pub const RUNNING: Reg = Reg(102);
    /// A pair that the expansion of any pseudo-instruction may overwrite.
    pub const SPARE: Reg = Reg(104);
    /// A function has no helper lanes, and uses their registers: for the start of its frame in scratch memory,
    /// for the lanes that have called it, and for the address that it returns to.
    pub const STACK: Reg = Reg::LIVE;
    pub const CALLERS: Reg = Reg(Reg::LIVE.0 + 1);
    pub const RETURN: Reg = Reg::RUNNING;
    /// How many SGPRs the allocator has, not counting VCC.
    pub const ALLOCATABLE_SGPRS: u32 = Reg::LIVE.0 as u32;

    pub fn new(file: File, number: u32) -> Reg {
        Reg(file as u16 * 256 + number as u16)
    }

    pub fn file(self) -> File {
        if self < Reg::V0 { File::Sgpr } else { File::Vgpr }
    }

    /// The number within the register's file.
    pub fn number(self) -> u32 {
        u32::from(self.0 & 255)
    }

    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    pub fn plus(self, dwords: u32) -> Reg {
        Reg(self.0 + dwords as u16)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Temp,
    /// A register that the allocator does not manage.
    Fixed,
    /// Read as a double, this is the upper half. Read as any other 64 bits, it is sign-extended and
    /// must be an inline constant.
    Constant,
    /// A source whose value does not matter, or a result that nothing reads.
    Undefined,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// The last read of a temporary, or a result that is never read. Set by liveness.
        const LAST = 1;
        const NEGATE = 2;
        /// Applied before [`Marks::NEGATE`].
        const ABSOLUTE = 4;
        /// The instruction has a shorter encoding when this result is in VCC.
        const PREFER_VCC = 16;
        /// The first result takes this source's registers.
        const TIED = 32;
        /// The instruction reads this source through M0.
        const M0 = 64;
        /// A 16-bit source is the upper half of its register.
        const HIGH = 8;
        /// A source of `v_fma_mix` is a half float.
        const HALF = 128;
    }
}

/// A source or a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// The temporary, the constant, or else the width in dwords.
    bits: u32,
    pub reg: Reg,
    pub kind: Kind,
    pub marks: Marks,
}

const _: () = assert!(size_of::<Operand>() == 8);

impl Operand {
    pub const UNDEFINED: Operand = Operand::undefined(1);
    pub const ZERO: Operand = Operand::constant(0);
    pub const ONES: Operand = Operand::constant(u32::MAX);

    const fn new(kind: Kind, bits: u32, reg: Reg) -> Operand {
        Operand { bits, reg, kind, marks: Marks::empty() }
    }

    pub const fn constant(bits: u32) -> Operand {
        Operand::new(Kind::Constant, bits, Reg::UNASSIGNED)
    }

    pub const fn fixed(reg: Reg, dwords: u32) -> Operand {
        Operand::new(Kind::Fixed, dwords, reg)
    }

    pub const fn undefined(dwords: u32) -> Operand {
        Operand::new(Kind::Undefined, dwords, Reg::UNASSIGNED)
    }

    pub fn temp(self) -> Option<Temp> {
        (self.kind == Kind::Temp).then_some(Temp(self.bits))
    }

    pub fn as_constant(self) -> Option<u32> {
        (self.kind == Kind::Constant).then_some(self.bits)
    }

    pub fn is_undefined(self) -> bool {
        self.kind == Kind::Undefined
    }

    pub fn is_register(self) -> bool {
        matches!(self.kind, Kind::Temp | Kind::Fixed)
    }

    pub fn file(self) -> Option<File> {
        match self.kind {
            Kind::Temp => Some(Temp(self.bits).file()),
            Kind::Fixed => Some(self.reg.file()),
            Kind::Constant | Kind::Undefined => None,
        }
    }

    pub fn is_vgpr(self) -> bool {
        self.file() == Some(File::Vgpr)
    }

    pub fn is_sgpr(self) -> bool {
        self.file() == Some(File::Sgpr)
    }

    pub fn dwords(self) -> u32 {
        match self.kind {
            Kind::Temp => Temp(self.bits).dwords(),
            Kind::Fixed | Kind::Undefined => self.bits,
            Kind::Constant => 1,
        }
    }

    /// The physical registers, as indices. Empty unless the operand is in registers.
    pub fn registers(self) -> std::ops::Range<usize> {
        if self.is_register() && self.reg != Reg::UNASSIGNED {
            self.reg.index()..self.reg.index() + self.dwords() as usize
        } else {
            0..0
        }
    }

    /// One dword of an operand whose registers are known.
    pub fn dword(self, index: u32) -> Operand {
        match self.kind {
            Kind::Temp | Kind::Fixed => Operand::fixed(self.reg.plus(index), 1),
            Kind::Constant if index == 0 => self,
            Kind::Constant => Operand::constant((self.bits as i32 >> 31) as u32),
            Kind::Undefined => Operand::UNDEFINED,
        }
    }

    pub fn has(self, marks: Marks) -> bool {
        self.marks.intersects(marks)
    }

    pub fn with(self, marks: Marks) -> Operand {
        Operand { marks: self.marks | marks, ..self }
    }

    pub fn plain(self) -> Operand {
        Operand { marks: Marks::empty(), ..self }
    }

    pub fn at(self, reg: Reg) -> Operand {
        Operand { reg, ..self }
    }

    /// As a float source, the negative of this one.
    pub fn negated(self) -> Operand {
        Operand { marks: self.marks ^ Marks::NEGATE, ..self }
    }

    /// As a float source, the magnitude of this one.
    pub fn absolute(self) -> Operand {
        Operand { marks: (self.marks - Marks::NEGATE) | Marks::ABSOLUTE, ..self }
    }
}

impl From<Temp> for Operand {
    fn from(temp: Temp) -> Operand {
        Operand::new(Kind::Temp, temp.0, Reg::UNASSIGNED)
    }
}

impl From<u32> for Operand {
    fn from(bits: u32) -> Operand {
        Operand::constant(bits)
    }
}

impl From<f32> for Operand {
    fn from(value: f32) -> Operand {
        Operand::constant(value.to_bits())
    }
}
