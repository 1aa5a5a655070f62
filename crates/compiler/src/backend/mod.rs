//! From lowered IR to machine code.
//!
//! [`compile`] lists the passes. Each is a module whose comment says what it assumes and what it
//! costs; `mir` describes the form that most share, and `code` that of the last few.

mod branches;
mod budget;
mod clauses;
mod code;
mod dead_code;
mod emit;
mod interleave;
mod lds_pairs;
mod lists;
mod liveness;
mod lower;
pub(crate) mod memory_opcodes;
mod mir;
mod occupancy;
mod options;
mod packed;
mod processor;
mod regalloc;
mod schedule;
mod select;
mod spans;
mod spill;
#[cfg(test)]
mod tests;
mod validate;
mod waits;

use budget::Budget;
pub use code::SiteRun;
use code::{Aims, Code};
use liveness::Demand;
pub use lower::LINK_VGPRS;
use mir::Program;
use occupancy::Occupancy;
pub use occupancy::{Limit, Limiter, Residency};
pub use options::{Binary, Convention, Debug, Error, Options, ScratchArguments, Statistics};
pub use processor::Processor;
use scoria_ir::Body;
use scoria_isa::Opcode;
use validate::{Violation, validate_instructions, validate_ssa};

use crate::abi::ArgumentLayout;

/// Compiles a body that holds only what [`amd`](crate::amd) lists.
pub fn compile(
    body: &Body,
    layout: &ArgumentLayout,
    options: &Options<'_>,
) -> Result<Binary, Error> {
    let Processor { isa, scratch_granule, .. } = options.processor;
    let occupancy = Occupancy::new(options);
    let mut run = Run {
        program: select::select(body, options)?,
        debug: options.debug,
        listing: String::new(),
    };
    run.pass("selection", validate_ssa, |_| ());
    run.pass("dead code", validate_ssa, dead_code::remove_dead_code);
    run.pass("packing", validate_ssa, packed::pack_halves);
    if !options.keeps_accesses {
        run.pass("LDS pairs", validate_ssa, lds_pairs::pair_lds_accesses);
    }
    let mut budget = Budget::new(options, &occupancy, lower::work_vgprs(&run.program));
    let mut liveness = run.try_pass("spilling", validate_ssa, |program| budget.fit(program))?;
    let headroom = budget.headroom(liveness.demand);
    if !options.keeps_accesses {
        run.pass("scheduling", validate_ssa, |program| {
            schedule::schedule(program, &mut liveness, headroom)
        });
    }
    // A SIMD that is full of waves hides their stalls by itself.
    let stalls_show = options.may_run_alone || occupancy.is_limited_by(liveness.demand.vgprs);
    if stalls_show && budget.slots == Demand::default() {
        run.pass("interleaving", validate_ssa, |program| {
            interleave::interleave(program, &mut liveness, headroom)
        });
    }
    let limit = budget.limit(liveness.demand, layout);
    let hints_delays = Opcode::SDelayAlu.exists_in(isa) && !options.debug.no_delay_hints;
    let aims = Aims {
        fewer_stalls: hints_delays,
        pairs: run.program.has_dual_issue() && !options.debug.no_pairs,
    };
    let reorders = aims.fewer_stalls || aims.pairs;
    // A function's VGPRs cost its callers something, even where they cost no wave.
    let spreads = reorders && options.convention.is_none();
    let spread = if spreads { budget.granted_vgprs(liveness.demand) } else { 0 };
    let used = run.try_pass("register allocation", regalloc::check_allocation, |program| {
        regalloc::allocate_registers(program, &liveness, limit, budget.kept_sgprs(), spread)
    })?;
    if options.convention.is_some() {
        lower::reserve_link(&mut run.program);
    }
    let (frame, vgprs) = budget.frame(&run.program, used, layout)?;
    run.pass("lowering", validate_instructions, |program| {
        lower::lower_pseudo_instructions(program, &frame)
    });
    run.pass("branches", validate_instructions, branches::tidy_branches);
    let policy = waits::Policy {
        always: options.debug.wait_always,
        frees_vgprs: occupancy.is_limited_by(vgprs) && budget.scratch_bytes() == 0,
    };
    run.pass("waits", validate_instructions, |program| waits::insert_waits(program, policy));
    run.pass("clauses", validate_instructions, clauses::mark_clauses);

    let mut code = Code::new(&run.program);
    if reorders {
        run.late_pass("ordering", &mut code, |code| code::order_arithmetic(code, aims));
    }
    run.late_pass("hazards", &mut code, |code| code::cure_hazards(code, options.entry));
    if hints_delays {
        run.late_pass("delay hints", &mut code, code::hint_delays);
    }
    let code::Assembly { code, code_dwords, instructions, sites } =
        code::assemble(&code, options.constant_data);
    let disassemble = || scoria_isa::disassemble(isa, options.wave_size, &code[..code_dwords]);
    Ok(Binary {
        disassembly: options.debug.disassemble.then(disassemble),
        machine_ir: options.debug.machine_ir.then_some(run.listing),
        code,
        sites,
        residency: occupancy.residency(vgprs),
        vgprs,
        max_workgroup_size: options.workgroup_size.min(occupancy.lanes_at_once(vgprs)),
        scratch_bytes_per_wave: (budget.frame_bytes(&frame) * options.wave_size.lanes())
            .next_multiple_of(scratch_granule),
        statistics: Statistics {
            instructions,
            code_bytes: code_dwords as u32 * 4,
            vgprs: occupancy.allocated_vgprs(vgprs),
            sgprs: occupancy::ALLOCATED_SGPRS,
            spilled_vgprs: budget.slots.vgprs,
            spilled_sgprs: budget.slots.sgprs,
            subgroups_per_simd: occupancy.subgroups_per_simd(vgprs),
        },
    })
}

/// A program on its way through the passes.
struct Run {
    program: Program,
    debug: Debug,
    listing: String,
}

impl Run {
    fn pass<T>(
        &mut self,
        name: &str,
        check: fn(&Program) -> Result<(), Violation>,
        pass: impl FnOnce(&mut Program) -> T,
    ) -> T {
        let result = pass(&mut self.program);
        self.after(name, check);
        result
    }

    /// A pass that fails may leave the program broken.
    fn try_pass<T>(
        &mut self,
        name: &str,
        check: fn(&Program) -> Result<(), Violation>,
        pass: impl FnOnce(&mut Program) -> Result<T, Error>,
    ) -> Result<T, Error> {
        pass(&mut self.program).inspect(|_| self.after(name, check))
    }

    fn late_pass(&mut self, name: &str, code: &mut Code, pass: impl FnOnce(&mut Code)) {
        pass(code);
        if self.debug.machine_ir {
            self.listing += &format!("; after {name}\n{code}\n");
        }
    }

    fn after(&mut self, name: &str, check: fn(&Program) -> Result<(), Violation>) {
        if self.debug.machine_ir {
            self.listing += &format!("; after {name}\n{}\n", self.program);
        }
        if (self.debug.validate || cfg!(debug_assertions))
            && let Err(Violation { inst, message }) = check(&self.program)
        {
            panic!("after {name}: {message}\n{}", self.program.annotated(Some((inst, &message))));
        }
    }
}
