//! Building, taking apart, copying and selecting composites: all moves within flat lists of scalars.

use scoria_ir::{Access, Type, Value, Values};
use spirv::Op;

use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::reader::{Item, Reader, Shape};
use crate::types::TypeRef;
use crate::words::{Id, Instruction};

/// The index with which a shuffle asks for no component.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

impl Reader<'_> {
    pub fn composite_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let scalars = match inst.op {
            Op::CompositeConstruct => return self.construct(inst),
            Op::CopyObject | Op::ExpectKHR => {
                return self.copy_object(inst.word(1)?, inst.word(2)?);
            }
            Op::CopyLogical => self.flat(inst.word(2)?)?,
            Op::CompositeExtract => {
                let (ty, whole) = self.typed(inst.word(2)?)?;
                let (part, start) = self.locate(ty, inst.from(3))?;
                Values::from_slice(&whole[start..][..self.types[part].scalars as usize])
            }
            Op::CompositeInsert => {
                let [_, _, object, composite] = inst.words()?;
                let (part, start) = self.locate(self.typed(composite)?.0, inst.from(4))?;
                let (object, mut whole) = (self.flat_as(object, part)?, self.flat(composite)?);
                whole[start..][..object.len()].copy_from_slice(&object);
                whole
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
            _ => self.select(inst)?,
        };
        self.set_result(inst, &scalars)
    }

    pub fn construct(&mut self, inst: Instruction<'_>) -> Result<()> {
        let mut scalars = Values::new();
        for &part in inst.from(2) {
            self.spend(1)?;
            scalars.extend(self.flat(part)?);
        }
        self.set_result(inst, &scalars)
    }

    /// Makes `id` another name for a value, pointer, image or sampler.
    pub fn copy_object(&mut self, id: Id, source: Id) -> Result<()> {
        let is_non_uniform = self.decorations.of(source).access.contains(Access::NON_UNIFORM);
        match self.item(source) {
            Item::Pointer(_) | Item::Variable(_) => {
                let pointer = self.pointer(source)?;
                self.define_pointer(id, pointer)
            }
            Item::Handles(_) if is_non_uniform => self.define_handles(id, self.handles_of(source)?),
            item @ (Item::Value(..) | Item::Handles(_)) => self.define(id, item),
            _ => Err(Problem::BadId(source, "a value")),
        }
    }

    /// The type and the first scalar of the part that literal indices lead to.
    fn locate(&self, mut ty: TypeRef, indices: &[u32]) -> Result<(TypeRef, usize)> {
        let mut start = 0;
        for &index in indices {
            let (part, first) = self.types.part(ty, index)?;
            (ty, start) = (part, start + first as usize);
        }
        Ok((ty, start))
    }

    /// The component at a 32-bit index.
    pub fn pick(&mut self, components: &[Value], index: Value) -> Value {
        (1..).zip(&components[1..]).fold(components[0], |picked, (component, &value)| {
            let chosen = self.b.ieq_imm(index, component);
            self.b.select(chosen, value, picked)
        })
    }

    fn select(&mut self, inst: Instruction<'_>) -> Result<Values> {
        let [ty, _, condition, if_true, if_false] = inst.words()?;
        let ty = self.ty(ty)?;
        let (Shape { scalar, len }, conditions) = self.numbers(condition)?;
        let (if_true, if_false) = (self.flat_as(if_true, ty)?, self.flat_as(if_false, ty)?);
        ensure(scalar == Type::BOOL && (len == 1 || len == if_true.len()), MISMATCH)?;
        Ok((0..if_true.len())
            .map(|i| self.b.select(conditions[i % len], if_true[i], if_false[i]))
            .collect())
    }
}
