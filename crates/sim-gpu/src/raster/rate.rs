//! Shading rates: how many pixels one invocation of a pixel shader stands for.

use scoria_hw::chip::Generation;
use scoria_hw::regs::VrsCombiner;

/// For each axis, whether a coarse pixel is two pixels long. The chip has none longer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate(pub [bool; 2]);

impl Rate {
    pub const FINE: Rate = Rate([false; 2]);

    /// From the logarithms of its sides.
    pub fn of(logarithms: [u32; 2]) -> Rate {
        Rate(logarithms.map(|it| it != 0))
    }

    /// The bits of a lane's number that differ within a coarse pixel.
    pub fn index(self) -> usize {
        usize::from(self.0[0]) | usize::from(self.0[1]) << 1
    }

    /// What a combiner makes of this rate and its own.
    pub fn combine(self, mode: VrsCombiner, own: Rate) -> Rate {
        Rate([0, 1].map(|axis| match mode {
            VrsCombiner::PASSTHRU => self.0[axis],
            VrsCombiner::OVERRIDE => own.0[axis],
            VrsCombiner::MIN => self.0[axis] && own.0[axis],
            // A sum is held to the longest side.
            _ => self.0[axis] || own.0[axis],
        }))
    }
}

/// The order of the two logarithms in the four bits that a shader exports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RateCoding {
    WidthFirst,
    /// As in an image of rates.
    HeightFirst,
}

impl RateCoding {
    /// From RADV's `radv_nir_lower_primitive_shading_rate.c`.
    pub fn of(generation: Generation) -> RateCoding {
        match generation.features().rate_image {
            Some(_) => RateCoding::HeightFirst,
            None => RateCoding::WidthFirst,
        }
    }

    pub fn decode(self, bits: u32) -> Rate {
        let [low, high] = [bits & 3, bits >> 2 & 3];
        Rate::of(if self == RateCoding::WidthFirst { [low, high] } else { [high, low] })
    }
}
