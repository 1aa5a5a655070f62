//! The ranges of finished code that come from each site.

use std::ops::Range;

use scoria_ir::Site;
use scoria_isa::{Instruction, Opcode, Operation};

use super::Code;
use crate::backend::mir::Origin;

/// Adjoining instructions of one site.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteRun {
    pub bytes: Range<u32>,
    pub site: Site,
    /// They carry out the site's access, and do nothing else.
    pub is_access: bool,
    /// There is a memory instruction, a branch or a trace among them.
    pub is_watched: bool,
}

/// `starts` has the dword at which each block starts, and `end` is where the last ends.
pub fn find_runs(code: &Code, starts: &[usize], end: usize) -> Vec<SiteRun> {
    let mut runs: Vec<SiteRun> = Vec::new();
    let mut add = |bytes: Range<u32>, Origin { site, is_access }, is_watched| match runs.last_mut()
    {
        _ if bytes.is_empty() => {}
        Some(last) if (last.site, last.is_access) == (site, is_access) => {
            (last.bytes.end, last.is_watched) = (bytes.end, last.is_watched || is_watched)
        }
        _ => runs.push(SiteRun { bytes, site, is_access, is_watched }),
    };
    let mut site = Site::NONE;
    for (number, block) in code.blocks.iter().enumerate() {
        let (mut at, lines) = (4 * starts[number] as u32, &code.lines[block.lines.clone()]);
        // Waits and copies serve what follows them, and a block's last ones and its branches what went before.
        let mut unplaced = (at, false);
        for line in lines {
            let next = at + 4 * line.instruction.size_dwords(code.isa);
            let is_watched = is_watched(&line.instruction);
            if let Some(origin) = line.origin {
                site = origin.site;
                add(unplaced.0..at, Origin { site, is_access: false }, unplaced.1);
                add(at..next, origin, is_watched);
                unplaced = (next, false);
            } else {
                unplaced.1 |= is_watched;
            }
            at = next;
        }
        let end = 4 * starts.get(number + 1).copied().unwrap_or(end) as u32;
        add(unplaced.0..end, Origin { site, is_access: false }, unplaced.1 || end > at);
    }
    runs
}

fn is_watched(instruction: &Instruction) -> bool {
    use Operation::*;
    matches!(
        instruction.opcode,
        Opcode::STtracedataImm | Opcode::SSetpcB64 | Opcode::SSwappcB64 | Opcode::SBarrier
    ) || matches!(
        instruction.opcode.info().operation,
        Load(_) | Store(_) | Atomic(_) | Sample | Gather | QueryLod
    )
}
