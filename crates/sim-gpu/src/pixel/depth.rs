//! The depth block: the depth bounds, stencil and depth tests, and the writes that follow them.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_mem::{Fault, Port};
use scoria_sim_texture::compression::Keys;
use scoria_surface::{Description, Dimension};

use super::metadata::Expander;
use super::surface::{Binding, Surface, SurfaceCache, swizzle_mode};
use crate::raster::{CENTRES, Coverage, Scanner, Shape};
use crate::registers::Registers;

/// What a pixel shader exported for a quad, in place of the usual values.
#[derive(Clone, Copy, Default)]
pub struct Overrides {
    pub depth: Option<[f32; 4]>,
    pub stencil: Option<[u8; 4]>,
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

struct Stencil {
    surface: Surface,
    /// Front, then back.
    faces: [StencilFace; 2],
}

#[derive(Clone, Copy)]
struct StencilFace {
    compare: CompareFrag,
    values: DB_STENCILREFMASK,
    on_fail: StencilOp,
    on_depth_fail: StencilOp,
    on_pass: StencilOp,
}

/// The lanes for which `test` holds.
#[inline(always)]
fn lanes_where(test: impl Fn(usize) -> bool) -> u32 {
    u32::from(test(0)) | u32::from(test(1)) << 1 | u32::from(test(2)) << 2 | u32::from(test(3)) << 3
}

/// The lanes that pass. A comparison's value has one bit each for less, equal and greater.
#[inline(always)]
fn compare<T: PartialOrd>(function: CompareFrag, new: [T; 4], old: [T; 4]) -> u32 {
    let when = |bit: u32| 0u32.wrapping_sub(function.0 >> bit & 1);
    let passed: [u32; 4] = from_fn(|lane| {
        let not_less = if new[lane] == old[lane] { when(1) } else { when(2) };
        (if new[lane] < old[lane] { when(0) } else { not_less }) & 1 << lane
    });
    passed.iter().fold(0, |lanes, lane| lanes | lane)
}

impl DepthBlock {
    pub fn new(
        registers: &Registers,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<DepthBlock, Fault> {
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
        Ok(DepthBlock {
            expanders: expanders(registers, [has_depth, has_stencil], cache)?,
            depth: has_depth.then(|| Depth::new(registers, cache, port)).transpose()?,
            stencil: has_stencil.then(|| Stencil::new(registers, cache, port)).transpose()?,
        })
    }

    /// The samples in a pixel of the surfaces in use, if there are any.
    pub fn samples(&self) -> Option<usize> {
        let depth = self.depth.as_ref().map(|depth| depth.surface.samples);
        depth.or(self.stencil.as_ref().map(|stencil| stencil.surface.samples))
    }

    /// The surfaces that are `written` wherever a sample passes, or else those that tests read.
    pub fn surfaces(&self, written: bool) -> impl Iterator<Item = &Surface> {
        let depth = self.depth.as_ref().filter(|depth| match written {
            true => depth.writes,
            false => depth.compare != CompareFrag::ALWAYS || depth.bounds.is_some(),
        });
        let uses = |face: &StencilFace| match written {
            true => face.on_pass != StencilOp::KEEP && face.values.stencilwritemask() != 0,
            false => face.compare != CompareFrag::ALWAYS,
        };
        let stencil = self.stencil.as_ref().filter(|stencil| stencil.faces.iter().all(uses));
        depth.map(|depth| &depth.surface).into_iter().chain(stencil.map(|stencil| &stencil.surface))
    }

    /// Tests a strip of quads, the first at (`left`, `y`), and leaves the samples that pass.
    #[inline(always)]
    pub fn test_strip(
        &self,
        shape: &Shape,
        [left, y]: [u32; 2],
        strip: &mut [Coverage],
        scanner: &Scanner,
    ) -> Result<(), Fault> {
        match (&self.depth, &self.stencil) {
            (None, None) => Ok(()),
            (Some(depth), None) if scanner.samples == 1 => {
                test_depth_alone(depth, shape, left, y, strip)
            }
            _ => (left..).step_by(2).zip(strip).try_for_each(|(x, coverage)| {
                *coverage = self.test(shape, [x, y], *coverage, scanner, &Overrides::default())?;
                Ok(())
            }),
        }
    }

    /// Tests a quad and updates the surfaces. Returns the samples that passed.
    pub fn test(
        &self,
        shape: &Shape,
        [x, y]: [u32; 2],
        coverage: Coverage,
        scanner: &Scanner,
        overrides: &Overrides,
    ) -> Result<Coverage, Fault> {
        let face = &shape.face;
        let mut passed = 0;
        for sample in (0..scanner.samples).filter(|&sample| coverage.sample(sample) != 0) {
            let locate = |surface: &Surface| surface.locate(surface.row(y, face.layer, sample), x);
            let stencil_test = |lanes, depth_passed| match &self.stencil {
                Some(stencil) => stencil.test(
                    locate(&stencil.surface),
                    face.is_back,
                    lanes,
                    depth_passed,
                    overrides.stencil,
                ),
                None => Ok(lanes),
            };
            let lanes = coverage.sample(sample);
            let lanes = match &self.depth {
                Some(depth) => {
                    let z = overrides
                        .depth
                        .unwrap_or_else(|| shape.z.in_quad(x, y, &scanner.offsets[sample]));
                    let z = depth.quantise(depth.format, z, face.viewport);
                    depth.test(depth.format, locate(&depth.surface), z, lanes, stencil_test)?
                }
                None => stencil_test(lanes, lanes)?,
            };
            passed |= lanes << (4 * sample);
        }
        Ok(Coverage(passed))
    }
}

/// The usual case, in a loop of its own from which all that is constant can be hoisted.
#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
#[inline(never)]
fn test_depth_alone(
    depth: &Depth,
    shape: &Shape,
    left: u32,
    y: u32,
    strip: &mut [Coverage],
) -> Result<(), Fault> {
    // Each arm becomes a loop in which the format is a constant.
    match depth.format {
        ZFormat::Z_16 => depth.test_strip(ZFormat::Z_16, shape, [left, y], strip),
        ZFormat::Z_24 => depth.test_strip(ZFormat::Z_24, shape, [left, y], strip),
        _ => depth.test_strip(ZFormat::Z_32_FLOAT, shape, [left, y], strip),
    }
}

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

/// Depths are compared as floats: the depth itself, or a fixed-point format's integer.
impl Depth {
    fn new(
        registers: &Registers,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<Depth, Fault> {
        let (control, info) = (registers.get::<DB_DEPTH_CONTROL>(), registers.get::<DB_Z_INFO>());
        let is_clamped = !registers.get::<DB_RENDER_OVERRIDE>().disable_viewport_clamp();
        let bounds = [
            registers.get::<DB_DEPTH_BOUNDS_MIN>().to_f32(),
            registers.get::<DB_DEPTH_BOUNDS_MAX>().to_f32(),
        ];
        let mut depth = Depth {
            surface: cache.open(depth_binding(registers)?, port)?,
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

    #[inline(always)]
    fn test_strip(
        &self,
        format: ZFormat,
        shape: &Shape,
        [left, y]: [u32; 2],
        strip: &mut [Coverage],
    ) -> Result<(), Fault> {
        let row = self.surface.row(y, shape.face.layer, 0);
        for (index, coverage) in
            strip.iter_mut().enumerate().filter(|(_, coverage)| coverage.0 != 0)
        {
            let x = left + 2 * index as u32;
            let z = self.quantise(format, shape.z.in_quad(x, y, &CENTRES), shape.face.viewport);
            coverage.0 =
                self.test(format, self.surface.locate(row, x), z, coverage.0, |lanes, _| {
                    Ok(lanes)
                })?;
        }
        Ok(())
    }

    /// Returns the lanes that pass. `stencil_test` gets the lanes within the depth bounds and those
    /// that pass the depth test, and returns the ones that it lets through.
    #[inline(always)]
    fn test(
        &self,
        format: ZFormat,
        offset: u64,
        new: [f32; 4],
        mut lanes: u32,
        stencil_test: impl FnOnce(u32, u32) -> Result<u32, Fault>,
    ) -> Result<u32, Fault> {
        let mut passed = 0xf;
        if self.compare != CompareFrag::ALWAYS || self.bounds.is_some() {
            let old = self.load(format, offset, lanes)?;
            if let Some([min, max]) = self.bounds {
                lanes &= lanes_where(|lane| min <= old[lane] && old[lane] <= max);
            }
            passed = compare(self.compare, new, old);
        }
        passed &= stencil_test(lanes, passed)?;
        if self.writes && passed != 0 {
            self.store(format, offset, passed, new)?;
        }
        Ok(passed)
    }

    #[inline(always)]
    fn quantise(&self, format: ZFormat, z: [f32; 4], viewport: u8) -> [f32; 4] {
        let [min, max] = self.ranges[usize::from(viewport) % 16];
        let z: [f32; 4] = from_fn(|lane| super::clamp(z[lane], min, max));
        match scale(format) {
            Some(scale) => {
                from_fn(|lane| (super::clamp(z[lane], 0.0, 1.0) * scale).round_ties_even())
            }
            None => z,
        }
    }

    #[inline(always)]
    fn load(&self, format: ZFormat, offset: u64, lanes: u32) -> Result<[f32; 4], Fault> {
        Ok(match format {
            ZFormat::Z_16 => self.surface.load::<u16>(offset, lanes)?.map(f32::from),
            ZFormat::Z_24 => {
                self.surface.load::<u32>(offset, lanes)?.map(|z| (z & 0xff_ffff) as f32)
            }
            _ => self.surface.load(offset, lanes)?,
        })
    }

    #[inline(always)]
    fn store(&self, format: ZFormat, offset: u64, lanes: u32, z: [f32; 4]) -> Result<(), Fault> {
        // Adding 2^23 leaves a small integer in the low bits, faster than a cast that saturates.
        let low_bits = |lane: usize| (z[lane] + 8_388_608.0).to_bits() as u16;
        match format {
            ZFormat::Z_16 => self.surface.store(offset, lanes, from_fn(low_bits)),
            ZFormat::Z_24 => self.surface.store(offset, lanes, z.map(|z| z as u32)),
            _ => self.surface.store(offset, lanes, z),
        }
    }
}

impl Stencil {
    fn new(
        registers: &Registers,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<Stencil, Fault> {
        let (control, ops) =
            (registers.get::<DB_DEPTH_CONTROL>(), registers.get::<DB_STENCIL_CONTROL>());
        let front = StencilFace {
            compare: control.stencilfunc(),
            values: registers.get(),
            on_fail: ops.stencilfail(),
            on_depth_fail: ops.stencilzfail(),
            on_pass: ops.stencilzpass(),
        };
        let back = StencilFace {
            compare: control.stencilfunc_bf(),
            values: DB_STENCILREFMASK(registers.get::<DB_STENCILREFMASK_BF>().0),
            on_fail: ops.stencilfail_bf(),
            on_depth_fail: ops.stencilzfail_bf(),
            on_pass: ops.stencilzpass_bf(),
        };
        let mut faces = [front, if control.backface_enable() { back } else { front }];
        if registers.get::<DB_DEPTH_VIEW>().stencil_read_only() {
            faces.iter_mut().for_each(|face| face.values = face.values.with_stencilwritemask(0));
        }
        Ok(Stencil { surface: cache.open(stencil_binding(registers)?, port)?, faces })
    }

    /// Returns the lanes that pass the stencil test.
    fn test(
        &self,
        offset: u64,
        is_back: bool,
        lanes: u32,
        depth_passed: u32,
        exported: Option<[u8; 4]>,
    ) -> Result<u32, Fault> {
        let face = &self.faces[usize::from(is_back)];
        let [reference, mask, write_mask, operand] = face.values.0.to_le_bytes();
        let references = exported.unwrap_or([reference; 4]);

        let old: [u8; 4] = self.surface.load(offset, lanes)?;
        let passed = compare(face.compare, references.map(|r| r & mask), old.map(|old| old & mask));
        let new = from_fn(|lane| {
            let op = match (passed >> lane & 1 != 0, depth_passed >> lane & 1 != 0) {
                (false, _) => face.on_fail,
                (true, false) => face.on_depth_fail,
                (true, true) => face.on_pass,
            };
            apply(op, old[lane], references[lane], operand) & write_mask | old[lane] & !write_mask
        });
        self.surface.store(offset, lanes & lanes_where(|lane| new[lane] != old[lane]), new)?;
        Ok(lanes & passed)
    }
}

#[inline]
fn apply(op: StencilOp, old: u8, reference: u8, operand: u8) -> u8 {
    match op {
        StencilOp::KEEP => old,
        StencilOp::ZERO => 0,
        StencilOp::ONES => u8::MAX,
        StencilOp::REPLACE_TEST => reference,
        StencilOp::REPLACE_OP => operand,
        StencilOp::ADD_CLAMP => old.saturating_add(operand),
        StencilOp::SUB_CLAMP => old.saturating_sub(operand),
        StencilOp::INVERT => !old,
        StencilOp::ADD_WRAP => old.wrapping_add(operand),
        StencilOp::SUB_WRAP => old.wrapping_sub(operand),
        StencilOp::AND => old & operand,
        StencilOp::OR => old | operand,
        StencilOp::XOR => old ^ operand,
        StencilOp::NAND => !(old & operand),
        StencilOp::NOR => !(old | operand),
        _ => !(old ^ operand),
    }
}
