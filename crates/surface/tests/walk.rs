//! A walk agrees with the address of each element, and visits a tile in whole cache lines.

use scoria_hw::chip::Card;
use scoria_surface::{Description, Dimension, Layout, Region, Step, SwizzleMode, VECTOR_BYTES};

fn layouts() -> impl Iterator<Item = Layout> {
    use SwizzleMode::*;
    let shapes = [
        (Dimension::D2, [150, 90, 1], 2, 1, &[Linear, D4KX, D64KX, R64KX, Z64KX, D64K][..]),
        (Dimension::D2, [70, 70, 1], 1, 4, &[R64KX, Z64KX]),
        (Dimension::D3, [150, 36, 35], 1, 1, &[S4KX, S64KX]),
    ];
    shapes.into_iter().flat_map(|(dimension, extent, layers, samples, modes)| {
        let levels = if samples == 1 { 4 } else { 1 };
        modes.iter().flat_map(move |&mode| {
            [1, 2, 4, 8, 12, 16].into_iter().filter_map(move |element_bytes| {
                let pitch = None;
                Layout::new(&Description {
                    mode,
                    dimension,
                    element_bytes,
                    extent,
                    layers,
                    levels,
                    samples,
                    pitch,
                })
                .ok()
            })
        })
    })
}

#[test]
fn a_walk_pairs_each_element_with_its_place_in_memory() {
    for card in [Card::NAVI21, Card::NAVI31] {
        for layout in layouts() {
            let (image, swizzling) = (*layout.description(), card.swizzling());
            let pipe_xor = layout.pipe_xor_at(swizzling, 3 << 16) as u32;
            let Ok(levels) = layout.addressers(swizzling, pipe_xor) else { continue };
            let (walker, bytes) =
                (layout.walker(swizzling, pipe_xor).unwrap(), image.element_bytes as usize);
            for ((level, addresser), writes_image) in
                (0..).zip(&levels).flat_map(|it| [(it, false), (it, true)])
            {
                let mut end = image.extent.map(|size| (size >> level).max(1));
                end[2] *= image.layers;
                let origin = end.map(|end| end / 9);
                let extent = [0, 1, 2].map(|axis| end[axis] - origin[axis]);
                let [width, height, depth] = extent.map(|size| size as usize);
                let (pitches, sample) =
                    ([width * bytes, width * height * bytes], image.samples - 1);
                let mut found = vec![None; width * height * depth];
                walker.walk(
                    &Region { level, sample, origin, extent, pitches },
                    writes_image,
                    |step| {
                        let total = step.piece_bytes * step.distances.len();
                        assert!(
                            !step.is_in_tile
                                || (step.in_image % VECTOR_BYTES, total) == (0, VECTOR_BYTES)
                        );
                        for (distance, in_memory) in step.pieces() {
                            for at in (0..step.piece_bytes).step_by(bytes) {
                                assert_eq!(
                                    found[(in_memory + at) / bytes]
                                        .replace(step.in_image + distance + at),
                                    None
                                );
                            }
                        }
                    },
                );
                for (index, found) in found.into_iter().enumerate() {
                    let at = [index % width, index / width % height, index / width / height];
                    let [x, y, z] = [0, 1, 2].map(|axis| origin[axis] + at[axis] as u32);
                    let expected = addresser.offset(x, y, z, sample) as usize;
                    assert_eq!(
                        found,
                        Some(expected),
                        "{x}, {y}, {z} of level {level} in {image:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn whole_tiles_are_visited_a_cache_line_at_a_time() {
    const LINE: usize = 64;
    for card in [Card::NAVI21, Card::NAVI31] {
        for layout in layouts().filter(|layout| layout.description().samples == 1) {
            let Ok(walker) = layout.walker(card.swizzling(), 0) else { continue };
            let image = layout.description();
            let extent =
                if image.dimension == Dimension::D3 { [128, 32, 32] } else { [128, 64, 1] };
            let region = Region { level: 0, sample: 0, origin: [0; 3], extent, pitches: [0; 2] };
            let mut next = 0;
            walker.walk(
                &region,
                true,
                |Step { in_image: offset, piece_bytes, distances, .. }| {
                    assert!(offset == next || (offset | next).is_multiple_of(LINE), "{image:?}");
                    next = offset + piece_bytes * distances.len();
                },
            );
        }
    }
}
