//! The loop that takes a ray through an acceleration structure. Queries and pipelines both use it.
//!
//! Each turn intersects one node, goes on to its nearest child and pushes the others. The stack is a
//! short ring, which forgets its oldest entries. When it runs dry with some forgotten, the ray *climbs*:
//! it intersects the parents of its last node again, until one has a child after the one that it came from.
//! So the stack is only a cache, and a tree of any depth needs no more memory.
//!
//! A lane that meets a candidate for a shader holds it, and goes on while other lanes search for theirs, as Aila and
//! Laine's speculative traversal does with leaves. It stops before a second one. So the shader runs seldom, in many lanes.
//!
//! The state is in locals, which the optimiser makes values. It then drops what nothing reads, and
//! folds the tests of flags that are constant.

use scoria_bvh_layout::{NO_NODE, OPAQUE, ROOT, descriptor, kind, pointer};
use scoria_ir::{
    BACK_FACE, Builder, FRONT_FACE, Flags, Found, Op, Ray, RayFlags, Type, Value, Values,
};
use scoria_isa::Isa;

use super::hits::{Candidate, Cell, Cells, Held, Hit};
use super::nodes::{self, INSTANCE_MASK_SHIFT, Leaf, Placement, has_bits};
use super::stack::{STACK_ENTRIES, Stack};
use crate::amd;

/// The immediate of a vote that changes only the order of work, so that no shader can tell the wave's size by it.
pub const PRIVATE_VOTE: u64 = 1;
/// [`Walk::entered`] while the ray is in the top level.
const OUTSIDE: u32 = u32::MAX;
/// Rays may be infinite, and a ray must meet the same boxes each time that it is intersected with them.
pub const STRICT_FLOATS: Flags = Flags::EXACT.union(Flags::SPECIAL_VALUES);

/// What does not change on the way.
#[derive(Clone, Copy)]
pub struct Course {
    /// Its structure is the top level's base, and its end is not used.
    pub ray: Ray,
    pub stack: Stack,
    /// From [`box_order`].
    pub descriptor: Value,
    pub has_triangles: bool,
    pub has_boxes: bool,
    /// Otherwise all triangles are accepted.
    pub has_any_hit: bool,
}

/// The instruction's descriptor. A ray that is known to end at its first hit looks first where one is likeliest, if the
/// chip can sort that way.
pub fn box_order(b: &mut Builder, isa: Isa, known: RayFlags) -> Value {
    let is_largest_first =
        known.contains(RayFlags::END_AT_FIRST_HIT) && isa.features().ray_address_groups;
    let bits =
        descriptor::ALL_MEMORY | if is_largest_first { descriptor::LARGEST_FIRST } else { 0 };
    let dwords = [0, 32, 64, 96].map(|shift| b.u32((bits >> shift) as u32));
    b.vector(&dwords)
}

/// How far a ray has come.
#[derive(Clone, Copy)]
pub struct Walk {
    /// It shrinks with each hit that is accepted.
    pub t_max: Cell,
    pub committed: Hit,
    pub held: Held,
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
        let (base, committed, held) = (cell(Type::B64), Hit::new(cell), Held::new(cell));
        Walk {
            t_max,
            committed,
            held,
            node,
            base,
            line,
            instance,
            instance_flags,
            groups,
            top,
            floor,
            entered,
        }
    }

    /// Gives the ray as a [`Course`] has it.
    pub fn start(&self, b: &mut Builder, ray: Ray) -> Ray {
        let (is_null, none, root) = (b.ieq_imm(ray.structure, 0), b.u32(NO_NODE), b.u32(ROOT));
        let (first, undefined) = (b.select(is_null, none, root), b.undef(Type::B32));
        let ray = Ray { structure: nodes::base(b, ray.structure), ..ray };
        self.node.set(b, first);
        self.t_max.set(b, ray.t_max);
        self.committed.clear(b);
        self.held.clear(b);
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

    pub fn is_over(&self, b: &mut Builder) -> Value {
        self.node.is(b, NO_NODE)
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

    /// Goes on to the end, or until every lane that has not ended holds a candidate. With `patience`, it also stops
    /// after so many turns, and a lane may then hold none.
    pub fn run(&self, b: &mut Builder, course: &Course, patience: Option<u32>) {
        self.held.clear(b);
        let is_over = self.is_over(b);
        let has_nodes = b.not(is_over);
        b.if_then(has_nodes, |b| {
            let turns = Cell::new(b, Type::B32);
            turns.put(b, 0);
            b.begin_loop();
            self.step(b, course);
            if course.has_boxes || course.has_any_hit {
                let is_empty = self.held.is_empty(b);
                let searches = b.op(Op::Any, Type::BOOL, &[is_empty], PRIVATE_VOTE);
                let mut stops = b.not(searches);
                if let Some(patience) = patience {
                    let before = turns.get(b);
                    let (now, is_late) =
                        (b.iadd_imm(before, 1), b.uge_imm(before, (patience - 1).into()));
                    turns.set(b, now);
                    stops = b.or(stops, is_late);
                }
                b.break_if(stops);
            }
            b.end_loop();
        });
    }

    /// It breaks from the loop at the end. A wave's life is its turns times their latency, so each instruction here counts.
    fn step(&self, b: &mut Builder, course: &Course) {
        let node = self.node.get(b);
        let own_kind = b.and_imm(node, kind::MASK.into());
        let pointer = self.pass_software_node(b, course, own_kind);
        let (node, (leaf, results)) = (self.node.get(b), self.intersect(b, course, pointer));
        // Up to the first use of a result, all happens while the nodes are in flight.
        let is_pair = b.ieq_imm(own_kind, kind::SECOND_TRIANGLE.into());
        let of_first = |b: &mut Builder| {
            let first = leaf.first_of_pair(b);
            self.intersect(b, course, first.0).1
        };
        let of_first = b.if_else(is_pair, of_first, |b| [b.undef(Type::B32); 4]);
        // A turn that pushes does not pop, so a pop can be prepared.
        let [top, floor, entered] = [self.top, self.floor, self.entered].map(|it| it.get(b));
        let (below, limit) = (
            b.iadd_imm(top, u64::from(course.stack.stride).wrapping_neg()),
            b.imax(floor, entered),
        );
        let (is_dry, early) =
            (b.ige(limit, top), course.stack.is_in_lds().then(|| course.stack.load(b, below)));

        let is_triangle = b.ult_imm(own_kind, kind::BOX16.into());
        let is_other = b.not(is_triangle);
        self.node.put(b, NO_NODE);
        b.if_seldom(is_other, |b| {
            self.node.set(b, results[0]);
            let has_siblings = b.ine_imm(results[1], NO_NODE.into());
            b.if_then(has_siblings, |b| self.push(b, course.stack, &results[1..]));
        });
        if course.has_triangles {
            self.meet_triangles(
                b,
                course,
                node,
                leaf,
                [(is_triangle, &results), (is_pair, &of_first)],
            );
        }

        let is_dead_end = self.node.is(b, NO_NODE);
        let is_stuck = b.and(is_dead_end, is_dry);
        b.if_then(is_dead_end, |b| {
            let next = early.unwrap_or_else(|| course.stack.load(b, below));
            self.node.set(b, next);
            self.top.set(b, below);
        });
        b.if_seldom(is_stuck, |b| self.recover(b, course, node));
    }

    /// Meets a box, or enters an instance, whose root is then intersected in the same turn. Gives the pointer to intersect.
    fn pass_software_node(&self, b: &mut Builder, course: &Course, own_kind: Value) -> Value {
        let (node, pointer, next) = (self.node.get(b), self.pointer(b), Cell::new(b, Type::B64));
        next.set(b, pointer);
        let is_for_software = b.uge_imm(own_kind, kind::AABB.into());
        b.if_seldom(is_for_software, |b| {
            let is_instance = b.ieq_imm(own_kind, kind::INSTANCE.into());
            b.begin_if(is_instance);
            self.enter_instance(b, &course.ray, node, pointer, next);
            b.begin_else();
            if course.has_boxes {
                self.meet_box(b, course, node, Leaf(pointer));
            }
            b.end_if();
        });
        next.get(b)
    }

    /// `tests` are for the node's own triangle and for the first of a pair: whether there is one, and its results.
    fn meet_triangles(
        &self,
        b: &mut Builder,
        course: &Course,
        node: Value,
        leaf: Leaf,
        tests: [(Value, &[Value]); 2],
    ) {
        let is_met =
            tests.map(|(_, results)| b.ine_imm(results[0], f32::INFINITY.to_bits().into()));
        let [meets_own, meets_first] = [0, 1].map(|index| b.and(tests[index].0, is_met[index]));
        let meets_any = b.or(meets_own, meets_first);
        b.if_seldom(meets_any, |b| {
            // In the rare case that the ray meets both, the first gets a turn of its own.
            let meets_both = b.and(meets_own, meets_first);
            b.if_then(meets_both, |b| {
                let first = b.xor_imm(node, kind::SECOND_TRIANGLE.into());
                self.node.set(b, first);
            });
            let both = tests[0].1.iter().zip(tests[1].1);
            let results: Values =
                both.map(|(&own, &first)| b.select(meets_own, own, first)).collect();
            let first = leaf.first_of_pair(b);
            let (own, first, high) = (b.low(leaf.0), b.low(first.0), b.high(leaf.0));
            let low = b.select(meets_own, own, first);
            let leaf = Leaf(b.pack(low, high));
            self.meet_triangle(b, course, node, leaf, &results);
        });
    }

    fn pointer(&self, b: &mut Builder) -> Value {
        let (base, node) = (self.base.get(b), self.node.get(b));
        nodes::node_pointer(b, base, node)
    }

    /// Gives a copy of the node's pointer, and the instruction's four results.
    fn intersect(&self, b: &mut Builder, course: &Course, pointer: Value) -> (Leaf, Values) {
        let (t_max, line) = (self.t_max.get(b), self.line.map(|it| it.get(b)));
        let (results, pointer, line) =
            amd::intersect_ray(b, course.descriptor, pointer, t_max, line);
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
        stack.store(b, top, children[0]);
        let top = b.iadd_imm(top, stack.stride.into());
        self.top.set(b, top);
    }

    /// The stack had none of the instance's entries, or none that it remembers, when it was popped. This leaves the
    /// instance, and climbs if what was popped is no entry. It breaks if no node is left.
    fn recover(&self, b: &mut Builder, course: &Course, last: Value) {
        let (below, entered, instance) =
            (self.top.get(b), self.entered.get(b), self.instance.get(b));
        let (top, is_over) = (
            b.iadd_imm(below, course.stack.stride.into()),
            b.ieq_imm(below, course.stack.stride.wrapping_neg().into()),
        );
        b.if_then(is_over, |b| {
            self.end(b);
            b.break_loop();
        });
        let (leaves, floor) = (b.ieq(top, entered), self.floor.get(b));
        let has_forgotten = b.ieq(top, floor);
        b.if_then(leaves, |b| self.go_to_top_level(b, &course.ray));
        b.if_seldom(has_forgotten, |b| {
            let last = b.select(leaves, instance, last);
            self.node.put(b, NO_NODE);
            self.top.set(b, top);
            self.climb(b, course, last);
            let is_over = self.is_over(b);
            b.break_if(is_over);
        });
    }

    /// Finds the node that comes after `last` and all that is under it. A box that the shortened ray no longer
    /// reaches is followed only by others that it does not reach, since they are sorted.
    fn climb(&self, b: &mut Builder, course: &Course, last: Value) {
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
        self.go_to_top_level(b, &course.ray);
        b.begin_else();
        let pointer = nodes::node_pointer(b, base, parent);
        let children = self.intersect(b, course, pointer).1;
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

    /// Goes on to the root, whose pointer it leaves in `next`, unless the masks hide the instance.
    fn enter_instance(&self, b: &mut Builder, ray: &Ray, node: Value, pointer: Value, next: Cell) {
        let (rows, links) = Placement(nodes::address(b, pointer)).entrance(b);
        // The transform is loaded before the mask is known, so that the two wait together.
        let origin = nodes::transform(b, &rows, ray.origin, true);
        let direction = nodes::transform(b, &rows, ray.direction, false);
        let mask = b.ushr_imm(links[2], INSTANCE_MASK_SHIFT);
        let shared = b.and(mask, ray.cull_mask);
        let is_visible = b.ine_imm(shared, 0);
        b.begin_if_with(is_visible, Flags::DONT_FLATTEN);
        let (high, top) = (b.and_imm(links[1], pointer::BASE_MASK >> 32), self.top.get(b));
        let base = b.pack(links[0], high);
        self.aim(b, base, origin, direction);
        self.node.put(b, ROOT);
        let root = self.pointer(b);
        next.set(b, root);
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
        course: &Course,
        node: Value,
        leaf: Leaf,
        results: &[Value],
    ) {
        let ray = &course.ray;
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
            let is_kept = is_kept(b, ray, &candidate, is_dropped);
            b.if_then(is_kept, |b| {
                let is_settled =
                    if course.has_any_hit { candidate.is_opaque } else { b.bool(true) };
                b.begin_if(is_settled);
                self.commit(b, ray, &candidate);
                b.begin_else();
                self.hold(b, node, &candidate);
                b.end_if();
            });
        });
    }

    fn meet_box(&self, b: &mut Builder, course: &Course, node: Value, leaf: Leaf) {
        let ray = &course.ray;
        let is_skipped = has_flag(b, ray, RayFlags::SKIP_BOXES);
        let candidate = self.candidate(b, ray, Found::Procedural, leaf);
        let is_kept = is_kept(b, ray, &candidate, is_skipped);
        b.if_then(is_kept, |b| self.hold(b, node, &candidate));
    }

    /// Accepts a triangle that needs no shader. What is held counts as met after it, and so may go.
    fn commit(&self, b: &mut Builder, ray: &Ray, triangle: &Candidate) {
        self.committed.record(b, triangle);
        self.t_max.set(b, triangle.t);
        let (held_t, wants_any) =
            (self.held.t.get(b), has_flag(b, ray, RayFlags::END_AT_FIRST_HIT));
        let is_hidden = b.fge(held_t, triangle.t);
        let goes = b.or(is_hidden, wants_any);
        b.if_then(goes, |b| self.held.hit.found.put(b, Found::Nothing as u32));
        b.if_then(wants_any, |b| {
            self.end(b);
            b.break_loop();
        });
    }

    /// A lane that already holds a candidate leaves the loop, and meets this node again when it comes back.
    fn hold(&self, b: &mut Builder, node: Value, candidate: &Candidate) {
        let is_empty = self.held.is_empty(b);
        let is_full = b.not(is_empty);
        b.if_then(is_full, |b| {
            self.node.set(b, node);
            b.break_loop();
        });
        self.held.hold(b, candidate);
    }

    /// The ray's word on opacity goes before the instance's, and that before the geometry's.
    fn candidate(&self, b: &mut Builder, ray: &Ray, found: Found, leaf: Leaf) -> Candidate {
        let is_known = self.instance_has(b, pointer::FORCE_OPAQUE | pointer::FORCE_NOT_OPAQUE);
        let (is_unknown, flags) = (b.not(is_known), self.instance_flags.get(b));
        b.begin_if_with(is_unknown, Flags::SELDOM);
        let geometry = leaf.indices(b)[0];
        let moved =
            b.ushr_imm(geometry, (OPAQUE.ilog2() + 32 - pointer::FORCE_OPAQUE.ilog2()).into());
        b.begin_else();
        b.end_if();
        let flags = b.phi(moved, flags);
        let [forced, denied] =
            [RayFlags::OPAQUE, RayFlags::NOT_OPAQUE].map(|flag| has_flag(b, ray, flag));
        let (own, allowed) =
            (has_bits(b, flags, (pointer::FORCE_OPAQUE >> 32) as u32), b.not(denied));
        let kept = b.and(own, allowed);
        let is_opaque = b.or(forced, kept);
        let (instance, unknown) = (self.instance.get(b), b.undef(Type::B32));
        Candidate {
            found,
            is_opaque,
            instance,
            groups: self.groups.get(b),
            leaf,
            t: b.f32(f32::NEG_INFINITY),
            kind: unknown,
            weights: [unknown; 2],
        }
    }
}

fn is_kept(b: &mut Builder, ray: &Ray, candidate: &Candidate, is_dropped: Value) -> Value {
    let [culls_opaque, culls_others] =
        [RayFlags::CULL_OPAQUE, RayFlags::CULL_NOT_OPAQUE].map(|flag| has_flag(b, ray, flag));
    let is_culled = b.select(candidate.is_opaque, culls_opaque, culls_others);
    let is_gone = b.or(is_dropped, is_culled);
    b.not(is_gone)
}
