//! The shaders of a ray-tracing pipeline, each as a function of its own.

use std::mem::offset_of;

use scoria_ir::{
    Builder, Io, Op, Ray, RayField, RayFlags, RayProperty, Slot, Source, Stage, Type, Value,
    Values, Verdict,
};

use super::invocation::{
    CULL_MASK, FIRST_WORKGROUP_SGPR, FLAGS, GROUP_OFFSET, GROUP_STRIDE, Invocation, LOCAL_ID_BITS,
    Record, launch_address, shader_address, traversal_address,
};
use super::nodes::Meeting;
use super::traversal::STRICT_FLOATS;
use crate::abi::File;
use crate::rays::{Handle, RayClass, ShaderTables};
use crate::stage::Context;
use crate::{Part, UserData, amd};

const MISS_INDEX_MASK: u64 = 0xffff;

/// Gives a bit for each [`RayClass`] that the shader traces.
pub fn build(context: &Context<'_>, b: &mut Builder, part: Part<'_>) -> u32 {
    let (own, stage) = (Invocation::own(b), part.shader.stage);
    let mut function = Function { context, stage, own, classes: 0, results: Values::new() };
    context.append(b, part, |b, source| function.lower(b, source));
    if stage != Stage::RayGeneration {
        function.results.insert(0, b.u32(0));
        amd::end_function(b, &function.results);
    }
    function.classes
}

struct Function<'a> {
    context: &'a Context<'a>,
    stage: Stage,
    own: Invocation,
    classes: u32,
    results: Values,
}

impl Function<'_> {
    fn lower(&mut self, b: &mut Builder, Source { inst, args, .. }: Source<'_>) -> Option<Value> {
        match inst.op {
            Op::LoadRay => return Some(self.property(b, inst.imm.into())),
            Op::TestHit => return Some(self.test_hit(b, args)),
            Op::LoadInput => {
                let count = Io::from(inst.imm).slot == Slot::NumSubgroups;
                return Some(b.u32(count.into()));
            }
            Op::TraceRay => self.trace(b, args),
            Op::CallShader => self.call_shader(b, args[0], args[1]),
            Op::EndHit => self.results = args.into(),
            _ => return None,
        }
        Some(Value::NONE)
    }

    fn property(&self, b: &mut Builder, RayField { property, component, .. }: RayField) -> Value {
        use RayProperty::*;
        let (own, arguments, axis) = (&self.own, &self.context.arguments, component.min(2));
        match property {
            LaunchId => self.launch_id(b, axis),
            LaunchSize => arguments.user(b, UserData::WorkgroupCount(axis)),
            Record => {
                let data = self.record_data(b);
                b.regroup(&[data], Type::B32)[usize::from(component % 2)]
            }
            Flags => own.field(b, FLAGS),
            CullMask => own.field(b, CULL_MASK),
            TMin => own.t_min,
            T => own.t,
            HitKind => own.detail,
            GeometryIndex => own.geometry,
            PrimitiveIndex => own.primitive,
            Attribute => own.attributes[usize::from(component) % own.attributes.len()],
            _ => {
                let Invocation { origin, direction, instance, leaf, .. } = *own;
                b.float_flags = STRICT_FLOATS;
                Meeting { origin, direction, instance, leaf }.property(b, property, component)
            }
        }
    }

    /// A workgroup is one layer deep.
    fn launch_id(&self, b: &mut Builder, axis: u8) -> Value {
        let workgroup = amd::register(b, File::Sgpr, FIRST_WORKGROUP_SGPR + u32::from(axis));
        if axis == 2 {
            return workgroup;
        }
        let extent = self.context.arguments.user(b, UserData::WorkgroupSize(axis));
        let first = b.imul(workgroup, extent);
        let own =
            b.ubitfield_imm(self.own.local_id, LOCAL_ID_BITS * u32::from(axis), LOCAL_ID_BITS);
        b.iadd(first, own)
    }

    /// All lanes have the same ray generation record, which lets the scalar unit read it.
    fn record_data(&self, b: &mut Builder) -> Value {
        if self.stage != Stage::RayGeneration {
            return self.own.record;
        }
        let field = offset_of!(ShaderTables, generation_record);
        Record(launch_address(b, &self.context.arguments, field)).data(b)
    }

    fn with_payload(&self, b: &mut Builder, offset: Value) -> Invocation {
        let payload = offset.get().map_or(self.own.payload, |offset| {
            let frame = super::frame(b, self.stage);
            b.iadd_no_wrap(frame, offset)
        });
        Invocation { payload, ..Invocation::bare(b, self.own.local_id) }
    }

    fn trace(&mut self, b: &mut Builder, args: &[Value]) {
        let (ray, rest) = Ray::from_args(args);
        let flags = b.as_const(ray.flags).map(|bits| RayFlags::from_bits_retain(bits as u32));
        let class = RayClass::of(flags);
        self.classes |= 1 << class.index();
        let fields = [
            (ray.flags, FLAGS),
            (rest[0], GROUP_OFFSET),
            (rest[1], GROUP_STRIDE),
            (ray.cull_mask, CULL_MASK),
        ];
        let control = fields.into_iter().fold(b.u32(0), |packed, (value, (first, bits))| {
            let kept = b.and_imm(value, (1 << bits) - 1);
            let placed = b.shl_imm(kept, first.into());
            b.or(packed, placed)
        });
        let traversal = Invocation {
            function: traversal_address(b, &self.context.arguments, class),
            record: ray.structure,
            control,
            origin: ray.origin,
            t_min: ray.t_min,
            direction: ray.direction,
            t: ray.t_max,
            detail: b.and_imm(rest[2], MISS_INDEX_MASK),
            ..self.with_payload(b, rest[3])
        };
        traversal.call(b, 0);
    }

    fn call_shader(&self, b: &mut Builder, index: Value, payload: Value) {
        let arguments = &self.context.arguments;
        let record = Record::find(b, arguments, offset_of!(ShaderTables, callable), index);
        let [named] = record.shaders(b, [offset_of!(Handle, main)]);
        let exists = b.ine_imm(named, 0);
        b.if_then(exists, |b| {
            let (function, record) = (shader_address(b, arguments, named), record.data(b));
            Invocation { function, record, ..self.with_payload(b, payload) }.call(b, 0);
        });
    }

    fn test_hit(&self, b: &mut Builder, args: &[Value]) -> Value {
        let mut any_hit =
            Invocation { function: self.own.detail, t: args[0], detail: args[1], ..self.own };
        any_hit.attributes.copy_from_slice(&args[2..]);
        let exists = b.ine_imm(any_hit.function, 0);
        b.if_else(exists, |b| any_hit.call(b, 1), |b| [b.u32(Verdict::Accept as u32)])[0]
    }
}
