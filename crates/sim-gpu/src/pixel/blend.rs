//! Blending, on a range of a wave's lanes at once.

use std::ops::Range;

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;
use scoria_sim_shader::Lanes;

use super::export::Colors;
use crate::registers::Registers;

type Floats = [Lanes<f32>; 4];

const ALPHA: usize = 3;

#[derive(Clone, Copy)]
struct Equation {
    source: BlendFactor,
    destination: BlendFactor,
    combine: CombFunc,
}

pub struct Blend {
    color: Equation,
    alpha: Equation,
    constant: [f32; 4],
    /// The range to which a fixed-point target holds the inputs.
    range: Option<[f32; 2]>,
}

/// The colours that factors are taken from.
struct Inputs<'a> {
    source: &'a Floats,
    second: &'a Floats,
    destination: &'a Floats,
    lanes: Range<usize>,
}

impl Blend {
    pub fn new(
        registers: &Registers,
        control: CB_BLEND_CONTROL,
        range: Option<[f32; 2]>,
    ) -> Result<Blend, Fault> {
        let color = Equation {
            source: control.color_srcblend(),
            destination: control.color_destblend(),
            combine: control.color_comb_fcn(),
        };
        let alpha = Equation {
            source: control.alpha_srcblend(),
            destination: control.alpha_destblend(),
            combine: control.alpha_comb_fcn(),
        };
        let constant = [
            registers.get::<CB_BLEND_RED>().to_f32(),
            registers.get::<CB_BLEND_GREEN>().to_f32(),
            registers.get::<CB_BLEND_BLUE>().to_f32(),
            registers.get::<CB_BLEND_ALPHA>().to_f32(),
        ];
        let blend = Blend {
            color,
            alpha: if control.separate_alpha_blend() { alpha } else { color },
            constant: constant.map(|c| range.map_or(c, |[min, max]| super::clamp(c, min, max))),
            range,
        };
        let is_unknown = |factor: BlendFactor| {
            matches!(factor, BlendFactor::BOTH_SRC_ALPHA | BlendFactor::BOTH_INV_SRC_ALPHA)
                || factor.0 > BlendFactor::ONE_MINUS_CONSTANT_ALPHA.0
        };
        crate::refuse(&[(blend.factors().into_iter().any(is_unknown), "this blend factor")])?;
        Ok(blend)
    }

    fn factors(&self) -> [BlendFactor; 4] {
        [self.color.source, self.color.destination, self.alpha.source, self.alpha.destination]
    }

    pub fn is_dual_source(&self) -> bool {
        let second_source = BlendFactor::SRC1_COLOR.0..=BlendFactor::INV_SRC1_ALPHA.0;
        self.factors().iter().any(|factor| second_source.contains(&factor.0))
    }

    /// Prepares an exported colour for [`Blend::apply`].
    #[inline(always)]
    pub fn clamp(&self, colors: &mut Colors) {
        if let Some([min, max]) = self.range {
            let values: &mut [f32] = bytemuck::cast_slice_mut(colors);
            values.iter_mut().for_each(|value| *value = super::clamp(*value, min, max));
        }
    }

    #[inline(always)]
    pub fn apply(
        &self,
        sources: &[Colors; 2],
        destination: &Colors,
        lanes: Range<usize>,
        result: &mut Colors,
    ) {
        let inputs = Inputs {
            source: bytemuck::cast_ref(&sources[0]),
            second: bytemuck::cast_ref(&sources[1]),
            destination: bytemuck::cast_ref(destination),
            lanes: lanes.clone(),
        };
        let mut term = [0.0; 64];
        for (component, result) in bytemuck::cast_mut::<_, Floats>(result).iter_mut().enumerate() {
            let equation = if component == ALPHA { self.alpha } else { self.color };
            let (source, destination) = (&mut result[lanes.clone()], &mut term[lanes.clone()]);
            source.copy_from_slice(&inputs.source[component][lanes.clone()]);
            destination.copy_from_slice(&inputs.destination[component][lanes.clone()]);
            self.scale(source, equation.source, component, &inputs);
            self.scale(destination, equation.destination, component, &inputs);
            match equation.combine {
                CombFunc::SRC_MINUS_DST => update(source, destination, |s, d| s - d),
                CombFunc::DST_MINUS_SRC => update(source, destination, |s, d| d - s),
                CombFunc::MIN_DST_SRC => update(source, destination, f32::min),
                CombFunc::MAX_DST_SRC => update(source, destination, f32::max),
                _ => update(source, destination, |s, d| s + d),
            }
        }
    }

    /// Multiplies one component by a factor.
    #[inline(always)]
    fn scale(&self, values: &mut [f32], factor: BlendFactor, component: usize, inputs: &Inputs) {
        use BlendFactor as F;
        let mut by_constant =
            |constant: f32| values.iter_mut().for_each(|value| *value *= constant);
        let (colors, component, is_inverted) = match factor {
            F::ZERO => return values.fill(0.0),
            F::CONSTANT_COLOR => return by_constant(self.constant[component]),
            F::ONE_MINUS_CONSTANT_COLOR => return by_constant(1.0 - self.constant[component]),
            F::CONSTANT_ALPHA => return by_constant(self.constant[ALPHA]),
            F::ONE_MINUS_CONSTANT_ALPHA => return by_constant(1.0 - self.constant[ALPHA]),
            F::SRC_ALPHA_SATURATE if component != ALPHA => {
                for (value, lane) in values.iter_mut().zip(inputs.lanes.clone()) {
                    *value *= inputs.source[ALPHA][lane].min(1.0 - inputs.destination[ALPHA][lane]);
                }
                return;
            }
            F::SRC_COLOR => (inputs.source, component, false),
            F::ONE_MINUS_SRC_COLOR => (inputs.source, component, true),
            F::SRC_ALPHA => (inputs.source, ALPHA, false),
            F::ONE_MINUS_SRC_ALPHA => (inputs.source, ALPHA, true),
            F::DST_COLOR => (inputs.destination, component, false),
            F::ONE_MINUS_DST_COLOR => (inputs.destination, component, true),
            F::DST_ALPHA => (inputs.destination, ALPHA, false),
            F::ONE_MINUS_DST_ALPHA => (inputs.destination, ALPHA, true),
            F::SRC1_COLOR => (inputs.second, component, false),
            F::INV_SRC1_COLOR => (inputs.second, component, true),
            F::SRC1_ALPHA => (inputs.second, ALPHA, false),
            F::INV_SRC1_ALPHA => (inputs.second, ALPHA, true),
            _ => return,
        };
        let factors = &colors[component][inputs.lanes.clone()];
        if is_inverted {
            update(values, factors, |value, factor| value * (1.0 - factor));
        } else {
            update(values, factors, |value, factor| value * factor);
        }
    }
}

#[inline(always)]
fn update(values: &mut [f32], others: &[f32], combine: impl Fn(f32, f32) -> f32) {
    values.iter_mut().zip(others).for_each(|(value, &other)| *value = combine(*value, other));
}
