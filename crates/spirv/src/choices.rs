//! Accesses to a resource that a value names: through a variable pointer, or a flattened image or sampler.
//!
//! The IR names resources by constants. Which ones have become values is only known when the whole shader
//! has been read; then each such access turns into a row of ifs, with an arm for each resource that fits.
//! Where the value turns out to be a constant, one arm is left and no test.

use std::collections::{BTreeMap, BTreeSet};

use scoria_ir::{
    Access, Body, Builder, Image, Inst, Memory, Op, Resource, ResourceKind, Shader, Source, Value,
    rewrite,
};

use crate::error::{Problem, Result, ensure};
use crate::handles::Handles;
use crate::reader::Reader;

/// The resource of such an access. Its element operand is then a vector of the resource's index plus one,
/// and the element.
pub const ANY_RESOURCE: u16 = u16::MAX;
/// Each access through a variable pointer tests this many at most.
const MAX_POINTED_BUFFERS: usize = 64;
/// A test, three markers, the access, and a store for each component that it gives.
const CHOICE_INSTRUCTIONS: usize = 13;
/// What a resource's decorations ask of every access to it.
const INHERITED: Access = Access::COHERENT.union(Access::VOLATILE);

/// The resources that have become values.
#[derive(Default)]
pub struct Choices {
    buffers: BTreeMap<u16, Access>,
    images: BTreeMap<u16, Image>,
    samplers: BTreeSet<u16>,
    /// What the pointers into shared and global memory that have become values asked of their accesses.
    pub pointer_access: Access,
}

/// One arm: the access's immediate, and the resources that its first two operands must name.
type Arm = (u64, [Option<u16>; 2]);

fn is_unresolved(inst: &Inst) -> bool {
    inst.resources().any(|resource| resource == ANY_RESOURCE)
}

impl Choices {
    pub fn note_buffer(&mut self, resource: u16, access: Access) -> Result<()> {
        if resource != ANY_RESOURCE {
            *self.buffers.entry(resource).or_default() |= access & INHERITED;
        }
        let few = self.buffers.len() <= MAX_POINTED_BUFFERS;
        ensure(few, Problem::Limit("buffers behind variable pointers", MAX_POINTED_BUFFERS))
    }

    pub fn note_pointer(&mut self, access: Access) {
        self.pointer_access |= access & INHERITED;
    }

    pub fn note_handles(&mut self, handles: &Handles) {
        let image = handles.image;
        if handles.has_image && image.resource != ANY_RESOURCE {
            self.images.entry(image.resource).or_insert(image).access |= image.access;
        }
        if handles.has_sampler && image.sampler != ANY_RESOURCE {
            self.samplers.insert(image.sampler);
        }
    }

    /// About how many instructions [`Self::resolve`] will build, or more than `most`.
    pub fn cost(&self, body: &Body, resources: &[Resource], most: usize) -> usize {
        let mut cost = 0;
        if self.buffers.len() + self.images.len() + self.samplers.len() == 0 {
            return cost;
        }
        for value in body.values().filter(|&value| is_unresolved(&body[value])) {
            let searched = self.buffers.len() + self.images.len() * (1 + self.samplers.len());
            cost += searched / 16;
            if cost > most {
                break;
            }
            let arms = self.arms(body, &body[value], body.args(value), resources);
            cost += arms.len() * CHOICE_INSTRUCTIONS;
        }
        cost
    }

    pub fn resolve(&self, shader: &mut Shader) {
        if shader.body.insts().iter().any(is_unresolved) {
            let resources = shader.resources.clone();
            rewrite(shader, |b, source| {
                is_unresolved(&source.inst).then(|| self.choose(b, source, &resources))
            });
        }
    }

    fn arms(&self, body: &Body, inst: &Inst, args: &[Value], resources: &[Resource]) -> Vec<Arm> {
        let may_name = |operand: usize, resource: u16| {
            let is_vector = body[args[operand]].op == Op::Vector;
            let known = is_vector.then(|| body.as_const(body.args(args[operand])[0])).flatten();
            known.is_none_or(|which| which == u64::from(resource) + 1)
        };
        if !inst.op.is_image() {
            let memory = Memory::from(inst.imm);
            let arm = |(&resource, &access): (&u16, &Access)| {
                let mut access = memory.access | access;
                access.set(Access::NON_UNIFORM, resources[usize::from(resource)].count != 1);
                if access.intersects(INHERITED) {
                    access -= Access::READ_ONLY;
                }
                (Memory { resource, access, ..memory }.into(), [Some(resource), None])
            };
            return self.buffers.iter().filter(|(it, _)| may_name(0, **it)).map(arm).collect();
        }
        let asked = Image::from(inst.imm);
        let kind = |resource: u16| resources[usize::from(resource)].kind;
        let fits = |&(&resource, image): &(&u16, &Image)| {
            use ResourceKind::*;
            let is_storage = matches!(kind(resource), StorageImage | StorageTexelBuffer);
            let is_suited = match inst.op {
                Op::ImageSize | Op::ImageLevels | Op::ImageSamples => true,
                Op::ImageLoad | Op::ImageStore | Op::ImageAtomic => {
                    is_storage || kind(resource) == InputAttachment
                }
                _ => !is_storage,
            };
            let shape = |image: &Image| (image.dimension, image.arrayed, image.multisampled);
            is_suited && shape(image) == shape(&asked) && may_name(0, resource)
        };
        let images: Vec<(Option<u16>, Access)> = match asked.resource {
            ANY_RESOURCE => self
                .images
                .iter()
                .filter(fits)
                .map(|(&it, image)| (Some(it), image.access))
                .collect(),
            _ => vec![(None, Access::empty())],
        };
        let mut arms = Vec::new();
        for (image, access) in images {
            let resource = image.unwrap_or(asked.resource);
            let mut add = |sampler: Option<u16>| {
                let mut access = asked.access | access & INHERITED;
                let is_array = |&it: &u16| resources[usize::from(it)].count != 1;
                if image.iter().chain(&sampler).any(is_array) {
                    access |= Access::NON_UNIFORM;
                }
                let fields =
                    Image { resource, sampler: sampler.unwrap_or(asked.sampler), access, ..asked };
                arms.push((fields.into(), [image, sampler]));
            };
            if asked.sampler != ANY_RESOURCE {
                add(None);
                continue;
            }
            // The sampler of a combined descriptor cannot be parted from its image.
            let pairs = |&it: &u16| it == resource || kind(it) == ResourceKind::Sampler;
            let samplers = self.samplers.iter().copied().filter(pairs);
            samplers.filter(|&it| may_name(1, it)).map(Some).for_each(add);
        }
        arms
    }

    fn choose(&self, b: &mut Builder, source: Source<'_>, resources: &[Resource]) -> Value {
        let ty = source.inst.ty;
        let results: Vec<_> = (0..ty.components()).map(|_| b.local(ty.element(), 1)).collect();
        let arms = self.arms(b, &source.inst, source.args, resources);
        for &(imm, named) in &arms {
            let (mut args, mut chosen) = (source.args.to_vec(), b.bool(true));
            for (arg, resource) in args.iter_mut().zip(named) {
                let Some(resource) = resource else { continue };
                let [which, element] = [0, 1].map(|component| b.extract(*arg, component));
                *arg =
                    if resources[usize::from(resource)].count == 1 { Value::NONE } else { element };
                if arms.len() > 1 {
                    let is_named = b.ieq_imm(which, u64::from(resource) + 1);
                    chosen = b.and(chosen, is_named);
                }
            }
            b.if_then(chosen, |b| {
                let result = b.op(source.inst.op, ty, &args, imm);
                for (part, &local) in b.components(result).into_iter().zip(&results) {
                    b.set(local, part);
                }
            });
        }
        let parts: Vec<Value> = results.iter().map(|&local| b.get(local)).collect();
        if parts.is_empty() { Value::NONE } else { b.vector(&parts) }
    }
}

impl Reader<'_> {
    /// The two scalars that name an element of a resource. The first is 0 only in a null value.
    pub fn flatten_resource(&mut self, resource: u16, element: Value) -> [Value; 2] {
        if resource == ANY_RESOURCE {
            return [0, 1].map(|part| self.b.extract(element, part));
        }
        [self.b.u32(u32::from(resource) + 1), element.get().unwrap_or_else(|| self.b.u32(0))]
    }
}
