//! Loads and stores. A small aggregate is walked down to its vectors and scalars, and each is one access.

use scoria_ir::{Access, Barrier, Local, Memory, Op, Space, Stage, Type, Value, Values};
use smallvec::SmallVec;
use spirv::MemoryAccess;

use crate::aliasing::Aliasing;
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::heaps::is_descriptor;
use crate::pointer::{Base, Index, Pointer};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef};
use crate::words::Instruction;

/// The most that one access may move.
pub const MAX_ACCESS_BYTES: u32 = 16;

/// Whether no binding or address can reach it.
fn is_unbound(space: Space) -> bool {
    matches!(space, Space::Shared | Space::Payload | Space::Scratch | Space::RayPayload)
}

impl Reader<'_> {
    pub fn memory_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        match inst.op {
            spirv::Op::Load => {
                let mut pointer = self.accessed_pointer(inst.word(2)?, inst.from(3))?;
                self.settle_type(&mut pointer, self.ty(inst.word(0)?)?)?;
                let item = self.load_item(pointer)?;
                self.set_result_item(inst, item)
            }
            spirv::Op::Store if self.memberwise.skips_store(self.position) => Ok(()),
            spirv::Op::Store => {
                let mut pointer = self.accessed_pointer(inst.word(0)?, inst.from(2))?;
                let item = self.operand(inst.word(1)?)?;
                if pointer.is_untyped {
                    self.reinterpret(&mut pointer, self.stored_type(item)?)?;
                }
                self.store_item(pointer, item)
            }
            spirv::Op::CopyMemory | spirv::Op::CopyMemorySized => self.copy_memory(inst),
            _ => self.array_length(inst),
        }
    }

    /// The type that a value has in memory.
    fn stored_type(&self, item: Item) -> Result<TypeRef> {
        match item {
            Item::Value(ty, _) => Ok(ty),
            Item::Aggregate(index) => Ok(self.aggregates.ty(index)),
            // Only an address can be stored, and any pointer's type says that it is one.
            Item::Pointer(_) => self.types.any_address.ok_or(MISMATCH),
            _ => Err(MISMATCH),
        }
    }

    fn copy_memory(&mut self, inst: Instruction<'_>) -> Result<()> {
        let is_sized = inst.op == spirv::Op::CopyMemorySized;
        let first = 2 + usize::from(is_sized);
        let target_mask = MemoryAccess::from_bits_retain(inst.word(first).unwrap_or(0));
        let with_operand = MemoryAccess::ALIGNED
            | MemoryAccess::MAKE_POINTER_AVAILABLE
            | MemoryAccess::MAKE_POINTER_VISIBLE;
        let own_mask =
            inst.from(first + 1 + (target_mask & with_operand).bits().count_ones() as usize);
        let mut target = self.accessed_pointer(inst.word(0)?, inst.from(first))?;
        let mut source = self.accessed_pointer(
            inst.word(1)?,
            if own_mask.is_empty() { inst.from(first) } else { own_mask },
        )?;
        if is_sized {
            let size = self.index(inst.word(2)?)?;
            return self.copy_sized(target, source, size);
        }
        self.settle_type(&mut source, target.ty)?;
        self.settle_type(&mut target, source.ty)?;
        let item = self.load_item(source)?;
        self.store_item(target, item)
    }

    pub fn accessed_pointer(&mut self, id: u32, memory_operands: &[u32]) -> Result<Pointer> {
        let mut pointer = self.pointer(id)?;
        if let Some(&mask) = memory_operands.first() {
            let mask = MemoryAccess::from_bits_retain(mask);
            if mask.contains(MemoryAccess::VOLATILE) {
                pointer.access |= Access::VOLATILE | Access::COHERENT;
            }
            if mask.contains(MemoryAccess::NON_PRIVATE_POINTER) {
                pointer.access |= Access::COHERENT;
            }
            let publishes =
                MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
            // glslang says this of every access to shared memory.
            if mask.intersects(publishes)
                && !matches!(pointer.base, Base::Memory(space, _) if is_unbound(space))
            {
                self.note_order(Barrier { buffers: true, ..Barrier::default() });
            }
            if mask.contains(MemoryAccess::NONTEMPORAL) {
                pointer.access |= Access::NON_TEMPORAL;
            }
        }
        Ok(pointer)
    }

    fn array_length(&mut self, inst: Instruction<'_>) -> Result<()> {
        let is_untyped = inst.op == spirv::Op::UntypedArrayLengthKHR;
        let block = 2 + usize::from(is_untyped);
        let (mut array, member) = (self.pointer(inst.word(block)?)?, inst.word(block + 1)?);
        if is_untyped {
            self.reinterpret(&mut array, self.ty(inst.word(2)?)?)?;
        }
        self.step(&mut array, Index::Known(member))?;
        ensure(matches!(array.base, Base::Memory(Space::Buffer, _)), MISMATCH)?;
        let memory = Memory {
            access: array.access & Access::NON_UNIFORM,
            ..self.memory(&array, Type::B32)?
        };
        let size = self.b.op(Op::BufferSize, Type::B32, &[array.element], memory);
        let start = self.total_offset(&array);
        let bytes = self.b.alu(Op::USubSat, &[size, start]);
        let len =
            self.b.udiv_imm(bytes, self.decorations.of(self.types[array.ty].id).stride.into());
        self.set_result(inst, &[len])
    }

    /// Calls `visit` with a pointer to each part that one access can reach, in the order of the scalars.
    pub fn for_each_leaf(
        &mut self,
        whole: Pointer,
        mut visit: impl FnMut(&mut Self, &Pointer) -> Result<()>,
    ) -> Result<()> {
        let parts = |reader: &Self, pointer: &Pointer| match reader.types[pointer.ty].kind {
            Kind::Array { len, .. } | Kind::Matrix { len, .. } | Kind::Struct { len, .. } => {
                Some(len)
            }
            Kind::Vector { len, .. } if pointer.row_major => Some(len),
            _ => None,
        };
        let Some(len) = parts(self, &whole) else { return visit(self, &whole) };
        let mut open = SmallVec::<[(Pointer, std::ops::Range<u32>); 4]>::new();
        open.push((whole, 0..len));
        while let Some((composite, indices)) = open.last_mut() {
            let Some(index) = indices.next() else {
                open.pop();
                continue;
            };
            let mut part = *composite;
            self.spend(1)?;
            self.step(&mut part, Index::Known(index))?;
            match parts(self, &part) {
                Some(len) => open.push((part, 0..len)),
                None => visit(self, &part)?,
            }
        }
        Ok(())
    }

    pub fn load(&mut self, pointer: Pointer) -> Result<Values> {
        let mut scalars = Values::new();
        self.for_each_leaf(pointer, |reader, leaf| reader.load_leaf(leaf, &mut scalars))?;
        Ok(scalars)
    }

    /// Stores scalars whose types have been checked against the pointer's.
    pub fn store(&mut self, pointer: Pointer, mut scalars: &[Value]) -> Result<()> {
        self.for_each_leaf(pointer, |reader, leaf| {
            let part =
                scalars.split_off(..reader.types[leaf.ty].scalars as usize).ok_or(MISMATCH)?;
            reader.store_leaf(leaf, part)
        })
    }

    fn load_leaf(&mut self, pointer: &Pointer, scalars: &mut Values) -> Result<()> {
        let count = self.types[pointer.ty].scalars;
        match pointer.base {
            Base::Local(first) => {
                let index = self.total_offset(pointer);
                scalars.extend(
                    (first..first + count).map(|local| self.b.load_local(Local(local), index)),
                );
            }
            Base::LocalComponent { first, len } => {
                let index = self.total_offset(pointer);
                let components: Values = (first..first + len)
                    .map(|local| self.b.load_local(Local(local), index))
                    .collect();
                scalars.push(self.pick(&components, pointer.element));
            }
            Base::Interface { .. } => {
                for component in 0..count {
                    scalars.push(self.load_interface(pointer, component, Op::LoadInput, &[])?);
                }
            }
            Base::Memory(..) if is_descriptor(self.types[pointer.ty].kind) => {
                let mut descriptor = *pointer;
                self.leave_heap(&mut descriptor)?;
                ensure(descriptor.base != pointer.base, MISMATCH)?;
                self.load_leaf(&descriptor, scalars)?
            }
            Base::Memory(..) => self.load_memory(pointer, scalars)?,
            Base::Resource(_)
                if matches!(self.types[pointer.ty].kind, Kind::AccelerationStructure) =>
            {
                scalars.push(self.load_structure(pointer)?)
            }
            Base::Resource(_) => {
                let handles = self.load_handles(pointer)?;
                scalars.extend(self.flatten_handles(&handles));
            }
            Base::Texel(_) => return Err(MISMATCH),
        }
        Ok(())
    }

    fn store_leaf(&mut self, pointer: &Pointer, scalars: &[Value]) -> Result<()> {
        match pointer.base {
            Base::Local(first) => {
                let index = self.total_offset(pointer);
                for (local, &value) in (first..).zip(scalars) {
                    self.b.store_local(Local(local), index, value);
                }
            }
            Base::LocalComponent { first, len } => {
                let index = self.total_offset(pointer);
                for component in 0..len {
                    let old = self.b.load_local(Local(first + component), index);
                    let chosen = self.b.ieq_imm(pointer.element, component.into());
                    let new = self.b.select(chosen, scalars[0], old);
                    self.b.store_local(Local(first + component), index, new);
                }
            }
            Base::Interface { .. } => {
                for (component, &value) in (0..).zip(scalars) {
                    self.store_interface(pointer, component, value)?;
                }
            }
            Base::Memory(..) => self.store_memory(pointer, scalars)?,
            Base::Resource(_) | Base::Texel(_) => return Err(MISMATCH),
        }
        Ok(())
    }

    /// The immediate for an access to scalars of the given type.
    pub fn memory(&self, pointer: &Pointer, scalar: Type) -> Result<Memory> {
        let Base::Memory(space, resource) = pointer.base else { return Err(MISMATCH) };
        let known = 1 << (pointer.granule | pointer.offset | MAX_ACCESS_BYTES).trailing_zeros();
        let mut access = pointer.access;
        // Whether any other `NonWritable` memory is constant depends on what the shader writes.
        if pointer.aliasing != Aliasing::Excluded
            || space != Space::Buffer
            || access.intersects(Access::COHERENT | Access::VOLATILE)
        {
            access -= Access::READ_ONLY;
        }
        access |= Memory::new(space).access;
        if space == Space::Payload && self.shader.stage == Stage::Mesh {
            access = Access::READ_ONLY;
        }
        // Every scalar is aligned to its size, which is all that is known behind a variable pointer.
        Ok(Memory {
            space,
            resource,
            align: scalar.bytes().max(known) as u8,
            access,
            object: pointer.object,
            ..Memory::default()
        })
    }

    /// The element and offset operands of an access.
    pub fn address(&mut self, pointer: &Pointer) -> [Value; 2] {
        let is_buffer = matches!(pointer.base, Base::Memory(Space::Buffer, _));
        [if is_buffer { pointer.element } else { Value::NONE }, self.total_offset(pointer)]
    }

    /// The type of a leaf's scalars as a value and in memory.
    fn stored_types(&self, pointer: &Pointer) -> Result<(Type, Type)> {
        let info = &self.types[pointer.ty];
        match (info.kind, info.scalar) {
            (kind @ Kind::Pointer { .. }, _) if kind.reference_scalars() == [Type::B64] => {
                Ok((Type::B64, Type::B64))
            }
            (_, Type::VOID) => Err(MISMATCH),
            (_, Type::BOOL) => Ok((Type::BOOL, Type::B32)),
            (_, scalar) => Ok((scalar, scalar)),
        }
    }

    fn load_memory(&mut self, pointer: &Pointer, scalars: &mut Values) -> Result<()> {
        let (ty, stored) = self.stored_types(pointer)?;
        let (mut part, mut left) = (*pointer, self.types[pointer.ty].scalars);
        while left != 0 {
            let count = left.min(MAX_ACCESS_BYTES / stored.bytes());
            let memory = self.memory(&part, stored)?;
            let loaded = self.load_once(&part, memory, stored.with_components(count));
            for value in self.b.components(loaded) {
                scalars.push(if ty == Type::BOOL { self.b.ine_imm(value, 0) } else { value });
            }
            part.offset = part.offset.wrapping_add(MAX_ACCESS_BYTES);
            left -= count;
        }
        Ok(())
    }

    pub fn load_once(&mut self, pointer: &Pointer, memory: Memory, ty: Type) -> Value {
        let [element, offset] = self.address(pointer);
        let loaded = self.b.load(ty, memory, element, offset);
        if !is_unbound(memory.space) && !memory.access.contains(Access::READ_ONLY) {
            self.accesses.note_load(loaded, pointer.access, pointer.reference());
        }
        loaded
    }

    fn store_memory(&mut self, pointer: &Pointer, scalars: &[Value]) -> Result<()> {
        let (ty, stored) = self.stored_types(pointer)?;
        let mut part = *pointer;
        for chunk in scalars.chunks((MAX_ACCESS_BYTES / stored.bytes()) as usize) {
            let widen = |&value: &Value| {
                if ty == Type::BOOL { self.b.bool_to_int(stored, value) } else { value }
            };
            let chunk: Values = chunk.iter().map(widen).collect();
            let value = self.b.vector(&chunk);
            let [element, offset] = self.address(&part);
            let memory = self.writable_memory(&part, stored)?;
            self.b.store(memory, element, offset, value);
            part.offset = part.offset.wrapping_add(MAX_ACCESS_BYTES);
        }
        Ok(())
    }

    pub fn writable_memory(&mut self, pointer: &Pointer, scalar: Type) -> Result<Memory> {
        let memory = self.memory(pointer, scalar)?;
        ensure(
            memory.space != Space::PushConstant,
            Problem::Invalid("push constants cannot be written"),
        )?;
        if !is_unbound(memory.space) {
            self.accesses.note_write(pointer.reference());
        }
        Ok(Memory { access: memory.access - Access::READ_ONLY, ..memory })
    }
}
