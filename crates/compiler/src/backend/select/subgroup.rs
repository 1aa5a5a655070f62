//! Operations across the lanes of a wave.

use scoria_ir::{Body, Op as IrOp, ReduceOp, Reduction, Value};
use scoria_isa::Opcode::{self, *};
use scoria_isa::{Condition, Type};

use super::arithmetic::float_opcode;
use crate::abi::File;
use crate::backend::emit::masks::{AND, AND_NOT, MOVE};
use crate::backend::emit::{Dwords, Emitter, Flow, Pair, wide};
use crate::backend::mir::{Dpp, Flags, Inst, Op, Operand, Reg, Scan, ScanKind, pack};
use crate::backend::select::values::Values;

/// The `ds_swizzle_b32` pattern that keeps all five bits of the lane index; the xor mask goes at bit 10.
const SWIZZLE_KEEP_LANE: u32 = 0x1f;

/// The instruction for an operation on 32-bit integers.
fn integer_opcode(op: ReduceOp) -> Option<Opcode> {
    Some(match op {
        ReduceOp::IAdd => VAddNcU32,
        ReduceOp::IMul => VMulLoU32,
        ReduceOp::IMin => VMinI32,
        ReduceOp::UMin => VMinU32,
        ReduceOp::IMax => VMaxI32,
        ReduceOp::UMax => VMaxU32,
        ReduceOp::And => VAndB32,
        ReduceOp::Or => VOrB32,
        ReduceOp::Xor => VXorB32,
        ReduceOp::FAdd | ReduceOp::FMul | ReduceOp::FMin | ReduceOp::FMax => return None,
    })
}

pub struct Subgroup<'s, 'a> {
    pub body: &'a Body,
    pub values: &'s mut Values<'a>,
    pub e: &'s mut Emitter,
    pub flow: &'s mut Flow,
}

impl Subgroup<'_, '_> {
    pub fn derivative(&mut self, value: Value, source: Value) {
        let (from, to) = match self.body[value].op {
            IrOp::DdxCoarse => ([0; 4], [1; 4]),
            IrOp::DdyCoarse => ([0; 4], [2; 4]),
            IrOp::DdxFine => ([0, 0, 2, 2], [1, 1, 3, 3]),
            _ => ([0, 1, 0, 1], [2, 3, 2, 3]),
        };
        let is_uniform = !self.values.is_divergent(source);
        let source = self.e.in_vgpr(self.values.get(source));
        // Direct3D defines this even in a branch, where the VGPR is written for only some of the quad.
        if is_uniform {
            let result = self.e.temp(File::Vgpr, 1);
            self.e.emit(VSubF32, &[result], &[source, source]);
            return self.values.set(value, result);
        }
        // The two coarse derivatives of a value start from the same lane.
        let block_start = self.e.program.blocks.last().map_or(0, |block| block.insts.start);
        let mut recent = self.e.program.insts[block_start..].iter().rev().take(16);
        let is_origin = |inst: &&Inst| {
            inst.opcode() == Some(VMovB32)
                && inst.has(Flags::DPP)
                && inst.imm == pack(Dpp::quad(from))
                && self.e.program.sources(inst) == [source]
        };
        let known = recent.find(is_origin).map(|inst| self.e.program.results(inst)[0]);
        let origin = known.unwrap_or_else(|| self.e.move_lanes(source, Dpp::quad(from)));
        let result = self.e.temp(File::Vgpr, 1);
        self.e.emit(VSubF32, &[result], &[source, origin]).set(Flags::DPP, pack(Dpp::quad(to)));
        self.values.set(value, result);
    }

    pub fn subgroup(&mut self, value: Value, args: &[Value]) {
        use IrOp::*;
        let inst = &self.body[value];
        let exec = self.e.program.exec();
        let result = match inst.op {
            Elect => {
                let first = self.e.first_lane(exec);
                self.e.lane_bit(first)
            }
            Ballot => {
                let (mask, inverted) = self.values.condition(args[0]);
                let active = self.e.mask_op(if inverted { AND_NOT } else { AND }, &[exec, mask]);
                return self.values.set_split(self.e, value, active);
            }
            Any | All => {
                let (mask, inverted) = self.values.condition(args[0]);
                let opcodes = if inverted != (inst.op == All) { AND_NOT } else { AND };
                self.e.update_mask(Reg::NULL, opcodes, &[exec, mask]);
                self.e.mask_from_scc(inst.op == All)
            }
            CountBelow => self.e.count_below(self.values.pair(args[0])),
            ReadFirst => return self.values.map_dwords(self.e, value, args[0], Emitter::in_sgpr),
            ReadLane => return self.read_lanes(value, args[0], self.values.get(args[1])),
            Shuffle if !self.values.is_divergent(args[1]) => {
                return self.read_lanes(value, args[0], self.values.get(args[1]));
            }
            Shuffle => return self.shuffle(value, args[0], self.values.get(args[1])),
            ShuffleXor => return self.shuffle_xor(value, args[0], self.values.get(args[1])),
            QuadSwap => return self.shuffle_xor(value, args[0], (inst.imm as u32).into()),
            QuadBroadcast => return self.quad_broadcast(value, args[0], self.values.get(args[1])),
            _ => return self.scan(value, args[0]),
        };
        self.values.set(value, result);
    }

    /// A field of ones as long as the count. `s_bfe` takes that from bits 22:16, and an offset from 5:0.
    pub fn first_lanes(&mut self, value: Value, word: Value) {
        let word = self.e.in_sgpr(self.values.get(word));
        let control = self.e.shift_left(word, (16 - self.body[value].imm as u32).into());
        let mut mask = self.e.salu(SBfeU64, &[Operand::ONES, control]);
        if self.e.program.mask_dwords == 1 {
            mask = self.e.split(mask)[0];
        }
        self.values.set(value, mask);
    }

    fn read_lanes(&mut self, value: Value, source: Value, lane: Operand) {
        let lane = self.e.in_sgpr(lane);
        self.values.map_dwords(self.e, value, source, |e, dword| e.read_lane(dword, lane));
    }

    /// Reads another lane of the same 32, and gives the address by which it did.
    fn permute(&mut self, value: Value, source: Value, lane: Operand) -> Operand {
        let address = self.e.shift_left(lane, 2.into());
        let address = self.e.in_vgpr(address);
        self.values.map_dwords(self.e, value, source, |e, dword| {
            let (dword, result) = (e.in_vgpr(dword), e.temp(File::Vgpr, 1));
            e.emit(DsBpermuteB32, &[result], &[address, dword]);
            result
        });
        address
    }

    /// In wave64 the permute unit cannot reach the other half. If the chip cannot exchange the halves
    /// either, a loop serves the lanes that read there.
    fn shuffle(&mut self, value: Value, source: Value, lane: Operand) {
        let address = self.permute(value, source, lane);
        if self.e.program.mask_dwords == 1 {
            return;
        }
        let (lane, own) = (self.e.in_vgpr(lane), self.e.lane_index());
        let difference = self.e.xor(lane, own);
        let crosses = self.e.compare(Type::B32, Condition::Gt, difference, 31.into());
        let [near, sources] =
            [value, source].map(|value| Dwords::from_slice(self.values.dwords(value)));
        if self.e.has(VPermlane64B32) {
            let across = |(&near, &dword)| {
                let (dword, result) = (self.e.in_vgpr(dword), self.e.temp(File::Vgpr, 1));
                self.e.push(Op::PermuteAcross, &[result], &[address, dword, near, crosses]);
                result
            };
            let result: Dwords = near.iter().zip(&sources).map(across).collect();
            return self.values.set_dwords(value, &result);
        }
        let crosses = self.e.mask_op(AND, &[crosses, self.e.program.exec()]);
        let result = self.flow.until_lanes_done(self.e, crosses, &near, |e, state, pending| {
            // With no lane pending this reads lane 63, and changes nothing.
            let first = e.first_lane(pending);
            let wanted = e.read_lane(lane, first);
            let served = e.compare(Type::B32, Condition::Eq, wanted, lane);
            let update = |(&old, &dword)| {
                let read = e.read_lane(dword, wanted);
                e.choose(served, read, old)
            };
            (state.iter().zip(&sources).map(update).collect(), served)
        });
        self.values.set_dwords(value, &result);
    }

    fn shuffle_xor(&mut self, value: Value, source: Value, mask: Operand) {
        match mask.as_constant() {
            Some(mask @ ..16) => self.values.map_dwords(self.e, value, source, |e, dword| {
                e.move_lanes(dword, Dpp::xor(mask as u8))
            }),
            Some(mask @ ..32) => self.values.map_dwords(self.e, value, source, |e, dword| {
                let (dword, result) = (e.in_vgpr(dword), e.temp(File::Vgpr, 1));
                e.emit(DsSwizzleB32, &[result], &[dword]).imm = mask << 10 | SWIZZLE_KEEP_LANE;
                result
            }),
            Some(32) if self.e.has(VPermlane64B32) => {
                self.values.map_dwords(self.e, value, source, |e, dword| match dword.is_vgpr() {
                    true => e.valu(VPermlane64B32, &[dword]),
                    false => dword,
                })
            }
            _ => {
                let own = self.e.lane_index();
                let lane = self.e.xor(own, mask);
                self.shuffle(value, source, lane);
            }
        }
    }

    fn quad_broadcast(&mut self, value: Value, source: Value, lane: Operand) {
        if let Some(lane) = lane.as_constant() {
            let pattern = Dpp::quad([lane as u8 % 4; 4]);
            return self
                .values
                .map_dwords(self.e, value, source, |e, dword| e.move_lanes(dword, pattern));
        }
        let own = self.e.lane_index();
        let lane = self.e.valu(VBfiB32, &[3.into(), lane, own]);
        self.permute(value, source, lane);
    }

    fn scan(&mut self, value: Value, source: Value) {
        let inst = &self.body[value];
        let Reduction { op, cluster } = inst.imm.into();
        let lanes = self.e.wave_size.lanes() as u8;
        let cluster = if cluster == 0 { lanes } else { cluster.min(lanes) };
        let kind = match inst.op {
            IrOp::Reduce => ScanKind::Reduce,
            IrOp::InclusiveScan => ScanKind::Inclusive,
            _ => ScanKind::Exclusive,
        };
        let (ir_op, identity) = (op.operation(), inst.ty.signed(op.identity(inst.ty)) as u64);
        let is_uniform = kind == ScanKind::Reduce && cluster == lanes;
        if inst.ty.bits() == 64 {
            let result =
                self.scan_lane_by_lane(ir_op, kind, cluster, self.values.pair(source), identity);
            *self.values.pair_mut(value) =
                result.map(|dword| if is_uniform { self.e.in_sgpr(dword) } else { dword });
            return;
        }
        let source = match op {
            ReduceOp::IMin | ReduceOp::IMax => self.values.extended(self.e, source, true),
            ReduceOp::UMin | ReduceOp::UMax => self.values.extended(self.e, source, false),
            _ => self.values.get(source),
        };
        let opcode = integer_opcode(op)
            .or(float_opcode(ir_op, inst.ty.bits()))
            .expect("a float has these operations");
        let sources = [self.e.in_vgpr(source), (identity as u32).into()];
        let scalar = self.e.temp(File::Sgpr, 1);
        let results =
            if is_uniform { &[scalar][..] } else { &[self.e.temp(File::Vgpr, 1), scalar] };
        self.e.push(Op::Scan, results, &sources).imm =
            pack(Scan { opcode: opcode as u16, kind, cluster });
        self.values.set(value, results[0]);
    }

    /// 64-bit operations take several instructions, which cannot read other lanes, so each active
    /// lane's value is read in turn and combined into the lanes that it counts for.
    fn scan_lane_by_lane(
        &mut self,
        op: IrOp,
        kind: ScanKind,
        cluster: u8,
        source: Pair,
        identity: u64,
    ) -> Pair {
        let own = self.e.lane_index();
        let active = self.e.mask_op(MOVE, &[self.e.program.exec()]);
        let result = self.flow.until_lanes_done(
            self.e,
            active,
            &wide::constant(identity),
            |e, state, pending| {
                let (sum, lane) = ([state[0], state[1]], e.first_lane(pending));
                let term = source.map(|dword| e.read_lane(dword, lane));
                let combined = if let Some(opcode) = float_opcode(op, 64) {
                    let sources = [e.double(term), e.double(sum)];
                    let combined = e.valu(opcode, &sources);
                    e.halves(combined)
                } else {
                    e.combine_wide(op, sum, term)
                };
                let counts = match kind {
                    ScanKind::Inclusive => e.compare(Type::B32, Condition::Le, lane, own),
                    ScanKind::Exclusive => e.compare(Type::B32, Condition::Lt, lane, own),
                    ScanKind::Reduce => {
                        let distance = e.xor(own, lane);
                        e.compare(Type::B32, Condition::Lt, distance, u32::from(cluster).into())
                    }
                };
                (Dwords::from_slice(&e.choose_wide(counts, combined, sum)), e.lane_bit(lane))
            },
        );
        [result[0], result[1]]
    }
}
