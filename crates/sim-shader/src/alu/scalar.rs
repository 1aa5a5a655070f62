//! The scalar ALU. Kernels see every value as 64 bits, with 32-bit ones extended by zeros.

use scoria_isa::{Flags, Format, Instruction, Opcode, Operand, Operation, Type, WaveSize};
use scoria_sim_lanes::lanes_of;
use scoria_sim_mem::Fault;

use super::{Kernel, Mode, Source, Step};
use crate::registers::{Registers, scalar};

/// Appends the step of a scalar instruction. Gives `false` if it is more than arithmetic.
pub(super) fn lower(
    instruction: &Instruction,
    va: u64,
    wave: WaveSize,
    steps: &mut Vec<Step>,
) -> Result<bool, Fault> {
    use Opcode::*;
    let (opcode, info) = (instruction.opcode, instruction.opcode.info());
    // These only tune timing, or drop cached code that is checked against memory anyway.
    if matches!(opcode, SNop | SSetprio | SClause | SDelayAlu | SInstPrefetch | SIcacheInv) {
        return Ok(true);
    }
    let Some(kernel) = kernel(opcode) else { return Ok(false) };

    let source = |operand, ty| Source::of(operand, ty, instruction.literal, wave);
    let first = source(instruction.src[0], info.src[0])?;
    let result = source(instruction.dst[0], info.dst[0])?;
    let immediate = Source::constant(match info.src[0] {
        Type::B32 => instruction.immediate().into(),
        _ => u64::from(instruction.immediate() as i16 as u32),
    });
    let sources = match opcode {
        SGetpcB64 => [Source::constant(va + 4), first],
        SMovkI32 | SCmovkI32 | SAddkI32 | SMulkI32 | SRoundMode | SDenormMode => {
            [immediate, result]
        }
        _ if info.format == Format::Sopk => [first, immediate],
        _ if opcode.has(Flags::READS_DST) => [first, result],
        _ if opcode.has(Flags::READS_EXEC) => [first, source(Operand::EXEC, info.src[0])?],
        _ => [first, source(instruction.src[1], info.src[1])?],
    };
    let width = |ty: Type| 32 * ty.dwords(wave).max(1);
    let detail = match (opcode, info.operation) {
        (_, Operation::Compare(condition)) => condition as u32,
        (SLshl1AddU32, _) => 1,
        (SLshl2AddU32, _) => 2,
        (SLshl3AddU32, _) => 3,
        (SLshl4AddU32, _) => 4,
        _ => 0,
    };
    let step = Step::new(kernel, &sources).with(&[width(info.src[0]), width(info.dst[0]), detail]);
    steps.push(step.into_scalars(instruction.dst[0], info.dst[0].dwords(wave)));
    Ok(true)
}

/// The inputs of a scalar kernel.
#[derive(Clone, Copy)]
struct Inputs {
    a: u64,
    b: u64,
    scc: bool,
    /// Of the first source, in bits.
    width: u32,
    /// Of the result.
    result_width: u32,
    /// A comparison's outcomes, or a shift that is part of the opcode.
    detail: u32,
}

impl Inputs {
    #[inline(always)]
    fn new(registers: &Registers, step: &Step) -> Inputs {
        let [width, result_width, detail, _] = step.parameters;
        let (a, b) = (step.src[0].uniform(registers), step.src[1].uniform(registers));
        Inputs { a, b, scc: registers.scc(), width, result_width, detail }
    }

    fn signed_a(self) -> i64 {
        (self.a as i64) << (64 - self.width) >> (64 - self.width)
    }

    fn signed_b(self) -> i64 {
        (self.b as i32).into()
    }

    /// The second source as a bit position in the first.
    fn shift(self) -> u32 {
        self.b as u32 & (self.width - 1)
    }

    fn result_mask(self) -> u64 {
        u64::MAX >> (64 - self.result_width)
    }

    /// The position of the first bit set, counted from the top of the first source's width.
    fn leading(self, bits: u64) -> u64 {
        if bits == 0 { u64::MAX } else { (bits.leading_zeros() + self.width - 64).into() }
    }

    fn inverted(self) -> u64 {
        !self.a & u64::MAX >> (64 - self.width)
    }

    fn extract(self, is_signed: bool) -> u64 {
        let bits = (self.b >> 16 & 0x7f).min(self.width.into());
        match (bits, is_signed) {
            (0, _) => 0,
            (_, true) => (self.signed_a() >> self.shift() << (64 - bits) >> (64 - bits)) as u64,
            (_, false) => self.a >> self.shift() << (64 - bits) >> (64 - bits),
        }
    }
}

fn trailing(bits: u64) -> u64 {
    if bits == 0 { u64::MAX } else { bits.trailing_zeros().into() }
}

/// The lowest bit of each group of four in which any is set.
#[inline(always)]
fn occupied_quads(mask: u64) -> u64 {
    (mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111
}

/// All the lanes of each quad in which any is set.
#[inline(always)]
pub(crate) fn whole_quads(mask: u64) -> u64 {
    occupied_quads(mask) * 15
}

fn carrying(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn overflowing(sum: i64) -> (u64, bool) {
    (sum as u64, i32::try_from(sum).is_err())
}

fn choosing_first(i: Inputs, is_first: bool) -> (u64, bool) {
    (if is_first { i.a } else { i.b }, is_first)
}

fn holds(outcomes: u32, ordering: std::cmp::Ordering) -> (u64, bool) {
    (0, outcomes >> (ordering as i32 + 1) & 1 != 0)
}

/// A kernel that gives a result and `SCC`.
macro_rules! with_scc {
    (|$inputs:ident| $outputs:expr) => {
        |registers, step| {
            let $inputs = Inputs::new(registers, step);
            let (result, scc) = $outputs;
            registers.set_pair(step.scalars, result);
            registers.set_scc(scc);
        }
    };
}

/// A kernel that leaves `SCC` alone.
macro_rules! plain {
    (|$inputs:ident| $result:expr) => {
        |registers, step| {
            let $inputs = Inputs::new(registers, step);
            registers.set_pair(step.scalars, $result);
        }
    };
}

/// A kernel that sets `SCC` if its result is not zero.
macro_rules! tested {
    (|$inputs:ident| $result:expr) => {
        with_scc!(|$inputs| {
            let result = $result & $inputs.result_mask();
            (result, result != 0)
        })
    };
}

/// A kernel that changes `EXEC`, which is its second source, and gives its old or its new value.
macro_rules! masking {
    ($saves:literal, |$inputs:ident| $exec:expr) => {
        |registers, step| {
            let $inputs = Inputs::new(registers, step);
            let exec = $exec & $inputs.result_mask();
            registers.set_pair(step.scalars, if $saves { $inputs.b } else { exec });
            let high = if $inputs.width == 64 { scalar::EXEC + 1 } else { scalar::SINK };
            registers.set_pair([scalar::EXEC, high], exec);
            registers.set_scc(exec != 0);
        }
    };
}

fn kernel(opcode: Opcode) -> Option<Kernel> {
    if let Operation::Compare(_) = opcode.info().operation {
        return Some(match opcode.info().src[0] {
            Type::I32 => with_scc!(|i| holds(i.detail, i.signed_a().cmp(&i.signed_b()))),
            _ => with_scc!(|i| holds(i.detail, i.a.cmp(&i.b))),
        });
    }
    arithmetic(opcode).or_else(|| bitwise(opcode)).or_else(|| state(opcode))
}

fn arithmetic(opcode: Opcode) -> Option<Kernel> {
    use Opcode::*;
    Some(match opcode {
        SMovB32 | SMovB64 | SMovkI32 | SGetpcB64 => plain!(|i| i.a),
        SCmovB32 | SCmovB64 | SCmovkI32 | SCselectB32 | SCselectB64 => {
            plain!(|i| if i.scc { i.a } else { i.b })
        }
        SAddU32 => with_scc!(|i| carrying(i.a + i.b)),
        SAddcU32 => with_scc!(|i| carrying(i.a + i.b + u64::from(i.scc))),
        SSubU32 => with_scc!(|i| carrying(i.a.wrapping_sub(i.b))),
        SSubbU32 => with_scc!(|i| carrying(i.a.wrapping_sub(i.b + u64::from(i.scc)))),
        SAddI32 | SAddkI32 => with_scc!(|i| overflowing(i.signed_a() + i.signed_b())),
        SSubI32 => with_scc!(|i| overflowing(i.signed_a() - i.signed_b())),
        SLshl1AddU32 | SLshl2AddU32 | SLshl3AddU32 | SLshl4AddU32 => {
            with_scc!(|i| carrying((i.a << i.detail) + i.b))
        }
        SMinI32 => with_scc!(|i| choosing_first(i, i.signed_a() < i.signed_b())),
        SMinU32 => with_scc!(|i| choosing_first(i, i.a < i.b)),
        SMaxI32 => with_scc!(|i| choosing_first(i, i.signed_a() > i.signed_b())),
        SMaxU32 => with_scc!(|i| choosing_first(i, i.a > i.b)),
        SMulI32 | SMulkI32 => plain!(|i| i.a * i.b),
        SMulHiU32 => plain!(|i| (i.a * i.b) >> 32),
        SMulHiI32 => plain!(|i| ((i.signed_a() * i.signed_b()) >> 32) as u64),
        SAbsI32 => tested!(|i| i.signed_a().unsigned_abs()),
        SAbsdiffI32 => tested!(|i| u64::from((i.a.wrapping_sub(i.b) as i32).unsigned_abs())),
        SSextI32I8 => plain!(|i| i.a as i8 as u64),
        SSextI32I16 => plain!(|i| i.a as i16 as u64),
        SPackLlB32B16 => plain!(|i| i.a & 0xffff | i.b << 16),
        SPackLhB32B16 => plain!(|i| i.a & 0xffff | i.b & 0xffff_0000),
        SPackHlB32B16 => plain!(|i| i.a >> 16 | i.b << 16),
        SPackHhB32B16 => plain!(|i| i.a >> 16 | i.b & 0xffff_0000),
        _ => return None,
    })
}

fn bitwise(opcode: Opcode) -> Option<Kernel> {
    use Opcode::*;
    Some(match opcode {
        SNotB32 | SNotB64 => tested!(|i| !i.a),
        SAndB32 | SAndB64 => tested!(|i| i.a & i.b),
        SOrB32 | SOrB64 => tested!(|i| i.a | i.b),
        SXorB32 | SXorB64 => tested!(|i| i.a ^ i.b),
        SAndn2B32 | SAndn2B64 => tested!(|i| i.a & !i.b),
        SOrn2B32 | SOrn2B64 => tested!(|i| i.a | !i.b),
        SNandB32 | SNandB64 => tested!(|i| !(i.a & i.b)),
        SNorB32 | SNorB64 => tested!(|i| !(i.a | i.b)),
        SXnorB32 | SXnorB64 => tested!(|i| !(i.a ^ i.b)),
        SLshlB32 | SLshlB64 => tested!(|i| i.a << i.shift()),
        SLshrB32 | SLshrB64 => tested!(|i| i.a >> i.shift()),
        SAshrI32 | SAshrI64 => tested!(|i| (i.signed_a() >> i.shift()) as u64),
        SBfeU32 | SBfeU64 => tested!(|i| i.extract(false)),
        SBfeI32 | SBfeI64 => tested!(|i| i.extract(true)),
        SBfmB32 => plain!(|i| ((1 << (i.a & 31)) - 1) << (i.b & 31)),
        SBfmB64 => plain!(|i| ((1 << (i.a & 63)) - 1) << (i.b & 63)),
        SBrevB32 | SBrevB64 => plain!(|i| i.a.reverse_bits() >> (64 - i.width)),
        SBcnt0I32B32 | SBcnt0I32B64 => tested!(|i| u64::from(i.inverted().count_ones())),
        SBcnt1I32B32 | SBcnt1I32B64 => tested!(|i| u64::from(i.a.count_ones())),
        SFf0I32B32 | SFf0I32B64 => plain!(|i| trailing(i.inverted())),
        SFf1I32B32 | SFf1I32B64 => plain!(|i| trailing(i.a)),
        SFlbitI32B32 | SFlbitI32B64 => plain!(|i| i.leading(i.a)),
        SFlbitI32 | SFlbitI32I64 => {
            plain!(|i| i.leading(if i.signed_a() < 0 { i.inverted() } else { i.a }))
        }
        SBitset0B32 | SBitset0B64 => plain!(|i| i.b & !(1 << (i.a as u32 % i.result_width))),
        SBitset1B32 | SBitset1B64 => plain!(|i| i.b | 1 << (i.a as u32 % i.result_width)),
        SBitcmp0B32 | SBitcmp0B64 => with_scc!(|i| (0, i.a >> i.shift() & 1 == 0)),
        SBitcmp1B32 | SBitcmp1B64 => with_scc!(|i| (0, i.a >> i.shift() & 1 == 1)),
        SWqmB32 | SWqmB64 => tested!(|i| whole_quads(i.a)),
        SQuadmaskB32 | SQuadmaskB64 => {
            tested!(|i| lanes_of(occupied_quads(i.a)).map(|bit| 1 << (bit / 4)).sum::<u64>())
        }
        SBitreplicateB64B32 => plain!(|i| lanes_of(i.a).map(|bit| 3 << (2 * bit)).sum()),
        _ => return None,
    })
}

/// The opcodes that reach `EXEC`, the float mode, or a register chosen by `M0`.
fn state(opcode: Opcode) -> Option<Kernel> {
    use Opcode::*;
    Some(match opcode {
        SAndSaveexecB32 | SAndSaveexecB64 => masking!(true, |i| i.a & i.b),
        SOrSaveexecB32 | SOrSaveexecB64 => masking!(true, |i| i.a | i.b),
        SXorSaveexecB32 | SXorSaveexecB64 => masking!(true, |i| i.a ^ i.b),
        SAndn1SaveexecB32 | SAndn1SaveexecB64 => masking!(true, |i| !i.a & i.b),
        SAndn2SaveexecB32 | SAndn2SaveexecB64 => masking!(true, |i| i.a & !i.b),
        SOrn1SaveexecB32 | SOrn1SaveexecB64 => masking!(true, |i| !i.a | i.b),
        SOrn2SaveexecB32 | SOrn2SaveexecB64 => masking!(true, |i| i.a | !i.b),
        SNandSaveexecB32 | SNandSaveexecB64 => masking!(true, |i| !(i.a & i.b)),
        SNorSaveexecB32 | SNorSaveexecB64 => masking!(true, |i| !(i.a | i.b)),
        SXnorSaveexecB32 | SXnorSaveexecB64 => masking!(true, |i| !(i.a ^ i.b)),
        SAndn1WrexecB32 | SAndn1WrexecB64 => masking!(false, |i| !i.a & i.b),
        SAndn2WrexecB32 | SAndn2WrexecB64 => masking!(false, |i| i.a & !i.b),
        SRoundMode => |registers, step| set_mode_bits(registers, step, 0),
        SDenormMode => |registers, step| set_mode_bits(registers, step, 4),
        SMovrelsB32 | SMovrelsB64 => |registers, step| {
            let value = registers.pair(relative(registers, step.src[0].scalars, scalar::ZERO));
            registers.set_pair(step.scalars, value);
        },
        SMovreldB32 | SMovreldB64 => |registers, step| {
            let value = step.src[0].uniform(registers);
            registers.set_pair(relative(registers, step.scalars, scalar::SINK), value);
        },
        _ => return None,
    })
}

fn set_mode_bits(registers: &mut Registers, step: &Step, first: u32) {
    let value = step.src[0].constant as u32 & 15;
    registers.mode = Mode::new(registers.mode.bits() & !(15 << first) | value << first);
}

/// The registers `M0` places further on, or `outside` for any that are not general ones.
fn relative(registers: &Registers, pair: [u8; 2], outside: u8) -> [u8; 2] {
    pair.map(|index| match u32::from(index).saturating_add(registers.scalar(scalar::M0)) {
        index @ 0..Operand::SGPR_COUNT => index as u8,
        _ => outside,
    })
}

/// Brings `VCCZ` and `EXECZ` up to date, for an instruction that reads one.
pub(super) fn test_masks(registers: &mut Registers, _: &Step) {
    for (flag, mask) in [(scalar::VCCZ, scalar::VCC), (scalar::EXECZ, scalar::EXEC)] {
        registers.scalars[usize::from(flag)] = (registers.lane_mask(mask) == 0).into();
    }
}
