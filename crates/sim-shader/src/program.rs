//! Machine code, decoded into the form that waves run.
//!
//! Decoding follows branches from the entry, so data after the code is never taken for code. What
//! cannot be decoded becomes a fault that is raised only if a wave gets there.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use scoria_isa::{
    AtomicOp, DecodeError, Fields, Flags, Footprint, Format, Instruction, Isa, Opcode, Operation,
    WaitCounts, WaveSize,
};
use scoria_sim_events::Code;
use scoria_sim_events::{Caches, Source, Unit, Verb};
use scoria_sim_mem::{Access, Fault, Port};
use scoria_sim_texture::Decoded;

use crate::alu::{self, Step};
use crate::constant;
use crate::demand::Choice;
use crate::memory::texture_instruction;
use crate::operands::{check_operands, check_pair};
use crate::unread::ScalarBytes;
use crate::waits::Issue;
use crate::work::Weight;

/// An instruction with its place.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub va: u64,
    pub instruction: Instruction,
    /// Where its steps end; they begin where those of the line before end.
    pub steps_end: u32,
    /// It is a store that the wave goes on to wait for, and then to announce with an atomic.
    pub is_released: bool,
}

/// What decoding can settle about an instruction that reaches beyond the wave's registers.
pub(crate) struct Effect {
    pub issues: Vec<Issue>,
    pub image: Option<Decoded>,
}

/// What follows the steps of a segment.
pub(crate) enum Ending {
    /// The next segment.
    Next,
    /// The segment's last line, a branch to this segment.
    Branch(u32),
    /// The segment's last line.
    Effect(Box<Effect>),
    Fault(Fault),
}

/// A straight run of ALU instructions, and the one of another kind that may end it. `EXEC` changes
/// only at a segment's end, so one check of its footprint covers all of it.
pub(crate) struct Segment {
    pub steps: Range<u32>,
    pub lines: Range<u32>,
    pub vgprs_needed: u32,
    /// Under `strict`, the count of `expcnt` that its first instruction waits for by itself.
    pub first_waits_for: Option<u8>,
    pub ending: Ending,
    pub footprint: Footprint,
    /// Under `strict`, what it needs of the scalar registers as it finds them.
    pub used_bytes: ScalarBytes,
    /// Under `strict`, the selects that may do without some of that.
    pub choices: Vec<Choice>,
    pub weight: Weight,
    /// Under `strict`, whether waves must be followed through it for hazards.
    pub may_open_hazard: bool,
}

/// The code that can be reached from one address, for one wave size.
pub struct Program {
    pub(crate) isa: Isa,
    pub(crate) id: u64,
    va: u64,
    wave_size: WaveSize,
    /// The memory that it was decoded from, to notice a change.
    code: (u64, Vec<u8>),
    /// Some code could not be fetched, which another job's page tables may allow.
    is_incomplete: bool,
    has_loop: bool,
    may_take_tasks: bool,
    /// See [`constant::inputs`].
    constant_inputs: Option<u32>,
    pub(crate) entry: u32,
    pub(crate) segments: Vec<Segment>,
    pub(crate) lines: Vec<Line>,
    pub(crate) steps: Vec<Step>,
    for_observers: OnceLock<Arc<Code>>,
}

impl Program {
    pub fn va(&self) -> u64 {
        self.va
    }

    /// Whether a wave may run for much longer than the program is.
    pub fn has_loop(&self) -> bool {
        self.has_loop
    }

    /// Whether its workgroups can take tasks from a counter in memory, and so do each other's work.
    pub(crate) fn may_take_tasks(&self) -> bool {
        self.may_take_tasks
    }

    /// Whether all lanes of all waves export the same, if they start with the same first `sgprs`.
    pub fn is_constant(&self, sgprs: usize) -> bool {
        self.constant_inputs.is_some_and(|inputs| inputs as usize <= sgprs)
    }

    #[inline]
    pub fn wave_size(&self) -> WaveSize {
        self.wave_size
    }

    /// Memory accesses end at once, so unless it is `strict` the program runs through `s_waitcnt`.
    pub(crate) fn decode(
        isa: Isa,
        port: &mut Port,
        va: u64,
        size: WaveSize,
        strict: bool,
    ) -> Result<Self, Fault> {
        port.window(va, Access::Execute)?;
        let Reachable { instructions, targets, span, is_incomplete } = explore(isa, port, va);
        let mut bytes = vec![0; (span.end - span.start) as usize];
        port.fetch(span.start, &mut bytes)?;
        let mut program = Program {
            isa,
            id: 0,
            for_observers: OnceLock::new(),
            va,
            wave_size: size,
            code: (span.start, bytes),
            is_incomplete,
            has_loop: false,
            may_take_tasks: false,
            constant_inputs: None,
            entry: 0,
            segments: Vec::new(),
            lines: Vec::with_capacity(instructions.len()),
            steps: Vec::with_capacity(instructions.len()),
        };

        let mut starts = BTreeMap::new();
        let mut is_open = false;
        for (at, decoded) in instructions {
            let first_waits_for = match &decoded {
                Ok(Instruction { fields: Fields::Vinterp(fields), .. }) if strict => {
                    Some(fields.wait_exp).filter(|&count| count < WaitCounts::NONE.exp)
                }
                _ => None,
            };
            if !is_open || first_waits_for.is_some() || targets.contains(&at) {
                starts.insert(at, program.open_segment(first_waits_for));
            }
            is_open = program.append(at, decoded, strict);
        }
        program.entry = starts[&va];
        for segment in &mut program.segments {
            segment.vgprs_needed = segment.footprint.vgprs_needed();
            if let Ending::Branch(target) = &mut segment.ending {
                let line = &program.lines[segment.lines.end as usize - 1];
                let va = branch_target(line.va, &line.instruction);
                *target = starts[&va];
                program.has_loop |= va <= line.va;
            }
        }
        let has =
            |test: fn(&Instruction) -> bool| program.lines.iter().any(|it| test(&it.instruction));
        program.may_take_tasks = has(|it| it.opcode == Opcode::SBarrier)
            && has(|it| {
                it.opcode.info().operation == Operation::Atomic(AtomicOp::Add)
                    && it.opcode.format().is_vector_memory()
                    && !it.dst[0].is_none()
            });
        program.constant_inputs = constant::inputs(&program);
        Ok(program)
    }

    fn open_segment(&mut self, first_waits_for: Option<u8>) -> u32 {
        let (steps, lines) = (self.steps.len() as u32, self.lines.len() as u32);
        self.segments.push(Segment {
            steps: steps..steps,
            lines: lines..lines,
            vgprs_needed: 0,
            first_waits_for,
            ending: Ending::Next,
            footprint: Footprint::default(),
            used_bytes: [0; 4],
            choices: Vec::new(),
            weight: Weight::EMPTY,
            may_open_hazard: false,
        });
        self.segments.len() as u32 - 1
    }

    /// Adds an instruction to the last segment, and tells whether another may follow it there.
    fn append(&mut self, va: u64, decoded: Result<Instruction, Fault>, strict: bool) -> bool {
        let (isa, wave) = (self.isa, self.wave_size);
        let segment = self.segments.last_mut().expect("a segment is open");
        let mut lower = |instruction: &Instruction| {
            check_operands(instruction, wave)?;
            if strict {
                check_pair(instruction)?;
            }
            let has_steps = alu::lower(isa, instruction, va, wave, &mut self.steps)?;
            Ok::<_, Fault>(match instruction.opcode {
                Opcode::SWaitcnt
                | Opcode::SWaitcntDepctr
                | Opcode::SWaitcntExpcnt
                | Opcode::LdsParamLoad => !strict,
                _ => has_steps,
            })
        };
        let lowered = decoded.and_then(|instruction| match lower(&instruction) {
            Ok(is_alu) => Ok((instruction, is_alu)),
            Err(fault) => Err(fault.within(format_args!("`{}`", instruction.display(isa, wave)))),
        });
        let (instruction, is_alu) = match lowered {
            Ok(lowered) => lowered,
            Err(fault) => {
                segment.ending = Ending::Fault(fault.within(format_args!("the code at {va:#x}")));
                return false;
            }
        };
        let footprint = Footprint::of(&instruction, wave);
        let writes_exec = footprint.writes.contains_exec();
        if writes_exec && is_alu {
            self.steps.push(alu::follow_exec());
        }
        segment.weight.add(&instruction, &self.steps[segment.steps.end as usize..], wave);
        let steps_end = self.steps.len() as u32;
        if is_memory_atomic(instruction.opcode) {
            mark_releases(&mut self.lines);
        }
        self.lines.push(Line { va, instruction, steps_end, is_released: false });
        (segment.steps.end, segment.lines.end) = (self.steps.len() as u32, self.lines.len() as u32);
        segment.footprint.add(&footprint);
        segment.ending = match () {
            _ if is_alu => Ending::Next,
            _ if is_relative_branch(instruction.opcode) => Ending::Branch(0),
            _ => Ending::Effect(Box::new(Effect {
                issues: Issue::of(isa, &instruction, &footprint),
                image: match &instruction.fields {
                    Fields::Image(fields) => {
                        texture_instruction(instruction.opcode, fields).map(Decoded::from)
                    }
                    _ => None,
                },
            })),
        };
        is_alu && !writes_exec
    }

    #[inline]
    pub(crate) fn lines_of(&self, segment: &Segment) -> &[Line] {
        &self.lines[segment.lines.start as usize..segment.lines.end as usize]
    }

    #[inline]
    pub(crate) fn for_observers(&self) -> &Arc<Code> {
        let writes_memory = |line: &Line| {
            let (opcode, format) = (line.instruction.opcode, line.instruction.opcode.format());
            matches!(opcode.info().operation, Operation::Store(_) | Operation::Atomic(_))
                && format.is_vector_memory()
                && format != Format::Scratch
        };
        self.for_observers.get_or_init(|| {
            Arc::new(Code {
                id: self.id,
                isa: self.isa,
                wave_size: self.wave_size,
                address: self.va,
                lines: self.lines.iter().map(|line| (line.va, line.instruction)).collect(),
                writes_memory: self.lines.iter().any(writes_memory),
            })
        })
    }

    /// Whether memory still holds the code that this was decoded from.
    pub(crate) fn is_current(&self, port: &mut Port) -> bool {
        let (start, code) = &self.code;
        let mut buffer = [0; 1024];
        let is_same = |(piece, va): (&[u8], u64)| {
            let now = &mut buffer[..piece.len()];
            port.fetch(va, now).is_ok() && now == piece
        };
        !self.is_incomplete && code.chunks(1024).zip((*start..).step_by(1024)).all(is_same)
    }

    /// Instruction fetch runs three lines of 64 bytes ahead, and faults as any access does.
    pub(crate) fn check_prefetch(&self, port: &mut Port) -> Result<(), Fault> {
        let end = self.code.0 + self.code.1.len() as u64;
        port.window(end + 3 * 64 - 1, Access::Execute).map(drop).map_err(|_| {
            let message = format!("fewer than 192 bytes are mapped after the code's end, {end:#x}");
            self.blame(Fault::strict("prefetch", message))
        })
    }

    /// Tells the inspector that `unit` fetches this code.
    pub fn note_fetch(&self, port: &mut Port, unit: Unit) {
        port.watch(Some(Source { caches: Caches::GLI, ..Source::new(unit, Verb::Read) }));
        port.note(self.code.0, self.code.1.len());
    }

    pub(crate) fn line_at(&self, va: u64) -> Option<&Line> {
        self.lines.binary_search_by_key(&va, |line| line.va).ok().map(|index| &self.lines[index])
    }

    /// Adds the shader to a report.
    pub(crate) fn blame(&self, fault: Fault) -> Fault {
        fault.within(self).about(self.va)
    }

    /// Adds an instruction to a report, among its neighbours.
    #[cold]
    pub(crate) fn point_at(&self, line: &Line, fault: Fault) -> Fault {
        let (code, fault) = (self.for_observers(), fault.at_instruction(line.va));
        let fault = fault.within(self.describe(line));
        code.around(self.number_of(line))
            .fold(fault, |fault, each| fault.with_line(format_args!("  {each}")))
    }

    fn number_of(&self, line: &Line) -> usize {
        self.lines.partition_point(|earlier| earlier.va < line.va)
    }

    /// An instruction and its address, for a report.
    pub(crate) fn describe(&self, line: &Line) -> String {
        self.for_observers().describe(self.number_of(line))
    }

    /// The program as assembly, with byte offsets.
    pub fn listing(&self) -> String {
        (0..self.lines.len()).map(|line| self.for_observers().list(line) + "\n").collect()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.for_observers().fmt(f)
    }
}

fn is_relative_branch(opcode: Opcode) -> bool {
    opcode.has(Flags::BRANCH) && opcode.format() == Format::Sopp
}

pub(crate) fn branch_target(va: u64, branch: &Instruction) -> u64 {
    va.wrapping_add_signed(4 + 4 * i64::from(branch.immediate() as i16))
}

struct Reachable {
    instructions: BTreeMap<u64, Result<Instruction, Fault>>,
    /// The entry, and where branches lead.
    targets: BTreeSet<u64>,
    span: Range<u64>,
    is_incomplete: bool,
}

fn explore(isa: Isa, port: &mut Port, entry: u64) -> Reachable {
    use Opcode::*;
    let mut found = Reachable {
        instructions: BTreeMap::new(),
        targets: BTreeSet::from([entry]),
        span: entry..entry,
        is_incomplete: false,
    };
    let mut unexplored = vec![entry];
    while let Some(va) = unexplored.pop() {
        if found.instructions.contains_key(&va) {
            continue;
        }
        let (decoded, dwords) = fetch(isa, port, va);
        let end = va.wrapping_add(4 * dwords);
        match dwords {
            0 => found.is_incomplete = true,
            _ => found.span = found.span.start.min(va)..found.span.end.max(end),
        }
        if let Ok(instruction) = &decoded {
            if is_relative_branch(instruction.opcode) {
                found.targets.insert(branch_target(va, instruction));
                unexplored.push(branch_target(va, instruction));
            }
            let leaves = [SBranch, SEndpgm, SEndpgmOrderedPsDone, SCodeEnd, SSetpcB64, SSwappcB64];
            if !leaves.contains(&instruction.opcode) && instruction.opcode != SCallB64 {
                unexplored.push(end);
            }
        }
        found.instructions.insert(va, decoded);
    }
    found.refuse_overlaps(isa);
    found
}

impl Reachable {
    /// A segment falls through to the next in memory, so no instruction may start inside another.
    fn refuse_overlaps(&mut self, isa: Isa) {
        let mut next = u64::MAX;
        for (&va, decoded) in self.instructions.iter_mut().rev() {
            if decoded.as_ref().is_ok_and(|each| va + 4 * u64::from(each.size_dwords(isa)) > next) {
                *decoded = Err(Fault::unmodelled("a branch leads into an instruction's middle"));
            }
            next = va;
        }
    }
}

/// The instruction at `va`, and how many dwords say so: none if they cannot be fetched.
fn fetch(isa: Isa, port: &mut Port, va: u64) -> (Result<Instruction, Fault>, u64) {
    let mut words = [0u32; 5];
    for count in 1..=words.len() {
        let word = bytemuck::bytes_of_mut(&mut words[count - 1]);
        if let Err(fault) = port.fetch(va.wrapping_add(4 * (count as u64 - 1)), word) {
            return (Err(fault), 0);
        }
        // Until an instruction is whole, its missing words may make a field look wrong.
        match Instruction::decode(isa, &words[..count]) {
            Ok((instruction, _)) => return (Ok(instruction), count as u64),
            Err(DecodeError::Truncated) => {}
            Err(_) if count == 1 => {}
            Err(error) => return (Err(Fault::unmodelled(error.to_string())), count as u64),
        }
    }
    unreachable!("no instruction is longer than five dwords")
}

/// An atomic comes after `lines`.
fn mark_releases(lines: &mut [Line]) {
    let is_straight = |line: &&mut Line| {
        let opcode = line.instruction.opcode;
        !opcode.has(Flags::BRANCH) && opcode != Opcode::SEndpgm && !is_memory_atomic(opcode)
    };
    let waits = |instruction: &Instruction| {
        instruction.opcode == Opcode::SWaitcntVscnt && instruction.immediate() == 0
    };
    let before = lines.iter_mut().rev().take_while(is_straight);
    for line in before.skip_while(|line| !waits(&line.instruction)) {
        line.is_released = matches!(line.instruction.opcode.info().operation, Operation::Store(_));
    }
}

fn is_memory_atomic(opcode: Opcode) -> bool {
    opcode.format().is_vector_memory() && matches!(opcode.info().operation, Operation::Atomic(_))
}
