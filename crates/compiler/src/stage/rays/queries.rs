//! Expands a shader's ray queries into locals and [traversals](super::traversal), before its stage is lowered.
//!
//! All of a shader's queries share one stack. A query that finds that another has proceeded in the
//! meantime forgets its entries, and climbs instead.

use scoria_ir::{
    Body, Builder, Found, Local, Op, Ray, RayField, RayFlags, RayProperty, Shader, Slot, Source,
    Stage, TooLarge, Type, Value,
};
use scoria_isa::Isa;

use super::hits::{Cell, Cells};
use super::nodes::{Leaf, Meeting, Placement};
use super::stack::{INTERLEAVED_LANES, STACK_BYTES, Stack};
use super::traversal::{Course, STRICT_FLOATS, Walk, box_order};
use crate::amd;
use crate::stage::MAX_LDS_BYTES;

/// The ray that a query was started with, as the operands of `StartQuery`.
struct Given([Cell; Ray::OPERANDS]);

impl Given {
    fn new(cell: Cells<'_>) -> Given {
        Given(std::array::from_fn(|index| cell(if index == 0 { Type::B64 } else { Type::B32 })))
    }

    fn get(&self, b: &mut Builder) -> Ray {
        Ray::from_args(&self.0.map(|cell| cell.get(b))).0
    }
}

fn read(b: &mut Builder, walk: &Walk, ray: &Ray, field: RayField) -> Value {
    let hit = if field.committed { &walk.committed } else { &walk.held.hit };
    match field.property {
        RayProperty::Flags => ray.flags,
        RayProperty::TMin => ray.t_min,
        RayProperty::T if field.committed => walk.t_max.get(b),
        RayProperty::T => walk.held.t.get(b),
        RayProperty::IsOpaque => walk.held.is_opaque.get(b),
        RayProperty::Found => hit.found.get(b),
        RayProperty::HitKind => hit.kind.get(b),
        RayProperty::Attribute => hit.weights[usize::from(field.component % 2)].get(b),
        property => {
            let (id, leaf) = (hit.instance.get(b), Leaf(hit.leaf.get(b)));
            let instance = Placement::of(b, ray.structure, id);
            let meeting = Meeting { origin: ray.origin, direction: ray.direction, instance, leaf };
            meeting.property(b, property, field.component)
        }
    }
}

/// For each array of queries, the flags that all its rays are known to have.
fn common_flags(body: &Body, arrays: usize) -> Vec<RayFlags> {
    let mut common = vec![RayFlags::all(); arrays];
    for start in body.values().filter(|&value| body[value].op == Op::StartQuery) {
        let flags = body.as_const(Ray::from_args(body.args(start)).0.flags).unwrap_or(0);
        common[usize::from(RayField::from(body[start].imm).query)] &=
            RayFlags::from_bits_retain(flags as u32);
    }
    common
}

struct Queries {
    /// The locals of each array of queries.
    locals: Vec<Vec<Local>>,
    /// The number of each array's first query, counting through all the arrays.
    firsts: Vec<u32>,
    flags: Vec<RayFlags>,
    isa: Isa,
    stack: Stack,
    /// The number of the query whose entries the stack holds, if there is more than one.
    owner: Option<Cell>,
}

/// The shader with no query left, and optimised again.
pub(crate) fn expand_queries(original: &Shader, isa: Isa) -> Result<Shader, TooLarge> {
    let mut shader = Shader { body: Default::default(), ..original.clone() };
    let lengths = std::mem::take(&mut shader.ray_queries);
    let mut b = Builder::with_capacity(amd::INTRINSICS, original.body.value_count() + 512);
    let stack = place_stack(&mut b, &mut shader);
    let mut count = 0u32;
    let first = |&len: &u32| {
        count = count.saturating_add(len);
        count - len
    };
    let firsts = lengths.iter().map(first).collect();
    let owner = (count > 1).then(|| Cell::new(&mut b, Type::B32));
    let locals = lengths.iter().map(|&len| declare(&mut b, len)).collect();
    let flags = common_flags(&original.body, lengths.len());
    let queries = Queries { locals, firsts, flags, isa, stack, owner };
    b.append(&original.body, |b, source| queries.lower(b, source));
    shader.body = b.finish();
    scoria_ir::optimize(&mut shader).map(|()| shader)
}

/// A compute shader has its stacks in LDS if they fit.
fn place_stack(b: &mut Builder, shader: &mut Shader) -> Stack {
    let start = shader.shared_size.next_multiple_of(4);
    let lanes = shader.invocations().unwrap_or(u32::MAX).min(MAX_LDS_BYTES);
    let end = start + lanes.next_multiple_of(INTERLEAVED_LANES) * STACK_BYTES;
    if shader.stage == Stage::Compute && end <= MAX_LDS_BYTES {
        shader.shared_size = end;
        let lane = b.built_in(Slot::LocalInvocationIndex, 0);
        return Stack::in_lds(b, start, lane);
    }
    let start = shader.scratch_size.next_multiple_of(4);
    shader.scratch_size = start + STACK_BYTES;
    Stack::in_scratch(super::frame(b, shader.stage), start)
}

fn declare(b: &mut Builder, len: u32) -> Vec<Local> {
    let mut locals = Vec::new();
    let mut cell = |ty| Cell { local: *locals.push_mut(b.local(ty, len)), index: Value::NONE };
    _ = (Given::new(&mut cell), Walk::new(&mut cell));
    locals
}

impl Queries {
    fn lower(&self, b: &mut Builder, Source { inst, args, .. }: Source<'_>) -> Option<Value> {
        use Op::{ConfirmHit, EndQuery, GenerateHit, Proceed, ReadQuery, StartQuery};
        if !matches!(
            inst.op,
            StartQuery | Proceed | ConfirmHit | GenerateHit | EndQuery | ReadQuery
        ) {
            return None;
        }
        b.float_flags = STRICT_FLOATS;
        let (field, index) = (RayField::from(inst.imm), args[args.len() - 1]);
        let mut cells =
            self.locals[usize::from(field.query)].iter().map(|&local| Cell { local, index });
        let mut cell = |_| cells.next().expect("the cells are asked for as they were declared");
        let given = Given::new(&mut cell);
        if inst.op == Proceed {
            let number = b.iadd_imm(index, self.firsts[usize::from(field.query)].into());
            let flags = self.flags[usize::from(field.query)];
            let course = Course {
                ray: given.get(b),
                stack: self.stack,
                descriptor: box_order(b, self.isa, flags),
                has_triangles: !flags.contains(RayFlags::SKIP_TRIANGLES),
                has_boxes: !flags.contains(RayFlags::SKIP_BOXES),
                has_any_hit: !flags.contains(RayFlags::OPAQUE),
            };
            return Some(self.proceed(b, &course, number, &mut cell));
        }
        let walk = Walk::new(&mut cell);
        match inst.op {
            StartQuery => {
                let ray = walk.start(b, Ray::from_args(args).0);
                given.0.iter().zip(ray.to_array()).for_each(|(cell, value)| cell.set(b, value));
            }
            ConfirmHit | GenerateHit => {
                let t = if inst.op == GenerateHit { args[0] } else { walk.held.t.get(b) };
                let (ray, wanted) = (given.get(b), [Found::Triangle, Found::Procedural]);
                let wanted = wanted[usize::from(inst.op == GenerateHit)];
                let mut fits = walk.held.hit.found.is(b, wanted as u32);
                if inst.op == GenerateHit {
                    // While the box was held, the ray may have gone on to a nearer triangle.
                    let t_max = walk.t_max.get(b);
                    let is_within = b.fge(t_max, t);
                    fits = b.and(fits, is_within);
                }
                b.if_then(fits, |b| {
                    walk.committed.copy_from(b, &walk.held.hit);
                    walk.accept(b, &ray, t);
                });
            }
            EndQuery => walk.end(b),
            _ => {
                let ray = given.get(b);
                return Some(read(b, &walk, &ray, field));
            }
        }
        Some(Value::NONE)
    }

    /// The loop works on copies, so that an element of an array is picked only before and after it.
    fn proceed(&self, b: &mut Builder, course: &Course, number: Value, homes: Cells<'_>) -> Value {
        let mut copies = Vec::new();
        let walk = Walk::new(&mut |ty| {
            let home = homes(ty);
            if b.locals[home.local.0 as usize].len == 1 {
                return home;
            }
            let (copy, value) = (Cell::new(b, ty), home.get(b));
            copy.set(b, value);
            copies.push((home, copy));
            copy
        });
        if let Some(owner) = self.owner {
            let last = owner.get(b);
            let is_stale = b.ine(last, number);
            b.if_then(is_stale, |b| walk.forget_stack(b));
            owner.set(b, number);
        }
        walk.run(b, course, None);
        let is_empty = walk.held.is_empty(b);
        for (home, copy) in copies {
            let value = copy.get(b);
            home.set(b, value);
        }
        b.not(is_empty)
    }
}
