//! The loop that takes a ray through an acceleration structure. Queries and pipelines both use it.
//!
//! Each turn intersects one node, goes on to its nearest child and pushes the others. The stack is a
//! short ring, which forgets its oldest entries. When it runs dry with some forgotten, the ray *climbs*:
//! it intersects the parents of its last node again, until one has a child after the one that it came from.
//! So the stack is only a cache, and a tree of any depth needs no more memory.
//!
//! The state is in locals, which the optimiser makes values. It then drops what nothing reads, and
//! folds the tests of flags that are constant.

use scoria_bvh_layout::{NO_NODE, OPAQUE, ROOT, descriptor, kind, pointer};
use scoria_ir::{
    Access, BACK_FACE, Builder, FRONT_FACE, Flags, Found, Local, Ray, RayFlags, Type, Value, Values,
};

use super::nodes::{self, INSTANCE_MASK_SHIFT, Leaf, Placement, has_bits};
use crate::amd::{self, Address, Target, Transfer};

/// With so many, a SIMD that is full of waves of 32 has LDS for them all.
const STACK_ENTRIES: u32 = 16;
/// For each lane.
pub const STACK_BYTES: u32 = 4 * STACK_ENTRIES;
/// The lanes whose entries alternate in LDS, so that each has a bank to itself.
pub const INTERLEAVED_LANES: u32 = 32;
/// [`Walk::entered`] while the ray is in the top level.
const OUTSIDE: u32 = u32::MAX;
/// Rays may be infinite, and a ray must meet the same boxes each time that it is intersected with them.
pub const STRICT_FLOATS: Flags = Flags::EXACT.union(Flags::SPECIAL_VALUES);

/// An element of a local.
#[derive(Clone, Copy)]
pub struct Cell {
    pub local: Local,
    pub index: Value,
}

impl Cell {
    pub fn new(b: &mut Builder, ty: Type) -> Cell {
        Cell { local: b.local(ty, 1), index: b.u32(0) }
    }

    pub fn get(self, b: &mut Builder) -> Value {
        b.load_local(self.local, self.index)
    }

    pub fn set(self, b: &mut Builder, value: Value) {
        b.store_local(self.local, self.index, value);
    }

    pub fn put(self, b: &mut Builder, number: u32) {
        let value = b.u32(number);
        self.set(b, value);
    }

    pub fn is(self, b: &mut Builder, number: u32) -> Value {
        let value = self.get(b);
        b.ieq_imm(value, number.into())
    }
}

/// Gives the next cell of some state.
pub type Cells<'a> = &'a mut dyn FnMut(Type) -> Cell;

/// Where a lane's stack is.
#[derive(Clone, Copy)]
pub struct Stack {
    target: Target,
    /// The offset of the first entry is the sum of these. In LDS, the first has none of the bits that tell entries apart.
    own: Value,
    start: u32,
    stride: u32,
}

impl Stack {
    pub fn in_lds(b: &mut Builder, start: u32, lane: Value) -> Stack {
        let (within, before) = (INTERLEAVED_LANES - 1, !(INTERLEAVED_LANES - 1));
        let [column, block] = [(within, 4), (before, STACK_BYTES)].map(|(bits, bytes)| {
            let part = b.and_imm(lane, bits.into());
            b.imul_imm(part, bytes.into())
        });
        let own = b.or(block, column);
        Stack { target: Target::Shared, own, start, stride: 4 * INTERLEAVED_LANES }
    }

    pub fn in_scratch(frame: Value, start: u32) -> Stack {
        Stack { target: Target::Scratch, own: frame, start, stride: 4 }
    }

    fn entry(self, b: &mut Builder, position: Value) -> (Transfer, Address) {
        let (ring, start) = (b.u32((STACK_ENTRIES - 1) * self.stride), b.u32(self.start));
        let offset = if self.target == Target::Shared {
            b.bit_select(ring, position, self.own)
        } else {
            let within = b.and(position, ring);
            b.iadd_no_wrap(within, self.own)
        };
        let at = Address::new(Value::NONE, b.iadd_no_wrap(offset, start));
        (Transfer::new(self.target, Access::empty()), at)
    }
}

/// A leaf that the ray meets, and that its flags do not cull.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub found: Found,
    pub is_opaque: Value,
    /// The id of the instance.
    pub instance: Value,
    /// Its offset in the table of hit groups, in the low 24 bits.
    pub groups: Value,
    pub leaf: Leaf,
    /// These are undefined for a box.
    pub t: Value,
    pub kind: Value,
    pub weights: [Value; 2],
}

/// What does not change on the way.
#[derive(Clone, Copy)]
pub struct Course {
    /// Its structure is the top level's base, and its end is not used.
    pub ray: Ray,
    pub stack: Stack,
}

/// How far a ray has come.
#[derive(Clone, Copy)]
pub struct Walk {
    /// It shrinks with each hit that is accepted.
    pub t_max: Cell,
    /// The next to visit, or `NO_NODE` at the end.
    node: Cell,
    /// Of the level that the ray is in.
    base: Cell,
    /// The origin, the direction and its inverse, in that level's space.
    line: [Cell; 9],
    instance: Cell,
    /// The upper half of its pointer.
    instance_flags: Cell,
    /// As in a [`Candidate`].
    groups: Cell,
    /// Positions on the stack, which count in strides and do not wrap: where the next entry goes, below
    /// which entries are forgotten, and where the instance's start.
    top: Cell,
    floor: Cell,
    entered: Cell,
}

pub fn has_flag(b: &mut Builder, ray: &Ray, flag: RayFlags) -> Value {
    has_bits(b, ray.flags, flag.bits())
}

impl Walk {
    pub fn new(cell: Cells<'_>) -> Walk {
        let [t_max, node, instance, instance_flags, groups, top, floor, entered, line @ ..] =
            [(); 17].map(|()| cell(Type::B32));
        let base = cell(Type::B64);
        Walk { t_max, node, base, line, instance, instance_flags, groups, top, floor, entered }
    }

    /// Gives the ray as a [`Course`] has it.
    pub fn start(&self, b: &mut Builder, ray: Ray) -> Ray {
        let (is_null, none, root) = (b.ieq_imm(ray.structure, 0), b.u32(NO_NODE), b.u32(ROOT));
        let (first, undefined) = (b.select(is_null, none, root), b.undef(Type::B32));
        let ray = Ray { structure: nodes::base(b, ray.structure), ..ray };
        self.node.set(b, first);
        self.t_max.set(b, ray.t_max);
        [self.instance, self.instance_flags, self.groups]
            .iter()
            .for_each(|it| it.set(b, undefined));
        self.top.put(b, 0);
        self.floor.put(b, 0);
        self.go_to_top_level(b, &ray);
        ray
    }

    pub fn end(&self, b: &mut Builder) {
        self.node.put(b, NO_NODE);
        self.top.put(b, 0);
    }

    /// Shortens the ray to a hit, or ends it there if its flags say so.
    pub fn accept(&self, b: &mut Builder, ray: &Ray, t: Value) {
        self.t_max.set(b, t);
        let wants_any = has_flag(b, ray, RayFlags::END_AT_FIRST_HIT);
        b.if_then(wants_any, |b| self.end(b));
    }

    /// Says that something else has used the stack's memory.
    pub fn forget_stack(&self, b: &mut Builder) {
        let top = self.top.get(b);
        self.floor.set(b, top);
    }

    /// Goes on to the end, or until `visit` gives true for a candidate. Gives whether it did.
    pub fn run(
        &self,
        b: &mut Builder,
        course: &Course,
        visit: &mut dyn FnMut(&mut Builder, &Candidate) -> Value,
    ) -> Value {
        let pauses = Cell::new(b, Type::B32);
        let mut may_pause = false;
        pauses.put(b, 0);
        let node = self.node.get(b);
        let has_nodes = b.ine_imm(node, NO_NODE.into());
        b.if_then(has_nodes, |b| {
            b.begin_loop();
            self.step(b, course, &mut |b, candidate| {
                let wanted = visit(b, candidate);
                if b.as_const(wanted) != Some(0) {
                    let wanted = b.bool_to_int(Type::B32, wanted);
                    pauses.set(b, wanted);
                    may_pause = true;
                }
            });
            if may_pause {
                let paused = pauses.is(b, 1);
                b.break_if(paused);
            }
            b.end_loop();
        });
        pauses.is(b, 1)
    }

    /// It breaks from the loop at the end. The vector unit bounds most rays, so each instruction here counts.
    fn step(
        &self,
        b: &mut Builder,
        course: &Course,
        visit: &mut dyn FnMut(&mut Builder, &Candidate),
    ) {
        let node = self.node.get(b);
        let own_kind = b.and_imm(node, kind::MASK.into());
        let (leaf, results) = self.intersect(b, node);
        let is_triangle = b.ult_imm(own_kind, kind::BOX16.into());
        self.node.set(b, results[0]);
        let (is_other, has_second) = (b.not(is_triangle), b.ine_imm(results[1], NO_NODE.into()));
        let has_siblings = b.and(is_other, has_second);
        b.if_then(has_siblings, |b| self.push(b, course.stack, &results[1..]));
        b.if_seldom(is_triangle, |b| {
            // The first triangle of a pair comes after the second, and nothing after the first.
            let [before, if_first] = [node, own_kind].map(|it| b.iadd_imm(it, u64::MAX));
            let next = b.or(before, if_first);
            self.node.set(b, next);
            self.meet_triangle(b, &course.ray, leaf, &results, visit);
        });
        let is_for_software = b.uge_imm(own_kind, kind::AABB.into());
        b.if_seldom(is_for_software, |b| {
            let is_instance = b.ieq_imm(own_kind, kind::INSTANCE.into());
            b.begin_if(is_instance);
            self.enter_instance(b, &course.ray, node);
            b.begin_else();
            self.meet_box(b, &course.ray, leaf, visit);
            b.end_if();
        });
        let is_dead_end = self.node.is(b, NO_NODE);
        b.if_then(is_dead_end, |b| {
            let [top, floor, entered] = [self.top, self.floor, self.entered].map(|it| it.get(b));
            let limit = b.imax(floor, entered);
            let is_dry = b.ige(limit, top);
            b.begin_if_with(is_dry, Flags::SELDOM);
            let is_over = self.top.is(b, 0);
            b.break_if(is_over);
            self.recover(b, course, node);
            b.begin_else();
            self.pop(b, course.stack);
            b.end_if();
        });
    }

    /// Gives the node's pointer, and the instruction's four results.
    fn intersect(&self, b: &mut Builder, node: Value) -> (Leaf, Values) {
        let (base, t_max) = (self.base.get(b), self.t_max.get(b));
        let (pointer, line) = (nodes::node_pointer(b, base, node), self.line.map(|it| it.get(b)));
        let (results, pointer, line) =
            amd::intersect_ray(b, descriptor::ALL_MEMORY, pointer, t_max, line);
        self.line.iter().zip(line).for_each(|(cell, value)| cell.set(b, value));
        (Leaf(pointer), results)
    }

    /// The nearest comes first, and those that are absent last. There is at least one.
    fn push(&self, b: &mut Builder, stack: Stack, children: &[Value]) {
        self.push_from_last(b, stack, children);
        let (top, floor) = (self.top.get(b), self.floor.get(b));
        let oldest = b.iadd_imm(top, u64::from(STACK_ENTRIES * stack.stride).wrapping_neg());
        let floor = b.imax(floor, oldest);
        self.floor.set(b, floor);
    }

    fn push_from_last(&self, b: &mut Builder, stack: Stack, children: &[Value]) {
        if let Some(&next) = children.get(1) {
            let has_next = b.ine_imm(next, NO_NODE.into());
            b.if_then(has_next, |b| self.push_from_last(b, stack, &children[1..]));
        }
        let top = self.top.get(b);
        let (transfer, at) = stack.entry(b, top);
        amd::store(b, transfer, at, children[0]);
        let top = b.iadd_imm(top, stack.stride.into());
        self.top.set(b, top);
    }

    fn pop(&self, b: &mut Builder, stack: Stack) {
        let top = self.top.get(b);
        let top = b.iadd_imm(top, u64::from(stack.stride).wrapping_neg());
        let (transfer, at) = stack.entry(b, top);
        let node = amd::load(b, Type::B32, transfer, at);
        self.node.set(b, node);
        self.top.set(b, top);
    }

    /// Finds the next node when the stack has none of the instance's, or none that it remembers. It breaks if there is none.
    fn recover(&self, b: &mut Builder, course: &Course, last: Value) {
        let (top, entered, instance) = (self.top.get(b), self.entered.get(b), self.instance.get(b));
        let leaves = b.ieq(top, entered);
        b.if_seldom(leaves, |b| self.go_to_top_level(b, &course.ray));
        let floor = self.floor.get(b);
        let has_forgotten = b.ieq(top, floor);
        b.begin_if(has_forgotten);
        let last = b.select(leaves, instance, last);
        self.climb(b, &course.ray, last);
        let is_over = self.node.is(b, NO_NODE);
        b.break_if(is_over);
        b.begin_else();
        self.pop(b, course.stack);
        b.end_if();
    }

    /// Finds the node that comes after `last` and all that is under it. A box that the shortened ray no longer
    /// reaches is followed only by others that it does not reach, since they are sorted.
    fn climb(&self, b: &mut Builder, ray: &Ray, last: Value) {
        let child = Cell::new(b, Type::B32);
        child.set(b, last);
        b.begin_loop();
        let (base, from) = (self.base.get(b), child.get(b));
        let parent = nodes::parent(b, base, from);
        let is_root = b.ieq_imm(parent, NO_NODE.into());
        b.begin_if(is_root);
        let (entered, instance) = (self.entered.get(b), self.instance.get(b));
        let start = b.u32(0);
        let rest = b.imax(entered, start);
        self.top.set(b, rest);
        self.floor.set(b, rest);
        child.set(b, instance);
        self.go_to_top_level(b, ray);
        b.begin_else();
        let children = self.intersect(b, parent).1;
        let next = children.array_windows().fold(b.u32(NO_NODE), |found, &[earlier, later]| {
            let difference = b.xor(earlier, from);
            let is_left = b.ult_imm(difference, (kind::MASK + 1).into());
            b.select(is_left, later, found)
        });
        self.node.set(b, next);
        child.set(b, parent);
        b.end_if();
        let (is_lost, is_over) = (self.node.is(b, NO_NODE), self.top.is(b, 0));
        let is_found = b.not(is_lost);
        let stops = b.or(is_found, is_over);
        b.break_if(stops);
        b.end_loop();
    }

    fn aim(&self, b: &mut Builder, base: Value, origin: [Value; 3], direction: [Value; 3]) {
        let line = [origin, direction, direction.map(|axis| b.frcp(axis))];
        self.line.iter().zip(line.as_flattened()).for_each(|(cell, &value)| cell.set(b, value));
        self.base.set(b, base);
    }

    fn go_to_top_level(&self, b: &mut Builder, ray: &Ray) {
        self.aim(b, ray.structure, ray.origin, ray.direction);
        self.entered.put(b, OUTSIDE);
    }

    fn enter_instance(&self, b: &mut Builder, ray: &Ray, node: Value) {
        let instance = Placement::of(b, ray.structure, node);
        let links = instance.links(b);
        // The transform is loaded before the mask is known, so that the two wait together.
        let origin = instance.localise(b, ray.origin, true);
        let direction = instance.localise(b, ray.direction, false);
        let mask = b.ushr_imm(links[2], INSTANCE_MASK_SHIFT);
        let shared = b.and(mask, ray.cull_mask);
        let is_visible = b.ine_imm(shared, 0);
        b.begin_if_with(is_visible, Flags::DONT_FLATTEN);
        let (high, top) = (b.and_imm(links[1], pointer::BASE_MASK >> 32), self.top.get(b));
        let base = b.pack(links[0], high);
        self.aim(b, base, origin, direction);
        self.node.put(b, ROOT);
        self.instance.set(b, node);
        self.instance_flags.set(b, links[1]);
        self.groups.set(b, links[3]);
        self.entered.set(b, top);
        b.begin_else();
        b.end_if();
    }

    fn instance_has(&self, b: &mut Builder, flag: u64) -> Value {
        let flags = self.instance_flags.get(b);
        has_bits(b, flags, (flag >> 32) as u32)
    }

    fn meet_triangle(
        &self,
        b: &mut Builder,
        ray: &Ray,
        leaf: Leaf,
        results: &[Value],
        visit: &mut dyn FnMut(&mut Builder, &Candidate),
    ) {
        let (scale, t_max) = (b.frcp(results[1]), self.t_max.get(b));
        let t = b.fmul(results[0], scale);
        let (is_ahead, is_within) = (b.flt(ray.t_min, t), b.flt(t, t_max));
        let is_on_ray = b.and(is_ahead, is_within);
        b.if_seldom(is_on_ray, |b| {
            let (zero, is_flipped) = (b.f32(0.0), self.instance_has(b, pointer::FLIP_FACING));
            let is_positive = b.flt(zero, results[1]);
            let is_front = b.xor(is_positive, is_flipped);
            let [culls_front, culls_back, is_skipped] =
                [RayFlags::CULL_FRONT, RayFlags::CULL_BACK, RayFlags::SKIP_TRIANGLES]
                    .map(|flag| has_flag(b, ray, flag));
            let is_two_sided = self.instance_has(b, pointer::NO_FACE_CULLING);
            let (faces_away, has_sides) =
                (b.select(is_front, culls_front, culls_back), b.not(is_two_sided));
            let is_culled = b.and(faces_away, has_sides);
            let is_dropped = b.or(is_culled, is_skipped);
            let (front, back) = (b.u32(FRONT_FACE), b.u32(BACK_FACE));
            let candidate = Candidate {
                t,
                kind: b.select(is_front, front, back),
                weights: [2, 3].map(|index| b.fmul(results[index], scale)),
                ..self.candidate(b, ray, Found::Triangle, leaf)
            };
            offer(b, ray, &candidate, is_dropped, visit);
        });
    }

    fn meet_box(
        &self,
        b: &mut Builder,
        ray: &Ray,
        leaf: Leaf,
        visit: &mut dyn FnMut(&mut Builder, &Candidate),
    ) {
        let is_skipped = has_flag(b, ray, RayFlags::SKIP_BOXES);
        let candidate = self.candidate(b, ray, Found::Procedural, leaf);
        offer(b, ray, &candidate, is_skipped, visit);
    }

    /// The ray's word on opacity goes before the instance's, and that before the geometry's.
    fn candidate(&self, b: &mut Builder, ray: &Ray, found: Found, leaf: Leaf) -> Candidate {
        let geometry = leaf.indices(b)[0];
        let of_instance = [pointer::FORCE_OPAQUE, pointer::FORCE_NOT_OPAQUE]
            .map(|flag| self.instance_has(b, flag));
        let of_ray = [RayFlags::OPAQUE, RayFlags::NOT_OPAQUE].map(|flag| has_flag(b, ray, flag));
        let mut is_opaque = has_bits(b, geometry, OPAQUE);
        for [forced, denied] in [of_instance, of_ray] {
            let allowed = b.not(denied);
            let kept = b.and(is_opaque, allowed);
            is_opaque = b.or(forced, kept);
        }
        let (instance, unknown) = (self.instance.get(b), b.undef(Type::B32));
        Candidate {
            found,
            is_opaque,
            instance,
            groups: self.groups.get(b),
            leaf,
            t: unknown,
            kind: unknown,
            weights: [unknown; 2],
        }
    }
}

fn offer(
    b: &mut Builder,
    ray: &Ray,
    candidate: &Candidate,
    is_dropped: Value,
    visit: &mut dyn FnMut(&mut Builder, &Candidate),
) {
    let [culls_opaque, culls_others] =
        [RayFlags::CULL_OPAQUE, RayFlags::CULL_NOT_OPAQUE].map(|flag| has_flag(b, ray, flag));
    let is_culled = b.select(candidate.is_opaque, culls_opaque, culls_others);
    let is_gone = b.or(is_dropped, is_culled);
    let is_kept = b.not(is_gone);
    b.if_then(is_kept, |b| visit(b, candidate));
}

/// A hit that is kept, apart from its distance.
#[derive(Clone, Copy)]
pub struct Hit {
    pub found: Cell,
    pub instance: Cell,
    pub leaf: Cell,
    pub kind: Cell,
    pub weights: [Cell; 2],
}

impl Hit {
    pub fn new(cell: Cells<'_>) -> Hit {
        let [found, instance, kind, weights @ ..] = [(); 5].map(|()| cell(Type::B32));
        Hit { found, instance, leaf: cell(Type::B64), kind, weights }
    }

    fn cells(&self) -> [Cell; 6] {
        [self.found, self.instance, self.leaf, self.kind, self.weights[0], self.weights[1]]
    }

    /// Every cell is written, so that none seems to live on from an earlier ray.
    pub fn clear(&self, b: &mut Builder) {
        for cell in self.cells() {
            let undefined = b.undef(b.locals[cell.local.0 as usize].ty);
            cell.set(b, undefined);
        }
        self.found.put(b, Found::Nothing as u32);
    }

    pub fn record(&self, b: &mut Builder, candidate: &Candidate) {
        let Candidate { found, instance, leaf, kind, weights: [u, v], .. } = *candidate;
        let values = [b.u32(found as u32), instance, leaf.0, kind, u, v];
        self.cells().into_iter().zip(values).for_each(|(cell, value)| cell.set(b, value));
    }

    pub fn copy_from(&self, b: &mut Builder, other: &Hit) {
        for (to, from) in self.cells().into_iter().zip(other.cells()) {
            let value = from.get(b);
            to.set(b, value);
        }
    }
}
