//! Finds the dwords of each scalar load that the program never reads.
//!
//! Compilers round a scalar load up to a power of two and merge loads across gaps. What they fetch
//! that way may belong to another writer, and is no hazard.

use scoria_isa::{Format, Opcode};

use crate::Program;
use crate::footprint::Footprint;
use crate::program::Ending;

/// Sets `used_dwords` in each line that is a scalar load.
pub(crate) fn find_unused_dwords(program: &mut Program) {
    let wave = program.wave_size();
    let footprints: Vec<_> =
        program.lines.iter().map(|line| Footprint::of(&line.instruction, wave)).collect();
    let mut live_in = vec![0u128; program.segments.len() + 1];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, segment) in program.segments.iter().enumerate().rev() {
            let mut live = live_in[index + 1];
            if let Ending::Branch(target) = segment.ending {
                live |= live_in[target as usize];
            }
            for number in segment.lines.clone().rev() {
                let (line, footprint) =
                    (&mut program.lines[number as usize], &footprints[number as usize]);
                match line.instruction.opcode {
                    Opcode::SEndpgm => live = 0,
                    Opcode::SSetpcB64 | Opcode::SSwappcB64 | Opcode::SCallB64 => live = u128::MAX,
                    opcode if opcode.format() == Format::Smem => {
                        let first = line.instruction.dst[0].sgpr_index();
                        line.used_dwords = first.map_or(0, |first| (live >> first) as u16);
                    }
                    _ => {}
                }
                live = live & !footprint.writes.scalars() | footprint.reads.scalars();
            }
            has_changed |= live != std::mem::replace(&mut live_in[index], live);
        }
    }
}
