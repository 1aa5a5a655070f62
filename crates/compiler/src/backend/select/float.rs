//! Float arithmetic, with negation and magnitude folded in as modifiers.

use scoria_ir::{Op as IrOp, Value};
use scoria_isa::Opcode::{self, *};
use scoria_isa::{Condition, Type};

use super::super::Error;
use super::super::mir::{Dpp, Flags, Inst, Marks, Operand, pack};
use super::{Dwords, Selector};
use crate::abi::File;

/// The opcodes for 16, 32 and 64 bits.
fn opcodes(op: IrOp) -> &'static [Opcode] {
    match op {
        IrOp::FAdd => &[VAddF16, VAddF32, VAddF64],
        IrOp::FMul => &[VMulF16, VMulF32, VMulF64],
        IrOp::FFma => &[VFmaF16, VFmaF32, VFmaF64],
        IrOp::FMin => &[VMinF16, VMinF32, VMinF64],
        IrOp::FMax | IrOp::FSat => &[VMaxF16, VMaxF32, VMaxF64],
        IrOp::FRcp => &[VRcpF16, VRcpF32, VRcpF64],
        IrOp::FRsq => &[VRsqF16, VRsqF32, VRsqF64],
        IrOp::FSqrt => &[VSqrtF16, VSqrtF32, VSqrtF64],
        IrOp::FExp2 => &[VExpF16, VExpF32],
        IrOp::FLog2 => &[VLogF16, VLogF32],
        IrOp::FSin => &[VSinF16, VSinF32],
        IrOp::FCos => &[VCosF16, VCosF32],
        IrOp::FFloor => &[VFloorF16, VFloorF32, VFloorF64],
        IrOp::FCeil => &[VCeilF16, VCeilF32, VCeilF64],
        IrOp::FTrunc => &[VTruncF16, VTruncF32, VTruncF64],
        IrOp::FRoundEven => &[VRndneF16, VRndneF32, VRndneF64],
        IrOp::FFract => &[VFractF16, VFractF32, VFractF64],
        IrOp::FLdexp => &[VLdexpF16, VLdexpF32, VLdexpF64],
        IrOp::FrexpMantissa => &[VFrexpMantF16, VFrexpMantF32, VFrexpMantF64],
        IrOp::FrexpExponent => &[VFrexpExpI16F16, VFrexpExpI32F32, VFrexpExpI32F64],
        _ => &[],
    }
}

pub(super) fn float_opcode(op: IrOp, bits: u32) -> Option<Opcode> {
    opcodes(op).get(bits as usize / 32).copied()
}

/// 1 / 2π at 16 and at 32 bits: the hardware measures angles in turns.
const TURNS_PER_RADIAN: [u32; 2] = [0x3118, 0x3e22_f983];

impl Selector<'_> {
    /// The value under any negations and magnitudes, and the modifiers that stand for them.
    pub(super) fn strip_modifiers(&self, mut value: Value) -> (Value, Marks) {
        let mut marks = Marks::empty();
        loop {
            match self.body[value].op {
                IrOp::FNeg if marks.contains(Marks::ABSOLUTE) => {}
                IrOp::FNeg => marks ^= Marks::NEGATE,
                IrOp::FAbs => marks |= Marks::ABSOLUTE,
                _ => return (value, marks),
            }
            value = self.body.args(value)[0];
        }
    }

    /// `value` as the source of an instruction that takes modifiers.
    pub(super) fn float_source(&mut self, value: Value) -> Operand {
        let (value, marks) = self.strip_modifiers(value);
        let source =
            if self.bits(value) == 64 { self.double(self.pair(value)) } else { self.get(value) };
        source.with(marks)
    }

    /// A pair as one double-precision source.
    pub(super) fn double(&mut self, pair: super::Pair) -> Operand {
        match pair {
            [Operand::ZERO, high] if !high.is_register() => high,
            _ => self.tuple(
                if pair[0].is_vgpr() || pair[1].is_vgpr() { File::Vgpr } else { File::Sgpr },
                &pair,
            ),
        }
    }

    /// Defines `value` as a result that may be a tuple.
    pub(super) fn set_split(&mut self, value: Value, result: Operand) {
        if result.dwords() == 1 {
            return self.set(value, result);
        }
        let dwords = self.split(result);
        self.set_dwords(value, &dwords);
    }

    pub(super) fn float(&mut self, value: Value, args: &[Value]) -> Result<(), Error> {
        let (op, bits) = (self.body[value].op, self.bits(args[0]));
        if matches!(op, IrOp::FNeg | IrOp::FAbs) {
            self.change_sign(value);
            return Ok(());
        }
        if self.modify_in_place(value, args) {
            self.values[value.index()] = self.pair(args[0]);
            return Ok(());
        }
        let opcode = float_opcode(op, bits).ok_or_else(|| self.unsupported(value))?;
        let result =
            self.fused_float(value, args).unwrap_or_else(|| self.plain_float(op, opcode, args));
        self.set_split(value, result);
        Ok(())
    }

    fn plain_float(&mut self, op: IrOp, opcode: Opcode, args: &[Value]) -> Operand {
        let bits = self.bits(args[0]);
        let a = self.float_source(args[0]);
        match (op, bits) {
            (IrOp::FSat, _) => {
                let result = self.valu(opcode, &[a, a]);
                self.last().flags |= Flags::CLAMP;
                result
            }
            (IrOp::FSin | IrOp::FCos, _) => {
                let (multiply, factor) = ([VMulF16, VMulF32], TURNS_PER_RADIAN);
                let turns = self
                    .valu(multiply[bits as usize / 32], &[factor[bits as usize / 32].into(), a]);
                self.valu(opcode, &[turns])
            }
            (IrOp::FLdexp, 16) => {
                // Only 16 bits of the exponent are read, and no half has a range of 2⁶⁴.
                let exponent = match self.body.as_const(args[1]) {
                    Some(bits) => ((bits as i32).clamp(-64, 64) as u32).into(),
                    None => {
                        self.valu(VMed3I32, &[self.get(args[1]), (-64i32 as u32).into(), 64.into()])
                    }
                };
                self.valu(opcode, &[a, exponent])
            }
            (IrOp::FLdexp, _) => self.valu(opcode, &[a, self.get(args[1])]),
            (IrOp::FrexpExponent, 16) => {
                let exponent = self.valu(opcode, &[a]);
                self.extend(exponent, 16, true)
            }
            (IrOp::FRcp | IrOp::FRsq | IrOp::FSqrt | IrOp::FLog2, 32)
                if self.modes.current.keeps_single_denormals() =>
            {
                self.with_denormals_scaled(opcode, a)
            }
            _ => {
                let mut sources = [a; 3];
                for (source, &arg) in sources.iter_mut().zip(args).skip(1) {
                    *source = self.float_source(arg);
                }
                self.valu(opcode, &sources[..args.len()])
            }
        }
    }

    /// The transcendental unit flushes denormal sources whatever the mode, so they are scaled up first.
    fn with_denormals_scaled(&mut self, opcode: Opcode, a: Operand) -> Operand {
        const SCALE: f32 = 16_777_216.0;
        let is_tiny =
            self.compare(Type::F32, Condition::Lt, a.absolute(), f32::MIN_POSITIVE.into());
        let scaled = self.valu(VMulF32, &[SCALE.into(), a]);
        let scaled = self.valu(opcode, &[scaled]);
        let (undo, by) = match opcode {
            VRcpF32 => (VMulF32, SCALE),
            VRsqF32 => (VMulF32, SCALE.sqrt()),
            VSqrtF32 => (VMulF32, SCALE.sqrt().recip()),
            _ => (VAddF32, -SCALE.log2()),
        };
        let (tiny, normal) = (self.valu(undo, &[by.into(), scaled]), self.valu(opcode, &[a]));
        self.choose(is_tiny, tiny, normal)
    }

    /// For the users that take no modifier.
    fn change_sign(&mut self, value: Value) {
        let (source, marks) = self.strip_modifiers(value);
        let mut dwords = Dwords::from_slice(self.dwords(source));
        let sign = 1u32 << ((self.bits(value) - 1) % 32);
        let top = dwords.last_mut().expect("a float has a dword");
        *top = match (marks.contains(Marks::ABSOLUTE), marks.contains(Marks::NEGATE)) {
            (true, true) => self.or(*top, sign.into()),
            (true, false) => self.and(*top, (sign - 1).into()),
            (false, true) => self.xor(*top, sign.into()),
            (false, false) => *top,
        };
        self.set_dwords(value, &dwords);
    }

    pub(super) fn derivative(&mut self, value: Value, source: Value) {
        let (from, to) = match self.body[value].op {
            IrOp::DdxCoarse => ([0; 4], [1; 4]),
            IrOp::DdyCoarse => ([0; 4], [2; 4]),
            IrOp::DdxFine => ([0, 0, 2, 2], [1, 1, 3, 3]),
            _ => ([0, 1, 0, 1], [2, 3, 2, 3]),
        };
        let source = self.in_vgpr(self.get(source));
        // The two coarse derivatives of a value start from the same lane.
        let block_start = self.program.blocks.last().map_or(0, |block| block.insts.start);
        let mut recent = self.program.insts[block_start..].iter().rev().take(16);
        let is_origin = |inst: &&Inst| {
            inst.opcode() == Some(VMovB32)
                && inst.has(Flags::DPP)
                && inst.imm == pack(Dpp::quad(from))
                && self.program.sources(inst) == [source]
        };
        let known = recent.find(is_origin).map(|inst| self.program.results(inst)[0]);
        let origin = known.unwrap_or_else(|| self.move_lanes(source, Dpp::quad(from)));
        let result = self.temp(File::Vgpr, 1);
        self.emit(VSubF32, &[result], &[source, origin]).set(Flags::DPP, pack(Dpp::quad(to)));
        self.set(value, result);
    }
}
