//! Lowers the binding model of descriptor heaps.
//!
//! A shader that indexes a heap itself gives each descriptor's byte offset as the element of an unsized array. One that
//! names sets and bindings comes with [`Mapping`]s, which [`lower`] turns into the same form, or into loads that need no
//! descriptor. The formulas are those of the specification's chapter on descriptor heaps.

use scoria_compiler::{ResourceInfo, UserData};
use scoria_ir::{
    Access, Builder, Class, Image, Memory, Op, RayProperty, Resource, ResourceKind, Shader, Source,
    Space, TooLarge, Type, Value, resolve_handles, rewrite,
};
use scoria_spirv::{BindingPoint, BoundShader};
use serde::{Deserialize, Serialize};

use crate::ImmutableSampler;

/// Binding a heap and binding a set undo each other, so a heap takes a set's place in user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    Resources,
    Samplers,
}

impl Heap {
    pub const fn set(self) -> u8 {
        self as u8
    }
}

/// Says where the resources of some bindings are.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mapping {
    pub set: u32,
    pub first_binding: u32,
    pub binding_count: u32,
    /// The declarations that it applies to, as `VkSpirvResourceTypeFlagsEXT`.
    pub declarations: u32,
    pub backing: Backing,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Backing {
    Descriptors(HeapDescriptors),
    /// A uniform buffer's contents are in the resource heap, at `offset` plus a number from the push data.
    HeapData {
        offset: u32,
        push_offset: u32,
    },
    /// A uniform buffer's contents are there.
    Data(Argument),
    /// The address of a buffer or of an acceleration structure is there.
    Address(Argument),
}

/// A place in the data that an application passes to a shader. Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    Push(u32),
    ShaderRecord(u32),
    /// At `offset` from an address in the push data.
    Indirect {
        push_offset: u32,
        offset: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeapDescriptors {
    pub own: HeapRange,
    /// Of a combined image and sampler.
    pub sampler: HeapRange,
    /// It takes the place of the sampler in the heap.
    pub embedded_sampler: Option<ImmutableSampler>,
    /// A combined image and sampler reads one index, whose low 20 bits are the image's and the rest the sampler's.
    pub shares_index: bool,
}

/// Element `n` is at `offset + index * index_stride + n * array_stride`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeapRange {
    pub offset: u32,
    pub index: Option<Argument>,
    pub index_stride: u32,
    pub array_stride: u32,
    /// Element `n` has its own index, the `n`th from `index` on.
    pub has_index_array: bool,
}

const IMAGE_INDEX_BITS: u32 = 20;

/// A declaration's bit in `VkSpirvResourceTypeFlagsEXT`.
fn declaration_bit(kind: ResourceKind, is_read_only: bool) -> u32 {
    use ResourceKind::*;
    1 << match kind {
        Sampler => 0,
        SampledImage | UniformTexelBuffer => 1,
        StorageImage | StorageTexelBuffer | InputAttachment => 3 - u32::from(is_read_only),
        CombinedImageSampler => 4,
        UniformBuffer => 5,
        StorageBuffer => 7 - u32::from(is_read_only),
        AccelerationStructure => 8,
    }
}

impl HeapRange {
    /// The range that starts `skipped` elements later.
    fn advanced(mut self, skipped: u32, is_array: bool) -> HeapRange {
        self.offset = self.offset.wrapping_add(skipped.wrapping_mul(self.array_stride));
        if let (true, Some(Argument::Indirect { offset, .. })) =
            (self.has_index_array, &mut self.index)
        {
            *offset = offset.wrapping_add(skipped.wrapping_mul(4));
        }
        if !is_array {
            (self.array_stride, self.has_index_array) = (0, false);
        }
        self
    }
}

impl Mapping {
    /// The mapping of one resource alone, with nothing in it that the resource does not use.
    pub(crate) fn of(all: &[Mapping], point: BindingPoint, resource: &Resource) -> Option<Mapping> {
        let declarations = declaration_bit(resource.kind, point.is_read_only);
        let (skipped, found) = all.iter().find_map(|mapping| {
            let skipped = point.binding.checked_sub(mapping.first_binding)?;
            let applies = !point.is_in_heap
                && mapping.set == point.set
                && skipped < mapping.binding_count
                && mapping.declarations & declarations != 0;
            applies.then_some((skipped, mapping))
        })?;
        let mut backing = found.backing.clone();
        if let Backing::Descriptors(descriptors) = &mut backing {
            let HeapDescriptors { own, sampler, embedded_sampler, shares_index } = *descriptors;
            let [own, sampler] = [own, sampler].map(|it| it.advanced(skipped, resource.count != 1));
            let nothing = HeapDescriptors::default();
            *descriptors = match (resource.kind, embedded_sampler) {
                (ResourceKind::Sampler, Some(_)) => HeapDescriptors { embedded_sampler, ..nothing },
                (ResourceKind::CombinedImageSampler, Some(_)) => {
                    HeapDescriptors { own, embedded_sampler, shares_index, ..nothing }
                }
                (ResourceKind::CombinedImageSampler, None) => {
                    let index = if shares_index { own.index } else { sampler.index };
                    HeapDescriptors {
                        own,
                        sampler: HeapRange { index, ..sampler },
                        shares_index,
                        ..nothing
                    }
                }
                _ => HeapDescriptors { own, ..nothing },
            };
        }
        Some(Mapping {
            set: point.set,
            first_binding: point.binding,
            binding_count: 1,
            declarations,
            backing,
        })
    }

    pub(crate) fn embedded_sampler(&self) -> Option<ImmutableSampler> {
        match &self.backing {
            Backing::Descriptors(descriptors) => descriptors.embedded_sampler,
            _ => None,
        }
    }
}

// Shaders are told these sizes too.
const _: () = {
    use crate::layout::{
        BUFFER_DESCRIPTOR_BYTES, IMAGE_DESCRIPTOR_BYTES, SAMPLER_DESCRIPTOR_BYTES,
    };
    assert!(IMAGE_DESCRIPTOR_BYTES == scoria_spirv::IMAGE_DESCRIPTOR_BYTES);
    assert!(BUFFER_DESCRIPTOR_BYTES == scoria_spirv::SMALL_DESCRIPTOR_BYTES);
    assert!(SAMPLER_DESCRIPTOR_BYTES == scoria_spirv::SMALL_DESCRIPTOR_BYTES);
};

/// Where the descriptors are of a resource whose elements are byte offsets.
pub(crate) fn resource_info(
    point: BindingPoint,
    kind: ResourceKind,
    mapping: Option<&Mapping>,
) -> ResourceInfo {
    let of_samplers = kind == ResourceKind::Sampler || point == BindingPoint::SAMPLER_HEAP_BYTES;
    let is_bytes = point.is_in_heap && point != BindingPoint::HEAP;
    let heap = if of_samplers { Heap::Samplers } else { Heap::Resources };
    ResourceInfo {
        table: UserData::Set(heap.set()),
        offset: 0,
        stride: 1,
        sampler_offset: 0,
        sampler: mapping.and_then(Mapping::embedded_sampler).map(|sampler| sampler.descriptor),
        inline: is_bytes
            || mapping.is_some_and(|it| matches!(it.backing, Backing::HeapData { .. })),
    }
}

/// Applies the mappings to a shader that has only been read. Optimisation takes it that a buffer's descriptor makes any
/// offset safe to load from, so it must not see the buffers that turn out to have none.
pub(crate) fn lower(bound: &mut BoundShader, all: &[Mapping]) -> Result<(), TooLarge> {
    let BoundShader { shader, bindings } = bound;
    resolve_handles(shader)?;
    let backing = |(&point, resource)| Mapping::of(all, point, resource).map(|it| it.backing);
    let backings: Vec<_> = bindings.iter().zip(&shader.resources).map(backing).collect();
    for (resource, _) in shader.resources.iter_mut().zip(&backings).filter(|(_, it)| it.is_some()) {
        resource.count = 0;
    }
    let samplers = add_resource(shader, ResourceKind::Sampler)?;
    bindings.push(BindingPoint::HEAP);
    let kinds = shader.resources.iter().map(|resource| resource.kind).collect();
    let lowering = Lowering { backings, kinds, samplers };
    rewrite(shader, |b, source| match source.inst.op.class() {
        Class::Image => Some(lowering.image(b, source)),
        Class::Memory => lowering.buffer(b, source),
        _ => None,
    });
    Ok(())
}

fn add_resource(shader: &mut Shader, kind: ResourceKind) -> Result<u16, TooLarge> {
    let index = u16::try_from(shader.resources.len()).ok().filter(|&it| it != Memory::BY_HANDLE);
    shader.resources.push(Resource { count: 0, ..Resource::new(kind) });
    let names = &mut shader.sources.resources;
    names.extend((!names.is_empty()).then(|| "the sampler heap".into()));
    index.ok_or(TooLarge)
}

struct Lowering {
    /// Of each resource that has a mapping.
    backings: Vec<Option<Backing>>,
    kinds: Vec<ResourceKind>,
    /// The resource that stands for the sampler heap.
    samplers: u16,
}

impl Lowering {
    fn image(&self, b: &mut Builder, source: Source<'_>) -> Value {
        let (mut image, mut args) = (Image::from(source.inst.imm), source.args.to_vec());
        let handles = &mut args[..1 + usize::from(source.inst.op.has_sampler())];
        for (position, handle) in handles.iter_mut().enumerate() {
            let Some(resource) = b.handle_resource(*handle) else { continue };
            let Some(Backing::Descriptors(descriptors)) = &self.backings[usize::from(resource)]
            else {
                continue;
            };
            let is_combined =
                self.kinds[usize::from(resource)] == ResourceKind::CombinedImageSampler;
            let (resource, range, bits) = match position {
                1 if is_combined && descriptors.embedded_sampler.is_none() => {
                    (self.samplers, descriptors.sampler, IMAGE_INDEX_BITS..u32::BITS)
                }
                _ => (resource, descriptors.own, 0..IMAGE_INDEX_BITS),
            };
            let element = b.args(*handle)[0];
            let offset = range.offset_of(b, element, descriptors.shares_index.then_some(bits));
            *handle = b.handle(resource, offset);
            image.access |= range.divergence();
        }
        b.op(source.inst.op, source.inst.ty, &args, image)
    }

    fn buffer(&self, b: &mut Builder, source: Source<'_>) -> Option<Value> {
        let (inst, mut args) = (source.inst, source.args.to_vec());
        let (resource, mut memory) = (usize::from(inst.resource()?), Memory::from(inst.imm));
        match *self.backings[resource].as_ref()? {
            Backing::Descriptors(HeapDescriptors { own, .. }) => {
                args[0] = own.offset_of(b, args[0], None);
                memory.access |= own.divergence();
            }
            // Vulkan does not let a shader ask for the length of what has no descriptor.
            _ if inst.op == Op::BufferSize => return Some(b.u32(0)),
            Backing::Address(at) if self.kinds[resource] == ResourceKind::AccelerationStructure => {
                return Some(at.read(b, Type::B64, Value::NONE));
            }
            Backing::Address(at) => {
                let start = at.read(b, Type::B64, Value::NONE);
                (args[0], args[1]) = (Value::NONE, add_offset(b, start, args[1]));
                memory = Memory { space: Space::Global, resource: 0, ..memory };
            }
            Backing::HeapData { offset, push_offset } => {
                let pushed = Argument::Push(push_offset).read(b, Type::B32, Value::NONE);
                let start = b.iadd_imm(pushed, offset.into());
                (args[0], args[1]) = (Value::NONE, b.iadd_no_wrap(start, args[1]));
                memory.align = memory.align.min(4);
            }
            Backing::Data(at) => {
                let (space, offset) = at.locate(b, args[1]);
                (args[0], args[1]) = (Value::NONE, offset);
                memory = Memory { align: memory.align.min(4), ..space };
            }
        }
        Some(b.op(inst.op, inst.ty, &args, memory))
    }
}

fn add_offset(b: &mut Builder, address: Value, offset: Value) -> Value {
    let offset = b.resize_unsigned(Type::B64, offset);
    b.iadd(address, offset)
}

impl Argument {
    /// The memory, and the offset in it, of what lies `further` bytes on.
    fn locate(self, b: &mut Builder, further: Value) -> (Memory, Value) {
        let (start, offset) = match self {
            Argument::Push(offset) => (None, offset),
            Argument::ShaderRecord(offset) => {
                let [low, high] = [0, 1].map(|half| b.ray_property(RayProperty::Record, half));
                (Some(b.pack(low, high)), offset)
            }
            Argument::Indirect { push_offset, offset } => {
                (Some(Argument::Push(push_offset).read(b, Type::B64, Value::NONE)), offset)
            }
        };
        let offset = b.u32(offset);
        let offset = further.get().map_or(offset, |further| b.iadd_no_wrap(further, offset));
        match start {
            Some(start) => {
                let memory = Memory { access: Access::READ_ONLY, ..Memory::new(Space::Global) };
                (memory, add_offset(b, start, offset))
            }
            None => (Memory::new(Space::PushConstant), offset),
        }
    }

    fn read(self, b: &mut Builder, ty: Type, further: Value) -> Value {
        let (memory, offset) = self.locate(b, further);
        b.load(ty, memory, Value::NONE, offset)
    }
}

impl HeapRange {
    /// `bits` are those of the index that count, if not all do.
    fn offset_of(
        self,
        b: &mut Builder,
        element: Value,
        bits: Option<std::ops::Range<u32>>,
    ) -> Value {
        let element = element.get().unwrap_or_else(|| b.u32(0));
        let mut varying = b.imul_imm(element, self.array_stride.into());
        if let Some(at) = self.index {
            let further = if self.has_index_array { b.imul_imm(element, 4) } else { Value::NONE };
            let index = at.read(b, Type::B32, further);
            let index =
                bits.map_or(index, |bits| b.ubitfield_imm(index, bits.start, bits.len() as u32));
            let scaled = b.imul_imm(index, self.index_stride.into());
            varying = b.iadd(varying, scaled);
        }
        let offset = b.u32(self.offset);
        // A scalar load drops the low bits of each term of its address, so only whole dwords may be split off.
        if self.offset.is_multiple_of(4) {
            b.iadd_no_wrap(varying, offset)
        } else {
            b.iadd(varying, offset)
        }
    }

    /// The lanes of a wave that run one shader may each have come by another record.
    fn divergence(self) -> Access {
        match self.index {
            Some(Argument::ShaderRecord(_)) => Access::NON_UNIFORM,
            _ => Access::empty(),
        }
    }
}
