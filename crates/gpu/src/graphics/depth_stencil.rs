//! The depth, depth-bounds and stencil tests, and the count of the samples that pass them.

use scoria_hw::chip::Chip;
use scoria_hw::regs::*;
use scoria_ir::Interlock;

use super::OutputFormats;
use super::state::{self, Compare, GraphicsState};
use crate::Program;
use crate::stream::Emit;

/// The comparisons are in the hardware's order.
fn compare(op: Compare) -> CompareFrag {
    CompareFrag(op as u32)
}

fn stencil_op(op: state::StencilOp) -> StencilOp {
    use state::StencilOp as Op;
    match op {
        Op::Keep => StencilOp::KEEP,
        Op::Zero => StencilOp::ZERO,
        Op::Replace => StencilOp::REPLACE_TEST,
        Op::IncrementAndClamp => StencilOp::ADD_CLAMP,
        Op::DecrementAndClamp => StencilOp::SUB_CLAMP,
        Op::Invert => StencilOp::INVERT,
        Op::IncrementAndWrap => StencilOp::ADD_WRAP,
        Op::DecrementAndWrap => StencilOp::SUB_WRAP,
    }
}

pub(super) fn emit_tests(stream: &mut impl Emit, state: &GraphicsState, formats: &OutputFormats) {
    let has_depth = formats.depth != ZFormat::Z_INVALID;
    let (depth, stencil) = (has_depth && state.depth_test, formats.stencil && state.stencil_test);
    let [front, back] = state.stencil_ops;
    stream.set(
        DB_DEPTH_CONTROL::ZERO
            .with_z_enable(depth)
            .with_z_write_enable(depth && state.depth_write)
            .with_zfunc(compare(state.depth_compare))
            .with_depth_bounds_enable(has_depth && state.depth_bounds_test)
            .with_stencil_enable(stencil)
            .with_backface_enable(stencil)
            .with_stencilfunc(compare(front.compare))
            .with_stencilfunc_bf(compare(back.compare)),
    );
    if state.depth_bounds_test {
        stream.set_from::<DB_DEPTH_BOUNDS_MIN>(0, &state.depth_bounds.map(f32::to_bits));
    }
    if stencil {
        stream.set(
            DB_STENCIL_CONTROL::ZERO
                .with_stencilfail(stencil_op(front.fail))
                .with_stencilzpass(stencil_op(front.pass))
                .with_stencilzfail(stencil_op(front.depth_fail))
                .with_stencilfail_bf(stencil_op(back.fail))
                .with_stencilzpass_bf(stencil_op(back.pass))
                .with_stencilzfail_bf(stencil_op(back.depth_fail)),
        );
    }
}

/// Whether the fragment shader may read the depth target that the same draw writes. It must see
/// the old values, so the tests have to wait for it (RADV's `radv_should_enable_late_z`).
fn needs_late_tests(state: &GraphicsState, program: &Program) -> bool {
    (program.reads_attachments || state.depth_feedback_loop)
        && !program.shader_control.depth_before_shader()
        && (state.depth_test && state.depth_write
            || state.stencil_test && state.stencil_write_mask != [0; 2])
}

/// How `DB_SHADER_CONTROL` differs from the program's own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct ControlOverrides {
    tests_late: bool,
    /// For [a bug](scoria_hw::chip::Bugs::blending_needs_rate_override).
    overrides_rate: bool,
    /// The logarithm of how many samples of a pixel have critical sections of their own.
    interlocked_samples: u32,
}

impl ControlOverrides {
    pub fn of(state: &GraphicsState, program: &Program, chip: Chip) -> ControlOverrides {
        ControlOverrides {
            tests_late: needs_late_tests(state, program),
            overrides_rate: chip.bugs().blending_needs_rate_override
                && state.samples <= 1
                && program.pixel_needs.interlock.is_none()
                && super::blend::blends(state),
            interlocked_samples: match program.pixel_needs.interlock {
                Some(Interlock::Sample) => state.samples.max(1).ilog2(),
                _ => 0,
            },
        }
    }

    pub fn emit(self, stream: &mut impl Emit, program: &Program) {
        /// As the logarithm of a count of samples (RADV's `radv_emit_db_shader_control`).
        const SAFE_RATE: u32 = 2;
        let (generation, mut control) = (stream.generation(), program.shader_control);
        if self.tests_late {
            control = control.with_z_order(ZOrder::LATE_Z);
        }
        control = (control.with_pops_overlap_num_samples(generation, self.interlocked_samples))
            .with_override_intrinsic_rate(generation, self.interlocked_samples);
        if self.overrides_rate {
            control = (control.with_override_intrinsic_rate_enable(generation, true))
                .with_override_intrinsic_rate(generation, SAFE_RATE);
        }
        stream.set(control);
    }
}

/// The register for back faces follows that for front faces, and has the same fields.
pub(super) fn emit_stencil_values(stream: &mut impl Emit, state: &GraphicsState) {
    let faces = [0, 1].map(|face| {
        DB_STENCILREFMASK::ZERO
            .with_stenciltestval(state.stencil_reference[face].into())
            .with_stencilmask(state.stencil_compare_mask[face].into())
            .with_stencilwritemask(state.stencil_write_mask[face].into())
            // What increments and decrements add.
            .with_stencilopval(1)
            .0
    });
    stream.set_from::<DB_STENCILREFMASK>(0, &faces);
}

pub(super) fn emit_occlusion(stream: &mut impl Emit, state: &GraphicsState, counting: bool) {
    stream.set(match counting {
        false => DB_COUNT_CONTROL::ZERO.with_zpass_increment_disable(stream.generation(), true),
        true => DB_COUNT_CONTROL::ZERO
            .with_perfect_zpass_counts(true)
            .with_disable_conservative_zpass_counts(true)
            .with_sample_rate(state.samples.max(1).ilog2())
            .with_zpass_enable(1)
            .with_slice_even_enable(1)
            .with_slice_odd_enable(1),
    });
}
