//! The fixed-function tessellator: levels in, points of the domain and primitives out.
//!
//! Vulkan leaves the pattern open in places, but Direct3D 11 does not, and the chip serves both. The
//! CTS's `shader_object` cases expect that pattern too, and RADV passes them on silicon. So points
//! and diagonals are placed as by Microsoft's reference tessellator, which Mesa carries in
//! `gallium/auxiliary/tessellator`. The order of primitives may differ from the chip's. Coordinates
//! are fixed point, which makes `1 - x` exact, as the rules of invariance ask.

use scoria_hw::regs::{TessPartition, TessTopology, TessType};

const ONE: u32 = 1 << 20;

/// One tessellated patch.
#[derive(Default)]
pub struct Mesh {
    points: Vec<[u32; 2]>,
    /// Indices of points: one, two or three for each primitive.
    pub indices: Vec<u32>,
}

/// A side at the highest level has this many segments, and each has a slot of that number. At any
/// other level only some slots are filled, and one more in the middle if the count is odd.
const SLOTS: u32 = 64;
const MIDDLE: u32 = SLOTS / 2;

/// A point along a side, and the slot of the segment that starts there.
#[derive(Clone, Copy)]
struct Cut {
    along: u32,
    slot: u32,
}

/// The same, with the index of the point in place of its position.
type Link = (u32, u32);

/// How many slots of a half side are filled before this one, as the level rises. The corner's comes
/// first, and the rest like the marks of a ruler: the half, the quarters, the eighths.
fn turn_of(slot: u32) -> u32 {
    if slot == 0 { 0 } else { (MIDDLE + slot) >> (slot.trailing_zeros() + 1) }
}

#[derive(Clone, Copy)]
pub struct Tessellator {
    pub domain: TessType,
    pub spacing: TessPartition,
    pub topology: TessTopology,
    pub max_level: f32,
}

impl Tessellator {
    /// How many outer and inner levels a patch has.
    pub fn level_counts(&self) -> (usize, usize) {
        match self.domain {
            TessType::ISOLINE => (2, 0),
            TessType::TRIANGLE => (3, 1),
            _ => (4, 2),
        }
    }

    /// `levels` holds the outer levels, then the inner ones.
    pub fn run(&self, levels: &[f32], mesh: &mut Mesh) {
        mesh.points.clear();
        mesh.indices.clear();
        let (outer, inner) = levels.split_at(self.level_counts().0);
        if !outer.iter().all(|&level| level > 0.0) {
            return;
        }
        let spacing = self.spacing;
        let outer_cuts: Vec<_> = outer.iter().map(|&level| self.divide(level, spacing)).collect();
        let mut inner_cuts: Vec<_> = inner.iter().map(|&l| self.divide(l, spacing)).collect();
        let is_whole = |cuts: &Vec<Cut>| cuts.len() == 2;
        let undivided = outer_cuts.iter().chain(&inner_cuts).all(is_whole);
        // Any other division needs an interior, so an inner level of 1 counts as a little more.
        for cuts in inner_cuts.iter_mut().filter(|cuts| is_whole(cuts)) {
            *cuts = self.divide(1.0 + f32::EPSILON, spacing);
        }
        match self.domain {
            TessType::ISOLINE => {
                mesh.isolines(&outer_cuts[0], &self.divide(outer[1], TessPartition::INTEGER));
            }
            TessType::TRIANGLE if undivided => mesh.whole(&[[0, 0], [ONE, 0], [0, ONE]]),
            TessType::TRIANGLE => mesh.triangle(&outer_cuts, &inner_cuts[0]),
            // In the order that vkd3d-proton's tests find on real cards.
            _ if undivided => mesh.whole(&[[0, ONE], [0, 0], [ONE, 0], [ONE, ONE]]),
            _ => mesh.quad(&outer_cuts, &inner_cuts[0], &inner_cuts[1]),
        }
        match self.topology {
            TessTopology::POINT => {
                mesh.indices.clear();
                mesh.indices.extend(0..mesh.points.len() as u32);
            }
            TessTopology::TRIANGLE_CCW => {
                mesh.indices.as_chunks_mut::<3>().0.iter_mut().for_each(|t| t.swap(1, 2));
            }
            _ => {}
        }
    }

    /// The ends of the segments of a side, from 0 to `ONE` and symmetric about the middle.
    fn divide(&self, level: f32, spacing: TessPartition) -> Vec<Cut> {
        let max = self.max_level.min(64.0);
        let clamp = |low: f32, high: f32| level.max(low).min(high.max(low));
        let (level, segments) = match spacing {
            TessPartition::FRAC_ODD => {
                let level = clamp(1.0, max - 1.0);
                (level, level.ceil() as u32 | 1)
            }
            TessPartition::FRAC_EVEN => {
                let level = clamp(2.0, max);
                (level, (level.ceil() as u32).next_multiple_of(2))
            }
            _ => {
                let whole = clamp(1.0, max).ceil() as u32;
                let whole =
                    if spacing == TessPartition::POW2 { whole.next_power_of_two() } else { whole };
                (whole as f32, whole)
            }
        };
        // A fractional level lies between an even division into two segments fewer and one into
        // all. The newest segment of each half has no length in the first.
        let grown = 1.0 - (f64::from(segments) - f64::from(level)) / 2.0;
        let newest_length = grown / f64::from(segments);
        let other_length = newest_length + (1.0 - grown) / f64::from(segments.max(3) - 2);
        let half = segments / 2;
        let slots: Vec<u32> = (0..MIDDLE).filter(|&slot| turn_of(slot) < half).collect();
        let mut alongs = vec![0];
        let mut end = 0.0;
        for &slot in &slots {
            end += if turn_of(slot) + 1 == half { newest_length } else { other_length };
            alongs.push((end * f64::from(ONE)).round() as u32);
        }
        let is_odd = segments % 2 == 1;
        let mirrored = alongs.iter().rev().skip(usize::from(!is_odd)).map(|along| ONE - along);
        let slots = (slots.iter().copied())
            .chain(is_odd.then_some(MIDDLE))
            .chain(slots.iter().rev().map(|slot| SLOTS - slot))
            .chain([SLOTS]);
        let alongs = alongs.iter().copied().chain(mirrored);
        alongs.zip(slots).map(|(along, slot)| Cut { along, slot }).collect()
    }
}

/// Triangles are made clockwise: with u to the right and v down.
impl Mesh {
    pub fn point(&self, index: u32) -> [f32; 2] {
        self.points[index as usize].map(|coordinate| coordinate as f32 / ONE as f32)
    }

    fn add(&mut self, point: [u32; 2]) -> u32 {
        self.points.push(point);
        self.points.len() as u32 - 1
    }

    fn whole(&mut self, corners: &[[u32; 2]]) {
        self.points.extend(corners);
        self.indices.extend((2..corners.len() as u32).flat_map(|last| [0, last - 1, last]));
    }

    fn isolines(&mut self, along: &[Cut], across: &[Cut]) {
        for v in &across[..across.len() - 1] {
            let first = self.points.len() as u32;
            self.points.extend(along.iter().map(|u| [u.along, v.along]));
            self.indices.extend((first + 1..self.points.len() as u32).flat_map(|i| [i - 1, i]));
        }
    }

    /// Adds a closed ring and returns its sides. `place` gives the point at a cut of a side.
    fn ring(&mut self, cuts: &[&[Cut]], place: impl Fn(usize, u32) -> [u32; 2]) -> Vec<Vec<Link>> {
        let first = self.points.len() as u32;
        let sides = cuts.iter().enumerate().map(|(side, side_cuts)| {
            let (&end, rest) = side_cuts.split_last().expect("a side has two ends");
            let mut chain: Vec<_> =
                rest.iter().map(|cut| (self.add(place(side, cut.along)), cut.slot)).collect();
            let next = if side + 1 == cuts.len() { first } else { self.points.len() as u32 };
            chain.push((next, end.slot));
            chain
        });
        sides.collect()
    }

    /// Fills the space between a side of one ring and the same side of the ring within. Segments
    /// are taken in the order of their slots, and a tie's diagonal leans towards the middle.
    fn stitch(&mut self, mut outer: &[Link], mut inner: &[Link]) {
        loop {
            let advance_outer = match (outer, inner) {
                ([(_, a), _, ..], [(_, b), _, ..]) => a < b || a == b && *a > MIDDLE,
                ([_, _, ..], _) => true,
                (_, [_, _, ..]) => false,
                _ => return,
            };
            if advance_outer {
                self.indices.extend([outer[0].0, outer[1].0, inner[0].0]);
                outer = &outer[1..];
            } else {
                self.indices.extend([outer[0].0, inner[1].0, inner[0].0]);
                inner = &inner[1..];
            }
        }
    }

    fn triangle(&mut self, outer: &[Vec<Cut>], inner: &[Cut]) {
        // The sides are v = 0, w = 0 and u = 0. `off` is the coordinate that a side holds still.
        let place = |side: usize, along: u32, off: u32| match side {
            0 => [along, off],
            1 => [ONE - along - off, along],
            _ => [off, ONE - along - off],
        };
        let mut sides = self.ring(&[&outer[1], &outer[2], &outer[0]], |s, cut| place(s, cut, 0));
        for depth in 1..=(inner.len() - 1) / 2 {
            let cuts = &inner[depth..inner.len() - depth];
            let (start, third) = (cuts[0].along, cuts[0].along / 3);
            let within = if cuts.len() == 1 {
                vec![vec![(self.add([ONE / 3; 2]), MIDDLE)]; 3]
            } else {
                self.ring(&[cuts; 3], |side, cut| {
                    place(side, if cut == start { 2 * third } else { cut - third }, 2 * third)
                })
            };
            sides.iter().zip(&within).for_each(|(outer, inner)| self.stitch(outer, inner));
            sides = within;
        }
        if sides[0].len() == 2 {
            self.indices.extend(sides.iter().map(|side| side[0].0));
        }
    }

    fn quad(&mut self, outer: &[Vec<Cut>], us: &[Cut], vs: &[Cut]) {
        let mut sides = self.ring(&[&outer[1], &outer[2], &outer[3], &outer[0]], |side, cut| {
            [[cut, 0], [ONE, cut], [ONE - cut, ONE], [0, ONE - cut]][side]
        });
        let (width, height, first) = (us.len() - 1, vs.len() - 1, self.points.len());
        for v in &vs[1..height] {
            self.points.extend(us[1..width].iter().map(|u| [u.along, v.along]));
        }
        let at = |column: usize, row: usize| (first + (row - 1) * (width - 1) + column - 1) as u32;
        let rings = width.min(height) / 2;
        for ring in 1..=rings {
            let (right, bottom) = (width - ring, height - ring);
            let within: Vec<Vec<Link>> = vec![
                (ring..=right).map(|i| (at(i, ring), us[i].slot)).collect(),
                (ring..=bottom).map(|i| (at(right, i), vs[i].slot)).collect(),
                (ring..=right).map(|i| (at(width - i, bottom), us[i].slot)).collect(),
                (ring..=bottom).map(|i| (at(ring, height - i), vs[i].slot)).collect(),
            ];
            sides.iter().zip(&within).for_each(|(outer, inner)| self.stitch(outer, inner));
            sides = within;
        }
        // An odd count leaves a row or a column of cells within the last ring.
        let columns = rings..width - rings;
        for (x, y) in (rings..height - rings).flat_map(|y| columns.clone().map(move |x| (x, y))) {
            let corners = [at(x, y), at(x + 1, y), at(x + 1, y + 1), at(x, y + 1)];
            let rises = width > height || vs[y].slot == MIDDLE;
            let halves = if rises { [0, 1, 3, 1, 2, 3] } else { [0, 1, 2, 0, 2, 3] };
            self.indices.extend(halves.map(|corner| corners[corner]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tessellator(domain: TessType, spacing: TessPartition) -> Tessellator {
        Tessellator { domain, spacing, topology: TessTopology::TRIANGLE_CW, max_level: 64.0 }
    }

    fn tessellate(kind: TessType, spacing: TessPartition, levels: &[f32]) -> Mesh {
        let mut mesh = Mesh::default();
        tessellator(kind, spacing).run(levels, &mut mesh);
        mesh
    }

    /// Twice the area of each triangle.
    fn areas(mesh: &Mesh) -> impl Iterator<Item = i64> {
        mesh.indices.as_chunks::<3>().0.iter().map(|triangle| {
            let [a, b, c] = triangle.map(|i| mesh.points[i as usize].map(i64::from));
            (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
        })
    }

    #[test]
    fn triangles_tile_the_domain_with_one_winding() {
        let levels = [1.0, 1.5, 2.0, 3.0, 4.2, 7.0, 63.5];
        for spacing in [TessPartition::INTEGER, TessPartition::FRAC_ODD, TessPartition::FRAC_EVEN] {
            for (a, b) in levels.iter().flat_map(|&a| levels.map(|b| (a, b))) {
                for (kind, levels, halves) in [
                    (TessType::TRIANGLE, &[a, b, a, b][..], 1),
                    (TessType::QUAD, &[a, b, b, a, b, a], 2),
                ] {
                    let mesh = tessellate(kind, spacing, levels);
                    assert!(areas(&mesh).all(|area| area >= 0), "{kind:?} {spacing:?} {levels:?}");
                    assert_eq!(areas(&mesh).sum::<i64>(), halves * i64::from(ONE).pow(2));
                }
            }
        }
    }

    #[test]
    fn no_triangle_lies_within_one_ring_of_a_quad() {
        let mesh = tessellate(TessType::QUAD, TessPartition::INTEGER, &[6.0; 6]);
        let ring = |index: u32| {
            let [u, v] = mesh.points[index as usize];
            u.min(v).min(ONE - u).min(ONE - v)
        };
        assert!(
            mesh.indices.chunks(3).all(|t| ring(t[0]) != ring(t[1]) || ring(t[0]) != ring(t[2]))
        );
    }

    #[test]
    fn the_diagonals_of_an_odd_quad_turn_about_its_centre() {
        let diagonals = |level: f32| {
            let mesh = tessellate(TessType::QUAD, TessPartition::FRAC_ODD, &[level; 6]);
            let grid = |index: u32| mesh.point(index).map(|along| (along * level).round() as usize);
            let mut cells = vec![vec![' '; level as usize]; level as usize];
            for t in mesh.indices.chunks(3) {
                for ([a, b], [c, d]) in [0, 1, 2].map(|i| (grid(t[i]), grid(t[(i + 1) % 3]))) {
                    if a != c && b != d {
                        cells[b.min(d)][a.min(c)] = if (a < c) == (b < d) { '\\' } else { '/' };
                    }
                }
            }
            cells.iter().map(String::from_iter).collect::<Vec<_>>()
        };
        assert_eq!(diagonals(1.0), ["/"]);
        assert_eq!(diagonals(3.0), [r"\\/", r"///", r"/\\"]);
    }

    #[test]
    fn a_fractional_level_grows_its_newest_segments_from_nothing() {
        let cuts = |spacing, level| {
            let cuts = tessellator(TessType::QUAD, spacing).divide(level, spacing);
            cuts.iter().map(|cut| (cut.along * 24 + ONE / 2) / ONE).collect::<Vec<_>>()
        };
        assert_eq!(cuts(TessPartition::FRAC_ODD, 2.0), [0, 4, 20, 24]);
        assert_eq!(cuts(TessPartition::FRAC_EVEN, 3.0), [0, 9, 12, 15, 24]);
        assert_eq!(cuts(TessPartition::FRAC_EVEN, 5.0), [0, 5, 7, 12, 17, 19, 24]);
    }

    #[test]
    fn an_inner_level_of_one_adds_no_point_inside_a_fractional_odd_triangle() {
        let mesh = tessellate(TessType::TRIANGLE, TessPartition::FRAC_ODD, &[3.0, 5.0, 1.0, 1.0]);
        assert!(mesh.points.iter().all(|&[u, v]| u == 0 || v == 0 || u + v == ONE));
    }

    #[test]
    fn a_patch_with_an_outer_level_of_zero_or_nan_is_dropped() {
        for level in [0.0, f32::NAN] {
            let mesh = tessellate(TessType::TRIANGLE, TessPartition::INTEGER, &[2., level, 2., 2.]);
            assert!(mesh.indices.is_empty());
        }
    }
}
