//! The stages of a ray-tracing pipeline.
//!
//! A payload lies in the scratch memory of the shader that declares it, laid out by the reader, and the
//! shaders that it is passed to reach it there. The attributes of a hit are a variable that is filled at
//! the start, or taken apart when a hit is reported.

use scoria_ir::{
    Access, Flags, HIT_ATTRIBUTES, Local, Op as Ir, RayFlags, RayProperty, Space, Stage, Type,
    Value, Values, Verdict,
};
use spirv::{BuiltIn, Op, StorageClass};

use crate::aliasing::Aliasing;
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::stages::WRONG_STAGE;
use crate::types::TypeRef;
use crate::words::{Id, Instruction};

/// More than a wave's scratch memory can hold for each lane.
const MAX_PAYLOAD_BYTES: usize = 1 << 20;
const PAYLOAD_ALIGNMENT: u32 = 16;

/// The operands of `EndHit` so far. An any-hit shader has only the first.
#[derive(Clone, Copy)]
pub struct Decision {
    verdict: Local,
    t: Local,
    kind: Local,
    attributes: [Local; HIT_ATTRIBUTES],
}

/// The property that a built-in of these stages is, and its number of components.
pub fn ray_built_in(built_in: BuiltIn) -> Option<(RayProperty, u32)> {
    use RayProperty::*;
    Some(match built_in {
        BuiltIn::LaunchIdKHR => (LaunchId, 3),
        BuiltIn::LaunchSizeKHR => (LaunchSize, 3),
        BuiltIn::IncomingRayFlagsKHR => (Flags, 1),
        BuiltIn::CullMaskKHR => (CullMask, 1),
        BuiltIn::RayTminKHR => (TMin, 1),
        BuiltIn::RayTmaxKHR => (T, 1),
        BuiltIn::WorldRayOriginKHR => (WorldOrigin, 3),
        BuiltIn::WorldRayDirectionKHR => (WorldDirection, 3),
        BuiltIn::ObjectRayOriginKHR => (ObjectOrigin, 3),
        BuiltIn::ObjectRayDirectionKHR => (ObjectDirection, 3),
        BuiltIn::ObjectToWorldKHR => (ObjectToWorld, 12),
        BuiltIn::WorldToObjectKHR => (WorldToObject, 12),
        BuiltIn::InstanceId => (InstanceIndex, 1),
        BuiltIn::InstanceCustomIndexKHR => (CustomIndex, 1),
        BuiltIn::RayGeometryIndexKHR => (GeometryIndex, 1),
        BuiltIn::PrimitiveId => (PrimitiveIndex, 1),
        BuiltIn::HitKindKHR => (HitKind, 1),
        BuiltIn::HitTriangleVertexPositionsKHR => (Vertices, 9),
        _ => return None,
    })
}

impl Reader<'_> {
    /// The end of an intersection shader's ray moves with each hit that is accepted.
    pub fn ray_property(&mut self, property: RayProperty, component: u8) -> Value {
        match (self.rays.decision, self.shader.stage, property) {
            (Some(decision), Stage::Intersection, RayProperty::T) => self.b.get(decision.t),
            _ => self.b.ray_property(property, component),
        }
    }

    pub fn ray_variable(&mut self, ty: TypeRef, class: StorageClass) -> Result<Pointer> {
        ensure(self.shader.stage.is_ray_tracing(), WRONG_STAGE)?;
        match class {
            StorageClass::HitAttributeKHR => self.attribute_variable(ty),
            StorageClass::ShaderRecordBufferKHR => {
                let [low, high] = [0, 1].map(|half| self.b.ray_property(RayProperty::Record, half));
                Ok(Pointer {
                    element: self.b.pack(low, high),
                    granule: 1,
                    access: Access::READ_ONLY,
                    aliasing: Aliasing::Excluded,
                    ..Pointer::new(ty, Base::Memory(Space::Global, 0))
                })
            }
            StorageClass::IncomingRayPayloadKHR | StorageClass::IncomingCallableDataKHR => {
                Ok(Pointer::new(ty, Base::Memory(Space::RayPayload, 0)))
            }
            _ => {
                let offset = self.shader.scratch_size.next_multiple_of(PAYLOAD_ALIGNMENT);
                self.shader.scratch_size = offset.saturating_add(self.types[ty].size);
                let limit = Problem::Limit("bytes of ray payloads", MAX_PAYLOAD_BYTES);
                ensure(self.shader.scratch_size as usize <= MAX_PAYLOAD_BYTES, limit)?;
                Ok(Pointer { offset, ..Pointer::new(ty, Base::Memory(Space::Scratch, 0)) })
            }
        }
    }

    /// The type of each scalar of a hit's attributes, with its offset in bytes.
    fn attribute_layout(&mut self, ty: TypeRef) -> Result<Vec<(Type, usize)>> {
        const LIMIT: Problem = Problem::Limit("bytes of hit attributes", 4 * HIT_ATTRIBUTES);
        ensure(self.types[ty].scalars as usize <= 4 * HIT_ATTRIBUTES, LIMIT)?;
        let mut end = 0usize;
        let place = |scalar: Type| {
            let bytes = stored_type(scalar).bytes() as usize;
            end = end.next_multiple_of(bytes.min(4)) + bytes;
            (scalar, end - bytes)
        };
        let layout = self.scalar_types(ty)?.into_iter().map(place).collect();
        ensure(end <= 4 * HIT_ATTRIBUTES, LIMIT).map(|()| layout)
    }

    fn attribute_variable(&mut self, ty: TypeRef) -> Result<Pointer> {
        let (layout, pointer) = (self.attribute_layout(ty)?, self.local_variable(ty)?);
        self.rays.attributes = Some(pointer);
        if self.shader.stage == Stage::Intersection {
            return Ok(pointer);
        }
        let read = |(scalar, offset): (Type, usize)| {
            let (b, stored) = (&mut self.b, stored_type(scalar));
            let dwords = (offset / 4..(offset + stored.bytes() as usize).div_ceil(4))
                .map(|dword| b.ray_property(RayProperty::Attribute, dword as u8));
            let dwords: Values = dwords.collect();
            let value = b.regroup(&dwords, stored)[offset % 4 / stored.bytes() as usize];
            if scalar == Type::BOOL { b.ine_imm(value, 0) } else { value }
        };
        let scalars: Values = layout.into_iter().map(read).collect();
        self.store(pointer, &scalars).map(|()| pointer)
    }

    fn attribute_dwords(&mut self) -> Result<[Value; HIT_ATTRIBUTES]> {
        let mut dwords = [self.b.undef(Type::B32); HIT_ATTRIBUTES];
        let Some(pointer) = self.rays.attributes else { return Ok(dwords) };
        let (layout, scalars) = (self.attribute_layout(pointer.ty)?, self.load(pointer)?);
        for ((scalar, offset), value) in layout.into_iter().zip(scalars) {
            let (b, at) = (&mut self.b, offset / 4);
            match scalar {
                Type::BOOL => dwords[at] = b.bool_to_int(Type::B32, value),
                Type::B64 => (dwords[at], dwords[at + 1]) = (b.low(value), b.high(value)),
                _ if offset % 4 == 0 => dwords[at] = b.resize_unsigned(Type::B32, value),
                _ => {
                    let wide = b.resize_unsigned(Type::B32, value);
                    let placed = b.shl_imm(wide, offset as u64 % 4 * 8);
                    dwords[at] = b.or(dwords[at], placed);
                }
            }
        }
        Ok(dwords)
    }

    /// The last operand of `TraceRay` and of `CallShader`.
    fn payload(&mut self, id: Id) -> Result<Value> {
        let pointer = self.pointer(id)?;
        match pointer.base {
            Base::Memory(Space::Scratch, _) => Ok(self.total_offset(&pointer)),
            Base::Memory(Space::RayPayload, _) => Ok(Value::NONE),
            _ => Err(Problem::BadId(id, "a payload")),
        }
    }

    pub fn call_shaders(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Stage::*;
        let stage = self.shader.stage;
        let may_trace = matches!(stage, RayGeneration | ClosestHit | Miss);
        if inst.op == Op::ExecuteCallableKHR {
            ensure(may_trace || stage == Callable, WRONG_STAGE)?;
            let args = [self.scalar(inst.word(0)?, Type::B32)?, self.payload(inst.word(1)?)?];
            self.b.op(Ir::CallShader, Type::VOID, &args, 0u64);
            return Ok(());
        }
        ensure(may_trace, WRONG_STAGE)?;
        let [structure, flags, mask, offset, stride, miss, origin, start, direction, end, payload] =
            inst.words()?;
        let ray = self.ray([structure, flags, mask], [origin, start, direction, end])?;
        let mut args = ray.to_array().to_vec();
        for id in [offset, stride, miss] {
            args.push(self.scalar(id, Type::B32)?);
        }
        args.push(self.payload(payload)?);
        self.b.op(Ir::TraceRay, Type::VOID, &args, 0u64);
        Ok(())
    }

    pub fn start_decision(&mut self) {
        let first = match self.shader.stage {
            Stage::AnyHit => Verdict::Accept,
            Stage::Intersection => Verdict::Ignore,
            _ => return,
        };
        let b = &mut self.b;
        let [verdict, t, kind, attributes @ ..] =
            [(); 3 + HIT_ATTRIBUTES].map(|()| b.local(Type::B32, 1));
        let (first, end) = (b.u32(first as u32), b.ray_property(RayProperty::T, 0));
        b.set(verdict, first);
        b.set(t, end);
        self.rays.decision = Some(Decision { verdict, t, kind, attributes });
    }

    pub fn finish_decision(&mut self) {
        let Some(Decision { verdict, t, kind, attributes }) = self.rays.decision else { return };
        let locals = [verdict, t, kind].into_iter().chain(attributes);
        let count = if self.shader.stage == Stage::AnyHit { 1 } else { usize::MAX };
        let args: Values = locals.take(count).map(|local| self.b.get(local)).collect();
        self.b.op(Ir::EndHit, Type::VOID, &args, 0u64);
    }

    /// What `OpIgnoreIntersectionKHR` and `OpTerminateRayKHR` do before they end the shader.
    pub fn give_verdict(&mut self, op: Op) -> Result<()> {
        self.require_stage(Stage::AnyHit)?;
        let given = if op == Op::TerminateRayKHR { Verdict::AcceptAndEnd } else { Verdict::Ignore };
        let (decision, given) = (self.rays.decision.ok_or(MISMATCH)?, self.b.u32(given as u32));
        self.b.set(decision.verdict, given);
        Ok(())
    }

    /// `OpReportIntersectionKHR`. Gives whether the shader ends with it.
    pub fn report_hit(&mut self, inst: Instruction<'_>) -> Result<Value> {
        self.require_stage(Stage::Intersection)?;
        let decision = self.rays.decision.ok_or(MISMATCH)?;
        let [t, kind] = [inst.word(2)?, inst.word(3)?].map(|id| self.scalar(id, Type::B32));
        let hit: Values = [t?, kind?].into_iter().chain(self.attribute_dwords()?).collect();
        let b = &mut self.b;
        b.float_flags = Flags::SPECIAL_VALUES;
        let (start, end) = (b.ray_property(RayProperty::TMin, 0), b.get(decision.t));
        let (is_ahead, is_within) = (b.fge(hit[0], start), b.fge(end, hit[0]));
        let is_on_ray = b.and(is_ahead, is_within);
        let test = |b: &mut scoria_ir::Builder| [b.op(Ir::TestHit, Type::B32, &hit, 0u64)];
        let verdict = b.if_else(is_on_ray, test, |b| [b.u32(Verdict::Ignore as u32)])[0];
        let is_accepted = b.ine_imm(verdict, Verdict::Ignore as u64);
        b.if_then(is_accepted, |b| {
            b.set(decision.verdict, verdict);
            let locals = [decision.t, decision.kind].into_iter().chain(decision.attributes);
            locals.zip(&hit).for_each(|(local, &value)| b.set(local, value));
        });
        let flags = b.ray_property(RayProperty::Flags, 0);
        let flag = b.and_imm(flags, RayFlags::END_AT_FIRST_HIT.bits().into());
        let wants_any = b.ine_imm(flag, 0);
        let has_any = b.and(wants_any, is_accepted);
        let is_ended = b.ieq_imm(verdict, Verdict::AcceptAndEnd as u64);
        let ends = b.or(has_any, is_ended);
        self.set_result(inst, &[is_accepted]).map(|()| ends)
    }
}

fn stored_type(scalar: Type) -> Type {
    if scalar == Type::BOOL { Type::B32 } else { scalar }
}
