//! Builds a binary tree over the leaves, and works out how best to make it four wide.
//!
//! The tree follows Benthin et al., "H-PLOC: Hierarchical Parallel Locally-Ordered Clustering" (2024).
//! Lanes climb the hierarchy that the sorted keys imply, and of two that meet, the later goes on. Where a
//! range has more clusters than half a wave, the wave merges mutual nearest neighbours until it has not.
//!
//! The collapse follows Ylitie et al., "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide
//! BVHs" (2017): each cluster knows the least area of boxes under it if it gets one, two or three slots of
//! a box above. Unlike theirs, a subtree takes every slot that it can, which bounds the number of boxes.
//!
//! Each cluster holds a token, at first its position. Of two that merge, the second gives its token to
//! the new inner node as its number. So numbers need no counter, and 0 is never one.

use std::array::from_fn;
use std::mem::offset_of;

use scoria_bvh_layout::NO_NODE;
use scoria_ir::AtomicOp;

use super::bounds::Bounds;
use super::language::{Bool, Float, Kernel, Long, Place, Uint};
use super::{Build, WAVE};
use crate::scratch::{Arguments, CLUSTER_DWORDS, Node, State};

/// The most clusters that a range keeps.
const KEPT: u32 = WAVE / 2;
const UNROLLED: u32 = 4;
const NEAREST_OFFSET: u32 = WAVE * 4 * CLUSTER_DWORDS as u32;
pub const SHARED_BYTES: u32 = NEAREST_OFFSET + WAVE * 4;

/// A [`Node::link`] has the number of its parent. Above that, for a parent that has 1, 2 and 3 slots, it has two
/// bits each: how many slots this node gets, less one. A node with one slot is a box, and has four to give.
pub const LINK_SHIFT: u32 = 26;

#[derive(Clone, Copy)]
struct Cluster<'k> {
    bounds: Bounds<'k>,
    /// Its root, or [`NO_NODE`] where there is no cluster.
    node: Uint<'k>,
    token: Uint<'k>,
    /// Up to 4.
    leaves: Uint<'k>,
    /// With 1, 2 and 3 slots, as far as it has the leaves for them.
    costs: [Float<'k>; 3],
}

impl<'k> Cluster<'k> {
    fn of_leaf(it: &Build<'k>, node: Uint<'k>, token: Uint<'k>) -> Self {
        let bounds = Bounds::from_dwords(&it.node(node).load::<6>());
        Cluster { bounds, node, token, leaves: it.k.constant(1), costs: [it.k.constant(0.0); 3] }
    }

    fn from_dwords(dwords: [Uint<'k>; CLUSTER_DWORDS]) -> Self {
        let [.., node, token, leaves, one, two, three] = dwords;
        let costs = [one, two, three].map(Uint::as_float);
        Cluster { bounds: Bounds::from_dwords(&dwords), node, token, leaves, costs }
    }

    fn dwords(self) -> [Uint<'k>; CLUSTER_DWORDS] {
        let ([a, b, c, d, e, f], [one, two, three]) =
            (self.bounds.dwords(), self.costs.map(Float::bits));
        [a, b, c, d, e, f, self.node, self.token, self.leaves, one, two, three]
    }

    fn load(array: Place<'k>, index: Uint<'k>) -> Self {
        Cluster::from_dwords(array.element::<[u32; CLUSTER_DWORDS]>(index).load())
    }

    fn store(self, array: Place<'k>, index: Uint<'k>) {
        array.element::<[u32; CLUSTER_DWORDS]>(index).store(&self.dwords());
    }

    /// The cheapest way to share `slots` with `other`: its cost, and each one's slots less one. Where the two lack
    /// the leaves, they share what they can use.
    fn share(self, other: Self, slots: u32) -> (Float<'k>, [Uint<'k>; 2]) {
        let k = self.node.kernel();
        let (mut least, mut best) =
            (k.constant(0.0), [self.leaves - 1, other.leaves - 1].map(|it| it.min(2)));
        let mut is_found = k.constant(false);
        for own in 1..slots {
            let cost = self.costs[own as usize - 1] + other.costs[(slots - own) as usize - 1];
            let fits = self.leaves.ge(own) & other.leaves.ge(slots - own);
            // A cost may be NaN, so it only decides among ways that fit.
            let is_better = fits & (!is_found | cost.lt(least));
            least = is_better.select(cost, least);
            best = from_fn(|side| is_better.select([own, slots - own][side] - 1, best[side]));
            is_found = is_found | fits;
        }
        (least, best)
    }

    /// Makes the inner node over the two.
    fn join(self, other: Self, it: &Build<'k>) -> Self {
        let [(four, of_four), (two, of_two), (three, of_three)] =
            [4, 2, 3].map(|slots| self.share(other, slots));
        it.children(other.token).store(&[self.node, other.node]);
        for (side, child) in [self, other].into_iter().enumerate() {
            let slots = of_four[side] | of_two[side] << 2 | of_three[side] << 4;
            it.node(child.node)
                .field(offset_of!(Node, link))
                .set(other.token | slots << LINK_SHIFT);
        }
        let (bounds, node) = (self.bounds.union(other.bounds), it.capacity() + other.token);
        it.node(node).store(&bounds.dwords());
        let leaves = (self.leaves + other.leaves).min(4);
        Cluster {
            bounds,
            node,
            token: self.token,
            leaves,
            costs: [bounds.area() + four, two, three],
        }
    }
}

/// Puts the clusters that are present side by side in shared memory, and counts them.
fn pack<'k>(cluster: Cluster<'k>, is_present: Bool<'k>) -> Uint<'k> {
    let (k, present) = (is_present.kernel(), is_present.ballot());
    k.share();
    k.when(is_present, || cluster.store(k.shared(0), present.count_below()));
    k.share();
    present.count_ones()
}

/// The lane of the cluster whose union with this lane's is smallest.
///
/// All lanes rank pairs alike, so the best pair of all is mutual. Ties go to close pairs and then to
/// those that start in an even lane, so that equal boxes halve in each round.
fn nearest<'k>(k: &'k Kernel, own: Bounds<'k>, count: Uint<'k>, radius: Uint<'k>) -> Uint<'k> {
    let (lane, best) = (k.lane(), k.var(u32::MAX));
    let offers = |lane| k.shared(NEAREST_OFFSET).element::<u32>(lane);
    offers(lane).set(u32::MAX);
    k.share();
    k.count((1, count.min(radius + 1)), UNROLLED, |first| {
        let others: [_; UNROLLED as usize] = from_fn(|step| {
            let distance = first + step as u32;
            let other = (lane + distance) & (WAVE - 1);
            (distance, other, k.shared(0).element::<[u32; CLUSTER_DWORDS]>(other).load::<8>())
        });
        for (distance, other, dwords) in others {
            let area = own.union(Bounds::from_dwords(&dwords)).area();
            let rank = (area.bits() << 1) & !0xff | distance << 2 | (lane & 1) << 1;
            let rank = (lane + distance).lt(count).select(rank, u32::MAX);
            offers(other).atomic(AtomicOp::UMin, rank);
            best.set(best.get().min(rank | 1));
        }
    });
    k.share();
    let best = best.get().min(offers(lane).get());
    let distance = (best >> 2) & 63;
    (best & 1).ne(0).select(lane + distance, lane - distance) & (WAVE - 1)
}

/// Merges the `count` clusters in shared memory until there are at most `target`, and gives their number.
fn reduce<'k>(it: &Build<'k>, count: Uint<'k>, target: Uint<'k>, radius: Uint<'k>) -> Uint<'k> {
    let (k, lane, left) = (it.k, it.k.lane(), it.k.var(count));
    k.repeat(|| {
        let count = left.get();
        k.leave_if(target.ge(count));
        let own = Cluster::load(k.shared(0), lane);
        let partner = nearest(k, own.bounds, count, radius);
        let is_mutual = partner.shuffle(partner).eq(lane) & lane.lt(count);
        let joined = || own.join(Cluster::load(k.shared(0), partner), it).dwords();
        let next = k.choose(is_mutual & lane.lt(partner), joined, || own.dwords());
        left.set(pack(
            Cluster::from_dwords(next),
            lane.lt(count) & !(is_mutual & partner.lt(lane)),
        ));
    });
    left.get()
}

/// The one cluster in shared memory is the whole tree.
fn set_root(it: &Build) {
    it.k.when(it.k.lane().eq(0), || {
        let root = Cluster::load(it.k.shared(0), it.k.constant(0)).node;
        it.node(root).field(offset_of!(Node, link)).set(0);
        it.state(offset_of!(State, root)).set(root);
    });
}

/// For at most a wave of leaves, in any order. Each looks at all the others.
pub fn in_one_wave(it: &Build) {
    let (k, leaves) = (it.k, it.leaf_count());
    k.when(leaves.ne(0), || {
        let own = Cluster::of_leaf(it, k.lane().min(leaves - 1), k.lane());
        reduce(it, pack(own, k.lane().lt(leaves)), k.constant(1), k.constant(WAVE - 1));
        set_root(it);
    });
}

/// Merges the clusters of the leaves from `first` to `last`, whose second part starts at `middle`. Each part
/// has its clusters at its start.
fn merge_range<'k>(it: &Build<'k>, [first, middle, last]: [Uint<'k>; 3], leaves: Uint<'k>) {
    let (k, clusters) = (it.k, it.array(offset_of!(Arguments, clusters)).coherent());
    let is_second = k.lane().ge(KEPT);
    let (start, end) = (is_second.select(middle, first), is_second.select(last + 1, middle));
    let position = start + (k.lane() & (KEPT - 1));
    let own = Cluster::load(clusters, position.min(end - 1));
    let is_root = (last - first + 1).eq(leaves);
    let count = pack(own, position.lt(end) & own.node.ne(NO_NODE));
    let count = reduce(
        it,
        count,
        is_root.select::<u32>(1, KEPT),
        k.argument(offset_of!(Arguments, radius)),
    );
    let keep = || {
        k.when(!is_second, || {
            let own = Cluster::load(k.shared(0), k.lane());
            let node = k.lane().lt(count).select(own.node, NO_NODE);
            Cluster { node, ..own }.store(clusters, first + k.lane());
        })
    };
    k.either(is_root, || set_root(it), keep);
}

/// One lane for each sorted leaf.
pub fn along_curve<'k>(it: &Build<'k>) {
    let (k, leaves, position) = (it.k, it.leaf_count(), it.thread());
    let pair = |at| it.array(offset_of!(Arguments, keys)).read_only().element::<[u32; 2]>(at);
    k.when(position.lt(leaves), || {
        let clusters = it.array(offset_of!(Arguments, clusters)).coherent();
        Cluster::of_leaf(it, pair(position).field(4).get(), position).store(clusters, position);
    });
    // How much the leaves on both sides of a gap differ. Their positions tell equal keys apart.
    let difference = |gap: Uint<'k>| -> Long<'k> {
        let [before, after] = [gap, gap + 1].map(|at| pair(at.min(leaves - 1)).get());
        (gap ^ (gap + 1)).join(before ^ after)
    };
    let (first, middle, last) = (k.var(position), k.var(position), k.var(position));
    let is_climbing = k.var(position.lt(leaves));
    k.repeat(|| {
        k.leave_if(!is_climbing.get().any());
        k.fence();
        k.when(is_climbing.get() & leaves.ne(1), || {
            let (start, end) = (first.get(), last.get());
            let is_left =
                start.eq(0) | (end + 1).ne(leaves) & difference(end).lt(difference(start - 1));
            let gap = is_left.select(end, start - 1);
            let meeting = it.array(offset_of!(Arguments, meetings)).element::<u32>(gap);
            let other = meeting.atomic(AtomicOp::Exchange, is_left.select(start, end));
            is_climbing.set(other.ne(NO_NODE));
            first.set(is_left.select(start, other));
            middle.set(gap + 1);
            last.set(is_left.select(other, end));
        });
        k.fence();
        let length = last.get() - first.get() + 1;
        let due = k.var((is_climbing.get() & (length.ge(KEPT + 1) | length.eq(leaves))).ballot());
        k.repeat(|| {
            let lanes = due.get();
            k.leave_if(lanes.eq(0));
            merge_range(
                it,
                [first, middle, last].map(|it| it.get().in_lane(lanes.lowest_one())),
                leaves,
            );
            due.set(lanes & (lanes - 1));
        });
        is_climbing.set(is_climbing.get() & length.ne(leaves));
    });
}
