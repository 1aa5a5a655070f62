//! Calls, which are inlined: the walk goes into the function, and comes back to where it was.

use spirv::Op;

use super::{Construct, Flow, Step};
use crate::error::{Problem, Result};
use crate::pointer::Pointer;
use crate::reader::{Item, Reader};
use crate::words::{Id, Instruction};

/// Where the walk goes on after a call.
pub(super) struct Caller {
    position: usize,
    block: Id,
    result: Id,
    function: usize,
    instance: u32,
}

impl Reader<'_> {
    /// `position` is that of the instruction after the call.
    pub(super) fn call_from(&mut self, inst: Instruction<'_>, position: usize) -> Result<Step> {
        let Flow { block, function, instance, .. } = self.flow;
        let caller = Caller { position, block, result: inst.word(1)?, function, instance };
        self.call(inst.word(2)?, inst.from(3), Some(caller))
    }

    pub(super) fn call(
        &mut self,
        function: Id,
        arguments: &[Id],
        caller: Option<Caller>,
    ) -> Result<Step> {
        let Item::Function(start) = self.item(function) else {
            return Err(Problem::BadId(function, "a function"));
        };
        let header = Instruction::at(self.words, start as usize)?;
        let result_type = self.ty(header.word(0)?)?;
        let mut position = start as usize + header.word_count();
        let mut arguments = arguments.iter();
        let label = loop {
            let inst = Instruction::at(self.words, position)?;
            position += inst.word_count();
            self.spend(1)?;
            match inst.op {
                Op::FunctionParameter => {
                    let argument =
                        *arguments.next().ok_or(Problem::Invalid("a call lacks an argument"))?;
                    self.copy_object(inst.word(1)?, argument)?;
                }
                Op::Label => break inst.word(0)?,
                Op::FunctionEnd => return Err(Problem::BadId(function, "a function with a body")),
                _ => {}
            }
        };
        self.flow.instances += 1;
        (self.flow.function, self.flow.instance) = (self.flow.frames.len(), self.flow.instances);
        self.push_frame(Construct::Call { caller, result_type, result: None }, 0)?;
        self.enter(label)
    }

    pub(super) fn leave_function(&mut self, inst: Instruction<'_>) -> Result<Step> {
        let function = self.flow.function;
        let is_only_return =
            function == self.flow.frames.len() - 1 && !self.flow.frames[function].arrives;
        if let Construct::Call { caller: Some(caller), result_type, result } =
            &self.flow.frames[function].construct
            && inst.op == Op::ReturnValue
        {
            let (id, ty, known_variable) = (caller.result, *result_type, *result);
            if is_only_return {
                self.copy_object(id, inst.word(0)?)?;
            } else {
                let variable = known_variable.map_or_else(|| self.local_variable(ty), Ok)?;
                let value = self.operand(inst.word(0)?)?;
                self.store_item(variable, value)?;
                if let Construct::Call { result, .. } = &mut self.flow.frames[function].construct {
                    *result = Some(variable);
                }
            }
        }
        self.skip_to_end_of(function)
    }

    /// `result` is the variable of a function that returns its value in several places.
    pub(super) fn return_to(&mut self, caller: &Caller, result: Option<Pointer>) -> Result<Step> {
        if let Some(variable) = result {
            let value = self.load_item(variable)?;
            self.define(caller.result, value)?;
        }
        (self.flow.block, self.flow.function, self.flow.instance) =
            (caller.block, caller.function, caller.instance);
        Ok(Step::Run(caller.position))
    }
}
