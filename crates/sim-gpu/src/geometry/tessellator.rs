//! The fixed-function tessellator: levels in, points of the domain and primitives out.
//!
//! AMD does not publish its algorithm, so this follows the "Tessellation" chapter of the Vulkan
//! specification, and the order of primitives may differ from the chip's. Coordinates are fixed
//! point, which makes `1 - x` exact, as the rules of invariance ask.

use scoria_hw::regs::{TessPartition, TessTopology, TessType, VGT_TF_PARAM};

const ONE: u32 = 1 << 20;

/// One tessellated patch.
#[derive(Default)]
pub struct Mesh {
    points: Vec<[u32; 2]>,
    /// Indices of points: one, two or three for each primitive.
    pub indices: Vec<u32>,
}

/// A point of a chain along one side: its index, and how far along the side it is.
type Link = (u32, u32);

#[derive(Clone, Copy)]
pub struct Tessellator {
    pub parameters: VGT_TF_PARAM,
    pub max_level: f32,
}

impl Tessellator {
    /// How many outer and inner levels a patch has.
    pub fn level_counts(&self) -> (usize, usize) {
        match self.parameters.kind() {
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
        let spacing = self.parameters.partitioning();
        let outer_cuts: Vec<_> = outer.iter().map(|&level| self.divide(level, spacing)).collect();
        let mut inner_cuts: Vec<_> = inner.iter().map(|&l| self.divide(l, spacing)).collect();
        let is_whole = |cuts: &Vec<u32>| cuts.len() == 2;
        let undivided = outer_cuts.iter().chain(&inner_cuts).all(is_whole);
        // Any other division needs an interior, so an inner level of 1 counts as a little more.
        for cuts in inner_cuts.iter_mut().filter(|cuts| is_whole(cuts)) {
            *cuts = self.divide(1.0 + f32::EPSILON, spacing);
        }
        match self.parameters.kind() {
            TessType::ISOLINE => {
                mesh.isolines(&outer_cuts[0], &self.divide(outer[1], TessPartition::INTEGER));
            }
            TessType::TRIANGLE if undivided => mesh.whole(&[[0, 0], [ONE, 0], [0, ONE]]),
            TessType::TRIANGLE => mesh.triangle(&outer_cuts, &inner_cuts[0]),
            _ if undivided => mesh.whole(&[[0, 0], [ONE, 0], [ONE, ONE], [0, ONE]]),
            _ => mesh.quad(&outer_cuts, &inner_cuts[0], &inner_cuts[1]),
        }
        match self.parameters.topology() {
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
    fn divide(&self, level: f32, spacing: TessPartition) -> Vec<u32> {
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
        // The two short segments of a fractional level lie on either side of the middle.
        let long = f64::from(ONE) / f64::from(level);
        let half = segments as usize / 2;
        let mut cuts = vec![0; segments as usize + 1];
        for (index, cut) in cuts.iter_mut().enumerate().take(half) {
            *cut = (index as f64 * long).round() as u32;
        }
        if half > 0 {
            let middle = if segments % 2 == 1 { long } else { 0.0 };
            cuts[half] = ((f64::from(ONE) - middle) / 2.0).round() as u32;
        }
        for index in 0..=half {
            cuts[segments as usize - index] = ONE - cuts[index];
        }
        cuts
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

    fn isolines(&mut self, along: &[u32], across: &[u32]) {
        for &v in &across[..across.len() - 1] {
            let first = self.points.len() as u32;
            self.points.extend(along.iter().map(|&u| [u, v]));
            self.indices.extend((first + 1..self.points.len() as u32).flat_map(|i| [i - 1, i]));
        }
    }

    /// Adds a closed ring and returns its sides. `place` gives the point at a cut of a side.
    fn ring(&mut self, cuts: &[&[u32]], place: impl Fn(usize, u32) -> [u32; 2]) -> Vec<Vec<Link>> {
        let first = self.points.len() as u32;
        let sides = cuts.iter().enumerate().map(|(side, side_cuts)| {
            let (&end, rest) = side_cuts.split_last().expect("a side has two ends");
            let mut chain: Vec<_> =
                rest.iter().map(|&cut| (self.add(place(side, cut)), cut)).collect();
            let next = if side + 1 == cuts.len() { first } else { self.points.len() as u32 };
            chain.push((next, end));
            chain
        });
        sides.collect()
    }

    /// Fills the space between a side of one ring and the same side of the ring within.
    fn stitch(&mut self, mut outer: &[Link], mut inner: &[Link]) {
        loop {
            let advance_outer = match (outer, inner) {
                ([a, b, ..], [c, d, ..]) => a.1 + b.1 <= c.1 + d.1,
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

    fn triangle(&mut self, outer: &[Vec<u32>], inner: &[u32]) {
        // The sides are v = 0, w = 0 and u = 0. `off` is the coordinate that a side holds still.
        let place = |side: usize, along: u32, off: u32| match side {
            0 => [along, off],
            1 => [ONE - along - off, along],
            _ => [off, ONE - along - off],
        };
        let mut sides = self.ring(&[&outer[1], &outer[2], &outer[0]], |s, cut| place(s, cut, 0));
        for depth in 1..=(inner.len() - 1) / 2 {
            let cuts = &inner[depth..inner.len() - depth];
            let third = cuts[0] / 3;
            let within = if cuts.len() == 1 {
                vec![vec![(self.add([ONE / 3; 2]), ONE / 2)]; 3]
            } else {
                self.ring(&[cuts; 3], |side, cut| {
                    place(side, if cut == cuts[0] { 2 * third } else { cut - third }, 2 * third)
                })
            };
            sides.iter().zip(&within).for_each(|(outer, inner)| self.stitch(outer, inner));
            sides = within;
        }
        if sides[0].len() == 2 {
            self.indices.extend(sides.iter().map(|side| side[0].0));
        }
    }

    fn quad(&mut self, outer: &[Vec<u32>], along_u: &[u32], along_v: &[u32]) {
        let sides = self.ring(&[&outer[1], &outer[2], &outer[3], &outer[0]], |side, cut| {
            [[cut, 0], [ONE, cut], [ONE - cut, ONE], [0, ONE - cut]][side]
        });
        let (us, vs) = (&along_u[1..along_u.len() - 1], &along_v[1..along_v.len() - 1]);
        let first = self.points.len();
        self.points.extend(vs.iter().flat_map(|&v| us.iter().map(move |&u| [u, v])));
        let at = |column: usize, row: usize| (first + row * us.len() + column) as u32;
        let (right, bottom) = (us.len() - 1, vs.len() - 1);
        let within: [Vec<Link>; 4] = [
            (0..=right).map(|i| (at(i, 0), us[i])).collect(),
            (0..=bottom).map(|i| (at(right, i), vs[i])).collect(),
            (0..=right).map(|i| (at(right - i, bottom), us[i])).collect(),
            (0..=bottom).map(|i| (at(0, bottom - i), vs[i])).collect(),
        ];
        sides.iter().zip(&within).for_each(|(outer, inner)| self.stitch(outer, inner));
        for (x, y) in (0..bottom).flat_map(|y| (0..right).map(move |x| (x, y))) {
            let corners = [at(x, y), at(x + 1, y), at(x + 1, y + 1), at(x, y + 1)];
            // Diagonals point at the centre, so that the corners of concentric rings are joined.
            let falls = (2 * x < right) == (2 * y < bottom);
            let halves = if falls { [0, 1, 2, 0, 2, 3] } else { [0, 1, 3, 1, 2, 3] };
            self.indices.extend(halves.map(|corner| corners[corner]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tessellate(kind: TessType, spacing: TessPartition, levels: &[f32]) -> Mesh {
        let parameters = VGT_TF_PARAM::ZERO
            .with_kind(kind)
            .with_partitioning(spacing)
            .with_topology(TessTopology::TRIANGLE_CW);
        let mut mesh = Mesh::default();
        Tessellator { parameters, max_level: 64.0 }.run(levels, &mut mesh);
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
