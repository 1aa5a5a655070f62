//! Arithmetic, with combining: an instruction looks at the IR that made its operands, and may read that
//! IR's operands instead. What it has bypassed is left for dead-code removal.

mod boolean;
mod convert;
mod divide;
mod dot;
mod float;
mod float_fusion;
mod integer;
mod wide;

pub use float::float_opcode;
use scoria_ir::{Body, Class, Op, PackedDot, Type, Value};
use scoria_isa::Opcode;

use super::values::Values;
use crate::backend::Error;
use crate::backend::emit::{Dwords, Emitter};

pub struct Arithmetic<'s, 'a> {
    body: &'a Body,
    values: &'s mut Values<'a>,
    e: &'s mut Emitter,
}

impl<'s, 'a> Arithmetic<'s, 'a> {
    pub fn new(values: &'s mut Values<'a>, e: &'s mut Emitter) -> Self {
        Arithmetic { body: values.body, values, e }
    }

    /// Takes scalar arithmetic, and the building and taking apart of vectors.
    pub fn select(&mut self, value: Value) -> Result<(), Error> {
        use Op::*;
        let (inst, args) = (&self.body[value], self.body.args(value));
        match (inst.op.class(), inst.op) {
            (_, Vector) => self.values.vector(self.e, value, args),
            (_, Extract) => {
                *self.values.pair_mut(value) = self.values.component(args[0], inst.imm as u32)
            }
            (Class::Select, _) => self.select_value(value, args),
            (Class::Integer, _) if inst.ty == Type::BOOL => self.logic(value, args),
            (Class::Comparison, _) => {
                let mask = self.comparison(value, false);
                self.values.set(value, mask);
            }
            (_, UDiv | IDiv | UMod | IRem | IMod) => self.division(value, args),
            (Class::Integer, op) if let Some(dot) = PackedDot::of(op) => {
                let sum = self.packed_dot(dot, args);
                self.values.set(value, sum);
            }
            (_, FDot2x16) => {
                let sum = self.float_dot(args);
                self.values.set(value, sum);
            }
            (Class::Integer, _) if self.values.bits(args[0]) == 64 => {
                self.wide_integer(value, args)?
            }
            (Class::Integer, _) => self.integer(value, args),
            (_, FDiv | FSqrtExact) => self.exact_float(value, args),
            (Class::Float, _) => self.float(value, args)?,
            (Class::Conversion, _) => self.conversion(value, args),
            _ => return Err(self.values.unsupported(value)),
        }
        Ok(())
    }

    /// An [`Intrinsic::Alu`](crate::amd::Intrinsic::Alu).
    pub fn named_instruction(&mut self, value: Value, args: &[Value]) {
        let opcode = Opcode::all()[self.body[value].imm as usize];
        let source = |(&arg, ty): (&Value, scoria_isa::Type)| {
            if ty.is_float() { self.values.float_source(self.e, arg) } else { self.values.get(arg) }
        };
        let sources: Dwords = args.iter().zip(opcode.info().src).map(source).collect();
        let result = self.e.float_op(opcode, &sources);
        self.values.set(value, result);
    }
}
