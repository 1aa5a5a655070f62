//! The path of a pipeline: translate, link, and compile each hardware stage.

use scoria_binary::{Interface, OutputPrimitive, Parameter};
use scoria_compiler::{
    CompilerOptions, EpilogInputs, HwStage, Part, Program, PrologOutputs, ShaderInfo,
    TessellationInfo, WaveSize,
};
use scoria_hw::chip::{Card, Generation};

use scoria_ir::{Body, Io, MatrixLayout, Op, Primitive, Robustness, Shader, Slot, Stage};
use scoria_spirv::{BindingPoint, BoundShader};

use crate::{
    Capture, Half, Mapping, Pipeline, PipelineKey, StageKey, StateKey, descriptors, heaps, info,
    link, ycbcr,
};

/// Why a pipeline did not compile.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {stage:?} shader: {cause}")]
    Spirv { stage: Stage, cause: scoria_spirv::Error },
    #[error("a shader uses set {set}, binding {binding}, which the layout does not have")]
    MissingBinding { set: u32, binding: u32 },
    #[error("{0:?} shaders do not make up a pipeline")]
    Stages(Vec<Stage>),
    #[error("a shader is given only by its identifier, and is in no cache")]
    NotCached,
    #[error(transparent)]
    TooLarge(#[from] scoria_ir::TooLarge),
    #[error(transparent)]
    Compiler(#[from] scoria_compiler::Error),
}

/// Compiles pipelines for one card. It may be shared between threads.
#[derive(Debug)]
pub struct Compiler {
    pub(crate) card: Card,
}

impl Compiler {
    pub fn new(card: Card) -> Compiler {
        Compiler { card }
    }

    pub fn compile(&self, key: &PipelineKey, capture: Capture) -> Result<Pipeline, Error> {
        let translate = |stage: &StageKey| stage.translate(key.state());
        let shaders = key.stages().iter().map(translate).collect::<Result<_, _>>()?;
        self.build(shaders, key.stages(), key.state(), capture)
    }

    /// Compiles shaders that were built as IR, and optimised, as the driver's own are.
    pub fn compile_ir(
        &self,
        shaders: Vec<impl Into<BoundShader>>,
        state: &StateKey,
        capture: Capture,
    ) -> Result<Pipeline, Error> {
        let mut shaders: Vec<BoundShader> = shaders.into_iter().map(Into::into).collect();
        shaders.sort_by_key(|bound| bound.shader.stage);
        self.build(shaders, &[], state, capture)
    }

    /// The rest of [`compile`](Self::compile), for shaders that have been [translated](StageKey::translate) and
    /// are in the order of their stages. A shader needs a key only for the size of its subgroups and for its mappings.
    pub fn build(
        &self,
        bound: Vec<BoundShader>,
        keys: &[StageKey],
        state: &StateKey,
        capture: Capture,
    ) -> Result<Pipeline, Error> {
        let (mut shaders, mut bindings): (Vec<_>, Vec<_>) =
            bound.into_iter().map(|bound| (bound.shader, bound.bindings)).unzip();
        let options = capture.options(self.card);
        let mut info = info::shader_info(state, self.card.generation());
        info.subgroup_size = state.has_small_subgroups.then_some(WaveSize::Wave32);
        let mut pipeline = Pipeline::default();
        let has_fragment = shaders.last().is_some_and(|last| last.stage == Stage::Fragment);
        let half = state.separate.half;
        let stage_lengths = hardware_stages(
            &shaders[..shaders.len() - usize::from(has_fragment)],
            has_fragment,
            half,
        )?;
        tracing::debug!(
            "compiling {:?}",
            shaders.iter().map(|shader| shader.stage).collect::<Vec<_>>()
        );
        if shaders.first().is_none_or(|first| !runs_alone(first.stage)) {
            if !has_fragment && half != Half::Geometry {
                shaders.push(Shader::new(Stage::Fragment, Body::default()));
                bindings.push(Vec::new());
            }
            link_graphics(&mut shaders, state, self.card.generation(), &mut info, &mut pipeline)?;
        }

        let (mut rest, mut bindings) = (&mut shaders[..], &bindings[..]);
        for &length in stage_lengths {
            let merged =
                rest.split_off_mut(..length).expect("the hardware stages cover the shaders");
            let bindings = bindings.split_off(..length).expect("each shader has its bindings");
            let is_here = |key: &&StageKey| merged.iter().any(|shader| shader.stage == key.stage);
            info.wave_size =
                keys.iter().filter(is_here).find_map(|key| key.subgroup_size).map(info::wave_size);
            for program in compile_stage(merged, bindings, keys, state, &info, &options)? {
                let binary = pipeline.add(program, merged);
                binary.api_stages.retain(|&stage| has_fragment || stage != Stage::Fragment);
            }
        }
        Ok(pipeline)
    }
}

impl StageKey {
    fn read(&self, state: &StateKey) -> Result<BoundShader, Error> {
        let lanes = self.subgroup_size.unwrap_or(if state.has_small_subgroups { 32 } else { 64 });
        let options = scoria_spirv::Options {
            stage: self.stage,
            entry_point: &self.entry_point,
            specialization: &self.specialization,
            sites: state.sites,
            matrices: MatrixLayout::repeated(info::wave_size(lanes).lanes()),
        };
        scoria_spirv::read(self.module.words().ok_or(Error::NotCached)?, &options)
            .map_err(|cause| Error::Spirv { stage: self.stage, cause })
    }

    /// Leaves one mapping for each resource that the shader uses, with nothing in it that does not change the code.
    pub fn trim_mappings(&mut self) -> Result<(), Error> {
        if !self.mappings.is_empty() {
            let BoundShader { shader, bindings } = self.read(&StateKey::default())?;
            let own = |(&point, resource)| Mapping::of(&self.mappings, point, resource);
            self.mappings = bindings.iter().zip(&shader.resources).filter_map(own).collect();
        }
        Ok(())
    }

    /// The shader as optimised IR, before it meets the rest of its pipeline.
    pub fn translate(&self, state: &StateKey) -> Result<BoundShader, Error> {
        let mut bound = self.read(state)?;
        if !self.mappings.is_empty() {
            heaps::lower(&mut bound, &self.mappings)?;
        }
        let BoundShader { mut shader, bindings } = bound;
        shader.robust_buffers = state.robust_buffers;
        shader.sparse_buffers = state.sparse_buffers;
        shader.sources.robustness = self.robustness;
        scoria_ir::optimize(&mut shader)?;
        if self.view_is_device {
            scoria_ir::rewrite(&mut shader, |b, source| {
                (source.inst.op == Op::LoadInput
                    && Io::from(source.inst.imm).slot == Slot::ViewIndex)
                    .then(|| b.u32(0))
            });
        }
        Ok(BoundShader { shader, bindings })
    }
}

/// Whether a shader of this stage is compiled with no other.
fn runs_alone(stage: Stage) -> bool {
    stage == Stage::Compute || stage.is_ray_tracing()
}

/// How many shaders run in each hardware stage, given all but the fragment shader.
fn hardware_stages(
    shaders: &[Shader],
    has_fragment: bool,
    half: Half,
) -> Result<&'static [usize], Error> {
    use Stage::*;
    let mut stages: Vec<Stage> = shaders.iter().map(|shader| shader.stage).collect();
    let lengths: &[usize] = match stages[..] {
        [only] if runs_alone(only) && !has_fragment && half == Half::Both => &[1],
        [] if half == Half::Fragment => &[1],
        [Vertex] | [Mesh] => &[1, 1],
        [Task, Mesh] => &[1, 1, 1],
        [Vertex, Geometry] => &[2, 1],
        [Vertex, TessControl, TessEval] => &[2, 1, 1],
        [Vertex, TessControl, TessEval, Geometry] => &[2, 2, 1],
        _ => {
            stages.extend(has_fragment.then_some(Fragment));
            return Err(Error::Stages(stages));
        }
    };
    Ok(&lengths[..lengths.len() - usize::from(half == Half::Geometry)])
}

/// Links the shaders, and fills in what follows from them together.
fn link_graphics(
    shaders: &mut [Shader],
    state: &StateKey,
    generation: Generation,
    info: &mut ShaderInfo,
    pipeline: &mut Pipeline,
) -> Result<(), Error> {
    let topology_decides =
        shaders.iter().all(|shader| matches!(shader.stage, Stage::Vertex | Stage::Fragment));
    let epilog = (!info.has_epilog).then_some(&info.ps_epilog);
    let may_draw_points = !(topology_decides && state.never_points);
    info.parameters = link::link(shaders, epilog, may_draw_points, state.separate, generation)?;

    let attributes = PrologOutputs::of(&shaders[0]);
    let built_in = if info.has_prolog { 0 } else { info::locations(attributes) };
    (info.vs_prolog, pipeline.vertex_buffers) =
        info::vs_prolog_info(&state.vs_prolog, built_in, state.robust_buffers);
    info.has_prolog &= attributes.0 != 0;
    let is_half = state.separate.half != Half::Both;
    pipeline.interface = Interface {
        prolog_outputs: info.has_prolog.then_some(attributes.0),
        epilog_inputs: shaders
            .last()
            .filter(|_| info.has_epilog)
            .map(EpilogInputs::of)
            .map(|inputs| (inputs.written, inputs.must_export)),
        parameters: info.parameters.iter().filter(|_| is_half).map(Parameter::of).collect(),
        first_slot: scoria_compiler::first_parameter_slot(&info.parameters, generation),
        is_half,
        robust_attributes: info.has_prolog && state.robust_buffers,
        checked_attributes: Some(&shaders[0].sources)
            .filter(|sources| info.has_prolog && sources.has_checks())
            .map(|sources| sources.robustness.contains(Robustness::VERTEX_BUFFERS)),
    };

    for (index, shader) in shaders.iter().enumerate() {
        match shader.stage {
            Stage::TessEval => {
                let control_points =
                    Some(state.patch_control_points.into()).filter(|&count| count > 0);
                let tessellation =
                    TessellationInfo::new(&shaders[index - 1], shader, control_points)?;
                pipeline.output_primitive = Some(output_primitive(if tessellation.point_mode {
                    Primitive::Points
                } else {
                    tessellation.domain
                }));
                info.tessellation = Some(tessellation);
            }
            Stage::Geometry | Stage::Mesh => {
                pipeline.output_primitive = Some(output_primitive(shader.geometry.output))
            }
            Stage::Fragment => {
                pipeline.sample_shading = state.sample_shading || shader.fragment.sample_shading;
                pipeline.reads_attachments = (shader.resources.iter())
                    .any(|resource| resource.kind == scoria_ir::ResourceKind::InputAttachment);
            }
            _ => {}
        }
    }
    Ok(())
}

fn output_primitive(primitive: Primitive) -> OutputPrimitive {
    match primitive {
        Primitive::Points => OutputPrimitive::Points,
        Primitive::Lines | Primitive::LineStrip | Primitive::Isolines => OutputPrimitive::Lines,
        _ => OutputPrimitive::Triangles,
    }
}

/// One program, or two if a geometry shader needs a copy shader.
fn compile_stage(
    shaders: &mut [Shader],
    bindings: &[Vec<BindingPoint>],
    keys: &[StageKey],
    state: &StateKey,
    info: &ShaderInfo,
    options: &CompilerOptions,
) -> Result<Vec<Program>, Error> {
    let mut resources = Vec::with_capacity(shaders.len());
    for (shader, bindings) in shaders.iter_mut().zip(bindings) {
        let key = keys.iter().find(|key| key.stage == shader.stage);
        let mappings = key.map_or(&[][..], |key| &key.mappings);
        let (mut located, converted) =
            descriptors::locate(shader, bindings, &state.layout, mappings)?;
        ycbcr::lower(shader, &converted, &mut located);
        resources.push(located);
    }
    let parts: Vec<_> = shaders
        .iter()
        .zip(&resources)
        .map(|(shader, resources)| Part { shader, resources })
        .collect();
    let mut programs = vec![scoria_compiler::compile(&parts, info, options)?];
    if programs[0].stage == HwStage::LegacyGeometry {
        programs.push(scoria_compiler::compile(&parts[1..], info, options)?);
    }
    Ok(programs)
}
