//! The ray accelerator, its stack, and the status of sparse loads.

use std::sync::Arc;

use scoria_hw::chip::Generation;
use scoria_hw::descriptor::{BufferDescriptor, Select};
use scoria_hw::format::Format;
use scoria_sim_mem::{AddressSpace, Mapping, Pages, Permissions, Residence};

use super::*;

const NO_NODE: u32 = u32::MAX;
const FLIP_FACING: u64 = 1 << 57;
const CULL_BACK: u64 = 1 << 58;
const MISS: [f32; 4] = [f32::INFINITY, 1.0, 0.0, 0.0];

/// What a ray along z from `[x, y, 0]` gives for a node, whose kind and flags are in `pointer`.
fn intersect(card: Card, node: &[u32], pointer: u64, [x, y]: [f32; 2]) -> [u32; 4] {
    let source = "image_bvh64_intersect_ray v[0:3], v[4:15], s[4:7]";
    let mut bench = Bench::on(card, WaveSize::Wave32, source);
    bench.port.write(DATA, bytemuck::cast_slice(node)).unwrap();
    let wave = bench.group.wave_mut(0);
    wave.sgprs_mut()[4..8].copy_from_slice(&[0, 1 << 31, u32::MAX, 0x8180_03ff]);
    let pointer: [u32; 2] = bytemuck::cast(DATA / 8 + pointer);
    let ray = [10.0, x, y, 0.0, 0.0, 0.0, 1.0, f32::INFINITY, f32::INFINITY, 1.0].map(f32::to_bits);
    (4..).zip(pointer.into_iter().chain(ray)).for_each(|(at, it)| *wave.vgpr_mut(at) = splat(it));
    let bench = bench.run();
    [0, 1, 2, 3].map(|index| bench.vgpr(index)[0])
}

#[test]
fn boxes_that_are_hit_come_nearest_first() {
    let slab = |z: f32| [0.0, 0.0, z, 1.0, 1.0, z + 1.0].map(f32::to_bits);
    let bounds = [slab(7.0), slab(11.0), slab(2.0), slab(-3.0)].concat();
    let node = [&[8, 16, 24, 32], &bounds[..], &[0; 4]].concat();
    for card in [Card::NAVI21, Card::NAVI31] {
        // The ray lies in a plane of each box.
        assert_eq!(intersect(card, &node, 5, [0.0, 0.5]), [24, 8, NO_NODE, NO_NODE]);
        assert_eq!(intersect(card, &node, 5, [1.5, 0.5]), [NO_NODE; 4]);
    }
}

fn hit_square(card: Card, pointer: u64, at: [f32; 2]) -> [f32; 4] {
    let corners = [[0.0, 0.0, 2.0], [1.0, 0.0, 2.0], [0.0, 1.0, 2.0], [1.0, 1.0, 2.0f32]];
    let node = [bytemuck::cast_slice(&corners), &[0, 0, 0, 0x0209]].concat();
    intersect(card, &node, pointer, at).map(f32::from_bits)
}

#[test]
fn triangles_give_their_weights_and_share_an_edge_without_a_gap() {
    assert_eq!(hit_square(Card::NAVI21, 0, [0.25, 0.5]), [-2.0, -1.0, -0.25, -0.5]);
    assert_eq!(hit_square(Card::NAVI21, 1, [0.25, 0.5]), MISS);
    // The second triangle is rotated.
    assert_eq!(hit_square(Card::NAVI21, 1, [0.875, 0.75]), [-2.0, -1.0, -0.125, -0.25]);
    let hits = (0..2).filter(|&kind| hit_square(Card::NAVI21, kind, [0.5, 0.5]) != MISS);
    assert_eq!(hits.count(), 1);
}

#[test]
fn a_pointer_can_cull_and_flip() {
    assert_eq!(hit_square(Card::NAVI31, CULL_BACK, [0.25, 0.5]), MISS);
    assert_eq!(
        hit_square(Card::NAVI31, CULL_BACK | FLIP_FACING, [0.25, 0.5]),
        [2.0, 1.0, 0.25, 0.5]
    );
}

#[test]
fn a_stack_that_overflows_gives_no_node() {
    let step = |last: i32, result: u32| {
        format!(
            "v_mov_b32 v1, {last}; ds_bvh_stack_rtn_b32 v{result}, v0, v1, v[2:5]; s_waitcnt lgkmcnt(0);"
        )
    };
    let start = "v_lshlrev_b32 v0, 18, v0; v_mov_b32 v2, 8; v_mov_b32 v3, 16; v_mov_b32 v4, 24; v_mov_b32 v5, 32;";
    // Ten entries go into a ring of eight, and one comes out again.
    let pushes = step(-1, 6).repeat(3) + &step(24, 7);
    let pops = step(-2, 8).repeat(7) + &step(-2, 9) + &step(-2, 10) + &step(-2, 11);
    let bench =
        Bench::on(Card::NAVI31, WaveSize::Wave32, &(start.to_owned() + &pushes + &pops)).run();
    let nodes = [6, 7, 8, 9, 10, 11].map(|index| bench.vgpr(index)[31]);
    assert_eq!(nodes, [8, 32, 16, NO_NODE, NO_NODE, NO_NODE - 1]);
}

#[test]
fn a_load_from_no_memory_sets_its_status() {
    let source = "v_mov_b32 v2, 0; buffer_load_format_x v[1:2], v0, s[4:7], 0 idxen tfe";
    let mut bench = Bench::wave64(source);
    let (space, size) = (AddressSpace::default(), END - CODE);
    let pages = Pages::zeroed(size, Residence::PERMANENT).unwrap();
    space.map(Mapping { va: CODE, size, pages, offset: 0, permissions: Permissions::ALL }).unwrap();
    space.map_unbacked(END, 4096).unwrap();
    bench.port = Memory::new(Arc::new(space)).port();
    let format = Format::F32_UINT;
    let buffer =
        BufferDescriptor::typed(Generation::Gfx10_3, END - 40, 4, 20, format, Select::IDENTITY);
    bench.group.wave_mut(0).sgprs_mut()[4..8].copy_from_slice(&buffer.0);
    assert_eq!(bench.run().vgpr(2), lanes(|lane| (10..20).contains(&lane).into()));
}
