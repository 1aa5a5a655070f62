//! Random bodies whose results are fully defined. They update a pool of variables and store them.

use fastrand::Rng;
use scoria_compiler::abi::File;
use scoria_compiler::amd::{self, Address, Target, Transfer};
use scoria_ir::{
    Access, Body, Builder, Direction, Flags, Op, ReduceOp, Reduction, Shader, Stage, Type, Value,
};
use scoria_isa::{Export, ExportTarget, Parameter, WaveSize};

/// How many SGPRs, and how many VGPRs, hold random numbers at the start.
pub const ARGUMENTS: usize = 4;
/// How many inputs a pixel shader has.
pub const ATTRIBUTES: u8 = 3;
pub const OUTPUT: u64 = 0x1_0000_0000;
pub const OUTPUT_BYTES: usize = 512 << 10;
/// Each store has a row of its own, with 16 bytes for each lane.
const ROW_BYTES: u32 = 64 * 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Straight code that stores every result.
    Arithmetic,
    Compute,
    Pixel,
    /// Enough variables to spill both files.
    Crowded,
}

const WIDTHS: [Type; 7] =
    [Type::B32, Type::B32, Type::B32, Type::B64, Type::B16, Type::B8, Type::BOOL];

struct Generator {
    b: Builder,
    rng: Rng,
    style: Style,
    lanes: u32,
    variables: Vec<Value>,
    /// For each open loop, the variables at each break.
    breaks: Vec<Vec<Vec<Value>>>,
    /// The weights that a pixel shader starts with.
    weights: Option<[Value; 2]>,
    rows: u32,
    budget: u32,
}

pub fn body(seed: u64, style: Style, wave: WaveSize) -> Body {
    let mut b = Builder::with_intrinsics(amd::INTRINSICS);
    b.float_flags = Flags::EXACT | Flags::SPECIAL_VALUES;
    let rng = Rng::with_seed(seed);
    let mut generator = Generator {
        b,
        rng,
        style,
        lanes: wave.lanes(),
        variables: Vec::new(),
        breaks: Vec::new(),
        weights: None,
        rows: 0,
        budget: 60,
    };
    generator.whole_body();
    let mut shader = Shader::new(Stage::Compute, generator.b.finish());
    scoria_ir::remove_dead_code(&mut shader);
    shader.body
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn whole_body(&mut self) {
        let count = if self.style == Style::Crowded { 420 } else { 14 };
        for index in 0..count {
            let file = if self.rng.u32(..3) == 0 { File::Sgpr } else { File::Vgpr };
            let [low, high] = [0, 1].map(|half| {
                let argument = amd::register(&mut self.b, file, (index + half) % ARGUMENTS as u32);
                self.b.imul_imm(argument, self.rng.u64(..) | 1)
            });
            let whole = self.b.op(Op::Pack, Type::B64, &[low, high], 0u64);
            let variable = match WIDTHS[index as usize % WIDTHS.len()] {
                Type::BOOL => self.b.ult(low, high),
                ty => self.b.resize_unsigned(ty, whole),
            };
            self.variables.push(variable);
        }
        if self.style == Style::Pixel {
            self.weights = Some(self.small_weights(self.variables[0]));
        }
        while self.budget > 0 {
            self.statement(0);
        }
        self.variables.clone().into_iter().for_each(|variable| self.store(variable));
        if self.style == Style::Pixel {
            let export = Export {
                target: ExportTarget::Null,
                enable: 0,
                compressed: false,
                done: true,
                valid_mask: true,
            };
            amd::export(&mut self.b, export, [Value::NONE; 4]);
        }
    }

    fn store_at(&mut self, row: u32, value: Value) {
        let lane = amd::lane_index(&mut self.b);
        let (base, offset) =
            (self.b.u64(OUTPUT + u64::from(row * ROW_BYTES)), self.b.imul_imm(lane, 16));
        let transfer = Transfer { align: 16, ..Transfer::new(Target::Global, Access::empty()) };
        amd::store(&mut self.b, transfer, Address::new(base, offset), value);
    }

    fn store(&mut self, mut value: Value) {
        if self.b.ty(value) == Type::BOOL {
            value = self.b.bool_to_int(Type::B32, value);
        }
        self.rows += 1;
        self.store_at(self.rows - 1, value);
    }

    fn operand(&mut self, ty: Type) -> Value {
        if self.rng.u32(..6) == 0 {
            let choices = [0, 1, 3, 7, 10, 64, 255, u64::MAX, ty.sign_bit(), self.rng.u64(..)];
            let bits = self.pick(&choices);
            return self.b.constant(ty, bits);
        }
        let candidates: Vec<Value> =
            self.variables.iter().copied().filter(|&v| self.b.ty(v) == ty).collect();
        self.pick(&candidates)
    }

    /// An operand, or an expression that nothing else reads, which selection may fuse.
    fn term(&mut self, ty: Type) -> Value {
        if self.rng.u32(..4) == 0 { self.expression(ty) } else { self.operand(ty) }
    }

    fn integer_type(&mut self) -> Type {
        self.pick(&WIDTHS[..WIDTHS.len() - 1])
    }

    fn apply(&mut self, ops: &[Op], types: &[Type]) -> Value {
        let (op, args) =
            (self.pick(ops), types.iter().map(|&ty| self.term(ty)).collect::<Vec<_>>());
        self.b.alu(op, &args)
    }

    fn condition(&mut self) -> Value {
        use Op::*;
        let ty = self.integer_type();
        match self.rng.u32(..8) {
            0 => self.apply(&[And, Or, Xor], &[Type::BOOL; 2]),
            1 => self.apply(&[Not], &[Type::BOOL]),
            2 => self.apply(&[Select], &[Type::BOOL; 3]),
            3 if ty != Type::B8 => self.apply(&[FEq, FNe, FLt, FGe], &[ty; 2]),
            4 if self.style == Style::Compute => {
                let (op, vote) = (self.pick(&[Any, All, Elect]), self.operand(Type::BOOL));
                self.b.op(op, Type::BOOL, &[vote][..usize::from(op != Elect)], 0u64)
            }
            _ => self.apply(&[IEq, INe, ILt, IGe, ULt, UGe, ILt, ULt], &[ty; 2]),
        }
    }

    fn expression(&mut self, ty: Type) -> Value {
        use Op::*;
        match self.rng.u32(..14) {
            _ if ty == Type::BOOL => self.condition(),
            0 => self.apply(&[IMul, UMulHigh, IMulHigh, UAddSat, IAddSat, USubSat], &[ty; 2]),
            1 => self.apply(&[IMin, IMax, UMin, UMax], &[ty; 2]),
            2 => self.apply(&[Shl, UShr, IShr], &[ty, Type::B32]),
            3 => self.apply(&[Not, IAbs, BitReverse], &[ty]),
            4 => self.apply(&[Select], &[Type::BOOL, ty, ty]),
            5 if ty == Type::B32 && self.rng.bool() => {
                self.apply(&[UBitfield, IBitfield, FunnelShift], &[ty; 3])
            }
            5 if ty == Type::B32 => {
                let wrapping = [UDot4x8, IDot4x8, IUDot4x8, UDot2x16, IDot2x16];
                let saturating = [UDot4x8Sat, IDot4x8Sat, IUDot4x8Sat];
                self.apply(&[&wrapping[..], &saturating].concat(), &[ty; 3])
            }
            6 if ty == Type::B32 => {
                let source = self.integer_type();
                self.apply(&[BitCount, FindLsb, UFindMsb, IFindMsb], &[source])
            }
            7 => {
                let (dividend, divisor, one) =
                    (self.term(ty), self.term(ty), self.b.constant(ty, 1));
                let count = self.operand(Type::B32);
                let divisor =
                    if self.rng.bool() { self.b.alu(IShr, &[divisor, count]) } else { divisor };
                let (op, divisor) =
                    (self.pick(&[UDiv, IDiv, UMod, IRem, IMod]), self.b.alu(UMax, &[divisor, one]));
                self.b.alu(op, &[dividend, divisor])
            }
            8 => self.resized(ty),
            9 | 10 if ty != Type::B8 => self.float_bits(ty),
            12 if ty == Type::B32 => self.inexact_float_bits(),
            13 if self.rng.bool() => self.apply(&[BitSelect], &[ty; 3]),
            13 if ty == Type::B32 => {
                let (op, shift) = self.pick(&[(UMul24, UShr), (IMul24, IShr)]);
                let factors = [(); 2].map(|()| {
                    let args = [self.term(ty), self.b.u32(8)];
                    self.b.alu(shift, &args)
                });
                self.b.alu(op, &factors)
            }
            11 if self.style == Style::Compute => self.across_lanes(ty),
            11 if self.style == Style::Pixel => self.inputs(ty),
            _ => self.apply(&[IAdd, IAdd, ISub, And, Or, Xor], &[ty; 2]),
        }
    }

    fn resized(&mut self, ty: Type) -> Value {
        let from = self.integer_type();
        let source = self.term(from);
        match self.rng.bool() {
            true if from.bits() == 2 * ty.bits() => self.b.convert(Op::High, ty, source),
            true if 2 * from.bits() == ty.bits() => {
                let high = self.term(from);
                self.b.op(Op::Pack, ty, &[source, high], 0u64)
            }
            true => self.b.resize_signed(ty, source),
            false => self.b.resize_unsigned(ty, source),
        }
    }

    fn direction(&mut self) -> Option<Direction> {
        Direction::ALL.get(self.rng.usize(..5)).copied()
    }

    /// A correctly rounded float operation.
    fn float(&mut self, ty: Type, depth: u32) -> Value {
        use Op::*;
        let (ops, arity): (&[Op], usize) = match self.rng.u32(..6) {
            _ if depth == 0 => return self.operand(ty),
            0 => (&[FNeg, FAbs, FNeg, FSat, FFloor, FCeil, FTrunc, FRoundEven, FSqrtExact], 1),
            1 => (&[FFma], 3),
            2 => {
                let (op, from) = (self.pick(&[IToF, UToF]), self.integer_type());
                let (toward, source) = (self.direction(), self.operand(from));
                return self.b.convert_toward(toward, op, ty, source);
            }
            3 => {
                let others: Vec<Type> = [Type::B16, Type::B32, Type::B64]
                    .into_iter()
                    .filter(|&other| other != ty)
                    .collect();
                let from = self.pick(&others);
                let (toward, source) = (self.direction(), self.float(from, depth - 1));
                return self.b.convert_toward(toward, FToF, ty, source);
            }
            _ => (&[FAdd, FMul, FAdd, FMul, FMin, FMax, FDiv], 2),
        };
        let (op, args) =
            (self.pick(ops), (0..arity).map(|_| self.float(ty, depth - 1)).collect::<Vec<_>>());
        self.b.alu(op, &args)
    }

    /// The bits of a float. Zeros and NaNs, whose bits are not pinned down, become zero.
    fn float_bits(&mut self, ty: Type) -> Value {
        let (float, zero) = (self.float(ty, 3), self.b.constant(ty, 0));
        let magnitude = self.b.alu(Op::FAbs, &[float]);
        let mut keeps = self.b.alu(Op::FLt, &[zero, magnitude]);
        let mut result = float;
        if self.rng.u32(..4) == 0 {
            let limit = self
                .b
                .float(ty, if ty == Type::B16 { 3e4 } else { 2f64.powi(ty.bits() as i32 - 2) });
            keeps = self.b.alu(Op::FLt, &[magnitude, limit]);
            let (op, source) = self.pick(&[(Op::FToI, float), (Op::FToU, magnitude)]);
            result = self.b.convert(op, ty, source);
        } else if self.rng.u32(..4) == 0 {
            let (op, integer) = (self.pick(&[Op::FToISat, Op::FToUSat]), self.integer_type());
            let saturated = self.b.convert(op, integer, float);
            return self.b.resize_unsigned(ty, saturated);
        }
        self.b.alu(Op::Select, &[keeps, result, zero])
    }

    /// Arithmetic on numbers so small that no fusing or reordering can change its result.
    fn small_float(&mut self, depth: u32) -> Value {
        use Op::*;
        if depth == 0 {
            let (ty, random) = (self.pick(&[Type::B16, Type::B32]), self.operand(Type::B32));
            let small = self.b.ubitfield_imm(random, 8, 2);
            let float = self.b.convert(UToF, ty, small);
            let sign = self.pick(&[FNeg, FAbs]);
            let float = self.b.alu(sign, &[float]);
            return if ty == Type::B16 { self.b.convert(FToF, Type::B32, float) } else { float };
        }
        let a = self.small_float(depth - 1);
        let (constant, other_depth) = (self.pick(&[2.0, 4.0, 0.5, 3.0]), self.rng.u32(..depth));
        let b = if self.rng.u32(..4) == 0 {
            self.b.f32(constant)
        } else {
            self.small_float(other_depth.min(1))
        };
        match self.pick(&[FAdd, FAdd, FAdd, FMul, FMul, FMul, FMin, FMax, FNeg, FSat]) {
            op @ (FNeg | FSat) => self.b.alu(op, &[a]),
            op => self.b.alu(op, &[a, b]),
        }
    }

    fn inexact_float_bits(&mut self) -> Value {
        let exact = std::mem::take(&mut self.b.float_flags);
        let mut float = self.small_float(4);
        if self.rng.bool() {
            float = self.b.convert(Op::FToF, Type::B16, float);
        }
        self.b.float_flags = exact;
        let zero = self.b.constant(self.b.ty(float), 0);
        let is_zero = self.b.alu(Op::FEq, &[float, zero]);
        let bits = self.b.alu(Op::Select, &[is_zero, zero, float]);
        self.b.resize_unsigned(Type::B32, bits)
    }

    fn small_weights(&mut self, random: Value) -> [Value; 2] {
        [0, 4].map(|offset| {
            let small = self.b.ubitfield_imm(random, offset, 3);
            self.b.convert(Op::UToF, Type::B32, small)
        })
    }

    /// A few inputs of a pixel shader. Their weights are so small that the results are exact.
    fn inputs(&mut self, ty: Type) -> Value {
        let (primitives, random) = (self.b.u32(0), self.operand(Type::B32));
        // Only weights from outside an `if` let its inputs be computed ahead.
        let weights = match self.weights.filter(|_| self.rng.bool()) {
            Some(weights) => weights,
            None => self.small_weights(random),
        };
        let mut sum = random;
        for _ in 0..self.rng.u32(1..10) {
            let (attribute, channel) = (self.rng.u8(..ATTRIBUTES), self.rng.u8(..4));
            let input =
                match [Parameter::P0, Parameter::P10, Parameter::P20].get(self.rng.usize(..8)) {
                    Some(&flat) => {
                        amd::load_attribute(&mut self.b, flat, primitives, attribute, channel)
                    }
                    None => amd::interpolate(&mut self.b, weights, primitives, attribute, channel),
                };
            sum = self.b.alu(Op::IAdd, &[sum, input]);
        }
        self.b.resize_unsigned(ty, sum)
    }

    fn across_lanes(&mut self, ty: Type) -> Value {
        use ReduceOp::*;
        let source = self.operand(ty);
        let vote = self.operand(Type::BOOL);
        match self.rng.u32(..6) {
            0 => self.b.op(Op::ReadFirst, ty, &[source], 0u64),
            1 => {
                let ballot = self.b.op(Op::Ballot, Type::B64, &[vote], 0u64);
                let below = self.b.op(Op::CountBelow, Type::B32, &[ballot], 0u64);
                let result = self.pick(&[ballot, below]);
                self.b.resize_unsigned(ty, result)
            }
            2 => self.shuffle(source),
            _ => {
                let kind =
                    self.pick(&[Op::Reduce, Op::Reduce, Op::InclusiveScan, Op::ExclusiveScan]);
                let cluster =
                    if kind == Op::Reduce { self.pick(&[0, 0, 1, 2, 4, 8, 16, 32]) } else { 0 };
                let op = self.pick(&[IAdd, IMul, IMin, UMin, IMax, UMax, And, Or, Xor]);
                self.b.op(kind, ty, &[source], Reduction { op, cluster })
            }
        }
    }

    /// Another lane's value if that lane is active, and otherwise this one's.
    fn shuffle(&mut self, source: Value) -> Value {
        let (ty, own, random) =
            (self.b.ty(source), amd::lane_index(&mut self.b), self.operand(Type::B32));
        let (all, last_lane) = (self.b.bool(true), self.b.u32(self.lanes - 1));
        let masks =
            [self.b.alu(Op::And, &[random, last_lane]), self.b.u32(self.rng.u32(1..self.lanes))];
        let mask = self.pick(&masks);
        let lane = self.b.alu(Op::Xor, &[own, mask]);
        let (op, selector) = self.pick(&[(Op::Shuffle, lane), (Op::ShuffleXor, mask)]);
        let read = self.b.op(op, ty, &[source, selector], 0u64);
        let active = self.b.op(Op::Ballot, Type::B64, &[all], 0u64);
        let (shifted, zero) = (self.b.alu(Op::UShr, &[active, lane]), self.b.u64(0));
        let top = self.b.imul_imm(shifted, 1 << 63);
        let is_active = self.b.alu(Op::INe, &[top, zero]);
        self.b.alu(Op::Select, &[is_active, read, source])
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..5) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        self.budget = self.budget.saturating_sub(1);
        let index = self.rng.usize(..self.variables.len());
        let nests = self.style != Style::Arithmetic && self.budget > 0 && depth < 5;
        match self.rng.u32(..16) {
            0..4 if nests => self.branch(depth + 1),
            4 | 5 if nests && self.breaks.len() < 3 => self.repeat(depth + 1),
            6 => self.store(self.variables[index]),
            7 if self.style == Style::Pixel => {
                let (op, rare) = (
                    self.pick(&[Op::Demote, Op::Terminate]),
                    self.apply(&[Op::And], &[Type::BOOL; 2]),
                );
                self.b.op(op, Type::VOID, &[rare], 0u64);
            }
            8 if self.style == Style::Pixel => {
                // This asks for helper lanes. What it reads may be undefined, so it goes out of sight.
                let swapped = self.operand(Type::B32);
                let swapped = self.b.op(Op::QuadSwap, Type::B32, &[swapped], 1u64);
                self.store_at(OUTPUT_BYTES as u32 / ROW_BYTES, swapped);
            }
            9 => self.variables[index] = self.operand(self.b.ty(self.variables[index])),
            _ => {
                self.variables[index] = self.expression(self.b.ty(self.variables[index]));
                if self.style == Style::Arithmetic {
                    self.store(self.variables[index]);
                }
            }
        }
    }

    fn break_loop(&mut self) {
        self.breaks.last_mut().unwrap().push(self.variables.clone());
        self.b.break_loop();
    }

    fn arm(&mut self, depth: u32) {
        self.statements(depth);
        if !self.breaks.is_empty() && self.rng.u32(..4) == 0 {
            self.break_loop();
        }
    }

    fn branch(&mut self, depth: u32) {
        let (condition, before) = (self.term(Type::BOOL), self.variables.clone());
        self.b.begin_if(condition);
        self.arm(depth);
        let from_then = std::mem::replace(&mut self.variables, before);
        self.b.begin_else();
        self.arm(depth);
        self.b.end_if();
        for (variable, then) in self.variables.iter_mut().zip(from_then) {
            *variable = self.b.phi(then, *variable);
        }
    }

    fn repeat(&mut self, depth: u32) {
        let (zero, three, bound) = (self.b.u32(0), self.b.u32(3), self.operand(Type::B32));
        let trips = self.b.alu(Op::And, &[bound, three]);
        self.b.begin_loop();
        self.breaks.push(Vec::new());
        let counter = self.b.loop_phi(zero);
        let phis: Vec<Value> =
            self.variables.iter().map(|&variable| self.b.loop_phi(variable)).collect();
        self.variables.clone_from(&phis);
        self.statements(depth);
        let done = self.b.alu(Op::UGe, &[counter, trips]);
        self.b.begin_if(done);
        self.break_loop();
        self.b.begin_else();
        self.b.end_if();
        self.statements(depth);
        let next = self.b.iadd_imm(counter, 1);
        self.b.set_next(counter, next);
        phis.iter().zip(&self.variables).for_each(|(&phi, &next)| self.b.set_next(phi, next));
        self.b.end_loop();
        let breaks = self.breaks.pop().unwrap();
        for (index, variable) in self.variables.iter_mut().enumerate() {
            *variable = self.b.exit_phi(&breaks.iter().map(|at| at[index]).collect::<Vec<_>>());
        }
    }
}
