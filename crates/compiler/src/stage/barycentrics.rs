//! The weights with which a fragment's inputs are interpolated.

use scoria_ir::{Builder, Interpolation, Io, Op, Sampling, Source, Type, Value};

use super::Context;
use super::arguments::{Trailing, pixel_input, trailing};
use crate::{PixelInput, UserData, amd};

/// Those of the second and third vertices, in the hardware's order, where an input is read.
pub(super) fn weights(
    context: &Context<'_>,
    b: &mut Builder,
    io: Io,
    source: Source<'_>,
) -> [Value; 2] {
    use PixelInput::*;
    let [center, centroid, sample] = match io.interpolation {
        Interpolation::NoPerspective => [LinearCenter, LinearCentroid, LinearSample],
        _ => [PerspectiveCenter, PerspectiveCentroid, PerspectiveSample],
    };
    let input = match (source.inst.op, io.sampling) {
        (Op::InterpolateAtOffset, _) => {
            return offset_barycentrics(b, center, [source.args[0], source.args[1]]);
        }
        (Op::InterpolateAtSample, _) => {
            let offset = sample_offset(context, b, source.args[0]);
            return offset_barycentrics(b, center, offset);
        }
        (_, Sampling::Centroid) => centroid,
        (_, Sampling::Center) if !context.info.sample_shading => center,
        _ => sample,
    };
    [0, 1].map(|component| pixel_input(b, input, component))
}

/// From the centre of the pixel to one of its samples.
fn sample_offset(context: &Context<'_>, b: &mut Builder, sample: Value) -> [Value; 2] {
    let (low, width) = (b.shl_imm(sample, 2), b.u32(4));
    let (table, lane) =
        (context.arguments.pointer(b, UserData::SampleLocations), amd::lane_index(b));
    let pixel = b.and_imm(lane, 3);
    let offset = b.shl_imm(pixel, 3);
    let both = amd::load_constant(b, Type::vector(32, 2), table, offset);
    [0, 1].map(|axis| {
        let nibbles = b.extract(both, axis);
        let sixteenths = b.ubitfield(nibbles, low, width);
        let sixteenths = b.convert(Op::UToF, Type::B32, sixteenths);
        let from_corner = b.fmul_imm(sixteenths, 1.0 / 16.0);
        b.fadd_imm(from_corner, -0.5)
    })
}

/// The weight of one vertex in the API's order, where a point has one vertex and a line two.
pub(super) fn of_vertex(
    context: &Context<'_>,
    b: &mut Builder,
    io: Io,
    source: Source<'_>,
) -> Value {
    let [i, j] = weights(context, b, io, source);
    let (zero, one, sum) = (b.f32(0.0), b.f32(1.0), b.fadd(i, j));
    let rest = b.fsub(one, sum);
    let vertex = usize::from(io.component).min(2);

    // The hardware rotates a triangle, and tells each quad by how much.
    let (rotations, lane) = (trailing(b, Trailing::ProvokingCorners), amd::lane_index(b));
    let quad = b.ushr_imm(lane, 2);
    let (low, width) = (b.shl_imm(quad, 1), b.u32(2));
    let rotation = b.ubitfield(rotations, low, width);
    let rotated = |by: usize| [rest, i, j][(vertex + by) % 3];
    let in_triangle = pick(b, rotation, [0, 1, 2].map(rotated));

    let corners = context.arguments.user(b, UserData::PrimitiveCorners);
    let kind = b.iadd_imm(corners, u64::from(u32::MAX));
    pick(b, kind, [[one, zero, zero][vertex], [rest, sum, zero][vertex], in_triangle])
}

pub(super) fn pick(b: &mut Builder, index: Value, [first, second, third]: [Value; 3]) -> Value {
    let (is_first, is_second) = (b.ieq_imm(index, 0), b.ieq_imm(index, 1));
    let later = b.select(is_second, second, third);
    b.select(is_first, first, later)
}

/// How each barycentric changes along x and y.
pub(super) fn gradients(b: &mut Builder, center: PixelInput) -> [[Value; 2]; 2] {
    [0, 1].map(|component| {
        let weight = pixel_input(b, center, component);
        [Op::DdxCoarse, Op::DdyCoarse].map(|derivative| b.alu(derivative, &[weight]))
    })
}

fn offset_barycentrics(b: &mut Builder, center: PixelInput, [x, y]: [Value; 2]) -> [Value; 2] {
    let gradients = gradients(b, center);
    [0, 1].map(|component| {
        let ([along_x, along_y], weight) =
            (gradients[component], pixel_input(b, center, component as u32));
        let moved = b.ffma(along_x, x, weight);
        b.ffma(along_y, y, moved)
    })
}
