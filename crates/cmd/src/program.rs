//! A compiled pipeline made ready to bind: its code in GPU memory, and its registers as packets.

use std::sync::Arc;

use scoria_hw::pm4;
use scoria_hw::regs::*;
use scoria_pipeline::{
    Binary, OutputPrimitive, Pipeline, RegisterWrite, UserData, VertexBufferSlot,
};
use scoria_winsys::Error;
use smallvec::SmallVec;

use crate::bindings::Inputs;
use crate::stream::Emit;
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

/// User data in consecutive registers, which one packet writes.
pub(crate) struct UserDataRun {
    pub register: u32,
    pub values: Vec<UserData>,
    /// What [`UserData::SpillTable`] points to, if it is among the values.
    pub spilled: Vec<UserData>,
    /// The run is written again when one of these changes.
    pub inputs: Inputs,
}

/// The registers that take what differs from one draw or dispatch to the next.
#[derive(Default)]
pub(crate) struct Parameters {
    pub base_vertex: Option<u32>,
    pub base_instance: Option<u32>,
    pub draw_id: Option<u32>,
    pub view_index: SmallVec<[u32; 4]>,
    /// The first of three.
    pub workgroup_count: Option<u32>,
}

pub struct Program {
    _code: Block,
    /// Writes to context registers, which are skipped if the last program made the same.
    pub(crate) context_packets: Vec<u32>,
    pub(crate) other_packets: Vec<u32>,
    pub(crate) user_data: Vec<UserDataRun>,
    /// What any of the user data depends on.
    pub(crate) inputs: Inputs,
    pub(crate) parameters: Parameters,
    pub(crate) vertex_buffers: Vec<VertexBufferSlot>,
    pub(crate) scratch_bytes_per_wave: u32,
    pub(crate) exported_channels: u32,
    pub(crate) sample_shading: bool,
    pub(crate) output_primitive: Option<OutputPrimitive>,
    /// Whether the geometry runs as a primitive shader, not in the legacy stages.
    pub(crate) is_ngg: bool,
    /// For each stream, four bits: the transform feedback buffers that it writes.
    pub(crate) streamout_buffers: u32,
    pub(crate) is_wave32: bool,
    pub(crate) workgroup_size: [u32; 3],
}

impl Program {
    pub fn new(gpu: &Gpu, pipeline: &Pipeline) -> Result<Arc<Program>, Error> {
        let padded = |shader: &Binary| shader.code.len().next_multiple_of(CODE_ALIGN_DWORDS);
        let mut code =
            gpu.shader_heap.allocate(4 * pipeline.shaders.iter().map(padded).sum::<usize>())?;
        let mut writes = pipeline.registers.clone();
        let mut offset = 0;
        for shader in &pipeline.shaders {
            code.dwords_mut()[offset..][..shader.code.len()].copy_from_slice(&shader.code);
            let va = code.va() + 4 * offset as u64;
            let address = shader.address_register;
            writes.push(RegisterWrite { address, value: (va >> 8) as u32 });
            writes.push(RegisterWrite { address: address + 4, value: (va >> 40) as u8 as u32 });
            offset += padded(shader);
        }
        writes.sort_unstable_by_key(|write| write.address);
        let (context_packets, other_packets) = packets(&writes);

        let stages = writes.iter().find(|write| write.address == VGT_SHADER_STAGES_EN::ADDRESS);
        let stages = VGT_SHADER_STAGES_EN(stages.map_or(0, |write| write.value));
        if stages.hs_en() || stages.vs_en() == VsStage::COPY_SHADER {
            gpu.need_tess_rings()?;
        }
        let user_data: Vec<_> = pipeline.shaders.iter().flat_map(user_data_runs).collect();
        let first = &pipeline.shaders[0];
        let scratch = pipeline.shaders.iter().map(|shader| shader.scratch_bytes_per_wave);
        Ok(Arc::new(Program {
            _code: code,
            context_packets,
            other_packets,
            inputs: user_data.iter().map(|run| run.inputs).collect(),
            user_data,
            parameters: Parameters {
                base_vertex: first.user_register(UserData::BaseVertex),
                base_instance: first.user_register(UserData::BaseInstance),
                draw_id: first.user_register(UserData::DrawId),
                view_index: (pipeline.shaders.iter())
                    .filter_map(|shader| shader.user_register(UserData::ViewIndex))
                    .collect(),
                workgroup_count: first.user_register(UserData::WorkgroupCount(0)),
            },
            vertex_buffers: pipeline.vertex_buffers.clone(),
            scratch_bytes_per_wave: scratch.max().unwrap_or(0),
            exported_channels: pipeline.exported_channels,
            sample_shading: pipeline.sample_shading,
            output_primitive: pipeline.output_primitive,
            is_ngg: stages.primgen_en(),
            streamout_buffers: (pipeline.registers.iter())
                .find(|write| write.address == VGT_STRMOUT_BUFFER_CONFIG::ADDRESS)
                .map_or(0, |write| write.value),
            is_wave32: first.wave_size == 32,
            workgroup_size: first.workgroup_size,
        }))
    }
}

/// The packets for sorted register writes: those to context registers, then the others.
fn packets(writes: &[RegisterWrite]) -> (Vec<u32>, Vec<u32>) {
    let (mut context, mut other) = (Vec::new(), Vec::new());
    let is_mask = |write: &RegisterWrite| CU_MASK_REGISTERS.contains(&write.address);
    for run in writes.chunk_by(|a, b| b.address == a.address + 4 && !is_mask(a) && !is_mask(b)) {
        let address = run[0].address;
        let space = Space::of(address).expect("the compiler names only real registers");
        let packets = if space == Space::Context { &mut context } else { &mut other };
        packets.emit(&match is_mask(&run[0]) {
            true => pm4::set_registers_indexed(space, address, 1, CU_MASK_INDEX),
            false => pm4::set_registers(space, address, run.len()),
        });
        packets.extend(run.iter().map(|write| write.value));
    }
    (context, other)
}

fn user_data_runs(shader: &Binary) -> Vec<UserDataRun> {
    let bound: Vec<_> =
        shader.user_data.iter().filter(|sgpr| Inputs::of(sgpr.value).is_some()).collect();
    let runs = bound.chunk_by(|a, b| b.register == a.register + 4).map(|run| {
        let values: Vec<_> = run.iter().map(|sgpr| sgpr.value).collect();
        let has_table = values.contains(&UserData::SpillTable);
        let spilled = if has_table { shader.spilled_user_data.clone() } else { Vec::new() };
        let inputs = values.iter().chain(&spilled).filter_map(|&value| Inputs::of(value)).collect();
        UserDataRun { register: run[0].register, values, spilled, inputs }
    });
    runs.collect()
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
        let (context, other) =
            packets(&addresses.map(|address| RegisterWrite { address, value: 1 }));
        assert_eq!(context, [0xc001_6900, 0x8f, 1]);
        assert_eq!(other, [0xc001_9b00, 0x3000_0007, 1, 0xc002_7600, 8, 1, 1]);
    }
}
