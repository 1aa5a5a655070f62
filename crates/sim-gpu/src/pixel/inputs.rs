//! The VGPRs that a pixel wave starts with.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_lanes::{Lanes, each, lanes_of, splat, vectorised};
use scoria_sim_mem::Fault;
use scoria_sim_shader::Wave;

use super::quads::Quads;
use crate::raster::{MAX_SAMPLES, Scanner};
use crate::registers::Registers;

/// Where in a pixel something is evaluated.
#[derive(Clone, Copy, Debug)]
enum Location {
    Sample,
    Centre,
    Centroid,
}

#[derive(Clone, Copy, Debug)]
enum Input {
    Perspective(Location),
    /// I/W, J/W and 1/W at the centre, for a shader that interpolates at places of its own.
    PullModel,
    Linear(Location),
    LineStipple,
    Coordinate {
        axis: usize,
    },
    Depth,
    W,
    FrontFace,
    Ancillary,
    Coverage,
    FixedPosition,
}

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

pub struct Inputs {
    /// Those that are enabled, each with its first VGPR.
    enabled: Vec<(Input, usize)>,
    control: SPI_BARYC_CNTL,
    /// The samples, from the one nearest the centre.
    centroid_order: [usize; MAX_SAMPLES],
}

impl Inputs {
    pub fn new(registers: &Registers) -> Result<Inputs, Fault> {
        let enables = registers.get::<SPI_PS_INPUT_ENA>();
        let (perspective, interpolated) = (enables.0 & 0xf, enables.0 & 0xff);
        if interpolated == 0 || enables.pos_w_float_ena() && perspective == 0 {
            return Err(Fault::hang(format!(
                "too few barycentrics in SPI_PS_INPUT_ENA {enables:?}"
            )));
        }
        let layout = registers.get::<SPI_PS_INPUT_ADDR>().0;
        if enables.0 & !layout != 0 {
            return Err(Fault::illegal(
                "SPI_PS_INPUT_ENA has an input that SPI_PS_INPUT_ADDR lacks",
            ));
        }
        let (mut enabled, mut vgpr) = (Vec::new(), 0);
        for bit in lanes_of((layout & 0xffff).into()) {
            if enables.0 >> bit & 1 != 0 {
                enabled.push((INPUTS[bit].0, vgpr));
            }
            vgpr += INPUTS[bit].1;
        }
        let priorities = registers.get::<PA_SC_CENTROID_PRIORITY_0>().0;
        Ok(Inputs {
            enabled,
            control: registers.get(),
            centroid_order: from_fn(|rank| (priorities >> (4 * rank)) as usize % MAX_SAMPLES),
        })
    }

    pub fn use_coverage(&self, samples: usize) -> bool {
        samples > 1 || self.enabled.iter().any(|(input, _)| matches!(input, Input::Coverage))
    }

    /// The place in each lane's pixel, on the screen.
    #[inline(always)]
    fn points(&self, location: Location, quads: &Quads, scanner: &Scanner) -> [Lanes<f32>; 2] {
        match location {
            Location::Sample | Location::Centroid if scanner.samples > 1 => {
                Scanner::points(&quads.pixels.positions, &self.offsets(location, quads, scanner))
            }
            _ => Scanner::points(&quads.pixels.positions, &const { [splat(0.5); 2] }),
        }
    }

    /// A centroid is the centre of a pixel that is wholly covered, and otherwise its best covered sample.
    #[inline(never)]
    fn offsets(&self, location: Location, quads: &Quads, scanner: &Scanner) -> [Lanes<f32>; 2] {
        if let Location::Sample = location {
            return [0, 1].map(|axis| {
                quads.by_piece(|block| scanner.offsets(block.sample.into())[axis].quads()[0])
            });
        }
        let covered = &quads.input_coverage.0[..scanner.samples];
        let (mut offsets, mut waiting) =
            ([splat(0.5); 2], !covered.iter().fold(u64::MAX, |all, lanes| all & lanes));
        for &sample in self.centroid_order.iter().filter(|&&sample| sample < covered.len()) {
            for lane in lanes_of(waiting & covered[sample]) {
                (0..2).for_each(|axis| offsets[axis][lane] = scanner.offsets(sample)[axis][lane]);
            }
            waiting &= !covered[sample];
        }
        offsets
    }

    #[inline(never)]
    fn integers(&self, input: Input, quads: &Quads) -> Lanes {
        let [x, y] = &quads.pixels.positions;
        match input {
            Input::FrontFace => quads.by_piece(|block| match block.shape.face.is_back {
                is_back if self.control.front_face_all_bits() => [u32::from(!is_back); 4],
                is_back => [f32::to_bits(if is_back { -1.0 } else { 1.0 }); 4],
            }),
            Input::Ancillary => quads.by_piece(|block| {
                [u32::from(block.sample) << 8 | u32::from(block.shape.face.layer) << 16; 4]
            }),
            Input::Coverage => each(|lane| quads.input_coverage.pixel(lane)),
            Input::FixedPosition => each(|lane| x[lane] | y[lane] << 16),
            // Drivers enable the stipple coordinate only as the cheapest input that starts a wave.
            _ => Lanes::ZERO,
        }
    }
}

vectorised!(
    pub fn load(inputs: &Inputs, wave: &mut Wave, quads: &Quads, scanner: &Scanner) {
        let position = match inputs.control.pos_float_location() {
            0 => Location::Centre,
            1 => Location::Centroid,
            _ => Location::Sample,
        };
        for &(input, vgpr) in &inputs.enabled {
            let location = match input {
                Input::Perspective(location) | Input::Linear(location) => location,
                Input::PullModel => Location::Centre,
                Input::Coordinate { .. } | Input::Depth | Input::W => position,
                _ => {
                    *wave.vgpr_mut(vgpr) = inputs.integers(input, quads);
                    continue;
                }
            };
            let points = &inputs.points(location, quads, scanner);
            let mut set =
                |offset: usize, values| *wave.vgpr_mut(vgpr + offset).floats_mut() = values;
            match input {
                Input::Perspective(_) | Input::PullModel | Input::W => {
                    let inverse_w = quads.evaluate(|shape| &shape.inverse_w, points);
                    if let Input::W = input {
                        set(0, each(|lane| inverse_w[lane].recip()));
                        continue;
                    }
                    for index in 0..2 {
                        let over_w = quads.evaluate(|shape| &shape.perspective[index], points);
                        match input {
                            Input::PullModel => set(index, over_w),
                            _ => set(index, each(|lane| over_w[lane] / inverse_w[lane])),
                        }
                    }
                    if let Input::PullModel = input {
                        set(2, inverse_w);
                    }
                }
                Input::Linear(_) => {
                    for index in 0..2 {
                        set(index, quads.evaluate(|shape| &shape.linear[index], points));
                    }
                }
                Input::Coordinate { axis } => {
                    let shift = if inputs.control.pos_float_ulc() { 0.5 } else { 0.0 };
                    set(0, each(|lane| points[axis][lane] - shift));
                }
                _ => set(0, quads.evaluate(|shape| &shape.z, points)),
            }
        }
    }
);
