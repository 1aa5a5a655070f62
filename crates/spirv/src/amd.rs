//! The instruction sets of AMD's extensions.

use scoria_ir::{Builder, Interpolation, Io, Op, Slot, Stage, Type, Value, Values};

use crate::alu::{Class, Component};
use crate::error::{MISMATCH, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::{Reader, Shape};
use crate::words::Instruction;

/// The word of an extended instruction that holds its first operand.
const FIRST: usize = 4;

#[derive(Clone, Copy)]
pub enum AmdSet {
    Gcn,
    Ballot,
    VertexParameter,
    Trinary,
}

impl AmdSet {
    pub fn named(name: &[u8]) -> Option<AmdSet> {
        Some(match name {
            b"SPV_AMD_gcn_shader" => AmdSet::Gcn,
            b"SPV_AMD_shader_ballot" => AmdSet::Ballot,
            b"SPV_AMD_shader_explicit_vertex_parameter" => AmdSet::VertexParameter,
            b"SPV_AMD_shader_trinary_minmax" => AmdSet::Trinary,
            _ => return None,
        })
    }
}

/// The minimum, the maximum and the median, each of floats, unsigned integers and signed ones.
const TRINARY: [(Class, Component); 9] = [
    (Class::Float, |b, x| extreme(b, Op::FMin, x)),
    (Class::Integer, |b, x| extreme(b, Op::UMin, x)),
    (Class::Integer, |b, x| extreme(b, Op::IMin, x)),
    (Class::Float, |b, x| extreme(b, Op::FMax, x)),
    (Class::Integer, |b, x| extreme(b, Op::UMax, x)),
    (Class::Integer, |b, x| extreme(b, Op::IMax, x)),
    (Class::Float, |b, x| median(b, [Op::FMin, Op::FMax], x)),
    (Class::Integer, |b, x| median(b, [Op::UMin, Op::UMax], x)),
    (Class::Integer, |b, x| median(b, [Op::IMin, Op::IMax], x)),
];

fn extreme(b: &mut Builder, op: Op, x: &[Value]) -> Value {
    let of_two = b.alu(op, &x[..2]);
    b.alu(op, &[of_two, x[2]])
}

/// The first, held between the other two, which are often constants.
fn median(b: &mut Builder, [min, max]: [Op; 2], x: &[Value]) -> Value {
    let (low, high) = (b.alu(min, &x[1..]), b.alu(max, &x[1..]));
    crate::formulas::clamp(b, [max, min], &[x[0], low, high])
}

/// Of three values, the one for the axis along which a direction is longest. Later axes win ties.
fn by_major_axis(b: &mut Builder, direction: &[Value], [on_x, on_y, on_z]: [Value; 3]) -> Value {
    let [x, y, z] = [0, 1, 2].map(|axis| b.fabs(direction[axis]));
    let longer = b.fmax(x, y);
    let (is_y, is_z) = (b.fge(y, x), b.fge(z, longer));
    let unless_z = b.select(is_y, on_y, on_x);
    b.select(is_z, on_z, unless_z)
}

fn cube_face(b: &mut Builder, direction: &[Value]) -> Value {
    let positive_faces = [0.0, 2.0, 4.0].map(|face| b.f32(face));
    let positive = by_major_axis(b, direction, positive_faces);
    let major = by_major_axis(b, direction, [direction[0], direction[1], direction[2]]);
    let (negative, zero) = (b.fadd_imm(positive, 1.0), b.f32(0.0));
    let is_negative = b.flt(major, zero);
    b.select(is_negative, negative, positive)
}

/// RADV divides by the major coordinate with its sign (Mesa's `vtn_amd.c`), and so turns the negative faces
/// half round from how they are sampled. Programs are tested against that, so this does the same.
fn cube_coordinates(b: &mut Builder, direction: &[Value]) -> Values {
    let [x, y, z] = [direction[0], direction[1], direction[2]];
    let (major, zero) = (by_major_axis(b, direction, [x, y, z]), b.f32(0.0));
    let (is_negative, minus_y) = (b.flt(major, zero), b.fneg(y));
    let [signed_x, signed_z] = [x, z].map(|part| {
        let negated = b.fneg(part);
        b.select(is_negative, negated, part)
    });
    let (twice, minus_signed_z) = (b.fmul_imm(major, 2.0), b.fneg(signed_z));
    let coordinate = |by_axis| {
        let along = by_major_axis(b, direction, by_axis);
        let ratio = b.fdiv(along, twice);
        b.fadd_imm(ratio, 0.5)
    };
    [[minus_signed_z, x, signed_x], [minus_y, signed_z, minus_y]].map(coordinate)[..].into()
}

impl Reader<'_> {
    pub fn amd_instruction(&mut self, inst: Instruction<'_>, set: AmdSet) -> Result<()> {
        let (number, first) = (inst.word(3)?, inst.word(FIRST));
        let results = match (set, number) {
            (AmdSet::Trinary, 1..=9) => {
                let (class, compute) = TRINARY[number as usize - 1];
                return self.componentwise(inst, FIRST, (class, 3, compute));
            }
            (AmdSet::Gcn, 1 | 2) => {
                let direction = self.shaped(first?, Shape::of(Type::B32, 3))?;
                self.set_float_flags(inst.word(1)?, Type::B32);
                match number {
                    1 => Values::from_elem(cube_face(&mut self.b, &direction), 1),
                    _ => cube_coordinates(&mut self.b, &direction),
                }
            }
            (AmdSet::Gcn, 3) => return self.read_clock(inst),
            (AmdSet::Ballot, 1 | 2) => self.swizzle(first?, inst.word(FIRST + 1)?, number == 1)?,
            (AmdSet::Ballot, 3) => {
                let (shape, own) = self.numbers(first?)?;
                let written = self.shaped(inst.word(FIRST + 1)?, shape)?;
                let (target, lane) = (self.index(inst.word(FIRST + 2)?)?, self.lane());
                let is_target = self.b.ieq(lane, target);
                written.into_iter().zip(own).map(|(x, y)| self.b.select(is_target, x, y)).collect()
            }
            (AmdSet::Ballot, 4) => {
                let mask = self.integer(first?)?;
                let mask = self.b.resize_unsigned(Type::B64, mask);
                Values::from_elem(self.b.alu(Op::CountBelow, &[mask]), 1)
            }
            (AmdSet::VertexParameter, 1) => {
                self.require_stage(Stage::Fragment)?;
                let element = self.index(inst.word(FIRST + 1)?)?;
                let input = Pointer { element, ..self.pointer(first?)? };
                ensure(matches!(input.base, Base::Interface { .. }), MISMATCH)?;
                self.load(input)?
            }
            _ => return Err(inst.unsupported()),
        };
        self.set_result(inst, &results)
    }

    /// Reads another lane of the same quad, or of the same 32 lanes. One that is not active gives zero.
    fn swizzle(&mut self, data: u32, pattern: u32, is_in_quad: bool) -> Result<Values> {
        let pattern = self.shaped(pattern, Shape::of(Type::B32, if is_in_quad { 4 } else { 3 }))?;
        let lane = self.lane();
        let (op, operand, source) = if is_in_quad {
            let (own, first) = (self.b.and_imm(lane, 3), self.b.and_imm(lane, !3));
            let other = self.pick(&pattern, own);
            (Op::QuadBroadcast, other, self.b.or(first, other))
        } else {
            let [and, or, xor] = [0, 1, 2].map(|index| self.b.and_imm(pattern[index], 31));
            let keeps_lane = self.b.as_const(and) == Some(31) && self.b.as_const(or) == Some(0);
            let and = self.b.xor_imm(and, 32);
            let kept = self.b.and(lane, and);
            let set = self.b.or(kept, or);
            let source = self.b.xor(set, xor);
            if keeps_lane { (Op::ShuffleXor, xor, source) } else { (Op::Shuffle, source, source) }
        };
        let always = self.b.bool(true);
        let active = self.b.ballot(always);
        let bit = self.bit_of(active, source);
        let is_active = self.b.ine_imm(bit, 0);
        let moved = self.each_as_number(data, op, Some(operand), 0)?;
        let or_zero = |value| {
            let zero = self.b.constant(self.b.ty(value), 0);
            self.b.select(is_active, value, zero)
        };
        Ok(moved.into_iter().map(or_zero).collect())
    }

    /// `BaryCoordPullModelAMD`, which the chip gives as I/W, J/W and 1/W.
    pub fn pull_model(&mut self, axis: u8) -> Value {
        let inverse_w = self.b.built_in(Slot::FragCoord, 3);
        if axis == 2 {
            return inverse_w;
        }
        let io = Io::built_in(Slot::Barycentric, axis + 1);
        let weight = self.b.input(Type::B32, Io { interpolation: Interpolation::Smooth, ..io });
        self.b.fmul(weight, inverse_w)
    }
}
