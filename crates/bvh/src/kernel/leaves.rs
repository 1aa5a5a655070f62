//! The leaves: one lane for each primitive.
//!
//! Those of triangles and AABBs are packed, with no room for what is inactive. Instance *i* is leaf *i*.

use std::array::from_fn;
use std::mem::offset_of;

use scoria_bvh_layout::{
    self as layout, Box32, FORCED_OPACITY, Header, NO_NODE, ROOT_OFFSET, control, pointer,
};
use scoria_ir::{AtomicOp, ReduceOp};

use super::bounds::{Bounds, Point};
use super::input::{Primitive, Transform};
use super::language::{Bool, Float, Long, Uint};
use super::{Build, Form, WAVE, leaf_id, sort};
use crate::Shape;
use crate::scratch::State;

/// A ray that enters the box of a pair tests both triangles, and saves about a third of a box. That
/// pays while the box is at most this part of the two that the triangles would have.
const LOOSEST_PAIR: f32 = 0.77;

pub struct Leaf<'k> {
    pub dwords: Vec<Uint<'k>>,
    pub bounds: Bounds<'k>,
    /// It is in the tree.
    pub is_active: Bool<'k>,
    /// What its id has beyond that of [`leaf_id`].
    is_pair: Bool<'k>,
}

fn rotate<'k>(corners: [Point<'k>; 3], by: Uint<'k>) -> [Point<'k>; 3] {
    from_fn(|corner| {
        from_fn(|axis| {
            let [none, once, twice] = from_fn(|turns| corners[(corner + turns) % 3][axis]);
            by.eq(0).select(none, by.eq(1).select(once, twice))
        })
    })
}

/// The byte of [`control`] for a triangle whose first corner is the application's vertex `first`.
fn control_of<'k>(first: Uint<'k>, geometry: Uint<'k>) -> Uint<'k> {
    let [none, once, twice] = [0, 1, 2].map(|first| {
        ((4 - first) % 3) << control::VERTEX_1_SHIFT | ((5 - first) % 3) << control::VERTEX_2_SHIFT
    });
    let corners = first.eq(0).select(none, first.eq(1).select::<u32>(once, twice));
    corners | (geometry & layout::OPAQUE).ne(0).select::<u32>(control::OPAQUE, 0)
}

/// Each lane must run this, unless the structure allows updates. `is_present` is false in those that have nothing to add.
fn triangles<'k>(primitive: Primitive<'k>, is_present: Bool<'k>, allows_updates: bool) -> Leaf<'k> {
    let (k, own, geometry) = (is_present.kernel(), primitive.triangle(), primitive.geometry_word());
    // No ray hits a triangle with an infinite corner, but an update may bring that back.
    let is_lost = |[x, y, z]: Point<'k>| match allows_updates {
        true => x.is_nan(),
        false => (x * 0.0 + y * 0.0 + z * 0.0).is_nan(),
    };
    let is_active = own.into_iter().fold(is_present, |all, corner| all & !is_lost(corner));
    let (zero, no) = (k.constant(0), k.constant(false));
    let (mut next, mut turns, mut is_pair, mut is_second) = (own, [zero; 2], no, no);
    let bounds = Bounds::of_points(&own);
    if !allows_updates {
        let (lane, mut shares_edge) = (k.lane(), no);
        let neighbour = (lane + 1) & (WAVE - 1);
        next = own.map(|corner| corner.map(|it| it.shuffle(neighbour)));
        let is_same = |a: usize, b: usize| {
            (0..3).fold(!no, |all, axis| all & own[a % 3][axis].bits().eq(next[b % 3][axis].bits()))
        };
        // The edges opposite corner `a` of this triangle and `b` of the next.
        for (a, b) in (0..3).flat_map(|a| (0..3).map(move |b| (a, b))) {
            let is_shared = is_same(a + 1, b + 2) & is_same(a + 2, b + 1);
            shares_edge = shares_edge | is_shared;
            let firsts = [a, (b + 2) % 3];
            turns = from_fn(|it| is_shared.select(firsts[it] as u32, turns[it]));
        }
        let other = Bounds::of_points(&next);
        let is_tight =
            ((bounds.area() + other.area()) * LOOSEST_PAIR).ge(bounds.union(other).area());
        let has_next =
            ((is_active.ballot() >> lane) & 2).ne(0) & geometry.shuffle(neighbour).eq(geometry);
        let can_pair = is_active & has_next & shares_edge & is_tight;
        // Along a run of lanes that can, every other one does.
        let gaps = !can_pair.ballot() & ((k.constant(1u64) << lane) - 1);
        let is_odd = ((lane - (gaps.highest_one() + 1)) & 1).ne(0);
        (is_pair, is_second) = (can_pair & !is_odd, is_odd);
    }
    let (first, second) = (rotate(own, turns[0]), rotate(next, turns[1]));
    let controls = control_of(turns[0], geometry) | control_of(turns[1], geometry) << control::BITS;
    let corners = [first[0], first[1], first[2], second[1]];
    let mut dwords: Vec<_> = corners.as_flattened().iter().map(|it| it.bits()).collect();
    dwords.extend([
        geometry,
        primitive.index,
        is_pair.select(primitive.index + 1, NO_NODE),
        controls,
    ]);
    let bounds = bounds.or_else(is_pair, Bounds::of_points(&corners));
    Leaf { dwords, bounds, is_active: is_active & !is_second, is_pair }
}

fn aabb<'k>(primitive: Primitive<'k>, is_present: Bool<'k>) -> Leaf<'k> {
    let (k, bounds) = (is_present.kernel(), primitive.aabb());
    let mut dwords = bounds.dwords().to_vec();
    dwords.resize(offset_of!(layout::Aabb, geometry) / 4, k.constant(0));
    dwords.extend([primitive.geometry_word(), primitive.index, k.constant(0), k.constant(0)]);
    Leaf {
        dwords,
        bounds,
        is_active: is_present & !bounds.low[0].is_nan(),
        is_pair: k.constant(false),
    }
}

fn inverse<'k>(m: Transform<'k>) -> Transform<'k> {
    let cofactor = |row: usize, column: usize| {
        let at = |down: usize, right: usize| m[(row + down) % 3][(column + right) % 3];
        at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1)
    };
    let determinant =
        m[0][0] * cofactor(0, 0) + m[0][1] * cofactor(0, 1) + m[0][2] * cofactor(0, 2);
    from_fn(|row| {
        let [x, y, z] = from_fn(|column| cofactor(column, row) / determinant);
        [x, y, z, m[0][0].kernel().constant(0.0) - (x * m[0][3] + y * m[1][3] + z * m[2][3])]
    })
}

/// It allows for the rounding of its own sums, and of a ray's way back into the box's space.
fn transformed<'k>(bounds: Bounds<'k>, m: Transform<'k>) -> Bounds<'k> {
    let ends = m.map(|row| {
        let (mut low, mut high, mut size) = (row[3], row[3], row[3].abs());
        for axis in 0..3 {
            let [a, b] = [bounds.low, bounds.high].map(|corner| row[axis] * corner[axis]);
            (low, high, size) = (low + a.min(b), high + a.max(b), size + a.abs().max(b.abs()));
        }
        let error = size.min(f32::MAX) * (2.0 * f32::EPSILON);
        [low - error, high + error]
    });
    Bounds { low: ends.map(|it| it[0]), high: ends.map(|it| it[1]) }
}

/// [`layout::Instance::base`], for a bottom level and the flags above an offset into the binding table.
pub fn instance_base<'k>(address: Long<'k>, table_offset_and_flags: Uint<'k>) -> Long<'k> {
    // The API has the two flags of facing before the two of opacity.
    let flags = (table_offset_and_flags >> 26) & 3 | (table_offset_and_flags >> 22) & 12;
    (address >> 3) & pointer::BASE_MASK | flags.long() << pointer::FLAGS_SHIFT
}

fn instance<'k>(primitive: Primitive<'k>, is_present: Bool<'k>, allows_updates: bool) -> Leaf<'k> {
    let (k, given) = (is_present.kernel(), primitive.instance());
    let is_null = given.address.eq(0);
    // The children of the root, each transformed, are tighter than the root would be.
    let of_children = || {
        let root = given.address.place().read_only().field(ROOT_OFFSET as usize);
        let children = root.field(offset_of!(Box32, bounds)).load::<24>();
        let each =
            children.chunks(6).map(|it| transformed(Bounds::from_dwords(it), given.transform));
        each.reduce(Bounds::union).expect("there are four").dwords()
    };
    let bounds = Bounds::from_dwords(&k.choose(is_null, || Bounds::empty(k).dwords(), of_children));
    let shared = || [given.address.place().read_only().field(offset_of!(Header, opacity)).get()];
    let is_forced = (given.table_offset_and_flags & (FORCED_OPACITY[0] | FORCED_OPACITY[1])).ne(0);
    let [opacity] = k.choose(is_null | is_forced, || [k.constant(0)], shared);
    let table_offset_and_flags = given.table_offset_and_flags | opacity;
    let is_empty = bounds.low[0].is_nan();
    let is_visible = !is_empty & (given.custom_index_and_mask >> 24).ne(0);

    let flat = |m: Transform<'k>| m.into_iter().flatten().map(Float::bits);
    let mut dwords: Vec<_> = flat(inverse(given.transform)).collect();
    dwords.extend(instance_base(given.address, table_offset_and_flags).halves());
    dwords.extend([given.custom_index_and_mask, table_offset_and_flags]);
    dwords.extend(flat(given.transform).chain([primitive.index, k.constant(0)]));
    dwords.extend(given.address.halves());
    Leaf {
        dwords,
        bounds: bounds.or_else(is_empty, Bounds::of_point(given.transform.map(|row| row[3]))),
        is_active: is_present & if allows_updates { !is_null } else { is_visible },
        is_pair: k.constant(false),
    }
}

pub fn leaf<'k>(primitive: Primitive<'k>, is_present: Bool<'k>, form: Form) -> Leaf<'k> {
    let leaf = match form {
        (Shape::Triangles, allows_updates) => triangles(primitive, is_present, allows_updates),
        (Shape::Aabbs, _) => aabb(primitive, is_present),
        (Shape::Instances, allows_updates) => instance(primitive, is_present, allows_updates),
    };
    Leaf { bounds: leaf.bounds.finite(), ..leaf }
}

/// Writes the leaves and their nodes of the binary tree, counts them, and bounds their centres.
pub fn write(it: &Build, form @ (shape, _): Form) {
    let k = it.k;
    k.when(it.capacity().ne(0), || {
        let (number, is_present) =
            (it.thread().min(it.capacity() - 1), it.thread().lt(it.capacity()));
        let leaf = leaf(Primitive::find(it, number), is_present, form);
        let active = leaf.is_active.ballot();
        let take =
            || [it.state(offset_of!(State, leaves)).atomic(AtomicOp::Add, active.count_ones())];
        let [first] = k.choose(k.lane().eq(0), take, || [k.constant(0)]);
        let index = first.uniform() + active.count_below();
        let is_instance = shape == Shape::Instances;
        let id = leaf_id(shape, if is_instance { number } else { index });
        k.when(if is_instance { is_present } else { leaf.is_active }, || {
            it.in_structure(id).store(&leaf.dwords);
            if is_instance {
                k.when(!leaf.is_active, || it.set_parent(id, k.constant(NO_NODE)));
            }
        });
        k.when(leaf.is_active, || {
            it.node(index)
                .store(&[&leaf.bounds.dwords()[..], &[id + leaf.is_pair.uint()]].concat());
        });
        if !it.is_whole {
            let centre = leaf.bounds.centre().map(sort::ordered);
            let corners: [_; 6] = from_fn(|index| {
                let encoded = if index < 3 { !centre[index] } else { centre[index - 3] };
                leaf.is_active.select(encoded, 0).reduce(ReduceOp::UMax)
            });
            let own = (1..6)
                .fold(corners[0], |own, at| k.lane().eq(at).select(corners[at as usize], own));
            let place = it.state(offset_of!(State, centres)).element::<u32>(k.lane());
            k.when(k.lane().lt(6), || _ = place.atomic(AtomicOp::UMax, own));
        }
    });
}
