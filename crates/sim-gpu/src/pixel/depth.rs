//! The depth block: the depth bounds and depth tests, and the writes that follow them.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_lanes::{Lanes, ballot, clamp, each, to_int, vectorised};
use scoria_sim_mem::hazard::{Unit, Verb};
use scoria_sim_mem::{Fault, Port};
use scoria_sim_texture::compression::Keys;
use scoria_surface::{Description, Dimension};

use super::metadata::Expander;
use super::quads::Pixels;
use super::stencil::{self, Stencil};
use super::surface::{Binding, Surface, SurfaceCache, swizzle_mode};
use crate::raster::Face;
use crate::registers::Registers;

/// One sample of a wave's pixels, of which no two are the same.
pub struct Fragments<'a> {
    pub pixels: &'a Pixels,
    pub face: Face,
    pub sample: usize,
    pub depths: &'a Lanes<f32>,
    /// The stencil values that a pixel shader exported, in place of the register's.
    pub references: Option<&'a Lanes>,
}

pub struct DepthBlock {
    depth: Option<Depth>,
    stencil: Option<Stencil>,
    /// The planes under HTILE that are tested or decompressed.
    pub expanders: Vec<Expander>,
}

struct Depth {
    surface: Surface,
    format: ZFormat,
    compare: CompareFrag,
    writes: bool,
    bounds: Option<[f32; 2]>,
    /// What depth is clamped to, by viewport.
    ranges: [[f32; 2]; 16],
}

/// The lanes that pass. A comparison's value has one bit each for less, equal and greater.
#[inline(always)]
pub fn compare<T: PartialOrd>(function: CompareFrag, new: &Lanes<T>, old: &Lanes<T>) -> u64 {
    let when = |bit: u32| 0u64.wrapping_sub((function.0 >> bit & 1).into());
    let (less, equal) =
        (ballot(|lane| new[lane] < old[lane]), ballot(|lane| new[lane] == old[lane]));
    less & when(0) | equal & when(1) | !(less | equal) & when(2)
}

impl DepthBlock {
    pub fn new(registers: &Registers, cache: &mut SurfaceCache) -> Result<DepthBlock, Fault> {
        let control = registers.get::<DB_DEPTH_CONTROL>();
        let info = registers.get::<DB_Z_INFO>();
        let has_depth = info.format() != ZFormat::Z_INVALID
            && (control.z_enable() || control.depth_bounds_enable());
        let has_stencil = registers.get::<DB_STENCIL_INFO>().format() == StencilFormat::STENCIL_8
            && control.stencil_enable();
        let render = registers.get::<DB_RENDER_CONTROL>();
        crate::refuse(&[
            (render.depth_copy() || render.stencil_copy(), "copying depth to a colour target"),
            (control.enable_color_writes_on_depth_fail(), "colour writes on depth failure"),
            (control.disable_color_writes_on_depth_pass(), "no colour writes on depth pass"),
        ])?;
        // `DEPTH_CLEAR_ENABLE` and `STENCIL_CLEAR_ENABLE` let the chip mark whole tiles as cleared.
        // Drivers draw the same value that they clear to, so here it is written as by any draw.
        let mut open_stencil =
            || Ok(Stencil::new(registers, cache.open(stencil_binding(registers)?)?));
        Ok(DepthBlock {
            stencil: has_stencil.then(&mut open_stencil).transpose()?,
            expanders: expanders(registers, [has_depth, has_stencil], cache)?,
            depth: has_depth.then(|| Depth::new(registers, cache)).transpose()?,
        })
    }

    /// The samples in a pixel of the surfaces in use, if there are any.
    #[inline]
    pub fn samples(&self) -> Option<usize> {
        let depth = self.depth.as_ref().map(|depth| depth.surface.samples);
        depth.or(self.stencil.as_ref().map(|stencil| stencil.surface.samples))
    }

    #[inline(always)]
    pub fn prefetch(&self, port: &Port, corner: [u32; 2], layer: u16) {
        if let Some(depth) = &self.depth {
            depth.surface.prefetch(port, corner, layer);
        }
    }

    /// Tests `lanes` and updates the surfaces. Returns those that pass.
    #[inline(always)]
    pub fn test(&self, port: &mut Port, fragments: &Fragments, lanes: u64) -> Result<u64, Fault> {
        match (&self.depth, &self.stencil) {
            (Some(depth), stencil) => test(depth, stencil.as_ref(), port, fragments, lanes),
            (None, Some(stencil)) => stencil::test(stencil, port, fragments, lanes, lanes),
            (None, None) => Ok(lanes),
        }
    }
}

vectorised!(
    /// Depths are compared as floats: the depth itself, or a fixed-point format's integer.
    fn test(
        depth: &Depth,
        stencil: Option<&Stencil>,
        port: &mut Port,
        fragments: &Fragments,
        mut lanes: u64,
    ) -> Result<u64, Fault> {
        let Fragments { pixels, face, sample, depths, .. } = *fragments;
        let ([min, max], scale) =
            (depth.ranges[usize::from(face.viewport) % 16], scale(depth.format));
        let mut new = each(|lane| clamp(depths[lane], min, max));
        if let Some(scale) = scale {
            new = each(|lane| (clamp(new[lane], 0.0, 1.0) * scale).round_ties_even());
        }
        let (places, mut words) = (depth.surface.places(pixels, face.layer, sample), [Lanes::ZERO]);
        let mut passed = lanes;
        if depth.compare != CompareFrag::ALWAYS || depth.bounds.is_some() {
            depth.surface.note(port, (&places, lanes), Unit::Depth, Verb::Read);
            depth.surface.load(port, (&places, lanes), &mut words)?;
            let old = match scale {
                Some(_) => each(|lane| (words[0][lane] & 0xff_ffff) as i32 as f32),
                None => *words[0].floats(),
            };
            if let Some([min, max]) = depth.bounds {
                lanes &= ballot(|lane| (min <= old[lane]) & (old[lane] <= max));
            }
            passed = lanes & compare(depth.compare, &new, &old);
        }
        if let Some(stencil) = stencil {
            passed &= stencil::test(stencil, port, fragments, lanes, passed)?;
        }
        if depth.writes && passed != 0 {
            words[0] = match scale {
                Some(_) => each(|lane| to_int(new[lane]) as u32),
                None => bytemuck::cast(new),
            };
            depth.surface.note(port, (&places, passed), Unit::Depth, Verb::Write);
            depth.surface.store(port, (&places, passed), &words)?;
        }
        Ok(passed)
    }
);

/// The integer that stands for 1 in a fixed-point format.
#[inline(always)]
fn scale(format: ZFormat) -> Option<f32> {
    match format {
        ZFormat::Z_16 => Some(65_535.0),
        ZFormat::Z_24 => Some(16_777_215.0),
        _ => None,
    }
}

/// A plane whose compression is off is expanded wherever a draw covers it, tested or not.
fn expanders(
    registers: &Registers,
    [tests_depth, tests_stencil]: [bool; 2],
    cache: &mut SurfaceCache,
) -> Result<Vec<Expander>, Fault> {
    let (depth, stencil) = (registers.get::<DB_Z_INFO>(), registers.get::<DB_STENCIL_INFO>());
    let (render, mut planes) = (registers.get::<DB_RENDER_CONTROL>(), Vec::new());
    if !depth.tile_surface_enable() {
        return Ok(planes);
    }
    if depth.format() != ZFormat::Z_INVALID && (tests_depth || render.depth_compress_disable()) {
        let value = registers.get::<DB_DEPTH_CLEAR>().to_f32();
        let element = scale(depth.format()).map_or(value.to_bits(), |scale| {
            (value.clamp(0.0, 1.0) * scale).round_ties_even() as u32
        });
        let keys = Keys::Depth([element; 2]);
        planes.push(Expander::of_plane(registers, &depth_binding(registers)?, keys, cache)?);
    }
    let has_stencil =
        stencil.format() == StencilFormat::STENCIL_8 && !stencil.tile_stencil_disable();
    if has_stencil && (tests_stencil || render.stencil_compress_disable()) {
        let keys = Keys::Stencil(registers.get::<DB_STENCIL_CLEAR>().clear() as u8);
        planes.push(Expander::of_plane(registers, &stencil_binding(registers)?, keys, cache)?);
    }
    Ok(planes)
}

fn depth_binding(registers: &Registers) -> Result<Binding, Fault> {
    let info = registers.get::<DB_Z_INFO>();
    let bases = [
        registers.address::<DB_Z_READ_BASE, DB_Z_READ_BASE_HI>(0),
        registers.address::<DB_Z_WRITE_BASE, DB_Z_WRITE_BASE_HI>(0),
    ];
    binding(registers, info.sw_mode(), if info.format() == ZFormat::Z_16 { 2 } else { 4 }, bases)
}

fn stencil_binding(registers: &Registers) -> Result<Binding, Fault> {
    let bases = [
        registers.address::<DB_STENCIL_READ_BASE, DB_STENCIL_READ_BASE_HI>(0),
        registers.address::<DB_STENCIL_WRITE_BASE, DB_STENCIL_WRITE_BASE_HI>(0),
    ];
    binding(registers, registers.get::<DB_STENCIL_INFO>().sw_mode(), 1, bases)
}

/// The two planes share their size, view and sample count.
fn binding(
    registers: &Registers,
    mode: u32,
    element_bytes: u32,
    bases: [u64; 2],
) -> Result<Binding, Fault> {
    crate::refuse(&[(bases[0] != bases[1], "reading one depth surface and writing another")])?;
    let (info, view) = (registers.get::<DB_Z_INFO>(), registers.get::<DB_DEPTH_VIEW>());
    let size = registers.get::<DB_DEPTH_SIZE_XY>();
    Ok(Binding {
        description: Description {
            mode: swizzle_mode(mode)?,
            dimension: Dimension::D2,
            element_bytes,
            extent: [size.x_max() + 1, size.y_max() + 1, 1],
            layers: 1,
            levels: info.maxmip() + 1,
            samples: 1 << info.num_samples(),
            pitch: None,
        },
        base: bases[0],
        level: view.mipid(),
        slices: [
            view.slice_start() | view.slice_start_hi() << 11,
            view.slice_max() | view.slice_max_hi() << 11,
        ],
    })
}

impl Depth {
    fn new(registers: &Registers, cache: &mut SurfaceCache) -> Result<Depth, Fault> {
        let (control, info) = (registers.get::<DB_DEPTH_CONTROL>(), registers.get::<DB_Z_INFO>());
        let is_clamped = !registers.get::<DB_RENDER_OVERRIDE>().disable_viewport_clamp();
        let bounds = [
            registers.get::<DB_DEPTH_BOUNDS_MIN>().to_f32(),
            registers.get::<DB_DEPTH_BOUNDS_MAX>().to_f32(),
        ];
        let mut depth = Depth {
            surface: cache.open(depth_binding(registers)?)?,
            format: info.format(),
            compare: if control.z_enable() { control.zfunc() } else { CompareFrag::ALWAYS },
            writes: control.z_enable()
                && control.z_write_enable()
                && !registers.get::<DB_DEPTH_VIEW>().z_read_only(),
            bounds: None,
            ranges: from_fn(|index| {
                let min = registers.at::<PA_SC_VPORT_ZMIN>(index).to_f32();
                let max = registers.at::<PA_SC_VPORT_ZMAX>(index).to_f32();
                if is_clamped { [min, max] } else { [f32::NEG_INFINITY, f32::INFINITY] }
            }),
        };
        let scale = scale(depth.format);
        depth.bounds = control.depth_bounds_enable().then(|| {
            bounds.map(|bound| scale.map_or(bound, |scale| (bound * scale).round_ties_even()))
        });
        Ok(depth)
    }
}
