//! A primitive in screen space: a convex outline, and planes that interpolate across it.

use scoria_sim_lanes::{Lanes, linear, linear_each};

use super::Rate;
use super::stipple::Stroke;

/// Positions are snapped to 1/256 of a pixel.
pub const SUBPIXELS: i64 = 256;

/// A position in subpixels.
pub type Point = [i64; 2];

/// Twice the signed area of a triangle, which is positive if it runs clockwise on the screen.
#[inline(always)]
pub fn cross(a: Point, b: Point, c: Point) -> i64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
}

/// Pixels, without the right and bottom ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub left: u32,
    pub top: u32,
    pub right: u32,
    pub bottom: u32,
}

impl Rect {
    #[must_use]
    #[inline(always)]
    pub fn intersect(self, other: Rect) -> Rect {
        Rect {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.right <= self.left || self.bottom <= self.top
    }

    /// The pixels in which an outline can touch a sample, if samples lie from `first` to `last`
    /// subpixels into a pixel.
    #[inline(always)]
    pub fn around(outline: &[Point], [first, last]: [i64; 2]) -> Rect {
        let pixel = |at: i64| at.div_euclid(SUBPIXELS).max(0) as u32;
        let along = |axis: usize| outline.iter().map(move |point| point[axis]);
        let low = |axis| pixel(along(axis).fold(i64::MAX, i64::min) - last + SUBPIXELS - 1);
        let high = |axis| pixel(along(axis).fold(i64::MIN, i64::max) - first + SUBPIXELS);
        Rect { left: low(0), top: low(1), right: high(0), bottom: high(1) }
    }
}

/// Which pixels conservative rasterisation takes to be covered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    /// Those that a shape touches.
    Over,
    /// Those that lie wholly within it.
    Under,
}

/// A half plane: the points at which [`Edge::at`] is not negative. The default holds every point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub dx: i32,
    pub dy: i32,
    constant: i64,
}

impl Edge {
    /// An edge of a clockwise outline. From its highest bit, `rule` says whether a left, a right, a
    /// top and a bottom edge owns the points that are on it. That order is inferred from the values
    /// that radeonsi gives `PA_SC_EDGERULE` for each of OpenGL's conventions.
    #[inline(always)]
    pub fn new(from: Point, to: Point, rule: u32) -> Edge {
        let (dx, dy) = (from[1] - to[1], to[0] - from[0]);
        let side = if dx != 0 { 2 + u32::from(dx > 0) } else { u32::from(dy > 0) };
        let constant = -(dx * from[0] + dy * from[1]) - i64::from(!rule >> side & 1);
        Edge { dx: dx as i32, dy: dy as i32, constant }
    }

    /// Moves it so that the centre of a pixel speaks for the whole. It allows for the half subpixel by
    /// which snapping may have moved a vertex.
    #[must_use]
    pub fn estimated(self, estimate: Estimate) -> Edge {
        let reach = (i64::from(self.dx).abs() + i64::from(self.dy).abs()) * (SUBPIXELS + 1) / 2;
        let shift = if estimate == Estimate::Over { reach } else { -reach };
        Edge { constant: self.constant + shift, ..self }
    }

    #[inline(always)]
    pub fn at(&self, [x, y]: Point) -> i64 {
        i64::from(self.dx) * x + i64::from(self.dy) * y + self.constant
    }
}

/// A value that is linear in screen space, in units of pixels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plane {
    pub at_origin: f64,
    pub dx: f64,
    pub dy: f64,
}

impl Plane {
    pub fn constant(value: f64) -> Plane {
        Plane { at_origin: value, dx: 0.0, dy: 0.0 }
    }

    fn minus(self, other: Plane) -> Plane {
        Plane {
            at_origin: self.at_origin - other.at_origin,
            dx: self.dx - other.dx,
            dy: self.dy - other.dy,
        }
    }

    /// Returns the function that fits a plane to values at three points, which are not in line.
    #[inline(always)]
    pub fn fitter(points: [Point; 3]) -> impl Fn([f64; 3]) -> Plane {
        let in_pixels = |[x, y]: Point| [x as f64 / SUBPIXELS as f64, y as f64 / SUBPIXELS as f64];
        let [a, b, c] = [in_pixels(points[0]), in_pixels(points[1]), in_pixels(points[2])];
        let (ab, ac) = ([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
        let scale = 1.0 / (ab[0] * ac[1] - ac[0] * ab[1]);
        #[inline(always)]
        move |[at_a, at_b, at_c]| {
            let dx = ((at_b - at_a) * ac[1] - (at_c - at_a) * ab[1]) * scale;
            let dy = ((at_c - at_a) * ab[0] - (at_b - at_a) * ac[0]) * scale;
            Plane { at_origin: at_a - dx * a[0] - dy * a[1], dx, dy }
        }
    }

    #[inline(always)]
    pub fn at(&self, x: f32, y: f32) -> f32 {
        linear([self.dx, self.dy], self.at_origin, [x, y])
    }

    #[inline(always)]
    pub fn at_each(&self, points: &[Lanes<f32>; 2]) -> Lanes<f32> {
        linear_each([self.dx, self.dy], self.at_origin, points)
    }
}

/// What all the shapes of one primitive share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Face {
    pub is_back: bool,
    pub viewport: u8,
    pub layer: u16,
    /// Which of the scene's sets of attributes the primitive has.
    pub attributes: u32,
    /// The shading rates that its provoking vertex and the primitive itself have exported.
    pub rates: [Rate; 2],
    /// Which vertex, of those that I and J are about, came first in the draw.
    pub first_vertex: u8,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub edges: [Edge; 4],
    /// Within the scissors.
    pub bounds: Rect,
    pub z: Plane,
    pub inverse_w: Plane,
    /// The barycentrics I and J, over w.
    pub perspective: [Plane; 2],
    pub linear: [Plane; 2],
    pub face: Face,
    pub stroke: Option<Box<Stroke>>,
}

impl Shape {
    /// Renumbers the vertices, so that the first of the draw gets this number.
    pub fn turn(&mut self, first_vertex: usize) {
        let turned = |[i, j]: [Plane; 2], whole: Plane| {
            let mut weights = [whole.minus(i).minus(j), i, j];
            weights.rotate_right(first_vertex);
            [weights[1], weights[2]]
        };
        self.perspective = turned(self.perspective, self.inverse_w);
        self.linear = turned(self.linear, Plane::constant(1.0));
        self.face.first_vertex = first_vertex as u8;
    }
}
