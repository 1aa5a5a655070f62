//! What is bound for shaders to use, and how it reaches their user-data registers.

use std::sync::Arc;

use scoria_hw::regs::{COMPUTE_TMPRING_SIZE, Space};
use scoria_pipeline::{MAX_PUSH_CONSTANT_BYTES, MAX_SETS, UserData};

use crate::gpu::Scratch;
use crate::stream::Emit;
use crate::{Counters, Program, Recorder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindPoint {
    Graphics,
    Compute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VertexBuffer {
    pub va: u64,
    pub size: u64,
}

pub(crate) type PushConstants = [u32; MAX_PUSH_CONSTANT_BYTES as usize / 4];

bitflags::bitflags! {
    /// The things that user data is made from.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Inputs: u8 {
        /// What changes only with the program.
        const PROGRAM = 1;
        const SETS = 1 << 1;
        const PUSH_CONSTANTS = 1 << 2;
        const VERTEX_BUFFERS = 1 << 3;
        const GRAPHICS_STATE = 1 << 4;
    }
}

impl Inputs {
    /// `None` for a parameter of the draw or dispatch itself.
    pub fn of(value: UserData) -> Option<Inputs> {
        use UserData::*;
        Some(match value {
            BaseVertex | BaseInstance | DrawId | ViewIndex | WorkgroupCount(_) => return None,
            ScratchLo | ScratchHi | SpillTable | TessFactorRing | TessOffchipRing
            | GeometryRing => Inputs::PROGRAM,
            Set(_) | DynamicBuffers(_) => Inputs::SETS,
            PushConstants | PushConstant(_) => Inputs::PUSH_CONSTANTS,
            VertexBuffers => Inputs::VERTEX_BUFFERS,
            SampleCount | StreamoutBuffers | GeometryCounter => Inputs::GRAPHICS_STATE,
        })
    }
}

/// The state of one bind point. Addresses are in the 32-bit window.
#[derive(Clone, Default)]
pub(crate) struct Bindings {
    pub program: Option<Arc<Program>>,
    pub sets: [u32; MAX_SETS],
    pub dynamic_buffers: [u32; MAX_SETS],
    pub dirty: Inputs,
    scratch: Scratch,
}

impl Recorder {
    pub fn bind_program(&mut self, point: BindPoint, program: &Arc<Program>) {
        let bindings = &mut self.bindings[point as usize];
        if !bindings.program.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, program)) {
            bindings.program = Some(program.clone());
            bindings.dirty = Inputs::all();
        }
    }

    /// Binds the descriptors at `va`, which is in the 32-bit window.
    pub fn bind_set(&mut self, point: BindPoint, set: usize, va: u64) {
        let bindings = &mut self.bindings[point as usize];
        bindings.sets[set] = va as u32;
        bindings.dirty |= Inputs::SETS;
    }

    /// Binds the descriptors of a set's dynamic buffers.
    pub fn bind_dynamic_buffers(
        &mut self,
        point: BindPoint,
        set: usize,
        descriptors: impl ExactSizeIterator<Item = [u32; 4]>,
    ) {
        let (va, table) = self.stream.upload(4 * descriptors.len());
        table.as_chunks_mut().0.iter_mut().zip(descriptors).for_each(|(to, from)| *to = from);
        let bindings = &mut self.bindings[point as usize];
        bindings.dynamic_buffers[set] = va as u32;
        bindings.dirty |= Inputs::SETS;
    }

    /// Push constants are shared by both bind points.
    pub fn push_constants(&mut self, offset: usize, bytes: &[u8]) {
        bytemuck::cast_slice_mut(&mut self.push_constants)[offset..][..bytes.len()]
            .copy_from_slice(bytes);
        self.push_constants_va = None;
        self.bindings.iter_mut().for_each(|bindings| bindings.dirty |= Inputs::PUSH_CONSTANTS);
    }

    pub fn bind_vertex_buffer(&mut self, binding: usize, buffer: VertexBuffer) {
        self.vertex_buffers[binding] = buffer;
        self.bindings[BindPoint::Graphics as usize].dirty |= Inputs::VERTEX_BUFFERS;
    }

    /// Writes the registers of the bound program, and its user data, as far as they changed.
    pub(crate) fn emit_bindings(&mut self, point: BindPoint, program: &Program) {
        let dirty = std::mem::take(&mut self.bindings[point as usize].dirty);
        if dirty.contains(Inputs::PROGRAM) {
            self.stream.emit(&program.other_packets);
            self.emit_scratch(point, program);
        }
        if !dirty.intersects(program.inputs) {
            return;
        }
        for run in program.user_data.iter().filter(|run| run.inputs.intersects(dirty)) {
            // Values may need uploads, which cannot go in the middle of a packet.
            let mut values = [0; 32];
            for (to, &value) in values.iter_mut().zip(&run.values) {
                *to = match value {
                    UserData::SpillTable => self.upload_spill_table(point, program, &run.spilled),
                    _ => self.user_data(point, program, value),
                };
            }
            let values = &values[..run.values.len()];
            self.stream.registers(Space::Sh, run.register, values.len()).copy_from_slice(values);
        }
    }

    fn emit_scratch(&mut self, point: BindPoint, program: &Program) {
        if program.scratch_bytes_per_wave == 0 {
            return;
        }
        match self.gpu.scratch(self.family, point, program.scratch_bytes_per_wave) {
            Ok(scratch) => {
                self.bindings[point as usize].scratch = scratch;
                match point {
                    BindPoint::Graphics => self.stream.set(scratch.size),
                    BindPoint::Compute => self.stream.set(COMPUTE_TMPRING_SIZE(scratch.size.0)),
                }
            }
            Err(error) => self.stream.fail(error),
        }
    }

    fn upload_spill_table(
        &mut self,
        point: BindPoint,
        program: &Program,
        values: &[UserData],
    ) -> u32 {
        let table: smallvec::SmallVec<[u32; 4 * MAX_SETS]> =
            values.iter().map(|&value| self.user_data(point, program, value)).collect();
        self.upload(&table) as u32
    }

    fn user_data(&mut self, point: BindPoint, program: &Program, value: UserData) -> u32 {
        let bindings = &self.bindings[point as usize];
        let tess_rings = || self.gpu.tess_rings.get().expect("the program made the rings");
        match value {
            UserData::Set(set) => bindings.sets[usize::from(set)],
            UserData::DynamicBuffers(set) => bindings.dynamic_buffers[usize::from(set)],
            UserData::PushConstant(index) => self.push_constants[usize::from(index)],
            UserData::PushConstants => *self.push_constants_va.get_or_insert_with(|| {
                let (va, copy) = self.stream.upload(self.push_constants.len());
                copy.copy_from_slice(&self.push_constants);
                va as u32
            }),
            UserData::VertexBuffers => self.upload_vertex_buffers(program),
            UserData::ScratchLo => bindings.scratch.va as u32,
            UserData::ScratchHi => (bindings.scratch.va >> 32) as u32,
            UserData::TessFactorRing => tess_rings().factor_va() as u32,
            UserData::TessOffchipRing => tess_rings().offchip_va() as u32,
            UserData::GeometryRing => tess_rings().geometry_va() as u32,
            UserData::GeometryCounter if self.counters.contains(Counters::STATISTICS) => {
                self.geometry_counter() as u32
            }
            UserData::GeometryCounter => 0,
            UserData::StreamoutBuffers => {
                self.upload(self.streamout.descriptors().as_flattened()) as u32
            }
            UserData::SampleCount => self.state.samples,
            _ => unreachable!("{value:?} is written by the draw or dispatch"),
        }
    }

    fn upload_vertex_buffers(&mut self, program: &Program) -> u32 {
        let (va, table) = self.stream.upload(4 * program.vertex_buffers.len());
        for (descriptor, slot) in table.as_chunks_mut().0.iter_mut().zip(&program.vertex_buffers) {
            let VertexBuffer { va, size } = self.vertex_buffers[slot.binding as usize];
            *descriptor =
                slot.descriptor(va, size, self.state.vertex_strides[slot.binding as usize].into());
        }
        va as u32
    }
}
