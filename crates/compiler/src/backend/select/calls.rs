//! Calls, and the end of a function. [`lower`](crate::backend::lower) writes their code.

use scoria_ir::{Op as IrOp, Value};

use super::values::Values;
use crate::FloatMode;
use crate::abi::File;
use crate::backend::emit::{Dwords, Emitter, Flow};
use crate::backend::mir::{Exit, Flags, Op, Operand, Reg};

fn operands(values: &Values<'_>, args: &[Value]) -> Dwords {
    let is_defined = |arg: &Value| values.body[*arg].op != IrOp::Undef;
    let count = args.iter().rposition(is_defined).map_or(0, |last| last + 1);
    let operand = |arg: &Value| if is_defined(arg) { values.get(*arg) } else { Operand::UNDEFINED };
    args[..count].iter().map(operand).collect()
}

/// Every function starts and ends in the usual float mode.
pub fn call(e: &mut Emitter, values: &mut Values<'_>, value: Value, args: &[Value]) {
    let sources = operands(values, args);
    let count = values.body.ty(value).components();
    let results: Dwords = (0..count).map(|_| e.temp(File::Vgpr, 1)).collect();
    e.in_mode(FloatMode::USUAL, |e| {
        e.push(Op::Call, &results, &sources).set(Flags::VOLATILE, sources.len() as u32)
    });
    e.forget_copies();
    values.set_dwords(value, &results);
}

pub fn end_function(e: &mut Emitter, flow: &mut Flow, values: &Values<'_>, args: &[Value]) {
    let passed = (0..).zip(operands(values, args)).filter(|(_, source)| !source.is_undefined());
    let (registers, sources): (Dwords, Dwords) =
        passed.map(|(index, source)| (Operand::fixed(Reg::V0.plus(index), 1), source)).unzip();
    e.switch_mode(e.float_mode(), FloatMode::USUAL);
    e.push(Op::Copy, &registers, &sources);
    e.push(Op::Return, &[], &[]).flags = Flags::VOLATILE;
    flow.close(e, Exit::End, [None; 2]);
}

pub fn stack_pointer(e: &mut Emitter, values: &mut Values<'_>, value: Value) {
    let copy = e.copy(File::Sgpr, 1, Operand::fixed(Reg::STACK, 1));
    values.set(value, copy);
}
