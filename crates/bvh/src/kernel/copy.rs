//! Copies of a structure. Each moves the table of parents up to the last node, and so compacts it.

use std::array::from_fn;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use scoria_bvh_layout::{Header, Instance, LEAVES_OFFSET};

use super::WAVE;
use super::language::{Kernel, Place, Uint};
use super::leaves::instance_base;
use crate::Compatibility;

/// What a lane moves at once.
const PIECE_BYTES: u32 = 16;
/// About as many as the largest chip holds. Each goes round until all is copied.
const MOST_WAVES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Clone,
    Serialize,
    Deserialize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Arguments {
    pub to: u64,
    pub from: u64,
    pub waves: u32,
    pub unused: u32,
    pub compatibility: Compatibility,
}

impl Arguments {
    pub fn new(to: u64, from: u64, size: u64) -> Arguments {
        let waves = size.div_ceil((WAVE * PIECE_BYTES).into()).clamp(1, MOST_WAVES) as u32;
        Arguments { to, from, waves, ..Zeroable::zeroed() }
    }
}

/// What serialised data starts with. The address of each instance's bottom level follows, and then the structure.
#[repr(C)]
struct Prefix {
    compatibility: Compatibility,
    serialized_size: u64,
    copied_size: u64,
    instances: u64,
}

pub fn compacted_size(nodes_end: Uint) -> Uint {
    (nodes_end + nodes_end / 16).round_up(PIECE_BYTES)
}

/// Where the structure is in serialised data.
pub fn serialized_offset(instances: Uint) -> Uint {
    (instances * 8 + size_of::<Prefix>() as u32).round_up(PIECE_BYTES)
}

fn write_prefix<'k>(k: &'k Kernel, prefix: Place<'k>, header: Place<'k>) {
    let uuids: [_; 8] = from_fn(|at| k.argument(offset_of!(Arguments, compatibility) + 4 * at));
    prefix.field(offset_of!(Prefix, compatibility)).store(&uuids);
    for (to, from) in [
        (offset_of!(Prefix, serialized_size), offset_of!(Header, serialized_size)),
        (offset_of!(Prefix, copied_size), offset_of!(Header, copied_size)),
        (offset_of!(Prefix, instances), offset_of!(Header, instances)),
    ] {
        prefix.field(to).store(&header.field(from).load::<2>());
    }
}

pub fn copy<'k>(k: &'k Kernel, direction: Direction) {
    let given_to = k.long_argument(offset_of!(Arguments, to));
    let given_from = k.long_argument(offset_of!(Arguments, from));
    let (serialized, count) = match direction {
        Direction::Deserialize => (given_from, offset_of!(Prefix, instances)),
        _ => (given_to, offset_of!(Header, instances)),
    };
    // Serialised data is read as by a transfer, before which no barrier invalidates the scalar cache.
    let readable = |place: Place<'k>| {
        if direction == Direction::Deserialize { place } else { place.read_only() }
    };
    let instances = readable(given_from.place()).field(count).get();
    let [to, from] = [(given_to, Direction::Serialize), (given_from, Direction::Deserialize)].map(
        |(address, with_prefix)| match direction == with_prefix {
            true => (address + serialized_offset(instances).long()).place(),
            false => address.place(),
        },
    );
    let from = readable(from);
    let [parents, nodes_end] =
        [offset_of!(Header, parents), offset_of!(Header, nodes_end)].map(|it| from.field(it).get());
    let thread = k.wave() * WAVE + k.lane();
    if direction == Direction::Serialize {
        k.when(thread.eq(0), || write_prefix(k, serialized.place(), from));
    }
    let threads = k.argument(offset_of!(Arguments, waves)) * WAVE;
    k.count((thread, compacted_size(nodes_end) / PIECE_BYTES), threads, |piece| {
        let offset = piece * PIECE_BYTES;
        let mut dwords = from
            .plus(offset.lt(nodes_end).select(offset, offset - nodes_end + parents))
            .load::<4>();
        const _: () = assert!(offset_of!(Header, parents) == 0);
        dwords[0] = offset.eq(0).select(nodes_end, dwords[0]);

        let among_leaves = offset - LEAVES_OFFSET;
        let instance = among_leaves / size_of::<Instance>() as u32;
        let has = |field: usize| {
            let within = among_leaves & (size_of::<Instance>() as u32 - 1);
            instance.lt(instances) & within.eq(field as u32 / PIECE_BYTES * PIECE_BYTES)
        };
        // The base starts a piece that ends with the flags, and the address ends one.
        let (has_base, has_address) =
            (has(offset_of!(Instance, base)), has(offset_of!(Instance, address)));
        let listed = serialized.place().field(size_of::<Prefix>()).element::<u64>(instance);
        match direction {
            Direction::Clone => {}
            Direction::Serialize => k.when(has_address, || listed.store(&dwords[2..])),
            Direction::Deserialize => {
                let [a, b, c, flags] = dwords;
                let relocated = || {
                    let address = listed.get_long();
                    let ([e, f], [g, h]) =
                        (instance_base(address, flags).halves(), address.halves());
                    from_fn(|at| has_base.select([e, f, c, flags][at], [a, b, g, h][at]))
                };
                dwords = k.choose(has_base | has_address, relocated, || dwords);
            }
        }
        to.plus(offset).store(&dwords);
    });
}
