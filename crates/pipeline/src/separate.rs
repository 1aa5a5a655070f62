//! Pipelines from pieces that were compiled apart: two halves, a vertex prolog and a pixel epilog.
//!
//! Joining them compiles nothing but a prolog or epilog that has not been needed before. It places
//! their code end to end, merges their registers, and routes each input of the fragment shader to the
//! parameter that holds the same varying.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use scoria_compiler::{
    EpilogInputs, HwStage, ParameterInfo, ParameterSource, PrologOutputs, ShaderPart,
    compile_epilog, compile_prolog,
};
use scoria_hw::regs::{self, Register, SPI_PS_IN_CONTROL, SPI_PS_INPUT_CNTL};
use scoria_ir::Slot;

use crate::{
    Binary, Capture, Compiler, Error, Pipeline, PsEpilogKey, RegisterWrite, VertexBufferSlot,
    VsPrologKey, info,
};

/// The `OFFSET` of a pixel input that no parameter feeds.
const NO_PARAMETER: u32 = 0x20;

/// What a pipeline that is not complete needs of the pieces that it will be joined with.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Interface {
    /// If a prolog must go first: the attribute components that it fetches.
    pub prolog_outputs: Option<u128>,
    /// If an epilog must follow: the outputs that it is given, and whether lanes may be discarded.
    pub epilog_inputs: Option<(u64, bool)>,
    /// For a half: the parameters that it exports or reads.
    pub parameters: Vec<Parameter>,
    pub is_half: bool,
    /// The prolog must keep each attribute within bounds.
    pub robust_attributes: bool,
}

/// Four components of one varying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Parameter {
    /// The kind of varying, and its location or which four of its components these are.
    name: (u8, u8),
    per_primitive: bool,
}

impl Parameter {
    pub(crate) fn of(info: &ParameterInfo) -> Parameter {
        let (slot, location, component) =
            info.components.into_iter().flatten().next().unwrap_or_default();
        Parameter {
            name: (slot as u8, location + component / 4),
            per_primitive: info.source == ParameterSource::Primitive,
        }
    }
}

impl Interface {
    /// Whether the pipeline can run as it is.
    pub fn is_complete(&self) -> bool {
        *self == Interface::default()
    }

    /// For a fragment half. The geometry half must have been compiled to supply it.
    pub fn reads_primitive_id(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.name.0 == Slot::PrimitiveId as u8)
    }
}

/// All that changes a prolog's code.
#[derive(Debug, PartialEq, Eq, Hash)]
struct PrologKey {
    attributes: VsPrologKey,
    outputs: u128,
    stage: HwStage,
    wave_size: u32,
    robust: bool,
}

#[derive(Debug)]
struct Prolog {
    part: ShaderPart,
    vertex_buffers: Vec<VertexBufferSlot>,
}

/// The colour state, the shader's side of the interface, and the wave size.
type EpilogKey = (PsEpilogKey, (u64, bool), u32);

/// Every prolog and epilog that has been compiled. They are small and few, so none is dropped.
#[derive(Debug, Default)]
pub(crate) struct Parts {
    prologs: Mutex<FxHashMap<PrologKey, Arc<Prolog>>>,
    epilogs: Mutex<FxHashMap<EpilogKey, Arc<ShaderPart>>>,
}

fn find_or_compile<K: Hash + Eq, V>(
    cache: &Mutex<FxHashMap<K, Arc<V>>>,
    key: K,
    compile: impl FnOnce(&K) -> Result<V, Error>,
) -> Result<Arc<V>, Error> {
    if let Some(found) = cache.lock().get(&key) {
        return Ok(found.clone());
    }
    let compiled = Arc::new(compile(&key)?);
    Ok(cache.lock().entry(key).or_insert(compiled).clone())
}

impl Compiler {
    /// Makes a complete pipeline from one that is whole, or from a geometry half and a fragment
    /// half. Each key matters only if the shaders left that part out.
    pub fn join(
        &self,
        pieces: &[&Pipeline],
        vertex_input: &VsPrologKey,
        colors: &PsEpilogKey,
    ) -> Result<Pipeline, Error> {
        let (first, last) = (pieces[0], pieces[pieces.len() - 1]);
        let mut joined = Pipeline { interface: Interface::default(), ..first.clone() };
        if let [geometry, fragment] = pieces {
            joined.shaders.extend_from_slice(&fragment.shaders);
            joined.sample_shading = fragment.sample_shading;
            joined.registers.extend(route_inputs(&geometry.interface.parameters, fragment));
        }
        let options = info::compiler_options(self.card, Capture::default());
        if let Some(outputs) = first.interface.prolog_outputs {
            let (main, robust) = (&mut joined.shaders[0], first.interface.robust_attributes);
            let stage =
                if main.stage == HwStage::LegacyGeometry { HwStage::Ngg } else { main.stage };
            let wave_size = main.wave_size;
            let locations = info::locations(PrologOutputs(outputs));
            let key =
                PrologKey { attributes: vertex_input.clone(), outputs, stage, wave_size, robust };
            let prolog = find_or_compile(&self.parts.prologs, key, |key| {
                tracing::debug!("compiling a prolog");
                let (info, vertex_buffers) =
                    info::vs_prolog_info(&key.attributes, locations, robust);
                let part = compile_prolog(
                    &info,
                    PrologOutputs(outputs),
                    stage,
                    info::wave_size(wave_size as u8),
                    &options,
                )?;
                Ok(Prolog { part, vertex_buffers })
            })?;
            main.code.splice(..0, prolog.part.binary.code.iter().copied());
            add_part(&mut joined.registers, main, &prolog.part);
            joined.vertex_buffers.clone_from(&prolog.vertex_buffers);
        }
        if let (Some((written, discards)), Some(main)) =
            (last.interface.epilog_inputs, joined.shaders.last_mut())
        {
            let key = (*colors, (written, discards), main.wave_size);
            let epilog = find_or_compile(&self.parts.epilogs, key, |&(_, _, wave_size)| {
                tracing::debug!("compiling an epilog");
                let (info, inputs) =
                    (info::ps_epilog_info(colors), EpilogInputs { written, discards });
                Ok(compile_epilog(&info, inputs, info::wave_size(wave_size as u8), &options)?)
            })?;
            main.code.extend_from_slice(&epilog.binary.code);
            add_part(&mut joined.registers, main, &epilog);
        }
        joined.merge_registers();
        Ok(joined)
    }
}

/// Adds a part's registers, and gives the wave as many VGPRs as the part needs.
fn add_part(registers: &mut Vec<RegisterWrite>, main: &Binary, part: &ShaderPart) {
    let address = match main.stage {
        HwStage::Pixel => regs::SPI_SHADER_PGM_RSRC1_PS::ADDRESS,
        HwStage::Hull => regs::SPI_SHADER_PGM_RSRC1_HS::ADDRESS,
        HwStage::LegacyVertex => regs::SPI_SHADER_PGM_RSRC1_VS::ADDRESS,
        _ => regs::SPI_SHADER_PGM_RSRC1_GS::ADDRESS,
    };
    let blocks = part.binary.vgprs.saturating_sub(1) / (256 / main.wave_size);
    for write in registers.iter_mut().filter(|write| write.address == address) {
        // The field is in the same place for every stage.
        let old = regs::SPI_SHADER_PGM_RSRC1_PS(write.value);
        write.value = old.with_vgprs(old.vgprs().max(blocks)).0;
    }
    registers.extend_from_slice(&part.registers);
}

/// A fragment half's registers, with each input led to the parameter that has its varying. By
/// itself, the half takes its nth varying from parameter n, and its primitive id from the primitive.
fn route_inputs<'a>(
    exported: &'a [Parameter],
    fragment: &'a Pipeline,
) -> impl Iterator<Item = RegisterWrite> + 'a {
    let inputs = SPI_PS_INPUT_CNTL::ADDRESS..=SPI_PS_INPUT_CNTL::address(31);
    let vertices_have_id = fragment.interface.reads_primitive_id()
        && !exported.iter().any(|parameter| parameter.per_primitive);
    fragment.registers.iter().map(move |&RegisterWrite { address, mut value }| {
        let input = SPI_PS_INPUT_CNTL(value);
        if inputs.contains(&address)
            && let Some(wanted) = fragment.interface.parameters.get(input.offset() as usize)
        {
            value = match exported.iter().position(|parameter| parameter.name == wanted.name) {
                Some(index) => {
                    input
                        .with_offset(index as u32)
                        .with_flat_shade(
                            input.flat_shade() || wanted.per_primitive && vertices_have_id,
                        )
                        .0
                }
                None => SPI_PS_INPUT_CNTL::ZERO.with_offset(NO_PARAMETER).0,
            };
        } else if address == SPI_PS_IN_CONTROL::ADDRESS && vertices_have_id {
            let control = SPI_PS_IN_CONTROL(value);
            value = control.with_num_interp(control.num_interp() + 1).with_num_prim_interp(0).0;
        }
        RegisterWrite { address, value }
    })
}
