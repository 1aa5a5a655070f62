//! What an instruction does besides reading its sources and writing its results.

use scoria_isa::{Flags as IsaFlags, Format, Opcode, Operation};

use super::{Condition, Exit, Flags, Inst, Kind, Op, Program, Reg};

impl Exit {
    pub fn reads_scc(self) -> bool {
        matches!(self, Exit::Branch { condition: Condition::SccClear | Condition::SccSet, .. })
    }
}

impl Inst {
    fn has_isa_flag(&self, flags: IsaFlags) -> bool {
        self.opcode().is_some_and(|opcode| opcode.has(flags))
    }

    pub fn format(&self) -> Option<Format> {
        self.opcode().map(Opcode::format)
    }

    pub fn operation(&self) -> Operation {
        self.opcode().map_or(Operation::Other, |opcode| opcode.info().operation)
    }

    pub fn reads_scc(&self) -> bool {
        self.has_isa_flag(IsaFlags::READS_SCC)
    }

    pub fn writes_scc(&self) -> bool {
        matches!(
            self.op,
            Op::Scan | Op::PermuteAcross | Op::DualExport | Op::DataAddress | Op::Call
        ) || self.has_isa_flag(IsaFlags::WRITES_SCC)
    }

    pub fn writes_memory(&self) -> bool {
        matches!(self.operation(), Operation::Store(_) | Operation::Atomic(_))
    }

    /// Whether there is a shorter encoding for when the result replaces the third source.
    pub fn has_accumulating_form(&self) -> bool {
        matches!(self.opcode(), Some(Opcode::VFmaF32 | Opcode::VFmaF16))
    }
}

impl Program {
    /// Whether a 16-bit source of this opcode can have [`Marks::HIGH`](super::Marks::HIGH).
    pub fn names_halves(&self, opcode: Opcode) -> bool {
        opcode.has(IsaFlags::OPSEL)
            || (self.isa.features().true16 && opcode.format().is_vector_alu())
    }

    pub fn writes_exec(&self, inst: &Inst) -> bool {
        inst.has_isa_flag(IsaFlags::WRITES_EXEC)
            || self
                .results(inst)
                .iter()
                .any(|result| result.registers().contains(&Reg::EXEC.index()))
    }

    /// Whether vector instructions mean something else after `inst`: other lanes, or other rounding.
    pub fn changes_context(&self, inst: &Inst) -> bool {
        matches!(inst.opcode(), Some(Opcode::SRoundMode | Opcode::SDenormMode))
            || inst.op == Op::Call
            || self.writes_exec(inst)
    }

    /// Whether `inst` must stay even if no temporary that it defines is read.
    pub fn has_side_effects(&self, inst: &Inst) -> bool {
        let is_state =
            |result: &super::Operand| result.kind == Kind::Fixed && result.reg != Reg::NULL;
        matches!(inst.op, Op::Start | Op::Spill | Op::Fence)
            || inst.has(Flags::VOLATILE)
            || inst.has_isa_flag(IsaFlags::WRITES_EXEC)
            || inst.writes_memory()
            || self.results(inst).iter().any(is_state)
    }
}
