//! Sequences of instructions that the chip gets wrong unless others come between them.
//!
//! Each generation has a `table` of them. [`OpenHazards`] follows a stream of instructions through that table: a
//! compiler puts in the [`Cure`]s that it asks for, and the simulator reports the instruction that needed one.

mod in_flight;
mod table;

use in_flight::{InFlight, Issue};

use crate::{Dependencies, Fields, Instruction, Isa, Opcode, Operand, WaveSize};

pub struct Hazard {
    /// The name of the simulator's rule.
    pub name: &'static str,
    /// What a report says about the last instruction of the sequence.
    pub description: &'static str,
    /// The opcodes that can be that last instruction.
    victims: fn(Opcode) -> bool,
    rule: Rule,
}

impl Hazard {
    #[inline]
    fn may_have_victim(&self, isa: Isa, instruction: &Instruction) -> bool {
        (self.victims)(instruction.opcode)
            && match &self.rule {
                Rule::Distance(distance) => {
                    instruction.size_dwords(isa) >= distance.least_victim_dwords
                }
                Rule::InFlight { .. } => true,
            }
    }
}

enum Rule {
    Distance(Distance),
    /// One that depends on which registers the instructions before have used.
    InFlight {
        /// What a victim lacks.
        lacks: fn(&InFlight, &Issue) -> Option<Cure>,
        /// What a jump to unknown code lacks, given what [`Entry::Jump`] assumes there.
        jump_lacks: fn(&InFlight) -> Option<Cure>,
    },
}

/// A victim must keep so far from a cause, whatever their registers are.
struct Distance {
    is_cause: fn(&Instruction) -> bool,
    /// The cause does harm only if it switches lanes on in a wave that had none.
    only_from_no_lanes: bool,
    /// A shorter encoding is no victim.
    least_victim_dwords: u32,
    length: u8,
    unit: Unit,
    /// The opcodes after which the hazard is over, however near its cause is.
    ends_at: fn(Opcode) -> bool,
}

#[derive(Clone, Copy)]
enum Unit {
    /// `s_nop N` is N + 1 of them, and any other instruction is one.
    WaitStates,
    VectorInstructions,
}

impl Unit {
    fn count(self, instruction: &Instruction) -> u8 {
        match (self, instruction.opcode) {
            (Unit::WaitStates, Opcode::SNop) => 1 + (instruction.immediate() as u8 & 0xf),
            (Unit::WaitStates, _) => 1,
            (Unit::VectorInstructions, opcode) => opcode.format().is_vector_alu().into(),
        }
    }

    fn cure(self, lacking: u8) -> Option<Cure> {
        match self {
            _ if lacking == 0 => None,
            Unit::WaitStates => Some(Cure::WaitStates(lacking)),
            Unit::VectorInstructions => Some(Cure::VectorNop),
        }
    }
}

/// An instruction to put before a victim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    WaitStates(u8),
    VectorNop,
    /// A load of a parameter can take a count of `va_vdst` in its own field instead.
    Dependencies(Dependencies),
    Priority(u8),
    /// A wait for all exports.
    ExportsEnd,
}

impl Cure {
    pub fn instruction(self) -> Instruction {
        use Opcode::*;
        match self {
            Cure::WaitStates(count) => Instruction::sopp(SNop, u16::from(count) - 1),
            Cure::VectorNop => Instruction::new(VNop, &[], &[]),
            Cure::Dependencies(counts) => Instruction::sopp(SWaitcntDepctr, counts.immediate()),
            Cure::Priority(level) => Instruction::sopp(SSetprio, level.into()),
            Cure::ExportsEnd => {
                Instruction::new(SWaitcntExpcnt, &[], &[Operand::NULL]).with(Fields::Immediate(0))
            }
        }
    }
}

/// How a wave comes to the first instruction of some code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Launch,
    /// The launch of a stage that exports.
    LaunchToExport,
    /// From other code, which has put in what [`OpenHazards::before_jump`] asks for.
    Jump,
}

impl Isa {
    #[inline]
    pub const fn hazards(self) -> &'static [Hazard] {
        table::TABLES[self as usize]
    }

    /// A quick test that errs towards `true`: code in which it holds for no instruction needs no cure.
    #[inline]
    pub fn may_be_victim(self, instruction: &Instruction) -> bool {
        let may_be = |hazard: &Hazard| hazard.may_have_victim(self, instruction);
        matches!(instruction.opcode, Opcode::SSetpcB64 | Opcode::SSwappcB64)
            || self.hazards().iter().any(may_be)
    }
}

/// What the instructions so far have left for the next ones to beware of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenHazards {
    isa: Isa,
    wave: WaveSize,
    /// For each row that is a [`Distance`], how much of it is left.
    distances: [u8; table::MOST_ROWS],
    /// `None` if no row needs it.
    in_flight: Option<InFlight>,
}

impl OpenHazards {
    #[inline]
    pub fn new(isa: Isa, wave: WaveSize, entry: Entry) -> OpenHazards {
        let is_needed = isa.hazards().iter().any(|row| matches!(row.rule, Rule::InFlight { .. }));
        let in_flight = is_needed.then(|| InFlight::new(isa, wave, entry));
        OpenHazards { isa, wave, distances: [0; _], in_flight }
    }

    /// Whether this is as at a plain launch.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.distances == [0; _] && self.in_flight.as_ref().is_none_or(InFlight::is_empty)
    }

    /// Takes account of the next instruction if it is safe, and else tells what it lacks. `may_start_lanes` is false
    /// if it is known not to take EXEC from zero to something else.
    pub fn issue(
        &mut self,
        next: &Instruction,
        may_start_lanes: bool,
    ) -> Result<(), (&'static Hazard, Cure)> {
        let issue = self.in_flight.is_some().then(|| Issue::new(self.isa, self.wave, next));
        for (hazard, &left) in self.isa.hazards().iter().zip(&self.distances) {
            let cure = match (&hazard.rule, &self.in_flight, &issue) {
                (Rule::Distance(_), ..) if left == 0 => None,
                _ if !hazard.may_have_victim(self.isa, next) => None,
                (Rule::Distance(distance), ..) => distance.unit.cure(left),
                (Rule::InFlight { lacks, .. }, Some(state), Some(issue)) => lacks(state, issue),
                _ => None,
            };
            if let Some(cure) = cure {
                return Err((hazard, cure));
            }
        }
        self.pass(next, issue.as_ref(), may_start_lanes);
        Ok(())
    }

    /// Takes account of a cure's instruction.
    pub fn cure(&mut self, cure: Cure) {
        let instruction = cure.instruction();
        self.pass(&instruction, Some(&Issue::new(self.isa, self.wave, &instruction)), false);
    }

    fn pass(&mut self, instruction: &Instruction, issue: Option<&Issue>, may_start_lanes: bool) {
        for (hazard, left) in self.isa.hazards().iter().zip(&mut self.distances) {
            let Rule::Distance(distance) = &hazard.rule else { continue };
            if (distance.is_cause)(instruction) && (may_start_lanes || !distance.only_from_no_lanes)
            {
                *left = distance.length;
            } else if *left > 0 {
                let has_ended = (distance.ends_at)(instruction.opcode);
                *left = if has_ended {
                    0
                } else {
                    left.saturating_sub(distance.unit.count(instruction))
                };
            }
        }
        if let (Some(in_flight), Some(issue)) = (&mut self.in_flight, issue) {
            in_flight.pass(issue);
        }
    }

    /// What must still come before an `s_setpc_b64` to code that starts from [`Entry::Jump`].
    pub fn before_jump(&self) -> Option<Cure> {
        self.jump_lacks(Some(&Instruction::new(Opcode::SSetpcB64, &[], &[])))
    }

    /// Whether something was still lacking at the jump that has just been issued.
    pub fn is_unsafe_after_jump(&self) -> bool {
        self.jump_lacks(None).is_some()
    }

    /// The `jump` itself counts towards a distance, unless it has been counted.
    fn jump_lacks(&self, jump: Option<&Instruction>) -> Option<Cure> {
        self.isa.hazards().iter().zip(self.distances).find_map(|(hazard, left)| match hazard.rule {
            Rule::Distance(Distance { unit, .. }) => {
                unit.cure(left.saturating_sub(jump.map_or(0, |jump| unit.count(jump))))
            }
            Rule::InFlight { jump_lacks, .. } => self.in_flight.as_ref().and_then(jump_lacks),
        })
    }

    /// Adds what is open on another path to the same place, and tells whether that was anything new.
    pub fn join(&mut self, other: &OpenHazards) -> bool {
        let mut has_grown = false;
        for (left, other) in self.distances.iter_mut().zip(other.distances) {
            has_grown |= other > *left;
            *left = other.max(*left);
        }
        if let (Some(ours), Some(theirs)) = (&mut self.in_flight, &other.in_flight) {
            let before = ours.clone();
            ours.join(theirs);
            has_grown |= *ours != before;
        }
        has_grown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random code on so few registers that it meets every hazard.
    fn code(random: &mut fastrand::Rng) -> Vec<Instruction> {
        use Opcode::*;
        let instruction = |_| {
            let [a, b, c] = [(); 3].map(|()| Operand::vgpr(random.u32(..4)));
            let mask = [Operand::VCC, Operand::sgpr(0)][random.usize(..2)];
            let load = Fields::Ldsdir(crate::Ldsdir { wait_vdst: 15, ..Default::default() });
            match random.u32(..13) {
                0 => Instruction::new(VRcpF32, &[a], &[b]),
                1 => Instruction::new(VCmpxEqU32, &[], &[a, b]),
                2 => Instruction::new(VPermlane64B32, &[a], &[b]),
                3 => Instruction::new(VCndmaskB32, &[a], &[b, c, mask]),
                4 => Instruction::new(VCmpEqU32, &[mask], &[a, b]),
                5 => Instruction::new(SMovB64, &[mask], &[Operand::ZERO]),
                6 => Instruction::new(SMovB64, &[Operand::EXEC], &[mask]),
                7 => Instruction::new(LdsParamLoad, &[a], &[]).with(load),
                8 => Instruction::new(DsWriteB32, &[], &[a, b]),
                9 => Instruction::new(Exp, &[], &[a]).with(Fields::Export(crate::Export {
                    target: crate::ExportTarget::Depth,
                    enable: 1,
                    compressed: false,
                    done: false,
                    valid_mask: false,
                })),
                10 => Instruction::new(VWmmaF3216x16x16F16, &[a], &[b, c, a]),
                _ => Instruction::new(VAddF32, &[a], &[b, c]),
            }
        };
        (0..8).map(instruction).collect()
    }

    fn cured(open: &mut OpenHazards, code: &[Instruction]) -> Vec<Instruction> {
        let mut out = Vec::new();
        for next in code {
            while let Err((hazard, cure)) = open.issue(next, true) {
                assert!(out.len() < 100, "{cure:?} does not cure {}", hazard.name);
                out.push(cure.instruction());
                open.cure(cure);
            }
            out.push(*next);
        }
        out
    }

    fn assert_safe(isa: Isa, parts: [&[Instruction]; 2]) {
        let mut open = OpenHazards::new(isa, WaveSize::Wave64, Entry::LaunchToExport);
        let mut listing = String::new();
        for next in parts.into_iter().flatten() {
            listing += &format!("{}\n", next.display(isa, WaveSize::Wave64));
            assert_eq!(open.issue(next, true).map_err(|met| met.0.name), Ok(()), "{listing}");
        }
    }

    #[test]
    fn what_is_cured_after_a_join_or_a_jump_is_safe_on_each_path() {
        let mut random = fastrand::Rng::with_seed(1);
        for isa in [Isa::Gfx11, Isa::Gfx11_5].repeat(2000) {
            let new = |entry| OpenHazards::new(isa, WaveSize::Wave64, entry);
            let [(mut open, mut first), (mut joined, second)] = [(); 2].map(|()| {
                let mut open = new(Entry::LaunchToExport);
                let code = cured(&mut open, &code(&mut random));
                (open, code)
            });
            joined.join(&open);
            let rest = cured(&mut joined, &code(&mut random));
            assert_safe(isa, [&first, &rest]);
            assert_safe(isa, [&second, &rest]);

            while let Some(cure) = open.before_jump() {
                first.push(cure.instruction());
                open.cure(cure);
            }
            first.extend(cured(
                &mut open,
                &[Instruction::new(Opcode::SSetpcB64, &[], &[Operand::sgpr(8)])],
            ));
            assert_safe(isa, [&first, &cured(&mut new(Entry::Jump), &code(&mut random))]);
        }
    }
}
