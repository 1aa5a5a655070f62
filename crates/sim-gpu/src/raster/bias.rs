//! Depth bias.

use scoria_hw::regs::*;

use super::shape::Plane;
use super::viewport::Projected;
use crate::registers::Registers;

pub struct DepthBias {
    format: PA_SU_POLY_OFFSET_DB_FMT_CNTL,
    clamp: f64,
    /// The slope factor and the constant factor, of front and of back faces.
    factors: [[f32; 2]; 2],
}

impl DepthBias {
    pub fn new(registers: &Registers) -> DepthBias {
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

    pub fn of(&self, corners: &[Projected; 3], is_back: bool) -> f64 {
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
