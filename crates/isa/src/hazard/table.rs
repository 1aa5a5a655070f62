//! The hazards of each generation.
//!
//! They are those of `aco_insert_NOPs.cpp` and `README-ISA.md` in Mesa 26.1.6, and of LLVM's `GCNHazardRecognizer`,
//! whose name for each is given.

use super::in_flight::{EXPORT_PRIORITY, InFlight};
use super::{Cure, Distance, Hazard, Rule, Unit};
use crate::Opcode::{self, *};
use crate::{AtomicOp, Dependencies, Flags, Format, Instruction, Isa, Message, Operand, Operation};

/// Cures are asked for in the order of the rows, so one whose victims include the cures of others comes first.
pub(super) const TABLES: [&[Hazard]; Isa::ALL.len()] = [
    &[EXEC_BEFORE_NSA, ATOMIC_BEFORE_DENORM_MODE],
    &[
        CMPX_BEFORE_PERMLANE,
        MATRIX_FACTOR,
        ALU_BEFORE_PARAMETER_LOAD,
        MEMORY_BEFORE_PARAMETER_LOAD,
        TRANSCENDENTAL_USE,
        PARTIAL_FORWARDING,
        MASK_WRITE,
        NOP_BEFORE_DEALLOC,
    ],
    &[
        EXPORT_PRIORITIES,
        CMPX_BEFORE_PERMLANE,
        MATRIX_FACTOR,
        ALU_BEFORE_PARAMETER_LOAD,
        MEMORY_BEFORE_PARAMETER_LOAD,
        PARTIAL_FORWARDING,
        MASK_WRITE,
        NOP_BEFORE_DEALLOC,
    ],
];

pub(super) const MOST_ROWS: usize = {
    let (mut most, mut index) = (0, 0);
    while index < TABLES.len() {
        if TABLES[index].len() > most {
            most = TABLES[index].len();
        }
        index += 1;
    }
    most
};

const EXEC_BEFORE_NSA: Hazard = Hazard {
    name: "exec-before-nsa",
    description: "an image instruction of four or more dwords directly follows a scalar write \
                  that took EXEC from zero, which can hang the chip",
    victims: |opcode| opcode.format() == Format::Mimg,
    rule: Rule::Distance(Distance {
        is_cause: |first| first.opcode.format().is_scalar_alu() && writes_exec(first),
        only_from_no_lanes: true,
        least_victim_dwords: 4,
        length: 1,
        unit: Unit::WaitStates,
        ends_at: |_| false,
    }),
};

/// `FPAtomicToDenormModeHazard`.
const ATOMIC_BEFORE_DENORM_MODE: Hazard = Hazard {
    name: "atomic-before-denorm-mode",
    description: "s_denorm_mode comes within three wait states of a float atomic, which may \
                  then run in the new mode",
    victims: |opcode| opcode == SDenormMode,
    rule: Rule::Distance(Distance {
        is_cause: |first| is_float_memory_atomic(first.opcode),
        only_from_no_lanes: false,
        least_victim_dwords: 1,
        length: 3,
        unit: Unit::WaitStates,
        ends_at: |opcode| opcode.format().is_vector_alu() || is_wait(opcode),
    }),
};

/// `VcmpxPermlaneHazard`.
const CMPX_BEFORE_PERMLANE: Hazard = Hazard {
    name: "cmpx-before-permlane",
    description: "a v_permlane is the first vector instruction after a v_cmpx",
    victims: |opcode| matches!(opcode, VPermlane16B32 | VPermlanex16B32 | VPermlane64B32),
    rule: Rule::Distance(Distance {
        is_cause: |first| first.opcode.format() == Format::Vopc && writes_exec(first),
        only_from_no_lanes: false,
        least_victim_dwords: 1,
        length: 1,
        unit: Unit::VectorInstructions,
        ends_at: |_| false,
    }),
};

/// `WMMAHazards`.
const MATRIX_FACTOR: Hazard = Hazard {
    name: "matrix-factor",
    description: "a matrix product has the result of the last vector instruction, another such \
                  product, as a factor",
    victims: Opcode::is_matrix_product,
    rule: Rule::InFlight {
        lacks: |state, next| state.product.meets(next.factors()).then_some(Cure::VectorNop),
        jump_lacks: |state| (!state.product.is_empty()).then_some(Cure::VectorNop),
    },
};

/// `LdsDirectVALUHazard`.
const ALU_BEFORE_PARAMETER_LOAD: Hazard = Hazard {
    name: "alu-before-parameter-load",
    description: "a parameter load overwrites a VGPR that a vector instruction may still be \
                  using, and its wait_vdst does not cover that one",
    victims: |opcode| opcode.format() == Format::Ldsdir,
    rule: Rule::InFlight {
        lacks: |state, next| {
            let va_vdst = state.alu.count_that_frees(next.written());
            (va_vdst < next.waits.va_vdst)
                .then_some(Cure::Dependencies(Dependencies { va_vdst, ..Dependencies::NONE }))
        },
        jump_lacks: |_| None,
    },
};

/// `LdsDirectVMEMHazard`.
const MEMORY_BEFORE_PARAMETER_LOAD: Hazard = Hazard {
    name: "memory-before-parameter-load",
    description: "a parameter load overwrites a VGPR that a memory instruction may not have read yet",
    victims: |opcode| opcode.format() == Format::Ldsdir,
    rule: Rule::InFlight {
        lacks: |state, next| {
            let sources_read = Dependencies { vm_vsrc: 0, ..Dependencies::NONE };
            state.memory.uses(next.written()).then_some(Cure::Dependencies(sources_read))
        },
        jump_lacks: |_| None,
    },
};

const VECTOR_RESULTS: Cure = Cure::Dependencies(Dependencies { va_vdst: 0, ..Dependencies::NONE });

/// `VALUTransUseHazard`.
const TRANSCENDENTAL_USE: Hazard = Hazard {
    name: "transcendental-use",
    description: "a transcendental result is read with fewer than six vector instructions, and \
                  fewer than two transcendental ones, since it was issued",
    victims: |opcode| opcode.format().is_vector_alu(),
    rule: Rule::InFlight {
        lacks: |state, next| {
            state.alu.transcendental_results().meets(next.read()).then_some(VECTOR_RESULTS)
        },
        jump_lacks: |state| {
            (!state.alu.transcendental_results().is_empty()).then_some(VECTOR_RESULTS)
        },
    },
};

/// `VALUPartialForwardingHazard`.
const PARTIAL_FORWARDING: Hazard = Hazard {
    name: "partial-forwarding",
    description: "a wave64 reads two VGPRs that have just been written, on either side of a \
                  scalar write to EXEC",
    victims: |opcode| opcode.format().is_vector_alu(),
    rule: Rule::InFlight {
        lacks: |state, next| state.forwarding.is_split(next.read()).then_some(VECTOR_RESULTS),
        jump_lacks: |state| state.forwarding.spans_exec_write().then_some(VECTOR_RESULTS),
    },
};

/// `VALUMaskWriteHazard`.
const MASK_WRITE: Hazard = Hazard {
    name: "mask-write",
    description: "a wave64 reads an SGPR that was a vector instruction's lane mask and has been \
                  written since, with no s_waitcnt_depctr for that write",
    victims: |opcode| opcode.format().is_vector_alu() || opcode.format().is_scalar_alu(),
    rule: Rule::InFlight {
        lacks: |state, next| {
            state.masks.wait_before_reading(next.footprint.reads.scalars(), next.waits)
        },
        jump_lacks: |state| state.masks.wait_before_reading(u128::MAX, Dependencies::NONE),
    },
};

/// `requiresNopBeforeDeallocVGPRs`, in LLVM's `SIInsertWaitcnts`.
const NOP_BEFORE_DEALLOC: Hazard = Hazard {
    name: "nop-before-dealloc",
    description: "the message that frees a wave's VGPRs does not directly follow an s_nop",
    victims: |opcode| opcode == SSendmsg,
    rule: Rule::InFlight {
        lacks: |state, next| {
            let message = Message::from_immediate(next.isa, next.instruction.immediate());
            (message == Some(Message::FreeVgprs) && !state.follows_nop)
                .then_some(Cure::WaitStates(1))
        },
        jump_lacks: |_| None,
    },
};

/// `RequiredExportPriority`.
const EXPORT_PRIORITIES: Hazard = Hazard {
    name: "export-priority",
    description: "a wave that exports must run at priority 2 or more, and follow each run of \
                  exports with priority 0, a wait for them unless it ends, and two s_nop",
    victims: |_| true,
    rule: Rule::InFlight {
        lacks: |state, next| lacks_export_priority(state, next.instruction),
        jump_lacks: |state| lacks_export_priority(state, &Instruction::new(SSetpcB64, &[], &[])),
    },
};

fn lacks_export_priority(state: &InFlight, next: &Instruction) -> Option<Cure> {
    let (exports, opcode) = (state.exports, next.opcode);
    let lowers = opcode == SSetprio && next.immediate() == 0;
    let ends = matches!(opcode, SEndpgm | SEndpgmOrderedPsDone);
    match () {
        _ if exports.is_open && !matches!(opcode, Exp | ExpRow) && !lowers => {
            Some(Cure::Priority(0))
        }
        _ if lowers || opcode == SNop || is_wait(opcode) => None,
        _ if exports.is_unwaited && !ends => Some(Cure::ExportsEnd),
        _ if exports.nops_left > 0 => Some(Cure::WaitStates(1)),
        _ if exports.is_lowered && !ends && opcode != SSetprio => {
            Some(Cure::Priority(EXPORT_PRIORITY))
        }
        _ => None,
    }
}

fn writes_exec(instruction: &Instruction) -> bool {
    let half = instruction.dst[0].code().wrapping_sub(Operand::EXEC.code());
    half < 2 || instruction.opcode.has(Flags::WRITES_EXEC)
}

fn is_float_memory_atomic(opcode: Opcode) -> bool {
    use AtomicOp::*;
    let Operation::Atomic(op) = opcode.info().operation else { return false };
    opcode.format().is_vector_memory()
        && matches!(op, CompareSwapFloat | MinFloat | MaxFloat | AddFloat)
}

fn is_wait(opcode: Opcode) -> bool {
    matches!(opcode, SWaitcnt | SWaitcntVscnt | SWaitcntVmcnt | SWaitcntExpcnt | SWaitcntLgkmcnt)
}
