//! The depth block's registers.
//!
//! `DEPTH_CLEAR_ENABLE` and `STENCIL_CLEAR_ENABLE` let the chip mark whole tiles as cleared. Drivers
//! draw the same value that they clear to, so here it is written as by any draw.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;
use scoria_sim_texture::compression::{Keys, Treatment};
use scoria_surface::{Description, Dimension};

use super::swizzle_mode;
use crate::pixel::depth::{DepthState, DepthTest};
use crate::pixel::metadata::KeyBinding;
use crate::pixel::stencil::StencilTest;
use crate::pixel::surface::Binding;
use crate::registers::Registers;

pub fn decode(registers: &Registers) -> Result<DepthState, Fault> {
    let (control, render) =
        (registers.get::<DB_DEPTH_CONTROL>(), registers.get::<DB_RENDER_CONTROL>());
    crate::refuse(&[
        (render.depth_copy() || render.stencil_copy(), "copying depth to a colour target"),
        (control.enable_color_writes_on_depth_fail(), "colour writes on depth failure"),
        (control.disable_color_writes_on_depth_pass(), "no colour writes on depth pass"),
    ])?;
    let (depth, stencil) = (registers.get::<DB_Z_INFO>(), registers.get::<DB_STENCIL_INFO>());
    let base = registers.address::<DB_HTILE_DATA_BASE, DB_HTILE_DATA_BASE_HI>(0);
    let has_htile = depth.tile_surface_enable();
    let is_forced_off =
        registers.get::<DB_RENDER_OVERRIDE>().force_hiz_enable() == ForceControl::DISABLE;
    let mut state = DepthState {
        depth: None,
        stencil: None,
        keys: [None; 2],
        has_ranges: has_htile && !is_forced_off,
        clears: [render.depth_clear_enable(), render.stencil_clear_enable()],
    };
    // A plane whose compression is off is expanded wherever a draw covers it, tested or not.
    let keys = |keys, is_disabled, writes| {
        let kept = if writes { Treatment::Compress } else { Treatment::Keep };
        KeyBinding { base, keys, treatment: if is_disabled { Treatment::Expand } else { kept } }
    };
    if depth.format() != ZFormat::Z_INVALID {
        let (test, is_disabled) = (depth_test(registers), render.depth_compress_disable());
        if control.z_enable() || control.depth_bounds_enable() {
            state.depth = Some((depth_binding(registers)?, test));
        }
        if has_htile && (state.depth.is_some() || is_disabled) {
            let keys = keys(Keys::Depth([cleared_depth(registers); 2]), is_disabled, test.writes);
            state.keys[0] = Some((depth_binding(registers)?, keys));
        }
    }
    if stencil.format() == StencilFormat::STENCIL_8 {
        let (tests, is_disabled) = (stencil_tests(registers), render.stencil_compress_disable());
        if control.stencil_enable() {
            state.stencil = Some((stencil_binding(registers)?, tests));
        }
        if has_htile && !stencil.tile_stencil_disable() && (state.stencil.is_some() || is_disabled)
        {
            let cleared = Keys::Stencil(registers.get::<DB_STENCIL_CLEAR>().clear() as u8);
            let keys = keys(cleared, is_disabled, tests.iter().any(StencilTest::writes));
            state.keys[1] = Some((stencil_binding(registers)?, keys));
        }
    }
    Ok(state)
}

/// The integer that stands for 1 in a fixed-point format.
fn scale(registers: &Registers) -> Option<f32> {
    match registers.get::<DB_Z_INFO>().format() {
        ZFormat::Z_16 => Some(65_535.0),
        ZFormat::Z_24 => Some(16_777_215.0),
        _ => None,
    }
}

fn cleared_depth(registers: &Registers) -> u32 {
    let value = registers.get::<DB_DEPTH_CLEAR>().to_f32();
    let fixed = |scale: f32| (value.clamp(0.0, 1.0) * scale).round_ties_even() as u32;
    scale(registers).map_or(value.to_bits(), fixed)
}

fn depth_test(registers: &Registers) -> DepthTest {
    let (control, scale) = (registers.get::<DB_DEPTH_CONTROL>(), scale(registers));
    let is_clamped = !registers.get::<DB_RENDER_OVERRIDE>().disable_viewport_clamp();
    let bounds = [
        registers.get::<DB_DEPTH_BOUNDS_MIN>().to_f32(),
        registers.get::<DB_DEPTH_BOUNDS_MAX>().to_f32(),
    ];
    DepthTest {
        scale,
        compare: if control.z_enable() { control.zfunc() } else { CompareFrag::ALWAYS },
        writes: control.z_enable()
            && control.z_write_enable()
            && !registers.get::<DB_DEPTH_VIEW>().z_read_only(),
        bounds: control.depth_bounds_enable().then(|| {
            bounds.map(|bound| scale.map_or(bound, |scale| (bound * scale).round_ties_even()))
        }),
        ranges: from_fn(|index| {
            let min = registers.at::<PA_SC_VPORT_ZMIN>(index).to_f32();
            let max = registers.at::<PA_SC_VPORT_ZMAX>(index).to_f32();
            if is_clamped { [min, max] } else { [f32::NEG_INFINITY, f32::INFINITY] }
        }),
    }
}

fn stencil_tests(registers: &Registers) -> [StencilTest; 2] {
    let (control, ops) =
        (registers.get::<DB_DEPTH_CONTROL>(), registers.get::<DB_STENCIL_CONTROL>());
    let is_read_only = registers.get::<DB_DEPTH_VIEW>().stencil_read_only();
    let test = |compare, values: u32, [on_fail, on_depth_fail, on_pass]: [StencilOp; 3]| {
        let [reference, mask, write_mask, operand] = values.to_le_bytes();
        let write_mask = if is_read_only { 0 } else { write_mask };
        StencilTest {
            compare,
            reference,
            mask,
            write_mask,
            operand,
            on_fail,
            on_depth_fail,
            on_pass,
        }
    };
    let front = test(
        control.stencilfunc(),
        registers.get::<DB_STENCILREFMASK>().0,
        [ops.stencilfail(), ops.stencilzfail(), ops.stencilzpass()],
    );
    let back = test(
        control.stencilfunc_bf(),
        registers.get::<DB_STENCILREFMASK_BF>().0,
        [ops.stencilfail_bf(), ops.stencilzfail_bf(), ops.stencilzpass_bf()],
    );
    [front, if control.backface_enable() { back } else { front }]
}

pub(super) fn depth_binding(registers: &Registers) -> Result<Binding, Fault> {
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
