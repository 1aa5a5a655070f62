//! Operations across the lanes of a wave.

use scoria_ir::{Op as IrOp, ReduceOp, Reduction, Value};
use scoria_isa::Opcode::{self, *};
use scoria_isa::{Condition, Type};

use super::super::mir::{Dpp, Flags, Op, Operand, Reg, Scan, ScanKind, pack};
use super::boolean::{AND, AND_NOT, MOVE};
use super::float::float_opcode;
use super::{Dwords, Pair, Selector, wide};
use crate::abi::File;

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

impl Selector<'_> {
    pub(super) fn subgroup(&mut self, value: Value, args: &[Value]) {
        use IrOp::*;
        let inst = &self.body[value];
        let exec = self.program.exec();
        let result = match inst.op {
            Elect => {
                let first = self.first_lane(exec);
                self.lane_bit(first)
            }
            Ballot => {
                let (mask, inverted) = self.condition(args[0]);
                let active = self.mask_op(if inverted { AND_NOT } else { AND }, &[exec, mask]);
                return self.set_split(value, active);
            }
            Any | All => {
                let (mask, inverted) = self.condition(args[0]);
                let opcodes = if inverted != (inst.op == All) { AND_NOT } else { AND };
                self.update_mask(Reg::NULL, opcodes, &[exec, mask]);
                self.mask_from_scc(inst.op == All)
            }
            CountBelow => self.count_below(self.pair(args[0])),
            ReadFirst => return self.map_dwords(value, args[0], Self::in_sgpr),
            ReadLane => return self.read_lanes(value, args[0], self.get(args[1])),
            Shuffle if !self.is_divergent(args[1]) => {
                return self.read_lanes(value, args[0], self.get(args[1]));
            }
            Shuffle => return self.shuffle(value, args[0], self.get(args[1])),
            ShuffleXor => return self.shuffle_xor(value, args[0], self.get(args[1])),
            QuadSwap => return self.shuffle_xor(value, args[0], (inst.imm as u32).into()),
            QuadBroadcast => return self.quad_broadcast(value, args[0], self.get(args[1])),
            _ => return self.scan(value, args[0]),
        };
        self.set(value, result);
    }

    /// A field of ones as long as the count. `s_bfe` takes that from bits 22:16, and an offset from 5:0.
    pub(super) fn first_lanes(&mut self, value: Value, word: Value) {
        let word = self.in_sgpr(self.get(word));
        let control = self.shift_left(word, (16 - self.body[value].imm as u32).into());
        let mut mask = self.salu(SBfeU64, &[Operand::ONES, control]);
        if self.program.mask_dwords == 1 {
            mask = self.split(mask)[0];
        }
        self.set(value, mask);
    }

    fn first_lane(&mut self, mask: Operand) -> Operand {
        self.salu(self.program.by_wave([SFf1I32B32, SFf1I32B64]), &[mask])
    }

    fn lane_bit(&mut self, lane: Operand) -> Operand {
        self.salu(self.program.by_wave([SLshlB32, SLshlB64]), &[1.into(), lane])
    }

    fn count_below(&mut self, mask: Pair) -> Operand {
        let low = self.valu(VMbcntLoU32B32, &[mask[0], Operand::ZERO]);
        if self.program.mask_dwords == 1 { low } else { self.valu(VMbcntHiU32B32, &[mask[1], low]) }
    }

    fn lane_index(&mut self) -> Operand {
        self.count_below([Operand::ONES; 2])
    }

    fn read_lane(&mut self, source: Operand, lane: Operand) -> Operand {
        let lane = lane.as_constant().map_or(lane, |lane| (lane % 64).into());
        if source.is_vgpr() { self.valu(VReadlaneB32, &[source, lane]) } else { source }
    }

    fn read_lanes(&mut self, value: Value, source: Value, lane: Operand) {
        let lane = self.in_sgpr(lane);
        self.map_dwords(value, source, |this, dword| this.read_lane(dword, lane));
    }

    pub(super) fn move_lanes(&mut self, source: Operand, pattern: Dpp) -> Operand {
        if !source.is_vgpr() {
            return source;
        }
        let result = self.temp(File::Vgpr, 1);
        self.emit(VMovB32, &[result], &[source]).set(Flags::DPP, pack(pattern));
        result
    }

    /// Reads another lane of the same 32.
    fn permute(&mut self, value: Value, source: Value, lane: Operand) {
        let address = self.shift_left(lane, 2.into());
        let address = self.in_vgpr(address);
        self.map_dwords(value, source, |this, dword| {
            let (dword, result) = (this.in_vgpr(dword), this.temp(File::Vgpr, 1));
            this.emit(DsBpermuteB32, &[result], &[address, dword]);
            result
        });
    }

    /// In wave64 the permute unit cannot reach the other half, so a loop serves the lanes that do.
    fn shuffle(&mut self, value: Value, source: Value, lane: Operand) {
        self.permute(value, source, lane);
        if self.program.mask_dwords == 1 {
            return;
        }
        let (lane, own) = (self.in_vgpr(lane), self.lane_index());
        let difference = self.xor(lane, own);
        let crosses = self.compare(Type::B32, Condition::Gt, difference, 31.into());
        let crosses = self.mask_op(AND, &[crosses, self.program.exec()]);
        let [near, sources] = [value, source].map(|value| Dwords::from_slice(self.dwords(value)));
        let result = self.until_lanes_done(crosses, &near, |this, state, pending| {
            // With no lane pending this reads lane 63, and changes nothing.
            let first = this.first_lane(pending);
            let wanted = this.read_lane(lane, first);
            let served = this.compare(Type::B32, Condition::Eq, wanted, lane);
            let update = |(&old, &dword)| {
                let read = this.read_lane(dword, wanted);
                this.choose(served, read, old)
            };
            (state.iter().zip(&sources).map(update).collect(), served)
        });
        self.set_dwords(value, &result);
    }

    fn shuffle_xor(&mut self, value: Value, source: Value, mask: Operand) {
        match mask.as_constant() {
            Some(mask @ ..16) => self.map_dwords(value, source, |this, dword| {
                this.move_lanes(dword, Dpp::xor(mask as u8))
            }),
            Some(mask @ ..32) => self.map_dwords(value, source, |this, dword| {
                let (dword, result) = (this.in_vgpr(dword), this.temp(File::Vgpr, 1));
                this.emit(DsSwizzleB32, &[result], &[dword]).imm = mask << 10 | SWIZZLE_KEEP_LANE;
                result
            }),
            _ => {
                let own = self.lane_index();
                let lane = self.xor(own, mask);
                self.shuffle(value, source, lane);
            }
        }
    }

    fn quad_broadcast(&mut self, value: Value, source: Value, lane: Operand) {
        if let Some(lane) = lane.as_constant() {
            let pattern = Dpp::quad([lane as u8 % 4; 4]);
            return self.map_dwords(value, source, |this, dword| this.move_lanes(dword, pattern));
        }
        let own = self.lane_index();
        let lane = self.valu(VBfiB32, &[3.into(), lane, own]);
        self.permute(value, source, lane);
    }

    fn scan(&mut self, value: Value, source: Value) {
        let inst = &self.body[value];
        let Reduction { op, cluster } = inst.imm.into();
        let lanes = self.options.wave_size.lanes() as u8;
        let cluster = if cluster == 0 { lanes } else { cluster.min(lanes) };
        let kind = match inst.op {
            IrOp::Reduce => ScanKind::Reduce,
            IrOp::InclusiveScan => ScanKind::Inclusive,
            _ => ScanKind::Exclusive,
        };
        let (ir_op, identity) = (op.operation(), inst.ty.signed(op.identity(inst.ty)) as u64);
        let is_uniform = kind == ScanKind::Reduce && cluster == lanes;
        if inst.ty.bits() == 64 {
            let result = self.scan_lane_by_lane(ir_op, kind, cluster, self.pair(source), identity);
            self.values[value.index()] =
                result.map(|dword| if is_uniform { self.in_sgpr(dword) } else { dword });
            return;
        }
        let source = match op {
            ReduceOp::IMin | ReduceOp::IMax => self.extended(source, true),
            ReduceOp::UMin | ReduceOp::UMax => self.extended(source, false),
            _ => self.get(source),
        };
        let opcode = integer_opcode(op)
            .or(float_opcode(ir_op, inst.ty.bits()))
            .expect("a float has these operations");
        let sources = [self.in_vgpr(source), (identity as u32).into()];
        let scalar = self.temp(File::Sgpr, 1);
        let results = if is_uniform { &[scalar][..] } else { &[self.temp(File::Vgpr, 1), scalar] };
        self.push(Op::Scan, results, &sources).imm =
            pack(Scan { opcode: opcode as u16, kind, cluster });
        self.set(value, results[0]);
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
        let own = self.lane_index();
        let active = self.mask_op(MOVE, &[self.program.exec()]);
        let result =
            self.until_lanes_done(active, &wide::constant(identity), |this, state, pending| {
                let (sum, lane) = ([state[0], state[1]], this.first_lane(pending));
                let term = source.map(|dword| this.read_lane(dword, lane));
                let combined = if let Some(opcode) = float_opcode(op, 64) {
                    let sources = [this.double(term), this.double(sum)];
                    let combined = this.valu(opcode, &sources);
                    this.halves(combined)
                } else {
                    this.combine_wide(op, sum, term)
                };
                let counts = match kind {
                    ScanKind::Inclusive => this.compare(Type::B32, Condition::Le, lane, own),
                    ScanKind::Exclusive => this.compare(Type::B32, Condition::Lt, lane, own),
                    ScanKind::Reduce => {
                        let distance = this.xor(own, lane);
                        this.compare(Type::B32, Condition::Lt, distance, u32::from(cluster).into())
                    }
                };
                (Dwords::from_slice(&this.choose_wide(counts, combined, sum)), this.lane_bit(lane))
            });
        [result[0], result[1]]
    }
}
