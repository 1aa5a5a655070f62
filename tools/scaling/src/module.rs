//! A compute shader as glslang would write it, with variables and no phis, on rspirv's builder. Values
//! are 32-bit integers unless a shape declares another type, and there is one buffer of them.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionControl, LoopControl, MemoryModel, Op, SelectionControl, StorageClass,
};

pub type Id = spirv::Word;

/// The builder fails only when a function or a block is not open, and one always is.
const OPEN: &str = "a block is open";

pub struct Module {
    pub b: Builder,
    pub uint: Id,
    bool: Id,
    function_type: Id,
    word_pointer: Id,
    local_pointer: Id,
    buffer: Id,
    lane: Id,
}

/// The labels that [`Module::end_if`] or [`Module::end_loop`] needs.
pub struct Open {
    header: Id,
    next: Id,
    merge: Id,
}

impl Module {
    /// Begins `main`.
    pub fn new() -> Module {
        use StorageClass::{Function, Input, StorageBuffer};
        let mut b = Builder::new();
        b.set_version(1, 3);
        b.capability(Capability::Shader);
        b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let (void, bool, uint) = (b.type_void(), b.type_bool(), b.type_int(32, 0));
        let (procedure, function_type) = (b.type_function(void, []), b.type_function(uint, [uint]));
        let words = b.type_runtime_array(uint);
        let block = b.type_struct([words]);
        let [word_pointer, local_pointer] =
            [StorageBuffer, Function].map(|class| b.type_pointer(None, class, uint));
        let [buffer, lane] = [(StorageBuffer, block), (Input, uint)].map(|(class, ty)| {
            let pointer = b.type_pointer(None, class, ty);
            b.variable(pointer, None, class, None)
        });
        b.decorate(lane, Decoration::BuiltIn, [BuiltIn::LocalInvocationIndex.into()]);
        b.decorate(words, Decoration::ArrayStride, [4u32.into()]);
        b.decorate(block, Decoration::Block, []);
        b.member_decorate(block, 0, Decoration::Offset, [0u32.into()]);
        b.decorate(buffer, Decoration::DescriptorSet, [0u32.into()]);
        b.decorate(buffer, Decoration::Binding, [0u32.into()]);
        let mut m =
            Module { b, uint, bool, function_type, word_pointer, local_pointer, buffer, lane };
        let main = m.begin_function(void, procedure);
        m.b.entry_point(ExecutionModel::GLCompute, main, "main", [lane]);
        m.b.execution_mode(main, ExecutionMode::LocalSize, [64, 1, 1]);
        m
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.b.ret().expect(OPEN);
        self.end_function();
        self.b.module().assemble()
    }

    /// A function of one value.
    pub fn function(&mut self, body: impl FnOnce(&mut Module, Id) -> Id) -> Id {
        let (caller, block) = (self.b.selected_function(), self.b.selected_block());
        self.b.select_function(None).expect(OPEN);
        let function = self.begin_function(self.uint, self.function_type);
        let parameter = self.b.function_parameter(self.uint).expect(OPEN);
        let result = body(self, parameter);
        self.b.ret_value(result).expect(OPEN);
        self.end_function();
        self.b.select_function(caller).and_then(|()| self.b.select_block(block)).expect(OPEN);
        function
    }

    /// The first block is kept for the variables, which shapes declare as they go.
    fn begin_function(&mut self, result: Id, signature: Id) -> Id {
        let function = self.b.begin_function(result, None, FunctionControl::NONE, signature);
        for _ in 0..2 {
            self.b.select_block(None).and_then(|()| self.b.begin_block(None)).expect(OPEN);
        }
        function.expect(OPEN)
    }

    fn end_function(&mut self) {
        let function = &self.b.module_ref().functions[self.b.selected_function().expect(OPEN)];
        let code = function.blocks[1].label_id().expect(OPEN);
        self.b.select_block(Some(0)).and_then(|()| self.b.branch(code)).expect(OPEN);
        self.b.end_function().expect(OPEN);
    }

    /// An instruction whose operands are all ids.
    pub fn typed(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        let (id, operands) = (self.b.id(), operands.iter().copied().map(Operand::IdRef));
        let inst = Instruction::new(op, Some(ty), Some(id), operands.collect());
        self.b.insert_into_block(InsertPoint::End, inst).expect(OPEN);
        id
    }

    pub fn op(&mut self, op: Op, operands: &[Id]) -> Id {
        self.typed(op, self.uint, operands)
    }

    pub fn with_constant(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let constant = self.constant(constant);
        self.op(op, &[value, constant])
    }

    pub fn constant(&mut self, bits: u32) -> Id {
        self.b.constant_bit32(self.uint, bits)
    }

    pub fn load(&mut self, pointer: Id) -> Id {
        self.op(Op::Load, &[pointer])
    }

    pub fn store(&mut self, pointer: Id, value: Id) {
        self.b.store(pointer, value, None, []).expect(OPEN);
    }

    fn local(&mut self, pointer_type: Id) -> Id {
        let block = self.b.selected_block();
        self.b.select_block(Some(0)).expect(OPEN);
        let variable = self.b.variable(pointer_type, None, StorageClass::Function, None);
        self.b.select_block(block).expect(OPEN);
        variable
    }

    pub fn variable(&mut self, first: Id) -> Id {
        let variable = self.local(self.local_pointer);
        self.store(variable, first);
        variable
    }

    pub fn variable_of(&mut self, ty: Id) -> Id {
        // With an id of its own, the builder does not search all the declarations for an equal type.
        let pointer = self.b.id();
        self.b.type_pointer(Some(pointer), StorageClass::Function, ty);
        self.local(pointer)
    }

    pub fn array(&mut self, len: u32) -> Id {
        let (len, id) = (self.constant(len), self.b.id());
        let ty = self.b.type_array_id(Some(id), self.uint, len);
        self.variable_of(ty)
    }

    pub fn element(&mut self, array: Id, index: Id) -> Id {
        self.typed(Op::AccessChain, self.local_pointer, &[array, index])
    }

    /// A pointer to the lane's word in one row of the buffer.
    pub fn word(&mut self, row: u32) -> Id {
        let (lane, member) = (self.load(self.lane), self.constant(0));
        let index = self.with_constant(Op::IAdd, lane, 64 * row);
        self.typed(Op::AccessChain, self.word_pointer, &[self.buffer, member, index])
    }

    fn branch_if_less(&mut self, [a, b]: [Id; 2], merge: Option<Id>, otherwise: Id) {
        let (is_less, then) = (self.typed(Op::ULessThan, self.bool, &[a, b]), self.b.id());
        if let Some(merge) = merge {
            self.b.selection_merge(merge, SelectionControl::NONE).expect(OPEN);
        }
        self.b.branch_conditional(is_less, then, otherwise, []).expect(OPEN);
        self.b.begin_block(Some(then)).expect(OPEN);
    }

    fn go_on(&mut self, target: Id, next_block: Id) {
        self.b.branch(target).and_then(|()| self.b.begin_block(Some(next_block))).expect(OPEN);
    }

    pub fn if_less(&mut self, a: Id, b: Id) -> Open {
        let merge = self.b.id();
        self.branch_if_less([a, b], Some(merge), merge);
        Open { header: 0, next: 0, merge }
    }

    pub fn end_if(&mut self, open: Open) {
        self.go_on(open.merge, open.merge);
    }

    /// Ends an `if` by leaving the function.
    pub fn end_if_returning(&mut self, open: Open, value: Id) {
        self.b.ret_value(value).and_then(|()| self.b.begin_block(Some(open.merge))).expect(OPEN);
    }

    /// A loop that counts the variable `counter` up to `end`.
    pub fn begin_loop(&mut self, counter: Id, end: Id, control: LoopControl) -> Open {
        let [header, test, next, merge] = [(); 4].map(|()| self.b.id());
        self.go_on(header, header);
        self.b.loop_merge(merge, next, control, []).expect(OPEN);
        self.go_on(test, test);
        let now = self.load(counter);
        self.branch_if_less([now, end], None, merge);
        let following = self.with_constant(Op::IAdd, now, 1);
        self.store(counter, following);
        Open { header, next, merge }
    }

    pub fn break_unless_less(&mut self, open: &Open, a: Id, b: Id) {
        self.branch_if_less([a, b], None, open.merge);
    }

    pub fn end_loop(&mut self, open: Open) {
        self.go_on(open.next, open.next);
        self.go_on(open.header, open.merge);
    }
}
