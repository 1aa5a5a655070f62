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
        let layout = isa.layout();
        let mut decoder =
            Decoder { isa, layout, bits, code, out: Instruction::new(Opcode::SNop, &[], &[]) };
        if isa.features().dual_issue && vopd::PREFIX.0.get(bits) == vopd::PREFIX.1 {
            decoder.dual()?;
        } else {
            decoder.single(layout.matching(first).ok_or(DecodeError::UnknownFormat(first))?)?;
        }
        let mut instruction = decoder.out;
        let takes_no_literal = matches!(
            instruction.fields,
            Fields::Sdwa(_)
                | Fields::Dpp16(_)
                | Fields::Dpp8(_)
                | Fields::Vop3Dpp(..)
                | Fields::Vop3pDpp(..)
                | Fields::Vinterp(_)
                | Fields::Buffer(_)
        );
        if takes_no_literal && instruction.has_literal() {
            return Err(decoder.unknown("form with a literal"));
        }
        let size = instruction.size_dwords(isa) as usize;
        let &last = code.get(size - 1).ok_or(DecodeError::Truncated)?;
        if instruction.has_literal() {
            instruction.literal = last;
        }
        Ok((instruction, size))
    }
}

/// Each format's method fills every operand that the format has room for and returns its fields.
struct Decoder<'a> {
    isa: Isa,
    layout: &'static Layout,
    /// The first two dwords of `code`.
    bits: u64,
    code: &'a [u32],
    out: Instruction,
}

impl Decoder<'_> {
    fn single(&mut self, header: &Header) -> Result<(), DecodeError> {
        let number = header.code(self.bits);
        let opcode = Opcode::from_code(self.isa, header.format, number)
            .ok_or(DecodeError::UnknownOpcode(header.format, number))?;
        self.out.opcode = opcode;
        self.out.fields = match header.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc => self.scalar(),
            Format::Sopk | Format::Sopp => self.scalar_immediate(),
            Format::Smem => self.smem(),
            Format::Vop1 | Format::Vop2 | Format::Vopc => self.short_vector()?,
            Format::Vop3 if opcode.interpolates() => self.long_interp()?,
            Format::Vop3 => self.vop3()?,
            Format::Vop3p => self.vop3p()?,
            Format::Vintrp => self.vintrp()?,
            Format::Vinterp => self.vinterp(),
            Format::Ldsdir => self.ldsdir(),
            Format::Ds => self.ds(),
            Format::Mubuf | Format::Mtbuf => self.buffer()?,
            Format::Flat | Format::Global | Format::Scratch => self.flat()?,
            Format::Mimg => self.image()?,
            Format::Exp => self.export()?,
        };
        self.drop_absent_operands();
        if self.isa.features().true16
            && matches!(header.format, Format::Vop1 | Format::Vop2 | Format::Vopc)
        {
            self.find_high_halves();
        }
        Ok(())
    }

    fn dual(&mut self) -> Result<(), DecodeError> {
        let mut halves = [self.out; 2];
        for (index, half) in halves.iter_mut().enumerate() {
            let number = vopd::OPCODE[index].get(self.bits);
            self.out.opcode = Opcode::from_dual_code(number)
                .ok_or(DecodeError::UnknownOpcode(Format::Vop2, number))?;
            let opposite = !vopd::DST[0].get(self.bits) & index as u32;
            self.out.dst[0] = Operand::vgpr(vopd::DST[index].get(self.bits) << index | opposite);
            self.place_sources(self.operand(vopd::SRC0[index]), self.vgpr(vopd::SRC1[index]));
            self.drop_absent_operands();
            *half = self.out;
        }
        let [first, Instruction { opcode, dst, src, .. }] = halves;
        self.out =
            first.with(Fields::Dual(Dual { opcode, dst: dst[0], src: [src[0], src[1], src[2]] }));
        Ok(())
    }

    fn drop_absent_operands(&mut self) {
        let info = self.out.opcode.info();
        let operands = self.out.dst.iter_mut().chain(&mut self.out.src);
        for (operand, &ty) in operands.zip(info.dst.iter().chain(&info.src)) {
            if ty == Type::None {
                *operand = Operand::NONE;
            }
        }
    }

    fn find_high_halves(&mut self) {
        let info = self.out.opcode.info();
        let operands = self.out.src[..3].iter_mut().chain(&mut self.out.dst[..1]);
        for (bit, (operand, ty)) in operands.zip(info.src[..3].iter().chain(&info.dst)).enumerate()
        {
            if let Some(index @ vop::HIGH_HALF..) = operand.vgpr_index().filter(|_| ty.is_16_bit())
            {
                *operand = Operand::vgpr(index - vop::HIGH_HALF);
                self.out.high_halves |= 1 << bit;
            }
        }
    }

    /// The sources of a short encoding, with those that it only implies.
    fn place_sources(&mut self, first: Operand, second: Operand) {
        use Opcode::*;
        self.out.src = match self.out.opcode {
            VFmamkF32 | VFmamkF16 | SFmamkF32 => [first, Operand::LITERAL, second, Operand::NONE],
            VFmaakF32 | VFmaakF16 | SFmaakF32 => [first, second, Operand::LITERAL, Operand::NONE],
            _ => [first, second, Operand::VCC, Operand::NONE],
        };
    }

    fn operand(&self, field: Field) -> Operand {
        self.layout.renamed(Operand::from_code(field.get(self.bits)))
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
        self.place_sources(self.operand(sop::SRC[0]), self.operand(sop::SRC[1]));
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
        Fields::Smem(Smem { offset, cache: self.layout.scalar_cache.get(self.bits) })
    }

    fn short_vector(&mut self) -> Result<Fields, DecodeError> {
        let opcode = self.out.opcode;
        let compares = opcode.format() == Format::Vopc;
        let dst = if compares { Operand::VCC } else { self.vector_result(vop::DST) };
        let (src0, src1) = (self.operand(vop::SRC0), self.vgpr(vop::SRC1));
        self.out.dst = [dst, Operand::VCC];
        self.place_sources(src0, src1);
        if src0.code() == vop::MARK_SDWA {
            let exists = opcode.has(Flags::SDWA) && self.isa.features().sdwa;
            return if exists { self.sdwa() } else { Err(self.unknown("SDWA form")) };
        }
        Ok(match self.dpp(self.bits)? {
            Some(Dpp::Rows(fields)) => Fields::Dpp16(fields),
            Some(Dpp::Eights(fields)) => Fields::Dpp8(fields),
            None => Fields::None,
        })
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

    /// Reads the upper dword of `bits` if the first source says that it holds DPP.
    fn dpp(&mut self, bits: u64) -> Result<Option<Dpp>, DecodeError> {
        let dpp = match self.out.src[0].code() {
            vop::MARK_DPP16 => Dpp::Rows(Dpp16 {
                control: DppControl::from_code(dpp::CONTROL.get(bits))
                    .ok_or(self.unknown("DPP control"))?,
                row_mask: dpp::ROW_MASK.byte(bits),
                bank_mask: dpp::BANK_MASK.byte(bits),
                bound_control: dpp::BOUND_CONTROL.flag(bits),
                fetch_inactive: dpp::FETCH_INACTIVE.flag(bits),
                abs: get_each(&dpp::ABS, bits),
                neg: get_each(&dpp::NEG, bits),
            }),
            mark @ (vop::MARK_DPP8 | vop::MARK_DPP8_FETCH_INACTIVE) => Dpp::Eights(Dpp8 {
                lanes: dpp::LANES.get(bits),
                fetch_inactive: mark == vop::MARK_DPP8_FETCH_INACTIVE,
            }),
            _ => return Ok(None),
        };
        self.out.src[0] = Operand::vgpr(vop::MOVED_SRC0.get(bits));
        Ok(Some(dpp))
    }

    /// The sources and the results of VOP3 and VOP3P, and their DPP.
    fn long_operands_with_dpp(&mut self) -> Result<Option<Dpp>, DecodeError> {
        self.long_operands();
        let dpp = self.dpp(u64::from(self.code.get(2).copied().unwrap_or(0)) << 32)?;
        let may_have_dpp = self.isa.features().long_dpp && self.out.opcode.has(Flags::LONG_DPP);
        if dpp.is_none() || may_have_dpp { Ok(dpp) } else { Err(self.unknown("DPP form")) }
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

    fn vop3(&mut self) -> Result<Fields, DecodeError> {
        let (dpp, fields) = (self.long_operands_with_dpp()?, self.modifiers());
        Ok(dpp.map_or(Fields::Vop3(fields), |dpp| Fields::Vop3Dpp(fields, dpp)))
    }

    fn vop3p(&mut self) -> Result<Fields, DecodeError> {
        let fields = Vop3p {
            opsel: vop3::OPSEL_LO.byte(self.bits),
            opsel_hi: get_each(&vop3::OPSEL_HI, self.bits),
            neg_lo: vop3::NEG.byte(self.bits),
            neg_hi: vop3::NEG_HI.byte(self.bits),
            clamp: vop3::CLAMP.flag(self.bits),
        };
        Ok(self
            .long_operands_with_dpp()?
            .map_or(Fields::Vop3p(fields), |dpp| Fields::Vop3pDpp(fields, dpp)))
    }

    fn vinterp(&mut self) -> Fields {
        self.long_operands();
        let modifiers = Vop3 { abs: 0, omod: Omod::None, ..self.modifiers() };
        Fields::Vinterp(Vinterp { modifiers, wait_exp: vinterp::WAIT_EXP.byte(self.bits) })
    }

    fn ldsdir(&mut self) -> Fields {
        self.out.dst[0] = self.vgpr(ldsdir::DST);
        Fields::Ldsdir(Ldsdir {
            attribute: vintrp::ATTRIBUTE.byte(self.bits),
            channel: vintrp::CHANNEL.byte(self.bits),
            wait_vdst: ldsdir::WAIT_VDST.byte(self.bits),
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
        self.out.dst[1] = self.out.src[0];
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
        let (bits, at) = (self.bits, &self.layout.buffer);
        let typed = self.out.opcode.format() == Format::Mtbuf;
        if !typed && at.lds.flag(bits) {
            return Err(self.unknown("LDS destination"));
        }
        let fields = Buffer {
            offset: buffer::OFFSET.get(bits) as u16,
            offen: at.offen.flag(bits),
            idxen: at.idxen.flag(bits),
            tfe: at.tfe.flag(bits),
            format: if typed { buffer::FORMAT.byte(bits) } else { 0 },
            cache: at.cache.get(bits),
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
        let at = &self.layout.flat;
        if at.lds.flag(self.bits) {
            return Err(self.unknown("LDS destination"));
        }
        let cache = at.cache.get(self.bits);
        self.memory_operands(flat::DST, cache);
        let scalar_address = self.operand(flat::SCALAR_ADDRESS);
        if scalar_address != Operand::NULL && scalar_address.code() != flat::NO_ADDRESS {
            self.out.src[2] = scalar_address;
        }
        let has_address = match self.isa.features().scratch_with_both_addresses {
            true => at.has_address.flag(self.bits),
            false => scalar_address == Operand::NULL,
        };
        if self.out.opcode.format() == Format::Scratch && !has_address {
            self.out.src[0] = Operand::NONE;
        }
        Ok(Fields::Flat(Flat { offset: at.offset.signed(self.bits) as i16, cache }))
    }

    fn image(&mut self) -> Result<Fields, DecodeError> {
        let (bits, at) = (self.bits, &self.layout.image);
        let mut fields = Image {
            dmask: image::DMASK.byte(bits),
            dim: Dim::ALL[at.dim.get(bits) as usize],
            unorm: at.unorm.flag(bits),
            r128: image::R128.flag(bits),
            a16: at.a16.flag(bits),
            d16: at.d16.flag(bits),
            tfe: at.tfe.flag(bits),
            lwe: at.lwe.flag(bits),
            cache: at.cache.get(bits),
            nsa: None,
        };
        let is_ray = matches!(self.out.opcode.info().operation, Operation::Intersect(_));
        if is_ray && fields != (Image { a16: fields.a16, ..Image::RAY }) {
            return Err(self.unknown("form"));
        }
        let nsa_dwords = at.nsa_dwords.get(bits) as usize;
        if nsa_dwords > 0 {
            let count = self.out.image_address_dwords(&fields) as usize - 1;
            let named = self.out.scattered_addresses(self.isa, &fields) >> 1;
            if named.count_ones().div_ceil(4) as usize != nsa_dwords {
                return Err(self.unknown("address length"));
            }
            let words = self.code.get(2..2 + nsa_dwords).ok_or(DecodeError::Truncated)?;
            let mut bytes = words.iter().flat_map(|word| word.to_le_bytes());
            let mut register = vmem::ADDRESS.byte(bits);
            for (index, slot) in fields.nsa.insert([0; 12])[..count].iter_mut().enumerate() {
                let byte = if named >> index & 1 != 0 { bytes.next() } else { None };
                register = byte.unwrap_or(register.wrapping_add(1));
                *slot = register;
            }
        }
        self.memory_operands(vmem::DATA, fields.cache);
        self.out.src[2] = self.descriptor(vmem::DESCRIPTOR);
        self.out.src[3] = self.descriptor(at.sampler);
        Ok(Fields::Image(fields))
    }

    fn export(&mut self) -> Result<Fields, DecodeError> {
        let (bits, at) = (self.bits, &self.layout.export);
        let fields = Export {
            target: ExportTarget::from_code(export::TARGET.get(bits))
                .filter(|target| target.exists_in(self.isa))
                .ok_or(self.unknown("target"))?,
            enable: export::ENABLE.byte(bits),
            compressed: at.compressed.flag(bits),
            done: export::DONE.flag(bits),
            valid_mask: at.valid_mask.flag(bits),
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
