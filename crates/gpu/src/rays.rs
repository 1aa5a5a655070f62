//! Ray-tracing pipelines: linking programs that are in GPU memory, and launching rays.

use std::sync::Arc;

use scoria_binary::rays::link;
use scoria_binary::{HwStage, Pipeline, UserData};
use scoria_compiler::rays::{
    Directory, RayClass, ShaderTables, USER_DATA, WAVE_SIZE, spilled_user_data,
};
use scoria_hw::pm4::DispatchDirect;
use scoria_hw::regs::*;
use scoria_winsys::Error;

use crate::dispatch::initiator;
use crate::launch_registers::workgroup_registers;
use crate::prefetch::CodeRange;
use crate::stream::Emit;
use crate::user_data::{Inputs, Table, dynamic_buffers_slot, set_slot};
use crate::{BindPoint, Block, Flush, Gpu, Piece, Program, Recorder};

/// The most stack that a lane can have. It is what the registers for scratch memory can count in every generation.
pub const MAX_STACK_BYTES: u32 = (8191 << 10) / WAVE_SIZE.lanes();
/// Neighbours in two dimensions meet more of the same nodes than those in a row.
const TILE: [u32; 3] = [8, 4, 1];
const ROW: [u32; 3] = [WAVE_SIZE.lanes(), 1, 1];
/// A large pipeline has many shaders that a launch never runs, so only the first few are fetched ahead.
const MAX_PREFETCHED: usize = 8;

/// A linked pipeline. Its shaders and traversals must outlive it.
pub struct RayProgram {
    launcher: Arc<Program>,
    prefetched: Vec<CodeRange>,
    /// What a traversal puts on the stack, which is no part of any shader's share.
    traversal_bytes: u32,
    _aliases: Option<Block>,
}

/// How many rays there are along each axis.
#[derive(Clone, Copy)]
pub enum RayCount {
    Direct([u32; 3]),
    /// The address of three dwords.
    Indirect(u64),
}

#[derive(Clone, Copy)]
pub enum RayTables {
    Direct(ShaderTables),
    /// The address of the same.
    Indirect(u64),
}

impl Piece {
    /// The lower half of the address of a function.
    pub fn function_address(&self) -> u32 {
        self.program.code().va as u32
    }
}

impl RayProgram {
    /// If handles are not addresses, `aliases` has each number that they hold, with the address that it stands for.
    pub fn new(
        gpu: &Gpu,
        launcher: &Pipeline,
        traversals: &[(RayClass, Arc<Piece>)],
        shaders: &[Arc<Piece>],
        aliases: &[(u32, u32)],
    ) -> Result<RayProgram, Error> {
        let mut directory = Directory::default();
        for (class, traversal) in traversals {
            directory.traversals[class.index()] = traversal.function_address();
        }
        let numbers = || aliases.iter().map(|&(number, _)| number);
        let mut table = None;
        if let Some((first, last)) = numbers().min().zip(numbers().max()) {
            let table = table.insert(gpu.shader_heap.allocate(4 * (last - first + 1) as usize)?);
            for &(number, address) in aliases {
                table.dwords_mut()[(number - first) as usize] = address;
            }
            directory.aliases = (table.va() as u32).wrapping_sub(first.wrapping_mul(4)) + 1;
        }
        let functions = || traversals.iter().map(|(_, piece)| piece).chain(shaders);
        let linked = link(launcher, functions().map(|it| &it.pipeline.shaders[0]), &directory);
        let launcher = Program::new(gpu, &linked)?;
        let first_few = functions().take(MAX_PREFETCHED).map(|piece| piece.program.code());
        let frames = traversals.iter().map(|(_, piece)| piece.pipeline.shaders[0].frame_bytes());
        Ok(RayProgram {
            prefetched: [launcher.code()].into_iter().chain(first_few).collect(),
            launcher,
            traversal_bytes: frames.max().unwrap_or(0),
            _aliases: table,
        })
    }

    /// The scratch memory of each lane, given the deepest stack of the application's shaders.
    pub fn stack_bytes(&self, of_shaders: u32) -> u32 {
        of_shaders.saturating_add(self.traversal_bytes).max(1)
    }
}

impl Recorder {
    /// Launches rays with the sets of [`BindPoint::Rays`]. `stack_bytes` is at most [`MAX_STACK_BYTES`].
    pub fn trace_rays(
        &mut self,
        program: &RayProgram,
        stack_bytes: u32,
        tables: RayTables,
        count: RayCount,
    ) {
        let (shape, direct) = match count {
            RayCount::Direct(count) if count.contains(&0) => return,
            RayCount::Direct(count) => (if count[1] == 1 { ROW } else { TILE }, count),
            RayCount::Indirect(_) => (TILE, [0; 3]),
        };
        let extents = self.prepare_rays(program, stack_bytes, tables, direct, shape);
        self.launch_rays(program, count, shape, extents);
    }

    /// Writes all but what each launch of [generated commands](crate::Sequences) has of its own.
    pub(crate) fn prepare_generated_rays(&mut self, program: &RayProgram, stack_bytes: u32) {
        let extents = self.prepare_rays(program, stack_bytes, RayTables::Indirect(0), [0; 3], TILE);
        self.stream.set_from::<COMPUTE_NUM_THREAD_X>(0, &extents);
        self.unsettled |= Flush::WAIT_COMPUTE;
    }

    /// Gives the registers for the extents of a whole workgroup.
    fn prepare_rays(
        &mut self,
        program: &RayProgram,
        stack_bytes: u32,
        tables: RayTables,
        direct: [u32; 3],
        shape: [u32; 3],
    ) -> [u32; 3] {
        self.settle_keys();
        for &code in &program.prefetched {
            self.emitted.prefetched.fetch(&mut self.stream, code);
        }
        self.stream.emit(&program.launcher.other_packets);
        self.emit_scratch(BindPoint::Rays, HwStage::Compute, stack_bytes * WAVE_SIZE.lanes());
        self.emit_ray_user_data(tables, direct, shape);
        // The dispatches of the application share these registers.
        self.bindings[BindPoint::Compute as usize].dirty = Inputs::all();
        let (extents, limits) = workgroup_registers(shape, WAVE_SIZE.lanes());
        self.stream.set(limits);
        self.emit_pending_flush();
        extents
    }

    fn launch_rays(
        &mut self,
        program: &RayProgram,
        count: RayCount,
        shape: [u32; 3],
        extents: [u32; 3],
    ) {
        // Conditional rendering does not apply.
        let condition = self.condition.address.take();
        let initiator = initiator(&program.launcher);
        match count {
            RayCount::Direct(count) => {
                let [x, y, z] = self.emit_partial_groups(count, shape);
                let initiator = initiator.with_partial_tg_en(true);
                self.emit_compute(DispatchDirect { x, y, z, initiator }.encode());
            }
            RayCount::Indirect(address) => {
                self.stream.set_from::<COMPUTE_NUM_THREAD_X>(0, &extents);
                let initiator = initiator.with_use_thread_dimensions(true);
                self.emit_indirect_dispatch(&program.launcher, address, initiator);
            }
        }
        self.condition.address = condition;
        self.unsettled |= Flush::WAIT_COMPUTE;
    }

    fn emit_ray_user_data(&mut self, tables: RayTables, count: [u32; 3], shape: [u32; 3]) {
        let tables = match tables {
            RayTables::Direct(tables) => self.upload(&tables.dwords()),
            RayTables::Indirect(address) => {
                // The application's barrier is only for the command processor.
                self.flush(Flush::INVALIDATE_SCALAR);
                address
            }
        };
        let bound = |table: &Table, value| match value {
            UserData::Set(set) => table[set_slot(BindPoint::Rays, set.into())],
            UserData::DynamicBuffers(set) => {
                table[dynamic_buffers_slot(BindPoint::Rays, set.into())]
            }
            _ => unreachable!("{value:?} is not bound"),
        };
        let (spill_table, room) = self.stream.upload(spilled_user_data().count());
        for (dword, value) in room.iter_mut().zip(spilled_user_data()) {
            *dword = bound(&self.user_data, value);
        }
        let scratch = self.bindings[BindPoint::Rays as usize].scratch.va;
        let values = USER_DATA.map(|value| match value {
            UserData::ScratchLo => scratch as u32,
            UserData::ScratchHi => (scratch >> 32) as u32,
            UserData::WorkgroupCount(axis) => count[usize::from(axis)],
            UserData::WorkgroupSize(axis) => shape[usize::from(axis)],
            UserData::ShaderTablesLo => tables as u32,
            UserData::ShaderTablesHi => (tables >> 32) as u32,
            UserData::PushConstants => self.push_constant_copy(),
            UserData::SpillTable => spill_table as u32,
            _ => bound(&self.user_data, value),
        });
        self.stream.set_from::<COMPUTE_USER_DATA>(0, &values);
    }
}
