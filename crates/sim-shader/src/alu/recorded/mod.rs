//! Arithmetic that AMD's manuals leave open, as real cards do it.
//!
//! The results that this is held to are in `tests/recorded`, and docs/arithmetic.md says how
//! far they go. Other generations have the [nearest results](super::float), which `strict` roughens.

mod coefficients;
mod dot;
mod logarithm;
pub(super) mod matrix;
mod powers;
mod sine;
mod unit;

use scoria_isa::{Isa, Opcode};
use scoria_sim_lanes::{Lanes, each, vectorised, widen_half};

use super::float::{self, INFINITY, QUIET, Rounding, SIGN};
use super::{Kernel, Pace, Source, Step};
use crate::registers::Registers;

/// Whether a generation has the recorded arithmetic. The cards were a GFX11 and a GFX12, whose transcendentals agree
/// in every bit, so the generation between them is taken to be as GFX11 is.
pub const fn has_recorded_arithmetic(isa: Isa) -> bool {
    match isa {
        Isa::Gfx10_3 => false,
        Isa::Gfx11 | Isa::Gfx11_5 => true,
    }
}

/// The transcendental unit rounds a half to nearest, whatever the mode says. The result is widened again.
#[inline(always)]
fn nearest_half(single: u32) -> u32 {
    widen_half(float::narrow(f32::from_bits(single), Rounding::Nearest)).to_bits()
}

impl Registers {
    /// Applies a function, but hands a NaN on. Only in IEEE mode is that made quiet. The step's first parameter is set
    /// if the result is to be a half.
    #[inline(always)]
    fn transcend(&mut self, step: &Step, function: impl Fn(&Lanes) -> Lanes) {
        let (uniform, [row, _]) = (step.src[0].uniform(self) as u32, step.src[0].rows(self));
        let mut results = function(&each(|lane| uniform | row[lane]));
        if step.parameters[0] != 0 {
            results = each(|lane| nearest_half(results[lane]));
        }
        let quiet = if self.mode.is_ieee() { QUIET } else { 0 };
        self.fill(step, |[x], lane| if x & !SIGN > INFINITY { x | quiet } else { results[lane] });
    }
}

/// A single from which a half is rounded as it would be from the value itself.
#[inline(always)]
fn for_half(value: f64) -> u32 {
    if value.is_nan() { float::INVALID } else { float::round_to_odd(value).to_bits() }
}

/// A kernel that applies a function to all lanes, with the bits that it keeps of denormals in scope if they are named.
macro_rules! kernel {
    (|$x:ident $(, $kept:ident)?| $results:expr) => {
        |registers, step| {
            $(let $kept = registers.kept_bits();)?
            registers.transcend(step, #[inline(always)] |$x| $results)
        }
    };
}

vectorised!(
    fn transcendental(opcode: Opcode) -> Option<Kernel> {
        use Opcode::*;
        Some(match opcode {
            VRcpF32 | VRcpIflagF32 | VRcpF16 => kernel!(|x| powers::reciprocal(x)),
            VRsqF32 | VRsqF16 => kernel!(|x| powers::reciprocal_root(x)),
            VSqrtF32 | VSqrtF16 => kernel!(|x| powers::root(x)),
            VExpF32 => kernel!(|x| powers::exponential(x)),
            VLogF32 => kernel!(|x| logarithm::logarithm(x)),
            VExpF16 => kernel!(|x| each(|lane| for_half(float::exp2(x.floats()[lane])))),
            VLogF16 => kernel!(|x| each(|lane| for_half(float::log2(x.floats()[lane])))),
            VSinF32 | VSinF16 => kernel!(|x, kept| sine::sine(x, kept)),
            VCosF32 | VCosF16 => kernel!(|x| sine::cosine(x)),
            _ => return None,
        })
    }

    /// Most of these only multiply, which takes a third of the time.
    fn fused_to_half(adds_zero: bool) -> Kernel {
        match adds_zero {
            true => |r, step| {
                let (kept, rounding) = (r.kept_bits(), r.mode.other.rounding);
                r.map_floats(step, kept, |[a, b, zero]| {
                    float::half_fma([float::product_to_odd(a, b), 1.0, zero], rounding)
                });
            },
            false => |r, step| {
                let (kept, rounding) = (r.kept_bits(), r.mode.other.rounding);
                r.map_floats(step, kept, |terms| float::fma_to_odd(terms, rounding));
            },
        }
    }
);

fn dot_product(registers: &mut Registers, step: &Step) {
    registers.map(step, |[a, b, c]| match dot::dot(a, b, c) {
        Ok(sum) if step.parameters[0] != 0 => nearest_half(for_half(sum)),
        Ok(sum) => (sum as f32).to_bits(),
        Err(bits) => bits,
    });
}

/// The step of an opcode whose results are recorded, on sources that have been widened.
pub(super) fn step(opcode: Opcode, sources: &[Source]) -> Option<Step> {
    use Opcode::*;
    let step = match opcode {
        VDot2F32F16 | VDot2cF32F16 | VDot2F16F16 => {
            Step { pace: Pace::Lanewise, ..Step::new(dot_product, sources) }
        }
        VFmaMixloF16 | VFmaMixhiF16 => {
            let adds_zero = sources[2].is_constant() && sources[2].constant as u32 & !SIGN == 0;
            Step::new(fused_to_half(adds_zero), sources)
        }
        _ => Step::new(transcendental(opcode)?, sources),
    };
    Some(step.with(&[opcode.info().dst[0].is_16_bit().into()]))
}

/// Whether `omod` applies to an opcode's result even in a mode that keeps denormals.
pub(super) fn always_scales(opcode: Opcode) -> bool {
    transcendental(opcode).is_some() && !opcode.info().dst[0].is_16_bit()
}
