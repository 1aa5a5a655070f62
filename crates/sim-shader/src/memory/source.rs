//! How a memory instruction goes through the caches, as the inspector needs to know it.

use scoria_hw::descriptor::BufferDescriptor;
use scoria_isa::{AtomicOp, Cache, Fields, Format, Instruction, Opcode, Operation};
use scoria_sim_events::{Caches, Section, Source, Verb};

use crate::execute::Execution;
use crate::program::Line;
use crate::stores::Store;
use crate::{Kind, Wave};

impl Execution<'_> {
    /// Who makes the accesses of the instruction that is about to run, if they are tracked.
    pub(crate) fn source(&self, line: &Line, wave: &mut Wave) -> Option<Source> {
        let opcode = line.instruction.opcode;
        let (verb, accumulates) = match opcode.info().operation {
            Operation::Store(_) => (Verb::Write, false),
            Operation::Atomic(op) => {
                (Verb::Atomic, matches!(op, AtomicOp::Add | AtomicOp::Sub | AtomicOp::AddFloat))
            }
            _ => (Verb::Read, false),
        };
        let plain = Source {
            accumulates,
            section: wave.interlock.map_or(Section::Outside, |it| it.section),
            instruction: Some(line.va),
            ..Source::new(self.launch.kind.unit(), verb)
        };
        let (innermost, Cache { glc, dlc, slc }) = match line.instruction.fields {
            // Each wave has scratch memory of its own.
            Fields::Flat(_) if opcode.format() == Format::Scratch => {
                if line.instruction.dst[0].is_none() {
                    wave.stores.issue(Store::Scratch, wave.registers.active, line.va);
                }
                return None;
            }
            Fields::Smem(fields) => (Caches::GLK, fields.cache),
            Fields::Buffer(fields) => (Caches::GLV, fields.cache),
            Fields::Flat(fields) => (Caches::GLV, fields.cache),
            Fields::Image(fields) => (Caches::GLV, fields.cache),
            Fields::Ds(_) => return Some(plain),
            _ => return (opcode == Opcode::STtracedataImm).then_some(plain),
        };
        let invalidated = match opcode {
            Opcode::SDcacheInv => Caches::GLK,
            Opcode::BufferGl0Inv => Caches::GLV,
            Opcode::SGl1Inv | Opcode::BufferGl1Inv => Caches::GL1,
            _ => Caches::empty(),
        };
        wave.invalidated |= invalidated;
        // No counter counts an invalidation (LLVM's `SIInsertWaitcnts`).
        let is_counted = opcode.format().is_vector_memory() && invalidated.is_empty();
        if is_counted && line.instruction.dst[0].is_none() {
            // Stream output and rings are written with these bits, and no pixel shader reads them.
            let kind = match line.instruction.fields {
                Fields::Buffer(_)
                    if verb == Verb::Write && self.is_attribute_store(&line.instruction, wave) =>
                {
                    Store::Attribute
                }
                _ if verb == Verb::Write && !glc && !slc => Store::Plain,
                _ => Store::Other,
            };
            wave.stores.issue(kind, wave.registers.active, line.va);
        }
        let is_device_scope = self.cores.isa.features().glc_is_device_scope;
        // Where no bit marks the stores that others are to see, they are known by what follows them, and
        // those to the tessellation rings by their stage.
        let is_shared_store = is_device_scope
            && verb == Verb::Write
            && (line.is_released || self.launch.kind == Kind::Hull);
        let mut caches = Caches::empty();
        caches.set(innermost, verb == Verb::Read && !glc);
        caches.set(Caches::GL1, verb == Verb::Read && !if is_device_scope { glc } else { dlc });
        Some(Source {
            caches: caches - wave.invalidated,
            is_coherent: glc || verb == Verb::Atomic || is_shared_store,
            ..plain
        })
    }

    /// The attribute ring is the only buffer that such a stage reaches through a swizzled descriptor.
    fn is_attribute_store(&self, store: &Instruction, wave: &Wave) -> bool {
        let generation = self.cores.card.generation();
        self.launch.kind == Kind::Ngg
            && generation.features().attribute_ring
            && BufferDescriptor(wave.registers.scalars_at(store.src[2])).swizzle_enable(generation)
                > 1
    }
}
