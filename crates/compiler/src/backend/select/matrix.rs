//! Products of cooperative matrices. The instruction writes every lane, so no wave may reach it with only some.

use scoria_ir::{Factor, Factors, Value};
use scoria_isa::Opcode::*;

use super::values::Values;
use crate::abi::File;
use crate::backend::Error;
use crate::backend::emit::Emitter;
use crate::backend::mir::{Flags, Marks, Operand};

/// The result takes the place of the addend, so a chain of products, or a loop of them, moves nothing.
pub fn product(
    e: &mut Emitter,
    values: &mut Values<'_>,
    value: Value,
    args: &[Value],
) -> Result<(), Error> {
    let Factors { left, right } = values.body[value].imm.into();
    let opcode = match (left, values.bits(value)) {
        (Factor::Half, 16) => VWmmaF1616x16x16F16,
        (Factor::Half, _) => VWmmaF3216x16x16F16,
        _ => VWmmaI3216x16x16Iu8,
    };
    let widths = opcode.info().src.map(|ty| ty.dwords(e.wave_size));
    if !e.has(opcode)
        || args.iter().zip(widths).any(|(&arg, width)| values.dwords(arg).len() != width as usize)
    {
        return Err(values.unsupported(value));
    }
    let [a, b] = [0, 1].map(|slot| e.tuple(File::Vgpr, values.dwords(args[slot])));
    let (addend, flags) = match values.dwords(args[2]) {
        sums if sums.iter().all(|&sum| sum == Operand::ZERO) => {
            (Operand::ZERO, Flags::EARLY_CLOBBER)
        }
        sums => (e.tuple(File::Vgpr, sums).with(Marks::TIED), Flags::empty()),
    };
    let result = e.temp(File::Vgpr, widths[2]);
    let signed =
        u32::from(left == Factor::SignedByte) | u32::from(right == Factor::SignedByte) << 1;
    e.emit(opcode, &[result], &[a, b, addend]).set(flags, signed);
    values.set_split(e, value, result);
    Ok(())
}
