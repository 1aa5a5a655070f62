//! Instructions as text, in the syntax of LLVM's assembler.

use std::fmt::{self, Display, Formatter, Result};

use crate::*;

impl Instruction {
    /// The instruction's text. The wave size decides how lane masks are named.
    pub fn display(&self, isa: Isa, wave: WaveSize) -> impl Display + use<> {
        let instruction = *self;
        fmt::from_fn(move |f| {
            let Some(halves) = instruction.unpaired() else {
                return Printer { f, instruction: &instruction, isa, wave, first: true }.print();
            };
            for (before, instruction) in ["", " :: "].into_iter().zip(&halves) {
                write!(f, "{before}v_dual{}", &instruction.opcode.name_in(isa)[1..])?;
                // A select's condition goes without saying.
                let count = if instruction.opcode == Opcode::VCndmaskB32 { 2 } else { 3 };
                let mut printer = Printer { f, instruction, isa, wave, first: true };
                printer.results()?;
                (0..count)
                    .try_for_each(|slot| printer.modified_source(slot, Default::default()))?;
            }
            Ok(())
        })
    }
}

struct Printer<'a, 'f> {
    f: &'a mut Formatter<'f>,
    instruction: &'a Instruction,
    isa: Isa,
    wave: WaveSize,
    /// Whether no operand has been written yet.
    first: bool,
}

/// The modifiers of every source, one bit for each.
#[derive(Clone, Copy, Default)]
struct SourceModifiers {
    abs: u8,
    neg: u8,
    sign_extend: u8,
}

impl SourceModifiers {
    fn float(abs: u8, neg: u8) -> Self {
        SourceModifiers { abs, neg, sign_extend: 0 }
    }
}

impl Printer<'_, '_> {
    fn print(&mut self) -> Result {
        let opcode = self.instruction.opcode;
        let fields = self.instruction.explicit_fields();
        let suffix = match fields {
            Fields::Sdwa(_) => "_sdwa",
            Fields::Dpp16(_) | Fields::Dpp8(_) if opcode.format() == Format::Vopc => "",
            Fields::Dpp16(_) | Fields::Dpp8(_) => "_dpp",
            Fields::Vop3Dpp(..) | Fields::Vop3pDpp(..) => "_e64_dpp",
            Fields::Vop3(_) | Fields::Interp(Interp { vop3: Some(_), .. }) => {
                if opcode.format() == Format::Vop3 { "" } else { "_e64" }
            }
            _ if opcode.has(Flags::VOP3) => "_e32",
            _ => "",
        };
        write!(self.f, "{}{suffix}", opcode.name_in(self.isa))?;
        match fields {
            Fields::None if matches!(opcode, Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64) => {
                self.results()?;
                self.message(self.instruction.src[0].code() as u16)
            }
            Fields::None | Fields::Dual(_) => self.operands(SourceModifiers::default()),
            Fields::Immediate(immediate) => self.immediate(immediate),
            Fields::Smem(fields) => self.smem(fields),
            Fields::Vop3(fields) => self.vop3(fields),
            Fields::Vop3p(fields) => self.vop3p(fields),
            Fields::Sdwa(fields) => self.sdwa(fields),
            Fields::Dpp16(fields) => {
                self.operands(SourceModifiers::float(fields.abs, fields.neg))?;
                self.dpp(Dpp::Rows(fields))
            }
            Fields::Dpp8(fields) => {
                self.operands(SourceModifiers::default())?;
                self.dpp(Dpp::Eights(fields))
            }
            Fields::Vop3Dpp(fields, dpp) => self.vop3(fields).and_then(|()| self.dpp(dpp)),
            Fields::Vop3pDpp(fields, dpp) => self.vop3p(fields).and_then(|()| self.dpp(dpp)),
            Fields::Interp(fields) => self.interp(fields),
            Fields::Vinterp(Vinterp { modifiers, wait_exp }) => {
                self.vop3(modifiers)?;
                write!(self.f, " wait_exp:{wait_exp}")
            }
            Fields::Ldsdir(Ldsdir { attribute, channel, wait_vdst }) => {
                self.results()?;
                if opcode == Opcode::LdsParamLoad {
                    self.attribute(attribute, channel)?;
                }
                write!(self.f, " wait_vdst:{wait_vdst}")
            }
            Fields::Ds(fields) => self.ds(fields),
            Fields::Buffer(fields) => self.buffer(fields),
            Fields::Flat(fields) => self.flat(fields),
            Fields::Image(fields) => self.image(&fields),
            Fields::Export(fields) => self.export(fields),
        }
    }

    /// Writes the next item of the comma-separated operand list.
    fn item(&mut self, text: impl Display) -> Result {
        let separator = if std::mem::take(&mut self.first) { " " } else { ", " };
        write!(self.f, "{separator}{text}")
    }

    fn register(&mut self, operand: Operand, dwords: u32) -> Result {
        let literal = self.instruction.literal;
        self.item(fmt::from_fn(|f| operand.write(f, dwords, literal)))
    }

    /// The suffix of a VGPR that is a true 16-bit operand. `bit` is the operand's in an `opsel`.
    fn half(&self, operand: Operand, ty: Type, bit: usize) -> &'static str {
        let high = match self.instruction.fields {
            Fields::Vop3(modifiers)
            | Fields::Vop3Dpp(modifiers, _)
            | Fields::Vinterp(Vinterp { modifiers, .. }) => modifiers.opsel,
            _ => self.instruction.high_halves,
        };
        let format = self.instruction.opcode.format();
        let is_half = self.isa.features().true16
            && operand.is_vgpr()
            && ty.is_16_bit()
            && format.is_vector_alu()
            && format != Format::Vop3p;
        if is_half { [".l", ".h"][usize::from(high >> bit & 1)] } else { "" }
    }

    fn results(&mut self) -> Result {
        for (slot, result) in self.instruction.dst.into_iter().enumerate() {
            let is_address = slot == 1 && self.instruction.opcode.format() == Format::Ds;
            if !result.is_none() && !is_address {
                self.register(result, self.instruction.dst_dwords(slot, self.wave))?;
                self.f.write_str(self.half(result, self.instruction.opcode.info().dst[slot], 3))?;
            }
        }
        Ok(())
    }

    /// Writes a source, as `off` if it is absent.
    fn source(&mut self, slot: usize) -> Result {
        self.register(self.instruction.src[slot], self.instruction.src_dwords(slot, self.wave))
    }

    /// Writes a source if it is present.
    fn modified_source(&mut self, slot: usize, modifiers: SourceModifiers) -> Result {
        let (operand, literal) = (self.instruction.src[slot], self.instruction.literal);
        let dwords = self.instruction.src_dwords(slot, self.wave);
        let half = self.half(operand, self.instruction.opcode.info().src[slot], slot);
        let text =
            fmt::from_fn(|f| operand.write(f, dwords, literal).and_then(|()| f.write_str(half)));
        let has = |mask: u8| mask >> slot & 1 != 0;
        match (has(modifiers.neg), has(modifiers.abs)) {
            _ if operand.is_none() => Ok(()),
            (true, true) => self.item(format_args!("-|{text}|")),
            (false, true) => self.item(format_args!("|{text}|")),
            (true, false) if operand.is_constant() => self.item(format_args!("neg({text})")),
            (true, false) => self.item(format_args!("-{text}")),
            _ if has(modifiers.sign_extend) => self.item(format_args!("sext({text})")),
            _ => self.item(text),
        }
    }

    fn operands(&mut self, modifiers: SourceModifiers) -> Result {
        self.results()?;
        (0..4).try_for_each(|slot| self.modified_source(slot, modifiers))
    }

    fn flags(&mut self, flags: &[(bool, &str)]) -> Result {
        flags.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(self.f, " {name}"))
    }

    fn nonzero(&mut self, name: &str, value: impl Into<i32>) -> Result {
        match value.into() {
            0 => Ok(()),
            value => write!(self.f, " {name}:{value}"),
        }
    }

    fn list(&mut self, name: &str, values: impl Iterator<Item = u32>) -> Result {
        let values: Vec<_> = values.map(|value| value.to_string()).collect();
        write!(self.f, " {name}:[{}]", values.join(","))
    }

    fn cache(&mut self, cache: Cache) -> Result {
        self.flags(&[(cache.glc, "glc"), (cache.slc, "slc"), (cache.dlc, "dlc")])
    }

    fn output_modifiers(&mut self, clamp: bool, omod: Omod) -> Result {
        self.flags(&[(clamp, "clamp")])?;
        self.f.write_str(["", " mul:2", " mul:4", " div:2"][omod as usize])
    }

    fn source_count(&self) -> u32 {
        self.instruction.src.iter().filter(|source| !source.is_none()).count() as u32
    }

    fn immediate(&mut self, immediate: u16) -> Result {
        use Opcode::*;
        let opcode = self.instruction.opcode;
        if matches!(opcode, SSetregB32 | SSetregImm32B32) {
            self.hardware_register(immediate)?;
            return self.source(0);
        }
        self.operands(SourceModifiers::default())?;
        match opcode {
            SGetregB32 => self.hardware_register(immediate),
            SWaitcnt => self.wait_counts(WaitCounts::from_immediate(self.isa, immediate)),
            SDelayAlu => self.delay(immediate),
            SSendmsg => self.message(immediate),
            SEndpgm | SBarrier | SIcacheInv | SEndpgmOrderedPsDone | SCodeEnd => Ok(()),
            _ if opcode.has(Flags::BRANCH) => self.item(immediate),
            SNop | SSleep | SSetprio | STrap | SDenormMode if immediate <= 64 => {
                self.item(immediate)
            }
            _ => self.item(format_args!("{immediate:#x}")),
        }
    }

    fn hardware_register(&mut self, immediate: u16) -> Result {
        let HardwareRegister { id, first_bit, bits } = HardwareRegister::from_immediate(immediate);
        let number = id.to_string();
        let name = match id {
            HardwareRegister::MODE => "HW_REG_MODE",
            HardwareRegister::STATUS => "HW_REG_STATUS",
            HardwareRegister::FLAT_SCRATCH_LO => "HW_REG_FLAT_SCR_LO",
            HardwareRegister::FLAT_SCRATCH_HI => "HW_REG_FLAT_SCR_HI",
            HardwareRegister::HW_ID1 => "HW_REG_HW_ID1",
            HardwareRegister::HW_ID2 => "HW_REG_HW_ID2",
            HardwareRegister::POPS_PACKER => "HW_REG_POPS_PACKER",
            HardwareRegister::SHADER_CYCLES => "HW_REG_SHADER_CYCLES",
            _ => &number,
        };
        match (first_bit, bits) {
            (0, 32) => self.item(format_args!("hwreg({name})")),
            _ => self.item(format_args!("hwreg({name}, {first_bit}, {bits})")),
        }
    }

    fn wait_counts(&mut self, counts: WaitCounts) -> Result {
        let none = WaitCounts::NONE;
        for (name, count, limit) in [
            ("vmcnt", counts.vm, none.vm),
            ("expcnt", counts.exp, none.exp),
            ("lgkmcnt", counts.lgkm, none.lgkm),
        ] {
            if count != limit || counts == none {
                write!(self.f, " {name}({count})")?;
            }
        }
        Ok(())
    }

    /// The hint of `s_delay_alu`: what the next instruction waits for, and what one further on does.
    fn delay(&mut self, immediate: u16) -> Result {
        let cause = |id: u16| match id {
            1..5 => format!("VALU_DEP_{id}"),
            5..8 => format!("TRANS32_DEP_{}", id - 4),
            8 => "FMA_ACCUM_CYCLE_1".into(),
            _ => format!("SALU_CYCLE_{}", id.saturating_sub(8)),
        };
        let (first, skip, second) = (immediate & 15, immediate >> 4 & 7, immediate >> 7 & 15);
        let skipped =
            if skip == 1 { "NEXT".into() } else { format!("SKIP_{}", skip.saturating_sub(1)) };
        let parts = [
            (first, "instid0", cause(first)),
            (skip, "instskip", skipped),
            (second, "instid1", cause(second)),
        ];
        let parts: Vec<_> = parts
            .iter()
            .filter(|part| part.0 != 0)
            .map(|(_, name, it)| format!("{name}({it})"))
            .collect();
        if parts.is_empty() { self.item(0) } else { self.item(parts.join(" | ")) }
    }

    fn message(&mut self, immediate: u16) -> Result {
        match Message::from_immediate(self.isa, immediate) {
            Some(Message::Gs { emit, cut, stream }) => {
                let operation =
                    ["NOP", "CUT", "EMIT", "EMIT_CUT"][usize::from(emit) * 2 + usize::from(cut)];
                self.item(format_args!("sendmsg(MSG_GS, GS_OP_{operation}, {stream})"))
            }
            Some(Message::GsDone) => self.item("sendmsg(MSG_GS_DONE, GS_OP_NOP)"),
            Some(Message::GsAllocReq) => self.item("sendmsg(MSG_GS_ALLOC_REQ)"),
            Some(Message::OrderedPsDone) => self.item("sendmsg(MSG_ORDERED_PS_DONE)"),
            Some(Message::TessFactors) => self.item("sendmsg(MSG_HS_TESSFACTOR)"),
            Some(Message::FreeVgprs) => self.item("sendmsg(MSG_DEALLOC_VGPRS)"),
            Some(Message::RealTime) => self.item("sendmsg(MSG_RTN_GET_REALTIME)"),
            None => self.item(immediate),
        }
    }

    fn smem(&mut self, fields: Smem) -> Result {
        self.operands(SourceModifiers::default())?;
        let sign = if fields.offset < 0 { "-" } else { "" };
        let offset = format_args!("{sign}{:#x}", fields.offset.unsigned_abs());
        match (self.source_count(), fields.offset) {
            (1, 0) => self.item("null")?,
            (1, _) => self.item(offset)?,
            (_, 0) => {}
            _ => write!(self.f, " offset:{offset}")?,
        }
        self.cache(fields.cache)
    }

    fn vop3(&mut self, fields: Vop3) -> Result {
        self.operands(SourceModifiers::float(fields.abs, fields.neg))?;
        let (info, operands) = (self.instruction.opcode.info(), self.instruction);
        let named = operands.src[..3]
            .iter()
            .zip(info.src)
            .chain([(&operands.dst[0], info.dst[0])])
            .enumerate();
        // A half that its operand's suffix has named needs no list.
        if named.into_iter().any(|(bit, (&it, ty))| {
            fields.opsel >> bit & 1 != 0 && ty != Type::None && self.half(it, ty, bit).is_empty()
        }) {
            let bit = |slot| u32::from(fields.opsel) >> slot & 1;
            match self.instruction.opcode {
                Opcode::VPermlane16B32 | Opcode::VPermlanex16B32 => {
                    self.list("op_sel", (0..2).map(bit))?;
                }
                _ => self.list("op_sel", (0..self.source_count()).chain([3]).map(bit))?,
            }
        }
        self.output_modifiers(fields.clamp, fields.omod)
    }

    fn vop3p(&mut self, fields: Vop3p) -> Result {
        use Opcode::*;
        let mixed = matches!(self.instruction.opcode, VFmaMixF32 | VFmaMixloF16 | VFmaMixhiF16);
        let count = self.source_count();
        let all = (1 << count) - 1;
        let masks = [
            ("op_sel", fields.opsel, 0),
            ("op_sel_hi", fields.opsel_hi, if mixed { 0 } else { all }),
            ("neg_lo", fields.neg_lo, 0),
            ("neg_hi", fields.neg_hi, 0),
        ];
        let (modifiers, masks) = match mixed {
            true => (SourceModifiers::float(fields.neg_hi, fields.neg_lo), &masks[..2]),
            false => (SourceModifiers::default(), &masks[..]),
        };
        self.operands(modifiers)?;
        for &(name, mask, _) in masks.iter().filter(|(_, mask, default)| mask & all != *default) {
            self.list(name, (0..count).map(|slot| u32::from(mask) >> slot & 1))?;
        }
        self.flags(&[(fields.clamp, "clamp")])
    }

    fn sdwa(&mut self, fields: Sdwa) -> Result {
        const SELECTS: [&str; 7] =
            ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
        let Sdwa { abs, neg, sign_extend, .. } = fields;
        self.operands(SourceModifiers { abs, neg, sign_extend })?;
        if self.instruction.opcode.format() != Format::Vopc {
            self.output_modifiers(fields.clamp, fields.omod)?;
            let unused = ["PAD", "SEXT", "PRESERVE"][fields.unused as usize];
            write!(self.f, " dst_sel:{} dst_unused:UNUSED_{unused}", SELECTS[fields.dst as usize])?;
        }
        (0..self.source_count().min(2) as usize).try_for_each(|slot| {
            write!(self.f, " src{slot}_sel:{}", SELECTS[fields.src[slot] as usize])
        })
    }

    fn dpp(&mut self, dpp: Dpp) -> Result {
        let fields = match dpp {
            Dpp::Rows(fields) => fields,
            Dpp::Eights(Dpp8 { lanes, fetch_inactive }) => {
                self.list("dpp8", (0..8).map(|lane| lanes >> (3 * lane) & 7))?;
                return self.flags(&[(fetch_inactive, "fi:1")]);
            }
        };
        match fields.control {
            DppControl::QuadPerm(lanes) => {
                self.list("quad_perm", (0..4).map(|lane| u32::from(lanes) >> (2 * lane) & 3))
            }
            DppControl::RowShl(by) => write!(self.f, " row_shl:{by}"),
            DppControl::RowShr(by) => write!(self.f, " row_shr:{by}"),
            DppControl::RowRor(by) => write!(self.f, " row_ror:{by}"),
            DppControl::RowMirror => write!(self.f, " row_mirror"),
            DppControl::RowHalfMirror => write!(self.f, " row_half_mirror"),
            DppControl::RowShare(lane) => write!(self.f, " row_share:{lane}"),
            DppControl::RowXmask(mask) => write!(self.f, " row_xmask:{mask}"),
        }?;
        write!(self.f, " row_mask:{:#x} bank_mask:{:#x}", fields.row_mask, fields.bank_mask)?;
        self.flags(&[(fields.bound_control, "bound_ctrl:1"), (fields.fetch_inactive, "fi:1")])
    }

    fn attribute(&mut self, attribute: u8, channel: u8) -> Result {
        self.item(format_args!(
            "attr{attribute}.{}",
            ["x", "y", "z", "w"][usize::from(channel & 3)]
        ))
    }

    fn interp(&mut self, fields: Interp) -> Result {
        let vop3 = fields.vop3.unwrap_or_default();
        let modifiers = SourceModifiers::float(vop3.abs, vop3.neg);
        self.results()?;
        self.modified_source(0, modifiers)?;
        if self.instruction.opcode == Opcode::VInterpMovF32 {
            self.item(["p10", "p20", "p0"][fields.parameter as usize])?;
        }
        self.attribute(fields.attribute, fields.channel)?;
        self.modified_source(1, modifiers)?;
        self.flags(&[(fields.high, "high"), (vop3.opsel & 8 != 0, "op_sel:[0,0,0,1]")])?;
        self.output_modifiers(vop3.clamp, vop3.omod)
    }

    fn ds(&mut self, fields: Ds) -> Result {
        self.operands(SourceModifiers::default())?;
        if let Operation::Load(access) | Operation::Store(access) =
            self.instruction.opcode.info().operation
            && let Access::Pair(_) | Access::Pair64(_) = access
        {
            let [first, second] = fields.offset.to_le_bytes();
            self.nonzero("offset0", first)?;
            self.nonzero("offset1", second)?;
        } else {
            self.nonzero("offset", fields.offset)?;
        }
        self.flags(&[(fields.gds, "gds")])
    }

    /// Buffers and images have one data operand, whether it is read, written or both.
    fn data(&mut self) -> Result {
        if self.instruction.src[1].is_none() { self.results() } else { self.source(1) }
    }

    fn buffer(&mut self, fields: Buffer) -> Result {
        if self.instruction.opcode.info().operation == Operation::Other {
            return Ok(());
        }
        self.data()?;
        self.source(0)?;
        self.source(2)?;
        if self.instruction.src[3].is_none() { self.item(0) } else { self.source(3) }?;
        if self.instruction.opcode.format() == Format::Mtbuf {
            write!(self.f, " format:{}", fields.format)?;
        }
        self.flags(&[(fields.idxen, "idxen"), (fields.offen, "offen")])?;
        self.nonzero("offset", fields.offset)?;
        self.cache(fields.cache)?;
        self.flags(&[(fields.tfe, "tfe")])
    }

    fn flat(&mut self, fields: Flat) -> Result {
        self.results()?;
        self.source(0)?;
        self.modified_source(1, SourceModifiers::default())?;
        if self.instruction.opcode.format() != Format::Flat {
            self.source(2)?;
        }
        self.nonzero("offset", fields.offset)?;
        self.cache(fields.cache)
    }

    fn image(&mut self, fields: &Image) -> Result {
        const DIMS: [&str; 8] =
            ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
        self.data()?;
        if fields.nsa.is_some() {
            let registers: Vec<_> = self.instruction.image_address(fields).collect();
            let scattered = self.instruction.scattered_addresses(self.isa, fields);
            let name = |(index, &first): (usize, &u32)| {
                let followers = (scattered | 1 << registers.len()) >> (index + 1);
                (scattered >> index & 1 != 0).then(|| match followers.trailing_zeros() {
                    0 => format!("v{first}"),
                    more => format!("v[{first}:{}]", first + more),
                })
            };
            let names: Vec<_> = registers.iter().enumerate().filter_map(name).collect();
            self.item(format_args!("[{}]", names.join(", ")))?;
        } else {
            self.source(0)?;
        }
        self.source(2)?;
        if let Operation::Intersect(_) = self.instruction.opcode.info().operation {
            return self.flags(&[(fields.a16, "a16")]);
        }
        self.modified_source(3, SourceModifiers::default())?;
        write!(self.f, " dmask:{:#x} dim:SQ_RSRC_IMG_{}", fields.dmask, DIMS[fields.dim as usize])?;
        self.flags(&[(fields.unorm, "unorm")])?;
        self.cache(fields.cache)?;
        self.flags(&[(fields.r128, "r128"), (fields.a16, "a16"), (fields.tfe, "tfe")])?;
        self.flags(&[(fields.lwe, "lwe"), (fields.d16, "d16")])
    }

    fn export(&mut self, fields: Export) -> Result {
        match fields.target {
            ExportTarget::Color(index) => write!(self.f, " mrt{index}"),
            ExportTarget::Depth => write!(self.f, " mrtz"),
            ExportTarget::Null => write!(self.f, " null"),
            ExportTarget::Position(index) => write!(self.f, " pos{index}"),
            ExportTarget::Primitive => write!(self.f, " prim"),
            ExportTarget::DualSource(index) => write!(self.f, " dual_src_blend{index}"),
            ExportTarget::Parameter(index) => write!(self.f, " param{index}"),
        }?;
        for channel in 0..4 {
            match fields.enable >> channel & 1 {
                0 => self.item("off"),
                _ => self.source(if fields.compressed { channel / 2 } else { channel }),
            }?;
        }
        self.flags(&[
            (fields.done, "done"),
            (fields.compressed, "compr"),
            (fields.valid_mask, "vm"),
            (self.instruction.opcode == Opcode::ExpRow, "row_en"),
        ])
    }
}
