//! Phis. Each is a local, which the branches to its block write.

use spirv::Op;

use crate::error::{Problem, Result};
use crate::pointer::Pointer;
use crate::reader::{Item, Reader};
use crate::words::{Id, Instruction};

impl Reader<'_> {
    pub(super) fn phi(&mut self, inst: Instruction<'_>) -> Result<()> {
        let variable = self.phi_variable(inst)?;
        let value = self.load_item(variable)?;
        self.set_result_item(inst, value)
    }

    fn phi_variable(&mut self, phi: Instruction<'_>) -> Result<Pointer> {
        let [ty, id] = phi.words()?;
        if let Some(&(_, variable)) =
            self.flow.phis.get(&id).filter(|(instance, _)| *instance == self.flow.instance)
        {
            return Ok(variable);
        }
        let variable = self.local_variable(self.ty(ty)?)?;
        self.flow.phis.insert(id, (self.flow.instance, variable));
        Ok(variable)
    }

    /// Gives the phis of a successor their operands for the current block. A phi's variable is read only
    /// where its block starts, so this may run before it is known whether the branch is taken.
    pub(super) fn store_phi_operands(&mut self, successor: Id) -> Result<()> {
        let mut position = self.block(successor)?.start;
        loop {
            let inst = Instruction::at(self.words, position)?;
            position += inst.word_count();
            self.spend(1 + inst.word_count() / 64)?;
            match inst.op {
                Op::Phi => {
                    let operand =
                        inst.from(2).chunks_exact(2).find(|pair| pair[1] == self.flow.block);
                    let operand = operand
                        .ok_or(Problem::Invalid("a phi has no operand for a predecessor"))?;
                    let variable = self.phi_variable(inst)?;
                    let value = self.operand(operand[0])?;
                    self.store_item(variable, value)?;
                }
                Op::Line | Op::NoLine => {}
                Op::ExtInst if matches!(self.item(inst.word(2)?), Item::NonSemantic) => {}
                _ => return Ok(()),
            }
        }
    }
}
