//! An update: the tree keeps its shape, and the leaves and the bounds are made anew.
//!
//! A lane writes its leaf, and then its bounds into its parent. The last to arrive at a box goes on with that.

use std::mem::offset_of;

use scoria_bvh_layout::{self as layout, Box32, GEOMETRY_INDEX_MASK, Header, NO_NODE};
use scoria_ir::AtomicOp;

use super::bounds::Bounds;
use super::input::Primitive;
use super::{Build, leaf_id, leaves};
use crate::Shape;

pub fn refit(it: &Build, shape: Shape) {
    let (k, index) = (it.k, it.thread());
    let header = |field| it.structure().field(field).read_only().get();
    let parent_of = |id| it.parent_of(id, header(offset_of!(Header, parents))).read_only().get();
    k.when(index.lt(header(offset_of!(Header, leaves))), || {
        let id = leaf_id(shape, index);
        let primitive = if shape == Shape::Instances {
            Primitive::find(it, index)
        } else {
            let [geometry, index] =
                it.in_structure(id).field(offset_of!(layout::Aabb, geometry)).load();
            Primitive::new(it, geometry & GEOMETRY_INDEX_MASK, index)
        };
        let leaf = leaves::leaf(primitive, k.constant(true), (shape, true));
        it.in_structure(id).store(&leaf.dwords);
        // The APIs forbid a leaf to become inactive, but a ray must not follow a null instance.
        let bounds =
            leaf.bounds.or_else(!leaf.is_active, Bounds::empty(k)).dwords().map(|it| k.var(it));
        let child = k.var(id);
        k.repeat(|| {
            let parent = parent_of(child.get());
            k.leave_if(parent.eq(NO_NODE));
            let node = it.in_structure(parent);
            let (mut slot, mut count) = (k.constant(0), k.constant(0));
            for (index, id) in (0..).zip(node.read_only().load::<4>()) {
                (slot, count) =
                    (id.eq(child.get()).select(index, slot), count + id.ne(NO_NODE).uint());
            }
            let all = node.field(offset_of!(Box32, bounds)).coherent();
            all.element::<layout::Bounds>(slot).store(&bounds.map(|it| it.get()));
            k.fence();
            let arrivals = node.field(offset_of!(Box32, arrivals)).coherent();
            k.leave_if((arrivals.atomic(AtomicOp::Add, 1) + 1).ne(count));
            k.fence();
            arrivals.set(0);
            let union = all.load::<24>().chunks(6).map(Bounds::from_dwords).reduce(Bounds::union);
            bounds
                .iter()
                .zip(union.expect("there are four").dwords())
                .for_each(|(to, it)| to.set(it));
            child.set(parent);
        });
    });
}
