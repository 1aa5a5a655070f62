//! Variables: where each lives, and the pointer that names it.
//!
//! Resources and shared variables are placed at their first use, so a shader lists only what its entry
//! point reaches.

use rustc_hash::FxHashSet;
use scoria_ir::opt::MAX_SELECTED_LEN;
use scoria_ir::{
    Access, Barrier, Dimension, Locals, Memory, Resource, ResourceKind, SiteLevel, Space, Stage,
    Type,
};
use smallvec::SmallVec;
use spirv::{Op, StorageClass};

use crate::BindingPoint;
use crate::aliasing::Binding;
use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef, storage_class};
use crate::words::{Id, Instruction};

/// Keeps every index into a local, and every size of one in bytes, within 32 bits.
const MAX_VARIABLE_SCALARS: usize = 1 << 26;

/// The initializer of a variable, typed or not.
fn initializer(variable: Instruction<'_>) -> Result<Id> {
    variable.word(if variable.op == Op::UntypedVariableKHR { 4 } else { 3 })
}

impl<'a> Reader<'a> {
    /// The type of what a variable holds.
    pub fn held_type(&self, variable: Instruction<'_>) -> Result<TypeRef> {
        match (variable.op, variable.word(3)) {
            (Op::UntypedVariableKHR, Ok(ty)) => self.ty(ty),
            _ => self.pointee(self.ty(variable.word(0)?)?),
        }
    }

    pub fn declare_global(&mut self, inst: Instruction<'a>) -> Result<()> {
        if initializer(inst).is_ok() {
            self.initialized.push(self.position);
        }
        self.define(inst.word(1)?, Item::Variable(self.position as u32))
    }

    /// Declares the entry point's inputs and outputs, and runs initializers.
    pub fn start_globals(&mut self) -> Result<()> {
        for &id in self.entry.interface {
            if let Item::Variable(position) = self.item(id) {
                let class =
                    storage_class(Instruction::at(self.words, position as usize)?.word(2)?)?;
                if matches!(
                    class,
                    StorageClass::Input
                        | StorageClass::Output
                        | StorageClass::HitAttributeKHR
                        | StorageClass::ShaderRecordBufferKHR
                ) {
                    self.pointer(id)?;
                }
            }
        }
        let initialized = std::mem::take(&mut self.initialized);
        let used = if initialized.is_empty() { Default::default() } else { self.used_globals()? };
        let listed: FxHashSet<Id> = if initialized.is_empty() {
            Default::default()
        } else {
            self.entry.interface.iter().copied().collect()
        };
        let mut zeroes_shared = false;
        for position in initialized {
            self.position = position;
            let variable = Instruction::at(self.words, position)?;
            let [_, id, class] = variable.words()?;
            match storage_class(class)? {
                // Blocks overlap, so the zeros of one that is only listed show through the others.
                StorageClass::Workgroup
                    if listed.contains(&id) && self.holds_block(variable)? =>
                {
                    self.pointer(id)?;
                    zeroes_shared = true;
                }
                StorageClass::Output if matches!(self.item(id), Item::Variable(_)) => {}
                StorageClass::Private | StorageClass::Workgroup if !used.contains(&id) => {}
                StorageClass::Output | StorageClass::Private => {
                    let pointer = self.pointer(id)?;
                    self.initialize(pointer, initializer(variable)?)?;
                }
                StorageClass::Workgroup => zeroes_shared = self.shader.stage.has_workgroups(),
                _ => {}
            }
        }
        if zeroes_shared {
            self.zero_shared_memory();
        }
        Ok(())
    }

    /// The global variables that the entry point's functions name, directly or as an initializer. A
    /// literal that looks like an id may add one, which only costs time.
    fn used_globals(&self) -> Result<FxHashSet<Id>> {
        let (mut seen, mut work) = (FxHashSet::default(), vec![self.entry.function]);
        while let Some(id) = work.pop() {
            match self.item(id) {
                Item::Variable(position) if seen.insert(id) => {
                    work.extend(initializer(Instruction::at(self.words, position as usize)?));
                }
                Item::Function(start) if seen.insert(id) => {
                    let mut position = start as usize;
                    while let Ok(inst) = Instruction::at(self.words, position)
                        && inst.op != Op::FunctionEnd
                        && (inst.op != Op::Function || position == start as usize)
                    {
                        let operands = match inst.op {
                            Op::Line | Op::Switch | Op::LoopMerge | Op::SelectionMerge => &[],
                            Op::CompositeExtract | Op::VectorShuffle => &[],
                            _ => inst.operands,
                        };
                        let is_wanted = |&&id: &&Id| match self.item(id) {
                            Item::Function(_) => inst.op == Op::FunctionCall,
                            item => matches!(item, Item::Variable(_)),
                        };
                        work.extend(operands.iter().filter(is_wanted));
                        position += inst.word_count();
                    }
                }
                _ => {}
            }
        }
        Ok(seen)
    }

    /// A variable pointer into shared memory may be followed, in a loop, before any variable there has
    /// been named. It must already be known whether they have their own layouts.
    pub fn settle_shared_layout(&mut self) -> Result<()> {
        self.require_workgroups()?;
        if self.shared.is_settled {
            return Ok(());
        }
        self.shared.is_settled = true;
        for id in self.used_globals()? {
            if let Item::Variable(position) = self.item(id) {
                let variable = Instruction::at(self.words, position as usize)?;
                self.shared.is_explicit |= self.holds_block(variable)?
                    && variable.word(2)? == StorageClass::Workgroup as u32;
            }
        }
        Ok(())
    }

    fn holds_block(&self, variable: Instruction<'_>) -> Result<bool> {
        Ok(self.decorations.of(self.types[self.held_type(variable)?].id).block)
    }

    fn initialize(&mut self, pointer: Pointer, initializer: Id) -> Result<()> {
        let value = self.operand(initializer)?;
        self.store_item(pointer, value)?;
        let shares_outputs = matches!(self.shader.stage, Stage::TessControl | Stage::Mesh);
        if shares_outputs && matches!(pointer.base, Base::Interface { .. }) {
            // Every invocation writes every vertex, and none may overwrite what another has computed.
            self.b.barrier(Barrier { outputs: true, shared: false, ..Barrier::workgroup() });
        }
        Ok(())
    }

    pub fn function_variable(&mut self, inst: Instruction<'_>) -> Result<()> {
        let pointer = self.temporary(self.held_type(inst)?)?;
        self.define_pointer(inst.word(1)?, pointer)?;
        initializer(inst).map_or(Ok(()), |initializer| self.initialize(pointer, initializer))
    }

    /// Places a global variable.
    pub fn place_global(&mut self, position: u32) -> Result<Pointer> {
        let inst = Instruction::at(self.words, position as usize)?;
        let [pointer_type, id, class] = inst.words()?;
        let ty = self.held_type(inst)?;
        let mut pointer = match storage_class(class)? {
            StorageClass::Private => self.local_variable(ty)?,
            StorageClass::Input => self.interface_variable(id, ty, false)?,
            StorageClass::Output => self.interface_variable(id, ty, true)?,
            StorageClass::PushConstant => Pointer::new(ty, Base::Memory(Space::PushConstant, 0)),
            StorageClass::Workgroup => {
                let object = match self.options.sites {
                    SiteLevel::Off => 0,
                    _ => self
                        .shader
                        .sources
                        .add_object(self.debug.quoted_name(id).unwrap_or_default()),
                };
                let aliasing = self.decorations.of(id).aliasing;
                self.shared_variable(ty, aliasing, object, initializer(inst).is_ok())?
            }
            StorageClass::TaskPayloadWorkgroupEXT => self.payload_variable(ty)?,
            class @ (StorageClass::RayPayloadKHR
            | StorageClass::IncomingRayPayloadKHR
            | StorageClass::CallableDataKHR
            | StorageClass::IncomingCallableDataKHR
            | StorageClass::HitAttributeKHR
            | StorageClass::ShaderRecordBufferKHR) => self.ray_variable(ty, class)?,
            StorageClass::UniformConstant if let Some(heap) = self.decorations.of(id).built_in => {
                self.heap_variable(heap, ty)?
            }
            class @ (StorageClass::UniformConstant
            | StorageClass::Uniform
            | StorageClass::StorageBuffer) => self.resource_variable(id, ty, class)?,
            _ => return Err(Problem::Missing(Category::StorageClass, class)),
        };
        if inst.op == Op::UntypedVariableKHR {
            (pointer.is_untyped, pointer.stride) = (true, self.decorations.of(pointer_type).stride);
        }
        self.define_pointer(id, pointer)?;
        Ok(pointer)
    }

    /// A local variable whose life begins here.
    pub fn temporary(&mut self, ty: TypeRef) -> Result<Pointer> {
        let first = self.b.locals.len() as u32;
        let pointer = self.local_variable(ty)?;
        // Only what may end up in scratch memory gains from saying so.
        if self.b.locals[first as usize..].iter().any(|local| local.len > MAX_SELECTED_LEN) {
            self.b.begin_locals(Locals { first, count: self.types[ty].leaves });
        }
        Ok(pointer)
    }

    /// Declares a local array for each leaf of the type.
    pub fn local_variable(&mut self, ty: TypeRef) -> Result<Pointer> {
        let fits = self.types[ty].scalars as usize <= MAX_VARIABLE_SCALARS;
        ensure(fits, Problem::Limit("scalars in a variable", MAX_VARIABLE_SCALARS))?;
        let first = self.b.locals.len() as u32;
        let mut work = SmallVec::<[(TypeRef, u32); 8]>::from_elem((ty, 1), 1);
        while let Some((ty, copies)) = work.pop() {
            let info = self.types[ty];
            self.spend(1)?;
            match info.kind {
                _ if info.leaves == 0 => {}
                Kind::Array { element, len } | Kind::Matrix { column: element, len } => {
                    ensure(len != 0, Problem::Invalid("a variable holds an array with no length"))?;
                    work.push((element, copies.saturating_mul(len)));
                }
                Kind::Struct { .. } => {
                    work.extend(self.types.members(ty).iter().rev().map(|part| (part.ty, copies)))
                }
                kind if info.scalar == Type::VOID => {
                    for &scalar in kind.reference_scalars() {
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

    pub fn resource_kind(&self, single: TypeRef, class: StorageClass) -> Result<ResourceKind> {
        let info = self.types[single];
        Ok(match (info.kind, class) {
            (Kind::Struct { .. }, StorageClass::Uniform)
                if !self.decorations.of(info.id).buffer_block =>
            {
                ResourceKind::UniformBuffer
            }
            (Kind::Struct { .. }, _) => ResourceKind::StorageBuffer,
            (Kind::AccelerationStructure, _) => ResourceKind::AccelerationStructure,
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
        })
    }

    pub fn add_resource(&mut self, resource: Resource, point: BindingPoint) -> Result<u16> {
        let (index, most) = (self.shader.resources.len(), usize::from(Memory::BY_HANDLE));
        ensure(index < most, Problem::Limit("resources", most))?;
        self.shader.resources.push(resource);
        self.accesses.bindings.push(Binding { point, is_array: resource.count != 1 });
        Ok(index as u16)
    }

    fn resource_variable(&mut self, id: Id, ty: TypeRef, class: StorageClass) -> Result<Pointer> {
        let (mut single, mut count) = (ty, 1u32);
        while let Kind::Array { element, len } = self.types[single].kind {
            (single, count) = (element, count.saturating_mul(len));
        }
        let (info, kind) = (self.types[single], self.resource_kind(single, class)?);
        let decorations = *self.decorations.of(id);
        let point = BindingPoint {
            is_read_only: decorations.access.contains(Access::READ_ONLY),
            ..BindingPoint::new(decorations.set, decorations.binding)
        };
        if self.options.sites != SiteLevel::Off {
            // A block with no instance name is known by that of its type.
            let block = || {
                matches!(info.kind, Kind::Struct { .. }).then(|| self.debug.quoted_name(info.id))?
            };
            let name = self.debug.quoted_name(id).or_else(block);
            let name = name.map(|name| format!(", {name}")).unwrap_or_default();
            let BindingPoint { set, binding, .. } = point;
            self.shader.sources.resources.push(format!("set {set}, binding {binding}{name}"));
        }
        let resource = self.add_resource(Resource { count, ..Resource::new(kind) }, point)?;
        let mut pointer = Pointer::new(ty, Base::Resource(resource));
        pointer.declare(&decorations, kind);
        self.enter_resource(&mut pointer);
        Ok(pointer)
    }
}
