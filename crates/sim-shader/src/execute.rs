//! Runs a wave through its program's segments, with the strict checks that concern whole segments.

use std::sync::Arc;

use scoria_isa::{Export, ExportTarget, Fields, Footprint, Instruction, Opcode, WaitCounts};
use scoria_sim_events::Event;
use scoria_sim_mem::{Fault, Port, translated_bits};

use crate::alu::Step;
use crate::memory::{ImageUnit, Ordered};
use crate::program::{Effect, Ending, Line, Segment};
use crate::registers::{Registers, scalar};
use crate::unwaited::Unwaited;
use crate::waits::Issue;
use crate::wave::State;
use crate::work::Meter;
use crate::{Cores, Exports, Launch, Program, Wave};

/// A wave gives way after this much work, since it may be spinning on another's store.
const TURN_WORK: u64 = 1 << 19;

/// What the waves of a running group share.
pub(crate) struct Execution<'a> {
    pub cores: &'a Cores,
    pub launch: &'a Launch,
    pub port: &'a mut Port,
    /// The declared part.
    pub lds: &'a mut [u8],
    pub images: &'a mut ImageUnit,
    /// `None` unless `strict` is on and there are several waves.
    pub unwaited: Option<&'a mut Unwaited>,
    pub ordered: Ordered,
    /// Where exports go by rows, what has gone to each. Otherwise there are none.
    pub rows: &'a mut [Exports],
    /// The programs that waves have jumped to.
    pub parts: Vec<Arc<Program>>,
    pub work: Meter,
}

/// Where a wave goes after an instruction.
pub(crate) enum Flow {
    Next,
    /// The wave's turn ends.
    Pause,
    Jump(u64),
}

impl Execution<'_> {
    /// Runs a wave until it ends, waits or has had its turn.
    pub fn take_turn(&mut self, wave: &mut Wave) -> Result<(), Fault> {
        let turn_end = self.work.done + TURN_WORK;
        loop {
            let part = wave.part.map(|index| self.parts[index].clone());
            let program = part.as_deref().unwrap_or(&self.launch.program);
            self.port.tell(|| Event::Turn { wave: wave.index, code: program.for_observers() });
            let jump = self.run(program, wave, turn_end).map_err(|fault| program.blame(fault))?;
            let Some(va) = jump.map(translated_bits) else {
                let waiting = wave.interlock.as_mut().filter(|_| wave.state == State::Running);
                let paused = waiting.map_or(Ok(()), |it| it.pause(&mut wave.registers));
                return paused.map_err(|fault| program.blame(fault));
            };
            let index = match self.parts.iter().position(|part| part.va() == va) {
                Some(index) => index,
                None => {
                    let part = self.cores.program(self.port, va, program.wave_size());
                    let place = format_args!("a jump from {program}");
                    self.parts.push(part.map_err(|fault| fault.within(place))?);
                    self.parts.len() - 1
                }
            };
            (wave.part, wave.segment) = (Some(index), self.parts[index].entry);
        }
    }

    /// Gives the address at which the wave leaves this program, if it does.
    fn run(&mut self, program: &Program, wave: &mut Wave, end: u64) -> Result<Option<u64>, Fault> {
        let strict = self.cores.options.strict;
        while self.work.done < end {
            let segment = &program.segments[wave.segment as usize];
            wave.segment += 1;
            wave.executed += segment.lines.len() as u64;
            self.work.done += segment.weight.on(&wave.registers);
            let exec_before = wave.registers.active;
            self.port.emit(|| Event::Run {
                wave: wave.index,
                code: program.for_observers(),
                lines: segment.lines.clone(),
                exec: exec_before,
            });
            let mut steps = segment.steps.clone();
            if strict {
                steps.start = self.check_registers(program, segment, wave)?;
            }
            if segment.vgprs_needed > self.launch.vgprs {
                self.run_beyond_private_vgprs(program, segment, wave)?;
            } else {
                run_steps(
                    &program.steps[steps.start as usize..steps.end as usize],
                    &mut wave.registers,
                );
            }
            if let Some(hazards) = &mut wave.hazards {
                hazards.follow(program, segment, [exec_before, wave.registers.active])?;
            }
            let last = || &program.lines[segment.lines.end as usize - 1];
            match &segment.ending {
                Ending::Next => {}
                Ending::Branch(target) => {
                    if is_taken(last().instruction.opcode, &wave.registers) {
                        wave.segment = *target;
                    }
                }
                Ending::Effect(effect) => {
                    let line = last();
                    if strict {
                        let lanes = wave.registers.active;
                        for issue in &effect.issues {
                            wave.outstanding.issue(issue, lanes, line.va);
                        }
                    }
                    let flow = match segment.vgprs_needed > self.launch.vgprs {
                        true => {
                            self.sharing(line, wave, |this, wave| this.effect(line, effect, wave))
                        }
                        false => self.effect(line, effect, wave),
                    };
                    match flow.map_err(|fault| program.point_at(line, fault))? {
                        Flow::Next => {}
                        Flow::Pause => break,
                        Flow::Jump(va) => return Ok(Some(va)),
                    }
                }
                Ending::Fault(fault) => return Err(fault.clone()),
            }
        }
        self.check_progress(program, wave).map(|()| None)
    }

    /// Follows what a segment does with the registers of earlier loads. To learn what its selects
    /// choose, it may run the steps before them, so it gives the first that is left.
    #[inline]
    fn check_registers(
        &mut self,
        program: &Program,
        segment: &Segment,
        wave: &mut Wave,
    ) -> Result<u32, Fault> {
        if wave.has_freed_vgprs && segment.vgprs_needed > 0 {
            let fault =
                Fault::strict("vgpr-count", "a VGPR is used after the message that frees them all");
            return Err(program.point_at(&program.lines_of(segment)[0], fault));
        }
        if let Some(exp) = segment.first_waits_for {
            wave.outstanding.wait(WaitCounts { exp, ..WaitCounts::NONE });
        }
        if wave.outstanding.may_conflict(&segment.footprint) {
            check_waits(program, segment, wave)?;
        }
        let (mut step, unread) = (segment.steps.start, wave.unread.registers());
        if unread == 0 {
            return Ok(step);
        }
        // Compilers let a wave with no lanes run through a short arm, rather than branch over it.
        let mut used = if wave.registers.active == 0 { [0; 4] } else { segment.used_bytes };
        let is_plain = segment.vgprs_needed <= self.launch.vgprs;
        for choice in
            segment.choices.iter().filter(|each| is_plain && each.registers() & unread != 0)
        {
            run_steps(&program.steps[step as usize..choice.step as usize], &mut wave.registers);
            choice.spare(&wave.registers, &mut used);
            step = choice.step;
        }
        wave.unread.touch(self.port, &used, segment.footprint.writes.scalars());
        Ok(step)
    }

    fn check_progress(&self, program: &Program, wave: &Wave) -> Result<(), Fault> {
        if self.work.done <= self.cores.options.work_limit(&self.launch.program)
            || wave.state == State::Ended
        {
            return Ok(());
        }
        let next = program.segments[wave.segment as usize].lines.start as usize;
        let line = &program.lines[next.min(program.lines.len() - 1)];
        let budget = self.cores.options.budget;
        let fault = Fault::hang(format!(
            "a wave has not ended within its budget of {budget}; if the shader does end, raise \
             that with SCORIA_SIM=budget={}",
            budget.saturating_mul(10)
        ));
        Err(program.point_at(line, fault))
    }

    /// Runs a segment that names shared VGPRs, or some that were not declared at all.
    #[cold]
    fn run_beyond_private_vgprs(
        &mut self,
        program: &Program,
        segment: &Segment,
        wave: &mut Wave,
    ) -> Result<(), Fault> {
        let declared = self.launch.vgprs + self.launch.shared_vgprs;
        let mut first_step = segment.steps.start as usize;
        for line in program.lines_of(segment) {
            let needed = Footprint::of(&line.instruction, program.wave_size()).vgprs_needed();
            if self.cores.options.strict && needed > declared {
                let message = format!("v{} is used, but {declared} VGPRs are declared", needed - 1);
                return Err(program.point_at(line, Fault::strict("vgpr-count", message)));
            }
            let steps = &program.steps[first_step..line.steps_end as usize];
            self.sharing(line, wave, |_, wave| run_steps(steps, &mut wave.registers));
            first_step = line.steps_end as usize;
        }
        Ok(())
    }

    /// Runs an instruction, then copies what it wrote to a shared VGPR into the other half.
    #[cold]
    fn sharing<T>(
        &mut self,
        line: &Line,
        wave: &mut Wave,
        run: impl FnOnce(&mut Self, &mut Wave) -> T,
    ) -> T {
        let shared = self.launch.vgprs..self.launch.vgprs + self.launch.shared_vgprs;
        let written = Footprint::of(&line.instruction, wave.registers.wave_size).writes;
        let rows = written.vgprs().iter().filter(|&index| shared.contains(&(index as u32)));
        let mut before = Vec::new();
        for index in rows {
            wave.vgpr_mut(index).copy_within(..32, 32);
            before.push((index, *wave.vgpr(index)));
        }
        let outcome = run(self, wave);
        for (index, old) in before {
            let (low, high) = wave.vgpr_mut(index).split_at_mut(32);
            for ((low, high), old) in low.iter_mut().zip(high).zip(old.0) {
                if *high == old { *high = *low } else { *low = *high }
            }
        }
        outcome
    }

    #[inline]
    fn effect(&mut self, line: &Line, effect: &Effect, wave: &mut Wave) -> Result<Flow, Fault> {
        let instruction = &line.instruction;
        self.work.add_access(self.cores.card.generation(), instruction, &wave.registers);
        let source = if self.cores.options.strict { self.source(line, wave) } else { None };
        if !matches!(instruction.fields, Fields::Smem(_)) {
            self.port.watch(source);
        }
        match &instruction.fields {
            Fields::Smem(fields) => self.scalar_memory(instruction, fields, source, wave)?,
            Fields::Buffer(fields) => self.buffer(instruction, fields, &mut wave.registers)?,
            Fields::Flat(fields) => self.flat(instruction, fields, wave)?,
            Fields::Ds(fields) => self.data_share(line, fields, wave)?,
            Fields::Image(fields) => match &effect.image {
                Some(decoded) => self.image(instruction, fields, decoded, &mut wave.registers)?,
                None => self.intersect_rays(instruction, fields, &mut wave.registers)?,
            },
            &Fields::Export(fields) => self.export(instruction, fields, wave)?,
            // Its steps have loaded it.
            Fields::Ldsdir(_) if instruction.opcode == Opcode::LdsParamLoad => {}
            Fields::Ldsdir(_) => self.load_direct(instruction, &mut wave.registers)?,
            _ => return self.control(line, wave),
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn export(
        &mut self,
        instruction: &Instruction,
        mut fields: Export,
        wave: &mut Wave,
    ) -> Result<(), Fault> {
        let features = self.cores.isa.features();
        fields.valid_mask |= fields.done && !features.valid_mask_bit;
        if fields.done
            && wave.interlock.is_some()
            && self.cores.card.generation().features().ordered_pixels_wait_for_event
        {
            wave.leave_section()?;
        }
        let exports = match instruction.opcode {
            Opcode::ExpRow => {
                let row = wave.registers.scalar(scalar::M0);
                let missing =
                    || Fault::illegal(format!("the workgroup has no row {row} to export to"));
                self.rows.get_mut(row as usize).ok_or_else(missing)?
            }
            _ => self.rows.get_mut(wave.index).unwrap_or(&mut wave.exports),
        };
        if self.cores.options.strict {
            exports.check_next(self.launch.kind, fields)?;
            if features.ordered_pixel_exports {
                exports.check_order(fields)?;
            }
            wave.stores
                .pass_export(fields.done && matches!(fields.target, ExportTarget::Position(_)));
        }
        exports.record(&wave.registers, instruction, fields);
        Ok(())
    }
}

#[inline(always)]
fn run_steps(steps: &[Step], registers: &mut Registers) {
    for step in steps {
        (step.kernel)(registers, step);
    }
}

#[inline]
fn is_taken(branch: Opcode, registers: &Registers) -> bool {
    match branch {
        Opcode::SCbranchScc0 => !registers.scc(),
        Opcode::SCbranchScc1 => registers.scc(),
        Opcode::SCbranchVccz => registers.lane_mask(scalar::VCC) == 0,
        Opcode::SCbranchVccnz => registers.lane_mask(scalar::VCC) != 0,
        Opcode::SCbranchExecz => registers.active == 0,
        Opcode::SCbranchExecnz => registers.active != 0,
        _ => true,
    }
}

/// Finds the instruction of a segment that uses a register too early, if one really does.
#[cold]
fn check_waits(program: &Program, segment: &Segment, wave: &Wave) -> Result<(), Fault> {
    let lanes = wave.registers.active;
    let own: &[Issue] =
        if let Ending::Effect(effect) = &segment.ending { &effect.issues } else { &[] };
    let lines = program.lines_of(segment);
    if wave.outstanding.conflict(&segment.footprint, &[], lanes).is_none() {
        return Ok(());
    }
    for (index, line) in lines.iter().enumerate() {
        let footprint = Footprint::of(&line.instruction, program.wave_size());
        let own = if index + 1 == lines.len() { own } else { &[] };
        if let Some(conflict) = wave.outstanding.conflict(&footprint, own, lanes) {
            let earlier = match program.line_at(conflict.va) {
                Some(line) => program.describe(line),
                None => format!("the instruction at {:#x}", conflict.va),
            };
            let fault =
                Fault::strict("missing-wait", format!("{} {earlier}", conflict.description));
            return Err(program.point_at(line, fault));
        }
    }
    Ok(())
}
