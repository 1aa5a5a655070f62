//! What each dot product of packed integers does.

use crate::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedDot {
    /// The width of each factor, of which a dword holds several.
    pub bits: u32,
    /// For each of the two operands. The sum is signed if the first is.
    pub signed: [bool; 2],
    /// The last addition does.
    pub saturates: bool,
}

/// The operations that wrap and that saturate, and their factors.
const DOTS: [([Op; 2], u32, [bool; 2]); 5] = [
    ([Op::UDot4x8, Op::UDot4x8Sat], 8, [false, false]),
    ([Op::IDot4x8, Op::IDot4x8Sat], 8, [true, true]),
    ([Op::IUDot4x8, Op::IUDot4x8Sat], 8, [true, false]),
    ([Op::UDot2x16, Op::UDot2x16Sat], 16, [false, false]),
    ([Op::IDot2x16, Op::IDot2x16Sat], 16, [true, true]),
];

impl PackedDot {
    #[inline]
    pub fn of(op: Op) -> Option<PackedDot> {
        if !op.info().is_packed_dot {
            return None;
        }
        let &(ops, bits, signed) = DOTS.iter().find(|row| row.0.contains(&op))?;
        Some(PackedDot { bits, signed, saturates: op == ops[1] })
    }

    pub fn op(self) -> Option<Op> {
        let row = DOTS.iter().find(|row| (row.1, row.2) == (self.bits, self.signed))?;
        Some(row.0[usize::from(self.saturates)])
    }

    /// The addition that brings in the third operand.
    pub fn addition(self) -> Op {
        match (self.saturates, self.signed[0]) {
            (false, _) => Op::IAdd,
            (true, false) => Op::UAddSat,
            (true, true) => Op::IAddSat,
        }
    }
}
