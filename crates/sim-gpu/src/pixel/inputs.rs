//! The VGPRs that a pixel wave starts with.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;
use scoria_sim_shader::Wave;

use super::Quad;
use crate::raster::{CENTRES, MAX_SAMPLES, Offsets, Scanner};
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
        for bit in crate::set_bits((layout & 0xffff).into()) {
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

    #[inline(always)]
    fn offsets(&self, location: Location, quad: &Quad, scanner: &Scanner) -> Offsets {
        match location {
            Location::Sample => scanner.offsets[usize::from(quad.sample) % MAX_SAMPLES],
            Location::Centroid if scanner.samples > 1 => self.centroids(quad, scanner),
            _ => CENTRES,
        }
    }

    /// The centre of a pixel that is wholly covered; otherwise its best covered sample.
    fn centroids(&self, quad: &Quad, scanner: &Scanner) -> Offsets {
        let [mut xs, mut ys] = CENTRES;
        for lane in 0..4 {
            let covered = quad.input_coverage.pixel(lane);
            let best = self.centroid_order.iter().find(|&&sample| covered >> sample & 1 != 0);
            if let Some(&sample) = best.filter(|_| covered != scanner.full.pixel(lane)) {
                [xs[lane], ys[lane]] = scanner.offsets[sample].map(|axis| axis[lane]);
            }
        }
        [xs, ys]
    }

    #[inline(always)]
    pub fn load(&self, wave: &mut Wave, quads: &[Quad], scanner: &Scanner) {
        let position = match self.control.pos_float_location() {
            0 => Location::Centre,
            1 => Location::Centroid,
            _ => Location::Sample,
        };
        let at = |location, quad: &Quad| self.offsets(location, quad, scanner);
        for &(input, vgpr) in &self.enabled {
            match input {
                Input::Perspective(location) => fill(
                    wave,
                    vgpr,
                    quads,
                    #[inline(always)]
                    |quad| {
                        let (shape, offsets) = (quad.shape, at(location, quad));
                        let inverse_w = shape.inverse_w.in_quad(quad.x, quad.y, &offsets);
                        let i = shape.perspective[0].in_quad(quad.x, quad.y, &offsets);
                        let j = shape.perspective[1].in_quad(quad.x, quad.y, &offsets);

                        [
                            from_fn(|lane| i[lane] / inverse_w[lane]),
                            from_fn(|lane| j[lane] / inverse_w[lane]),
                        ]
                    },
                ),
                Input::PullModel => fill(wave, vgpr, quads, |quad| {
                    let [i, j] = quad.shape.perspective;
                    [i, j, quad.shape.inverse_w]
                        .map(|plane| plane.in_quad(quad.x, quad.y, &CENTRES))
                }),
                Input::Linear(location) => fill(wave, vgpr, quads, |quad| {
                    let offsets = at(location, quad);
                    quad.shape.linear.map(|plane| plane.in_quad(quad.x, quad.y, &offsets))
                }),
                Input::Coordinate { axis } => fill(wave, vgpr, quads, |quad| {
                    let shift = if self.control.pos_float_ulc() { 0.5 } else { 0.0 };
                    let corner = [quad.x, quad.y][axis] as f32 - shift;
                    [at(position, quad)[axis].map(|offset| corner + offset)]
                }),
                Input::Depth => fill(wave, vgpr, quads, |quad| {
                    [quad.shape.z.in_quad(quad.x, quad.y, &at(position, quad))]
                }),
                Input::W => fill(wave, vgpr, quads, |quad| {
                    [quad
                        .shape
                        .inverse_w
                        .in_quad(quad.x, quad.y, &at(position, quad))
                        .map(f32::recip)]
                }),
                _ => fill(wave, vgpr, quads, |quad| [self.integers(input, quad)]),
            }
        }
    }

    #[inline(always)]
    fn integers(&self, input: Input, quad: &Quad) -> [u32; 4] {
        let face = &quad.shape.face;
        match input {
            Input::FrontFace if self.control.front_face_all_bits() => [u32::from(!face.is_back); 4],
            Input::FrontFace => [f32::to_bits(if face.is_back { -1.0 } else { 1.0 }); 4],
            Input::Ancillary => [u32::from(quad.sample) << 8 | u32::from(face.layer) << 16; 4],
            Input::Coverage => from_fn(|lane| quad.input_coverage.pixel(lane)),
            Input::FixedPosition => {
                [0, 1, 1 << 16, 1 << 16 | 1].map(|lane| quad.x | quad.y << 16 | lane)
            }
            // Drivers enable the stipple coordinate only as the cheapest input that starts a wave.
            _ => [0; 4],
        }
    }
}

/// Sets `N` registers from `first`, a quad at a time.
#[inline(always)]
fn fill<const N: usize, T: bytemuck::Pod>(
    wave: &mut Wave,
    first: usize,
    quads: &[Quad],
    values: impl Fn(&Quad) -> [[T; 4]; N],
) {
    let mut registers = [[[T::zeroed(); 4]; 16]; N];
    for (index, quad) in quads.iter().enumerate().take(16) {
        for (register, lanes) in registers.iter_mut().zip(values(quad)) {
            register[index] = lanes;
        }
    }
    for (vgpr, register) in (first..).zip(&registers) {
        *wave.vgpr_mut(vgpr) = bytemuck::cast(*register);
    }
}
