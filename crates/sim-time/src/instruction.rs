//! What each instruction costs a wave and its SIMD.
//!
//! The latencies are those of LLVM's `SISchedule.td`, and a test compares them with `llvm-mca`. The
//! rates, and which instructions take a wave64 in one pass, are those of ACO's `aco_statistics.cpp`.

use scoria_isa::{
    Fields, Flags, Footprint, Format, Instruction, Isa, Message, Opcode, Operation, RegisterSet,
    Type, WaitCounts, WaveSize,
};
use smallvec::SmallVec;

use crate::constants::{EXPORT_LATENCY, LDS_LATENCY, SCALAR_LATENCY};
use crate::memory::{Port, Route};

/// The scalar registers, then the vector ones, then SCC.
pub const REGISTERS: usize = 128 + 256 + 1;
const SCC: u16 = REGISTERS as u16 - 1;

/// What a wave counts its operations in flight on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Load,
    Store,
    /// LDS and scalar memory.
    Local,
    Export,
}

impl Counter {
    pub const COUNT: usize = 4;
}

/// The way through the texture unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Plain,
    Filter,
    /// As long as the filter's. AMD gives the ray accelerator four boxes or one triangle in a cycle, which
    /// is a node of 64 bytes, so GL0's rate bounds it as it does a plain load.
    Ray,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Scalar,
    /// The cycles for 32 lanes, in the vector unit and in the transcendental one.
    Vector {
        cycles: [u32; 2],
        is_one_pass: bool,
    },
    /// The bytes that each lane moves.
    Lds(u32),
    Export(u32),
    Memory(Path),
    /// The wave waits for all that is in flight, since its registers are not free until then.
    End,
    /// It gives its registers up without that.
    Release,
    /// It takes no unit.
    Control,
}

#[derive(Clone)]
pub struct Cost {
    pub address: u64,
    pub next_address: u64,
    pub class: Class,
    /// For one that has a counter, the least that it takes.
    pub latency: u32,
    pub counter: Option<Counter>,
    /// For each counter, how many operations may still be in flight when it starts.
    pub waits: Option<[u8; Counter::COUNT]>,
    pub route: Route,
    pub reads: SmallVec<[u16; 8]>,
    pub writes: SmallVec<[u16; 4]>,
}

impl Cost {
    pub fn of(isa: Isa, address: u64, instruction: &Instruction, wave: WaveSize) -> Cost {
        let (class, latency, counter) = classify(isa, instruction, wave);
        let (footprint, opcode) = (Footprint::of(instruction, wave), instruction.opcode);
        let (mut reads, mut writes) =
            (numbers(&footprint.inputs(instruction)), numbers(&footprint.writes));
        reads.extend(opcode.has(Flags::READS_SCC).then_some(SCC));
        writes.extend(opcode.has(Flags::WRITES_SCC).then_some(SCC));
        Cost {
            address,
            next_address: address + 4 * u64::from(instruction.size_dwords(isa)),
            class,
            latency,
            counter,
            waits: waits(isa, instruction),
            route: route(isa, instruction),
            reads,
            // The counter tells when a load's result is there.
            writes: if counter.is_some() { SmallVec::new() } else { writes.into_iter().collect() },
        }
    }
}

fn numbers(set: &RegisterSet) -> SmallVec<[u16; 8]> {
    let scalars = (0..128).filter(|index| set.scalars() >> index & 1 != 0);
    scalars.chain(set.vgprs().iter().map(|index| 128 + index as u16)).collect()
}

fn classify(isa: Isa, instruction: &Instruction, wave: WaveSize) -> (Class, u32, Option<Counter>) {
    let (opcode, format) = (instruction.opcode, instruction.opcode.format());
    let returns = !instruction.dst[0].is_none();
    match instruction.fields {
        Fields::Export(export) => {
            let dwords = (0..4).filter(|&slot| export.reads(slot)).count() as u32;
            (Class::Export(4 * dwords), EXPORT_LATENCY, Some(Counter::Export))
        }
        Fields::Ds(_) => {
            let stored = instruction.src_dwords(1, wave) + instruction.src_dwords(2, wave);
            let dwords = instruction.dst_dwords(0, wave).max(stored).max(1);
            (Class::Lds(4 * dwords), LDS_LATENCY, Some(Counter::Local))
        }
        // Each quad loads three dwords.
        Fields::Ldsdir(_) => (Class::Lds(3), LDS_LATENCY, Some(Counter::Export)),
        Fields::Smem(_) => (Class::Scalar, SCALAR_LATENCY, returns.then_some(Counter::Local)),
        _ if format.is_vector_memory() && instruction.src.iter().any(|it| !it.is_none()) => {
            let counter = if returns { Counter::Load } else { Counter::Store };
            let path = match opcode.info().operation {
                Operation::Intersect(_) => Path::Ray,
                _ if format == Format::Mimg => Path::Filter,
                _ => Path::Plain,
            };
            (Class::Memory(path), 0, Some(counter))
        }
        _ if format.is_vector_alu() => {
            let (cycles, latency) = vector_rate(isa, opcode);
            (Class::Vector { cycles, is_one_pass: is_one_pass(isa, instruction) }, latency, None)
        }
        _ if opcode == Opcode::SEndpgm => (Class::End, 0, None),
        _ if opcode == Opcode::SSendmsg
            && Message::from_immediate(isa, instruction.immediate())
                == Some(Message::FreeVgprs) =>
        {
            (Class::Release, 0, None)
        }
        _ if format == Format::Sopp || waits(isa, instruction).is_some() => {
            (Class::Control, 0, None)
        }
        _ => {
            let is_float = types(opcode).any(Type::is_float);
            (Class::Scalar, if is_float { 4 } else { 2 }, None)
        }
    }
}

fn types(opcode: Opcode) -> impl Iterator<Item = Type> {
    let info = opcode.info();
    info.dst.into_iter().chain(info.src)
}

/// The cycles in the vector and in the transcendental unit, and the latency.
fn vector_rate(isa: Isa, opcode: Opcode) -> ([u32; 2], u32) {
    use Opcode::*;
    let double = isa.features().double_cycles;
    match opcode {
        _ if opcode.is_matrix_product() => ([32, 0], 36),
        VRcpF64 | VRsqF64 | VSqrtF64 => ([double; 2], double + 8),
        _ if types(opcode).any(|it| it == Type::F64) => ([double; 2], double + 6),
        _ if opcode.has(Flags::TRANSCENDENTAL) => ([1, 4], 10),
        VMulLoU32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32 | VMqsadU32U8 => ([4, 4], 8),
        _ if types(opcode).any(Type::is_64_bit) => ([2, 2], 6),
        _ => ([1, 0], 5),
    }
}

/// Whether a wave64 takes no longer than a wave32: in a matrix product, or where two vector units take a half each.
fn is_one_pass(isa: Isa, instruction: &Instruction) -> bool {
    use Opcode::*;
    instruction.opcode.is_matrix_product()
        || isa.features().dual_issue
            && matches!(instruction.fields, Fields::None | Fields::Vop3(_))
            && matches!(
                instruction.opcode,
                VFmaF32
                    | VFmacF32
                    | VFmaakF32
                    | VFmamkF32
                    | VMulF32
                    | VMulLegacyF32
                    | VAddF32
                    | VSubF32
                    | VSubrevF32
                    | VMaxF32
                    | VMinF32
                    | VMovB32
                    | VCndmaskB32
                    | VFmaF16
                    | VFmacF16
                    | VMulF16
                    | VAddF16
                    | VSubF16
                    | VSubrevF16
                    | VMaxF16
                    | VMinF16
            )
}

fn waits(isa: Isa, instruction: &Instruction) -> Option<[u8; Counter::COUNT]> {
    if instruction.opcode == Opcode::SWaitcntVscnt {
        return Some([u8::MAX, instruction.immediate() as u8, u8::MAX, u8::MAX]);
    }
    WaitCounts::of(isa, instruction).map(|counts| [counts.vm, u8::MAX, counts.lgkm, counts.exp])
}

fn route(isa: Isa, instruction: &Instruction) -> Route {
    let (port, cache) = match instruction.fields {
        Fields::Smem(fields) => (Port::Scalar, fields.cache),
        Fields::Buffer(fields) => (Port::Vector, fields.cache),
        Fields::Flat(fields) => (Port::Vector, fields.cache),
        Fields::Image(fields) => (Port::Vector, fields.cache),
        _ => return Route::DIRECT,
    };
    let skips_l1 = if isa.features().glc_is_device_scope { cache.glc } else { cache.dlc };
    Route { port: (!cache.glc).then_some(port), uses_l1: !skips_l1, unit: 0 }
}
