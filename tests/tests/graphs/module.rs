//! A module around some graphs: each becomes a function, whose blocks get phis, arithmetic and calls.
//!
//! A lane reads its input from one buffer, and leaves there a hash of the values on its path. An operand
//! may be any value that dominates it, so values leave their constructs in every way that is allowed.

use fastrand::Rng;
use rspirv::dr::{self, Builder, InsertPoint, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionControl, LoopControl, MemoryModel, Op, SelectionControl, StorageClass, Word as Id,
};

use crate::graph::{Exit, Graph, Header, Label};

/// A fragment shader covers a square with this side.
pub const SIDE: u32 = 8;
pub const LANES: u32 = SIDE * SIDE;
/// The buffer has three rows with a word for each lane: its input, the hash, and a sum that some blocks
/// add to. After them comes one input that all lanes share.
pub const SHARED_WORD: u32 = 3 * LANES;
/// The ids of the specialization constants are 0, a boolean, and 1, an integer.
pub const SPEC_CONSTANTS: usize = 2;

type Result<T> = std::result::Result<T, dr::Error>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    /// A number that counts the trips of a loop, which lets it be unrolled.
    Counter,
    Flag,
    /// A struct of a number and an array of two.
    Aggregate,
}

/// The values that may be used at some place.
type Pool = Vec<(Kind, Id)>;

struct Writer<'a> {
    b: Builder,
    random: &'a mut Rng,
    uint: Id,
    bool: Id,
    aggregate: Id,
    pair: Id,
    buffer: Id,
    /// Private variables.
    lane: Id,
    hash: Id,
    constants: Pool,
    /// Those that are finished. Each takes two numbers and gives one.
    functions: Vec<Id>,
    /// The numeric variables of the function being written.
    variables: Vec<Id>,
    is_fragment: bool,
}

pub fn generate(random: &mut Rng, is_fragment: bool) -> Result<dr::Module> {
    let mut w = Writer::new(random, is_fragment);
    for _ in 0..w.random.usize(1..4) {
        let constructs = w.random.usize(1..24);
        let graph = Graph::generate(w.random, constructs, is_fragment);
        let function = w.function(&graph)?;
        w.functions.push(function);
    }
    w.entry_point()?;
    Ok(w.b.module())
}

impl<'a> Writer<'a> {
    fn new(random: &'a mut Rng, is_fragment: bool) -> Writer<'a> {
        let mut b = Builder::new();
        b.set_version(1, 3);
        for capability in [Capability::Shader, Capability::Int16, Capability::Int64] {
            b.capability(capability);
        }
        b.extension("SPV_KHR_terminate_invocation");
        b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let (uint, bool) = (b.type_int(32, 0), b.type_bool());
        let two = b.constant_bit32(uint, 2);
        let pair = b.type_array(uint, two);
        let aggregate = b.type_struct([uint, pair]);

        let words = b.type_runtime_array(uint);
        let block = b.type_struct([words]);
        b.decorate(words, Decoration::ArrayStride, [4u32.into()]);
        b.decorate(block, Decoration::Block, []);
        b.member_decorate(block, 0, Decoration::Offset, [0u32.into()]);
        let [buffer, lane, hash] = [
            (StorageClass::StorageBuffer, block),
            (StorageClass::Private, uint),
            (StorageClass::Private, uint),
        ]
        .map(|(class, ty)| {
            let pointer = b.type_pointer(None, class, ty);
            b.variable(pointer, None, class, None)
        });
        b.decorate(buffer, Decoration::DescriptorSet, [0u32.into()]);
        b.decorate(buffer, Decoration::Binding, [0u32.into()]);

        let specialized = [b.spec_constant_true(bool), b.spec_constant_bit32(uint, 1)];
        for (spec_id, constant) in (0u32..).zip(specialized) {
            b.decorate(constant, Decoration::SpecId, [spec_id.into()]);
        }
        let derived = b.spec_constant_op(bool, Op::ULessThan);
        let declaration = b.module_mut().types_global_values.last_mut().expect("it was added");
        declaration.operands.extend([specialized[1], two].map(Operand::IdRef));
        let constants = vec![
            (Kind::Flag, b.constant_true(bool)),
            (Kind::Flag, b.constant_false(bool)),
            (Kind::Flag, specialized[0]),
            (Kind::Flag, derived),
            (Kind::Number, specialized[1]),
            (Kind::Number, two),
            (Kind::Aggregate, b.constant_null(aggregate)),
        ];
        let (functions, variables) = Default::default();
        Writer {
            b,
            random,
            uint,
            bool,
            aggregate,
            pair,
            buffer,
            lane,
            hash,
            constants,
            functions,
            variables,
            is_fragment,
        }
    }

    fn ty(&self, kind: Kind) -> Id {
        match kind {
            Kind::Number | Kind::Counter => self.uint,
            Kind::Flag => self.bool,
            Kind::Aggregate => self.aggregate,
        }
    }

    fn constant(&mut self, number: u32) -> Id {
        self.b.constant_bit32(self.uint, number)
    }

    fn load(&mut self, pointer: Id) -> Result<Id> {
        self.b.load(self.uint, None, pointer, None, [])
    }

    /// A pointer to the lane's word in a row of the buffer.
    fn word(&mut self, row: u32) -> Result<Id> {
        let (lane, first) = (self.load(self.lane)?, self.constant(row * LANES));
        let index = self.b.i_add(self.uint, None, lane, first)?;
        self.word_at(index)
    }

    fn word_at(&mut self, index: Id) -> Result<Id> {
        let pointer = self.b.type_pointer(None, StorageClass::StorageBuffer, self.uint);
        let member = self.constant(0);
        self.b.access_chain(pointer, None, self.buffer, [member, index])
    }

    /// Later values are likelier, since they are the ones that come out of constructs.
    fn pick(&mut self, pool: &Pool, kind: Kind) -> Option<Id> {
        let fits = |found| found == kind || (found, kind) == (Kind::Counter, Kind::Number);
        let all: Vec<Id> = pool.iter().filter(|value| fits(value.0)).map(|value| value.1).collect();
        let mut index = || self.random.usize(..all.len().max(1));
        all.get(index().max(index())).copied()
    }

    /// There is a constant of every kind but counters.
    fn any(&mut self, pool: &Pool, kind: Kind) -> Id {
        self.pick(pool, kind).expect("the pool has the constants")
    }

    /// `variable = variable * odd + value`
    fn mix_into(&mut self, variable: Id, value: Id) -> Result<Id> {
        let factor = self.random.u32(..) | 1;
        let (old, factor) = (self.load(variable)?, self.constant(factor));
        let product = self.b.i_mul(self.uint, None, old, factor)?;
        let new = self.b.i_add(self.uint, None, product, value)?;
        self.b.store(variable, new, None, []).map(|()| new)
    }

    /// A few bits of the hash, which changes along a path, or of any number.
    fn bits(&mut self, pool: &Pool, mask: u32) -> Result<Id> {
        let (number, shift) = match self.random.u32(..4) {
            0 => (self.any(pool, Kind::Number), 0),
            _ => {
                let (number, step) = (self.any(pool, Kind::Number), self.constant(0x9e37_79b9));
                let stirred = self.b.i_add(self.uint, None, number, step)?;
                (self.mix_into(self.hash, stirred)?, self.random.u32(8..28))
            }
        };
        let (shift, mask) = (self.constant(shift), self.constant(mask));
        let shifted = self.b.shift_right_logical(self.uint, None, number, shift)?;
        self.b.bitwise_and(self.uint, None, shifted, mask)
    }

    fn condition(&mut self, pool: &Pool) -> Result<Id> {
        let (number, limit) = match (self.random.u32(..8), self.pick(pool, Kind::Counter)) {
            (0 | 1, _) => return Ok(self.any(pool, Kind::Flag)),
            (2 | 3, Some(counter)) => (counter, self.random.u32(1..4)),
            _ => (self.bits(pool, 3)?, self.random.u32(1..4)),
        };
        let limit = self.constant(limit);
        self.b.u_less_than(self.bool, None, number, limit)
    }

    fn statement(&mut self, pool: &mut Pool) -> Result<()> {
        let [x, y] = [(); 2].map(|()| self.any(pool, Kind::Number));
        let variable = *self.random.choice(&self.variables).expect("a function has variables");
        let value = match (self.random.u32(..20), self.random.choice(&self.functions)) {
            (0 | 1, Some(&callee)) => self.b.function_call(self.uint, None, callee, [x, y])?,
            (2 | 3, _) => self.load(variable)?,
            (4 | 5, _) => return self.b.store(variable, x, None, []),
            (6 | 7, _) => {
                let sum = self.word(2)?;
                self.mix_into(sum, x)?
            }
            (8 | 9, _) => {
                let flag = self.condition(pool)?;
                pool.push((Kind::Flag, flag));
                return Ok(());
            }
            (10, _) => {
                let pair = self.b.composite_construct(self.pair, None, [y, x])?;
                let whole = self.b.composite_construct(self.aggregate, None, [x, pair])?;
                pool.push((Kind::Aggregate, whole));
                return Ok(());
            }
            (11 | 12, _) => {
                let whole = self.any(pool, Kind::Aggregate);
                let path = [&[0][..], &[1, 0], &[1, 1]][self.random.usize(..3)];
                let part = self.b.composite_extract(self.uint, None, whole, path.to_vec())?;
                self.mix_into(self.hash, part)?
            }
            (13, _) => {
                let flag = self.any(pool, Kind::Flag);
                self.b.select(self.uint, None, flag, x, y)?
            }
            (14 | 15, _) => self.b.i_add(self.uint, None, x, y)?,
            _ => self.mix_into(self.hash, x)?,
        };
        pool.push((Kind::Number, value));
        Ok(())
    }

    /// A selector of 16, 32 or 64 bits, and literals for it: its eight values in any order, then others.
    fn selector(&mut self, pool: &Pool) -> Result<(Id, Vec<Operand>)> {
        let (small, mut values) =
            (self.bits(pool, 7)?, std::array::from_fn::<u32, 12, _>(|index| index as u32));
        self.random.shuffle(&mut values[..8]);
        let (selector, literals) = match self.random.u32(..4) {
            0 => {
                let (wide, shift) = (self.b.type_int(64, 0), self.constant(31));
                let widened = self.b.u_convert(wide, None, small)?;
                let selector = self.b.shift_left_logical(wide, None, widened, shift)?;
                (selector, values.map(|value| Operand::LiteralBit64(u64::from(value) << 31)))
            }
            // A narrow signed literal fills its word with its sign.
            1 => {
                let (narrow, offset) = (self.b.type_int(16, 1), self.constant(-4i32 as u32));
                let signed = self.b.i_add(self.uint, None, small, offset)?;
                let selector = self.b.s_convert(narrow, None, signed)?;
                (selector, values.map(|value| value.wrapping_sub(4).into()))
            }
            _ => (small, values.map(Operand::from)),
        };
        Ok((selector, literals.into()))
    }

    fn merge(&mut self, header: Option<Header>, labels: &[Id]) -> Result<()> {
        let hint = [0, 0, 1, 2][self.random.usize(..4)];
        match header {
            Some(Header::Selection { merge }) => {
                self.b.selection_merge(labels[merge], SelectionControl::from_bits_retain(hint))
            }
            Some(Header::Loop { merge, continue_target }) => {
                let control = LoopControl::from_bits_retain(hint);
                self.b.loop_merge(labels[merge], labels[continue_target], control, [])
            }
            None => Ok(()),
        }
    }

    fn end_block(&mut self, graph: &Graph, label: Label, labels: &[Id], pool: &Pool) -> Result<()> {
        let header = graph.blocks[label].header;
        match &graph.blocks[label].exit {
            &Exit::Branch(target) => {
                self.merge(header, labels)?;
                self.b.branch(labels[target])
            }
            &Exit::Conditional([then, otherwise]) => {
                let condition = self.condition(pool)?;
                let weights = vec![3; 2 * self.random.usize(..2)];
                self.merge(header, labels)?;
                self.b.branch_conditional(condition, labels[then], labels[otherwise], weights)
            }
            Exit::Switch { default, cases } => {
                let (selector, literals) = self.selector(pool)?;
                let cases = literals.into_iter().zip(cases.iter().map(|&case| labels[case]));
                self.merge(header, labels)?;
                self.b.switch(selector, labels[*default], cases)
            }
            Exit::Return => {
                let result = self.any(pool, Kind::Number);
                self.b.ret_value(result)
            }
            Exit::Kill if self.random.bool() => self.b.kill(),
            Exit::Kill => self.b.terminate_invocation(),
            Exit::Unreachable => self.b.unreachable(),
        }
    }

    /// Any order in which each block follows its dominators.
    fn layout(&mut self, dominators: &[Vec<Label>]) -> Vec<Label> {
        let (mut order, mut waiting) = (Vec::new(), Vec::from_iter(0..dominators.len()));
        self.random.shuffle(&mut waiting);
        while let Some(ready) =
            waiting.iter().position(|&label| dominators[label].iter().all(|it| order.contains(it)))
        {
            order.push(waiting.remove(ready));
        }
        order
    }

    fn function(&mut self, graph: &Graph) -> Result<Id> {
        let signature = self.b.type_function(self.uint, [self.uint; 2]);
        let function = self.b.begin_function(self.uint, None, FunctionControl::NONE, signature)?;
        let mut outside = self.constants.clone();
        for _ in 0..2 {
            outside.push((Kind::Number, self.b.function_parameter(self.uint)?));
        }
        let labels: Vec<Id> = graph.blocks.iter().map(|_| self.b.id()).collect();
        let dominators = graph.dominators();
        let order = self.layout(&dominators);
        // What may be used at the end of each block.
        let mut pools = vec![Pool::new(); labels.len()];
        let mut phis = Vec::new();
        for (place, &label) in order.iter().enumerate() {
            self.b.begin_block(Some(labels[label]))?;
            let nearest = dominators[label].iter().max_by_key(|&&it| dominators[it].len());
            let mut pool = nearest.map_or(&outside, |&nearest| &pools[nearest]).clone();
            if label == 0 {
                let pointer = self.b.type_pointer(None, StorageClass::Function, self.uint);
                self.variables = Vec::from([5, 6].map(|first| {
                    let first = self.constant(first);
                    self.b.variable(pointer, None, StorageClass::Function, Some(first))
                }));
            }
            for _ in 0..self.random.usize(..3).min(2 * graph.predecessors(label).len()) {
                let kinds = [Kind::Number, Kind::Number, Kind::Flag, Kind::Aggregate];
                let (kind, phi) = (kinds[self.random.usize(..4)], self.b.id());
                pool.push((kind, phi));
                phis.push((place, kind, phi, None));
            }
            let is_loop = matches!(graph.blocks[label].header, Some(Header::Loop { .. }));
            if is_loop && self.random.bool() {
                let (phi, one) = (self.b.id(), self.constant(1));
                pool.push((Kind::Counter, phi));
                phis.push((
                    place,
                    Kind::Counter,
                    phi,
                    Some(self.b.i_add(self.uint, None, phi, one)?),
                ));
            }
            for _ in 0..self.random.usize(..4) {
                self.statement(&mut pool)?;
            }
            self.end_block(graph, label, &labels, &pool)?;
            pools[label] = pool;
        }
        for (place, kind, phi, next_count) in phis {
            let label = order[place];
            let mut operand = |from: Label| match next_count {
                Some(next) if from == label || dominators[from].contains(&label) => next,
                Some(_) => self.constant(0),
                None => self.any(&pools[from], kind),
            };
            let predecessors = graph.predecessors(label).into_iter();
            let mut operands: Vec<_> = predecessors.map(|it| (operand(it), labels[it])).collect();
            self.random.shuffle(&mut operands);
            self.b.select_block(Some(place))?;
            self.b.insert_phi(InsertPoint::Begin, self.ty(kind), Some(phi), operands)?;
            if self.random.u32(..8) == 0 {
                let no_line = dr::Instruction::new(Op::NoLine, None, None, Vec::new());
                self.b.insert_into_block(InsertPoint::Begin, no_line)?;
            }
        }
        self.b.select_block(None)?;
        self.b.end_function().map(|()| function)
    }

    /// Calls the last function.
    fn entry_point(&mut self) -> Result<()> {
        let float = self.b.type_float(32, None);
        let (model, built_in, ty) = if self.is_fragment {
            (ExecutionModel::Fragment, BuiltIn::FragCoord, self.b.type_vector(float, 4))
        } else {
            (ExecutionModel::GLCompute, BuiltIn::LocalInvocationIndex, self.uint)
        };
        let pointer = self.b.type_pointer(None, StorageClass::Input, ty);
        let input = self.b.variable(pointer, None, StorageClass::Input, None);
        self.b.decorate(input, Decoration::BuiltIn, [built_in.into()]);
        let void = self.b.type_void();
        let signature = self.b.type_function(void, []);
        let main = self.b.begin_function(void, None, FunctionControl::NONE, signature)?;
        self.b.entry_point(model, main, "main", [input]);
        self.b.begin_block(None)?;
        let lane = if self.is_fragment {
            self.b.execution_mode(main, ExecutionMode::OriginUpperLeft, []);
            let [x, y] = [0, 1].map(|axis| {
                let pointer = self.b.type_pointer(None, StorageClass::Input, float);
                let axis = self.constant(axis);
                let component = self.b.access_chain(pointer, None, input, [axis])?;
                let centre = self.b.load(float, None, component, None, [])?;
                self.b.convert_f_to_u(self.uint, None, centre)
            });
            let side = self.constant(SIDE);
            let row = self.b.i_mul(self.uint, None, y?, side)?;
            self.b.i_add(self.uint, None, row, x?)?
        } else {
            self.b.execution_mode(main, ExecutionMode::LocalSize, [LANES, 1, 1]);
            self.load(input)?
        };
        self.b.store(self.lane, lane, None, [])?;
        let shared = self.constant(SHARED_WORD);
        let (own, shared) = (self.word(0)?, self.word_at(shared)?);
        let arguments = [self.load(own)?, self.load(shared)?];
        // With the shared input, the first branches are uniform.
        let start = arguments[usize::from(self.random.u32(..4) == 0)];
        self.b.store(self.hash, start, None, [])?;
        let last = *self.functions.last().expect("there is a function");
        let result = self.b.function_call(self.uint, None, last, arguments)?;
        let (hash, place) = (self.mix_into(self.hash, result)?, self.word(1)?);
        self.b.store(place, hash, None, [])?;
        self.b.ret()?;
        self.b.end_function()
    }
}
