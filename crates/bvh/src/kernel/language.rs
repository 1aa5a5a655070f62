//! Typed values with operators over the IR's builder, so that a long kernel reads as a program.
//!
//! A value belongs to the arm or the loop that made it. A [`Var`] carries one out.

use std::array::from_fn;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops;

use scoria_ir::{
    Access, AtomicOp, Barrier, Body, Builder, Flags, Local, Memory, Op, ReduceOp, Reduction, Scope,
    Slot, Space, Type, Value,
};

pub struct Kernel(RefCell<Builder>);

#[derive(Clone, Copy)]
pub struct Val<'k, T> {
    k: &'k Kernel,
    value: Value,
    ty: PhantomData<T>,
}

pub type Uint<'k> = Val<'k, u32>;
pub type Long<'k> = Val<'k, u64>;
pub type Float<'k> = Val<'k, f32>;
pub type Bool<'k> = Val<'k, bool>;

pub trait Scalar: Copy {
    const TYPE: Type;
    fn bits(self) -> u64;
}

macro_rules! scalars {
    ($($ty:ty: $ir:ident, $bits:expr;)*) => {$(
        impl Scalar for $ty {
            const TYPE: Type = Type::$ir;
            fn bits(self) -> u64 {
                $bits(self).into()
            }
        }
    )*};
}
scalars! { bool: BOOL, bool::from; u32: B32, u32::from; u64: B64, u64::from; f32: B32, f32::to_bits; }

/// A value, or a constant of its type.
pub trait Operand<'k, T>: Copy {
    fn of(self, k: &'k Kernel) -> Val<'k, T>;
}

impl<'k, T: Scalar> Operand<'k, T> for T {
    fn of(self, k: &'k Kernel) -> Val<'k, T> {
        k.make(|b| b.constant(T::TYPE, self.bits()))
    }
}

impl<'k, T: Scalar> Operand<'k, T> for Val<'k, T> {
    fn of(self, _: &'k Kernel) -> Val<'k, T> {
        self
    }
}

impl Kernel {
    /// Floats are exact, so that a vertex is the same in every triangle that has it.
    pub fn write(program: impl FnOnce(&Kernel)) -> Body {
        let mut builder = Builder::new();
        builder.float_flags = Flags::EXACT | Flags::SPECIAL_VALUES;
        let kernel = Kernel(RefCell::new(builder));
        program(&kernel);
        kernel.0.into_inner().finish()
    }

    fn make<T>(&self, build: impl FnOnce(&mut Builder) -> Value) -> Val<'_, T> {
        Val { k: self, value: build(&mut self.0.borrow_mut()), ty: PhantomData }
    }

    pub fn constant<T: Scalar>(&self, value: T) -> Val<'_, T> {
        value.of(self)
    }

    /// A workgroup is one wave.
    pub fn lane(&self) -> Uint<'_> {
        self.make(|b| b.built_in(Slot::LocalInvocationId, 0))
    }

    pub fn wave(&self) -> Uint<'_> {
        self.make(|b| b.built_in(Slot::WorkgroupId, 0))
    }

    pub fn argument(&self, offset: usize) -> Uint<'_> {
        self.make(|b| b.push_constants(offset as u32, 1)[0])
    }

    pub fn long_argument(&self, offset: usize) -> Long<'_> {
        self.argument(offset).join(self.argument(offset + 4))
    }

    pub fn shared(&self, offset: u32) -> Place<'_> {
        Place { base: None, index: self.constant(0), offset, access: Access::empty() }
    }

    pub fn var<'k, T: Scalar>(&'k self, first: impl Operand<'k, T>) -> Var<'k, T> {
        let var = Var { k: self, local: self.0.borrow_mut().local(T::TYPE, 1), ty: PhantomData };
        var.set(first);
        var
    }

    pub fn when(&self, condition: Bool, then: impl FnOnce()) {
        self.either(condition, then, || {});
    }

    pub fn either(&self, condition: Bool, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.0.borrow_mut().begin_if(condition.value);
        then();
        self.0.borrow_mut().begin_else();
        otherwise();
        self.0.borrow_mut().end_if();
    }

    /// What one arm or the other gives.
    pub fn choose<'k, T: Scalar, const N: usize>(
        &'k self,
        condition: Bool<'k>,
        then: impl FnOnce() -> [Val<'k, T>; N],
        otherwise: impl FnOnce() -> [Val<'k, T>; N],
    ) -> [Val<'k, T>; N] {
        let (mut first, mut second) = ([Value::NONE; N], [Value::NONE; N]);
        self.either(
            condition,
            || first = then().map(|it| it.value),
            || second = otherwise().map(|it| it.value),
        );
        from_fn(|index| self.make(|b| b.phi(first[index], second[index])))
    }

    /// Runs `body` until it calls [`Kernel::leave_if`] with true.
    pub fn repeat(&self, body: impl FnOnce()) {
        self.0.borrow_mut().begin_loop();
        body();
        self.0.borrow_mut().end_loop();
    }

    pub fn leave_if(&self, condition: Bool) {
        self.0.borrow_mut().break_if(condition.value);
    }

    pub fn count<'k>(
        &'k self,
        (start, end): (impl Operand<'k, u32>, impl Operand<'k, u32>),
        step: impl Operand<'k, u32>,
        body: impl FnOnce(Uint<'k>),
    ) {
        let index = self.var(start);
        self.repeat(|| {
            let current = index.get();
            self.leave_if(current.ge(end));
            body(current);
            index.set(current + step);
        });
    }

    /// The wave's lanes see what each other wrote to shared memory.
    pub fn share(&self) {
        self.0.borrow_mut().barrier(Barrier::workgroup());
    }

    /// Finishes the wave's coherent accesses to memory before later ones begin.
    pub fn fence(&self) {
        let (memory, execution) = (Scope::Device, Scope::None);
        let fence =
            Barrier { memory, execution, buffers: true, shared: false, ..Barrier::workgroup() };
        self.0.borrow_mut().barrier(fence);
    }
}

#[derive(Clone, Copy)]
pub struct Var<'k, T> {
    k: &'k Kernel,
    local: Local,
    ty: PhantomData<T>,
}

impl<'k, T: Scalar> Var<'k, T> {
    pub fn get(self) -> Val<'k, T> {
        self.k.make(|b| b.get(self.local))
    }

    pub fn set(self, value: impl Operand<'k, T>) {
        let value = value.of(self.k).value;
        self.k.0.borrow_mut().set(self.local, value);
    }
}

impl<'k, T: Scalar> Val<'k, T> {
    pub fn kernel(self) -> &'k Kernel {
        self.k
    }

    fn unary<R: Scalar>(self, op: Op) -> Val<'k, R> {
        self.k.make(|b| b.op(op, R::TYPE, &[self.value], 0u64))
    }

    fn binary<O: Scalar, R: Scalar>(self, op: Op, other: impl Operand<'k, O>) -> Val<'k, R> {
        let other = other.of(self.k).value;
        self.k.make(|b| b.op(op, R::TYPE, &[self.value, other], 0u64))
    }

    /// The value in a lane that all lanes agree on.
    pub fn in_lane(self, lane: impl Operand<'k, u32>) -> Self {
        self.binary(Op::ReadLane, lane)
    }

    pub fn shuffle(self, lane: Uint<'k>) -> Self {
        self.binary(Op::Shuffle, lane)
    }

    /// Says that the lanes agree on it.
    pub fn uniform(self) -> Self {
        self.unary(Op::ReadFirst)
    }

    fn across_lanes(self, how: Op, op: ReduceOp) -> Self {
        self.k.make(|b| b.op(how, T::TYPE, &[self.value], Reduction { op, cluster: 0 }))
    }

    pub fn reduce(self, op: ReduceOp) -> Self {
        self.across_lanes(Op::Reduce, op)
    }
}

macro_rules! operators {
    ($($ty:ty: $($trait:ident $method:ident($other:ty) $op:ident),*;)*) => {$($(
        impl<'k, R: Operand<'k, $other>> ops::$trait<R> for Val<'k, $ty> {
            type Output = Self;
            fn $method(self, other: R) -> Self {
                self.binary(Op::$op, other)
            }
        }
    )*)*};
}
operators! {
    u32: Add add(u32) IAdd, Sub sub(u32) ISub, Mul mul(u32) IMul, Shl shl(u32) Shl, Shr shr(u32) UShr,
        Div div(u32) UDiv, BitAnd bitand(u32) And, BitOr bitor(u32) Or, BitXor bitxor(u32) Xor;
    u64: Add add(u64) IAdd, Sub sub(u64) ISub, Mul mul(u64) IMul, Shl shl(u32) Shl, Shr shr(u32) UShr,
        BitAnd bitand(u64) And, BitOr bitor(u64) Or, BitXor bitxor(u64) Xor;
    f32: Add add(f32) FAdd, Mul mul(f32) FMul, Div div(f32) FDiv;
    bool: BitAnd bitand(bool) And, BitOr bitor(bool) Or, BitXor bitxor(bool) Xor;
}

macro_rules! methods {
    ($($ty:ty: [$($method:ident $op:ident -> $result:ty),*] [$($unary:ident $unary_op:ident -> $gives:ty),*];)*) => {$(
        impl<'k> Val<'k, $ty> {
            $(pub fn $method(self, other: impl Operand<'k, $ty>) -> Val<'k, $result> {
                self.binary(Op::$op, other)
            })*
            $(pub fn $unary(self) -> Val<'k, $gives> {
                self.unary(Op::$unary_op)
            })*
        }
    )*};
}
methods! {
    u32: [eq IEq -> bool, ne INe -> bool, lt ULt -> bool, ge UGe -> bool, min UMin -> u32, max UMax -> u32,
            join Pack -> u64]
        [long ZeroExtend -> u64, to_float UToF -> f32, signed_to_float IToF -> f32];
    u64: [eq IEq -> bool, ne INe -> bool, lt ULt -> bool]
        [low Truncate -> u32, high High -> u32, count_ones BitCount -> u32, lowest_one FindLsb -> u32,
            highest_one UFindMsb -> u32, count_below CountBelow -> u32];
    f32: [ne FNe -> bool, lt FLt -> bool, ge FGe -> bool, min FMin -> f32, max FMax -> f32]
        [abs FAbs -> f32, reciprocal FRcp -> f32, to_uint FToUSat -> u32];
    bool: [] [ballot Ballot -> u64, any Any -> bool];
}

impl<T: Scalar> ops::Not for Val<'_, T> {
    type Output = Self;
    fn not(self) -> Self {
        self.unary(Op::Not)
    }
}

impl<'k, R: Operand<'k, f32>> ops::Sub<R> for Float<'k> {
    type Output = Self;
    fn sub(self, other: R) -> Self {
        self.binary(Op::FAdd, other.of(self.k).unary::<f32>(Op::FNeg))
    }
}

impl<'k> Bool<'k> {
    pub fn select<T: Scalar>(
        self,
        yes: impl Operand<'k, T>,
        no: impl Operand<'k, T>,
    ) -> Val<'k, T> {
        let [yes, no] = [yes.of(self.k).value, no.of(self.k).value];
        self.k.make(|b| b.select(self.value, yes, no))
    }

    pub fn uint(self) -> Uint<'k> {
        self.select::<u32>(1, 0)
    }
}

impl<'k> Uint<'k> {
    pub fn as_float(self) -> Float<'k> {
        self.k.make(|_| self.value)
    }

    /// The half-precision float in its low bits.
    pub fn half_to_float(self) -> Float<'k> {
        self.k.make(|b| {
            let half = b.low(self.value);
            b.convert(Op::FToF, Type::B32, half)
        })
    }

    pub fn signed_shr(self, count: impl Operand<'k, u32>) -> Self {
        self.binary(Op::IShr, count)
    }

    pub fn round_up(self, power_of_two: u32) -> Self {
        (self + (power_of_two - 1)) & !(power_of_two - 1)
    }

    /// The sum over the lanes before this one.
    pub fn sum_below(self) -> Self {
        self.across_lanes(Op::ExclusiveScan, ReduceOp::IAdd)
    }
}

impl<'k> Float<'k> {
    pub fn bits(self) -> Uint<'k> {
        self.k.make(|_| self.value)
    }

    pub fn is_nan(self) -> Bool<'k> {
        self.ne(self)
    }

    /// The bits of a half-precision float.
    pub fn to_half(self, toward: scoria_ir::Direction) -> Uint<'k> {
        self.k.make(|b| {
            let half =
                b.op(Op::FToFDirected, Type::B16, &[self.value], scoria_ir::Rounding { toward });
            b.resize_unsigned(Type::B32, half)
        })
    }
}

impl<'k> Long<'k> {
    /// The memory at this address.
    pub fn place(self) -> Place<'k> {
        Place { base: Some(self), ..self.k.shared(0) }
    }

    pub fn halves(self) -> [Uint<'k>; 2] {
        [self.low(), self.high()]
    }
}

/// Somewhere in global memory or, with no base, in shared memory. The parts are those that an instruction adds.
#[derive(Clone, Copy)]
pub struct Place<'k> {
    base: Option<Long<'k>>,
    index: Uint<'k>,
    offset: u32,
    access: Access,
}

impl<'k> Place<'k> {
    /// For what another wave of the dispatch writes or reads.
    pub fn coherent(self) -> Self {
        Place { access: Access::COHERENT, ..self }
    }

    /// For what nothing in the dispatch writes.
    pub fn read_only(self) -> Self {
        Place { access: Access::READ_ONLY, ..self }
    }

    pub fn field(self, offset: usize) -> Self {
        Place { offset: self.offset + offset as u32, ..self }
    }

    /// So many bytes further on.
    pub fn plus(self, bytes: Uint<'k>) -> Self {
        Place { index: self.index + bytes, ..self }
    }

    /// An element of an array of `T`.
    pub fn element<T>(self, index: Uint<'k>) -> Self {
        self.plus(index * size_of::<T>() as u32)
    }

    fn access(self, align: u32) -> (Memory, Value) {
        let (space, address) = match self.base {
            Some(base) => {
                (Space::Global, (base + self.index.long() + u64::from(self.offset)).value)
            }
            None => (Space::Shared, (self.index + self.offset).value),
        };
        (Memory { align: align as u8, access: self.access, ..Memory::new(space) }, address)
    }

    /// Shared memory has only whole quads of dwords, or single ones.
    fn piece(self, first: usize, dwords: usize) -> (Memory, Value) {
        self.field(4 * first).access(if self.base.is_none() && dwords == 4 { 16 } else { 4 })
    }

    pub fn load<const N: usize>(self) -> [Uint<'k>; N] {
        let (k, mut dwords) = (self.index.k, Vec::new());
        for first in (0..N).step_by(4) {
            let count = (N - first).min(4);
            let ((memory, address), mut b) = (self.piece(first, count), k.0.borrow_mut());
            let vector = b.load(Type::vector(32, count as u32), memory, Value::NONE, address);
            dwords.extend(b.components(vector));
        }
        from_fn(|index| k.make(|_| dwords[index]))
    }

    pub fn get(self) -> Uint<'k> {
        self.load::<1>()[0]
    }

    pub fn get_long(self) -> Long<'k> {
        let [low, high] = self.load();
        low.join(high)
    }

    /// An unsigned number of 1, 2 or 4 bytes.
    pub fn get_narrow(self, bytes: u32) -> Uint<'k> {
        let (memory, address) = self.access(bytes);
        self.index.k.make(|b| {
            let value = b.load(Type::scalar(8 * bytes), memory, Value::NONE, address);
            b.resize_unsigned(Type::B32, value)
        })
    }

    pub fn store(self, dwords: &[Uint<'k>]) {
        for (index, piece) in dwords.chunks(4).enumerate() {
            let values: Vec<_> = piece.iter().map(|it| it.value).collect();
            let ((memory, address), mut b) =
                (self.piece(4 * index, piece.len()), self.index.k.0.borrow_mut());
            let vector = b.vector(&values);
            b.store(memory, Value::NONE, address, vector);
        }
    }

    pub fn set(self, value: impl Operand<'k, u32>) {
        self.store(&[value.of(self.index.k)]);
    }

    /// Gives the old value.
    pub fn atomic(self, atomic: AtomicOp, value: impl Operand<'k, u32>) -> Uint<'k> {
        let (k, (memory, address)) = (self.index.k, self.access(4));
        let operands = [Value::NONE, address, value.of(k).value, Value::NONE];
        k.make(|b| b.op(Op::Atomic, Type::B32, &operands, Memory { atomic, ..memory }))
    }
}
