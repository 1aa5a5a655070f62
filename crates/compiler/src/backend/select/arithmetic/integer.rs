//! Integer arithmetic of up to 32 bits. Narrow values that have no instruction of their own use the
//! 32-bit one, and are extended first where their upper bits would matter.

use scoria_ir::{Op as IrOp, Value};
use scoria_isa::Opcode::{self, *};

use super::Arithmetic;
use crate::backend::emit::MIN_UNSIGNED;
use crate::backend::mir::Operand;

/// An operation, one of its operands' operations, and the instruction that does both.
const FUSED: [(IrOp, IrOp, Opcode); 17] = [
    (IrOp::IAdd, IrOp::UMul24, VMadU32U24),
    (IrOp::IAdd, IrOp::IMul24, VMadI32I24),
    (IrOp::IAdd, IrOp::Shl, VLshlAddU32),
    (IrOp::IAdd, IrOp::IAdd, VAdd3U32),
    (IrOp::IAdd, IrOp::Xor, VXadU32),
    (IrOp::Or, IrOp::Shl, VLshlOrB32),
    (IrOp::Or, IrOp::And, VAndOrB32),
    (IrOp::Or, IrOp::Or, VOr3B32),
    (IrOp::Xor, IrOp::Xor, VXor3B32),
    (IrOp::IMin, IrOp::IMin, VMin3I32),
    (IrOp::IMax, IrOp::IMax, VMax3I32),
    (IrOp::UMin, IrOp::UMin, VMin3U32),
    (IrOp::UMax, IrOp::UMax, VMax3U32),
    (IrOp::IMin, IrOp::IMax, VMaxminI32),
    (IrOp::IMax, IrOp::IMin, VMinmaxI32),
    (IrOp::UMin, IrOp::UMax, VMaxminU32),
    (IrOp::UMax, IrOp::UMin, VMinmaxU32),
];

/// The instruction that does an operation together with that of one of its operands.
pub(super) fn fused_opcode(outer: IrOp, inner: IrOp) -> Option<Opcode> {
    FUSED.iter().find(|rule| (rule.0, rule.1) == (outer, inner)).map(|rule| rule.2)
}

impl Arithmetic<'_, '_> {
    pub(super) fn integer(&mut self, value: Value, args: &[Value]) {
        let special = self.half_integer(value, args).or_else(|| self.fused_integer(value, args));
        let result = special.unwrap_or_else(|| self.plain_integer(value, args));
        self.values.set(value, result);
    }

    /// The vector unit's own instruction for 16 bits, which needs no extension and may be packed later.
    fn half_integer(&mut self, value: Value, args: &[Value]) -> Option<Operand> {
        let (&[x, y], 16) = (args, self.values.bits(value)) else { return None };
        let [a, b] = [x, y].map(|arg| self.values.get(arg));
        let count = b.as_constant().map_or(b, |count| (count % 16).into());
        let (opcode, sources) = match self.body[value].op {
            _ if !a.is_vgpr() && !b.is_vgpr() => return None,
            IrOp::IAdd => (VAddNcU16, [a, b]),
            IrOp::ISub => (VSubNcU16, [a, b]),
            IrOp::IMul => (VMulLoU16, [a, b]),
            IrOp::IMin => (VMinI16, [a, b]),
            IrOp::IMax => (VMaxI16, [a, b]),
            IrOp::UMin => (VMinU16, [a, b]),
            IrOp::UMax => (VMaxU16, [a, b]),
            IrOp::Shl => (VLshlrevB16, [count, a]),
            IrOp::UShr => (VLshrrevB16, [count, a]),
            IrOp::IShr => (VAshrrevI16, [count, a]),
            _ => return None,
        };
        Some(self.e.valu(opcode, &sources))
    }

    fn plain_integer(&mut self, value: Value, args: &[Value]) -> Operand {
        use IrOp::*;
        let (op, bits) = (self.body[value].op, self.values.bits(args[0]));
        let signed =
            matches!(op, IMulHigh | IAbs | IMin | IMax | IAddSat | IShr | IBitfield | IFindMsb);
        let ignores_upper_bits =
            matches!(op, IAdd | ISub | IMul | And | Or | Xor | Not | Shl | BitSelect | BitReverse);
        let mut sources = [Operand::ZERO; 3];
        for (source, &arg) in sources.iter_mut().zip(args) {
            *source = if ignores_upper_bits {
                self.values.get(arg)
            } else {
                self.values.extended(self.e, arg, signed)
            };
        }
        let [a, mut b, _] = sources;
        if matches!(op, Shl | UShr | IShr) && (bits < 32 || !b.is_register()) {
            b = self.e.and(b, (bits - 1).into());
        }
        match op {
            AtMost => a,
            IAdd => self.e.add(a, b),
            ISub => self.e.subtract(a, b),
            IMul => self.e.multiply(a, b),
            UMul24 => self.e.either([SMulI32, VMulU32U24], &[a, b]),
            IMul24 => self.e.either([SMulI32, VMulI32I24], &[a, b]),
            UMulHigh | IMulHigh if bits < 32 => {
                let product = self.e.multiply(a, b);
                self.e.shift_right(product, bits.into(), false)
            }
            UMulHigh => self.e.multiply_high(a, b),
            IMulHigh => self.e.either([SMulHiI32, VMulHiI32], &[a, b]),
            IAbs => self.e.magnitude(a),
            IMin => self.e.either([SMinI32, VMinI32], &[a, b]),
            IMax => self.e.either([SMaxI32, VMaxI32], &[a, b]),
            UMin if b
                .as_constant()
                .is_some_and(|limit| limit.trailing_ones() >= self.e.width(a)) =>
            {
                a
            }
            UMin => self.e.either(MIN_UNSIGNED, &[a, b]),
            UMax => self.e.either([SMaxU32, VMaxU32], &[a, b]),
            UAddSat | IAddSat | USubSat => self.e.saturating(op, bits, a, b),
            And => self.e.and(a, b),
            Or => self.e.or(a, b),
            Xor => self.e.xor(a, b),
            Not => self.e.either([SNotB32, VNotB32], &[a]),
            Shl => self.e.shift_left(a, b),
            UShr | IShr => self.e.shift_right(a, b, signed),
            UBitfield | IBitfield => self.e.bitfield(sources, signed),
            FunnelShift => self.e.funnel_shift(sources),
            BitSelect => self.e.bit_select(sources),
            BitReverse => {
                let reversed = self.e.either([SBrevB32, VBfrevB32], &[a]);
                self.e.shift_right(reversed, (32 - bits).into(), false)
            }
            BitCount => self.e.count_bits(a, Operand::ZERO),
            FindLsb => self.e.either([SFf1I32B32, VFfblB32], &[a]),
            UFindMsb | IFindMsb => {
                let opcodes = if signed { [SFlbitI32, VFfbhI32] } else { [SFlbitI32B32, VFfbhU32] };
                let leading = self.e.either(opcodes, &[a]);
                self.e.index_from_top(leading, 31)
            }
            _ => unreachable!("{op:?} is not integer arithmetic"),
        }
    }

    /// One instruction for this operation and one that only it reads.
    fn fused_integer(&mut self, value: Value, args: &[Value]) -> Option<Operand> {
        let op = self.body[value].op;
        let (&[x, y], 32) = (args, self.values.bits(value)) else { return None };
        let is_vector = self.values.get(x).is_vgpr() || self.values.get(y).is_vgpr();
        // Saving a vector instruction comes before saving a scalar one.
        let (x, y) = if op.commutes() && !self.values.get(x).is_vgpr() && is_vector {
            (y, x)
        } else {
            (x, y)
        };
        for (inner, other) in [(x, y), (y, x)].into_iter().take(if op.commutes() { 2 } else { 1 }) {
            let inner_op = self.body[inner].op;
            let Some(inner_args) =
                self.values.sole_use(inner, inner_op).filter(|_| inner_op.is_alu())
            else {
                continue;
            };
            let c = self.values.get(other);
            let fused = match *inner_args {
                [a] if inner_op == IrOp::Not && !is_vector => match op {
                    IrOp::And => Some(self.e.salu(SAndn2B32, &[c, self.values.get(a)])),
                    IrOp::Xor => Some(self.e.salu(SXnorB32, &[c, self.values.get(a)])),
                    IrOp::Or => Some(self.e.salu(SOrn2B32, &[c, self.values.get(a)])),
                    _ => None,
                },
                [a] if inner_op == IrOp::Not && self.values.get(a).is_vgpr() => {
                    let a = self.values.get(a);
                    match op {
                        IrOp::And => Some(self.e.valu(VBfiB32, &[a, Operand::ZERO, c])),
                        IrOp::Or => Some(self.e.valu(VBfiB32, &[a, c, Operand::ONES])),
                        IrOp::Xor => Some(self.e.valu(VXnorB32, &[c, a])),
                        _ => None,
                    }
                }
                [a, b] if !self.has_three_sources(inner) => {
                    self.fuse_integers(op, inner, [self.values.get(a), self.values.get(b), c])
                }
                _ => None,
            };
            if fused.is_some() {
                return fused;
            }
        }
        None
    }

    /// Whether `value` is itself the fusion of two operations, which bypassing it would undo.
    pub(super) fn has_three_sources(&self, value: Value) -> bool {
        self.e
            .definition(self.values.get(value))
            .is_some_and(|index| self.e.program.insts[index].sources().len() == 3)
    }

    fn fuse_integers(&mut self, op: IrOp, inner: Value, sources: [Operand; 3]) -> Option<Operand> {
        let [a, b, c] = sources;
        let inner_op = self.body[inner].op;
        let (opcode, sources) = match (op, inner_op, b.as_constant(), c.as_constant()) {
            (IrOp::And, IrOp::UShr, Some(offset @ ..32), Some(mask))
                if mask.wrapping_add(1).is_power_of_two() && offset + mask.count_ones() <= 32 =>
            {
                return Some(self.e.bitfield([a, b, mask.count_ones().into()], false));
            }
            (IrOp::IAdd, IrOp::Shl, Some(count @ 1..=4), _) if !a.is_vgpr() && !c.is_vgpr() => {
                let opcode =
                    [SLshl1AddU32, SLshl2AddU32, SLshl3AddU32, SLshl4AddU32][count as usize - 1];
                return Some(self.e.salu(opcode, &[a, c]));
            }
            _ if !self.values.get(inner).is_vgpr() && !c.is_vgpr() => return None,
            (IrOp::IAdd, IrOp::IMul, Some(factor), _) if factor.is_power_of_two() => {
                (VLshlAddU32, [a, factor.ilog2().into(), c])
            }
            (IrOp::IAdd, IrOp::IMul, ..) if self.e.fit_24_bits(a, b) => (VMadU32U24, sources),
            (IrOp::Shl, IrOp::IAdd, ..) => (VAddLshlU32, sources),
            (IrOp::IMin, IrOp::IMax, Some(low), Some(high)) if low as i32 <= high as i32 => {
                (VMed3I32, sources)
            }
            (IrOp::UMin, IrOp::UMax, Some(low), Some(high)) if low <= high => (VMed3U32, sources),
            _ => (fused_opcode(op, inner_op).filter(|&it| self.e.has(it))?, sources),
        };
        Some(self.e.valu(opcode, &sources))
    }
}
