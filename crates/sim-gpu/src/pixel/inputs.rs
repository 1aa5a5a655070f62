//! The VGPRs that a pixel wave starts with.

use scoria_sim_lanes::{Lanes, each, lanes_of, splat, vectorised};
use scoria_sim_shader::Wave;

use super::quads::Quads;
use crate::raster::{MAX_SAMPLES, Plane, Scanner, Shape, recorded};

/// Where in a pixel something is evaluated.
#[derive(Clone, Copy, Debug)]
pub enum Location {
    Sample,
    Centre,
    Centroid,
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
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

pub struct Inputs {
    /// Barycentrics and w are worked out as [real cards](recorded) do, not to the nearest single.
    pub is_recorded: bool,
    /// Those that are enabled, each with its first VGPR.
    pub enabled: Vec<(Input, usize)>,
    /// Where the coordinates, depth and w are taken.
    pub position: Location,
    /// Coordinates count from a pixel's corner, so that its centre is a whole number.
    pub centres_are_whole: bool,
    /// The face is 1 or 0, not a float whose sign tells.
    pub face_is_integer: bool,
    /// The samples, from the one nearest the centre.
    pub centroid_order: [usize; MAX_SAMPLES],
    /// The coverage is 1 in a pixel that lies wholly within its primitive, and 0 in any other.
    pub has_inner_coverage: bool,
    /// How far to the left of its place the depth of a wide pixel is taken.
    pub wide_depth_error: f32,
}

/// From the position of each coarse pixel to two points in it.
pub struct Offsets {
    pub centres: [Lanes<f32>; 2],
    pub centroids: [Lanes<f32>; 2],
}

impl Inputs {
    pub fn use_coverage(&self, samples: usize) -> bool {
        samples > 1 || self.enabled.iter().any(|(input, _)| matches!(input, Input::Coverage))
    }

    pub fn use_centroids(&self) -> bool {
        self.enabled
            .iter()
            .any(|&(input, _)| matches!(self.location(input), Some(Location::Centroid)))
    }

    /// `None` for an input that is the same all over a pixel.
    #[inline(always)]
    fn location(&self, input: Input) -> Option<Location> {
        match input {
            Input::Perspective(location) | Input::Linear(location) => Some(location),
            Input::PullModel => Some(Location::Centre),
            Input::Coordinate { .. } | Input::Depth | Input::W => Some(self.position),
            _ => None,
        }
    }

    /// The place in each lane's pixel, on the screen.
    #[inline(always)]
    fn points(&self, location: Location, quads: &Quads, scanner: &Scanner) -> [Lanes<f32>; 2] {
        match location {
            Location::Centroid if scanner.estimate.is_some() => {
                Scanner::points(&quads.pixels.positions, &const { [splat(0.5); 2] })
            }
            Location::Sample | Location::Centroid if !scanner.is_centred => {
                Scanner::points(&quads.pixels.positions, &self.offsets(location, quads, scanner))
            }
            _ => Scanner::points(&quads.pixels.positions, &const { [splat(0.5); 2] }),
        }
    }

    #[inline(never)]
    fn coarse_points(
        &self,
        (input, location): (Input, Location),
        quads: &Quads,
        offsets: &Offsets,
    ) -> [Lanes<f32>; 2] {
        let within =
            if let Location::Centroid = location { &offsets.centroids } else { &offsets.centres };
        let [x, y] = Scanner::points(&quads.pixels.positions, within);
        let error = if let Input::Depth = input { self.wide_depth_error } else { 0.0 };
        let errors = quads.by_piece(|block| [if block.rate.0[0] { error } else { 0.0 }; 4]);
        [each(|lane| x[lane] - errors[lane]), y]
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
                is_back if self.face_is_integer => [u32::from(!is_back); 4],
                is_back => [f32::to_bits(if is_back { -1.0 } else { 1.0 }); 4],
            }),
            Input::Ancillary => quads.by_piece(|block| {
                let [wide, tall] = block.rate.0.map(u32::from);
                [wide << 2
                    | tall << 4
                    | u32::from(block.sample) << 8
                    | u32::from(block.shape.face.layer) << 16; 4]
            }),
            Input::Coverage => each(|lane| quads.input_coverage.pixel(lane)),
            Input::FixedPosition => each(|lane| x[lane] | y[lane] << 16),
            // Drivers enable the stipple coordinate only as the cheapest input that starts a wave.
            _ => Lanes::ZERO,
        }
    }
}

#[inline(always)]
fn interpolate(
    quads: &Quads,
    plane: impl Fn(&Shape) -> &Plane,
    points: &[Lanes<f32>; 2],
    steps_across: bool,
) -> Lanes<f32> {
    if steps_across { quads.step_across(plane, points) } else { quads.evaluate(plane, points) }
}

vectorised!(
    pub fn load(
        inputs: &Inputs,
        wave: &mut Wave,
        quads: &Quads,
        coarse: Option<&Offsets>,
        scanner: &Scanner,
    ) {
        for &(input, vgpr) in &inputs.enabled {
            let Some(location) = inputs.location(input) else {
                *wave.vgpr_mut(vgpr) = inputs.integers(input, quads);
                continue;
            };
            let points = &match coarse {
                Some(offsets) => inputs.coarse_points((input, location), quads, offsets),
                None => inputs.points(location, quads, scanner),
            };
            // No card's results at other places than the centre are recorded.
            let is_centre = scanner.is_centred || matches!(location, Location::Centre);
            let steps = inputs.is_recorded && is_centre && coarse.is_none();
            let mut set =
                |offset: usize, values| *wave.vgpr_mut(vgpr + offset).floats_mut() = values;
            match input {
                Input::Perspective(_) | Input::PullModel | Input::W => {
                    let inverse_w = interpolate(quads, |shape| &shape.inverse_w, points, steps);
                    let w = inputs.is_recorded.then(
                        #[inline(always)]
                        || recorded::reciprocals(&inverse_w),
                    );
                    if let Input::W = input {
                        set(0, w.unwrap_or(each(|lane| inverse_w[lane].recip())));
                        continue;
                    }
                    for index in 0..2 {
                        let over_w =
                            interpolate(quads, |shape| &shape.perspective[index], points, steps);
                        match (input, &w) {
                            (Input::PullModel, _) => set(index, over_w),
                            (_, Some(w)) => {
                                set(index, each(|l| recorded::multiply(over_w[l], w[l])))
                            }
                            _ => set(index, each(|lane| over_w[lane] / inverse_w[lane])),
                        }
                    }
                    if let Input::PullModel = input {
                        set(2, inverse_w);
                    }
                }
                Input::Linear(_) => {
                    for index in 0..2 {
                        set(index, interpolate(quads, |shape| &shape.linear[index], points, steps));
                    }
                }
                Input::Coordinate { axis } => {
                    let shift = if inputs.centres_are_whole { 0.5 } else { 0.0 };
                    set(0, each(|lane| points[axis][lane] - shift));
                }
                _ => set(0, quads.evaluate(|shape| &shape.z, points)),
            }
        }
    }
);
