//! Subgroup operations. A ballot is 64 bits in the IR and four words in SPIR-V.

use scoria_ir::{Op as Ir, ReduceOp, Reduction, Slot, Stage, Type, Value, Values};
use spirv::{BuiltIn, GroupOperation, Op};

use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::reader::{Reader, Shape};
use crate::words::{Id, Instruction};

pub fn reduce_op(op: Op) -> Option<ReduceOp> {
    Some(match op {
        Op::GroupNonUniformIAdd => ReduceOp::IAdd,
        Op::GroupNonUniformFAdd => ReduceOp::FAdd,
        Op::GroupNonUniformIMul => ReduceOp::IMul,
        Op::GroupNonUniformFMul => ReduceOp::FMul,
        Op::GroupNonUniformSMin => ReduceOp::IMin,
        Op::GroupNonUniformUMin => ReduceOp::UMin,
        Op::GroupNonUniformFMin => ReduceOp::FMin,
        Op::GroupNonUniformSMax => ReduceOp::IMax,
        Op::GroupNonUniformUMax => ReduceOp::UMax,
        Op::GroupNonUniformFMax => ReduceOp::FMax,
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => ReduceOp::And,
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => ReduceOp::Or,
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => ReduceOp::Xor,
        _ => return None,
    })
}

/// The instruction that does for a subgroup what one of the capability `Groups` does.
pub fn non_uniform(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        GroupAll => GroupNonUniformAll,
        GroupAny => GroupNonUniformAny,
        GroupBroadcast => GroupNonUniformBroadcast,
        GroupIAdd | GroupIAddNonUniformAMD => GroupNonUniformIAdd,
        GroupFAdd | GroupFAddNonUniformAMD => GroupNonUniformFAdd,
        GroupFMin | GroupFMinNonUniformAMD => GroupNonUniformFMin,
        GroupUMin | GroupUMinNonUniformAMD => GroupNonUniformUMin,
        GroupSMin | GroupSMinNonUniformAMD => GroupNonUniformSMin,
        GroupFMax | GroupFMaxNonUniformAMD => GroupNonUniformFMax,
        GroupUMax | GroupUMaxNonUniformAMD => GroupNonUniformUMax,
        GroupSMax | GroupSMaxNonUniformAMD => GroupNonUniformSMax,
        _ => return None,
    })
}

impl Reader<'_> {
    /// A shader's only group is its subgroup.
    pub fn subgroup_as_group(&mut self, inst: Instruction<'_>) -> Result<()> {
        let scope = self.constant(inst.word(2)?)?;
        ensure(scope == spirv::Scope::Subgroup as u32, Problem::Missing(Category::Scope, scope))?;
        let op = non_uniform(inst.op).ok_or(inst.unsupported())?;
        self.subgroup_instruction(Instruction { op, ..inst })
    }

    pub fn lane(&mut self) -> Value {
        self.b.built_in(Slot::SubgroupInvocationId, 0)
    }

    /// A bit for each lane that the subgroup has.
    fn whole_subgroup(&mut self) -> Value {
        let (size, most, ones) =
            (self.b.built_in(Slot::SubgroupSize, 0), self.b.u32(64), self.b.u64(u64::MAX));
        let missing = self.b.isub(most, size);
        self.b.ushr(ones, missing)
    }

    pub fn subgroup_mask(&mut self, built_in: BuiltIn) -> Value {
        let (lane, whole) = (self.lane(), self.whole_subgroup());
        let at_lane_zero = self.b.u64(match built_in {
            BuiltIn::SubgroupEqMask => 1,
            BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => !0,
            _ => !1,
        });
        let shifted = self.b.shl(at_lane_zero, lane);
        match built_in {
            BuiltIn::SubgroupEqMask => shifted,
            BuiltIn::SubgroupGeMask | BuiltIn::SubgroupGtMask => self.b.and(shifted, whole),
            _ => self.b.not(shifted),
        }
    }

    pub fn ballot_words(&mut self, mask: Value) -> Values {
        let zero = self.b.u32(0);
        Values::from_slice(&[self.b.low(mask), self.b.high(mask), zero, zero])
    }

    fn ballot_operand(&mut self, id: Id) -> Result<Value> {
        let words = self.shaped(id, Shape::of(Type::B32, 4))?;
        let (mask, whole) = (self.b.pack(words[0], words[1]), self.whole_subgroup());
        Ok(self.b.and(mask, whole))
    }

    /// Applies an operation on numbers to each component, with booleans passing through as integers.
    pub fn each_as_number(
        &mut self,
        id: Id,
        op: Ir,
        lane: Option<Value>,
        imm: u64,
    ) -> Result<Values> {
        let (shape, values) = self.numbers(id)?;
        let b = &mut self.b;
        let apply = |value| {
            let number =
                if shape.scalar == Type::BOOL { b.bool_to_int(Type::B32, value) } else { value };
            let args: Values = [number].into_iter().chain(lane).collect();
            let result = b.op(op, b.ty(number), &args, imm);
            if shape.scalar == Type::BOOL { b.ine_imm(result, 0) } else { result }
        };
        Ok(values.into_iter().map(apply).collect())
    }

    pub fn subgroup_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Op::*;
        let has_scope = !matches!(
            inst.op,
            SubgroupBallotKHR
                | SubgroupFirstInvocationKHR
                | SubgroupReadInvocationKHR
                | SubgroupAllKHR
                | SubgroupAnyKHR
                | SubgroupAllEqualKHR
                | GroupNonUniformQuadAllKHR
                | GroupNonUniformQuadAnyKHR
        );
        let first = 2 + usize::from(has_scope);
        let (x, y) = (inst.word(first), inst.word(first + 1));
        let results = match inst.op {
            GroupNonUniformBallot | SubgroupBallotKHR => {
                let condition = self.scalar(x?, Type::BOOL)?;
                let mask = self.b.ballot(condition);
                self.ballot_words(mask)
            }
            GroupNonUniformBroadcastFirst | SubgroupFirstInvocationKHR => {
                self.each_as_number(x?, Ir::ReadFirst, None, 0)?
            }
            GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR => {
                self.shader.fragment.whole_quads |= self.shader.stage == Stage::Fragment;
                let op =
                    if inst.op == GroupNonUniformQuadAllKHR { ReduceOp::And } else { ReduceOp::Or };
                self.each_as_number(x?, Ir::Reduce, None, Reduction { op, cluster: 4 }.into())?
            }
            GroupNonUniformQuadSwap => self.each_as_number(
                x?,
                Ir::QuadSwap,
                None,
                u64::from(self.constant(y?)?.min(2)) + 1,
            )?,
            GroupNonUniformBroadcast
            | SubgroupReadInvocationKHR
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleXor
            | GroupNonUniformShuffleUp
            | GroupNonUniformShuffleDown
            | GroupNonUniformQuadBroadcast
            | GroupNonUniformRotateKHR => {
                let (op, lane) = self.source_lane(inst, y?)?;
                self.each_as_number(x?, op, Some(lane), 0)?
            }
            _ => match reduce_op(inst.op) {
                Some(op) => self.reduction(inst, op)?,
                None => Values::from_elem(self.vote_or_count(inst, x, y)?, 1),
            },
        };
        self.set_result(inst, &results)
    }

    fn source_lane(&mut self, inst: Instruction<'_>, operand: Id) -> Result<(Ir, Value)> {
        let (operand, lane) = (self.index(operand)?, self.lane());
        Ok(match inst.op {
            Op::GroupNonUniformShuffle => (Ir::Shuffle, operand),
            Op::GroupNonUniformShuffleXor => (Ir::ShuffleXor, operand),
            Op::GroupNonUniformShuffleUp => (Ir::Shuffle, self.b.isub(lane, operand)),
            Op::GroupNonUniformShuffleDown => (Ir::Shuffle, self.b.iadd(lane, operand)),
            Op::GroupNonUniformQuadBroadcast => (Ir::QuadBroadcast, operand),
            Op::GroupNonUniformRotateKHR => {
                let cluster = match inst.word(5) {
                    Ok(id) => self.index(id)?,
                    Err(_) => self.b.built_in(Slot::SubgroupSize, 0),
                };
                let (within, moved) =
                    (self.b.iadd_imm(cluster, u64::MAX), self.b.iadd(lane, operand));
                let changed = self.b.xor(moved, lane);
                let changed_within = self.b.and(changed, within);
                (Ir::Shuffle, self.b.xor(lane, changed_within))
            }
            _ => (Ir::ReadLane, operand),
        })
    }

    fn vote_or_count(
        &mut self,
        inst: Instruction<'_>,
        x: Result<Id>,
        y: Result<Id>,
    ) -> Result<Value> {
        use Op::*;
        Ok(match inst.op {
            GroupNonUniformElect => self.b.op(Ir::Elect, Type::BOOL, &[], 0u64),
            GroupNonUniformAll | SubgroupAllKHR | GroupNonUniformAny | SubgroupAnyKHR => {
                let condition = self.scalar(x?, Type::BOOL)?;
                self.b.alu(
                    if matches!(inst.op, GroupNonUniformAll | SubgroupAllKHR) {
                        Ir::All
                    } else {
                        Ir::Any
                    },
                    &[condition],
                )
            }
            GroupNonUniformAllEqual | SubgroupAllEqualKHR => {
                let ((shape, own), first) =
                    (self.numbers(x?)?, self.each_as_number(x?, Ir::ReadFirst, None, 0)?);
                let differs = if self.floats(x?).is_ok() {
                    Ir::FNe
                } else if shape.scalar == Type::BOOL {
                    Ir::Xor
                } else {
                    Ir::INe
                };
                self.set_float_flags(inst.word(1)?, shape.scalar);
                let mut any_differs = self.b.bool(false);
                for (own, first) in own.into_iter().zip(first) {
                    let part = self.b.alu(differs, &[own, first]);
                    any_differs = self.b.or(any_differs, part);
                }
                let equal = self.b.not(any_differs);
                self.b.alu(Ir::All, &[equal])
            }
            GroupNonUniformInverseBallot | GroupNonUniformBallotBitExtract => {
                let mask = self.ballot_operand(x?)?;
                let lane = if inst.op == GroupNonUniformInverseBallot {
                    self.lane()
                } else {
                    self.index(y?)?
                };
                let bit = self.bit_of(mask, lane);
                self.b.ine_imm(bit, 0)
            }
            GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => {
                let mask = self.ballot_operand(x?)?;
                self.b.alu(
                    if inst.op == GroupNonUniformBallotFindLSB {
                        Ir::FindLsb
                    } else {
                        Ir::UFindMsb
                    },
                    &[mask],
                )
            }
            GroupNonUniformBallotBitCount => {
                let mask = self.ballot_operand(y?)?;
                match GroupOperation::from_u32(x?) {
                    Some(GroupOperation::Reduce) => self.b.bit_count(mask),
                    Some(GroupOperation::ExclusiveScan) => self.b.alu(Ir::CountBelow, &[mask]),
                    _ => {
                        let lane = self.lane();
                        let (below, own) =
                            (self.b.alu(Ir::CountBelow, &[mask]), self.bit_of(mask, lane));
                        self.b.iadd(below, own)
                    }
                }
            }
            _ => return Err(inst.unsupported()),
        })
    }

    pub fn bit_of(&mut self, mask: Value, lane: Value) -> Value {
        let shifted = self.b.ushr(mask, lane);
        let low = self.b.low(shifted);
        self.b.and_imm(low, 1)
    }

    fn reduction(&mut self, inst: Instruction<'_>, op: ReduceOp) -> Result<Values> {
        let [_, _, _, operation, value] = inst.words()?;
        let (ir_op, cluster) = match GroupOperation::from_u32(operation) {
            Some(GroupOperation::Reduce) => (Ir::Reduce, 0),
            Some(GroupOperation::InclusiveScan) => (Ir::InclusiveScan, 0),
            Some(GroupOperation::ExclusiveScan) => (Ir::ExclusiveScan, 0),
            Some(GroupOperation::ClusteredReduce) => (Ir::Reduce, self.constant(inst.word(5)?)?),
            _ => return Err(Problem::Missing(Category::GroupOperation, operation)),
        };
        ensure(cluster == 0 || cluster.is_power_of_two(), MISMATCH)?;
        let (shape, values) =
            if op >= ReduceOp::FAdd { self.floats(value)? } else { self.numbers(value)? };
        let cluster = if cluster >= 64 { 0 } else { cluster as u8 };
        match (ir_op, cluster, op) {
            (_, 1, _) => Ok(values),
            (Ir::Reduce, 0, ReduceOp::And | ReduceOp::Or) if shape.scalar == Type::BOOL => {
                let vote = if op == ReduceOp::And { Ir::All } else { Ir::Any };
                Ok(values.into_iter().map(|value| self.b.alu(vote, &[value])).collect())
            }
            _ => self.each_as_number(value, ir_op, None, Reduction { op, cluster }.into()),
        }
    }
}
