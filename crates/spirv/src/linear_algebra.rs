//! Products of vectors and matrices, determinants and inverses. A matrix is a flat list of its columns.

use scoria_ir::{Builder, Value, Values};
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
        if inst.op == Op::MatrixTimesScalar && self.is_integer_matrix(inst.word(2)?)? {
            return self.scale_integer_matrix(inst);
        }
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
}
