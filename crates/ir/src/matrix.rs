//! Cooperative matrices: 16 × 16 elements that the lanes of a subgroup hold between them.
//!
//! The IR has no type for them. A lane's elements are scalars, so all but [`Op::MatrixProduct`] is ordinary code.

use crate::{Builder, Op, Type, Value, Values, immediate, named_enum};

/// The rows of a matrix, and its columns.
pub const MATRIX_SIDE: u32 = 16;

/// What a matrix is in a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Left,
    Right,
    Sum,
}

/// Which lane holds which elements.
///
/// A lane has a run of adjacent elements of one *line*: a row of a left factor, and a column of any other matrix. Each 16
/// lanes are a *group*, with a lane for each line. The groups' runs follow each other, and start again when the line ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixLayout {
    lanes: u32,
    /// The length of a run in a factor.
    factor_len: u32,
    /// So many groups take the rows of the chip's own result in turn. The left factor has its rows in the order that
    /// undoes this, so that a lane's sums are adjacent too and move in wide accesses.
    turns: u32,
}

impl MatrixLayout {
    /// RDNA 3's, in which every group holds the whole of each factor.
    pub const fn repeated(lanes: u32) -> MatrixLayout {
        MatrixLayout { lanes, factor_len: MATRIX_SIDE, turns: lanes / MATRIX_SIDE }
    }

    /// The elements that each lane holds.
    pub const fn len(self, role: Role) -> u32 {
        match role {
            Role::Sum => MATRIX_SIDE * MATRIX_SIDE / self.lanes,
            _ => self.factor_len,
        }
    }

    /// So many lanes hold each element once, if the others only repeat them.
    pub fn distinct_lanes(self, role: Role) -> Option<u32> {
        Some(MATRIX_SIDE * MATRIX_SIDE / self.len(role)).filter(|&lanes| lanes < self.lanes)
    }

    /// A lane's line, and the place in that of its first element.
    pub fn place(self, b: &mut Builder, role: Role, lane: Value) -> [Value; 2] {
        let mut line = b.and_imm(lane, (MATRIX_SIDE - 1).into());
        if role == Role::Left {
            let (group, round) =
                (b.and_imm(line, (self.turns - 1).into()), b.udiv_imm(line, self.turns.into()));
            let first = b.imul_imm(group, (MATRIX_SIDE / self.turns).into());
            line = b.or(first, round);
        }
        let (group, len) = (b.udiv_imm(lane, MATRIX_SIDE.into()), self.len(role));
        let run = b.and_imm(group, (MATRIX_SIDE / len - 1).into());
        [line, b.imul_imm(run, len.into())]
    }
}

named_enum! {
    pub enum Factor { Half, SignedByte, UnsignedByte }
}

immediate! {
    /// What the factors of a product hold. Halves add up to 16- or 32-bit floats, and bytes to 32-bit integers, which wrap.
    pub struct Factors {
        pub left: Factor,
        pub right: Factor,
    }
}

impl Builder {
    /// Takes and gives the elements that a lane holds.
    pub fn matrix_product(
        &mut self,
        factors: Factors,
        [left, right, sum]: [&[Value]; 3],
    ) -> Values {
        let [left, right] = [left, right].map(|elements| {
            let dwords = self.regroup(elements, Type::B32);
            self.vector(&dwords)
        });
        let sum = self.vector(sum);
        let product = self.op(Op::MatrixProduct, self.ty(sum), &[left, right, sum], factors);
        self.components(product)
    }
}
