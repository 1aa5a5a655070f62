//! From shapes to memory: pixel waves, and the depth and colour blocks.
//!
//! Threads share a draw by tiles of the screen. Within a tile shapes are taken in order, so each
//! pixel sees them in the order of the draw.

mod accesses;
mod blend;
mod color;
mod depth;
mod export;
mod inputs;
mod metadata;
mod surface;
mod target;
mod wave;

use scoria_hw::regs::*;
use scoria_sim_mem::{Fault, Port};

use crate::engine::Engine;
use crate::raster::{Coverage, Rect, Scanner, Shape};
use crate::registers::Registers;
use crate::stage::Stage;
use color::ColorBlock;
use depth::DepthBlock;
use inputs::Inputs;
pub use surface::SurfaceCache;

/// A tile is this many rows high, and as wide as the screen. No tile of metadata is higher.
const TILE_ROWS: u32 = 16;

/// One input of a pixel shader: its four channels at a primitive's first vertex, and how far they
/// are from that at the second and at the third.
pub type Attribute = [[f32; 4]; 3];

/// Primitives that are ready to be drawn.
#[derive(Default)]
pub struct Scene {
    pub shapes: Vec<Shape>,
    pub attributes: Vec<Attribute>,
}

/// A shape, and one of the tiles that its bounds reach into.
#[derive(Clone, Copy)]
struct Visit<'a> {
    tile: u32,
    shape: &'a Shape,
    attributes: &'a [Attribute],
}

/// Four pixels of one shape, which take four lanes of a wave.
#[derive(Clone, Copy)]
struct Quad<'a> {
    shape: &'a Shape,
    attributes: &'a [Attribute],
    x: u32,
    y: u32,
    /// The samples that this invocation stands for and that are still alive.
    coverage: Coverage,
    /// The coverage that the shader is told of.
    input_coverage: Coverage,
    /// With sample shading, which of the pixel's invocations this is.
    sample: u8,
}

/// Clamps in the way that vector units do. NaN becomes `min`.
#[inline(always)]
fn clamp(value: f32, min: f32, max: f32) -> f32 {
    let value = if value > min { value } else { min };
    if value < max { value } else { max }
}

/// What the context registers say of everything after set-up.
pub struct Backend {
    scanner: Scanner,
    depth: DepthBlock,
    color: ColorBlock,
    has_metadata: bool,
    /// `None` when a pixel shader could have no effect, so that none is launched.
    inputs: Option<Inputs>,
    attributes: usize,
    control: DB_SHADER_CONTROL,
    depth_format: ExportFormat,
    /// With no export format set the chip ignores exports, and so discards too.
    takes_exports: bool,
    tests_early: bool,
    /// The samples that each invocation for a pixel stands for.
    invocations: Vec<Coverage>,
    /// For each pixel of a quad, the part of a sample that is added to alpha to dither it.
    alpha_to_mask: Option<[f32; 4]>,
}

impl Backend {
    pub fn new(
        registers: &Registers,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<Backend, Fault> {
        let control = registers.get::<DB_SHADER_CONTROL>();
        crate::refuse(&[
            (control.primitive_ordered_pixel_shader(), "ordered pixel shading"),
            (control.stencil_op_val_export_enable(), "exporting the stencil operand"),
        ])?;
        let depth = DepthBlock::new(registers, cache, port)?;
        let color = ColorBlock::new(registers, cache, port)?;
        let scanner = Scanner::new(registers, depth.samples().max(color.samples()).unwrap_or(1))?;
        let depth_format = registers.get::<SPI_SHADER_Z_FORMAT>().z_export_format();
        let takes_exports = registers.get::<SPI_SHADER_COL_FORMAT>().0 | depth_format.0 != 0;
        let alpha_to_mask = alpha_to_mask(registers);
        let changes_tests = takes_exports
            && (control.kill_enable()
                || control.z_export_enable()
                || control.stencil_test_val_export_enable()
                || control.mask_export_enable()
                || alpha_to_mask.is_some());
        let runs_shader =
            !color.is_resolve() && (color.has_outputs() || changes_tests || control.exec_on_noop());
        let asks_late = matches!(control.z_order(), ZOrder::LATE_Z | ZOrder::RE_Z);
        let counts = registers.get::<SPI_PS_IN_CONTROL>();
        let attributes = (counts.num_interp() + counts.num_prim_interp()).min(32) as usize;
        Ok(Backend {
            inputs: runs_shader.then(|| Inputs::new(registers)).transpose()?,
            attributes: if runs_shader { attributes } else { 0 },
            tests_early: !runs_shader
                || control.depth_before_shader()
                || !(changes_tests || asks_late),
            invocations: if runs_shader || color.is_resolve() {
                invocations(registers)
            } else {
                Vec::new()
            },
            has_metadata: !depth.expanders.is_empty() || color.expanders().next().is_some(),
            scanner,
            depth,
            color,
            control,
            depth_format,
            takes_exports,
            alpha_to_mask,
        })
    }

    pub fn runs_shader(&self) -> bool {
        self.inputs.is_some()
    }

    pub fn draw(
        &self,
        engine: &mut Engine,
        stage: Option<&Stage>,
        scenes: &[Scene],
    ) -> Result<(), Fault> {
        let visits = self.visits(scenes);
        let tiles: Vec<_> = visits.chunk_by(|a, b| a.tile == b.tile).collect();
        if tiles.is_empty() {
            return Ok(());
        }
        let max_workers = stage.map_or(usize::MAX, |stage| stage.max_groups(1));
        engine.spread(tiles.len() as u64, max_workers, &|worker, tasks| {
            let mut packer = wave::Packer::new(self, stage, worker);
            for Visit { tile, shape, attributes } in tasks.flat_map(|task| tiles[task as usize]) {
                let top = tile * TILE_ROWS;
                let tile = Rect { left: 0, top, right: u32::MAX, bottom: top + TILE_ROWS };
                packer.draw(shape, attributes, shape.bounds.intersect(tile))?;
            }
            packer.flush()
        })
    }

    /// Sorts shapes by tile, in linear time, and keeps the order of the draw within each.
    fn visits<'a>(&self, scenes: &'a [Scene]) -> Vec<Visit<'a>> {
        let (mut unsorted, mut ends) = (Vec::new(), Vec::new());
        for scene in scenes {
            for shape in &scene.shapes {
                let first = shape.face.attributes as usize;
                let attributes = &scene.attributes[first..][..self.attributes];
                let end = shape.bounds.bottom.div_ceil(TILE_ROWS);
                ends.resize(ends.len().max(end as usize), 0);
                for tile in shape.bounds.top / TILE_ROWS..end {
                    ends[tile as usize] += 1;
                    unsorted.push(Visit { tile, shape, attributes });
                }
            }
        }
        (1..ends.len()).for_each(|tile| ends[tile] += ends[tile - 1]);
        let mut sorted = unsorted.clone();
        for visit in unsorted.into_iter().rev() {
            ends[visit.tile as usize] -= 1;
            sorted[ends[visit.tile as usize]] = visit;
        }
        sorted
    }
}

/// With `n` invocations for each pixel, the first stands for samples 0, `n`, 2`n` and so on.
fn invocations(registers: &Registers) -> Vec<Coverage> {
    let is_per_sample = registers.get::<PA_SC_MODE_CNTL_1>().ps_iter_sample();
    let count =
        if is_per_sample { 1 << registers.get::<DB_EQAA>().ps_iter_samples().min(3) } else { 1 };
    let samples_from =
        |first| (first..8).step_by(count).fold(0, |bits, s: usize| bits | 0xf << (4 * s));
    (0..count).map(|first| Coverage(samples_from(first))).collect()
}

fn alpha_to_mask(registers: &Registers) -> Option<[f32; 4]> {
    let control = registers.get::<DB_ALPHA_TO_MASK>();
    let offsets = [
        control.alpha_to_mask_offset0(),
        control.alpha_to_mask_offset1(),
        control.alpha_to_mask_offset2(),
        control.alpha_to_mask_offset3(),
    ];
    let rounding = if control.offset_round() { 0.5 } else { 0.0 };
    let is_on = control.alpha_to_mask_enable()
        && !registers.get::<DB_SHADER_CONTROL>().alpha_to_mask_disable();
    is_on.then(|| offsets.map(|offset| (offset as f32 + rounding) / 4.0))
}
