//! The viewport transform, and the scissors.

use scoria_hw::regs::*;

use super::shape::{Point, Rect, SUBPIXELS};
use crate::registers::Registers;

/// Positions are held to this many pixels from the origin, which keeps an edge's slopes in 32 bits.
const MAX_COORDINATE: f64 = (1 << 20) as f64;

pub struct Viewport {
    transform: PA_CL_VTE_CNTL,
    scale: [f32; 3],
    offset: [f32; 3],
    pub scissor: Rect,
}

/// A vertex on the screen.
#[derive(Clone, Copy)]
pub struct Projected {
    pub at: Point,
    pub z: f64,
    pub inverse_w: f64,
    /// I and J in clip space, and in screen space.
    pub weights: [f64; 2],
    pub linear: [f64; 2],
}

impl Projected {
    #[inline(always)]
    pub fn moved(self, [x, y]: Point) -> Projected {
        Projected { at: [self.at[0] + x, self.at[1] + y], ..self }
    }
}

impl Viewport {
    pub fn new(registers: &Registers, index: usize) -> Viewport {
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
            transform: registers.get(),
            scale: std::array::from_fn(|axis| if is_on(2 * axis) { scale[axis] } else { 1.0 }),
            offset: std::array::from_fn(
                |axis| if is_on(2 * axis + 1) { offset[axis] } else { 0.0 },
            ),
            scissor,
        }
    }

    /// A position in subpixels, with its depth and 1/w. It has no branch, so that it vectorises.
    #[inline(always)]
    pub fn project(&self, [x, y, z, w]: [f64; 4]) -> ([i32; 2], f64, f64) {
        /// Adding this leaves the nearest integer in the low bits.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let inverse_w = if self.transform.vtx_w0_fmt() { 1.0 / w } else { w };
        let map = |value: f64, axis: usize, is_divided: bool| {
            let device = value * if is_divided { 1.0 } else { inverse_w };
            device * f64::from(self.scale[axis]) + f64::from(self.offset[axis])
        };
        let snap = |value: f64, axis: usize| {
            let at = map(value, axis, self.transform.vtx_xy_fmt());
            let held = if at.is_nan() { 0.0 } else { at.clamp(-MAX_COORDINATE, MAX_COORDINATE) };
            (held * SUBPIXELS as f64 + ROUNDER).to_bits() as i32
        };
        ([snap(x, 0), snap(y, 1)], map(z, 2, self.transform.vtx_z_fmt()), inverse_w)
    }
}

/// The rectangle in a pair of registers, all of which are laid out like the window scissor's.
pub fn rect<TopLeft: Register, BottomRight: Register>(registers: &Registers, index: usize) -> Rect {
    let start = PA_SC_WINDOW_SCISSOR_TL(registers.at::<TopLeft>(index).into());
    let end = PA_SC_WINDOW_SCISSOR_BR(registers.at::<BottomRight>(index).into());
    Rect { left: start.tl_x(), top: start.tl_y(), right: end.br_x(), bottom: end.br_y() }
}
