//! Machine code to instructions.

use crate::layout::*;
use crate::*;

/// Why some words are not an instruction that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("{0:#010x} is in no instruction format")]
    UnknownFormat(u32),
    #[error("{0:?} opcode {1:#x} is not in the opcode table")]
    UnknownOpcode(Format, u32),
    #[error("{} has an unknown {}", .0.name(), .1)]
    UnknownField(Opcode, &'static str),
}

const OMODS: [Omod; 4] = [Omod::None, Omod::Mul2, Omod::Mul4, Omod::Div2];

impl Instruction {
    /// Decodes the instruction at the start of `code`, and tells how many dwords it takes.
    pub fn decode(isa: Isa, code: &[u32]) -> Result<(Instruction, usize), DecodeError> {
        let &first = code.first().ok_or(DecodeError::Truncated)?;
        let bits = u64::from(first) | u64::from(code.get(1).copied().unwrap_or(0)) << 32;
        let header = Header::matching(first).ok_or(DecodeError::UnknownFormat(first))?;
        let number = header.code(bits);
        let opcode = Opcode::from_code(isa, header.format, number)
            .ok_or(DecodeError::UnknownOpcode(header.format, number))?;

        let mut decoder = Decoder { bits, out: Instruction::new(opcode, &[], &[]) };
        decoder.out.fields = match header.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc => decoder.scalar(),
            Format::Sopk | Format::Sopp => decoder.scalar_immediate(),
            Format::Smem => decoder.smem(),
            Format::Vop1 | Format::Vop2 | Format::Vopc => decoder.short_vector()?,
            Format::Vop3 if opcode.interpolates() => decoder.long_interp()?,
            Format::Vop3 => decoder.vop3(),
            Format::Vop3p => decoder.vop3p(),
            Format::Vintrp => decoder.vintrp()?,
            Format::Ds => decoder.ds(),
            Format::Mubuf | Format::Mtbuf => decoder.buffer()?,
            Format::Flat | Format::Global | Format::Scratch => decoder.flat()?,
            Format::Mimg => decoder.image(code)?,
            Format::Exp => decoder.export()?,
        };
        let mut instruction = decoder.finish();
        let takes_no_literal = matches!(
            instruction.fields,
            Fields::Sdwa(_) | Fields::Dpp16(_) | Fields::Dpp8(_) | Fields::Buffer(_)
        );
        if takes_no_literal && instruction.has_literal() {
            return Err(DecodeError::UnknownField(opcode, "form with a literal"));
        }
        let size = instruction.size_dwords() as usize;
        let &last = code.get(size - 1).ok_or(DecodeError::Truncated)?;
        if instruction.has_literal() {
            instruction.literal = last;
        }
        Ok((instruction, size))
    }
}

/// Each format's method fills every operand that the format has room for and returns its fields.
struct Decoder {
    bits: u64,
    out: Instruction,
}

impl Decoder {
    /// Drops the operands that this opcode does not have.
    fn finish(mut self) -> Instruction {
        let info = self.out.opcode.info();
        let operands = self.out.dst.iter_mut().chain(&mut self.out.src);
        for (operand, &ty) in operands.zip(info.dst.iter().chain(&info.src)) {
            if ty == Type::None {
                *operand = Operand::NONE;
            }
        }
        self.out
    }

    fn operand(&self, field: Field) -> Operand {
        Operand::from_code(field.get(self.bits))
    }

    fn vgpr(&self, field: Field) -> Operand {
        Operand::vgpr(field.get(self.bits))
    }

    fn unknown(&self, field: &'static str) -> DecodeError {
        DecodeError::UnknownField(self.out.opcode, field)
    }

    fn choice<T: Copy>(
        &self,
        field: Field,
        of: &[T],
        name: &'static str,
    ) -> Result<T, DecodeError> {
        of.get(field.get(self.bits) as usize).copied().ok_or(self.unknown(name))
    }

    fn vector_result(&self, field: Field) -> Operand {
        if self.out.opcode.has_scalar_result() { self.operand(field) } else { self.vgpr(field) }
    }

    fn scalar(&mut self) -> Fields {
        self.out.dst[0] = self.operand(sop::DST);
        [self.out.src[0], self.out.src[1]] = sop::SRC.map(|field| self.operand(field));
        Fields::None
    }

    fn scalar_immediate(&mut self) -> Fields {
        let register = self.operand(sop::DST);
        self.out.dst[0] = register;
        self.out.src[0] =
            if self.out.opcode.has(Flags::LITERAL) { Operand::LITERAL } else { register };
        Fields::Immediate(sop::IMMEDIATE.get(self.bits) as u16)
    }

    fn smem(&mut self) -> Fields {
        self.out.dst[0] = self.operand(smem::DATA);
        self.out.src[0] = Operand::sgpr(smem::BASE.get(self.bits) * 2);
        if self.operand(smem::SOFFSET) != Operand::NULL {
            self.out.src[1] = self.operand(smem::SOFFSET);
        }
        let offset = smem::OFFSET.signed(self.bits);
        Fields::Smem(Smem { offset, cache: smem::CACHE.get(self.bits) })
    }

    fn short_vector(&mut self) -> Result<Fields, DecodeError> {
        let opcode = self.out.opcode;
        let compares = opcode.format() == Format::Vopc;
        let dst = if compares { Operand::VCC } else { self.vector_result(vop::DST) };
        let (src0, src1) = (self.operand(vop::SRC0), self.vgpr(vop::SRC1));
        self.out.dst = [dst, Operand::VCC];
        self.out.src = match opcode {
            Opcode::VFmamkF32 | Opcode::VFmamkF16 => [src0, Operand::LITERAL, src1, Operand::NONE],
            Opcode::VFmaakF32 | Opcode::VFmaakF16 => [src0, src1, Operand::LITERAL, Operand::NONE],
            _ => [src0, src1, Operand::VCC, Operand::NONE],
        };
        match src0.code() {
            vop::MARK_SDWA if opcode.has(Flags::SDWA) => self.sdwa(),
            vop::MARK_SDWA => Err(self.unknown("SDWA form")),
            vop::MARK_DPP16 => self.dpp16(),
            mark @ (vop::MARK_DPP8 | vop::MARK_DPP8_FETCH_INACTIVE) => {
                self.out.src[0] = self.vgpr(vop::MOVED_SRC0);
                Ok(Fields::Dpp8(Dpp8 {
                    lanes: dpp::LANES.get(self.bits),
                    fetch_inactive: mark == vop::MARK_DPP8_FETCH_INACTIVE,
                }))
            }
            _ => Ok(Fields::None),
        }
    }

    fn sdwa(&mut self) -> Result<Fields, DecodeError> {
        let bits = self.bits;
        let mut fields = Sdwa {
            sign_extend: get_each(&sdwa::SIGN_EXTEND, bits),
            abs: get_each(&sdwa::ABS, bits),
            neg: get_each(&sdwa::NEG, bits),
            ..Sdwa::default()
        };
        for (slot, field) in [vop::MOVED_SRC0, vop::SRC1].into_iter().enumerate() {
            if self.out.opcode.info().src[slot] != Type::None {
                let scalar = sdwa::SCALAR[slot].flag(bits);
                self.out.src[slot] = if scalar { self.operand(field) } else { self.vgpr(field) };
                fields.src[slot] = self.choice(sdwa::SELECT[slot], &Select::ALL, "selection")?;
            }
        }
        if self.out.opcode.format() != Format::Vopc {
            let unused = [Unused::Pad, Unused::SignExtend, Unused::Preserve];
            fields.dst = self.choice(sdwa::DST_SELECT, &Select::ALL, "selection")?;
            fields.unused = self.choice(sdwa::UNUSED, &unused, "treatment of unused bits")?;
            fields.omod = OMODS[sdwa::OMOD.get(bits) as usize];
            fields.clamp = sdwa::CLAMP.flag(bits);
        } else if sdwa::HAS_MASK_DST.flag(bits) {
            self.out.dst[0] = self.operand(sdwa::MASK_DST);
        }
        Ok(Fields::Sdwa(fields))
    }

    fn dpp16(&mut self) -> Result<Fields, DecodeError> {
        let bits = self.bits;
        self.out.src[0] = self.vgpr(vop::MOVED_SRC0);
        Ok(Fields::Dpp16(Dpp16 {
            control: DppControl::from_code(dpp::CONTROL.get(bits))
                .ok_or(self.unknown("DPP control"))?,
            row_mask: dpp::ROW_MASK.byte(bits),
            bank_mask: dpp::BANK_MASK.byte(bits),
            bound_control: dpp::BOUND_CONTROL.flag(bits),
            fetch_inactive: dpp::FETCH_INACTIVE.flag(bits),
            abs: get_each(&dpp::ABS, bits),
            neg: get_each(&dpp::NEG, bits),
        }))
    }

    fn long_operands(&mut self) {
        self.out.dst = [self.vector_result(vop3::DST), self.operand(vop3::MASK_DST)];
        for (slot, field) in vop3::SRC.into_iter().enumerate() {
            self.out.src[slot] = self.operand(field);
        }
    }

    fn modifiers(&self) -> Vop3 {
        let bits = self.bits;
        let one_result = self.out.opcode.info().dst[1] == Type::None;
        Vop3 {
            abs: if one_result { vop3::ABS.byte(bits) } else { 0 },
            opsel: if one_result { vop3::OPSEL.byte(bits) } else { 0 },
            neg: vop3::NEG.byte(bits),
            omod: OMODS[vop3::OMOD.get(bits) as usize],
            clamp: vop3::CLAMP.flag(bits),
        }
    }

    fn vop3(&mut self) -> Fields {
        self.long_operands();
        Fields::Vop3(self.modifiers())
    }

    fn vop3p(&mut self) -> Fields {
        self.long_operands();
        Fields::Vop3p(Vop3p {
            opsel: vop3::OPSEL_LO.byte(self.bits),
            opsel_hi: get_each(&vop3::OPSEL_HI, self.bits),
            neg_lo: vop3::NEG.byte(self.bits),
            neg_hi: vop3::NEG_HI.byte(self.bits),
            clamp: vop3::CLAMP.flag(self.bits),
        })
    }

    fn parameter(&self, field: Field) -> Result<Parameter, DecodeError> {
        if self.out.opcode != Opcode::VInterpMovF32 {
            return Ok(Parameter::default());
        }
        self.choice(field, &[Parameter::P10, Parameter::P20, Parameter::P0], "parameter")
    }

    fn vintrp(&mut self) -> Result<Fields, DecodeError> {
        self.out.dst[0] = self.vgpr(vintrp::DST);
        self.out.src[0] = self.vgpr(vintrp::SRC);
        Ok(Fields::Interp(Interp {
            attribute: vintrp::ATTRIBUTE.byte(self.bits),
            channel: vintrp::CHANNEL.byte(self.bits),
            parameter: self.parameter(vintrp::SRC)?,
            ..Interp::default()
        }))
    }

    fn long_interp(&mut self) -> Result<Fields, DecodeError> {
        self.long_operands();
        self.out.src.rotate_left(1);
        let modifiers = self.modifiers();
        Ok(Fields::Interp(Interp {
            attribute: vop3::ATTRIBUTE.byte(self.bits),
            channel: vop3::CHANNEL.byte(self.bits),
            parameter: self.parameter(vop3::SRC[1])?,
            high: vop3::HIGH.flag(self.bits),
            vop3: Some(Vop3 { abs: modifiers.abs >> 1, neg: modifiers.neg >> 1, ..modifiers }),
        }))
    }

    fn ds(&mut self) -> Fields {
        self.out.dst[0] = self.vgpr(ds::DST);
        for (slot, field) in ds::SRC.into_iter().enumerate() {
            self.out.src[slot] = self.vgpr(field);
        }
        Fields::Ds(Ds { offset: ds::OFFSET.get(self.bits) as u16, gds: ds::GDS.flag(self.bits) })
    }

    /// The address, the data and, unless an atomic returns nothing, the result.
    fn memory_operands(&mut self, dst: Field, cache: Cache) {
        let atomic = matches!(self.out.opcode.info().operation, Operation::Atomic(_));
        if !atomic || cache.glc {
            self.out.dst[0] = self.vgpr(dst);
        }
        self.out.src[0] = self.vgpr(vmem::ADDRESS);
        self.out.src[1] = self.vgpr(vmem::DATA);
    }

    fn descriptor(&self, field: Field) -> Operand {
        Operand::sgpr(field.get(self.bits) * 4)
    }

    fn buffer(&mut self) -> Result<Fields, DecodeError> {
        let bits = self.bits;
        let typed = self.out.opcode.format() == Format::Mtbuf;
        if !typed && buffer::LDS.flag(bits) {
            return Err(self.unknown("LDS destination"));
        }
        let fields = Buffer {
            offset: vmem::OFFSET.get(bits) as u16,
            offen: buffer::OFFEN.flag(bits),
            idxen: buffer::IDXEN.flag(bits),
            tfe: buffer::TFE.flag(bits),
            format: if typed { buffer::FORMAT.byte(bits) } else { 0 },
            cache: buffer::CACHE.get(bits),
        };
        self.memory_operands(vmem::DATA, fields.cache);
        if !fields.offen && !fields.idxen {
            self.out.src[0] = Operand::NONE;
        }
        self.out.src[2] = self.descriptor(vmem::DESCRIPTOR);
        self.out.src[3] = self.operand(buffer::SOFFSET);
        Ok(Fields::Buffer(fields))
    }

    fn flat(&mut self) -> Result<Fields, DecodeError> {
        if flat::LDS.flag(self.bits) {
            return Err(self.unknown("LDS destination"));
        }
        let cache = flat::CACHE.get(self.bits);
        self.memory_operands(flat::DST, cache);
        let scalar_address = self.operand(flat::SCALAR_ADDRESS);
        if scalar_address != Operand::NULL {
            if scalar_address.code() != flat::NO_ADDRESS {
                self.out.src[2] = scalar_address;
            }
            if self.out.opcode.format() == Format::Scratch {
                self.out.src[0] = Operand::NONE;
            }
        }
        Ok(Fields::Flat(Flat { offset: vmem::OFFSET.signed(self.bits) as i16, cache }))
    }

    fn image(&mut self, code: &[u32]) -> Result<Fields, DecodeError> {
        let bits = self.bits;
        let mut fields = Image {
            dmask: image::DMASK.byte(bits),
            dim: Dim::ALL[image::DIM.get(bits) as usize],
            unorm: image::UNORM.flag(bits),
            r128: image::R128.flag(bits),
            a16: image::A16.flag(bits),
            d16: image::D16.flag(bits),
            tfe: image::TFE.flag(bits),
            lwe: image::LWE.flag(bits),
            cache: image::CACHE.get(bits),
            nsa: None,
        };
        let nsa_dwords = image::NSA_DWORDS.get(bits) as usize;
        if nsa_dwords > 0 {
            let count = self.out.image_address_dwords(&fields) as usize - 1;
            if count.div_ceil(4) != nsa_dwords {
                return Err(self.unknown("address length"));
            }
            let words = code.get(2..2 + nsa_dwords).ok_or(DecodeError::Truncated)?;
            let registers = words.iter().flat_map(|word| word.to_le_bytes());
            for (slot, register) in fields.nsa.insert([0; 12])[..count].iter_mut().zip(registers) {
                *slot = register;
            }
        }
        self.memory_operands(vmem::DATA, fields.cache);
        self.out.src[2] = self.descriptor(vmem::DESCRIPTOR);
        self.out.src[3] = self.descriptor(image::SAMPLER);
        Ok(Fields::Image(fields))
    }

    fn export(&mut self) -> Result<Fields, DecodeError> {
        let bits = self.bits;
        let fields = Export {
            target: ExportTarget::from_code(export::TARGET.get(bits))
                .ok_or(self.unknown("target"))?,
            enable: export::ENABLE.byte(bits),
            compressed: export::COMPRESSED.flag(bits),
            done: export::DONE.flag(bits),
            valid_mask: export::VALID_MASK.flag(bits),
        };
        for slot in (0..4).filter(|&slot| fields.reads(slot)) {
            self.out.src[slot] = self.vgpr(export::SRC[slot]);
        }
        Ok(Fields::Export(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sdwa_dpp_and_buffer_instructions_have_no_literal() {
        // A shift with SDWA, `v_fmamk_f32` with DPP, and a buffer load.
        for code in
            [[0x34ed_fef9, 0x8606_0603], [0x5800_00fa, 0xff00_0000], [0xe030_0000, 0xff00_0000]]
        {
            let error = Instruction::decode(Isa::Gfx10_3, &[code[0], code[1], 0]).unwrap_err();
            assert!(error.to_string().ends_with("form with a literal"), "{code:x?}: {error}");
        }
    }
}
