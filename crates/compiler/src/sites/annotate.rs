//! Gives each instruction of an optimised shader its site in the program.
//!
//! For lines that is all, and the instructions stay as they are. For checks, each of the application's accesses
//! also gets [`Access::CHECKED`], and a load is cut down to the bytes that are read.

use scoria_hw::pm4::{SiteMemory, SiteStage};
use scoria_ir::{
    Access, Builder, Class, Effect, Image, Inst, Io, Memory, Op, ResourceKind, Robustness, Shader,
    Slot, Source, Space, Stage, Type, Value, Values,
};

use super::ordering::Ordered;
use super::uses::{Uses, find_uses};
use super::{Description, Descriptions};
use crate::Part;

impl Descriptions {
    pub fn annotate(&mut self, part: Part<'_>) -> Shader {
        let (mut shader, old) = (part.shader.clone(), &part.shader.body);
        let checks = shader.sources.has_checks();
        let uses = if checks { find_uses(old, shader.is_inlined) } else { Vec::new() };
        let ordered = if checks { Ordered::of(old, &uses) } else { Ordered::default() };
        let needs_quads =
            |inst: &Inst| matches!(old.effect(inst), Effect::Derivative | Effect::Lanes);
        let mut annotator = Annotator {
            part,
            ordered,
            has_helpers: shader.stage == Stage::Fragment && old.insts().iter().any(needs_quads),
            lines: vec![None; shader.sources.lines.len() + 1],
            descriptions: self,
        };
        let described: Vec<_> = old.values().map(|value| annotator.describe(value)).collect();
        let plain = |value: Value| Description {
            memory: SiteMemory::Nothing,
            ..described[value.index() - 1]
        };
        shader.body.set_sites(|value| annotator.descriptions.site(plain(value)));
        if checks {
            scoria_ir::rewrite(&mut shader, |b, source| {
                let index = source.value.index();
                annotator.check(b, source, described[index - 1], uses[index])
            });
            scoria_ir::remove_dead_code(&mut shader);
        }
        shader
    }
}

struct Annotator<'a> {
    part: Part<'a>,
    ordered: Ordered,
    has_helpers: bool,
    /// What each of the shader's own sites has become, and last the lack of one.
    lines: Vec<Option<Description>>,
    descriptions: &'a mut Descriptions,
}

impl Annotator<'_> {
    fn line(&mut self, value: Value) -> Description {
        let (shader, texts) = (self.part.shader, &mut *self.descriptions);
        let lines = &shader.sources.lines;
        let row = shader.body.site(value).row().unwrap_or(usize::MAX).min(lines.len());
        *self.lines[row].get_or_insert_with(|| {
            let line = lines.get(row).cloned().unwrap_or_default();
            let stage = match shader.stage {
                Stage::Compute if shader.is_inlined => SiteStage::Kernel,
                Stage::Compute => SiteStage::Compute,
                Stage::Vertex => SiteStage::Vertex,
                Stage::TessControl => SiteStage::TessellationControl,
                Stage::TessEval => SiteStage::TessellationEvaluation,
                Stage::Geometry => SiteStage::Geometry,
                Stage::Task => SiteStage::Task,
                Stage::Mesh => SiteStage::Mesh,
                Stage::Fragment => SiteStage::Fragment,
                Stage::RayGeneration => SiteStage::RayGeneration,
                Stage::Intersection => SiteStage::Intersection,
                Stage::AnyHit => SiteStage::AnyHit,
                Stage::ClosestHit => SiteStage::ClosestHit,
                Stage::Miss => SiteStage::Miss,
                Stage::Callable => SiteStage::Callable,
            };
            texts.describe_line(stage, &line)
        })
    }

    /// All but whether a load is copied, which may differ from one of its pieces to the next.
    fn describe(&mut self, value: Value) -> Description {
        let (line, shader) = (self.line(value), self.part.shader);
        let (inst, sources) = (&shader.body[value], &shader.sources);
        if inst.op == Op::LoadInput && shader.stage == Stage::Vertex {
            let Io { slot, location, .. } = inst.imm.into();
            if slot == Slot::Generic {
                self.descriptions.describe_attribute(
                    location.into(),
                    sources.robustness,
                    Some(line),
                );
            }
        }
        let (resource, access) = match inst.op.class() {
            Class::Memory => (inst.resource(), Memory::from(inst.imm).access),
            Class::Image => (
                shader.body.handle_resource(shader.body.args(value)[0]),
                Image::from(inst.imm).access,
            ),
            _ => return line,
        };
        let mut shared_bytes = None;
        let (name, (memory, is_robust, is_ordered)) = match resource.map(usize::from) {
            Some(resource) => {
                (sources.resources.get(resource), self.of_resource(inst.op, resource))
            }
            None => {
                let Memory { space, object, .. } = inst.imm.into();
                let traits = match space {
                    _ if object == Memory::INTERNAL => return line,
                    Space::Shared => (SiteMemory::Shared, false, self.ordered.shared),
                    Space::Global => (SiteMemory::Storage, false, self.ordered.buffers),
                    _ => return line,
                };
                let object = sources.object(object);
                shared_bytes =
                    object.and_then(|it| it.shared_bytes).filter(|_| space == Space::Shared);
                (object.map(|it| &it.name), traits)
            }
        };
        let named =
            Description { object: self.descriptions.text(name.map_or("", |it| it)), ..line };
        if !sources.has_checks() || memory == SiteMemory::Nothing {
            return named;
        }
        // Every atomic is volatile, and still races with a plain access.
        let is_atomic = matches!(inst.op, Op::Atomic | Op::ImageAtomic);
        let may_race = is_ordered || (access.contains(Access::VOLATILE) && !is_atomic);
        Description { memory, is_robust, may_race, shared_bytes, ..named }
    }

    /// What an operation on a resource reaches, whether it is robust, and whether atomics may order it.
    fn of_resource(&self, op: Op, resource: usize) -> (SiteMemory, bool, bool) {
        use {ResourceKind::*, SiteMemory as M};
        let Ordered { buffers, images, .. } = self.ordered;
        let (memory, robustness, is_ordered) = match self.part.shader.resources[resource].kind {
            // An inline uniform block lies in the driver's own descriptor set.
            _ if self.part.resources[resource].inline => (M::Nothing, Robustness::empty(), false),
            AccelerationStructure => (M::Nothing, Robustness::empty(), false),
            UniformBuffer => (M::Uniform, Robustness::UNIFORM_BUFFERS, false),
            StorageBuffer => (M::Storage, Robustness::STORAGE_BUFFERS, buffers),
            UniformTexelBuffer => (M::Sampled, Robustness::UNIFORM_BUFFERS, false),
            StorageTexelBuffer => (M::Storage, Robustness::STORAGE_BUFFERS, images),
            StorageImage => (M::Storage, Robustness::IMAGES, images),
            InputAttachment => (M::InputAttachment, Robustness::IMAGES, false),
            SampledImage | CombinedImageSampler | Sampler => {
                (M::Sampled, Robustness::IMAGES, false)
            }
        };
        let is_access = op.info().reads_texels
            || matches!(op, Op::Load | Op::Store | Op::Atomic | Op::ImageStore | Op::ImageAtomic);
        // A sampler says what lies beyond an image's edges.
        let is_robust =
            op.has_sampler() || self.part.shader.sources.robustness.contains(robustness);
        (if is_access { memory } else { M::Nothing }, is_robust, is_ordered)
    }

    /// Replaces an instruction that reaches the application's memory or descriptors.
    fn check(
        &mut self,
        b: &mut Builder,
        source: Source<'_>,
        description: Description,
        uses: Uses,
    ) -> Option<Value> {
        let Source { inst, args, .. } = source;
        if description.memory == SiteMemory::Nothing {
            let is_query = inst.op.is_image() || inst.op == Op::BufferSize;
            return is_query.then(|| b.emit(checked(inst), args));
        }
        if inst.op != Op::Load {
            let uses = uses.part(0, inst.ty.bytes());
            let is_copied = inst.op.info().reads_texels && uses.consumed == 0;
            return Some(self.access(b, inst, args, Description { is_copied, ..description }));
        }
        let (memory, element) = (Memory::from(inst.imm), inst.ty.element());
        // A volatile load stays even if nothing reads it.
        let uses = match memory.access.contains(Access::VOLATILE) && uses.read == 0 {
            true => Uses { read: u64::MAX, consumed: 0 },
            false => uses,
        };
        let unit = Type::scalar(8 * widest_unit(inst.ty, uses));
        let fates: Vec<(bool, bool)> = (0..inst.ty.bytes() / unit.bytes())
            .map(|index| uses.part(index * unit.bytes(), unit.bytes()))
            .map(|uses| (uses.read != 0, uses.consumed == 0))
            .collect();
        let mut parts = Values::new();
        let runs = fates.chunk_by(|a, b| a == b);
        for run in runs.flat_map(|run| run.chunks(Type::MAX_COMPONENTS as usize)) {
            let ((is_read, is_copied), skipped) = (run[0], parts.len() as u32 * unit.bytes());
            if !is_read {
                parts.extend(std::iter::repeat_n(b.constant(unit, 0), run.len()));
                continue;
            }
            let align = 1 << (u32::from(memory.align.max(1)) | skipped).trailing_zeros();
            let ty = unit.with_components(run.len() as u32);
            let piece = Inst::new(Op::Load, ty, Memory { align, ..memory }.into());
            let args = [args[0], b.iadd_imm(args[1], skipped.into())];
            let loaded = self.access(b, piece, &args, Description { is_copied, ..description });
            parts.extend(b.components(loaded));
        }
        let parts = b.regroup(&parts, element);
        Some(b.vector(&parts))
    }

    fn access(&mut self, b: &mut Builder, inst: Inst, args: &[Value], like: Description) -> Value {
        b.set_site(self.descriptions.site(like));
        // A helper lane may lie outside its triangle or have been discarded, and nothing comes of what it
        // reads. So it has a load of its own, which no checker looks at.
        let differs = match inst.op {
            Op::Load => b.as_const(args[1]).is_none(),
            op => matches!(op, Op::ImageLoad | Op::ImageFetch),
        };
        if !(self.has_helpers && differs) {
            return b.emit(checked(inst), args);
        }
        let is_helper = b.op(Op::IsHelper, Type::BOOL, &[], 0u64);
        let load = |inst| {
            move |b: &mut Builder| {
                let loaded = b.emit(inst, args);
                b.components(loaded)
            }
        };
        let parts = b.if_else(is_helper, load(inst), load(checked(inst)));
        b.vector(&parts)
    }
}

/// The most bytes, up to those of a component, of which each aligned group is read whole or not at all.
fn widest_unit(ty: Type, uses: Uses) -> u32 {
    let is_whole = |unit: u32| {
        let mut groups = (0..ty.bytes()).step_by(unit as usize).map(|at| uses.part(at, unit).read);
        groups.all(|read| read == 0 || read.count_ones() == unit)
    };
    [8, 4, 2].into_iter().find(|&unit| unit <= ty.element().bytes() && is_whole(unit)).unwrap_or(1)
}

fn checked(mut inst: Inst) -> Inst {
    let (image, memory) = (Image::from(inst.imm), Memory::from(inst.imm));
    inst.imm = match inst.op.is_image() {
        true => Image { access: image.access | Access::CHECKED, ..image }.into(),
        false => Memory { access: memory.access | Access::CHECKED, ..memory }.into(),
    };
    inst
}
