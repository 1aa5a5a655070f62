//! Cube maps. The texture unit takes a face and a place on it, so the shader does the projection.

use scoria_ir::{Builder, Value, Values};
use scoria_isa::Opcode;

use crate::amd;

/// The texture unit wants the coordinates of a face to run from 1 to 2.
const FACE_CENTER: f32 = 1.5;
/// How far apart it wants the cubes of an array.
const CUBE_STRIDE: f32 = 8.0;

/// Turns a direction and an optional layer into `s`, `t` and a face, and the direction's gradients,
/// if there are any, into those of `s` and `t`.
pub(super) fn project(b: &mut Builder, coordinates: &mut Values, gradients: &mut [Values; 2]) {
    let opcodes = [Opcode::VCubescF32, Opcode::VCubetcF32, Opcode::VCubemaF32, Opcode::VCubeidF32];
    let [sc, tc, twice_major, face] = opcodes.map(|opcode| amd::alu(b, opcode, &coordinates[..3]));
    let length = b.fabs(twice_major);
    let scale = b.frcp(length);
    for gradient in gradients.iter_mut().filter(|gradient| !gradient.is_empty()) {
        // The quotient rule, for s = sc / length.
        let [d_sc, d_tc, d_major] = onto_face(b, gradient, face, twice_major);
        let d_length = b.fadd(d_major, d_major);
        let derive = |(c, d_c)| {
            let s = b.fmul(c, scale);
            let shrink = b.fmul(s, d_length);
            let numerator = b.fsub(d_c, shrink);
            b.fmul(numerator, scale)
        };
        *gradient = [(sc, d_sc), (tc, d_tc)].into_iter().map(derive).collect();
    }
    let (center, stride) = (b.f32(FACE_CENTER), b.f32(CUBE_STRIDE));
    let slice = coordinates.get(3).map_or(face, |&layer| b.ffma(layer, stride, face));
    *coordinates =
        Values::from_slice(&[b.ffma(sc, scale, center), b.ffma(tc, scale, center), slice]);
}

/// A vector in the axes of a face: along `s`, along `t`, and outwards. These are the rows of the
/// Vulkan specification's table of cube map face and derivative selection.
fn onto_face(b: &mut Builder, vector: &[Value], face: Value, major: Value) -> [Value; 3] {
    let [x, y, z] = [vector[0], vector[1], vector[2]];
    let [zero, first_y_face, first_z_face] = [0.0, 2.0, 4.0].map(|number| b.f32(number));
    let (is_x, is_z, is_negative) =
        (b.flt(face, first_y_face), b.fge(face, first_z_face), b.flt(major, zero));
    let [signed_x, signed_y, signed_z] = [x, y, z].map(|part| {
        let negated = b.fneg(part);
        b.select(is_negative, negated, part)
    });
    let (minus_y, minus_signed_z) = (b.fneg(y), b.fneg(signed_z));
    let by_axis = [
        [minus_signed_z, x, signed_x],
        [minus_y, signed_z, minus_y],
        [signed_x, signed_y, signed_z],
    ];
    by_axis.map(|[on_x, on_y, on_z]| {
        let on_y_or_z = b.select(is_z, on_z, on_y);
        b.select(is_x, on_x, on_y_or_z)
    })
}
