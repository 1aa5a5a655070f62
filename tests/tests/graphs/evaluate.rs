//! Runs one lane of a generated module by following its branches. It knows nothing of structure or of
//! Scoria, and so is the witness for what the module computes.

use std::collections::HashMap;

use rspirv::dr::{Function, Instruction, Module, Operand};
use rspirv::spirv::{Op, StorageClass, Word as Id};

use crate::module::SIDE;

/// A lane that enters more blocks than this is taken to be in an endless loop.
const MAX_BLOCKS: u32 = 400;

#[derive(Clone)]
enum Value {
    /// An integer, a boolean, or the whole part of a float.
    Bits(u64),
    List(Vec<Value>),
    Variable(Id),
    /// A pointer into the buffer.
    Word(usize),
    /// A pointer to one axis of the pixel's place. The input variable holds the lane's index.
    Axis(Id, u64),
}

/// Why a lane did not return.
#[derive(PartialEq)]
enum Stop {
    Killed,
    /// It met `OpUnreachable`, or does not end.
    Undefined,
}

struct Lane<'a> {
    module: &'a Module,
    widths: HashMap<Id, u32>,
    values: HashMap<Id, Value>,
    variables: HashMap<Id, Value>,
    buffer: Vec<u32>,
    blocks: u32,
}

/// The buffer after a lane has run, unless what the lane does is undefined.
pub fn run(module: &Module, constants: &[u32], index: u32, buffer: &[u32]) -> Option<Vec<u32>> {
    let (widths, values, variables) = Default::default();
    let mut lane = Lane { module, widths, values, variables, buffer: buffer.to_vec(), blocks: 0 };
    module.types_global_values.iter().for_each(|inst| lane.declare(inst, constants, index));
    let main = lane.function(module.entry_points[0].operands[1].unwrap_id_ref());
    (lane.call(main, Vec::new()).err() != Some(Stop::Undefined)).then_some(lane.buffer)
}

fn literal(operand: &Operand) -> u64 {
    match *operand {
        Operand::LiteralBit64(bits) => bits,
        _ => operand.unwrap_literal_bit32().into(),
    }
}

impl<'a> Lane<'a> {
    fn declare(&mut self, inst: &Instruction, constants: &[u32], index: u32) {
        let (id, operands) = (inst.result_id.expect("each has a result"), &inst.operands[..]);
        let specialized = |spec_id: usize, default| {
            Value::Bits(constants.get(spec_id).map_or(default, |&bits| bits.into()))
        };
        let zero = Value::Bits(0);
        let value = match (inst.class.opcode, operands) {
            (Op::TypeInt, _) => {
                self.widths.insert(id, literal(&operands[0]) as u32);
                return;
            }
            (Op::ConstantTrue, _) => Value::Bits(1),
            (Op::ConstantFalse, _) => zero,
            (Op::Constant, [bits]) => Value::Bits(literal(bits)),
            (Op::ConstantNull, _) => Value::List(vec![zero.clone(), Value::List(vec![zero; 2])]),
            (Op::SpecConstantTrue, _) => specialized(0, 1),
            (Op::SpecConstant, [bits]) => specialized(1, literal(bits)),
            (Op::SpecConstantOp, [op, operands @ ..]) => {
                self.compute(op.unwrap_literal_spec_constant_op_integer(), operands)
            }
            (Op::Variable, [Operand::StorageClass(class)]) => {
                let input = Value::Bits(index.into());
                self.variables.extend((*class == StorageClass::Input).then_some((id, input)));
                Value::Variable(id)
            }
            _ => return,
        };
        self.values.insert(id, value);
    }

    fn function(&self, id: Id) -> &'a Function {
        self.module.functions.iter().find(|it| it.def_id() == Some(id)).expect("it is defined")
    }

    fn value(&self, operand: &Operand) -> Value {
        self.values[&operand.unwrap_id_ref()].clone()
    }

    fn bits(&self, operand: &Operand) -> u64 {
        let Value::Bits(bits) = self.value(operand) else { panic!("{operand} is no scalar") };
        bits
    }

    fn compute(&self, op: Op, operands: &[Operand]) -> Value {
        let x = |index: usize| self.bits(&operands[index]);
        Value::Bits(match op {
            Op::IAdd => x(0) + x(1),
            Op::IMul => x(0) * x(1),
            Op::BitwiseAnd => x(0) & x(1),
            Op::ShiftRightLogical => x(0) >> x(1),
            Op::ShiftLeftLogical => x(0) << x(1),
            Op::ULessThan => (x(0) < x(1)).into(),
            Op::Select => x(if x(0) != 0 { 1 } else { 2 }),
            // The signed conversion only narrows.
            Op::UConvert | Op::SConvert | Op::ConvertFToU => x(0),
            Op::AccessChain if operands.len() == 2 => {
                return Value::Axis(operands[0].unwrap_id_ref(), x(1));
            }
            Op::AccessChain => return Value::Word(x(2) as usize),
            Op::CompositeConstruct => {
                return Value::List(operands.iter().map(|part| self.value(part)).collect());
            }
            Op::CompositeExtract => {
                return operands[1..].iter().fold(self.value(&operands[0]), |whole, index| {
                    let Value::List(parts) = whole else { panic!("it is no composite") };
                    parts[literal(index) as usize].clone()
                });
            }
            Op::Load => match self.value(&operands[0]) {
                Value::Word(index) => self.buffer[index].into(),
                Value::Variable(id) => return self.variables[&id].clone(),
                Value::Axis(input, axis) => {
                    let Value::Bits(index) = self.variables[&input] else {
                        panic!("it is no input")
                    };
                    [index % u64::from(SIDE), index / u64::from(SIDE)][axis as usize]
                }
                _ => panic!("it is no pointer"),
            },
            _ => panic!("the generator does not write {op:?}"),
        })
    }

    fn call(&mut self, function: &Function, arguments: Vec<Value>) -> Result<Value, Stop> {
        let parameters = function.parameters.iter().filter_map(|it| it.result_id);
        self.values.extend(parameters.zip(arguments));
        let (mut previous, mut block) = (None, &function.blocks[0]);
        loop {
            self.blocks += 1;
            if self.blocks > MAX_BLOCKS {
                return Err(Stop::Undefined);
            }
            // All the phis of a block read before any writes.
            let phis = block.instructions.iter().filter(|inst| inst.class.opcode == Op::Phi);
            let incoming = phis.filter_map(|phi| {
                let pair = phi.operands.chunks(2).find(|pair| pair[1].id_ref_any() == previous)?;
                Some((phi.result_id?, self.value(&pair[0])))
            });
            let incoming: Vec<_> = incoming.collect();
            self.values.extend(incoming);
            let (exit, body) = block.instructions.split_last().expect("a block has an exit");
            body.iter().try_for_each(|inst| self.execute(inst))?;
            let target = match (exit.class.opcode, &exit.operands[..]) {
                (Op::Branch, [target]) => target,
                (Op::BranchConditional, [condition, then, otherwise, ..]) => {
                    if self.bits(condition) != 0 { then } else { otherwise }
                }
                (Op::Switch, [selector, default, cases @ ..]) => {
                    let mask = self.mask_of(function, selector.unwrap_id_ref());
                    let selects =
                        |case: &&[Operand]| literal(&case[0]) & mask == self.bits(selector);
                    cases.chunks(2).find(selects).map_or(default, |case| &case[1])
                }
                (Op::ReturnValue, [result]) => return Ok(self.value(result)),
                (Op::Return, _) => return Ok(Value::List(Vec::new())),
                (Op::Kill | Op::TerminateInvocation, _) => return Err(Stop::Killed),
                _ => return Err(Stop::Undefined),
            };
            previous = block.label_id();
            let is_target = |it: &&rspirv::dr::Block| it.label_id() == target.id_ref_any();
            block = function.blocks.iter().find(is_target).expect("the label is defined");
        }
    }

    fn mask(&self, ty: Option<Id>) -> u64 {
        ty.and_then(|ty| self.widths.get(&ty)).map_or(u64::MAX, |width| u64::MAX >> (64 - width))
    }

    fn mask_of(&self, function: &Function, id: Id) -> u64 {
        let definition = function.all_inst_iter().find(|inst| inst.result_id == Some(id));
        self.mask(definition.and_then(|inst| inst.result_type))
    }

    fn execute(&mut self, inst: &Instruction) -> Result<(), Stop> {
        let operands = &inst.operands[..];
        let result = match (inst.class.opcode, inst.result_id) {
            (Op::Phi | Op::NoLine | Op::SelectionMerge | Op::LoopMerge, _) => return Ok(()),
            (Op::Store, _) => {
                match self.value(&operands[0]) {
                    Value::Word(index) => self.buffer[index] = self.bits(&operands[1]) as u32,
                    Value::Variable(id) => _ = self.variables.insert(id, self.value(&operands[1])),
                    _ => panic!("it is no pointer"),
                }
                return Ok(());
            }
            (Op::Variable, Some(id)) => {
                self.variables.insert(id, self.value(&operands[1]));
                Value::Variable(id)
            }
            (Op::FunctionCall, _) => {
                let arguments = operands[1..].iter().map(|it| self.value(it)).collect();
                self.call(self.function(operands[0].unwrap_id_ref()), arguments)?
            }
            (op, _) => match self.compute(op, operands) {
                Value::Bits(bits) => Value::Bits(bits & self.mask(inst.result_type)),
                other => other,
            },
        };
        self.values.extend(inst.result_id.map(|id| (id, result)));
        Ok(())
    }
}
