//! The four-wide boxes: one lane for each inner node of the binary tree.
//!
//! Lane 0 has none, and writes the root and the header.

use std::array::from_fn;
use std::mem::offset_of;

use scoria_bvh_layout::{Box16, Box32, Header, LEAVES_OFFSET, NO_NODE, ROOT, kind};
use scoria_ir::{AtomicOp, Direction};

use super::bounds::{Bounds, area};
use super::language::{Bool, Uint};
use super::merge::LINK_SHIFT;
use super::{Build, Form, copy};
use crate::Shape;
use crate::scratch::{Arguments, LINE_BYTES, Node, State};

/// Half precision saves about as much in reading a box as this much more area costs in its children.
const LOOSEST_HALVES: f32 = 1.3;
const LARGEST_HALF: f32 = 65504.0;

fn leaves_end<'k>(it: &Build<'k>, shape: Shape) -> Uint<'k> {
    (stored_leaves(it, shape) * shape.leaf_bytes() + LEAVES_OFFSET).round_up(LINE_BYTES)
}

fn stored_leaves<'k>(it: &Build<'k>, shape: Shape) -> Uint<'k> {
    if shape == Shape::Instances { it.capacity() } else { it.leaf_count() }
}

/// Whether an inner node that is not the root gets one slot, which makes it a box. It follows its links
/// upwards, and composes what they say, until the answer no longer depends on what is above.
fn is_box<'k>(it: &Build<'k>, first_link: Uint<'k>) -> Bool<'k> {
    let k = it.k;
    // For each number of slots that the ancestor might have, a bit that says whether the node is a box.
    let (link, verdicts) = (k.var(first_link), k.var::<u32>(1));
    k.repeat(|| {
        let (current, known) = (link.get(), verdicts.get());
        let verdict =
            |slots: u32| ((known >> ((current >> (LINK_SHIFT + 2 * slots)) & 3)) & 1) << slots;
        verdicts.set(verdict(0) | verdict(1) | verdict(2));
        k.leave_if(verdicts.get().eq(0) | verdicts.get().eq(7));
        let parent = it.capacity() + (current & ((1 << LINK_SHIFT) - 1));
        link.set(it.node(parent).field(offset_of!(Node, link)).get());
        k.leave_if(link.get().eq(0));
    });
    (verdicts.get() & 1).ne(0)
}

/// Whether half precision will do for the children of a box, which have about half its size.
fn suits_halves(bounds: Bounds) -> Bool {
    let reach: [_; 3] = from_fn(|axis| bounds.low[axis].abs().max(bounds.high[axis].abs()));
    let child = bounds.extent().map(|it| it * 0.5);
    // Each end moves by half a unit in the last place on average.
    let rounded = from_fn(|axis| child[axis] + (reach[axis] * (0.75 / 1024.0)).max(2f32.powi(-24)));
    reach[0].max(reach[1]).max(reach[2]).lt(LARGEST_HALF)
        & area(rounded).lt(area(child) * LOOSEST_HALVES)
}

/// Gives each inner node its id, or none if it is dissolved in its parent or is the root.
pub fn place(it: &Build, (shape, allows_updates): Form) {
    let (k, inner) = (it.k, it.thread());
    let (node, is_inner) =
        (it.node(it.capacity() + inner), inner.ne(0) & inner.lt(it.leaf_count()));
    let (is_kept, is_half) = (k.var(false), k.var(false));
    k.when(is_inner, || {
        let link = node.field(offset_of!(Node, link)).get();
        k.when(link.ne(0), || is_kept.set(is_box(it, link)));
        if !allows_updates {
            is_half.set(suits_halves(Bounds::from_dwords(&node.load::<6>())));
        }
    });
    let (is_kept, is_half) = (is_kept.get(), is_half.get());
    let [whole, half] = [!is_half, is_half].map(|it| (is_kept & it).ballot());
    let [whole_bytes, half_bytes] = [size_of::<Box32>(), size_of::<Box16>()].map(|it| it as u32);
    let used = whole.count_ones() * whole_bytes + half.count_ones() * half_bytes;
    let take = || {
        [it.state(offset_of!(State, box_bytes)).atomic(AtomicOp::Add, used.round_up(LINE_BYTES))]
    };
    let [taken] = k.choose(k.lane().eq(0) & used.ne(0), take, || [k.constant(0)]);
    let start = leaves_end(it, shape) + taken.uniform();
    let id = is_half.select(
        (start + whole.count_ones() * whole_bytes + half.count_below() * half_bytes) / 8
            + kind::BOX16,
        (start + whole.count_below() * whole_bytes) / 8 + kind::BOX32,
    );
    k.when(is_inner, || node.field(offset_of!(Node, id)).set(is_kept.select(id, NO_NODE)));
    pad(it, start + used);
}

/// Fills the rest of a line, so that no copy of the structure shows what its memory held before.
fn pad<'k>(it: &Build<'k>, end: Uint<'k>) {
    let k = it.k;
    k.when(k.lane().eq(0) & (end & (LINE_BYTES - 1)).ne(0), || {
        it.structure().plus(end).store(&[k.constant(0); size_of::<Box16>() / 4]);
    });
}

#[derive(Clone, Copy)]
struct Child<'k> {
    /// [`NO_NODE`] in an empty slot.
    node: Uint<'k>,
    id: Uint<'k>,
}

/// The nodes under `top`, once it and the nodes that are dissolved in it have given way to their children.
fn gather<'k>(it: &Build<'k>, top: Child<'k>) -> [Child<'k>; 4] {
    let k = it.k;
    let none = Child { node: k.constant(NO_NODE), id: k.constant(NO_NODE) };
    let mut slots = [top, none, none, none];
    for free in 1..4 {
        let (mut opened, mut at) = (none.node, none.node);
        for (index, slot) in (0..).zip(&slots[..free]) {
            let is_dissolved = slot.node.ne(NO_NODE) & slot.id.eq(NO_NODE);
            (opened, at) = (is_dissolved.select(slot.node, opened), is_dissolved.select(index, at));
        }
        let open = || {
            let [left, right] = it.children(opened - it.capacity()).load();
            let id = |node| it.node(node).field(offset_of!(Node, id)).get();
            [left, id(left), right, id(right)]
        };
        let [left, left_id, node, id] = k.choose(opened.ne(NO_NODE), open, || [none.node; 4]);
        for (index, slot) in (0..).zip(&mut slots[..free]) {
            let is_opened = at.eq(index);
            *slot = Child {
                node: is_opened.select(left, slot.node),
                id: is_opened.select(left_id, slot.id),
            };
        }
        slots[free] = Child { node, id };
    }
    slots
}

fn write_box<'k>(it: &Build<'k>, id: Uint<'k>, children: [Child<'k>; 4]) {
    let k = it.k;
    let bounds = children.map(|child| {
        let read = || it.node(child.node).load::<6>();
        k.choose(child.node.ne(NO_NODE), read, || Bounds::empty(k).dwords())
    });
    children.iter().for_each(|child| k.when(child.id.ne(NO_NODE), || it.set_parent(child.id, id)));
    let (place, bounds) = (it.in_structure(id), bounds.as_flattened());
    place.store(&children.map(|child| child.id));
    let halves = || {
        let half =
            |at: usize| bounds[at].as_float().to_half([Direction::Down, Direction::Up][at / 3 % 2]);
        let dwords: [_; 12] = from_fn(|at| half(2 * at) | half(2 * at + 1) << 16);
        place.field(offset_of!(Box16, bounds)).store(&dwords);
    };
    let whole =
        || place.field(offset_of!(Box32, bounds)).store(&[bounds, &[k.constant(0); 4]].concat());
    k.either((id & kind::MASK).eq(kind::BOX16), halves, whole);
}

fn write_header<'k>(it: &Build<'k>, shape: Shape, [leaves, leaves_end]: [Uint<'k>; 2]) {
    let (k, zero) = (it.k, it.k.constant(0));
    let nodes_end = leaves_end + it.state(offset_of!(State, box_bytes)).get();
    let instances = if shape == Shape::Instances { leaves } else { zero };
    let size = copy::compacted_size(nodes_end);
    let mut dwords = vec![zero; size_of::<Header>() / 4];
    let mut set = |field: usize, value| dwords[field / 4] = value;
    set(offset_of!(Header, parents), k.argument(offset_of!(Arguments, parents)));
    set(offset_of!(Header, opacity), k.argument(offset_of!(Arguments, opacity)));
    set(offset_of!(Header, nodes_end), nodes_end);
    set(offset_of!(Header, leaves), leaves);
    set(offset_of!(Header, instances), instances);
    set(offset_of!(Header, copied_size), size);
    let [low, high] = (copy::serialized_offset(instances).long() + size.long()).halves();
    set(offset_of!(Header, serialized_size), low);
    set(offset_of!(Header, serialized_size) + 4, high);
    it.structure().store(&dwords);
    it.set_parent(k.constant(ROOT), k.constant(NO_NODE));
}

pub fn write(it: &Build, shape: Shape) {
    let (k, inner, leaves) = (it.k, it.thread(), it.leaf_count());
    let (stored, end) = (stored_leaves(it, shape), leaves_end(it, shape));
    let (is_root, none) = (inner.eq(0), k.constant(NO_NODE));
    k.when(inner.lt(leaves.max(1)), || {
        let node = is_root.select(it.state(offset_of!(State, root)).get(), it.capacity() + inner);
        let read = || [node, it.node(node).field(offset_of!(Node, id)).get()];
        let [node, id] = k.choose(leaves.ne(0), read, || [none; 2]);
        k.when(is_root | id.ne(NO_NODE), || {
            // The root of the binary tree may be a leaf, which then is the one child of the structure's.
            let children = gather(it, Child { node, id: is_root.select(id, none) });
            write_box(it, is_root.select(ROOT, id), children);
        });
        k.when(is_root, || {
            write_header(it, shape, [stored, end]);
            pad(it, stored * shape.leaf_bytes() + LEAVES_OFFSET);
        });
    });
}
