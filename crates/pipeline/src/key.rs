//! The keys: everything that changes a pipeline's code, in a canonical and hashable form.
//!
//! States that need the same code make equal keys. The `info` module turns a key into what the
//! compiler is told.

use scoria_compiler::{IntegerClamp, MAX_COLOR_TARGETS, VertexChannels, VertexFormat, VertexRate};
use scoria_hw::regs::ExportFormat;
use scoria_ir::{Robustness, SiteLevel};
use smallvec::SmallVec;

use crate::layout::PipelineLayout;
use crate::{ColorOutput, Mapping, Module, Stage};

/// A whole pipeline.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PipelineKey {
    stages: Vec<StageKey>,
    state: StateKey,
}

impl PipelineKey {
    pub fn new(mut stages: Vec<StageKey>, mut state: StateKey) -> PipelineKey {
        stages.sort_by_key(|stage| stage.stage);
        for stage in &mut stages {
            stage.specialization.sort_by_key(|&(id, _)| id);
        }
        let has = |wanted| stages.iter().any(|stage| stage.stage == wanted);
        state.separate.vs_prolog &= has(Stage::Vertex);
        state.separate.ps_epilog &= has(Stage::Fragment);
        state.separate.primitive_id &= state.separate.half == Half::Geometry && has(Stage::Vertex);
        state.culls_triangles &= has(Stage::Vertex) && !has(Stage::Geometry);
        if !has(Stage::Vertex) || state.separate.vs_prolog {
            state.vs_prolog = VsPrologKey::default();
        }
        if state.separate.ps_epilog {
            state.ps_epilog = PsEpilogKey::default();
        }
        if !has(Stage::Fragment) {
            state.ps_epilog = PsEpilogKey::default();
            state.sample_shading = false;
            state.coarse_pixels = false;
            state.smooth_lines = false;
        }
        if !has(Stage::TessControl) {
            state.patch_control_points = 0;
        }
        PipelineKey { stages, state }
    }

    /// The shaders, in the order that they run.
    pub fn stages(&self) -> &[StageKey] {
        &self.stages
    }

    /// For making a key that differs a little.
    pub fn into_parts(self) -> (Vec<StageKey>, StateKey) {
        (self.stages, self.state)
    }

    pub const fn state(&self) -> &StateKey {
        &self.state
    }
}

/// One shader of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StageKey {
    pub stage: Stage,
    pub module: Module,
    pub entry_point: String,
    /// Specialization constants: each one's id, and its bits extended with zeros. An array has a pair for
    /// every 8 bytes, in order.
    pub specialization: Vec<(u32, u64)>,
    /// 32 or 64, if the application asks for one.
    pub subgroup_size: Option<u8>,
    /// The view index stands for the index of the device in its group, which is zero.
    pub view_is_device: bool,
    /// What a checker is told that the application has asked for. It changes no code.
    pub robustness: Robustness,
    /// Empty unless the descriptors are in heaps.
    pub mappings: Vec<Mapping>,
}

impl StageKey {
    /// A shader with no specialization.
    pub fn new(stage: Stage, module: Module, entry_point: &str) -> StageKey {
        let entry_point = entry_point.to_owned();
        StageKey {
            stage,
            module,
            entry_point,
            specialization: Vec::new(),
            subgroup_size: None,
            view_is_device: false,
            robustness: Robustness::empty(),
            mappings: Vec::new(),
        }
    }
}

/// What changes a pipeline's code besides its shaders. A compute pipeline needs only what
/// stands before `separate`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StateKey {
    pub layout: PipelineLayout,
    /// Buffer accesses out of bounds are harmless.
    pub robust_buffers: bool,
    pub sparse_buffers: bool,
    pub sites: SiteLevel,
    /// The device reports subgroups of 32 instead of 64.
    pub has_small_subgroups: bool,
    pub separate: Separate,
    pub vs_prolog: VsPrologKey,
    pub ps_epilog: PsEpilogKey,
    /// The view mask is not zero.
    pub multiview: bool,
    /// The pipeline asks for more than one fragment shader invocation in a pixel.
    pub sample_shading: bool,
    /// Neither the topology nor the polygon mode can be points.
    pub never_points: bool,
    /// A fragment may be larger than a pixel.
    pub coarse_pixels: bool,
    /// Zero if each draw gives its own.
    pub patch_control_points: u8,
    /// A draw may have smooth lines.
    pub smooth_lines: bool,
    /// The draws are likely to have triangles that the shaders could drop before the rasteriser.
    pub culls_triangles: bool,
}

/// How much of a graphics pipeline a key is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Half {
    #[default]
    Both,
    /// The shaders before the rasteriser.
    Geometry,
    /// The fragment shader, or the lack of one.
    Fragment,
}

/// What is left out of a graphics pipeline, to be compiled apart and joined on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Separate {
    pub half: Half,
    pub vs_prolog: bool,
    pub ps_epilog: bool,
    /// A geometry half supplies the primitive id. That slows a vertex shader, so it is done only for
    /// a fragment half that reads it.
    pub primitive_id: bool,
}

/// One vertex attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexAttribute {
    pub location: u32,
    pub binding: u32,
    /// Bytes from the start of an element.
    pub offset: u32,
    pub format: VertexFormat,
    pub rate: VertexRate,
}

impl VertexAttribute {
    /// What Vulkan usually has its address be a multiple of, in every element.
    pub(crate) fn alignment(&self) -> u32 {
        match self.format.channels {
            VertexChannels::Array { bits, .. } => u32::from(bits) / 8,
            VertexChannels::Rgb10A2 | VertexChannels::Rg11B10 => 4,
        }
    }
}

/// The vertex input state, as far as it changes code. Strides and addresses do not: they go into
/// descriptors, and an attribute is fetched in a way that suits any alignment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VsPrologKey {
    attributes: SmallVec<[VertexAttribute; 8]>,
    /// A bit for each binding whose attributes may start at any byte.
    pub(crate) unaligned_bindings: u32,
}

impl VsPrologKey {
    pub fn new(attributes: impl IntoIterator<Item = VertexAttribute>) -> VsPrologKey {
        let mut attributes: SmallVec<[_; 8]> = attributes.into_iter().collect();
        attributes.sort_unstable_by_key(|attribute| attribute.location);
        VsPrologKey { attributes, unaligned_bindings: 0 }
    }

    /// For a device that lets attributes start at any byte. `bindings` has a bit for each whose address
    /// or stride is no multiple of four.
    pub fn with_unaligned(mut self, bindings: u32) -> VsPrologKey {
        let is_unaligned = |it: &&VertexAttribute| {
            bindings >> it.binding & 1 != 0 || !it.offset.is_multiple_of(it.alignment().min(4))
        };
        let unaligned = self.attributes.iter().filter(is_unaligned);
        self.unaligned_bindings = unaligned.fold(0, |mask, it| mask | 1 << it.binding);
        self
    }

    /// The attributes, in the order of their locations.
    pub fn attributes(&self) -> &[VertexAttribute] {
        &self.attributes
    }
}

/// The colour state that is not any one target's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColorFlags {
    /// The first target's blend factors read a second source.
    pub dual_source: bool,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
}

/// The colour state, as far as it changes code: formats that are exported alike share a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PsEpilogKey {
    pub(crate) exports: [(Option<ExportFormat>, IntegerClamp); MAX_COLOR_TARGETS],
    pub(crate) flags: ColorFlags,
    /// The output locations of the targets that do not take their own.
    pub(crate) moved: [Option<u8>; MAX_COLOR_TARGETS],
}

impl PsEpilogKey {
    pub fn new(targets: &[Option<ColorOutput>], mut flags: ColorFlags) -> PsEpilogKey {
        let mut exports = [(None, IntegerClamp::None); MAX_COLOR_TARGETS];
        for (location, (export, target)) in exports.iter_mut().zip(targets).enumerate() {
            if let Some(target) = target.filter(|target| target.written) {
                let needs_alpha = target.blend && target.blend_reads_alpha
                    || location == 0 && flags.alpha_to_coverage;
                *export = (Some(target.export_format(needs_alpha)), target.clamp());
            }
        }
        flags.dual_source &= exports[0].0.is_some();
        if flags.dual_source {
            exports[1] = exports[0];
        }
        if flags.alpha_to_coverage && exports[0].0.is_none() {
            exports[0].0 = Some(ExportFormat::SPI_SHADER_32_AR);
        }
        PsEpilogKey { exports, flags, moved: Default::default() }
    }

    /// Feeds targets from other output locations than their own. One past the last feeds nothing.
    pub fn with_locations(mut self, locations: [Option<u8>; MAX_COLOR_TARGETS]) -> PsEpilogKey {
        for (target, location) in locations.into_iter().enumerate() {
            if location.is_some_and(|location| usize::from(location) >= MAX_COLOR_TARGETS) {
                self.exports[target] = (None, IntegerClamp::None);
            }
            let is_exported = self.exports[target].0.is_some();
            self.moved[target] =
                location.filter(|&location| is_exported && usize::from(location) != target);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use scoria_hw::format::{Format, NumberType};

    use super::*;

    fn key(target: ColorOutput) -> PsEpilogKey {
        PsEpilogKey::new(&[Some(target)], ColorFlags::default())
    }

    #[test]
    fn targets_that_export_alike_share_a_key() {
        let rgba8 = ColorOutput::new(Format::F8_8_8_8_UNORM);
        assert_eq!(key(rgba8), key(ColorOutput::new(Format::F16_16_FLOAT)));
        assert_eq!(key(rgba8), key(ColorOutput { blend: true, blend_reads_alpha: true, ..rgba8 }));
        assert_eq!(key(ColorOutput { written: false, ..rgba8 }), PsEpilogKey::default());
    }

    #[test]
    fn targets_that_need_other_code_do_not() {
        let r32 = ColorOutput::new(Format::F32_FLOAT);
        assert_ne!(key(r32), key(ColorOutput { blend: true, blend_reads_alpha: true, ..r32 }));
        assert_ne!(
            key(ColorOutput::new(Format::F8_8_8_8_UINT)),
            key(ColorOutput::new(Format::F16_16_16_16_UINT))
        );
    }

    #[test]
    fn the_order_of_attributes_does_not_matter() {
        let format = VertexFormat::array(2, 32, NumberType::Float);
        let at = |location| VertexAttribute {
            location,
            binding: 0,
            offset: 8 * location,
            format,
            rate: VertexRate::Vertex,
        };
        assert_eq!(VsPrologKey::new(vec![at(1), at(0)]), VsPrologKey::new(vec![at(0), at(1)]));
    }
}
