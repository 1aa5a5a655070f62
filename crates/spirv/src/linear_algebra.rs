//! Products of vectors and matrices, determinants and inverses. A matrix is a flat list of its columns.

use scoria_ir::{Builder, Op as Ir, Type, Value, Values};
use spirv::Op;

use crate::error::{MISMATCH, Result, ensure};
use crate::reader::{Reader, Shape};
use crate::types::Kind;
use crate::words::{Id, Instruction};

/// The sum of products, in order. The lists are not empty.
pub fn dot(b: &mut Builder, xs: impl IntoIterator<Item = Value>, ys: &[Value]) -> Value {
    xs.into_iter().zip(ys).fold(Value::NONE, |sum, (x, &y)| {
        let product = b.fmul(x, y);
        sum.get().map_or(product, |sum| b.fadd(sum, product))
    })
}

fn row(matrix: &[Value], rows: usize, index: usize) -> impl Iterator<Item = Value> {
    matrix[index..].iter().copied().step_by(rows)
}

/// The determinant of a square matrix of up to four columns, by expansion along the first.
/// Value numbering merges the minors that repeat.
pub fn determinant(b: &mut Builder, matrix: &[Value]) -> Value {
    let size = matrix.len().isqrt();
    if size == 1 {
        return matrix[0];
    }
    let cofactors: Values = (0..size).map(|row| cofactor(b, matrix, 0, row)).collect();
    dot(b, cofactors, matrix)
}

fn cofactor(b: &mut Builder, matrix: &[Value], column: usize, row: usize) -> Value {
    let size = matrix.len().isqrt();
    let kept = (0..matrix.len()).filter(|index| index / size != column && index % size != row);
    let minor = determinant(b, &kept.map(|index| matrix[index]).collect::<Values>());
    if (column + row) % 2 == 1 { b.fneg(minor) } else { minor }
}

pub fn inverse(b: &mut Builder, matrix: &[Value]) -> Values {
    let size = matrix.len().isqrt();
    let whole = determinant(b, matrix);
    let element = |index| {
        let transposed = cofactor(b, matrix, index % size, index / size);
        b.fdiv(transposed, whole)
    };
    (0..matrix.len()).map(element).collect()
}

impl Reader<'_> {
    /// A float operand and its number of rows. A vector is one column.
    pub fn matrix(&self, id: Id) -> Result<(Shape, Values, usize)> {
        let (shape, scalars) = self.floats(id)?;
        let rows = match self.types[self.typed(id)?.0].kind {
            Kind::Matrix { len, .. } => shape.len / len as usize,
            _ => shape.len,
        };
        Ok((shape, scalars, rows))
    }

    pub fn linear_algebra(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (shape, left, rows) = self.matrix(inst.word(2)?)?;
        if inst.op == Op::Transpose {
            return self.set_result(
                inst,
                &(0..rows).flat_map(|index| row(&left, rows, index)).collect::<Values>(),
            );
        }
        let (right_shape, right, right_rows) = self.matrix(inst.word(3)?)?;
        // Every product is one of two matrices, once a vector on the left is seen as a row or a column.
        let (rows, inner) = match inst.op {
            Op::Dot | Op::VectorTimesMatrix => (1, right_rows),
            Op::VectorTimesScalar | Op::MatrixTimesScalar | Op::OuterProduct => (left.len(), 1),
            _ => (rows, right_rows),
        };
        ensure(shape.scalar == right_shape.scalar && rows * inner == left.len(), MISMATCH)?;
        self.set_float_flags(inst.word(1)?, shape.scalar);
        let mut product = Values::new();
        for column in right.chunks(inner) {
            product
                .extend((0..rows).map(|index| dot(&mut self.b, row(&left, rows, index), column)));
        }
        self.set_result(inst, &product)
    }

    pub fn integer_dot(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.result_shape(inst)?.scalar;
        let (shape, mut left) = self.integers(inst.word(2)?)?;
        let mut right = self.shaped(inst.word(3)?, shape)?;
        let left_signed = !matches!(inst.op, Op::UDot | Op::UDotAccSat);
        let right_signed = matches!(inst.op, Op::SDot | Op::SDotAccSat);
        let saturates = matches!(inst.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
        let accumulator = if saturates { self.scalar(inst.word(4)?, ty)? } else { Value::NONE };
        ensure(ty != Type::BOOL, MISMATCH)?;
        let b = &mut self.b;
        if shape.len == 1 {
            ensure(shape.scalar == Type::B32, MISMATCH)?;
            (left, right) = (b.regroup(&left, Type::B8), b.regroup(&right, Type::B8));
        }
        let resize = |b: &mut Builder, signed, value| {
            if signed { b.resize_signed(ty, value) } else { b.resize_unsigned(ty, value) }
        };
        let mut sum = b.constant(ty, 0);
        if b.ty(left[0]) == Type::B8 && left.len() == 4 && left_signed == right_signed {
            let args = [b.regroup(&left, Type::B32)[0], b.regroup(&right, Type::B32)[0], b.u32(0)];
            let packed = b.alu(if left_signed { Ir::IDot4x8 } else { Ir::UDot4x8 }, &args);
            sum = resize(b, left_signed, packed);
        } else {
            for (x, y) in left.into_iter().zip(right) {
                let (x, y) = (resize(b, left_signed, x), resize(b, right_signed, y));
                let product = b.imul(x, y);
                sum = b.iadd(sum, product);
            }
        }
        if saturates {
            sum = b.alu(if left_signed { Ir::IAddSat } else { Ir::UAddSat }, &[sum, accumulator]);
        }
        self.set_result(inst, &[sum])
    }
}
