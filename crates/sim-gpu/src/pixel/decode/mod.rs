//! Reads the state of pixel waves, and of the depth and colour blocks, from the registers.

mod color;
mod depth;
mod rates;

use std::array::from_fn;

use scoria_hw::chip::Chip;
use scoria_hw::regs::*;
use scoria_isa::Isa;
use scoria_sim_lanes::lanes_of;
use scoria_sim_mem::Fault;
use scoria_surface::SwizzleMode;

use super::State;
use super::color::ColorState;
use super::export::{AlphaToMask, ExportState};
use super::inputs::{Input, Inputs, Location};
use super::interlock::Interlock;
use crate::raster::{MAX_SAMPLES, ScanState};
use crate::registers::Registers;
pub use color::has_dcc;

/// Each input and its VGPRs, in the order of the bits of `SPI_PS_INPUT_ENA`.
const INPUTS: [(Input, usize); 16] = [
    (Input::Perspective(Location::Sample), 2),
    (Input::Perspective(Location::Centre), 2),
    (Input::Perspective(Location::Centroid), 2),
    (Input::PullModel, 3),
    (Input::Linear(Location::Sample), 2),
    (Input::Linear(Location::Centre), 2),
    (Input::Linear(Location::Centroid), 2),
    (Input::LineStipple, 1),
    (Input::Coordinate { axis: 0 }, 1),
    (Input::Coordinate { axis: 1 }, 1),
    (Input::Depth, 1),
    (Input::W, 1),
    (Input::FrontFace, 1),
    (Input::Ancillary, 1),
    (Input::Coverage, 1),
    (Input::FixedPosition, 1),
];

impl State {
    pub fn decode(registers: &Registers, chip: Chip) -> Result<State, Fault> {
        let control = registers.get::<DB_SHADER_CONTROL>();
        let is_supersampled = registers.get::<SPI_BARYC_SSAA_CNTL>().0 != 0;
        crate::refuse(&[
            (control.stencil_op_val_export_enable(), "exporting the stencil operand"),
            (is_supersampled, "centres and centroids that follow the sample"),
        ])?;
        let (depth, exports) = (depth::decode(registers)?, exports(registers));
        let color = color::decode(registers, &exports)?;
        let changes_tests = exports.are_taken
            && (control.kill_enable()
                || exports.has_depth
                || exports.has_stencil
                || exports.has_mask
                || exports.alpha_to_mask.is_some());
        let is_resolve = matches!(color, ColorState::Resolve(_));
        let has_outputs = matches!(&color, ColorState::Draw(outputs) if !outputs.is_empty());
        let runs_shader = !is_resolve && (has_outputs || changes_tests || control.exec_on_noop());
        let asks_late = matches!(control.z_order(), ZOrder::LATE_Z | ZOrder::RE_Z);
        let counts = registers.get::<SPI_PS_IN_CONTROL>();
        let attributes = (counts.num_interp() + counts.num_prim_interp()).min(32) as usize;
        Ok(State {
            scan: ScanState::decode(registers),
            rates: if runs_shader { rates::decode(registers, chip, &exports)? } else { None },
            interlock: if runs_shader { interlock(registers)? } else { None },
            tells_first_vertices: registers.get::<SPI_SHADER_PGM_RSRC1_PS>().load_provoking_vtx(),
            depth,
            color,
            inputs: runs_shader.then(|| inputs(registers, chip)).transpose()?,
            attributes: if runs_shader { attributes } else { 0 },
            exports,
            tests_early: !runs_shader
                || control.depth_before_shader()
                || !(changes_tests || asks_late),
            bins: matches!(
                registers.get::<PA_SC_BINNER_CNTL_0>().binning_mode(registers.generation),
                BinningMode::BINNING_ALLOWED | BinningMode::FORCE_BINNING_ON
            ),
            sees_tests: control.pre_shader_depth_coverage_enable()
                && registers.get::<PA_SC_AA_CONFIG>().coverage_to_shader_select()
                    != CoverageToShader::INPUT_INNER_COVERAGE,
            invocations: match registers.get::<PA_SC_MODE_CNTL_1>().ps_iter_sample() {
                _ if !runs_shader && !is_resolve => 0,
                true => 1 << registers.get::<DB_EQAA>().ps_iter_samples().min(3),
                false => 1,
            },
        })
    }
}

fn interlock(registers: &Registers) -> Result<Option<Interlock>, Fault> {
    let (generation, control) = (registers.generation, registers.get::<DB_SHADER_CONTROL>());
    let (loads, is_ordered) =
        (registers.get::<SPI_SHADER_PGM_RSRC2_PS>(), control.primitive_ordered_pixel_shader());
    crate::refuse(&[
        (loads.load_intrawave_collision(), "overlapping pixels within an ordered wave"),
        (loads.load_collision_waveid() && !is_ordered, "overlaps of waves that are not ordered"),
    ])?;
    let samples =
        control.pops_overlap_num_samples(generation) | control.override_intrinsic_rate(generation);
    let tells_overlap = loads.load_collision_waveid();
    Ok(is_ordered.then_some(Interlock { is_per_sample: samples != 0, tells_overlap }))
}

fn inputs(registers: &Registers, chip: Chip) -> Result<Inputs, Fault> {
    let enables = registers.get::<SPI_PS_INPUT_ENA>();
    let (perspective, interpolated) = (enables.0 & 0xf, enables.0 & 0xff);
    if interpolated == 0 || enables.pos_w_float_ena() && perspective == 0 {
        return Err(Fault::hang(format!("too few barycentrics in SPI_PS_INPUT_ENA {enables:?}")));
    }
    let layout = registers.get::<SPI_PS_INPUT_ADDR>().0;
    if enables.0 & !layout != 0 {
        return Err(Fault::illegal("SPI_PS_INPUT_ENA has an input that SPI_PS_INPUT_ADDR lacks"));
    }
    let (mut enabled, mut vgpr) = (Vec::new(), 0);
    for bit in lanes_of((layout & 0xffff).into()) {
        if enables.0 >> bit & 1 != 0 {
            enabled.push((INPUTS[bit].0, vgpr));
        }
        vgpr += INPUTS[bit].1;
    }

    let source = registers.get::<PA_SC_AA_CONFIG>().coverage_to_shader_select();
    let has_inner_coverage =
        enables.sample_coverage_ena() && source == CoverageToShader::INPUT_INNER_COVERAGE;
    if has_inner_coverage
        && !registers.get::<PA_SC_CONSERVATIVE_RASTERIZATION_CNTL>().under_rast_enable()
    {
        return Err(Fault::illegal("inner coverage needs UNDER_RAST_ENABLE"));
    }

    let control = registers.get::<SPI_BARYC_CNTL>();
    let priorities = registers.get::<PA_SC_CENTROID_PRIORITY_0>().0;
    Ok(Inputs {
        is_recorded: scoria_sim_shader::has_recorded_arithmetic(registers.generation.into()),
        enabled,
        position: match control.pos_float_location() {
            0 => Location::Centre,
            1 => Location::Centroid,
            _ => Location::Sample,
        },
        centres_are_whole: control.pos_float_ulc(),
        face_is_integer: control.front_face_all_bits(),
        centroid_order: from_fn(|rank| nibble(priorities, rank) as usize % MAX_SAMPLES),
        has_inner_coverage,
        // RADV adds a sixteenth of the difference between two such pixels.
        wide_depth_error: if chip.bugs().coarse_depth_is_misplaced { 2.0 / 16.0 } else { 0.0 },
    })
}

fn exports(registers: &Registers) -> ExportState {
    let control = registers.get::<DB_SHADER_CONTROL>();
    let colors = registers.get::<SPI_SHADER_COL_FORMAT>().0;
    let depth_format = registers.get::<SPI_SHADER_Z_FORMAT>().z_export_format();
    ExportState {
        are_taken: colors | depth_format.0 != 0,
        color_formats: from_fn(|export| ExportFormat(nibble(colors, export))),
        depth_format,
        has_depth: control.z_export_enable(),
        has_stencil: control.stencil_test_val_export_enable(),
        has_mask: control.mask_export_enable(),
        alpha_to_mask: alpha_to_mask(registers, depth_format),
        marks_pairs: Isa::from(registers.generation).features().compressed_exports,
        dual_source_targets: registers.generation.features().dual_source_targets,
    }
}

fn alpha_to_mask(registers: &Registers, depth_format: ExportFormat) -> Option<AlphaToMask> {
    let (control, shader) =
        (registers.get::<DB_ALPHA_TO_MASK>(), registers.get::<DB_SHADER_CONTROL>());
    let offsets = [
        control.alpha_to_mask_offset0(),
        control.alpha_to_mask_offset1(),
        control.alpha_to_mask_offset2(),
        control.alpha_to_mask_offset3(),
    ];
    let rounding = if control.offset_round() { 0.5 } else { 0.0 };
    let follows_depth = registers.generation.features().alpha_follows_depth_export;
    (control.alpha_to_mask_enable() && !shader.alpha_to_mask_disable()).then(|| AlphaToMask {
        dither: offsets.map(|offset| (offset as f32 + rounding) / 4.0),
        is_beside_depth: depth_format != ExportFormat::SPI_SHADER_ZERO
            && (follows_depth || shader.coverage_to_mask_enable()),
    })
}

fn nibble(word: u32, index: usize) -> u32 {
    word >> (4 * index) & 0xf
}

fn swizzle_mode(raw: u32) -> Result<SwizzleMode, Fault> {
    SwizzleMode::from_raw(raw).ok_or_else(|| Fault::illegal(format!("swizzle mode {raw}")))
}
