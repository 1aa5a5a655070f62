//! From one allocated instruction to its shortest encoding.

use scoria_isa::{
    self as isa, Cache, Dim, Fields, Format, Instruction, Omod, Opcode, Operand as IsaOperand,
    Parameter, Select,
};

use crate::amd::{Attribute, ExportFields};
use crate::backend::emit::inline_constant;
use crate::backend::mir::{
    BufferControl, Dpp, Flags, ImageControl, Inst, Kind, Marks, Operand, Packed, Program, Sdwa,
    unpack,
};

fn register(operand: Operand) -> IsaOperand {
    if operand.is_register() {
        IsaOperand::from_code(operand.reg.0.into())
    } else {
        IsaOperand::NONE
    }
}

/// A bit for each source that has `marks`.
fn marked(sources: &[Operand], marks: Marks) -> u8 {
    sources.iter().rev().fold(0, |bits, source| bits << 1 | u8::from(source.has(marks)))
}

pub fn translate(program: &Program, inst: &Inst) -> Instruction {
    let opcode = inst.opcode().expect("pseudo-instructions have been lowered");
    let (results, sources) = (program.results(inst), program.sources(inst));
    let info = opcode.info();
    let mut out = Instruction::new(opcode, &[], &[]);
    for ((slot, &result), ty) in out.dst.iter_mut().zip(results).zip(info.dst) {
        if ty != isa::Type::None {
            *slot = register(result);
        }
    }
    for ((slot, &source), ty) in out.src.iter_mut().zip(sources).zip(info.src) {
        *slot = match (source.kind, source.as_constant()) {
            _ if ty == isa::Type::None => IsaOperand::NONE,
            (_, Some(bits)) => inline_constant(bits, ty).unwrap_or_else(|| {
                out.literal = if ty.is_16_bit() { bits & 0xffff } else { bits };
                IsaOperand::LITERAL
            }),
            (Kind::Temp | Kind::Fixed, _) => register(source),
            _ => IsaOperand::NONE,
        };
    }
    let cache =
        Cache { glc: inst.has(Flags::GLC), slc: inst.has(Flags::SLC), dlc: inst.has(Flags::DLC) };
    let (BufferControl { offset, format }, tfe) = (unpack(inst.imm), inst.has(Flags::SPARSE));
    out.with(match info.format {
        // The message stands where a source would.
        Format::Sop1 if opcode == Opcode::SSendmsgRtnB64 => {
            out.src[0] = IsaOperand::from_code(inst.imm);
            return out;
        }
        Format::Sop1 | Format::Sop2 | Format::Sopc => return shorten_scalar(out),
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 => {
            return vector_alu(out, inst, sources, program.isa.features().true16);
        }
        Format::Vop3p => Fields::Vop3p(packed(opcode, inst, sources)),
        Format::Sopk | Format::Sopp => Fields::Immediate(inst.imm as u16),
        Format::Smem => Fields::Smem(isa::Smem { offset: inst.imm as i32, cache }),
        Format::Ds => Fields::Ds(isa::Ds { offset, gds: inst.has(Flags::GDS) }),
        Format::Mubuf | Format::Mtbuf => {
            let (offen, idxen) = (inst.has(Flags::OFFEN), inst.has(Flags::IDXEN));
            Fields::Buffer(isa::Buffer { offset, offen, idxen, tfe, format, cache })
        }
        Format::Flat | Format::Global | Format::Scratch => {
            Fields::Flat(isa::Flat { offset: offset as i16, cache })
        }
        Format::Mimg if matches!(info.operation, isa::Operation::Intersect(_)) => {
            let address = sources[..1].iter().chain(&sources[4..]).flat_map(|it| it.registers());
            let mut numbers = [0; _];
            numbers.iter_mut().zip(address.skip(1)).for_each(|(number, reg)| *number = reg as u8);
            Fields::Image(isa::Image { nsa: Some(numbers), ..isa::Image::RAY })
        }
        Format::Mimg => {
            Fields::Image(isa::Image { tfe, ..image(unpack(inst.imm), sources, cache) })
        }
        Format::Exp => Fields::Export(unpack::<ExportFields>(inst.imm).into()),
        Format::Vinterp => {
            Fields::Vinterp(isa::Vinterp { wait_exp: inst.imm as u8, ..isa::Vinterp::default() })
        }
        Format::Ldsdir => {
            let Attribute { attribute, channel, .. } = unpack(inst.imm);
            let wait_vdst = isa::Dependencies::NONE.va_vdst;
            Fields::Ldsdir(isa::Ldsdir { attribute, channel, wait_vdst })
        }
        Format::Vintrp => {
            let Attribute { attribute, channel, parameter } = unpack(inst.imm);
            let parameter = [Parameter::P10, Parameter::P20, Parameter::P0][usize::from(parameter)];
            Fields::Interp(isa::Interp { attribute, channel, parameter, ..isa::Interp::default() })
        }
    })
}

fn image(
    ImageControl { dim, dmask, d16 }: ImageControl,
    sources: &[Operand],
    cache: Cache,
) -> isa::Image {
    let rest = || sources[4..].iter().flat_map(|part| part.registers());
    let is_sequential = rest().zip(sources[0].reg.index() + 1..).all(|(reg, next)| reg == next);
    // A sequential address of more than eight dwords may be read as sixteen.
    let nsa = (!is_sequential || rest().count() >= 8).then(|| {
        let mut numbers = [0; _];
        numbers.iter_mut().zip(rest()).for_each(|(number, reg)| *number = reg as u8);
        numbers
    });
    let unorm = sources[3].is_undefined();
    isa::Image {
        dmask,
        dim: Dim::ALL[usize::from(dim)],
        unorm,
        d16,
        cache,
        nsa,
        ..isa::Image::default()
    }
}

fn packed(opcode: Opcode, inst: &Inst, sources: &[Operand]) -> isa::Vop3p {
    if matches!(opcode.info().dst[0], isa::Type::PackedB16 | isa::Type::PackedF16) {
        let Packed { high, negated } = unpack(inst.imm);
        let absent = 0b111 >> sources.len() << sources.len();
        let [opsel, neg_lo] = [Marks::HIGH, Marks::NEGATE].map(|marks| marked(sources, marks));
        return isa::Vop3p {
            opsel,
            opsel_hi: high | absent,
            neg_lo,
            neg_hi: negated,
            clamp: inst.has(Flags::CLAMP),
        };
    }
    if !matches!(opcode, Opcode::VFmaMixF32 | Opcode::VFmaMixloF16) {
        // For those instructions, these bits say which factors are signed.
        let neg_lo = if matches!(opcode, Opcode::VDot4I32Iu8 | Opcode::VWmmaI3216x16x16Iu8) {
            inst.imm as u8
        } else {
            0
        };
        return isa::Vop3p { neg_lo, clamp: inst.has(Flags::CLAMP), ..isa::Vop3p::default() };
    }
    let [opsel, opsel_hi, neg_lo, neg_hi] =
        [Marks::HIGH, Marks::HALF, Marks::NEGATE, Marks::ABSOLUTE]
            .map(|marks| marked(sources, marks));
    isa::Vop3p { opsel, opsel_hi, neg_lo, neg_hi, clamp: inst.has(Flags::CLAMP) }
}

/// Uses a 16-bit immediate for a literal where there is such a form.
fn shorten_scalar(out: Instruction) -> Instruction {
    match (out.opcode, out.src[0], i16::try_from(out.literal as i32)) {
        (Opcode::SMovB32, IsaOperand::LITERAL, Ok(short)) => {
            Instruction::new(Opcode::SMovkI32, &out.dst[..1], &[])
                .with(Fields::Immediate(short as u16))
        }
        _ => out,
    }
}

fn vector_alu(mut out: Instruction, inst: &Inst, sources: &[Operand], true16: bool) -> Instruction {
    let (neg, abs) = (marked(sources, Marks::NEGATE), marked(sources, Marks::ABSOLUTE));
    let clamp = inst.has(Flags::CLAMP);
    if inst.has(Flags::DPP) {
        let rows = unpack::<Dpp>(inst.imm).fields();
        let is_short = !true16 || short_form(out).and_then(with_short_halves).is_some();
        return out.with(match is_short {
            true => Fields::Dpp16(isa::Dpp16 { neg, abs, ..rows }),
            false => Fields::Vop3Dpp(
                isa::Vop3 { neg, abs, ..isa::Vop3::default() },
                isa::Dpp::Rows(rows),
            ),
        });
    }
    let scales =
        [(Flags::TIMES_2, Omod::Mul2), (Flags::TIMES_4, Omod::Mul4), (Flags::HALVED, Omod::Div2)];
    let omod =
        scales.into_iter().find(|scale| inst.has(scale.0)).map_or(Omod::None, |scale| scale.1);
    if inst.has(Flags::SDWA) {
        let Sdwa { first, second, sign_extend } = unpack(inst.imm);
        let src = [first, second].map(|select| Select::ALL[usize::from(select)]);
        return out.with(Fields::Sdwa(isa::Sdwa {
            src,
            sign_extend,
            abs,
            neg,
            omod,
            clamp,
            ..isa::Sdwa::default()
        }));
    }
    let opsel = marked(sources, Marks::HIGH);
    let long = out.with(Fields::Vop3(isa::Vop3 { abs, neg, opsel, omod, clamp }));
    match (out.opcode, neg) {
        _ if abs != 0 || (opsel != 0 && !true16) || clamp || omod != Omod::None => return long,
        (Opcode::VAddF32, 1) => out.opcode = Opcode::VSubrevF32,
        (Opcode::VAddF32, 2) => out.opcode = Opcode::VSubF32,
        (Opcode::VAddF16, 1) => out.opcode = Opcode::VSubrevF16,
        (Opcode::VAddF16, 2) => out.opcode = Opcode::VSubF16,
        (_, 1..) => return long,
        _ => {}
    }
    out.high_halves = opsel;
    let is_fma = matches!(out.opcode, Opcode::VFmaF32 | Opcode::VFmaF16);
    let short = if is_fma { short_fma(out) } else { short_form(out) };
    if true16 { short.and_then(with_short_halves) } else { short }.unwrap_or(long)
}

/// With true 16-bit operands, a short encoding names the halves of the first 128 VGPRs, and no other upper half.
fn with_short_halves(short: Instruction) -> Option<Instruction> {
    let info = short.opcode.info();
    let is_out_of_reach = |operand: IsaOperand, ty: isa::Type, is_high: bool| {
        ty.is_16_bit() && operand.vgpr_index().map_or(is_high, |index| index >= 128)
    };
    let source = |slot: usize| {
        is_out_of_reach(short.src[slot], info.src[slot], short.high_halves >> slot & 1 != 0)
    };
    (!is_out_of_reach(short.dst[0], info.dst[0], false) && !(0..3).any(source)).then_some(short)
}

fn exchange_sources(out: &mut Instruction) {
    out.src.swap(0, 1);
    out.high_halves = out.high_halves & !3 | (out.high_halves & 1) << 1 | out.high_halves >> 1 & 1;
}

/// The 32-bit encodings have a VGPR as their second source, and VCC as every lane mask.
fn short_form(mut out: Instruction) -> Option<Instruction> {
    let info = out.opcode.info();
    let masks = out.dst.iter().zip(info.dst).chain(out.src.iter().zip(info.src));
    if info.format == Format::Vop3
        || masks.into_iter().any(|(&mask, ty)| ty == isa::Type::Mask && mask != IsaOperand::VCC)
    {
        return None;
    }
    if info.format != Format::Vop1 && !out.src[1].is_vgpr() {
        out.opcode = out.src[0].is_vgpr().then(|| out.opcode.swapped()).flatten()?;
        exchange_sources(&mut out);
    }
    Some(out)
}

fn short_fma(mut out: Instruction) -> Option<Instruction> {
    let [accumulate, add_literal, times_literal] = match out.opcode {
        Opcode::VFmaF32 => [Opcode::VFmacF32, Opcode::VFmaakF32, Opcode::VFmamkF32],
        _ => [Opcode::VFmacF16, Opcode::VFmaakF16, Opcode::VFmamkF16],
    };
    if !out.src[1].is_vgpr() {
        exchange_sources(&mut out);
    }
    let [a, b, c, none] = out.src;
    (out.opcode, out.src) = match (a, c) {
        _ if !b.is_vgpr() || out.high_halves & 4 != 0 => return None,
        _ if c == out.dst[0] => (accumulate, [a, b, none, none]),
        (IsaOperand::LITERAL, _) if c.is_vgpr() && out.high_halves == 0 => {
            (times_literal, [b, a, c, none])
        }
        (IsaOperand::LITERAL, _) => return None,
        (_, IsaOperand::LITERAL) => (add_literal, [a, b, c, none]),
        _ => return None,
    };
    Some(out)
}
