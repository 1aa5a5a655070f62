//! Instructions, and the flat list that holds them.

use std::fmt;
use std::ops::Index;

use crate::{Access, Class, Effect, Memory, Op, OpInfo, Site, Space, Type};

/// An instruction and its result: an index into a [`Body`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    /// An absent operand, or the result of an instruction that has none.
    pub const NONE: Value = Value(0);

    #[inline]
    pub const fn new(index: usize) -> Value {
        Value(index as u32)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn is_some(self) -> bool {
        self.0 != 0
    }

    /// The operand, if it is present.
    #[inline]
    pub fn get(self) -> Option<Value> {
        self.is_some().then_some(self)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

bitflags::bitflags! {
    /// Limits on, and promises about, one instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// A float operation may not be fused, reassociated or approximated.
        const EXACT = 1;
        /// A float operation must get signed zeros, infinities and NaNs right.
        const SPECIAL_VALUES = 2;
        /// An `IAdd` does not wrap as unsigned, so an address unit may do it at a greater width.
        const NO_WRAP = 4;
        /// A `Loop` copies arrays. Its one phi counts from 0, and it starts with a break for when that has
        /// reached a constant. What it stores in a local is the same function of the index for every index.
        /// It has the bits of the two hints, which no loop has together.
        const COPY = 8 | 16;
        /// A hint to unroll a `Loop` or flatten an `If`.
        const FLATTEN = 8;
        /// A hint not to.
        const DONT_FLATTEN = 16;
        /// Most of the time no lane takes the first arm of an `If`, so it is skipped however short it is.
        const SELDOM = 8 | 16;
        /// A float operation must run on the chip, even with constant operands: it has to round as
        /// [`Shader::float_controls`](crate::Shader::float_controls) says.
        const UNFOLDED = 32;
        /// A float operation may feed an invariant output, so nothing that could change its bits may be
        /// done to it. [`optimize`](crate::optimize) makes those that do exact, and frees the others.
        const INVARIANT = 64;
        /// A float operation must not give a denormal.
        const FLUSHES = 128;
    }
}

impl Flags {
    /// Those that concern float arithmetic.
    pub const FLOAT: Flags = Flags::EXACT
        .union(Flags::SPECIAL_VALUES)
        .union(Flags::UNFOLDED)
        .union(Flags::INVARIANT)
        .union(Flags::FLUSHES);
}

/// One instruction. [`Body::args`] gives its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    /// The type of the result.
    pub ty: Type,
    /// The flags, or the number of an intrinsic.
    pub(crate) detail: u8,
    /// The number of operands, or `POOLED` when `operands` holds a start and a length in the pool.
    pub(crate) len: u8,
    pub(crate) operands: [Value; 3],
    /// A constant, a link, or a struct that [`immediate!`](crate::immediate!) declares: `Io::from(inst.imm)`.
    pub imm: u64,
}

const _: () = assert!(size_of::<Inst>() == 24);
const POOLED: u8 = u8::MAX;

impl Inst {
    /// An instruction to hand to [`Builder::emit`](crate::Builder::emit) with its operands.
    #[inline]
    pub const fn new(op: Op, ty: Type, imm: u64) -> Inst {
        Inst { op, ty, detail: 0, len: 0, operands: [Value::NONE; 3], imm }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Inst {
        Inst { detail: flags.bits(), ..self }
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        if self.op == Op::Intrinsic { Flags::empty() } else { Flags::from_bits_retain(self.detail) }
    }

    /// The row of [`Body::intrinsics`], if this is an intrinsic.
    #[inline]
    pub fn intrinsic(&self) -> Option<u8> {
        (self.op == Op::Intrinsic).then_some(self.detail)
    }

    /// The buffer that it accesses or the resource that it makes a handle of, as an index into
    /// [`Shader::resources`](crate::Shader::resources).
    #[inline]
    pub fn resource(&self) -> Option<u16> {
        match self.op.class() {
            Class::Handle => Some(self.imm as u16),
            Class::Memory => {
                let memory = Memory::from(self.imm);
                (memory.space == Space::Buffer && !memory.is_by_handle()).then_some(memory.resource)
            }
            _ => None,
        }
    }

    /// The marker that a control-flow marker refers to.
    #[inline]
    pub fn link(&self) -> Value {
        Value(self.imm as u32)
    }
}

/// A variable private to a lane: an index into [`Body::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local(pub u32);

/// An array of scalars. Front ends split an aggregate into one for each of its leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalArray {
    pub ty: Type,
    pub len: u32,
}

crate::immediate! {
    /// The immediate of `BeginLocals`: the leaves of one variable.
    pub struct Locals {
        pub first: u32,
        pub count: u32,
    }
}

impl Locals {
    /// Their indices in [`Body::locals`].
    pub fn range(self) -> std::ops::Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }
}

/// The instructions of a shader, in program order.
#[derive(Clone, Debug)]
pub struct Body {
    pub(crate) insts: Vec<Inst>,
    /// Operand lists that are too long for their instruction.
    pub(crate) pool: Vec<Value>,
    /// The first instruction of each run that has one site. It is empty unless sites are asked for.
    pub(crate) sites: Vec<(Value, Site)>,
    pub locals: Vec<LocalArray>,
    /// The operations that a user of this crate adds. Set it before a pass that builds them.
    pub intrinsics: &'static [OpInfo],
}

impl Default for Body {
    fn default() -> Body {
        Body {
            insts: vec![Inst::new(Op::None, Type::VOID, 0)],
            pool: Vec::new(),
            sites: Vec::new(),
            locals: Vec::new(),
            intrinsics: &[],
        }
    }
}

impl Index<Value> for Body {
    type Output = Inst;
    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Body {
    /// Every instruction, from the one that [`Value::NONE`] names.
    #[inline]
    pub fn insts(&self) -> &[Inst] {
        &self.insts
    }

    /// The length of a table with an entry for each value.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// Every value but [`Value::NONE`], in order.
    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (1..self.insts.len() as u32).map(Value)
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        match inst.len {
            POOLED => &self.pool[inst.operands[0].index()..][..inst.operands[1].index()],
            len => &inst.operands[..len as usize],
        }
    }

    #[inline]
    pub(crate) fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value.index()];
        match inst.len {
            POOLED => &mut self.pool[inst.operands[0].index()..][..inst.operands[1].index()],
            len => &mut inst.operands[..len as usize],
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The bits of a constant, zero-extended.
    #[inline]
    pub fn as_const(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        (inst.op == Op::Const).then_some(inst.imm)
    }

    /// The resource of a value that is directly a `Handle`.
    #[inline]
    pub fn handle_resource(&self, value: Value) -> Option<u16> {
        let inst = &self[value];
        (inst.op == Op::Handle).then_some(inst.imm as u16)
    }

    /// The row that describes an instruction, be it core or intrinsic.
    #[inline]
    pub fn info(&self, inst: &Inst) -> &'static OpInfo {
        match inst.intrinsic() {
            Some(row) => &self.intrinsics[row as usize],
            None => inst.op.info(),
        }
    }

    /// The effect of an instruction, given what its immediate says of the memory.
    #[inline]
    pub fn effect(&self, inst: &Inst) -> Effect {
        if inst.op == Op::Load && Memory::from(inst.imm).access.contains(Access::READ_ONLY) {
            return Effect::Fetch;
        }
        self.info(inst).effect
    }

    /// The phis that follow an `EndIf`, a `Loop` or an `EndLoop`.
    pub fn phis(&self, marker: Value) -> impl Iterator<Item = Value> {
        let following = (marker.0 + 1..self.insts.len() as u32).map(Value);
        following
            .filter(|&value| !self[value].op.is_placeless())
            .take_while(|&value| self[value].op.is_phi())
    }

    /// How many of a value's low bits are zero, from the few instructions that compute it.
    pub fn known_zeros(&self, value: Value) -> u32 {
        self.zeros_within(value, 4)
    }

    fn zeros_within(&self, value: Value, depth: u32) -> u32 {
        let args = self.args(value);
        let operand =
            |index: usize| if depth == 0 { 0 } else { self.zeros_within(args[index], depth - 1) };
        match self[value].op {
            Op::Const => self[value].imm.trailing_zeros(),
            Op::Shl => {
                operand(0)
                    + self.as_const(args[1]).map_or(0, |count| count as u32 % self.ty(value).bits())
            }
            Op::IMul => operand(0) + operand(1),
            Op::And => operand(0).max(operand(1)),
            Op::IAdd | Op::ISub | Op::Or => operand(0).min(operand(1)),
            _ => 0,
        }
    }

    /// Whether one boolean is the negation of the other.
    pub fn are_opposite(&self, a: Value, b: Value) -> bool {
        let negates = |a: Value, b: Value| match (self[a].op, self[b].op) {
            (Op::Not, _) => self.args(a)[0] == b,
            (Op::IEq, Op::INe) | (Op::ILt, Op::IGe) | (Op::ULt, Op::UGe) | (Op::FEq, Op::FNe) => {
                self.args(a) == self.args(b)
            }
            _ => false,
        };
        negates(a, b) || negates(b, a)
    }

    /// Changes an immediate in place, for renamings that leave nothing new to fold.
    pub fn set_immediate(&mut self, value: Value, imm: impl Into<u64>) {
        self.insts[value.index()].imm = imm.into();
    }

    /// Turns an instruction with a scalar result into a constant, in place. Its users fold when the
    /// body is next rewritten.
    pub fn replace_with_constant(&mut self, value: Value, bits: u64) {
        let ty = self.ty(value);
        self.insts[value.index()] = Inst::new(Op::Const, ty, bits & ty.mask());
    }

    /// Takes the effect out of an instruction with no result, so that
    /// [`remove_dead_code`](crate::remove_dead_code) drops it.
    pub fn erase(&mut self, value: Value) {
        self.insts[value.index()] = Inst::new(Op::Undef, Type::B32, 0);
    }

    /// Appends an instruction as it is.
    #[inline]
    pub(crate) fn push(&mut self, mut inst: Inst, args: &[Value]) -> Value {
        let none = Value::NONE;
        (inst.len, inst.operands) = match *args {
            [] => (0, [none; 3]),
            [a] => (1, [a, none, none]),
            [a, b] => (2, [a, b, none]),
            [a, b, c] => (3, [a, b, c]),
            _ => {
                let start = self.pool.len();
                self.pool.extend_from_slice(args);
                (POOLED, [Value::new(start), Value::new(args.len()), none])
            }
        };
        self.insts.push(inst);
        Value::new(self.insts.len() - 1)
    }

    #[inline]
    pub(crate) fn set_link(&mut self, marker: Value, target: Value) {
        self.insts[marker.index()].imm = target.0.into();
    }
}
