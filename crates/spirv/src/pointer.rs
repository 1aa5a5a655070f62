//! Pointers, which exist only in the reader: a base that is known now, and an offset that may not be.
//!
//! A variable pointer that flows through a phi, a select or a variable is flattened to scalars.

use scoria_ir::{Access, Memory, ResourceKind, Space, Type, Value, Values};
use spirv::{Op, StorageClass};

use crate::aliasing::{Aliasing, Reference};
use crate::decorations::Decorations;
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::handles::{INHERITED, Named};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef, UNTYPED};
use crate::words::{Id, Instruction};

/// What a pointer points into, which also gives the unit of its offset.
#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    /// The locals from this one on. The offset is an index into each.
    Local(u32),
    /// One of `len` locals from `first`, picked by [`Pointer::element`]: a component of a vector.
    LocalComponent { first: u32, len: u32 },
    /// A space and a resource. The offset is in bytes, from the address in `element` if the space is global.
    Memory(Space, u16),
    /// An array of resources, or one image or sampler. The offset counts descriptors.
    Resource(u16),
    /// Inputs or outputs. The offset is an index into the table of their scalars, and `element` the vertex.
    Interface { awaits_vertex: bool },
    /// A texel of an image, for atomics: an index into [`Reader::handles`].
    Texel(u32),
}

#[derive(Clone, Copy)]
pub struct Pointer {
    /// The type pointed to.
    pub ty: TypeRef,
    pub base: Base,
    /// An element of an array of resources, unless the base says otherwise.
    pub element: Value,
    /// The offset is the sum of this and `dynamic`.
    pub offset: u32,
    pub dynamic: Value,
    /// Divides `dynamic`; 0 while that is absent.
    pub granule: u32,
    /// The most that `dynamic` can be while indices stay in bounds.
    pub reach: u32,
    /// The `ArrayStride` of the pointer's own type, or else of the array that it was taken from.
    pub stride: u32,
    /// The stride of the matrix that this points at or into.
    pub matrix_stride: u32,
    pub row_major: bool,
    pub access: Access,
    pub aliasing: Aliasing,
    /// Its type is [only a guess](crate::untyped).
    pub is_untyped: bool,
    /// The dynamic part may be negative.
    pub may_wrap: bool,
    /// The [`Memory::object`](scoria_ir::Memory::object) of a shared variable.
    pub object: u16,
}

impl Pointer {
    pub fn new(ty: TypeRef, base: Base) -> Pointer {
        Pointer {
            ty,
            base,
            element: Value::NONE,
            offset: 0,
            dynamic: Value::NONE,
            granule: 0,
            reach: 0,
            stride: 0,
            matrix_stride: 0,
            row_major: false,
            access: Access::empty(),
            aliasing: Aliasing::Unstated,
            is_untyped: false,
            may_wrap: false,
            object: 0,
        }
    }

    /// Takes in what the declaration of a resource says.
    pub fn declare(&mut self, decorations: &Decorations, kind: ResourceKind) {
        self.access |= decorations.access;
        self.aliasing = decorations.aliasing;
        if kind == ResourceKind::UniformBuffer {
            self.access |= Access::READ_ONLY;
            self.aliasing = self.aliasing.max(Aliasing::Excluded);
        }
    }

    /// Whether both are known to point at one object.
    pub fn is_same(&self, other: &Pointer) -> bool {
        let place = |it: &Pointer| (it.ty, it.base, it.element, it.dynamic, it.offset);
        place(self) == place(other)
    }

    pub fn reference(&self) -> Reference {
        let resource = match self.base {
            Base::Memory(Space::Buffer, resource) => resource,
            _ => Memory::BY_HANDLE,
        };
        Reference { aliasing: self.aliasing, resource }
    }
}

/// An index of an access chain.
#[derive(Clone, Copy)]
pub enum Index {
    Known(u32),
    /// An integer of any width.
    Dynamic(Value),
}

fn gcd(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl Reader<'_> {
    pub fn pointee(&self, pointer_type: TypeRef) -> Result<TypeRef> {
        match self.types[pointer_type].kind {
            Kind::Pointer { pointee: UNTYPED, .. } => Ok(TypeRef::UNKNOWN),
            Kind::Pointer { pointee, .. } => self.ty(pointee),
            _ => Err(MISMATCH),
        }
    }

    /// Whether the layout of a space is the reader's choice, and not given by decorations.
    fn lays_out(&self, space: Space) -> bool {
        matches!(space, Space::Constant | Space::Payload | Space::Scratch | Space::RayPayload)
            || (space == Space::Shared && !self.shared.is_explicit)
    }

    #[inline]
    pub fn pointer_item(&mut self, pointer: Pointer) -> Item {
        self.pointers.push(pointer);
        Item::Pointer(self.pointers.len() as u32 - 1)
    }

    pub fn define_pointer(&mut self, id: Id, pointer: Pointer) -> Result<()> {
        let item = self.pointer_item(pointer);
        self.define(id, item)
    }

    pub fn pointer(&mut self, id: Id) -> Result<Pointer> {
        let mut pointer = match self.item(id) {
            Item::Pointer(index) => self.pointers[index as usize],
            Item::Variable(position) => self.place_global(position)?,
            Item::Value(..) => self.unflatten_pointer(id)?,
            _ => return Err(Problem::BadId(id, "a pointer")),
        };
        // A parameter's `NonWritable` ends with its function.
        let decorations = self.decorations.of(id);
        pointer.access |= decorations.access - Access::READ_ONLY;
        if self.is_uniform(decorations) {
            pointer.access -= Access::NON_UNIFORM;
        }
        pointer.aliasing = decorations.widen(pointer.aliasing);
        Ok(pointer)
    }

    pub fn access_chain(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Op::*;
        let [ty, id] = inst.words()?;
        let is_untyped = !matches!(
            inst.op,
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
        );
        let base = 2 + usize::from(is_untyped);
        let mut pointer = Pointer { is_untyped, ..self.pointer(inst.word(base)?)? };
        if is_untyped {
            self.reinterpret(&mut pointer, self.ty(inst.word(2)?)?)?;
        }
        let mut indices = inst.from(base + 1);
        self.spend(indices.len())?;
        if matches!(inst.op, PtrAccessChain | InBoundsPtrAccessChain)
            || matches!(inst.op, UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR)
        {
            pointer.access |= self.index_access(&pointer, inst.word(base + 1)?);
            let index = self.chain_index(inst.word(base + 1)?)?;
            let stride = match pointer.base {
                Base::Memory(space, _) if self.lays_out(space) => self.types[pointer.ty].size,
                Base::Memory(..) => pointer.stride,
                _ => {
                    return Err(Problem::Invalid(
                        "pointer arithmetic needs a buffer or shared memory",
                    ));
                }
            };
            self.offset_pointer(&mut pointer, index, stride)?;
            indices = inst.from(base + 2);
        }
        for &index in indices {
            pointer.access |= self.index_access(&pointer, index);
            let index = self.chain_index(index)?;
            self.step(&mut pointer, index)?;
        }
        if let declared @ 1.. = self.decorations.of(ty).stride {
            pointer.stride = declared;
        }
        self.define_pointer(id, pointer)
    }

    fn chain_index(&self, id: Id) -> Result<Index> {
        let value = self.integer(id)?;
        let known = self
            .b
            .as_const(value)
            .and_then(|bits| u32::try_from(self.b.ty(value).signed(bits)).ok());
        Ok(known.map_or(Index::Dynamic(value), Index::Known))
    }

    /// Moves a pointer by whole objects, in either direction.
    fn offset_pointer(&mut self, pointer: &mut Pointer, index: Index, stride: u32) -> Result<()> {
        match (pointer.base, index) {
            (_, Index::Known(0)) => {}
            // A pointer to a block moves along its array of buffers.
            (Base::Memory(Space::Buffer, _), _)
                if !pointer.is_untyped && self.decorations.of(self.types[pointer.ty].id).block =>
            {
                let step = self.index_value(index);
                let flat = self.flatten_pointer(pointer)?;
                let element = self.b.iadd(flat[1], step);
                (pointer.base, pointer.element) = self.buffer_base(flat[0], element);
                if self.heaps.are_declared {
                    pointer.access |= Access::NON_UNIFORM;
                }
            }
            _ => self.advance(pointer, index, stride, 0),
        }
        pointer.may_wrap = true;
        Ok(())
    }

    fn index_value(&mut self, index: Index) -> Value {
        match index {
            Index::Known(index) => self.b.u32(index),
            Index::Dynamic(index) => self.b.resize_signed(Type::B32, index),
        }
    }

    /// Adds `index * stride` to the offset, where the index is meant to be below `len`.
    fn advance(&mut self, pointer: &mut Pointer, index: Index, stride: u32, len: u32) {
        let is_global = matches!(pointer.base, Base::Memory(Space::Global, _));
        match index {
            Index::Known(index) if is_global => {
                pointer.element =
                    self.b.iadd_imm(pointer.element, u64::from(index) * u64::from(stride));
            }
            Index::Known(index) => {
                pointer.offset = pointer.offset.wrapping_add(index.wrapping_mul(stride))
            }
            Index::Dynamic(index) if is_global => {
                let index = self.b.resize_signed(Type::B64, index);
                let bytes = self.b.imul_imm(index, stride.into());
                pointer.element = self.b.iadd(pointer.element, bytes);
            }
            Index::Dynamic(_) => {
                let index = self.index_value(index);
                let scaled = self.b.imul_imm(index, stride.into());
                pointer.dynamic =
                    pointer.dynamic.get().map_or(scaled, |sum| self.b.iadd(sum, scaled));
                pointer.granule = gcd(pointer.granule, stride);
                pointer.reach =
                    pointer.reach.saturating_add(stride.saturating_mul(len.saturating_sub(1)));
            }
        }
    }

    /// Points at a part of the composite that `pointer` points at.
    pub fn step(&mut self, pointer: &mut Pointer, index: Index) -> Result<()> {
        let whole = self.types[pointer.ty];
        let Some((element, len)) = self.types.elements(pointer.ty) else {
            return self.step_member(pointer, index);
        };
        let part = self.types[element];
        let is_vector = whole.kind.has_components();
        pointer.ty = element;
        match (pointer.base, index) {
            (Base::Local(first), Index::Known(component)) if is_vector => {
                pointer.base = Base::Local(first + component.min(len - 1));
            }
            (Base::Local(first), _) if is_vector => {
                (pointer.base, pointer.element) =
                    (Base::LocalComponent { first, len }, self.index_value(index));
            }
            (Base::Local(_) | Base::Resource(_), _) => {
                pointer.offset = pointer.offset.wrapping_mul(len);
                pointer.dynamic = pointer
                    .dynamic
                    .get()
                    .map_or(Value::NONE, |sum| self.b.imul_imm(sum, len.into()));
                self.advance(pointer, index, 1, len);
                self.enter_resource(pointer);
            }
            (Base::Interface { awaits_vertex: true }, _) => {
                (pointer.base, pointer.element) =
                    (Base::Interface { awaits_vertex: false }, self.index_value(index));
            }
            (Base::Interface { .. }, Index::Known(index)) => {
                self.advance(
                    pointer,
                    Index::Known(index.min(len.saturating_sub(1))),
                    part.scalars,
                    len,
                );
            }
            (Base::Interface { .. }, _) => self.advance(pointer, index, part.scalars, len),
            (Base::Memory(space, _), _) => {
                let stride = match whole.kind {
                    _ if self.lays_out(space) => part.size,
                    Kind::Array { .. } => self.decorations.of(whole.id).stride,
                    Kind::Matrix { .. } if pointer.row_major => part.scalar.bytes(),
                    Kind::Matrix { .. } => pointer.matrix_stride,
                    _ if pointer.row_major => pointer.matrix_stride,
                    _ => part.size,
                };
                pointer.stride = stride;
                self.advance(pointer, index, stride, len);
            }
            (Base::LocalComponent { .. } | Base::Texel(_), _) => return Err(MISMATCH),
        }
        Ok(())
    }

    fn step_member(&mut self, pointer: &mut Pointer, index: Index) -> Result<()> {
        let Index::Known(index) = index else {
            return Err(Problem::Invalid("a struct's index is not constant"));
        };
        let member = *self.types.members(pointer.ty).get(index as usize).ok_or(MISMATCH)?;
        let offset = match pointer.base {
            Base::Local(first) => {
                pointer.base = Base::Local(first + member.first_leaf);
                0
            }
            Base::Interface { .. } => member.first_scalar,
            Base::Memory(space, _) if self.lays_out(space) => member.offset,
            Base::Memory(..) => {
                let decorations = self.decorations.of_member(self.types[pointer.ty].id, index);
                pointer.row_major = decorations.row_major && self.types[member.ty].holds_matrices;
                pointer.matrix_stride = decorations.stride;
                pointer.access |= decorations.access;
                pointer.aliasing = pointer.aliasing.max(decorations.aliasing);
                decorations.offset.ok_or(Problem::Invalid("a member of a buffer has no offset"))?
            }
            _ => return Err(MISMATCH),
        };
        (pointer.ty, pointer.stride) = (member.ty, 0);
        self.advance(pointer, Index::Known(offset), 1, 0);
        Ok(())
    }

    /// Once a pointer into an array of resources has reached a single one, fixes its element.
    pub fn enter_resource(&mut self, pointer: &mut Pointer) {
        let (Base::Resource(resource), kind) = (pointer.base, self.types[pointer.ty].kind) else {
            return;
        };
        if matches!(kind, Kind::Array { .. }) {
            return;
        }
        let is_single = self.shader.resources[resource as usize].count == 1;
        let element = if is_single { Value::NONE } else { self.total_offset(pointer) };
        let base = if matches!(kind, Kind::Struct { .. }) {
            Base::Memory(Space::Buffer, resource)
        } else {
            pointer.base
        };
        *pointer = Pointer {
            base,
            element,
            offset: 0,
            dynamic: Value::NONE,
            granule: 0,
            reach: 0,
            ..*pointer
        };
    }

    /// The offset as one value, which is the whole address in global memory.
    pub fn total_offset(&mut self, pointer: &Pointer) -> Value {
        if matches!(pointer.base, Base::Memory(Space::Global, _)) {
            return self.b.iadd_imm(pointer.element, pointer.offset.into());
        }
        let known = self.b.u32(pointer.offset);
        match pointer.dynamic.get() {
            None => known,
            Some(dynamic) if pointer.may_wrap || !matches!(pointer.base, Base::Memory(..)) => {
                self.b.iadd(dynamic, known)
            }
            Some(dynamic) => self.b.iadd_no_wrap(dynamic, known),
        }
    }

    /// The scalars of a variable pointer. The first two are the halves of a buffer's handle, and are
    /// both 0 only in a null pointer.
    pub fn flatten_pointer(&mut self, pointer: &Pointer) -> Result<Values> {
        let offset = self.total_offset(pointer);
        if !matches!(pointer.base, Base::Memory(Space::Buffer, _)) {
            self.pointer_access |= pointer.access & INHERITED;
        }
        let [which, element] = match pointer.base {
            Base::Memory(Space::Global, _) => return Ok(Values::from_elem(offset, 1)),
            Base::Memory(Space::Buffer, resource) => {
                let handle = self
                    .flatten_resource(Named { resource, element: pointer.element }, pointer.access);
                [self.b.low(handle), self.b.high(handle)]
            }
            Base::Memory(Space::Shared, _) => [self.b.u32(1), self.b.u32(0)],
            _ => {
                return Err(Problem::Invalid(
                    "a variable pointer must point into a buffer or shared memory",
                ));
            }
        };
        Ok(Values::from_slice(&[which, element, offset]))
    }

    fn buffer_base(&mut self, which: Value, element: Value) -> (Base, Value) {
        (Base::Memory(Space::Buffer, Memory::BY_HANDLE), self.b.pack(which, element))
    }

    fn unflatten_pointer(&mut self, id: Id) -> Result<Pointer> {
        let (ty, scalars) = self.typed(id)?;
        let Kind::Pointer { class, .. } = self.types[ty].kind else {
            return Err(Problem::BadId(id, "a pointer"));
        };
        let pointee = self.pointee(ty)?;
        let ((base, element), dynamic) = match (class, scalars) {
            (StorageClass::PhysicalStorageBuffer, &[address]) => {
                ((Base::Memory(Space::Global, 0), address), Value::NONE)
            }
            (StorageClass::StorageBuffer, &[which, element, offset]) => {
                (self.buffer_base(which, element), offset)
            }
            (StorageClass::Workgroup, &[_, _, offset]) => {
                self.settle_shared_layout()?;
                ((Base::Memory(Space::Shared, 0), Value::NONE), offset)
            }
            _ => return Err(Problem::BadId(id, "a pointer that can be followed")),
        };
        let stride = self.decorations.of(self.types[ty].id).stride;
        let is_buffer = class == StorageClass::StorageBuffer;
        let access = if is_buffer { Access::NON_UNIFORM } else { self.pointer_access };
        let known = Pointer { access, aliasing: Aliasing::Declared, ..Pointer::new(pointee, base) };
        let is_untyped = self.types.is_untyped_pointer(ty);
        Ok(Pointer { element, dynamic, granule: 1, stride, is_untyped, ..known })
    }

    fn packed_stride(&self, ty: TypeRef) -> u32 {
        match self.types[ty].kind {
            Kind::Array { len, .. } => {
                self.decorations.of(self.types[ty].id).stride.saturating_mul(len)
            }
            _ => self.types[ty].explicit_size,
        }
    }

    pub fn compare_pointers(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [_, _, left, right] = inst.words()?;
        let (a, b) = (self.flat(left)?, self.flat(right)?);
        let same_types =
            a.iter().map(|&value| self.b.ty(value)).eq(b.iter().map(|&value| self.b.ty(value)));
        ensure(
            same_types && a.last().is_some_and(|&offset| self.b.ty(offset).bits() >= 32),
            MISMATCH,
        )?;
        ensure(a.iter().all(|&value| self.b.ty(value) != Type::BOOL), MISMATCH)?;
        let result = if inst.op == Op::PtrDiff {
            let pointer = self.pointer(left)?;
            let is_ours = matches!(pointer.base, Base::Memory(space, _) if self.lays_out(space));
            let stride = match pointer.stride {
                _ if pointer.is_untyped => 1,
                _ if is_ours => self.types[pointer.ty].size,
                // A select or a phi has forgotten the array, so its elements are taken to be packed.
                0 => self.packed_stride(pointer.ty),
                stride => stride,
            };
            let bytes = self.b.isub(a[a.len() - 1], b[b.len() - 1]);
            let stride = self.b.constant(self.b.ty(bytes), stride.into());
            let count = self.b.alu(scoria_ir::Op::IDiv, &[bytes, stride]);
            let ty = self.result_shape(inst)?.scalar;
            ensure(ty != Type::BOOL, MISMATCH)?;
            self.b.resize_signed(ty, count)
        } else {
            let mut equal = self.b.bool(true);
            for (&a, &b) in a.iter().zip(&b) {
                let part = self.b.ieq(a, b);
                equal = self.b.and(equal, part);
            }
            if inst.op == Op::PtrEqual { equal } else { self.b.not(equal) }
        };
        self.set_result(inst, &[result])
    }
}
