//! Descriptor heaps that a shader reads through pointers.
//!
//! To a pointer, a heap is a uniform buffer, so layouts and plain data need nothing new. A descriptor that is
//! loaded from it is an element of a resource that stands for all descriptors of that kind, and the element is
//! its offset in bytes.

use scoria_ir::{Access, Resource, ResourceKind, SiteLevel, Space, Value};
use spirv::{BuiltIn, StorageClass};

use crate::BindingPoint;
use crate::aliasing::Aliasing;
use crate::decorations::Decorations;
use crate::error::{MISMATCH, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::types::{Kind, TypeRef};
use crate::words::{Id, Instruction};

/// What the driver reports: an image's descriptor, and that of a buffer, a sampler or an acceleration structure.
pub const IMAGE_DESCRIPTOR_BYTES: u32 = 32;
pub const SMALL_DESCRIPTOR_BYTES: u32 = 16;

#[derive(Default)]
pub struct Heaps {
    /// The module has the capability, and so any index of a descriptor may differ between lanes unless it says not.
    pub are_declared: bool,
    /// The resource for each kind of descriptor that has been loaded.
    resources: Vec<(ResourceKind, u16)>,
}

pub fn is_descriptor(kind: Kind) -> bool {
    matches!(kind, Kind::Image(_) | Kind::Sampler | Kind::AccelerationStructure | Kind::Buffer)
}

impl Reader<'_> {
    pub fn descriptor_size(&mut self, inst: Instruction<'_>) -> Result<()> {
        let kind = self.types[self.ty(inst.word(2)?)?].kind;
        ensure(is_descriptor(kind), MISMATCH)?;
        let is_image = matches!(kind, Kind::Image(_));
        let bytes = if is_image { IMAGE_DESCRIPTOR_BYTES } else { SMALL_DESCRIPTOR_BYTES };
        let size = self.b.constant(self.result_shape(inst)?.scalar, bytes.into());
        self.set_result(inst, &[size])
    }

    pub fn heap_variable(&mut self, heap: BuiltIn, ty: TypeRef) -> Result<Pointer> {
        let (point, name) = match heap {
            BuiltIn::ResourceHeapEXT => (BindingPoint::RESOURCE_HEAP_BYTES, "the resource heap"),
            BuiltIn::SamplerHeapEXT => (BindingPoint::SAMPLER_HEAP_BYTES, "the sampler heap"),
            _ => return Err(MISMATCH),
        };
        let resource = self.add_to_heap(Resource::new(ResourceKind::UniformBuffer), point, name)?;
        let start = Pointer::new(ty, Base::Memory(Space::Buffer, resource));
        Ok(Pointer { access: Access::READ_ONLY, aliasing: Aliasing::Excluded, ..start })
    }

    fn add_to_heap(&mut self, resource: Resource, point: BindingPoint, name: &str) -> Result<u16> {
        if self.options.sites != SiteLevel::Off {
            self.shader.sources.resources.push(name.into());
        }
        self.add_resource(resource, point)
    }

    fn is_in_heap(&self, pointer: &Pointer) -> bool {
        let Base::Memory(Space::Buffer, resource) = pointer.base else { return false };
        let binding = self.accesses.bindings.get(usize::from(resource));
        let is_bytes = || self.shader.resources[usize::from(resource)].count == 1;
        binding.is_some_and(|binding| binding.point.is_in_heap && is_bytes())
    }

    /// The resource and the element of the descriptor that a pointer into a heap points at.
    fn descriptor_in_heap(
        &mut self,
        pointer: &Pointer,
        kind: ResourceKind,
    ) -> Result<(u16, Value)> {
        ensure(self.is_in_heap(pointer), MISMATCH)?;
        let resource = match self.heaps.resources.iter().find(|known| known.0 == kind) {
            Some(&(_, resource)) => resource,
            None => {
                let all = Resource { count: 0, ..Resource::new(kind) };
                let resource =
                    self.add_to_heap(all, BindingPoint::HEAP, "a descriptor in a heap")?;
                self.heaps.resources.push((kind, resource));
                resource
            }
        };
        Ok((resource, self.total_offset(pointer)))
    }

    /// Makes a pointer to a descriptor in a heap into one to a resource, as if that had a binding.
    #[inline]
    pub fn leave_heap(&mut self, pointer: &mut Pointer) -> Result<()> {
        if self.heaps.are_declared
            && matches!(pointer.base, Base::Memory(..))
            && is_descriptor(self.types[pointer.ty].kind)
        {
            let kind = self.resource_kind(pointer.ty, StorageClass::UniformConstant)?;
            let (resource, element) = self.descriptor_in_heap(pointer, kind)?;
            let access = pointer.access - Access::READ_ONLY;
            *pointer =
                Pointer { element, access, ..Pointer::new(pointer.ty, Base::Resource(resource)) };
        }
        Ok(())
    }

    pub fn buffer_pointer(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id, descriptor] = inst.words()?;
        let (pointer_type, descriptor) = (self.ty(ty)?, self.pointer(descriptor)?);
        let kind = match self.types[pointer_type].kind {
            Kind::Pointer { class: StorageClass::Uniform, .. } => ResourceKind::UniformBuffer,
            Kind::Pointer { class: StorageClass::StorageBuffer, .. } => ResourceKind::StorageBuffer,
            _ => return Err(MISMATCH),
        };
        let (resource, element) = self.descriptor_in_heap(&descriptor, kind)?;
        let mut pointer = Pointer {
            element,
            access: descriptor.access - Access::READ_ONLY,
            is_untyped: self.types.is_untyped_pointer(pointer_type),
            stride: self.decorations.of(ty).stride,
            ..Pointer::new(self.pointee(pointer_type)?, Base::Memory(Space::Buffer, resource))
        };
        pointer.declare(self.decorations.of(id), kind);
        self.define_pointer(id, pointer)
    }

    /// Whether an id is said to be the same in all of a subgroup.
    #[inline]
    pub fn is_uniform(&self, decorations: &Decorations) -> bool {
        let is_alone = |scope| self.constant(scope) == Ok(spirv::Scope::Invocation as u32);
        decorations.uniform_scope.is_some_and(|scope| !is_alone(scope))
    }

    /// What an index of an access chain asks of the accesses behind it.
    #[inline]
    pub fn index_access(&self, pointer: &Pointer, index: Id) -> Access {
        let decorations = self.decorations.of(index);
        let may_differ = self.heaps.are_declared
            && (matches!(pointer.base, Base::Resource(_)) || self.is_in_heap(pointer))
            && !self.is_uniform(decorations)
            && self.constant(index).is_err();
        if may_differ { Access::NON_UNIFORM } else { decorations.access & Access::NON_UNIFORM }
    }
}
