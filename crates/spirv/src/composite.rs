//! Building, taking apart, copying and selecting composites: but for large ones, all moves within flat lists
//! of scalars.

use std::iter::repeat_n;

use scoria_ir::{Type, Value, Values};
use spirv::Op;

use crate::error::{MISMATCH, Result, ensure};
use crate::reader::{Reader, Shape};
use crate::types::Kind;
use crate::words::{Id, Instruction};

/// The index with which a shuffle asks for no component.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

impl Reader<'_> {
    pub fn composite_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let scalars: Values = match inst.op {
            Op::CompositeConstruct => return self.construct(inst),
            Op::CompositeConstructReplicateEXT => return self.replicate(inst),
            Op::CopyObject | Op::ExpectKHR => {
                return self.copy_object(inst.word(1)?, inst.word(2)?);
            }
            Op::CopyLogical | Op::CompositeExtract => {
                let whole = self.operand(inst.word(2)?)?;
                self.note_extract(inst, whole)?;
                let part = self.extract(whole, inst.from(3))?;
                return self.set_result_item(inst, part);
            }
            Op::CompositeInsert => {
                let (part, whole) = (self.operand(inst.word(2)?)?, self.operand(inst.word(3)?)?);
                let changed = self.insert(whole, inst.from(4), part)?;
                return self.set_result_item(inst, changed);
            }
            Op::VectorShuffle => {
                let (shape, mut both) = self.numbers(inst.word(2)?)?;
                both.extend(self.numbers(inst.word(3)?)?.1);
                let component = |&index: &u32| match index {
                    UNDEFINED_COMPONENT => Ok(self.b.undef(shape.scalar)),
                    _ => both.get(index as usize).copied().ok_or(MISMATCH),
                };
                inst.from(4).iter().map(component).collect::<Result<_>>()?
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (self.numbers(inst.word(2)?)?.1, self.index(inst.word(3)?)?);
                Values::from_elem(self.pick(&vector, index), 1)
            }
            Op::VectorInsertDynamic => {
                let (shape, vector) = self.numbers(inst.word(2)?)?;
                let (new, index) =
                    (self.scalar(inst.word(3)?, shape.scalar)?, self.index(inst.word(4)?)?);
                let insert = |(component, old)| {
                    let chosen = self.b.ieq_imm(index, component);
                    self.b.select(chosen, new, old)
                };
                (0..).zip(vector).map(insert).collect()
            }
            _ => return self.select(inst),
        };
        self.set_result(inst, &scalars)
    }

    pub fn construct(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.ty(inst.word(0)?)?;
        if let Kind::Cooperative { len, .. } = self.types[ty].kind {
            let element = self.scalar(inst.word(2)?, self.types[ty].scalar)?;
            return self.set_result(inst, &Values::from_elem(element, len as usize));
        }
        if let Some(whole) = self.reassembled(ty, inst.word(1)?, inst.from(2)) {
            return self.define(inst.word(1)?, whole);
        }
        if self.types[ty].is_large() {
            let aggregate = self.assemble(ty, inst.from(2))?;
            return self.define(inst.word(1)?, aggregate);
        }
        let mut scalars = Values::new();
        for &part in inst.from(2) {
            self.spend(1)?;
            scalars.extend(self.flat(part)?);
        }
        self.set_result(inst, &scalars)
    }

    /// A composite whose parts are all the same.
    pub fn replicate(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id, part] = inst.words()?;
        let count = self.types.part_count(self.ty(ty)?) as usize;
        self.spend(count)?;
        let operands: Vec<Id> = [ty, id].into_iter().chain(repeat_n(part, count)).collect();
        self.construct(Instruction { op: Op::CompositeConstruct, operands: &operands })
    }

    /// Makes `id` another name for a value, pointer, image or sampler.
    pub fn copy_object(&mut self, id: Id, source: Id) -> Result<()> {
        let item = self.operand(source)?;
        self.define(id, item)
    }

    /// The component at a 32-bit index.
    pub fn pick(&mut self, components: &[Value], index: Value) -> Value {
        (1..).zip(&components[1..]).fold(components[0], |picked, (component, &value)| {
            let chosen = self.b.ieq_imm(index, component);
            self.b.select(chosen, value, picked)
        })
    }

    fn select(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id, condition, if_true, if_false] = inst.words()?;
        let (ty, arms) = (self.ty(ty)?, [self.operand(if_true)?, self.operand(if_false)?]);
        let (Shape { scalar, len }, conditions) = self.numbers(condition)?;
        let counts_match = len == 1 || len == self.types[ty].scalars as usize;
        ensure(scalar == Type::BOOL && counts_match, MISMATCH)?;
        if self.types[ty].is_large() {
            let chosen = match self.b.as_const(conditions[0]) {
                Some(known) => arms[usize::from(known == 0)],
                None => self.select_aggregate(ty, conditions[0], arms)?,
            };
            return self.define(id, chosen);
        }
        let (if_true, if_false) = (self.scalars_as(arms[0], ty)?, self.scalars_as(arms[1], ty)?);
        let select = |i| self.b.select(conditions[i % len], if_true[i], if_false[i]);
        let scalars: Values = (0..if_true.len()).map(select).collect();
        self.set_result(inst, &scalars)
    }
}
