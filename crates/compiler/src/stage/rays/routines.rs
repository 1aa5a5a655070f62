//! The two kinds of program that every ray-tracing pipeline has besides its shaders.

use std::mem::offset_of;

use scoria_ir::{Builder, Found, HIT_ATTRIBUTES, Ray, RayFlags, Type, Value, Values, Verdict};
use scoria_isa::Isa;

use super::hits::{Candidate, Cell};
use super::invocation::{
    ALIASES_SGPR, CULL_MASK, DIRECTORY_SGPR, FLAGS, GROUP_OFFSET, GROUP_STRIDE, Invocation,
    LAUNCH_SGPRS, LOCAL_ID_BITS, Record, launch_address, resolve, shader_address,
};
use super::nodes::{LOW_24_BITS, Leaf, Placement};
use super::stack::Stack;
use super::traversal::{Course, STRICT_FLOATS, Walk, box_order, has_flag};
use crate::abi::File;
use crate::amd;
use crate::backend::LINK_VGPRS;
use crate::rays::{Directory, Handle, ShaderTables, TraversalInfo};
use crate::stage::arguments::Arguments;

/// A call costs about as much as two turns of the traversal, so candidates gather for this many before one is made.
const TURNS_BETWEEN_CALLS: u32 = 16;

/// What the hardware starts. It goes on to the shader of the launch's first record.
pub fn build_launcher(b: &mut Builder, arguments: &Arguments, has_packed_ids: bool) {
    let mut local_id = amd::register(b, File::Vgpr, 0);
    if !has_packed_ids {
        let y = amd::register(b, File::Vgpr, 1);
        let y = b.shl_imm(y, LOCAL_ID_BITS.into());
        local_id = b.or(local_id, y);
    }
    let directory = amd::constant_data(b);
    let aliases = amd::load_fixed(b, Type::B32, directory, offset_of!(Directory, aliases) as u32);
    let record = launch_address(b, arguments, offset_of!(ShaderTables, generation_record));
    let named = amd::load_fixed(b, Type::B32, record, offset_of!(Handle, main) as u32);
    let shader = resolve(b, arguments, aliases, named);
    let dwords = Invocation::bare(b, local_id).dwords(b);
    (LINK_VGPRS..).zip(dwords).for_each(|(vgpr, dword)| amd::pass_on(b, File::Vgpr, vgpr, dword));
    for sgpr in 0..LAUNCH_SGPRS - 1 {
        let value = match sgpr {
            DIRECTORY_SGPR => b.low(directory),
            ALIASES_SGPR => aliases,
            _ => amd::register(b, File::Sgpr, sgpr),
        };
        amd::pass_on(b, File::Sgpr, sgpr, value);
    }
    let address = arguments.widen(b, shader);
    amd::jump(b, address);
}

/// Takes a ray to its end, calling any-hit and intersection shaders on the way. It then goes on to the
/// closest-hit or the miss shader, which returns for it.
pub fn build_traversal(b: &mut Builder, arguments: &Arguments, info: TraversalInfo, isa: Isa) {
    b.float_flags = STRICT_FLOATS;
    let own = Invocation::own(b);
    let ray = Ray {
        structure: own.record,
        flags: match info.class.flags() {
            Some(flags) => b.u32(flags.bits()),
            None => own.field(b, FLAGS),
        },
        cull_mask: own.field(b, CULL_MASK),
        origin: own.origin,
        t_min: own.t_min,
        direction: own.direction,
        t_max: own.t,
    };
    let cell = &mut |ty| Cell::new(b, ty);
    let walk = Walk::new(cell);
    let attributes = std::array::from_fn(|index| {
        walk.committed.weights.get(index).copied().unwrap_or_else(|| cell(Type::B32))
    });
    let (ray, lane) = (walk.start(b, ray), amd::lane_index(b));
    let search = Search { arguments, info, own, ray, walk, attributes };
    let course = Course {
        ray,
        stack: Stack::in_lds(b, 0, lane),
        descriptor: box_order(b, isa, info.class.flags().unwrap_or(RayFlags::empty())),
        has_triangles: info.has_triangles,
        has_boxes: info.has_intersection,
        has_any_hit: info.has_any_hit && info.class.may_need_any_hit(),
    };
    if course.has_boxes || course.has_any_hit {
        b.begin_loop();
        walk.run(b, &course, Some(TURNS_BETWEEN_CALLS));
        for (found, may_be_held) in
            [(Found::Triangle, course.has_any_hit), (Found::Procedural, course.has_boxes)]
        {
            if may_be_held {
                let is_held = walk.held.hit.found.is(b, found as u32);
                b.if_seldom(is_held, |b| search.judge(b, found));
            }
        }
        let is_over = walk.is_over(b);
        b.break_if(is_over);
        b.end_loop();
    } else {
        walk.run(b, &course, None);
    }
    search.finish(b);
}

struct Search<'a> {
    arguments: &'a Arguments,
    info: TraversalInfo,
    own: Invocation,
    ray: Ray,
    walk: Walk,
    /// The first two are the hit's weights.
    attributes: [Cell; HIT_ATTRIBUTES],
}

impl Search<'_> {
    /// The record of a leaf's hit group, and the arguments of its shaders as far as they follow from the leaf.
    fn hit_group(
        &self,
        b: &mut Builder,
        instance: Placement,
        first: Value,
        leaf: Leaf,
    ) -> (Record, Invocation) {
        let (geometry, primitive) = (leaf.geometry_index(b), leaf.indices(b)[1]);
        let [offset, stride] = [GROUP_OFFSET, GROUP_STRIDE].map(|it| self.own.field(b, it));
        let step = b.alu(scoria_ir::Op::UMul24, &[geometry, stride]);
        let within = b.iadd(step, offset);
        let index = b.iadd(within, first);
        let record = Record::find(b, self.arguments, offset_of!(ShaderTables, hit), index);
        let (record_data, attributes) = (record.data(b), [b.undef(Type::B32); HIT_ATTRIBUTES]);
        let known = Invocation { instance, leaf, geometry, primitive, attributes, ..self.own };
        (record, Invocation { record: record_data, ..known })
    }

    fn group_of(&self, b: &mut Builder, candidate: &Candidate) -> (Record, Invocation) {
        let instance = Placement::of(b, self.ray.structure, candidate.instance);
        let first = b.and_imm(candidate.groups, LOW_24_BITS);
        self.hit_group(b, instance, first, candidate.leaf)
    }

    /// Runs the shader that a handle names, or else gives `absent`.
    fn call(
        &self,
        b: &mut Builder,
        named: Value,
        mut with: Invocation,
        absent: &[Value],
    ) -> Values {
        let exists = b.ine_imm(named, 0);
        let call = |b: &mut Builder| {
            with.function = shader_address(b, self.arguments, named);
            with.call(b, absent.len() as u32)
        };
        b.if_else(exists, call, |_| absent)
    }

    fn obey(&self, b: &mut Builder, verdict: Value, candidate: &Candidate, rest: &[Value]) {
        let is_accepted = b.ine_imm(verdict, Verdict::Ignore as u64);
        b.if_then(is_accepted, |b| {
            self.walk.committed.record(b, candidate);
            self.attributes[2..].iter().zip(rest).for_each(|(cell, &value)| cell.set(b, value));
            self.walk.accept(b, &self.ray, candidate.t);
            let is_last = b.ieq_imm(verdict, Verdict::AcceptAndEnd as u64);
            b.if_then(is_last, |b| self.walk.end(b));
        });
    }

    fn judge(&self, b: &mut Builder, found: Found) {
        let candidate = self.walk.held.get(b, found);
        match found {
            Found::Triangle => self.judge_triangle(b, &candidate),
            _ => self.judge_box(b, &candidate),
        }
    }

    fn judge_triangle(&self, b: &mut Builder, candidate: &Candidate) {
        let (record, mut with) = self.group_of(b, candidate);
        let [any_hit] = record.shaders(b, [offset_of!(Handle, any_hit)]);
        (with.t, with.detail) = (candidate.t, candidate.kind);
        with.attributes[..2].copy_from_slice(&candidate.weights);
        let accept = [b.u32(Verdict::Accept as u32)];
        let verdict = self.call(b, any_hit, with, &accept)[0];
        self.obey(b, verdict, candidate, &[]);
    }

    fn judge_box(&self, b: &mut Builder, candidate: &Candidate) {
        let (record, mut with) = self.group_of(b, candidate);
        let fields = [offset_of!(Handle, intersection), offset_of!(Handle, any_hit)];
        let ([intersection, any_hit], none) = (record.shaders(b, fields), b.u32(0));
        let any_hit = b.select(candidate.is_opaque, none, any_hit);
        with.t = self.walk.t_max.get(b);
        with.detail =
            if self.info.has_any_hit { shader_address(b, self.arguments, any_hit) } else { none };
        let mut absent = [b.undef(Type::B32); 3 + HIT_ATTRIBUTES];
        absent[0] = b.u32(Verdict::Ignore as u32);
        let found = self.call(b, intersection, with, &absent);
        let (t, kind, weights) = (found[1], found[2], [found[3], found[4]]);
        self.obey(b, found[0], &Candidate { t, kind, weights, ..*candidate }, &found[5..]);
    }

    fn finish(&self, b: &mut Builder) {
        let missed = self.walk.committed.found.is(b, Found::Nothing as u32);
        let mut next = Invocation { t: self.walk.t_max.get(b), ..self.own };
        next.detail = self.walk.committed.kind.get(b);
        next.attributes = self.attributes.map(|cell| cell.get(b));
        next.leaf = Leaf(self.walk.committed.leaf.get(b));
        let on_miss = |b: &mut Builder| {
            let table = offset_of!(ShaderTables, miss);
            let record = Record::find(b, self.arguments, table, self.own.detail);
            [record.0, b.undef(Type::B64), b.undef(Type::B32), b.undef(Type::B32)]
        };
        let on_hit = |b: &mut Builder| {
            let instance = self.walk.committed.instance.get(b);
            let instance = Placement::of(b, self.ray.structure, instance);
            let first = instance.table_offset(b);
            let (record, known) = self.hit_group(b, instance, first, next.leaf);
            let (skips, none) = (has_flag(b, &self.ray, RayFlags::SKIP_CLOSEST_HIT), b.u64(0));
            [b.select(skips, none, record.0), known.instance.0, known.geometry, known.primitive]
        };
        let chosen = b.if_else(missed, on_miss, on_hit);
        let record = Record(chosen[0]);
        let [named] = record.shaders(b, [offset_of!(Handle, main)]);
        (next.function, next.record) = (shader_address(b, self.arguments, named), record.data(b));
        (next.instance, next.geometry, next.primitive) =
            (Placement(chosen[1]), chosen[2], chosen[3]);
        if self.info.class.flags().is_some_and(|it| it.contains(RayFlags::SKIP_CLOSEST_HIT)) {
            let Invocation {
                function, payload, record, control, origin, t_min, direction, t, ..
            } = next;
            let bare = Invocation::bare(b, next.local_id);
            next = Invocation {
                function,
                payload,
                record,
                control,
                origin,
                t_min,
                direction,
                t,
                ..bare
            };
        }
        let dwords = next.dwords(b);
        amd::end_function(b, &dwords);
    }
}
