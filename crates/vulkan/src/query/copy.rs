//! `vkCmdCopyQueryPoolResults`: a compute shader does for each query what the host does in
//! `vkGetQueryPoolResults`.

use std::sync::Arc;

use ash::vk::{self, QueryResultFlags as Flags};
use parking_lot::Mutex;
use scoria_cmd::{BindPoint, Program};
use scoria_ir::{Access, Builder, Memory, Shader, Space, Stage, Type, Value};
use scoria_pipeline::{PipelineLayout, StateKey};

use super::{
    DATA, Kind, QueryPool, STREAMOUT_SPANS, Span, WRITTEN, occlusion_span, set_bits, statistic_span,
};
use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;

const WORKGROUP: [u32; 3] = [64, 1, 1];

/// The push constants: the address of the first record, that of the first result, and the stride.
type Arguments = [u64; 3];

/// The programs that have been needed so far, by what they were built for.
#[derive(Default)]
pub struct CopyPrograms(Mutex<Vec<(Kind, Flags, Arc<Program>)>>);

impl CopyPrograms {
    fn get(&self, device: &Device, kind: Kind, flags: Flags) -> Result<Arc<Program>> {
        let mut programs = self.0.lock();
        if let Some((.., program)) =
            programs.iter().find(|entry| (entry.0, entry.1) == (kind, flags))
        {
            return Ok(program.clone());
        }
        let layout =
            PipelineLayout { sets: Vec::new(), push_constant_bytes: size_of::<Arguments>() as u32 };
        let state = StateKey { layout, ..StateKey::default() };
        let pipeline =
            device.compiler.compile_ir(vec![shader(kind, flags)], &state, device.capture())?;
        let program = device.load_program(&pipeline)?;
        programs.push((kind, flags, program.clone()));
        Ok(program)
    }
}

fn shader(kind: Kind, flags: Flags) -> Shader {
    let mut builder = Builder::new();
    let b = &mut builder;
    let dwords = b.push_constants(0, size_of::<Arguments>() as u32 / 4);
    let arguments = b.regroup(&dwords, Type::B64);
    let index = b.global_invocation_id(WORKGROUP, 0);
    let index = b.resize_unsigned(Type::B64, index);
    let record_bytes = b.u64(kind.record_bytes());
    let [record, output] =
        [(arguments[0], record_bytes), (arguments[1], arguments[2])].map(|(first, stride)| {
            let offset = b.imul(index, stride);
            b.iadd(first, offset)
        });

    let memory = Memory { access: Access::COHERENT, ..Memory::new(Space::Global) };
    let read = |b: &mut Builder, offset| {
        let address = b.iadd_imm(record, offset);
        b.load(Type::B64, memory, Value::NONE, address)
    };
    let ty = if flags.contains(Flags::TYPE_64) { Type::B64 } else { Type::B32 };
    let write = |b: &mut Builder, slot: usize, value| {
        let (address, value) =
            (b.iadd_imm(output, slot as u64 * u64::from(ty.bytes())), b.resize_unsigned(ty, value));
        b.store(Memory::new(Space::Global), Value::NONE, address, value);
    };
    let change = |b: &mut Builder, span: Span| {
        let [begin, end] = span.map(|offset| read(b, offset));
        b.isub(end, begin)
    };

    let (zero, written) = (b.u64(0), b.u64(WRITTEN));
    let ended = read(b, 0);
    let available = kind.late_offsets().fold(b.ine(ended, zero), |available, offset| {
        let count = read(b, offset);
        let is_written = b.uge(count, written);
        b.and(available, is_written)
    });
    let count = match kind {
        Kind::Statistics { selected } => selected.as_raw().count_ones() as usize,
        Kind::Streamout => STREAMOUT_SPANS.len(),
        _ => 1,
    };
    // Reading the counters only after the test orders the loads.
    b.begin_if(available);
    let results = match kind {
        Kind::Occlusion { backends } => vec![set_bits(backends).fold(zero, |sum, backend| {
            let samples = change(b, occlusion_span(backend));
            b.iadd(sum, samples)
        })],
        Kind::Statistics { selected } => {
            set_bits(selected.as_raw()).map(|bit| change(b, statistic_span(bit))).collect()
        }
        Kind::Streamout => STREAMOUT_SPANS.map(|span| change(b, span)).to_vec(),
        Kind::Timestamp => vec![read(b, DATA)],
    };
    results.into_iter().enumerate().for_each(|(slot, value)| write(b, slot, value));
    b.begin_else();
    if flags.contains(Flags::PARTIAL) {
        (0..count).for_each(|slot| write(b, slot, zero));
    }
    b.end_if();
    if flags.contains(Flags::WITH_AVAILABILITY) {
        let available = b.bool_to_int(ty, available);
        write(b, count, available);
    }
    Shader { workgroup_size: WORKGROUP, ..Shader::new(Stage::Compute, builder.finish()) }
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
pub fn copy_results(
    buffer: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
    target: &Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let program =
        match buffer.device.query_programs.get(&buffer.device, pool.kind, flags & !Flags::WAIT) {
            Ok(program) => program,
            Err(error) => return buffer.fail(error),
        };
    let recorder = &mut buffer.recorder;
    if flags.contains(Flags::WAIT) {
        for record in (first..first + count).map(|query| pool.va(query)) {
            recorder.wait_for(record, 1);
            pool.kind
                .late_offsets()
                .for_each(|late| recorder.wait_for(record + late + 4, (WRITTEN >> 32) as u32));
        }
    }
    let saved = recorder.save();
    let arguments: Arguments = [pool.va(first), target.va + offset, stride];
    recorder.bind_program(BindPoint::Compute, &program);
    recorder.push_constants(0, bytemuck::bytes_of(&arguments));
    recorder.dispatch_threads([count, 1, 1]);
    recorder.restore(saved);
}
