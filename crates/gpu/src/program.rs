//! A compiled pipeline made ready to bind: its code in GPU memory, and its registers as packets.
//!
//! Halves, prologs and epilogs are loaded once each. Joining them copies no code.

use std::sync::Arc;

use scoria_binary::{
    Binary, HwStage, Joint, OutputPrimitive, Part, Pipeline, UserData, VertexBufferSlot,
};
use scoria_compiler::{Launch, SystemValues};
use scoria_hw::chip::{Card, Chip, Generation};
use scoria_hw::pm4::{self, Marker, Site};
use scoria_hw::regs::*;
use scoria_ir::Interlock;
use scoria_winsys::Error;
use smallvec::SmallVec;

use crate::launch_registers::{
    DynamicPatches, LS_HS_CONFIG_INDEX, Writes, add_joint_registers, add_launch_registers,
    address_register, user_register,
};
use crate::pairs::{self, LONGEST_PAIRED_RUN};
use crate::prefetch::CodeRange;
use crate::user_data::Plan;
use crate::{Block, Gpu};

/// The registers with compute-unit masks, which the firmware combines with the kernel's.
const CU_MASK_REGISTERS: [u32; 8] = [
    SPI_SHADER_PGM_RSRC3_PS::ADDRESS,
    SPI_SHADER_PGM_RSRC4_PS::ADDRESS,
    SPI_SHADER_PGM_RSRC3_VS::ADDRESS,
    SPI_SHADER_PGM_RSRC4_VS::ADDRESS,
    SPI_SHADER_PGM_RSRC3_GS::ADDRESS,
    SPI_SHADER_PGM_RSRC4_GS::ADDRESS,
    SPI_SHADER_PGM_RSRC3_HS::ADDRESS,
    SPI_SHADER_PGM_RSRC4_HS::ADDRESS,
];
pub(crate) const CU_MASK_INDEX: u32 = 3;
const CODE_ALIGN_DWORDS: usize = 64;

/// The registers that take what differs from one draw or dispatch to the next.
#[derive(Clone)]
pub(crate) struct Parameters {
    pub base_vertex: Option<u32>,
    pub base_instance: Option<u32>,
    pub draw_id: Option<u32>,
    pub view_index: SmallVec<[u32; 4]>,
    /// The first of three.
    pub workgroup_count: Option<u32>,
    pub task_entry: Option<u32>,
}

/// What fixed-function state must know of a fragment shader.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PixelNeeds {
    pub interlock: Option<Interlock>,
    /// Its waves are told which others they overlap.
    pub collisions: bool,
    pub fully_covered: bool,
    pub sample_mask: bool,
}

impl PixelNeeds {
    fn of(shader: &Binary) -> Option<PixelNeeds> {
        let Launch::Pixel(launch) = &shader.description.launch else { return None };
        Some(PixelNeeds {
            interlock: launch.interlock,
            collisions: shader.description.system_values.contains(SystemValues::COLLISION),
            fully_covered: launch.reads_fully_covered,
            sample_mask: launch.reads_sample_mask,
        })
    }
}

pub struct Program {
    /// `None` in a joined program, whose pieces hold the code.
    _code: Option<Block>,
    /// The task shader, which runs on another ring.
    pub(crate) task: Option<Arc<Program>>,
    /// Of its first shader.
    pub(crate) stage: HwStage,
    /// What is worth bringing into GL2: all but prologs and epilogs, which are short and much shared.
    pub(crate) prefetched: [Option<CodeRange>; 2],
    /// Writes to context registers, which are skipped if the last program made the same.
    pub(crate) context_packets: Vec<u32>,
    pub(crate) other_packets: Vec<u32>,
    pub(crate) user_data: Plan,
    pub(crate) parameters: Parameters,
    pub(crate) vertex_buffers: SmallVec<[VertexBufferSlot; 4]>,
    pub(crate) scratch_bytes_per_wave: u32,
    pub(crate) exported_channels: u32,
    pub(crate) sample_shading: bool,
    pub(crate) reads_attachments: bool,
    pub(crate) pixel_needs: PixelNeeds,
    pub(crate) dynamic_patches: Option<DynamicPatches>,
    /// These two are as the context packets have them.
    pub(crate) shader_control: DB_SHADER_CONTROL,
    pub(crate) tessellator: Option<VGT_TF_PARAM>,
    pub(crate) output_primitive: Option<OutputPrimitive>,
    /// Whether the geometry runs as a primitive shader, not in the legacy stages.
    pub(crate) is_ngg: bool,
    /// Its primitives are exported with their layer, viewport or shading rate.
    pub(crate) has_primitive_targets: bool,
    /// For each stream, four bits: the transform feedback buffers that it writes.
    pub(crate) streamout_buffers: u32,
    pub(crate) is_wave32: bool,
    /// `None` if each launch says.
    pub(crate) workgroup_size: Option<[u32; 3]>,
    /// As the packets have it. A launch may ask for more shared memory.
    pub(crate) compute_resources: COMPUTE_PGM_RSRC2,
}

/// A prolog or an epilog in GPU memory.
pub struct LoadedPart {
    code: Block,
    part: Part,
}

impl LoadedPart {
    pub fn new(gpu: &Gpu, part: Part) -> Result<LoadedPart, Error> {
        let mut code = gpu.shader_heap.allocate(size_of_val(&*part.code))?;
        code.dwords_mut()[..part.code.len()].copy_from_slice(&part.code);
        announce_code(gpu, code.va(), &part.code, part.sites_at(code.va()));
        Ok(LoadedPart { code, part })
    }
}

/// What one key compiles to, and the same in GPU memory. It can be bound by itself only if its
/// interface is complete.
pub struct Piece {
    pub pipeline: Pipeline,
    pub program: Arc<Program>,
}

fn next_part_register(generation: Generation, shader: &Binary) -> u32 {
    user_register(generation, shader, UserData::NextPart)
        .expect("a shader that meets a part has the register")
}

fn written<R: Register>(writes: &[Write]) -> Option<R> {
    writes.iter().find(|write| write.address == R::ADDRESS).map(|write| R::from_bits(write.value))
}

/// Code that has no sites is announced too, since other code may have been there.
fn announce_code<'a>(gpu: &Gpu, address: u64, code: &[u32], sites: impl Iterator<Item = Site<'a>>) {
    if let Some(ledger) = &gpu.ledger {
        let code = Marker::Code { address, size: size_of_val(code) as u64 };
        ledger.add(std::iter::once(code).chain(sites.map(Marker::Site)));
    }
}

/// Prints what `SCORIA_DEBUG` asks for.
fn print_listings(gpu: &Gpu, shader: &Binary) {
    let wanted = gpu.capture();
    for (is_wanted, text) in [(wanted.ir, &shader.ir), (wanted.disassembly, &shader.disassembly)] {
        if let Some(text) = text.as_ref().filter(|_| is_wanted) {
            scoria_file_limit::print_error(&format!("; {:?}\n{text}\n", shader.api_stages));
        }
    }
}

impl Program {
    /// It must outlive the jobs that run it.
    pub fn new(gpu: &Gpu, pipeline: &Pipeline) -> Result<Arc<Program>, Error> {
        pipeline.shaders.iter().for_each(|shader| print_listings(gpu, shader));
        let (task, rest) =
            pipeline.shaders.split_at(usize::from(pipeline.shaders[0].stage == HwStage::Task));
        let mut program = Program::load(gpu, pipeline, rest)?;
        if !task.is_empty() {
            program.task = Some(Arc::new(Program::load(gpu, pipeline, task)?));
        }
        Ok(Arc::new(program))
    }

    /// Those of the pipeline's `shaders` that run on one ring.
    fn load(gpu: &Gpu, pipeline: &Pipeline, shaders: &[Binary]) -> Result<Program, Error> {
        let padded = |shader: &Binary| shader.code.len().next_multiple_of(CODE_ALIGN_DWORDS);
        let mut code = gpu.shader_heap.allocate(4 * shaders.iter().map(padded).sum::<usize>())?;
        let (generation, mut writes) = (gpu.card.generation(), Writes::new());
        add_launch_registers(&mut writes, &gpu.card, pipeline, shaders);
        let (mut offset, mut used_bytes) = (0, 0);
        for shader in shaders {
            code.dwords_mut()[offset..][..shader.code.len()].copy_from_slice(&shader.code);
            let va = code.va() + 4 * offset as u64;
            announce_code(gpu, va, &shader.code, shader.sites_at(va));
            let address = address_register(shader.stage);
            writes.push(match offset == 0 && pipeline.interface.prolog_outputs.is_some() {
                true => Write { address: next_part_register(generation, shader), value: va as u32 },
                false => Write { address, value: (va >> 8) as u32 },
            });
            writes.push(Write { address: address + 4, value: (va >> 40) as u8 as u32 });
            used_bytes = 4 * (offset + shader.code.len());
            offset += padded(shader);
        }
        writes.sort_unstable_by_key(|write| write.address);
        let (mut context_packets, mut other_packets) = Default::default();
        add_packets(gpu.card.chip, &writes, &mut context_packets, &mut other_packets);

        let stages = written(&writes).unwrap_or(VGT_SHADER_STAGES_EN::ZERO);
        if stages.hs_en() || stages.vs_en() == VsStage::COPY_SHADER {
            gpu.need_tess_rings()?;
        }
        let first = &shaders[0];
        for shader in shaders {
            match shader.description.launch {
                Launch::Ngg(launch) if launch.takes_turns => gpu.need_ordered_counter()?,
                Launch::Mesh(launch) if launch.uses_output_ring => _ = gpu.mesh_output_ring()?,
                _ => {}
            }
        }
        if user_register(generation, first, UserData::TaskRings).is_some() {
            gpu.task_rings()?;
        }
        let mut user_data = Plan::default();
        shaders.iter().for_each(|shader| user_data.add_shader(generation, shader));
        let scratch = shaders.iter().map(|shader| shader.scratch_bytes_per_wave);
        Ok(Program {
            prefetched: [Some(CodeRange::new(code.va(), used_bytes)), None],
            _code: Some(code),
            task: None,
            stage: first.stage,
            context_packets,
            other_packets,

            user_data,
            parameters: Parameters {
                base_vertex: user_register(generation, first, UserData::BaseVertex),
                base_instance: user_register(generation, first, UserData::BaseInstance),
                draw_id: user_register(generation, first, UserData::DrawId),
                view_index: (shaders.iter())
                    .filter_map(|shader| user_register(generation, shader, UserData::ViewIndex))
                    .collect(),
                workgroup_count: user_register(generation, first, UserData::WorkgroupCount(0)),
                task_entry: user_register(generation, first, UserData::TaskEntry),
            },
            vertex_buffers: pipeline.vertex_buffers[..].into(),
            scratch_bytes_per_wave: scratch.max().unwrap_or(0),
            exported_channels: written(&writes).map_or(0, |CB_SHADER_MASK(mask)| mask),
            sample_shading: pipeline.sample_shading,
            reads_attachments: pipeline.reads_attachments,
            pixel_needs: shaders.last().and_then(PixelNeeds::of).unwrap_or_default(),
            dynamic_patches: match first.description.launch {
                Launch::Hull(launch) if launch.has_dynamic_input => {
                    let groups = written(&writes).filter(|_| !stages.primgen_en());
                    Some(DynamicPatches { launch, groups })
                }
                _ => None,
            },
            shader_control: written(&writes).unwrap_or(DB_SHADER_CONTROL::ZERO),
            tessellator: written(&writes),
            output_primitive: pipeline.output_primitive,
            has_primitive_targets: matches!(first.description.launch, Launch::Mesh(launch) if launch.exports.primitive_targets),
            is_ngg: stages.primgen_en(),
            streamout_buffers: written(&writes).map_or(0, |VGT_STRMOUT_BUFFER_CONFIG(bits)| bits),
            is_wave32: first.wave_size == 32,
            workgroup_size: first.workgroup_size,
            compute_resources: written(&writes).unwrap_or(COMPUTE_PGM_RSRC2::ZERO),
        })
    }

    /// Where its first shader is.
    pub(crate) fn code(&self) -> CodeRange {
        self.prefetched[0].expect("a program has code")
    }

    /// Completes a pipeline, or a geometry half and a fragment half, with the parts that they ask
    /// for. All of them must outlive the use of the result.
    pub fn join(
        card: &Card,
        first: &Piece,
        fragment: Option<&Piece>,
        prolog: Option<&LoadedPart>,
        epilog: Option<&LoadedPart>,
    ) -> Arc<Program> {
        let last = fragment.unwrap_or(first);
        let (generation, mut writes) = (card.generation(), Writes::new());
        let [prolog_part, epilog_part] = [prolog, epilog].map(|part| part.map(|part| &part.part));
        let mut settle = |piece: &Piece, geometry, prolog, epilog| {
            let joint = Joint::new(&piece.pipeline, geometry, prolog, epilog);
            add_joint_registers(&mut writes, card, &joint);
        };
        if let Some(fragment) = fragment {
            settle(first, None, prolog_part, None);
            settle(fragment, Some(&first.pipeline), None, epilog_part);
        } else {
            settle(first, None, prolog_part, epilog_part);
        }
        if let Some(prolog) = prolog {
            let address = address_register(first.pipeline.shaders[0].stage);
            writes.push(Write { address, value: (prolog.code.va() >> 8) as u32 });
        }
        if let Some((epilog, shader)) = epilog.zip(last.pipeline.shaders.last()) {
            let address = next_part_register(generation, shader);
            writes.push(Write { address, value: epilog.code.va() as u32 });
        }

        let (first, last) = (&*first.program, &*last.program);
        let fragment = fragment.map(|fragment| &*fragment.program);
        let both = |packets: fn(&Program) -> &[u32]| {
            let (first, second) = (packets(first), fragment.map_or(&[][..], packets));
            // No write takes more than a packet of three dwords.
            let mut all = Vec::with_capacity(first.len() + second.len() + 3 * writes.len());
            all.extend_from_slice(first);
            all.extend_from_slice(second);
            all
        };
        let mut joined = Program {
            _code: None,
            task: first.task.clone(),
            prefetched: [first.prefetched[0], fragment.and_then(|it| it.prefetched[0])],
            context_packets: both(|program| &program.context_packets),
            other_packets: both(|program| &program.other_packets),
            user_data: first.user_data.clone(),
            parameters: first.parameters.clone(),
            vertex_buffers: SmallVec::from_slice(
                prolog.map_or(&first.vertex_buffers, |prolog| &prolog.part.vertex_buffers),
            ),
            scratch_bytes_per_wave: first.scratch_bytes_per_wave.max(last.scratch_bytes_per_wave),
            exported_channels: written(&writes)
                .map_or(last.exported_channels, |CB_SHADER_MASK(mask)| mask),
            sample_shading: last.sample_shading,
            reads_attachments: last.reads_attachments,
            pixel_needs: last.pixel_needs,
            shader_control: written(&writes).unwrap_or(last.shader_control),
            ..*first
        };
        add_packets(card.chip, &writes, &mut joined.context_packets, &mut joined.other_packets);
        if let Some(fragment) = fragment {
            joined.user_data.add_plan(&fragment.user_data);
            joined.parameters.view_index.extend_from_slice(&fragment.parameters.view_index);
        }
        Arc::new(joined)
    }
}

/// Adds the packets for some register writes. Neighbours in the list share one if they can, and
/// so do scattered context registers on a chip that takes pairs.
fn add_packets(chip: Chip, writes: &[Write], context: &mut Vec<u32>, other: &mut Vec<u32>) {
    let index_of = |write: &Write| match write.address {
        VGT_LS_HS_CONFIG::ADDRESS => Some(LS_HS_CONFIG_INDEX),
        address => CU_MASK_REGISTERS.contains(&address).then_some(CU_MASK_INDEX),
    };
    let is_plain = |write: &Write| index_of(write).is_none();
    let mut paired = Writes::new();
    for run in writes.chunk_by(|a, b| b.address == a.address + 4 && is_plain(a) && is_plain(b)) {
        let address = run[0].address;
        let space = Space::of(address).expect("a register is in some space");
        let is_scattered = run.len() <= LONGEST_PAIRED_RUN && is_plain(&run[0]);
        if chip.has_packed_register_pairs() && space == Space::Context && is_scattered {
            paired.extend_from_slice(run);
            continue;
        }
        let packets = if space == Space::Context { &mut *context } else { &mut *other };
        packets.extend(match index_of(&run[0]) {
            Some(index) => pm4::set_registers_indexed(space, address, 1, index),
            None => pm4::set_registers(space, address, run.len()),
        });
        packets.extend(run.iter().map(|write| write.value));
    }
    let start = context.len();
    context.resize(start + pairs::packet_dwords(paired.len()), 0);
    pairs::fill(&mut context[start..], &paired);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_share_a_packet_but_a_cu_mask_has_its_own() {
        let addresses = [
            SPI_SHADER_PGM_RSRC3_PS::ADDRESS,
            SPI_SHADER_PGM_LO_PS::ADDRESS,
            SPI_SHADER_PGM_HI_PS::ADDRESS,
            CB_SHADER_MASK::ADDRESS,
        ];
        let (mut context, mut other) = Default::default();
        add_packets(
            Chip::Navi21,
            &addresses.map(|address| Write { address, value: 1 }),
            &mut context,
            &mut other,
        );
        assert_eq!(context, [0xc001_6900, 0x8f, 1]);
        assert_eq!(other, [0xc001_9b00, 0x3000_0007, 1, 0xc002_7600, 8, 1, 1]);
    }
}
