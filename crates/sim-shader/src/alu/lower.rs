//! Lowers a vector ALU instruction to steps.
//!
//! Kernels work on whole dwords. A 16-bit source is extended or widened first and a 16-bit result is
//! narrowed after, so that most 16-bit opcodes borrow a 32-bit kernel. A packed opcode is its 16-bit
//! opcode twice.

use scoria_isa::{
    Dpp, Fields, Flags, Format, Instruction, Isa, Omod, Opcode, Operand, Operation, Select, Type,
    Unused, Vop3, Vop3p, WaveSize,
};
use scoria_sim_mem::Fault;

use super::float::SIGN;
use super::helpers::{self, Helper};
use super::modifiers::{Input, Output, bit, half, modifiers};
use super::stand_in::{chained, stand_in, unpacked};
use super::{Pace, Source, Step, cross_lane, follow_exec, lanewise, recorded, wide};
use crate::registers::row;

pub(super) fn helper(helper: Helper, sources: &[Source]) -> Step {
    Step::new(helpers::helper(helper), sources)
}

fn each_lane(each_lane: lanewise::Function, sources: &[Source]) -> Step {
    Step { each_lane, pace: Pace::Lanewise, ..Step::new(lanewise::run, sources) }
}

/// The step of an opcode that has a kernel or a lane function of its own.
pub(super) fn own(opcode: Opcode, sources: &[Source]) -> Step {
    let mut step = Step::new(wide::kernel(opcode).unwrap_or(lanewise::run), sources);
    match lanewise::function(opcode) {
        Some(function) => {
            let has_twin = wide::kernel(opcode).is_some() && opcode != Opcode::VMadU64U32;
            step.pace = if has_twin { Pace::WideIfNearest } else { Pace::Lanewise };
            step.each_lane = function;
        }
        None => assert!(wide::kernel(opcode).is_some(), "{opcode:?} has no kernel"),
    }
    step
}

/// `outcomes` has one bit each for less, equal and greater. Two or three are the inverse of the rest.
fn integer_comparison(less: Helper, outcomes: u32, [a, b, _]: [Source; 3]) -> Step {
    let inverts = (outcomes & 7).count_ones() > 1;
    let step = match (if inverts { !outcomes } else { outcomes }) & 7 {
        0 => helper(less, &[a, a]),
        1 => helper(less, &[a, b]),
        2 => helper(Helper::Equal, &[a, b]),
        _ => helper(less, &[b, a]),
    };
    step.with(&[inverts.into()])
}

pub(super) fn vector(
    isa: Isa,
    instruction: &Instruction,
    wave: WaveSize,
    steps: &mut Vec<Step>,
) -> Result<(), Fault> {
    use Opcode::*;
    let is_recorded = recorded::has_recorded_arithmetic(isa);
    let mut lowering = Lowering { instruction, wave, is_recorded, steps, temporaries: 0 };
    let opcode = instruction.opcode;
    if let Some(kernel) = cross_lane::kernel(opcode) {
        if !matches!(instruction.fields, Fields::None | Fields::Vop3(_)) {
            return Err(Fault::unmodelled("SDWA or DPP on a relative move"));
        }
        let step = Step::new(kernel, &lowering.sources(opcode.info().src)?);
        lowering.steps.push(step.into_scalars(instruction.dst[0], 1));
        lowering.store(Output::default());
        return Ok(());
    }
    if opcode.is_matrix_product() {
        let Fields::Vop3p(fields) = instruction.explicit_fields() else {
            return Err(Fault::illegal("DPP on a matrix product"));
        };
        let mut step =
            recorded::matrix::step(opcode, &lowering.sources(opcode.info().src)?, fields);
        step.rows[0] = instruction.dst[0].code() as u16 % 256;
        steps.push(step);
        return Ok(());
    }
    let packing = match instruction.fields {
        Fields::Vop3p(fields) | Fields::Vop3pDpp(fields, _) => Some(fields),
        _ => None,
    };
    match (opcode, instruction.fields, packing, unpacked(opcode)) {
        (.., Some(each)) => {
            lowering.packed(each, packing.unwrap_or(implied_packing(isa, instruction)))
        }
        (VFmaMixF32 | VFmaMixloF16 | VFmaMixhiF16, _, Some(fields), _) => lowering.mixed(fields),
        (_, _, Some(fields), _) => lowering.dot_product(fields),
        (VPermlane16B32 | VPermlanex16B32, Fields::Vop3(fields), ..) => lowering.permlane(fields),
        (_, Fields::Interp(fields), ..) => lowering.interpolation(fields),
        (VSwapB16, ..) => lowering.swap_halves(),
        (VMqsadU32U8, ..) => lowering.four_masked_sums(),
        _ => lowering.ordinary(),
    }?;
    if permutation(instruction).is_some() {
        steps.push(follow_exec());
    }
    Ok(())
}

/// `v_pk_fmac_f16` has no bits to choose halves with. Since registers have named halves, its inline
/// constant serves both, as ACO assumes when it shortens a `v_pk_fma_f16` (`aco_register_allocation.cpp`).
fn implied_packing(isa: Isa, instruction: &Instruction) -> Vop3p {
    let is_inline = instruction.src[0].is_constant() && instruction.src[0] != Operand::LITERAL;
    let opsel_hi = if is_inline && isa.features().true16 { 0b110 } else { 0b111 };
    Vop3p { opsel_hi, ..Vop3p::default() }
}

fn permutation(instruction: &Instruction) -> Option<Dpp> {
    match instruction.fields {
        Fields::Dpp16(dpp) => Some(Dpp::Rows(dpp)),
        Fields::Dpp8(dpp) => Some(Dpp::Eights(dpp)),
        Fields::Vop3Dpp(_, dpp) | Fields::Vop3pDpp(_, dpp) => Some(dpp),
        _ => None,
    }
}

pub(super) struct Lowering<'a> {
    pub instruction: &'a Instruction,
    wave: WaveSize,
    is_recorded: bool,
    steps: &'a mut Vec<Step>,
    temporaries: u16,
}

impl Lowering<'_> {
    /// Appends a step whose result, of one or two dwords, goes to temporary rows.
    pub fn emit(&mut self, mut step: Step, is_double: bool) -> Source {
        let first = row::TEMPORARIES + self.temporaries;
        self.temporaries += 1 + u16::from(is_double);
        assert!(row::TEMPORARIES + self.temporaries < row::COUNT, "an instruction has few steps");
        step.rows = [first, if is_double { first + 1 } else { row::SINK }];
        self.steps.push(step);
        Source::row(first)
    }

    /// The three sources, of which the last may be the accumulator.
    pub fn sources(&self, mut types: [Type; 4]) -> Result<[Source; 3], Fault> {
        let Instruction { opcode, dst, src: mut operands, literal, .. } = *self.instruction;
        if opcode.has(Flags::READS_DST) && operands[2].is_none() {
            (operands[2], types[2]) = (dst[0], opcode.info().dst[0]);
        }
        let source = |slot: usize| Source::of(operands[slot], types[slot], literal, self.wave);
        Ok([source(0)?, source(1)?, source(2)?])
    }

    /// The sources after any DPP. LLVM refuses DPP on comparisons, but ACO uses it there.
    fn permuted_sources(&mut self) -> Result<[Source; 3], Fault> {
        let info = self.instruction.opcode.info();
        let mut sources = self.sources(info.src)?;
        let permutation = match permutation(self.instruction) {
            Some(Dpp::Rows(dpp)) => cross_lane::dpp16(sources[0], dpp),
            Some(Dpp::Eights(dpp)) => cross_lane::dpp8(sources[0], dpp),
            None => return Ok(sources),
        };
        if info.src[0].is_64_bit() || info.dst[0].is_64_bit() || info.flags.contains(Flags::LITERAL)
        {
            return Err(Fault::illegal("DPP with a 64-bit operand or a literal"));
        }
        sources[0] = self.emit(permutation, false);
        Ok(sources)
    }

    /// Applies a source's modifiers, and brings it to 32 bits unless it is a `raw` half.
    pub fn input(&mut self, source: Source, ty: Type, input: Input, is_raw: bool) -> Source {
        let sign = if ty.is_16_bit() { 0x8000 } else { SIGN };
        let (clear, flip) = (if input.abs { sign } else { 0 }, if input.neg { sign } else { 0 });
        if ty == Type::F64 && clear | flip != 0 {
            return self.emit(helper(Helper::DoubleSign, &[source]).with(&[!clear, flip]), true);
        }
        if ty.is_64_bit() || matches!(ty, Type::None | Type::Mask) {
            return source;
        }
        let (first, bits) = match input.select {
            Select::Dword if ty.is_16_bit() => (0, 16),
            select => select.bits(),
        };
        let extended = match ty {
            Type::I16 if bits == 16 || input.sign_extend => u32::MAX,
            Type::B16 | Type::F16 if input.sign_extend => 0xffff,
            _ if input.sign_extend => u32::MAX,
            _ => u32::MAX >> (32 - bits),
        };
        let [left, right, keep] = [32 - first - bits, 32 - bits, extended & !clear];
        let step = |kind| helper(kind, &[source]).with(&[left, right, keep, flip]);
        match () {
            _ if ty == Type::F16 && !is_raw => self.emit(step(Helper::Widen), false),
            _ if bits == 32 && clear | flip == 0 => source,
            _ if source.is_constant() => {
                let shaped = (((source.constant as u32) << left) as i32 >> right) as u32;
                Source::constant((shaped & keep ^ flip).into())
            }
            _ => self.emit(step(Helper::Shape), false),
        }
    }

    /// The step that does an opcode's own work, on sources that [`Self::input`] has prepared.
    fn operation(&mut self, opcode: Opcode, mut sources: [Source; 3], clamps: bool) -> Step {
        use Opcode::*;
        if self.is_recorded
            && let Some(step) = recorded::step(opcode, &sources)
        {
            return step;
        }
        let result = opcode.info().dst[0];
        let (opcode, is_exchanged) = stand_in(opcode);
        if is_exchanged {
            sources.swap(0, 1);
        }
        let [a, b, c] = sources;
        if let Some([first, second]) = chained(opcode) {
            return own(second, &[self.emit(own(first, &[a, b]), false), c]);
        }
        let one = Source::constant(1f32.to_bits().into());
        match opcode {
            VAddF16 => helper(Helper::HalfFma, &[a, one, b]),
            VSubF16 => helper(Helper::HalfFma, &[a, one, b]).with(&[SIGN]),
            VFmaF16 => helper(Helper::HalfFma, &sources),
            VMulF16 => helper(Helper::HalfMultiply, &sources),
            VMbcntLoU32B32 => helper(Helper::CountMasked, &[a, b, Source::row(row::LANES_BELOW)]),
            VMbcntHiU32B32 => {
                helper(Helper::CountMasked, &[a, b, Source::row(row::LANES_BELOW + 1)])
            }
            _ => match lanewise::function(opcode) {
                Some(function) if clamps && !result.is_float() => {
                    each_lane(function, &sources).with(&lanewise::saturation(result, true))
                }
                _ => own(opcode, &sources),
            },
        }
    }

    /// Applies a float result's modifiers, and narrows a half.
    pub fn output(&mut self, mut value: Source, ty: Type, output: Output) -> Source {
        if ty.is_float() && (output.clamp || output.omod != Omod::None) {
            let factor = [0f32, 2.0, 4.0, 0.5][output.omod as usize].to_bits();
            let step = match ty {
                Type::F64 => each_lane(lanewise::double_scale, &[value]),
                _ => helper(Helper::Scale, &[value]),
            };
            let always = self.is_recorded && recorded::always_scales(self.instruction.opcode);
            let parameters = [factor, output.clamp.into(), (ty == Type::F16).into(), always.into()];
            value = self.emit(step.with(&parameters), ty == Type::F64);
        }
        if ty == Type::F16 { self.emit(helper(Helper::Narrow, &[value]), false) } else { value }
    }

    /// Puts `value` into part of `rest`.
    fn place(&mut self, value: Source, rest: Source, select: Select, is_signed: bool) -> Source {
        let (shift, bits) = select.bits();
        let mask = if is_signed { u32::MAX } else { u32::MAX >> (32 - bits) << shift };
        self.emit(helper(Helper::Place, &[value, rest]).with(&[32 - bits, shift, mask]), false)
    }

    /// Sends the last step's result to the instruction's VGPR, or to a part of it.
    pub fn store(&mut self, output: Output) {
        let Some(first) = self.instruction.dst[0].vgpr_index().map(|index| index as u16) else {
            return;
        };
        if output.select != Select::Dword {
            let value = Source::row(self.steps[self.steps.len() - 1].rows[0]);
            let keeps = output.unused == Unused::Preserve;
            let rest = if keeps { Source::row(first) } else { Source::constant(0) };
            self.place(value, rest, output.select, output.unused == Unused::SignExtend);
        }
        let is_double = self.instruction.opcode.info().dst[0].is_64_bit();
        let last = self.steps.last_mut().expect("a step made the result");
        last.rows = [first, if is_double { first + 1 } else { row::SINK }];
    }

    fn ordinary(&mut self) -> Result<(), Fault> {
        let (instruction, info) = (self.instruction, self.instruction.opcode.info());
        let (inputs, output) = modifiers(instruction);
        let mut sources = self.permuted_sources()?;
        if info.format == Format::Vinterp {
            self.take_from_quad(&mut sources);
        }
        let is_raw =
            info.operation == Operation::Class || instruction.opcode == Opcode::VPackB32F16;
        for slot in 0..3 {
            let is_accumulator =
                slot == 2 && info.src[2] == Type::None && info.flags.contains(Flags::READS_DST);
            let ty = if is_accumulator { info.dst[0] } else { info.src[slot] };
            sources[slot] = self.input(sources[slot], ty, inputs[slot], is_raw);
        }
        match info.operation {
            Operation::Compare(_) | Operation::Class => self.comparison(sources),
            _ => self.arithmetic(sources, output),
        }
        Ok(())
    }

    fn arithmetic(&mut self, sources: [Source; 3], output: Output) {
        use Opcode::*;
        let (opcode, result) = (self.instruction.opcode, self.instruction.opcode.info().dst[0]);
        let step = self.operation(opcode, sources, output.clamp);
        let mut step = step.into_scalars(self.instruction.dst[1], self.wave.mask_dwords());
        let saturated = match stand_in(opcode).0 {
            VAddCoU32 | VAddCoCiU32 if output.clamp => Some(u32::MAX),
            VSubCoU32 | VSubCoCiU32 if output.clamp => Some(0),
            _ => None,
        };
        if saturated.is_some() && self.instruction.dst[1] == Operand::NULL {
            step.scalars[1] += 1;
        }
        let mut value = self.emit(step, result.is_64_bit());
        if let Some(limit) = saturated {
            let carries = Source::scalars(step.scalars[0], self.wave.mask_dwords());
            value = self
                .emit(own(VCndmaskB32, &[value, Source::constant(limit.into()), carries]), false);
        }
        self.output(value, result, output);
        self.store(output);
    }

    fn comparison(&mut self, sources: [Source; 3]) {
        let info = self.instruction.opcode.info();
        let step = match (info.operation, info.src[0]) {
            (Operation::Compare(condition), ty) => match ty {
                Type::F64 => helper(Helper::CompareDouble, &sources).with(&[condition as u32]),
                Type::I64 | Type::B64 => {
                    let flip = if ty == Type::I64 { SIGN } else { 0 };
                    helper(Helper::CompareLong, &sources).with(&[condition as u32, flip])
                }
                Type::F16 | Type::F32 => {
                    helper(Helper::CompareFloat, &sources).with(&[condition as u32])
                }
                Type::I16 | Type::I32 => {
                    integer_comparison(Helper::LessSigned, condition as u32, sources)
                }
                _ => integer_comparison(Helper::LessUnsigned, condition as u32, sources),
            },
            (_, Type::F64) => each_lane(lanewise::double_class, &sources),
            (_, ty) => {
                helper(Helper::Class, &sources).with(&[if ty == Type::F16 { 16 } else { 32 }])
            }
        };
        let writes_exec = info.flags.contains(Flags::WRITES_EXEC);
        let mask = if writes_exec { Operand::EXEC } else { self.instruction.dst[0] };
        self.steps.push(step.into_scalars(mask, self.wave.mask_dwords()));
    }

    fn packed(&mut self, each: Opcode, fields: Vop3p) -> Result<(), Fault> {
        let (sources, info) = (self.permuted_sources()?, each.info());
        let [low, high] = [(fields.opsel, fields.neg_lo), (fields.opsel_hi, fields.neg_hi)].map(
            |(opsel, neg)| {
                let halves = [0, 1, 2].map(|slot| {
                    let input = Input { neg: bit(neg, slot), ..Input::half(bit(opsel, slot)) };
                    self.input(sources[slot], info.src[slot], input, false)
                });
                let step = self.operation(each, halves, fields.clamp);
                let value = self.emit(step, false);
                self.output(value, info.dst[0], Output { clamp: fields.clamp, ..Output::default() })
            },
        );
        self.place(high, low, Select::Word1, false);
        self.store(Output::default());
        Ok(())
    }

    fn mixed(&mut self, fields: Vop3p) -> Result<(), Fault> {
        let opcode = self.instruction.opcode;
        let types =
            [0, 1, 2, 3].map(|slot| if bit(fields.opsel_hi, slot) { Type::F16 } else { Type::F32 });
        let mut sources = self.sources(types)?;
        if permutation(self.instruction).is_some() {
            sources[0] = self.permuted_sources()?[0];
        }
        let sources = [0, 1, 2].map(|slot| {
            // Zero needs no widening, and so stays a constant.
            let is_zero = sources[slot].is_constant() && sources[slot].constant == 0;
            let (ty, select) = match types[slot] {
                Type::F16 if !is_zero => (Type::F16, half(bit(fields.opsel, slot))),
                _ => (Type::F32, Select::Dword),
            };
            let (abs, neg) = (bit(fields.neg_hi, slot), bit(fields.neg_lo, slot));
            self.input(sources[slot], ty, Input { select, sign_extend: false, abs, neg }, false)
        });
        let select = match opcode {
            Opcode::VFmaMixF32 => Select::Dword,
            _ => half(opcode == Opcode::VFmaMixhiF16),
        };
        let output =
            Output { omod: Omod::None, clamp: fields.clamp, select, unused: Unused::Preserve };
        let step = self.operation(opcode, sources, false);
        let value = self.emit(step, false);
        self.output(value, opcode.info().dst[0], output);
        self.store(output);
        Ok(())
    }

    /// On integers, `neg_lo` says which of the first two sources are signed, in the opcodes that let it.
    fn dot_product(&mut self, fields: Vop3p) -> Result<(), Fault> {
        let (opcode, info) = (self.instruction.opcode, self.instruction.opcode.info());
        let (mut sources, plain) = (self.permuted_sources()?, Vop3p::default());
        let output = Output { clamp: fields.clamp, ..Output::default() };
        if matches!(opcode, Opcode::VDot4I32Iu8 | Opcode::VDot8I32Iu4) {
            let mut step = self.operation(opcode, sources, fields.clamp);
            step.parameters[3] = fields.neg_lo.into();
            self.emit(step, false);
            self.store(output);
            return Ok(());
        }
        if info.dst[0].is_float() {
            for (slot, source) in sources[..2].iter_mut().enumerate() {
                let halves = [(fields.opsel, fields.neg_lo), (fields.opsel_hi, fields.neg_hi)]
                    .map(|(opsel, neg)| (bit(opsel, slot), bit(neg, slot)));
                if halves != [(false, false), (true, false)] {
                    let [low, high] = halves.map(|(is_high, neg)| {
                        self.input(*source, Type::F16, Input { neg, ..Input::half(is_high) }, true)
                    });
                    *source = self.place(high, low, Select::Word1, false);
                }
            }
            let (abs, neg) = (bit(fields.neg_hi, 2), bit(fields.neg_lo, 2));
            sources[2] =
                self.input(sources[2], Type::F32, Input { abs, neg, ..Input::default() }, false);
        } else if fields != (Vop3p { clamp: fields.clamp, ..plain }) {
            return Err(Fault::unmodelled("source modifiers on a dot product of integers"));
        }
        self.arithmetic(sources, output);
        Ok(())
    }

    fn swap_halves(&mut self) -> Result<(), Fault> {
        let ([first, _, second], _) = modifiers(self.instruction);
        let [source, _, result] = self.sources(self.instruction.opcode.info().src)?;
        if !source.is_vector() {
            return Err(Fault::illegal("a swap with what is no VGPR"));
        }
        let places = [(source, first), (result, second)];
        let values = places.map(|(whole, half)| self.input(whole, Type::B16, half, true));
        for ((whole, half), value) in places.into_iter().zip(values.into_iter().rev()) {
            self.place(value, whole, half.select, false);
            self.steps.last_mut().expect("that was a step").rows[0] = whole.row;
        }
        Ok(())
    }

    /// `v_msad_u8` at each of the first four bytes of a 64-bit source.
    fn four_masked_sums(&mut self) -> Result<(), Fault> {
        let [bytes, reference, addends] = self.sources(self.instruction.opcode.info().src)?;
        let (Some(first), true) = (self.instruction.dst[0].vgpr_index(), addends.is_vector())
        else {
            return Err(Fault::illegal("four sums need VGPRs"));
        };
        let clamp = modifiers(self.instruction).1.clamp;
        let sums = [0, 1, 2, 3].map(|index: u16| {
            let shift = Source::constant(8 * u64::from(index));
            let shifted = self.emit(own(Opcode::VLshrrevB64, &[shift, bytes]), true);
            let sources = [shifted, reference, Source::row(addends.row + index)];
            let sum = self.operation(Opcode::VMsadU8, sources, clamp);
            self.emit(sum, false)
        });
        for (row, sum) in (first as u16..).zip(sums) {
            self.steps.push(Step { rows: [row, row::SINK], ..own(Opcode::VMovB32, &[sum]) });
        }
        Ok(())
    }

    fn permlane(&mut self, fields: Vop3) -> Result<(), Fault> {
        let opcode = self.instruction.opcode;
        let sources = self.sources(opcode.info().src)?;
        let crosses_rows = opcode == Opcode::VPermlanex16B32;
        let value = self.emit(cross_lane::permlane(sources, fields.opsel, crosses_rows), false);
        self.emit(own(Opcode::VMovB32, &[value]), false);
        self.store(Output::default());
        self.steps.push(follow_exec());
        Ok(())
    }
}
