//! Set-up: from a primitive in clip space to shapes on the screen. This is face culling, polygon
//! modes, and the widening of points and lines.

use scoria_sim_lanes::{Lanes, ballot, splat, vectorised};
use smallvec::SmallVec;

use super::bias::DepthBias;
use super::clip::{ClipVertex, Clipper};
use super::shape::{Edge, Estimate, Face, Plane, Point, Rect, SUBPIXELS, Shape, cross};
use super::stipple::{Pattern, Stroke};
use super::viewport::{Projected, Viewport};
use super::{Kind, Vertex, recorded};

pub struct Setup {
    pub(super) clipper: Clipper,
    pub(super) front_is_clockwise: bool,
    /// Front, then back.
    pub(super) sides: [Side; 2],
    pub(super) biases_points_and_lines: bool,
    pub(super) last_vertex_provokes: bool,
    /// The provoking vertex chooses a layer.
    pub(super) takes_layers: bool,
    /// It chooses among these too, if there are several.
    pub(super) viewports: Vec<Viewport>,
    /// In subpixels, as are the three fields below.
    pub(super) point_radius: [i64; 2],
    /// `None` unless each vertex has a size of its own.
    pub(super) point_radius_limits: Option<[f32; 2]>,
    pub(super) line_radius: i64,
    /// How far into a pixel its first and its last sample may lie.
    pub(super) sample_range: [i64; 2],
    pub(super) perpendicular_ends: bool,
    pub(super) estimate: Option<Estimate>,
    /// A triangle with no area covers the pixels that it touches.
    pub(super) draws_degenerates: bool,
    pub(super) edge_rules: EdgeRules,
    pub(super) stipple: Option<Pattern>,
    pub(super) bias: DepthBias,
}

/// What becomes of the triangles that face one way.
#[derive(Clone, Copy)]
pub struct Side {
    pub is_culled: bool,
    pub is_biased: bool,
    pub fill: Fill,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Points,
    Lines,
    Solid,
}

/// Which edges own the samples that are on them, as [`Edge::new`] takes it.
pub struct EdgeRules {
    pub triangle: u32,
    pub point: u32,
    pub rectangle: u32,
}

/// The vertices of a wave, on the screen. Most triangles need no clipping, and are set up from these.
pub struct ProjectedWave {
    at: [Lanes<i32>; 2],
    z: Lanes<f64>,
    inverse_w: Lanes<f64>,
    /// The vertices that lie outside some plane, or are not finite.
    doubtful: u64,
}

/// One primitive on its way through set-up.
struct Primitive<'a> {
    setup: &'a Setup,
    viewport: &'a Viewport,
    /// The w of the original vertices.
    w: [f64; 3],
    face: Face,
    /// The stipple of the next shape.
    stroke: Option<Box<Stroke>>,
    shapes: &'a mut Vec<Shape>,
}

impl Setup {
    /// The vertex of a primitive that gives it its flat attributes, layer and viewport.
    pub fn provoking_vertex(&self, kind: Kind) -> usize {
        if self.last_vertex_provokes { kind.vertices() - 1 } else { 0 }
    }

    /// Appends a primitive's shapes. Returns how many primitives left the clipper.
    pub fn add(
        &self,
        kind: Kind,
        vertices: [&Vertex; 3],
        attributes: u32,
        shapes: &mut Vec<Shape>,
    ) -> usize {
        let mut corners = [self.clipper.vertex(vertices[0], 0); 3];
        for index in 1..kind.vertices() {
            corners[index] = self.clipper.vertex(vertices[index], index);
        }
        if kind != Kind::Rectangle && self.clipper.rejects(&corners[..kind.vertices()]) {
            return 0;
        }
        let provoking = vertices[self.provoking_vertex(kind)];
        let viewport = usize::from(provoking.viewport) % self.viewports.len();
        let layer = if self.takes_layers { provoking.layer } else { 0 };
        let mut primitive = Primitive {
            setup: self,
            viewport: &self.viewports[viewport],
            w: [corners[0].position[3], corners[1].position[3], corners[2].position[3]],
            face: Face { viewport: viewport as u8, layer, attributes, ..Face::default() },
            stroke: None,
            shapes,
        };
        match kind {
            Kind::Point => primitive.point(&corners[0], vertices[0].point_size, true, None),
            Kind::Line => primitive.line([corners[0], corners[1]], None),
            Kind::Rectangle => primitive.rectangle(&corners),
            Kind::Triangle => return primitive.triangle(&corners, vertices),
        }
        1
    }

    /// Projects a wave's positions, unless primitives depend on more of their vertices than those.
    #[inline]
    pub fn project(&self, positions: &[Lanes; 4]) -> Option<ProjectedWave> {
        let has_indices = self.viewports.len() > 1 || self.takes_layers;
        let is_solid = self.sides.iter().all(|side| side.fill == Fill::Solid);
        let is_plain = !has_indices && is_solid && !self.clipper.has_distances();
        is_plain.then(|| project_wave(self, positions))
    }

    /// [`Setup::add`] for a triangle with these vertices of these waves, if it needs no clipping.
    #[inline(always)]
    pub fn add_unclipped(
        &self,
        corners: [(&ProjectedWave, usize); 3],
        attributes: u32,
        shapes: &mut Vec<Shape>,
    ) -> Option<usize> {
        if corners.iter().any(|(wave, lane)| wave.doubtful >> lane & 1 != 0) {
            return None;
        }
        let corner = |index: usize, weights| {
            let (wave, lane) = (corners[index].0, corners[index].1 % 64);
            let at = [wave.at[0][lane].into(), wave.at[1][lane].into()];
            Projected {
                at,
                z: wave.z[lane],
                inverse_w: wave.inverse_w[lane],
                weights,
                linear: weights,
            }
        };
        let corners = [corner(0, [0.0, 0.0]), corner(1, [1.0, 0.0]), corner(2, [0.0, 1.0])];
        let face = Face { attributes, ..Face::default() };
        let mut primitive = Primitive {
            setup: self,
            viewport: &self.viewports[0],
            w: [1.0; 3],
            face,
            stroke: None,
            shapes,
        };
        if let Some(bias) = primitive.orient(&corners) {
            let outline = [corners[0].at, corners[1].at, corners[2].at];
            primitive.shape(&outline, self.edge_rules.triangle, &corners, bias);
        }
        Some(1)
    }
}

vectorised!(
    fn project_wave(setup: &Setup, positions: &[Lanes; 4]) -> ProjectedWave {
        let ([x, y, z, w], viewport) =
            (positions.each_ref().map(Lanes::floats), &setup.viewports[0]);
        let position =
            |lane: usize| [x[lane].into(), y[lane].into(), z[lane].into(), w[lane].into()];
        let doubtful = ballot(|lane| !setup.clipper.surely_keeps(position(lane)));
        let mut wave =
            ProjectedWave { at: [splat(0); 2], z: splat(0.0), inverse_w: splat(0.0), doubtful };
        let mut project_all = {
            #[inline(always)]
            |is_recorded| {
                for lane in 0..64 {
                    ([wave.at[0][lane], wave.at[1][lane]], wave.z[lane], wave.inverse_w[lane]) =
                        viewport.project_as(is_recorded, position(lane));
                }
            }
        };
        if viewport.is_recorded {
            project_all(true)
        } else {
            project_all(false)
        }
        wave
    }
);

impl Primitive<'_> {
    #[inline(always)]
    fn project(&self, vertex: &ClipVertex) -> Projected {
        let ((at, z, inverse_w), w) = (self.viewport.project(vertex.position), vertex.position[3]);
        Projected {
            at: at.map(i64::from),
            z,
            inverse_w,
            weights: vertex.weights,
            linear: [vertex.weights[0] * self.w[1] / w, vertex.weights[1] * self.w[2] / w],
        }
    }

    /// Adds the shape with this convex outline, whose planes pass through `basis`.
    #[inline(always)]
    fn shape<const N: usize>(
        &mut self,
        outline: &[Point; N],
        rule: u32,
        basis: &[Projected; 3],
        bias: f64,
    ) {
        let (mut bounds, stroke) =
            (Rect::around(outline, self.setup.sample_range), self.stroke.take());
        bounds = bounds.intersect(self.viewport.scissor);
        let area = cross(outline[0], outline[1], outline[2]);
        if area == 0 || bounds.is_empty() {
            if N == 3 && self.setup.draws_degenerates && !bounds.is_empty() {
                return self.degenerate(basis, bounds);
            }
            // A stippled line moves the pattern on even where it is not seen.
            let Some(_) = stroke else { return };
            bounds = Rect::default();
        }
        let mut edges = [Edge::default(); 4];
        for (index, edge) in edges.iter_mut().enumerate().take(outline.len()) {
            let (from, to) = (outline[index], outline[(index + 1) % outline.len()]);
            *edge = if area > 0 { Edge::new(from, to, rule) } else { Edge::new(to, from, rule) };
        }
        if let Some(estimate) = self.setup.estimate {
            edges = edges.map(|edge| edge.estimated(estimate));
        }
        // `array::map` is not inlined here, and its results would go through memory.
        let [a, b, c] = basis;
        let exact = Plane::fitter([a.at, b.at, c.at]);
        let rough = self.viewport.is_recorded.then(
            #[inline(always)]
            || recorded::fitter(basis),
        );
        let fit = {
            #[inline(always)]
            |values| match &rough {
                Some(rough) => rough(values),
                None => exact(values),
            }
        };
        let over_w = |i: usize| {
            [a.weights[i] * a.inverse_w, b.weights[i] * b.inverse_w, c.weights[i] * c.inverse_w]
        };
        let linear = |i: usize| [a.linear[i], b.linear[i], c.linear[i]];
        self.shapes.push(Shape {
            edges,
            bounds,
            z: exact([a.z + bias, b.z + bias, c.z + bias]),
            inverse_w: fit([a.inverse_w, b.inverse_w, c.inverse_w]),
            perspective: [fit(over_w(0)), fit(over_w(1))],
            linear: [fit(linear(0)), fit(linear(1))],
            face: self.face,
            stroke,
        });
    }

    /// A triangle whose corners are in line. It has its provoking vertex's values everywhere.
    #[cold]
    fn degenerate(&mut self, corners: &[Projected; 3], bounds: Rect) {
        let mut edges = [Edge::default(); 4];
        let (from, others) = (corners[0].at, [corners[1].at, corners[2].at]);
        if let Some(to) = others.into_iter().find(|&to| to != from) {
            for (edge, [from, to]) in edges.iter_mut().zip([[from, to], [to, from]]) {
                *edge = Edge::new(from, to, u32::MAX).estimated(Estimate::Over);
            }
        }
        let vertex = corners[self.setup.provoking_vertex(Kind::Triangle)];
        self.shapes.push(Shape {
            edges,
            bounds,
            z: Plane::constant(vertex.z),
            inverse_w: Plane::constant(vertex.inverse_w),
            perspective: vertex.weights.map(|weight| Plane::constant(weight * vertex.inverse_w)),
            linear: vertex.linear.map(Plane::constant),
            face: self.face,
            stroke: None,
        });
    }

    /// Finds which way a triangle faces. Gives its depth bias, unless it is culled.
    #[inline(always)]
    fn orient(&mut self, corners: &[Projected; 3]) -> Option<f64> {
        let area = cross(corners[0].at, corners[1].at, corners[2].at);
        self.face.is_back = (area > 0) != self.setup.front_is_clockwise
            || area == 0 && self.setup.draws_degenerates;
        let Side { is_culled, is_biased, .. } = self.setup.sides[usize::from(self.face.is_back)];
        match (is_culled, is_biased && area != 0) {
            (true, _) => None,
            (false, true) => Some(self.setup.bias.of(corners, self.face.is_back)),
            (false, false) => Some(0.0),
        }
    }

    /// Returns how many triangles left the clipper.
    fn triangle(&mut self, corners: &[ClipVertex; 3], vertices: [&Vertex; 3]) -> usize {
        let polygon = self.setup.clipper.clip_triangle(corners);
        let polygon: SmallVec<[_; 8]> = polygon.iter().map(|corner| self.project(corner)).collect();
        let fan = || (2..polygon.len()).map(|last| [polygon[0], polygon[last - 1], polygon[last]]);
        let area = |[a, b, c]: &[Projected; 3]| cross(a.at, b.at, c.at);
        // Snapping can turn a sliver over, so the largest piece speaks for the triangle.
        let Some(largest) = fan().max_by_key(|piece| area(piece).abs()) else { return 0 };
        let Some(bias) = self.orient(&largest) else { return polygon.len() - 2 };
        let winding = area(&largest).signum();
        match self.setup.sides[usize::from(self.face.is_back)].fill {
            Fill::Points => {
                for (corner, vertex) in corners.iter().zip(vertices) {
                    if !self.setup.clipper.rejects(&[*corner]) {
                        self.point(corner, vertex.point_size, false, Some(bias));
                    }
                }
            }
            Fill::Lines => {
                (0..3).for_each(|i| self.line([corners[i], corners[(i + 1) % 3]], Some(bias)));
            }
            Fill::Solid => {
                for piece in fan().filter(|piece| area(piece).signum() == winding) {
                    self.shape(
                        &piece.map(|corner| corner.at),
                        self.setup.edge_rules.triangle,
                        &piece,
                        bias,
                    );
                }
            }
        }
        polygon.len() - 2
    }

    /// Three corners of a rectangle whose sides follow the axes. It is never clipped.
    fn rectangle(&mut self, corners: &[ClipVertex; 3]) {
        let basis = corners.each_ref().map(|corner| self.project(corner));
        let [a, b, c] = basis.map(|corner| corner.at);
        let [left, top] = [0, 1].map(|axis| a[axis].min(b[axis]).min(c[axis]));
        let [right, bottom] = [0, 1].map(|axis| a[axis].max(b[axis]).max(c[axis]));
        if cross(a, b, c) != 0 {
            let outline = [[left, top], [right, top], [right, bottom], [left, bottom]];
            self.shape(&outline, self.setup.edge_rules.rectangle, &basis, 0.0);
        }
    }

    /// The bias of a point or line: its triangle's, if it comes from one.
    fn bias(&self, inherited: Option<f64>, basis: &[Projected; 3]) -> f64 {
        let is_on = self.setup.biases_points_and_lines;
        inherited.unwrap_or_else(|| if is_on { self.setup.bias.of(basis, false) } else { 0.0 })
    }

    fn line(&mut self, ends: [ClipVertex; 2], bias: Option<f64>) {
        let Some(ends) = self.setup.clipper.clip_line(ends) else { return };
        let [from, to] = ends.each_ref().map(|end| self.project(end));
        let (dx, dy) = (to.at[0] - from.at[0], to.at[1] - from.at[1]);
        if (dx, dy) == (0, 0) {
            return;
        }
        let radius = self.setup.line_radius;
        // Attributes are constant across the line, in the direction `across`.
        let (across, side) = if self.setup.perpendicular_ends {
            let scale = radius as f64 / (dx as f64).hypot(dy as f64);
            ([-dy, dx], [-dy, dx].map(|part| (part as f64 * scale).round() as i64))
        } else if dx.abs() >= dy.abs() {
            ([0, SUBPIXELS], [0, radius])
        } else {
            ([SUBPIXELS, 0], [radius, 0])
        };
        let other = side.map(|part| -part);
        let outline = [from.moved(side), to.moved(side), to.moved(other), from.moved(other)];
        let basis = [from, to, from.moved(across)];
        let stroke =
            |pattern| Stroke::new(pattern, [from.at, to.at], self.setup.perpendicular_ends);
        self.stroke = self.setup.stipple.map(stroke).map(Box::new);
        // The fields for lines are not published; a line is a quadrilateral with a triangle's rule.
        let rule = self.setup.edge_rules.triangle;
        self.shape(&outline.map(|corner| corner.at), rule, &basis, self.bias(bias, &basis));
    }

    /// In a sprite, I and J run from 0 to 1 across and down.
    fn point(&mut self, vertex: &ClipVertex, size: f32, is_sprite: bool, bias: Option<f64>) {
        let [x, y] = if let Some([min, max]) = self.setup.point_radius_limits {
            [((size * (SUBPIXELS / 2) as f32).max(min).min(max) + 0.5) as i64; 2]
        } else {
            self.setup.point_radius
        };
        let centre = self.project(vertex);
        let corner = |[i, j]: [i64; 2]| {
            let moved = centre.moved([(2 * i - 1) * x, (2 * j - 1) * y]);
            let weights = [i as f64, j as f64];
            if is_sprite { Projected { weights, linear: weights, ..moved } } else { moved }
        };
        let basis = [corner([0, 0]), corner([1, 0]), corner([0, 1])];
        let outline = [basis[0].at, basis[1].at, corner([1, 1]).at, basis[2].at];
        let rule = self.setup.edge_rules.point;
        self.shape(&outline, rule, &basis, self.bias(bias, &basis));
    }
}
