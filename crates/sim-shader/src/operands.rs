//! The limits on operands that an encoding does not enforce.

use scoria_isa::{Instruction, Opcode, Operand, Type, WaveSize};
use scoria_sim_mem::Fault;

/// Refuses operands that the encoding can hold but the hardware cannot read.
pub(crate) fn check_operands(instruction: &Instruction, wave: WaveSize) -> Result<(), Fault> {
    let results = (0..2).map(|slot| (instruction.dst[slot], instruction.dst_dwords(slot, wave)));
    let sources = (0..4).map(|slot| (instruction.src[slot], instruction.src_dwords(slot, wave)));
    for (operand, dwords) in results.chain(sources).filter(|&(each, _)| each != Operand::NULL) {
        let fits = match (operand.vgpr_index(), operand.sgpr_index()) {
            (Some(index), _) => index + dwords <= 256,
            (_, Some(index)) => index % dwords.clamp(1, 4) == 0 && index + dwords <= 128,
            _ => true,
        };
        if !fits {
            let message = format!("{dwords} registers cannot start at {operand:?}");
            return Err(Fault::illegal(message));
        }
    }
    if instruction.opcode.is_matrix_product() {
        let [a, b, c, _] = instruction.src;
        if !a.is_vgpr()
            || !b.is_vgpr()
            || !(c.is_vgpr() || c.is_constant())
            || c == Operand::LITERAL
        {
            return Err(Fault::illegal("a matrix that is neither in VGPRs nor an inline addend"));
        }
    }
    if instruction.opcode.format().is_vector_alu() {
        check_constant_bus(instruction)?;
    }
    Ok(())
}

/// A vector instruction reads at most two scalar values, and a 64-bit shift only one.
fn check_constant_bus(instruction: &Instruction) -> Result<(), Fault> {
    use Opcode::*;
    let is_on_bus = |source: &Operand| {
        *source == Operand::LITERAL || source.sgpr_index().is_some() && *source != Operand::NULL
    };
    let sources = &instruction.src;
    let is_new =
        |&slot: &usize| is_on_bus(&sources[slot]) && !sources[..slot].contains(&sources[slot]);
    let count = (0..3).filter(is_new).count();
    let limit =
        if matches!(instruction.opcode, VLshlrevB64 | VLshrrevB64 | VAshrrevI64) { 1 } else { 2 };
    let types = instruction.opcode.info().src;
    if count > limit {
        Err(Fault::illegal(format!("{count} scalar sources, where {limit} is the most")))
    } else if sources.iter().zip(types).any(|(source, ty)| ty == Type::Mask && source.is_vgpr()) {
        Err(Fault::illegal("a lane mask in a vector register"))
    } else {
        Ok(())
    }
}

/// The operations of a pair share the ports of the register file, and silicon does not check that they can.
pub(crate) fn check_pair(instruction: &Instruction) -> Result<(), Fault> {
    match instruction.unpaired() {
        Some([x, y]) if Instruction::paired(&x, &y).is_none() => Err(Fault::strict(
            "dual-issue",
            "the operations of a pair read one VGPR bank through the same port, or more than two scalar values",
        )),
        _ => Ok(()),
    }
}
