//! What is bound for shaders to use, and how it reaches their user-data registers.

use std::sync::Arc;

use scoria_binary::{HwStage, UserData};

use crate::graphics::output_primitive;
use crate::rings::Scratch;
use crate::stream::Emit;
pub(crate) use crate::user_data::Inputs;
use crate::user_data::{Derived, PUSH_DWORDS, dynamic_buffers_slot, set_slot};
use crate::{Counters, Program, Recorder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindPoint {
    Graphics,
    Compute,
    Rays,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VertexBuffer {
    pub va: u64,
    pub size: u64,
}

/// The state of one bind point.
#[derive(Clone, Default)]
pub(crate) struct Bindings {
    pub program: Option<Arc<Program>>,
    pub dirty: Inputs,
    pub scratch: Scratch,
}

impl Bindings {
    /// Undoes a `take` of the program. Plain assignment would check for an old one to drop.
    #[inline(always)]
    pub fn put_back(&mut self, program: Arc<Program>) {
        std::mem::forget(self.program.replace(program));
    }
}

impl Recorder {
    #[inline]
    pub fn bind_program(&mut self, point: BindPoint, program: &Arc<Program>) {
        let bindings = &mut self.bindings[point as usize];
        if !bindings.program.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, program)) {
            bindings.program = Some(program.clone());
            bindings.dirty = Inputs::all();
        }
    }

    /// Binds the descriptors at `va`, which is in the 32-bit window.
    #[inline]
    pub fn bind_set(&mut self, point: BindPoint, set: usize, va: u64) {
        self.user_data[set_slot(point, set)] = va as u32;
        self.bindings[point as usize].dirty |= Inputs::SETS;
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
        self.user_data[dynamic_buffers_slot(point, set)] = va as u32;
        self.bindings[point as usize].dirty |= Inputs::SETS;
    }

    /// Push constants are shared by all bind points.
    #[inline]
    pub fn push_constants(&mut self, offset: usize, bytes: &[u8]) {
        bytemuck::cast_slice_mut(&mut self.user_data[..PUSH_DWORDS])[offset..][..bytes.len()]
            .copy_from_slice(bytes);
        self.push_constants_va = None;
        self.bindings.iter_mut().for_each(|bindings| bindings.dirty |= Inputs::PUSH_CONSTANTS);
    }

    #[inline]
    pub fn bind_vertex_buffer(&mut self, binding: usize, buffer: VertexBuffer) {
        self.vertex_buffers[binding] = buffer;
        self.bindings[BindPoint::Graphics as usize].dirty |= Inputs::VERTEX_BUFFERS;
    }

    /// Finds out whether the address or the stride of a binding is no multiple of four. That matters
    /// only to an API that lets attributes be unaligned.
    #[inline]
    pub fn note_alignment(&mut self, binding: usize) {
        let bits = self.vertex_buffers[binding].va | u64::from(self.state.vertex_strides[binding]);
        let others = self.state.unaligned_bindings & !(1 << binding);
        self.state.set_unaligned_bindings(others | u32::from(!bits.is_multiple_of(4)) << binding);
    }

    /// Writes the registers of the bound program, and its user data, as far as they changed.
    #[inline(always)]
    pub(crate) fn emit_bindings(&mut self, point: BindPoint, program: &Program) {
        let dirty = std::mem::take(&mut self.bindings[point as usize].dirty);
        if dirty.intersects(program.user_data.inputs | Inputs::PROGRAM) {
            self.emit_changed_bindings(point, program, dirty);
        }
    }

    #[inline(never)]
    pub(crate) fn emit_changed_bindings(
        &mut self,
        point: BindPoint,
        program: &Program,
        dirty: Inputs,
    ) {
        if dirty.contains(Inputs::PROGRAM) {
            for &code in program.prefetched.iter().flatten() {
                self.emitted.prefetched.fetch(&mut self.stream, code);
            }
            self.stream.emit(&program.other_packets);
            if program.scratch_bytes_per_wave > 0 {
                self.emit_scratch(point, program.stage, program.scratch_bytes_per_wave);
            }
        }
        let plan = &program.user_data;
        for derived in plan.derived.iter().filter(|derived| derived.inputs.intersects(dirty)) {
            self.user_data[usize::from(derived.slot)] = self.derive(point, program, derived);
        }
        for run in plan.runs.iter().filter(|run| run.inputs.intersects(dirty)) {
            let [header, offset] = run.header;
            match self.user_data[run.slots()] {
                [value] => self.stream.emit(&[header, offset, value]),
                ref values => {
                    let (start, rest) = self.stream.space(2 + values.len()).split_at_mut(2);
                    start.copy_from_slice(&run.header);
                    rest.copy_from_slice(values);
                }
            }
        }
    }

    #[inline(never)]
    pub(crate) fn emit_scratch(&mut self, point: BindPoint, stage: HwStage, wave_bytes: u32) {
        match self.gpu.scratch(self.family, stage, wave_bytes) {
            Ok(scratch) => {
                self.bindings[point as usize].scratch = scratch;
                self.stream.uses_scratch = true;
                scratch.emit(&mut self.stream, stage);
            }
            Err(error) => self.stream.fail(error),
        }
    }

    #[inline(never)]
    fn derive(&mut self, point: BindPoint, program: &Program, derived: &Derived) -> u32 {
        let bindings = &self.bindings[point as usize];
        let tess_rings = || self.gpu.rings.tessellation.get().expect("the program made the rings");
        match derived.value {
            UserData::PushConstants => self.push_constant_copy(),
            UserData::SpillTable => {
                let slots = derived.spilled.as_deref().unwrap_or_default();
                let (va, table) = self.stream.upload(slots.len());
                for (value, &slot) in table.iter_mut().zip(slots) {
                    *value = self.user_data[usize::from(slot)];
                }
                va as u32
            }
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
            UserData::StreamoutBuffers => self.upload_streamout_table(program) as u32,
            UserData::CullingTable => self.culling_table(program),
            UserData::SampleLocations => self.upload(&self.state.sample_table()) as u32,
            UserData::PrimitiveCorners => output_primitive(&self.state, program).corners(),
            UserData::SmoothingWeight => self.state.smoothing_weight(program).to_bits(),
            UserData::ProvokingLast => self.state.provoking_last.into(),
            UserData::PatchVertices => self.state.patch_control_points,
            UserData::TaskRings => self.gpu.task_rings().map_or(0, |rings| rings.va() as u32),
            UserData::MeshOutputRing => self.gpu.mesh_output_ring().map_or(0, |va| va as u32),
            UserData::MeshCounters
                if self.counters.intersects(Counters::STATISTICS | Counters::MESH_PRIMITIVES) =>
            {
                self.mesh_counters() as u32
            }
            UserData::MeshCounters => 0,
            value => unreachable!("{value:?} is not derived"),
        }
    }

    pub(crate) fn push_constant_copy(&mut self) -> u32 {
        *self.push_constants_va.get_or_insert_with(|| {
            let (va, copy) = self.stream.upload(PUSH_DWORDS);
            copy.copy_from_slice(&self.user_data[..PUSH_DWORDS]);
            va as u32
        })
    }

    fn upload_vertex_buffers(&mut self, program: &Program) -> u32 {
        let generation = self.stream.generation();
        let (va, table) = self.stream.upload(4 * program.vertex_buffers.len());
        for (descriptor, slot) in table.as_chunks_mut().0.iter_mut().zip(&program.vertex_buffers) {
            let VertexBuffer { va, size } = self.vertex_buffers[slot.binding as usize];
            *descriptor = slot.descriptor(
                generation,
                va,
                size,
                self.state.vertex_strides[slot.binding as usize].into(),
            );
        }
        va as u32
    }
}
