//! Writes a compute shader in SPIR-V as glslang would, with variables and no phis. Values are
//! 32-bit integers unless a shape declares another type, and there is one buffer of them.

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel};
use spirv::{LoopControl, Op, StorageClass};

pub type Id = u32;

const MAIN: Id = 1;
const VOID: Id = 2;
const BOOL: Id = 3;
pub const UINT: Id = 4;
const PROCEDURE: Id = 5;
const FUNCTION: Id = 6;
const WORDS: Id = 7;
const BLOCK: Id = 8;
const BLOCK_POINTER: Id = 9;
const WORD_POINTER: Id = 10;
const INPUT_POINTER: Id = 11;
const LOCAL_POINTER: Id = 12;
const BUFFER: Id = 13;
const LANE: Id = 14;

pub struct Module {
    declarations: Vec<u32>,
    functions: Vec<u32>,
    /// The two parts of the function that is being written.
    variables: Vec<u32>,
    body: Vec<u32>,
    bound: Id,
}

/// The labels that [`Module::end_if`] or [`Module::end_loop`] needs.
pub struct Open {
    header: Id,
    next: Id,
    merge: Id,
}

fn put(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend_from_slice(operands);
}

impl Module {
    pub fn new() -> Module {
        let (buffer, input) = (StorageClass::StorageBuffer as u32, StorageClass::Input as u32);
        let name = u32::from_le_bytes(*b"main");
        let mut declarations = Vec::new();
        let mut declare = |op, operands: &[u32]| put(&mut declarations, op, operands);
        declare(Op::Capability, &[Capability::Shader as u32]);
        declare(Op::MemoryModel, &[0, MemoryModel::GLSL450 as u32]);
        declare(Op::EntryPoint, &[ExecutionModel::GLCompute as u32, MAIN, name, 0, LANE]);
        declare(Op::ExecutionMode, &[MAIN, ExecutionMode::LocalSize as u32, 64, 1, 1]);
        declare(
            Op::Decorate,
            &[LANE, Decoration::BuiltIn as u32, BuiltIn::LocalInvocationIndex as u32],
        );
        declare(Op::Decorate, &[WORDS, Decoration::ArrayStride as u32, 4]);
        declare(Op::Decorate, &[BLOCK, Decoration::Block as u32]);
        declare(Op::MemberDecorate, &[BLOCK, 0, Decoration::Offset as u32, 0]);
        declare(Op::Decorate, &[BUFFER, Decoration::DescriptorSet as u32, 0]);
        declare(Op::Decorate, &[BUFFER, Decoration::Binding as u32, 0]);
        declare(Op::TypeVoid, &[VOID]);
        declare(Op::TypeBool, &[BOOL]);
        declare(Op::TypeInt, &[UINT, 32, 0]);
        declare(Op::TypeFunction, &[PROCEDURE, VOID]);
        declare(Op::TypeFunction, &[FUNCTION, UINT, UINT]);
        declare(Op::TypeRuntimeArray, &[WORDS, UINT]);
        declare(Op::TypeStruct, &[BLOCK, WORDS]);
        declare(Op::TypePointer, &[BLOCK_POINTER, buffer, BLOCK]);
        declare(Op::TypePointer, &[WORD_POINTER, buffer, UINT]);
        declare(Op::TypePointer, &[INPUT_POINTER, input, UINT]);
        declare(Op::TypePointer, &[LOCAL_POINTER, StorageClass::Function as u32, UINT]);
        declare(Op::Variable, &[BLOCK_POINTER, BUFFER, buffer]);
        declare(Op::Variable, &[INPUT_POINTER, LANE, input]);
        let (functions, variables, body) = Default::default();
        Module { declarations, functions, variables, body, bound: LANE + 1 }
    }

    /// What has been written since the last [`Module::function`] is `main`.
    pub fn finish(mut self) -> Vec<u32> {
        put(&mut self.functions, Op::Function, &[VOID, MAIN, 0, PROCEDURE]);
        self.statement(Op::Return, &[]);
        self.end_function();
        let header = [spirv::MAGIC_NUMBER, 0x1_0300, 0, self.bound, 0];
        [&header, &self.declarations[..], &self.functions].concat()
    }

    /// A function of one value. It must be written before `main` is begun.
    pub fn function(&mut self, body: impl FnOnce(&mut Module, Id) -> Id) -> Id {
        let (function, parameter) = (self.id(), self.id());
        put(&mut self.functions, Op::Function, &[UINT, function, 0, FUNCTION]);
        put(&mut self.functions, Op::FunctionParameter, &[UINT, parameter]);
        let result = body(self, parameter);
        self.statement(Op::ReturnValue, &[result]);
        self.end_function();
        function
    }

    fn end_function(&mut self) {
        let entry = self.id();
        put(&mut self.functions, Op::Label, &[entry]);
        self.functions.append(&mut self.variables);
        self.functions.append(&mut self.body);
        put(&mut self.functions, Op::FunctionEnd, &[]);
    }

    fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    fn statement(&mut self, op: Op, operands: &[u32]) {
        put(&mut self.body, op, operands);
    }

    pub fn typed(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.id();
        self.statement(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn op(&mut self, op: Op, operands: &[Id]) -> Id {
        self.typed(op, UINT, operands)
    }

    pub fn with_constant(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let constant = self.constant(constant);
        self.op(op, &[value, constant])
    }

    pub fn annotate(&mut self, op: Op, operands: &[u32]) {
        put(&mut self.declarations, op, operands);
    }

    /// A declaration that has a result but no result type, such as a type.
    pub fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.annotate(op, &[&[id], operands].concat());
        id
    }

    pub fn declare_value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.annotate(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn constant(&mut self, bits: u32) -> Id {
        self.declare_value(Op::Constant, UINT, &[bits])
    }

    pub fn load(&mut self, pointer: Id) -> Id {
        self.op(Op::Load, &[pointer])
    }

    pub fn store(&mut self, pointer: Id, value: Id) {
        self.statement(Op::Store, &[pointer, value]);
    }

    fn local(&mut self, pointer_type: Id) -> Id {
        let id = self.id();
        put(&mut self.variables, Op::Variable, &[pointer_type, id, StorageClass::Function as u32]);
        id
    }

    pub fn variable(&mut self, first: Id) -> Id {
        let variable = self.local(LOCAL_POINTER);
        self.store(variable, first);
        variable
    }

    pub fn variable_of(&mut self, ty: Id) -> Id {
        let pointer = self.declare(Op::TypePointer, &[StorageClass::Function as u32, ty]);
        self.local(pointer)
    }

    pub fn array(&mut self, len: u32) -> Id {
        let len = self.constant(len);
        let ty = self.declare(Op::TypeArray, &[UINT, len]);
        self.variable_of(ty)
    }

    pub fn element(&mut self, array: Id, index: Id) -> Id {
        self.typed(Op::AccessChain, LOCAL_POINTER, &[array, index])
    }

    /// A pointer to the lane's word in one row of the buffer.
    pub fn word(&mut self, row: u32) -> Id {
        let (lane, member) = (self.load(LANE), self.constant(0));
        let index = self.with_constant(Op::IAdd, lane, 64 * row);
        self.typed(Op::AccessChain, WORD_POINTER, &[BUFFER, member, index])
    }

    fn branch_if_less(&mut self, [a, b]: [Id; 2], merge: Option<Id>, otherwise: Id) {
        let (is_less, then) = (self.typed(Op::ULessThan, BOOL, &[a, b]), self.id());
        merge.into_iter().for_each(|merge| self.statement(Op::SelectionMerge, &[merge, 0]));
        self.statement(Op::BranchConditional, &[is_less, then, otherwise]);
        self.statement(Op::Label, &[then]);
    }

    fn go_on(&mut self, target: Id, next_block: Id) {
        self.statement(Op::Branch, &[target]);
        self.statement(Op::Label, &[next_block]);
    }

    pub fn if_less(&mut self, a: Id, b: Id) -> Open {
        let merge = self.id();
        self.branch_if_less([a, b], Some(merge), merge);
        Open { header: 0, next: 0, merge }
    }

    pub fn end_if(&mut self, open: Open) {
        self.go_on(open.merge, open.merge);
    }

    /// Ends an `if` by leaving the function.
    pub fn end_if_returning(&mut self, open: Open, value: Id) {
        self.statement(Op::ReturnValue, &[value]);
        self.statement(Op::Label, &[open.merge]);
    }

    /// A loop that counts the variable `counter` up to `end`.
    pub fn begin_loop(&mut self, counter: Id, end: Id, control: LoopControl) -> Open {
        let [header, test, next, merge] = [(); 4].map(|()| self.id());
        self.go_on(header, header);
        self.statement(Op::LoopMerge, &[merge, next, control.bits()]);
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
