//! Writes a SPIR-V 1.0 module of one function with one block, which is all that the ladder needs.

use std::collections::HashMap;

use spirv::{Capability, Decoration, ExecutionModel, Op, StorageClass};

pub type Id = u32;

const MAIN: Id = 1;

/// The sections of a module, in their order.
#[derive(Default)]
pub struct Writer {
    interface: Vec<Id>,
    modes: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    code: Vec<u32>,
    /// A type may be declared only once.
    types: HashMap<(Op, Vec<u32>), Id>,
    ids: u32,
}

fn instruction(op: Op, parts: &[&[u32]]) -> Vec<u32> {
    let operands = parts.concat();
    [&[(operands.len() as u32 + 1) << 16 | op as u32], &operands[..]].concat()
}

impl Writer {
    fn id(&mut self) -> Id {
        self.ids += 1;
        MAIN + self.ids
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        let fresh = self.id();
        *self.types.entry((op, operands.to_vec())).or_insert_with(|| {
            self.globals.extend(instruction(op, &[&[fresh], operands]));
            fresh
        })
    }

    pub fn uint(&mut self) -> Id {
        self.ty(Op::TypeInt, &[32, 0])
    }

    pub fn floats(&mut self, count: u32) -> Id {
        let float = self.ty(Op::TypeFloat, &[32]);
        if count == 1 { float } else { self.ty(Op::TypeVector, &[float, count]) }
    }

    pub fn constant(&mut self, value: u32) -> Id {
        let (uint, id) = (self.uint(), self.id());
        self.globals.extend(instruction(Op::Constant, &[&[uint, id, value]]));
        id
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, values: &[u32]) {
        self.decorations.extend(instruction(Op::Decorate, &[&[target, decoration as u32], values]));
    }

    /// A struct that holds `member` at offset zero, as a storage buffer's type.
    pub fn buffer_block(&mut self, member: Id) -> Id {
        let block = self.ty(Op::TypeStruct, &[member]);
        self.decorate(block, Decoration::BufferBlock, &[]);
        let offset = [block, 0, Decoration::Offset as u32, 0];
        self.decorations.extend(instruction(Op::MemberDecorate, &[&offset]));
        block
    }

    pub fn variable(
        &mut self,
        class: StorageClass,
        ty: Id,
        decorations: &[(Decoration, u32)],
    ) -> Id {
        let (pointer, id) = (self.ty(Op::TypePointer, &[class as u32, ty]), self.id());
        self.globals.extend(instruction(Op::Variable, &[&[pointer, id, class as u32]]));
        decorations.iter().for_each(|&(decoration, value)| self.decorate(id, decoration, &[value]));
        if matches!(class, StorageClass::Input | StorageClass::Output) {
            self.interface.push(id);
        }
        id
    }

    /// A pointer to a `uint` inside a variable: `path` is the variable and its indices.
    pub fn element(&mut self, class: StorageClass, path: &[Id]) -> Id {
        let uint = self.uint();
        let pointer = self.ty(Op::TypePointer, &[class as u32, uint]);
        self.value(Op::AccessChain, pointer, path)
    }

    pub fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.extend(instruction(op, &[&[ty, id], operands]));
        id
    }

    pub fn effect(&mut self, op: Op, operands: &[Id]) {
        self.code.extend(instruction(op, &[operands]));
    }

    pub fn mode(&mut self, mode: spirv::ExecutionMode, values: &[u32]) {
        self.modes.extend(instruction(Op::ExecutionMode, &[&[MAIN, mode as u32], values]));
    }

    pub fn finish(mut self, model: ExecutionModel) -> Vec<u32> {
        let void = self.ty(Op::TypeVoid, &[]);
        let (signature, label) = (self.ty(Op::TypeFunction, &[void]), self.id());
        let entry = [model as u32, MAIN, u32::from_le_bytes(*b"main"), 0];
        let memory = [spirv::AddressingModel::Logical as u32, spirv::MemoryModel::GLSL450 as u32];
        [
            vec![spirv::MAGIC_NUMBER, 0x1_0000, 0, label + 1, 0],
            instruction(Op::Capability, &[&[Capability::Shader as u32]]),
            instruction(Op::MemoryModel, &[&memory]),
            instruction(Op::EntryPoint, &[&entry, &self.interface]),
            self.modes,
            self.decorations,
            self.globals,
            instruction(Op::Function, &[&[void, MAIN, 0, signature]]),
            instruction(Op::Label, &[&[label]]),
            self.code,
            instruction(Op::Return, &[]),
            instruction(Op::FunctionEnd, &[]),
        ]
        .concat()
    }
}
