//! Variables: where each lives, and the pointer that names it.
//!
//! Resources and shared variables are placed at their first use, so a shader lists only what its entry
//! point reaches.

use scoria_ir::{
    Access, Barrier, Body, Builder, Dimension, Inst, Memory, Op, Resource, ResourceKind, Shader,
    Slot, Source, Space, Stage, Type, Value, rewrite,
};
use smallvec::SmallVec;
use spirv::StorageClass;

use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef, Types, storage_class};
use crate::words::{Id, Instruction};

/// The resource of an access through a variable pointer. Its element operand is then a vector of the
/// resource's index plus one, and the element.
pub const ANY_BUFFER: u16 = u16::MAX;
const MAX_SHARED_BYTES: usize = 1 << 20;
/// Each access through a variable pointer tests this many at most.
const MAX_POINTED_BUFFERS: usize = 64;
/// A test, three markers, the access, and a store for each component that it gives.
const CHOICE_INSTRUCTIONS: usize = 13;

#[derive(Default)]
pub struct Globals {
    /// The shared variables are blocks with their own layouts, which all start at offset 0.
    pub shared_is_explicit: bool,
    /// The positions of the variables that have an initializer.
    initialized: Vec<usize>,
    /// The buffers that variable pointers may point into.
    pointed_buffers: Vec<u16>,
}

fn is_unresolved(inst: &Inst) -> bool {
    (Op::Load..=Op::BufferSize).contains(&inst.op) && Memory::from(inst.imm).resource == ANY_BUFFER
}

impl Globals {
    /// About how many instructions [`Self::resolve_variable_pointers`] will build.
    pub fn choices(&self, body: &Body) -> usize {
        if self.pointed_buffers.is_empty() {
            return 0;
        }
        let accesses = body.insts().iter().filter(|inst| is_unresolved(inst)).count();
        accesses * self.pointed_buffers.len() * CHOICE_INSTRUCTIONS
    }

    pub fn note_pointed_buffer(&mut self, resource: u16) -> Result<()> {
        if !self.pointed_buffers.contains(&resource) {
            self.pointed_buffers.push(resource);
        }
        let few = self.pointed_buffers.len() <= MAX_POINTED_BUFFERS;
        ensure(few, Problem::Limit("buffers behind variable pointers", MAX_POINTED_BUFFERS))
    }

    /// Turns each access through a variable pointer into a choice among the buffers that it may reach,
    /// which are only known once the whole shader has been read.
    pub fn resolve_variable_pointers(&self, shader: &mut Shader) {
        if shader.body.insts().iter().any(is_unresolved) {
            let resources = shader.resources.clone();
            rewrite(shader, |b, source| {
                is_unresolved(&source.inst).then(|| self.choose(b, source, &resources))
            });
        }
    }

    fn choose(&self, b: &mut Builder, source: Source<'_>, resources: &[Resource]) -> Value {
        let ty = source.inst.ty;
        let results: Vec<_> = (0..ty.components()).map(|_| b.local(ty.element(), 1)).collect();
        let [which, element] = [0, 1].map(|component| b.extract(source.args[0], component));
        for &resource in &self.pointed_buffers {
            let is_only = self.pointed_buffers.len() == 1;
            let chosen =
                if is_only { b.bool(true) } else { b.ieq_imm(which, u64::from(resource) + 1) };
            b.if_then(chosen, |b| {
                let mut memory = Memory { resource, ..source.inst.imm.into() };
                let is_array = resources[resource as usize].count != 1;
                memory.access.set(Access::NON_UNIFORM, is_array);
                let args =
                    [&[if is_array { element } else { Value::NONE }], &source.args[1..]].concat();
                let result = b.op(source.inst.op, ty, &args, memory);
                for (part, &local) in b.components(result).into_iter().zip(&results) {
                    b.set(local, part);
                }
            });
        }
        let parts: Vec<Value> = results.iter().map(|&local| b.get(local)).collect();
        if parts.is_empty() { Value::NONE } else { b.vector(&parts) }
    }
}

impl<'a> Reader<'a> {
    pub fn declare_global(&mut self, inst: Instruction<'a>) -> Result<()> {
        if inst.word(3).is_ok() {
            self.globals.initialized.push(self.position);
        }
        self.define(inst.word(1)?, Item::Variable(self.position as u32))
    }

    /// Declares the entry point's inputs and outputs, and runs initializers.
    pub fn start_globals(&mut self) -> Result<()> {
        for &id in self.entry.interface {
            if let Item::Variable(position) = self.item(id) {
                let class =
                    storage_class(Instruction::at(self.words, position as usize)?.word(2)?)?;
                if matches!(class, StorageClass::Input | StorageClass::Output) {
                    self.pointer(id)?;
                }
            }
        }
        let mut zeroes_shared = false;
        for position in std::mem::take(&mut self.globals.initialized) {
            self.position = position;
            let [_, id, class, initializer] = Instruction::at(self.words, position)?.words()?;
            match storage_class(class)? {
                StorageClass::Output if matches!(self.item(id), Item::Variable(_)) => {}
                StorageClass::Output | StorageClass::Private => {
                    let pointer = self.pointer(id)?;
                    self.initialize(pointer, initializer)?;
                }
                StorageClass::Workgroup if self.shader.stage == Stage::Compute => {
                    self.pointer(id)?;
                    zeroes_shared = true;
                }
                _ => {}
            }
        }
        if zeroes_shared {
            self.zero_shared_memory();
        }
        Ok(())
    }

    fn initialize(&mut self, pointer: Pointer, initializer: Id) -> Result<()> {
        let scalars = self.flat_as(initializer, pointer.ty)?;
        self.store(pointer, &scalars)?;
        if self.shader.stage == Stage::TessControl && matches!(pointer.base, Base::Interface { .. })
        {
            // Every invocation writes the whole patch, and none may overwrite what another has computed.
            self.b.barrier(Barrier { outputs: true, shared: false, ..Barrier::workgroup() });
        }
        Ok(())
    }

    /// Clears the shared variables placed so far, which are those with an initializer.
    fn zero_shared_memory(&mut self) {
        let lanes: u32 = self.shader.workgroup_size.iter().product();
        self.shader.shared_size = self.shader.shared_size.next_multiple_of(4);
        let size = self.shader.shared_size;
        let lane = self.b.built_in(Slot::LocalInvocationIndex, 0);
        let first = self.b.imul_imm(lane, 4);
        let offset = self.b.local(Type::B32, 1);
        self.b.set(offset, first);
        self.b.begin_loop();
        let now = self.b.get(offset);
        let done = self.b.uge_imm(now, size.into());
        self.b.break_if(done);
        let zero = self.b.u32(0);
        self.b.store(Memory::new(Space::Shared), Value::NONE, now, zero);
        let next = self.b.iadd_imm(now, u64::from(lanes) * 4);
        self.b.set(offset, next);
        self.b.end_loop();
        self.b.barrier(Barrier::workgroup());
    }

    pub fn function_variable(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id] = inst.words()?;
        let pointer = self.local_variable(self.pointee(self.ty(ty)?)?)?;
        self.define_pointer(id, pointer)?;
        inst.word(3).map_or(Ok(()), |initializer| self.initialize(pointer, initializer))
    }

    /// Places a global variable.
    pub fn place_global(&mut self, position: u32) -> Result<Pointer> {
        let [ty, id, class] = Instruction::at(self.words, position as usize)?.words()?;
        let ty = self.pointee(self.ty(ty)?)?;
        let pointer = match storage_class(class)? {
            StorageClass::Private => self.local_variable(ty)?,
            StorageClass::Input => self.interface_variable(id, ty, false)?,
            StorageClass::Output => self.interface_variable(id, ty, true)?,
            StorageClass::PushConstant => Pointer::new(ty, Base::Memory(Space::PushConstant, 0)),
            StorageClass::Workgroup => self.shared_variable(ty)?,
            class @ (StorageClass::UniformConstant
            | StorageClass::Uniform
            | StorageClass::StorageBuffer) => self.resource_variable(id, ty, class)?,
            _ => return Err(Problem::Missing(Category::StorageClass, class)),
        };
        self.define_pointer(id, pointer)?;
        Ok(pointer)
    }

    /// Declares a local array for each leaf of the type.
    pub fn local_variable(&mut self, ty: TypeRef) -> Result<Pointer> {
        self.spend(self.types[ty].scalars.max(self.types[ty].parts) as usize)?;
        let first = self.b.locals.len() as u32;
        let mut work = SmallVec::<[(TypeRef, u32); 8]>::from_elem((ty, 1), 1);
        while let Some((ty, copies)) = work.pop() {
            let info = self.types[ty];
            match info.kind {
                _ if info.leaves == 0 => {}
                Kind::Array { element, len } | Kind::Matrix { column: element, len } => {
                    ensure(len != 0, Problem::Invalid("a variable holds an array with no length"))?;
                    work.push((element, copies.saturating_mul(len)));
                }
                Kind::Struct { .. } => {
                    work.extend(self.types.members(ty).iter().rev().map(|part| (part.ty, copies)))
                }
                Kind::Pointer { class, .. } => {
                    for &scalar in Types::pointer_scalars(class) {
                        self.b.local(scalar, copies);
                    }
                }
                _ => {
                    for _ in 0..info.leaves {
                        self.b.local(info.scalar, copies);
                    }
                }
            }
        }
        Ok(Pointer::new(ty, Base::Local(first)))
    }

    fn shared_variable(&mut self, ty: TypeRef) -> Result<Pointer> {
        ensure(
            self.shader.stage == Stage::Compute,
            Problem::Invalid("only compute shaders have shared memory"),
        )?;
        let info = self.types[ty];
        self.globals.shared_is_explicit |= self.decorations.of(info.id).block;
        let (offset, size) = if self.globals.shared_is_explicit {
            (0, info.explicit_size)
        } else {
            // Wide accesses to an array need its start aligned, whatever its elements are.
            let align = if info.size.is_multiple_of(16) { 16 } else { info.align };
            (self.shader.shared_size.next_multiple_of(align), info.size)
        };
        self.shader.shared_size = self.shader.shared_size.max(offset.saturating_add(size));
        let fits = self.shader.shared_size as usize <= MAX_SHARED_BYTES;
        ensure(fits, Problem::Limit("bytes of shared memory", MAX_SHARED_BYTES))?;
        Ok(Pointer { offset, ..Pointer::new(ty, Base::Memory(Space::Shared, 0)) })
    }

    fn resource_variable(&mut self, id: Id, ty: TypeRef, class: StorageClass) -> Result<Pointer> {
        let (mut single, mut count) = (ty, 1u32);
        while let Kind::Array { element, len } = self.types[single].kind {
            (single, count) = (element, count.saturating_mul(len));
        }
        let info = self.types[single];
        let kind = match (info.kind, class) {
            (Kind::Struct { .. }, StorageClass::Uniform)
                if !self.decorations.of(info.id).buffer_block =>
            {
                ResourceKind::UniformBuffer
            }
            (Kind::Struct { .. }, _) => ResourceKind::StorageBuffer,
            (Kind::Sampler, _) => ResourceKind::Sampler,
            (Kind::Image(image) | Kind::SampledImage(image), _) => {
                match (image.dimension, image.storage) {
                    (Dimension::Subpass, _) => ResourceKind::InputAttachment,
                    (Dimension::Buffer, true) => ResourceKind::StorageTexelBuffer,
                    (Dimension::Buffer, false) => ResourceKind::UniformTexelBuffer,
                    (_, true) => ResourceKind::StorageImage,
                    _ if matches!(info.kind, Kind::Image(_)) => ResourceKind::SampledImage,
                    _ => ResourceKind::CombinedImageSampler,
                }
            }
            _ => return Err(MISMATCH),
        };
        let decorations = *self.decorations.of(id);
        let resource = self.shader.resources.len();
        ensure(resource < ANY_BUFFER as usize, Problem::Limit("resources", ANY_BUFFER as usize))?;
        let input_attachment = decorations.input_attachment;
        self.shader.resources.push(Resource {
            count,
            input_attachment,
            ..Resource::new(kind, decorations.set, decorations.binding)
        });
        let mut pointer = Pointer::new(ty, Base::Resource(resource as u16));
        pointer.access = decorations.access;
        pointer.aliased = decorations.aliased;
        if kind == ResourceKind::UniformBuffer {
            pointer.access = Access::READ_ONLY;
            pointer.aliased = false;
        }
        self.enter_resource(&mut pointer);
        Ok(pointer)
    }
}
