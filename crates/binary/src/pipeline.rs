//! A compiled pipeline: code for each hardware stage, and the state that goes with it.

use scoria_compiler::backend::Residency;
use scoria_compiler::{HwStage, Program, SiteTable, StageDescription, UserData, UserSgpr};
use scoria_hw::chip::Generation;
use scoria_hw::descriptor::{BoundsCheck, BufferDescriptor, Select};
use scoria_hw::format::Format;
use scoria_hw::pm4::Site;
use scoria_ir::Shader;

use crate::{Interface, Stage, Statistics};

/// The kind of primitive that a tessellation or geometry shader sends to the rasteriser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum OutputPrimitive {
    Points,
    Lines,
    Triangles,
}

impl OutputPrimitive {
    pub fn corners(self) -> u32 {
        self as u32 + 1
    }
}

/// What compiling a pipeline gives.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pipeline {
    /// One for each hardware stage in use, in the order that they run. A graphics pipeline always
    /// has a pixel shader.
    pub shaders: Vec<Binary>,
    /// The descriptors that [`UserData::VertexBuffers`] points to.
    pub vertex_buffers: Vec<VertexBufferSlot>,
    /// The fragment shader must run once for each sample.
    pub sample_shading: bool,
    /// The fragment shader has an input attachment, which may be the depth target.
    pub reads_attachments: bool,
    /// `None` when the draw's topology decides.
    pub output_primitive: Option<OutputPrimitive>,
    /// What is still to be joined on.
    pub interface: Interface,
}

impl Pipeline {
    /// Adds the next hardware stage, which was compiled from `shaders`.
    pub fn add(&mut self, program: Program, shaders: &[Shader]) -> &mut Binary {
        let shaders = &shaders[usize::from(program.stage == HwStage::Copy)..];
        self.shaders.push_mut(Binary {
            stage: program.stage,
            api_stages: shaders.iter().map(|shader| shader.stage).collect(),
            statistics: Statistics::of(&program),
            residency: program.binary.residency,
            code: program.binary.code,
            description: program.description,
            user_data: program.user_data,
            spilled_user_data: program.spilled_user_data,
            wave_size: program.wave_size.lanes(),
            workgroup_size: shaders[0].workgroup_size,
            max_workgroup_size: program.max_workgroup_size,
            lds_bytes: program.lds_bytes,
            scratch_bytes_per_wave: program.binary.scratch_bytes_per_wave,
            sites: program.sites,
            ir: program.ir,
            disassembly: program.binary.disassembly,
        })
    }
}

/// The program of one hardware stage.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Binary {
    pub stage: HwStage,
    /// The API stages that run in it.
    #[serde(with = "crate::cache::stages")]
    pub api_stages: Vec<Stage>,
    /// Machine code, padded for the instruction prefetcher. It must start on 256 bytes.
    pub code: Vec<u32>,
    pub description: StageDescription,
    /// In the order of their SGPRs.
    pub user_data: Vec<UserSgpr>,
    /// The dwords that [`UserData::SpillTable`] points to. Draw parameters are never among them.
    pub spilled_user_data: Vec<UserData>,
    pub wave_size: u32,
    /// Invocations in a compute workgroup along each axis, unless each launch says.
    pub workgroup_size: Option<[u32; 3]>,
    /// The most invocations in a workgroup.
    pub max_workgroup_size: u32,
    /// The shared memory that the shader itself takes. What a launch adds starts here.
    pub lds_bytes: u32,
    pub scratch_bytes_per_wave: u32,
    pub statistics: Statistics,
    pub residency: Residency,
    pub sites: SiteTable,
    /// The IR that entered the back end, if it was asked for.
    pub ir: Option<String>,
    pub disassembly: Option<String>,
}

impl Binary {
    /// What to tell a checker about the code, once that is at `address`.
    pub fn sites_at(&self, address: u64) -> impl Iterator<Item = Site<'_>> {
        self.sites.watched(address)
    }
}

/// One descriptor in the table of vertex buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct VertexBufferSlot {
    /// The vertex input binding that it describes.
    pub binding: u32,
    /// An element is in bounds when this many bytes from its start are.
    pub element_bytes: u32,
}

impl VertexBufferSlot {
    /// The descriptor for `size` bytes at `address`. An unbound buffer has a size of zero.
    #[inline]
    pub const fn descriptor(
        &self,
        generation: Generation,
        address: u64,
        size: u64,
        stride: u32,
    ) -> [u32; 4] {
        let size = if size > u32::MAX as u64 { u32::MAX } else { size as u32 };
        let (records, check) = match size.checked_sub(self.element_bytes) {
            None => (0, BoundsCheck::Structured),
            // With no stride every index names the first element, so bytes are what is counted.
            Some(_) if stride == 0 => (size, BoundsCheck::Raw),
            Some(rest) => (rest / stride + 1, BoundsCheck::Structured),
        };
        BufferDescriptor::typed(
            generation,
            address,
            stride,
            records,
            Format::F32_UINT,
            Select::IDENTITY,
        )
        .with_oob_select(check)
        .0
    }
}
