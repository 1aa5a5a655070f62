//! How a memory instruction goes through the caches, as the hazard tracker needs to know it.

use scoria_isa::{Cache, Fields, Format, Opcode, Operation};
use scoria_sim_mem::hazard::{Caches, Source, Verb};

use crate::Wave;
use crate::execute::Execution;
use crate::program::Line;

impl Execution<'_> {
    /// Who makes the accesses of the instruction that is about to run, if they are tracked.
    pub(crate) fn source(&self, line: &Line, wave: &mut Wave) -> Option<Source> {
        let opcode = line.instruction.opcode;
        let (innermost, Cache { glc, dlc, slc }) = match line.instruction.fields {
            // Each wave has scratch memory of its own.
            Fields::Flat(_) if opcode.format() == Format::Scratch => return None,
            Fields::Smem(fields) => (Caches::GLK, fields.cache),
            Fields::Buffer(fields) => (Caches::GLV, fields.cache),
            Fields::Flat(fields) => (Caches::GLV, fields.cache),
            Fields::Image(fields) => (Caches::GLV, fields.cache),
            _ => return None,
        };
        wave.invalidated |= match opcode {
            Opcode::SDcacheInv => Caches::GLK,
            Opcode::BufferGl0Inv => Caches::GLV,
            Opcode::SGl1Inv | Opcode::BufferGl1Inv => Caches::GL1,
            _ => Caches::empty(),
        };
        let verb = match opcode.info().operation {
            Operation::Store(_) => Verb::Write,
            Operation::Atomic(_) => Verb::Atomic,
            _ => Verb::Read,
        };
        // Stream output and rings are written with these bits, and no pixel shader reads them.
        if verb == Verb::Write && !glc && !slc && wave.registers.active != 0 {
            wave.outstanding.store = Some(line.va);
        }
        let mut caches = Caches::empty();
        caches.set(innermost, verb == Verb::Read && !glc);
        caches.set(Caches::GL1, verb == Verb::Read && !dlc);
        Some(Source {
            unit: self.launch.kind.unit(),
            verb,
            caches: caches - wave.invalidated,
            is_coherent: glc || verb == Verb::Atomic,
            instruction: Some(line.va),
        })
    }
}
