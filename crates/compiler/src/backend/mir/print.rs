//! The text form of the machine IR.
//!
//! ```text
//! block0:
//!   %1:s1@s2, %2:v1@v0 = start
//!   %3:v1 = v_fma_f32 -%2:v1!, |%1:s1|, 0x3f800000 [CLAMP]
//!   -> branch NoLanes 2 1; lanes 1 2
//! ```
//!
//! A temporary shows its file and width, and after `@` its register. A register by itself has its
//! width after a colon, and `_` is an undefined operand. The suffixes are `!` for a last use, `^` for
//! a tie, `?` for a wish for VCC `&` for a source that is read through M0, `~` for a half float
//! that is converted and `>` for an upper half. An immediate follows `#`.

use std::fmt::{self, Debug, Display, Formatter};

use super::{Exit, Inst, Kind, Marks, Op, Operand, Program, Reg, Temp};
use crate::abi::File;

pub(super) const PSEUDO_OPS: [(Op, &str); 16] = [
    (Op::Start, "start"),
    (Op::Phi, "phi"),
    (Op::Feed, "feed"),
    (Op::Copy, "copy"),
    (Op::Collect, "collect"),
    (Op::Split, "split"),
    (Op::Spill, "spill"),
    (Op::Reload, "reload"),
    (Op::Scan, "scan"),
    (Op::PermuteAcross, "permute_across"),
    (Op::Interpolate, "interpolate"),
    (Op::DualExport, "dual_export"),
    (Op::Fence, "fence"),
    (Op::DataAddress, "data_address"),
    (Op::Call, "call"),
    (Op::Return, "return"),
];

pub(super) const NAMED_REGISTERS: [(Reg, &str); 7] = [
    (Reg::VCC, "vcc"),
    (Reg::M0, "m0"),
    (Reg::NULL, "null"),
    (Reg::EXEC, "exec"),
    (Reg::LIVE, "live"),
    (Reg::RUNNING, "running"),
    (Reg::SPARE, "spare"),
];

pub(super) const SUFFIXES: [(Marks, char); 6] = [
    (Marks::LAST, '!'),
    (Marks::TIED, '^'),
    (Marks::PREFER_VCC, '?'),
    (Marks::M0, '&'),
    (Marks::HALF, '~'),
    (Marks::HIGH, '>'),
];

fn letter(file: File) -> char {
    if file == File::Sgpr { 's' } else { 'v' }
}

impl Debug for Temp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}:{}{}", self.index(), letter(self.file()), self.dwords())
    }
}

impl Debug for Reg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match NAMED_REGISTERS.iter().find(|named| named.0 == *self) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "{}{}", letter(self.file()), self.number()),
        }
    }
}

impl Debug for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bar = if self.has(Marks::ABSOLUTE) { "|" } else { "" };
        write!(f, "{}{bar}", if self.has(Marks::NEGATE) { "-" } else { "" })?;
        match (self.temp(), self.as_constant()) {
            (Some(temp), _) if self.reg == Reg::UNASSIGNED => write!(f, "{temp:?}"),
            (Some(temp), _) => write!(f, "{temp:?}@{:?}", self.reg),
            (_, Some(bits @ ..=64)) => write!(f, "{bits}"),
            (_, Some(bits)) => write!(f, "{bits:#x}"),
            _ if self.kind == Kind::Fixed => write!(f, "{:?}", self.reg),
            _ => f.write_str("_"),
        }?;
        if self.kind != Kind::Temp && self.dwords() > 1 {
            write!(f, ":{}", self.dwords())?;
        }
        f.write_str(bar)?;
        SUFFIXES
            .iter()
            .filter(|suffix| self.has(suffix.0))
            .try_for_each(|suffix| write!(f, "{}", suffix.1))
    }
}

impl Program {
    fn write_inst(&self, f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
        let list = |operands: &[Operand]| {
            operands.iter().map(|operand| format!("{operand:?}")).collect::<Vec<_>>().join(", ")
        };
        if !inst.results().is_empty() {
            write!(f, "{} = ", list(self.results(inst)))?;
        }
        let pseudo =
            || PSEUDO_OPS.iter().find(|named| named.0 == inst.op).map_or("?", |named| named.1);
        f.write_str(inst.opcode().map_or_else(pseudo, |opcode| opcode.name()))?;
        if !inst.sources().is_empty() {
            write!(f, " {}", list(self.sources(inst)))?;
        }
        if inst.imm != 0 {
            write!(f, " #{:#x}", inst.imm)?;
        }
        inst.flags.iter_names().try_for_each(|(name, _)| write!(f, " [{name}]"))
    }

    /// The program's text, with `note` under the instruction of that index.
    pub fn annotated<'a>(&'a self, note: Option<(usize, &'a str)>) -> impl Display {
        fmt::from_fn(move |f| {
            for (number, block) in self.blocks.iter().enumerate() {
                match block.loop_depth {
                    0 => writeln!(f, "block{number}:"),
                    depth => writeln!(f, "block{number}: depth {depth}"),
                }?;
                for index in block.insts.clone() {
                    f.write_str("  ")?;
                    self.write_inst(f, &self.insts[index])?;
                    writeln!(f)?;
                    if let Some((_, message)) = note.filter(|note| note.0 == index) {
                        writeln!(f, "  ^^^^ {message}")?;
                    }
                }
                match block.exit {
                    Exit::End => f.write_str("  -> end"),
                    Exit::Jump(target) => write!(f, "  -> jump {target}"),
                    Exit::Branch { condition, taken, otherwise } => {
                        write!(f, "  -> branch {condition:?} {taken} {otherwise}")
                    }
                }?;
                for (position, target) in block.logical.iter().flatten().enumerate() {
                    write!(f, "{} {target}", if position == 0 { "; lanes" } else { "" })?;
                }
                writeln!(f)?;
            }
            Ok(())
        })
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.annotated(None).fmt(f)
    }
}
