//! Ray queries. A variable of them is declared as a local that nothing reads: the local tells the
//! variables apart, and its index is the element of an array.

use scoria_ir::{FRONT_FACE, Found, Op as Ir, RayField, RayProperty, Type, Value, Values};
use spirv::Op;

use crate::error::{Problem, Result, ensure};
use crate::pointer::Base;
use crate::reader::Reader;
use crate::types::Kind;
use crate::words::{Id, Instruction};

/// Each query is a few dozen values, and each place where one proceeds a few hundred instructions.
const MAX_QUERIES: usize = 1 << 12;
const PROCEED_WORK: usize = 400;

/// What an instruction reads, how many components that has, and whether an operand says of which hit.
fn getter(op: Op) -> (RayProperty, u8, bool) {
    use RayProperty::*;
    match op {
        Op::RayQueryGetRayTMinKHR => (TMin, 1, false),
        Op::RayQueryGetRayFlagsKHR => (Flags, 1, false),
        Op::RayQueryGetWorldRayOriginKHR => (WorldOrigin, 3, false),
        Op::RayQueryGetWorldRayDirectionKHR => (WorldDirection, 3, false),
        Op::RayQueryGetIntersectionCandidateAABBOpaqueKHR => (IsOpaque, 1, false),
        Op::RayQueryGetIntersectionTypeKHR => (Found, 1, true),
        Op::RayQueryGetIntersectionTKHR => (T, 1, true),
        Op::RayQueryGetIntersectionInstanceCustomIndexKHR => (CustomIndex, 1, true),
        Op::RayQueryGetIntersectionInstanceIdKHR => (InstanceIndex, 1, true),
        Op::RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => {
            (TableOffset, 1, true)
        }
        Op::RayQueryGetIntersectionGeometryIndexKHR => (GeometryIndex, 1, true),
        Op::RayQueryGetIntersectionPrimitiveIndexKHR => (PrimitiveIndex, 1, true),
        Op::RayQueryGetIntersectionBarycentricsKHR => (Attribute, 2, true),
        Op::RayQueryGetIntersectionFrontFaceKHR => (HitKind, 1, true),
        Op::RayQueryGetIntersectionObjectRayOriginKHR => (ObjectOrigin, 3, true),
        Op::RayQueryGetIntersectionObjectRayDirectionKHR => (ObjectDirection, 3, true),
        Op::RayQueryGetIntersectionObjectToWorldKHR => (ObjectToWorld, 12, true),
        Op::RayQueryGetIntersectionWorldToObjectKHR => (WorldToObject, 12, true),
        _ => (Vertices, 9, true),
    }
}

impl Reader<'_> {
    /// The immediate that names the variable, and the element.
    fn named_query(&mut self, id: Id) -> Result<(RayField, Value)> {
        let pointer = self.pointer(id)?;
        let (Base::Local(local), Kind::RayQuery) = (pointer.base, self.types[pointer.ty].kind)
        else {
            return Err(Problem::BadId(id, "a ray query"));
        };
        let (queries, len) = (&mut self.shader.ray_queries, self.b.locals[local as usize].len);
        ensure(queries.len() < MAX_QUERIES, Problem::Limit("ray queries", MAX_QUERIES))?;
        let query = *self.rays.queries.entry(local).or_insert_with(|| {
            queries.push(len);
            queries.len() as u16 - 1
        });
        Ok((RayField { query, ..RayField::default() }, self.total_offset(&pointer)))
    }

    pub fn change_query(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (query, element) = self.named_query(inst.word(0)?)?;
        let (op, mut args) = match inst.op {
            Op::RayQueryInitializeKHR => {
                let [_, structure, flags, mask, origin, start, direction, end] = inst.words()?;
                let ray = self.ray([structure, flags, mask], [origin, start, direction, end])?;
                (Ir::StartQuery, ray.to_array().to_vec())
            }
            Op::RayQueryGenerateIntersectionKHR => {
                (Ir::GenerateHit, vec![self.scalar(inst.word(1)?, Type::B32)?])
            }
            Op::RayQueryConfirmIntersectionKHR => (Ir::ConfirmHit, Vec::new()),
            _ => (Ir::EndQuery, Vec::new()),
        };
        args.push(element);
        self.b.op(op, Type::VOID, &args, query);
        Ok(())
    }

    pub fn proceed(&mut self, inst: Instruction<'_>) -> Result<()> {
        self.spend(PROCEED_WORK)?;
        let (query, element) = self.named_query(inst.word(2)?)?;
        let has_candidate = self.b.op(Ir::Proceed, Type::BOOL, &[element], query);
        self.set_result(inst, &[has_candidate])
    }

    pub fn read_query(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (query, element) = self.named_query(inst.word(2)?)?;
        let (property, components, names_hit) = getter(inst.op);
        let committed = names_hit && self.constant(inst.word(3)?)? != 0;
        let read = |component| {
            let field = RayField { property, component, committed, ..query };
            self.b.op(Ir::ReadQuery, Type::B32, &[element], field)
        };
        let mut values: Values = (0..components).map(read).collect();
        values[0] = match property {
            RayProperty::HitKind => self.b.ieq_imm(values[0], FRONT_FACE.into()),
            RayProperty::IsOpaque => self.b.ine_imm(values[0], 0),
            // A candidate is never nothing, so SPIR-V numbers its kinds from a triangle.
            RayProperty::Found if !committed => {
                let is_box = self.b.ieq_imm(values[0], Found::Procedural as u64);
                self.b.bool_to_int(Type::B32, is_box)
            }
            _ => values[0],
        };
        self.set_result(inst, &values)
    }
}
