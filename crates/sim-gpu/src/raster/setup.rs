//! Set-up: from a primitive in clip space to shapes on the screen. This is the viewport transform,
//! face culling, polygon modes, the widening of points and lines, and depth bias.

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;
use smallvec::SmallVec;

use super::clip::{ClipVertex, Clipper};
use super::shape::{Edge, Face, Plane, Point, Rect, SUBPIXELS, Shape, cross};
use super::stipple::Stroke;
use super::{Kind, Vertex};
use crate::registers::Registers;

/// Positions are held to this many pixels from the origin, which keeps edge equations in 64 bits.
const MAX_COORDINATE: f64 = (1 << 20) as f64;

struct Viewport {
    scale: [f32; 3],
    offset: [f32; 3],
    scissor: Rect,
}

/// A vertex on the screen.
#[derive(Clone, Copy)]
struct Projected {
    at: Point,
    z: f64,
    inverse_w: f64,
    /// I and J in clip space, and in screen space.
    weights: [f64; 2],
    linear: [f64; 2],
}

pub struct Setup {
    clipper: Clipper,
    mode: PA_SU_SC_MODE_CNTL,
    transform: PA_CL_VTE_CNTL,
    outputs: PA_CL_VS_OUT_CNTL,
    viewports: Vec<Viewport>,
    /// In subpixels, as are the three below.
    point_radius: [i64; 2],
    point_radius_limits: [f32; 2],
    line_radius: i64,
    perpendicular_ends: bool,
    edge_rules: PA_SC_EDGERULE,
    stipple: Option<PA_SC_LINE_STIPPLE>,
    bias: DepthBias,
}

struct DepthBias {
    format: PA_SU_POLY_OFFSET_DB_FMT_CNTL,
    clamp: f64,
    /// The slope factor and the constant factor, of front and of back faces.
    factors: [[f32; 2]; 2],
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

/// Sizes are radii with four fractional bits.
fn radius(field: u32) -> i64 {
    i64::from(field) * SUBPIXELS / 16
}

impl Setup {
    pub fn new(registers: &Registers) -> Result<Setup, Fault> {
        check_modelled(registers)?;
        let outputs = registers.get::<PA_CL_VS_OUT_CNTL>();
        let viewports = if outputs.use_vtx_viewport_indx() { 16 } else { 1 };
        let size = registers.get::<PA_SU_POINT_SIZE>();
        let limits = registers.get::<PA_SU_POINT_MINMAX>();
        Ok(Setup {
            clipper: Clipper::new(registers),
            mode: registers.get(),
            transform: registers.get(),
            outputs,
            viewports: (0..viewports).map(|index| Viewport::new(registers, index)).collect(),
            point_radius: [size.width(), size.height()].map(radius),
            point_radius_limits: [limits.min_size(), limits.max_size()].map(|f| radius(f) as f32),
            line_radius: radius(registers.get::<PA_SU_LINE_CNTL>().width()),
            perpendicular_ends: registers.get::<PA_SC_LINE_CNTL>().perpendicular_endcap_ena(),
            stipple: registers
                .get::<PA_SC_MODE_CNTL_0>()
                .line_stipple_enable()
                .then(|| registers.get()),
            edge_rules: registers.get(),
            bias: DepthBias::new(registers),
        })
    }

    /// The vertex of a primitive that gives it its flat attributes, layer and viewport.
    pub fn provoking_vertex(&self, kind: Kind) -> usize {
        if self.mode.provoking_vtx_last() { kind.vertices() - 1 } else { 0 }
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
        let layer = if self.outputs.use_vtx_render_target_indx() { provoking.layer } else { 0 };
        let mut primitive = Primitive {
            setup: self,
            viewport: &self.viewports[viewport],
            w: corners.each_ref().map(|corner| corner.position[3]),
            face: Face { is_back: false, viewport: viewport as u8, layer, attributes },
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
}

fn check_modelled(registers: &Registers) -> Result<(), Fault> {
    let vertex = registers.get::<PA_SU_VTX_CNTL>();
    let has_edge_flags = registers.get::<PA_CL_NGG_CNTL>().index_buf_edge_flag_ena();
    let conservative = registers.get::<PA_SC_CONSERVATIVE_RASTERIZATION_CNTL>();
    crate::refuse(&[
        (!vertex.pix_center(), "pixel centres at whole coordinates"),
        (
            vertex.round_mode() != RoundMode::ROUND_TO_EVEN
                || vertex.quant_mode().0 < QuantMode::X_16_8_FIXED_POINT_1_256TH.0,
            "this rounding in PA_SU_VTX_CNTL",
        ),
        (registers.get::<PA_CL_NANINF_CNTL>().0 != 0, "other handling of infinities and NaN"),
        (registers.get::<PA_SC_WINDOW_OFFSET>().0 != 0, "a window offset"),
        (has_edge_flags && registers.get::<PA_SU_SC_MODE_CNTL>().poly_mode() != 0, "edge flags"),
        (conservative.over_rast_enable(), "conservative rasterisation"),
        (conservative.under_rast_enable(), "conservative rasterisation"),
        (registers.get::<PA_SU_SC_MODE_CNTL>().persp_corr_dis(), "PERSP_CORR_DIS"),
    ])
}

impl Viewport {
    fn new(registers: &Registers, index: usize) -> Viewport {
        let enables = registers.get::<PA_CL_VTE_CNTL>().0;
        let scale = [
            registers.at::<PA_CL_VPORT_XSCALE>(index).to_f32(),
            registers.at::<PA_CL_VPORT_YSCALE>(index).to_f32(),
            registers.at::<PA_CL_VPORT_ZSCALE>(index).to_f32(),
        ];
        let offset = [
            registers.at::<PA_CL_VPORT_XOFFSET>(index).to_f32(),
            registers.at::<PA_CL_VPORT_YOFFSET>(index).to_f32(),
            registers.at::<PA_CL_VPORT_ZOFFSET>(index).to_f32(),
        ];
        let mut scissor = rect::<PA_SC_SCREEN_SCISSOR_TL, PA_SC_SCREEN_SCISSOR_BR>(registers, 0)
            .intersect(rect::<PA_SC_WINDOW_SCISSOR_TL, PA_SC_WINDOW_SCISSOR_BR>(registers, 0))
            .intersect(rect::<PA_SC_GENERIC_SCISSOR_TL, PA_SC_GENERIC_SCISSOR_BR>(registers, 0));
        if registers.get::<PA_SC_MODE_CNTL_0>().vport_scissor_enable() {
            scissor = scissor.intersect(rect::<PA_SC_VPORT_SCISSOR_TL, PA_SC_VPORT_SCISSOR_BR>(
                registers, index,
            ));
        }
        // The enables go in pairs of scale and offset.
        let is_on = |bit: usize| enables >> bit & 1 != 0;
        Viewport {
            scale: std::array::from_fn(|axis| if is_on(2 * axis) { scale[axis] } else { 1.0 }),
            offset: std::array::from_fn(
                |axis| if is_on(2 * axis + 1) { offset[axis] } else { 0.0 },
            ),
            scissor,
        }
    }
}

/// The rectangle in a pair of registers, all of which are laid out like the window scissor's.
pub fn rect<TopLeft: Register, BottomRight: Register>(registers: &Registers, index: usize) -> Rect {
    let start = PA_SC_WINDOW_SCISSOR_TL(registers.at::<TopLeft>(index).into());
    let end = PA_SC_WINDOW_SCISSOR_BR(registers.at::<BottomRight>(index).into());
    Rect { left: start.tl_x(), top: start.tl_y(), right: end.br_x(), bottom: end.br_y() }
}

impl DepthBias {
    fn new(registers: &Registers) -> DepthBias {
        DepthBias {
            format: registers.get(),
            clamp: registers.get::<PA_SU_POLY_OFFSET_CLAMP>().to_f32().into(),
            factors: [
                [
                    registers.get::<PA_SU_POLY_OFFSET_FRONT_SCALE>().to_f32(),
                    registers.get::<PA_SU_POLY_OFFSET_FRONT_OFFSET>().to_f32(),
                ],
                [
                    registers.get::<PA_SU_POLY_OFFSET_BACK_SCALE>().to_f32(),
                    registers.get::<PA_SU_POLY_OFFSET_BACK_OFFSET>().to_f32(),
                ],
            ],
        }
    }

    fn of(&self, corners: &[Projected; 3], is_back: bool) -> f64 {
        let depths = corners.each_ref().map(|corner| corner.z);
        let z = Plane::fitter(corners.each_ref().map(|corner| corner.at))(depths);
        let mut exponent = i32::from(self.format.poly_offset_neg_num_db_bits() as i8);
        if self.format.poly_offset_db_is_float_fmt() {
            let largest = depths.iter().fold(0f32, |largest, z| largest.max(z.abs() as f32));
            exponent += (largest.to_bits() >> 23) as i32 - 127;
        }
        let [slope, constant] = self.factors[usize::from(is_back)].map(f64::from);
        // The chip measures slope per sixteenth of a pixel.
        let bias = z.dx.abs().max(z.dy.abs()) / 16.0 * slope + constant * 2f64.powi(exponent);
        match self.clamp {
            clamp if clamp > 0.0 => bias.min(clamp),
            clamp if clamp < 0.0 => bias.max(clamp),
            _ => bias,
        }
    }
}

impl Projected {
    fn moved(self, [x, y]: Point) -> Projected {
        Projected { at: [self.at[0] + x, self.at[1] + y], ..self }
    }
}

impl Primitive<'_> {
    #[inline]
    fn project(&self, vertex: &ClipVertex) -> Projected {
        let transform = self.setup.transform;
        let w = vertex.position[3];
        let inverse_w = if transform.vtx_w0_fmt() { 1.0 / w } else { w };
        let [x, y, z] = std::array::from_fn(|axis| {
            let is_divided = if axis < 2 { transform.vtx_xy_fmt() } else { transform.vtx_z_fmt() };
            let device = vertex.position[axis] * if is_divided { 1.0 } else { inverse_w };
            device * f64::from(self.viewport.scale[axis]) + f64::from(self.viewport.offset[axis])
        });
        let snap = |at: f64| {
            (at.clamp(-MAX_COORDINATE, MAX_COORDINATE) * SUBPIXELS as f64).round_ties_even() as i64
        };
        Projected {
            at: [snap(x), snap(y)],
            z,
            inverse_w,
            weights: vertex.weights,
            linear: [0, 1].map(|index| vertex.weights[index] * self.w[index + 1] / w),
        }
    }

    /// Adds the shape with this convex outline, whose planes pass through `basis`.
    fn shape<const N: usize>(
        &mut self,
        outline: &[Point; N],
        rule: u32,
        basis: &[Projected; 3],
        bias: f64,
    ) {
        let (mut bounds, stroke) = (Rect::around(outline, rule), self.stroke.take());
        bounds = bounds.intersect(self.viewport.scissor);
        let area = cross(outline[0], outline[1], outline[2]);
        if area == 0 || bounds.area() == 0 {
            // A stippled line moves the pattern on even where it is not seen.
            let Some(_) = stroke else { return };
            bounds = Rect::default();
        }
        let mut edges = [Edge::default(); 4];
        for (index, edge) in edges.iter_mut().enumerate().take(outline.len()) {
            let (from, to) = (outline[index], outline[(index + 1) % outline.len()]);
            *edge = if area > 0 { Edge::new(from, to, rule) } else { Edge::new(to, from, rule) };
        }
        let basis = basis.each_ref();
        let fit = Plane::fitter(basis.map(|corner| corner.at));
        self.shapes.push(Shape {
            edges,
            bounds,
            z: fit(basis.map(|corner| corner.z + bias)),
            inverse_w: fit(basis.map(|corner| corner.inverse_w)),
            perspective: [0, 1].map(|i| fit(basis.map(|c| c.weights[i] * c.inverse_w))),
            linear: [0, 1].map(|i| fit(basis.map(|corner| corner.linear[i]))),
            face: self.face,
            stroke,
        });
    }

    /// Returns how many triangles left the clipper.
    fn triangle(&mut self, corners: &[ClipVertex; 3], vertices: [&Vertex; 3]) -> usize {
        let polygon = self.setup.clipper.clip_triangle(corners);
        let polygon: SmallVec<[_; 8]> = polygon.iter().map(|corner| self.project(corner)).collect();
        let fan = || (2..polygon.len()).map(|last| [polygon[0], polygon[last - 1], polygon[last]]);
        let area = |[a, b, c]: &[Projected; 3]| cross(a.at, b.at, c.at);
        // Snapping can turn a sliver over, so the largest piece speaks for the triangle.
        let Some(largest) = fan().max_by_key(|piece| area(piece).abs()) else { return 0 };
        let (mode, winding) = (self.setup.mode, area(&largest).signum());
        self.face.is_back = (winding > 0) != mode.face();
        let (is_culled, is_biased, drawn_as) = if self.face.is_back {
            (mode.cull_back(), mode.poly_offset_back_enable(), mode.polymode_back_ptype())
        } else {
            (mode.cull_front(), mode.poly_offset_front_enable(), mode.polymode_front_ptype())
        };
        let is_biased = is_biased && winding != 0;
        let bias = if is_biased { self.setup.bias.of(&largest, self.face.is_back) } else { 0.0 };
        match if mode.poly_mode() == 0 { PolyModeType::TRIANGLES } else { drawn_as } {
            _ if is_culled => {}
            PolyModeType::POINTS => {
                for (corner, vertex) in corners.iter().zip(vertices) {
                    if !self.setup.clipper.rejects(&[*corner]) {
                        self.point(corner, vertex.point_size, false, Some(bias));
                    }
                }
            }
            PolyModeType::LINES => {
                (0..3).for_each(|i| self.line([corners[i], corners[(i + 1) % 3]], Some(bias)));
            }
            _ => {
                for piece in fan().filter(|piece| area(piece).signum() == winding) {
                    self.shape(
                        &piece.map(|corner| corner.at),
                        self.setup.edge_rules.er_tri(),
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
            self.shape(&outline, self.setup.edge_rules.er_rect(), &basis, 0.0);
        }
    }

    /// The bias of a point or line: its triangle's, if it comes from one.
    fn bias(&self, inherited: Option<f64>, basis: &[Projected; 3]) -> f64 {
        let is_on = self.setup.mode.poly_offset_para_enable();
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
        let rule = self.setup.edge_rules.er_tri();
        self.shape(&outline.map(|corner| corner.at), rule, &basis, self.bias(bias, &basis));
    }

    /// In a sprite, I and J run from 0 to 1 across and down.
    fn point(&mut self, vertex: &ClipVertex, size: f32, is_sprite: bool, bias: Option<f64>) {
        let [x, y] = if self.setup.outputs.use_vtx_point_size() {
            let [min, max] = self.setup.point_radius_limits;
            [(size * (SUBPIXELS / 2) as f32).max(min).min(max).round() as i64; 2]
        } else {
            self.setup.point_radius
        };
        let centre = self.project(vertex);
        let corner = |[i, j]: [i64; 2]| {
            let moved = centre.moved([(2 * i - 1) * x, (2 * j - 1) * y]);
            let weights = [i as f64, j as f64];
            if is_sprite { Projected { weights, linear: weights, ..moved } } else { moved }
        };
        let corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(corner);
        let basis = [corners[0], corners[1], corners[3]];
        let rule = self.setup.edge_rules.er_point();
        self.shape(&corners.map(|corner| corner.at), rule, &basis, self.bias(bias, &basis));
    }
}
