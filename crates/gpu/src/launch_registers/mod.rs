//! From the compiler's description of each stage to the registers that launch it.
//!
//! A graphics pipeline leaves none of these to an earlier pipeline: what one kind of pipeline
//! switches on, every other switches off. The few that depend on a piece that is still to be joined
//! on are left out, and [`add_joint_registers`] gives them once it is known.

/// The fields that every stage's first resource register has.
macro_rules! rsrc1 {
    ($register:ident, $shader:expr, $vgprs:expr) => {
        $register::ZERO
            .with_vgprs($vgprs.saturating_sub(1) / if $shader.wave_size == 32 { 8 } else { 4 })
            .with_float_mode(float_mode_field($shader.description.float_mode))
            .with_dx10_clamp(true)
            .with_mem_ordered(true)
    };
}

/// The fields that every graphics stage's second resource register has.
macro_rules! rsrc2 {
    ($register:ident, $shader:expr) => {
        $register::ZERO
            .with_scratch_en($shader.scratch_bytes_per_wave > 0)
            .with_user_sgpr($shader.description.user_sgprs % 32)
            .with_user_sgpr_msb($shader.description.user_sgprs >= 32)
    };
}

mod compute;
mod geometry;
mod legacy;
mod mesh;
mod pixel;
mod tessellation;

pub(crate) use compute::workgroup_registers;
use scoria_binary::{Binary, HwStage, Joint, Pipeline, UserData};
use scoria_compiler::{FloatMode, HullLaunch, Launch, SystemValues};
use scoria_hw::chip::{Card, Generation};
use scoria_hw::regs::*;
use smallvec::SmallVec;
pub(crate) use tessellation::{DynamicPatches, LS_HS_CONFIG_INDEX};

/// The unit of the `LDS_SIZE` fields, in bytes.
pub(crate) const LDS_GRANULE: u32 = 512;
const ALL_COMPUTE_UNITS: u32 = 0xffff;
const ANY_WAVES: u32 = 0x3f;
/// `IMAGE_OP` makes a stage's waves heed a wait that is placed before shaders. PAL always sets it.
const HEEDS_WAITS: bool = true;

pub(crate) type Writes = SmallVec<[Write; 64]>;

/// Every register whose value follows from a pipeline's shaders, in the order of their addresses,
/// but for the addresses of its code and its user data.
pub fn launch_registers(card: &Card, pipeline: &Pipeline) -> Vec<Write> {
    let mut writes = Writes::new();
    add_launch_registers(&mut writes, card, pipeline, &pipeline.shaders);
    writes.sort_unstable_by_key(|write| write.address);
    writes.into_vec()
}

/// For some of the pipeline's `shaders`.
pub(crate) fn add_launch_registers(
    writes: &mut Writes,
    card: &Card,
    pipeline: &Pipeline,
    shaders: &[Binary],
) {
    let (mut registers, interface) = (Registers::new(writes, card, pipeline), &pipeline.interface);
    for (index, shader) in shaders.iter().enumerate() {
        let has_part = match shader.stage {
            HwStage::Pixel => interface.epilog_inputs.is_some(),
            _ => index == 0 && interface.prolog_outputs.is_some(),
        };
        if !has_part {
            registers.first_resources(shader, shader.description.vgprs);
        }
        registers.prefetch_lines =
            prefetch_lines(shader, has_part && shader.stage != HwStage::Pixel);
        match &shader.description.launch {
            Launch::Compute => registers.compute(shader),
            Launch::Function { .. } => {}
            Launch::Hull(launch) => registers.hull(shader, launch),
            Launch::Ngg(launch) => registers.ngg(shader, launch),
            Launch::Mesh(launch) => registers.mesh(shader, launch),
            Launch::LegacyGeometry(launch) => registers.legacy_geometry(shader, launch),
            Launch::Vertex(launch) => registers.legacy_vertex(shader, launch),
            Launch::Pixel(launch) => {
                registers.pixel(shader);
                let attributes = (!interface.is_half).then_some(&launch.attributes[..]);
                let exports = (!has_part).then_some(&launch.exports);
                registers.pixel_interface(shader, launch, attributes, exports);
            }
        }
    }
    if registers.stages != VGT_SHADER_STAGES_EN::ZERO {
        registers.set(registers.stages);
    }
}

/// Adds the registers that a piece has left out.
pub(crate) fn add_joint_registers(writes: &mut Writes, card: &Card, joint: &Joint<'_>) {
    let mut registers = Registers::new(writes, card, joint.piece);
    let (first, last) = (&joint.piece.shaders[0], joint.piece.shaders.last());
    if let Some(last) = last
        && let Launch::Pixel(launch) = &last.description.launch
    {
        if let Some((vgprs, _)) = joint.epilog {
            registers.first_resources(last, vgprs);
        }
        let exports = joint.epilog.as_ref().map(|(_, exports)| exports);
        registers.pixel_interface(last, launch, joint.attributes.as_deref(), exports);
    }
    if let Some(vgprs) = joint.prolog_vgprs {
        registers.first_resources(first, vgprs);
    }
}

/// The `PGM_LO` register of a stage, which takes its code's address. `PGM_HI` follows it.
pub(crate) fn address_register(stage: HwStage) -> u32 {
    match stage {
        HwStage::Hull => SPI_SHADER_PGM_LO_LS::ADDRESS,
        HwStage::Ngg | HwStage::Mesh | HwStage::LegacyGeometry => SPI_SHADER_PGM_LO_ES::ADDRESS,
        HwStage::LegacyVertex | HwStage::Copy => SPI_SHADER_PGM_LO_VS::ADDRESS,
        HwStage::Pixel => SPI_SHADER_PGM_LO_PS::ADDRESS,
        HwStage::Compute | HwStage::Task => COMPUTE_PGM_LO::ADDRESS,
    }
}

/// The register whose value a stage's waves find in an SGPR.
pub(crate) fn sgpr_register(generation: Generation, stage: HwStage, sgpr: u8) -> u32 {
    let own = u32::from(sgpr).checked_sub(stage.first_user_sgpr());
    // A merged stage has two registers of their own for s0 and s1.
    let first = match (stage, own) {
        (HwStage::Hull, None) => SPI_SHADER_USER_DATA_ADDR_LO_HS::address_in(generation),
        (_, None) => SPI_SHADER_USER_DATA_ADDR_LO_GS::address_in(generation),
        (HwStage::Hull, _) => SPI_SHADER_USER_DATA_HS::address_in(generation),
        (HwStage::Ngg | HwStage::Mesh | HwStage::LegacyGeometry, _) => {
            SPI_SHADER_USER_DATA_GS::address_in(generation)
        }
        (HwStage::LegacyVertex | HwStage::Copy, _) => {
            SPI_SHADER_USER_DATA_VS::address_in(generation)
        }
        (HwStage::Pixel, _) => SPI_SHADER_USER_DATA_PS::address_in(generation),
        (HwStage::Compute | HwStage::Task, _) => COMPUTE_USER_DATA::address_in(generation),
    };
    first.expect("the compiler uses only the generation's stages") + 4 * own.unwrap_or(sgpr.into())
}

/// The register that takes `value`, if the shader wants it in one.
pub(crate) fn user_register(
    generation: Generation,
    shader: &Binary,
    value: UserData,
) -> Option<u32> {
    let place = shader.user_data.iter().find(|place| place.value == value)?;
    Some(sgpr_register(generation, shader.stage, place.sgpr))
}

/// The registers of one pipeline, while they are gathered.
struct Registers<'a> {
    writes: &'a mut Writes,
    card: &'a Card,
    generation: Generation,
    tessellation: Option<&'a HullLaunch>,
    /// Each stage before the rasteriser adds its own fields.
    stages: VGT_SHADER_STAGES_EN,
    /// The `INST_PREF_SIZE` of the stage at hand.
    prefetch_lines: u32,
}

impl<'a> Registers<'a> {
    fn new(writes: &'a mut Writes, card: &'a Card, pipeline: &'a Pipeline) -> Registers<'a> {
        let tessellation = match pipeline.shaders.first().map(|first| &first.description.launch) {
            Some(Launch::Hull(launch)) => Some(launch),
            _ => None,
        };
        let (generation, stages) = (card.generation(), VGT_SHADER_STAGES_EN::ZERO);
        Registers { writes, card, generation, tessellation, stages, prefetch_lines: 0 }
    }

    /// Does nothing if the generation lacks the register.
    #[inline]
    fn set<R: Register>(&mut self, value: R) {
        self.set_at(0, value);
    }

    #[inline]
    fn set_at<R: Register>(&mut self, index: usize, value: R) {
        if let Some(first) = R::address_in(self.generation) {
            let address = first + index as u32 * R::INFO.stride;
            self.writes.push(Write { address, value: value.into() });
        }
    }

    /// For a register that the preamble sets to `usual`: writes it only if there is more to say.
    fn set_unless<R: Register + PartialEq>(&mut self, usual: R, value: R) {
        if value != usual {
            self.set(value);
        }
    }

    fn set_array<R: Register>(&mut self, values: impl IntoIterator<Item = R>) {
        values.into_iter().enumerate().for_each(|(index, value)| self.set_at(index, value));
    }

    /// The register that holds a stage's count of VGPRs, which a prolog or an epilog may raise.
    fn first_resources(&mut self, shader: &Binary, vgprs: u32) {
        let wgp_mode = shader.description.wgp_mode;
        match shader.stage {
            HwStage::Compute | HwStage::Task => {
                self.set(rsrc1!(COMPUTE_PGM_RSRC1, shader, vgprs).with_wgp_mode(wgp_mode))
            }
            HwStage::Pixel => self.set(
                rsrc1!(SPI_SHADER_PGM_RSRC1_PS, shader, vgprs)
                    .with_load_provoking_vtx(reads(shader, SystemValues::PROVOKING_CORNERS)),
            ),
            HwStage::Hull => self.set(
                rsrc1!(SPI_SHADER_PGM_RSRC1_HS, shader, vgprs)
                    .with_wgp_mode(wgp_mode)
                    .with_ls_vgpr_comp_cnt(self.last_hull_vertex_vgpr(shader)),
            ),
            HwStage::Ngg | HwStage::Mesh | HwStage::LegacyGeometry => self.set(
                rsrc1!(SPI_SHADER_PGM_RSRC1_GS, shader, vgprs)
                    .with_wgp_mode(wgp_mode)
                    .with_gs_vgpr_comp_cnt(geometry::last_primitive_vgpr(shader)),
            ),
            HwStage::LegacyVertex | HwStage::Copy => self.set(
                rsrc1!(SPI_SHADER_PGM_RSRC1_VS, shader, vgprs)
                    .with_vgpr_comp_cnt(self.last_legacy_vertex_vgpr(shader)),
            ),
        }
    }
}

/// How many cache lines of code a chip that can is to fetch as it starts a wave: all that the field
/// holds, as in PAL and radeonsi, but none past the code's memory. A prolog is not known yet, and
/// has at least the padding that follows all code.
fn prefetch_lines(shader: &Binary, starts_in_prolog: bool) -> u32 {
    const LINE_BYTES: usize = 128;
    const MOST: usize = 63;
    let lines = if starts_in_prolog { 1 } else { size_of_val(&*shader.code) / LINE_BYTES };
    lines.min(MOST) as u32
}

fn reads(shader: &Binary, any_of: SystemValues) -> bool {
    shader.description.system_values.intersects(any_of)
}

fn lds_blocks(shader: &Binary) -> u32 {
    shader.lds_bytes.div_ceil(LDS_GRANULE)
}

fn float_mode_field(mode: FloatMode) -> u32 {
    (mode.rounding | mode.denormals << 4).into()
}
