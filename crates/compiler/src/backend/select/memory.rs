//! Loads, stores and atomics: the choice of unit, the split into legal sizes, and addressing modes.

use scoria_ir::{Access, AtomicOp, Body, Flags as IrFlags, Op as IrOp, Value};
use scoria_isa::{Opcode, Operation};

use super::super::Error;
use super::super::mir::{BufferControl, Flags, Marks, Operand, pack};
use super::{Dwords, Selector, memory_opcodes as opcodes};
use crate::abi::File;
use crate::amd::{Intrinsic, Target, Transfer};

/// Whether the scalar unit can do this load of constant memory, given a uniform address.
pub fn suits_scalar_unit(body: &Body, load: Value) -> bool {
    let (transfer, args) = (Transfer::from(body[load].imm), body.args(load));
    matches!(transfer.target, Target::Buffer | Target::Global)
        && transfer.align >= 4
        && args[1].is_none()
        && args[3].is_none()
        && !transfer.access.intersects(Access::COHERENT | Access::VOLATILE)
}

pub(super) fn cache_policy(access: Access, opcode: Opcode) -> Flags {
    let mut flags = match opcode.info().operation {
        _ if !access.intersects(Access::COHERENT | Access::VOLATILE) => Flags::empty(),
        Operation::Atomic(_) => Flags::empty(),
        // Without GLC a store has the scope of its compute unit (Mesa's `ac_get_hw_cache_flags`),
        // and DLC on one can hang the chip.
        Operation::Store(_) => Flags::GLC,
        _ => Flags::GLC | Flags::DLC,
    };
    flags.set(Flags::SLC, access.contains(Access::NON_TEMPORAL));
    flags.set(Flags::VOLATILE, access.contains(Access::VOLATILE));
    flags.set(Flags::REORDER, access.contains(Access::READ_ONLY));
    flags
}

/// The registers of an address. Each access adds a few bytes of its own.
#[derive(Clone, Copy)]
struct Place {
    transfer: Transfer,
    vector: Operand,
    /// A descriptor, or a scalar address.
    base: Operand,
    scalar_offset: Operand,
    offset: u32,
    flags: Flags,
    /// Consecutive dwords may not be adjacent in memory.
    is_swizzled: bool,
}

/// The most that one IR access adds to its address.
const SPAN: u32 = 64;

impl Selector<'_> {
    pub(super) fn memory(&mut self, value: Value, args: &[Value]) -> Result<(), Error> {
        let inst = &self.body[value];
        let (row, transfer) = (Intrinsic::of(inst), Transfer::from(inst.imm));
        if row == Some(Intrinsic::Fetch)
            && !self.is_divergent(value)
            && suits_scalar_unit(self.body, value)
        {
            self.scalar_load(value, transfer, args);
            return Ok(());
        }
        let returns =
            self.usage.uses[value.index()].count > 0 || transfer.atomic == AtomicOp::Exchange;
        let atomic = match row {
            Some(Intrinsic::Atomic) => {
                let opcode =
                    opcodes::atomic(transfer.target, transfer.atomic, inst.ty.bits() / 32, returns);
                Some(opcode.ok_or_else(|| self.unsupported(value))?)
            }
            _ => None,
        };
        let access = |this: &mut Self, descriptors: [Operand; 2]| {
            let place = this.place(transfer, descriptors[0], args);
            match (atomic, args.get(4)) {
                (Some(opcode), _) => this.atomic(opcode, place, args[4], args[5], returns),
                (None, Some(&data)) => this.store(place, data),
                (None, None) => this.load(place, value),
            }
        };
        let has_descriptor =
            matches!(transfer.target, Target::Buffer | Target::Formatted | Target::Typed);
        let descriptors = [if has_descriptor { args[0] } else { Value::NONE }, Value::NONE];
        let described =
            |this: &mut Self| this.with_descriptors(descriptors, transfer.access, access);
        let is_seen_by_others = args.len() > 4 && transfer.target != Target::Scratch;
        let result =
            if is_seen_by_others { self.without_helpers(described) } else { described(self) };
        self.set_dwords(value, &result);
        Ok(())
    }

    /// Splits an offset into a variable and a constant that leaves room under `limit`.
    fn split_offset(
        &mut self,
        offset: Value,
        mut constant: u32,
        limit: u32,
        wraps: bool,
    ) -> (Operand, u32) {
        let mut variable = offset;
        while let &[rest, term] = self.body.args(variable)
            && self.body[variable].op == IrOp::IAdd
            && (wraps || self.body[variable].flags().contains(IrFlags::NO_WRAP))
            && let Some(term) = self.body.as_const(term)
            && u64::from(constant) + term <= u64::from(limit - SPAN)
        {
            (variable, constant) = (rest, constant + term as u32);
        }
        let mut variable = self.get(variable);
        if let Some(bits) = variable.as_constant() {
            (variable, constant) = (Operand::ZERO, constant.wrapping_add(bits));
        }
        let kept = if constant <= limit - SPAN { constant } else { constant % (limit / 2) };
        (self.add(variable, (constant - kept).into()), kept)
    }

    /// Moves what it can of a 64-bit sum into the 32-bit offset and the constant.
    fn split_address(
        &self,
        mut base: Value,
        mut offset: Value,
        mut constant: u32,
    ) -> (Value, Value, u32) {
        while let (IrOp::IAdd, &[x, y]) = (self.body[base].op, self.body.args(base)) {
            let is_offset = |term: Value, rest: Value| {
                self.body[term].op == IrOp::ZeroExtend
                    && self.bits(self.body.args(term)[0]) == 32
                    && !self.is_divergent(rest)
                    && (offset.is_none() || self.body.as_const(offset) == Some(0))
            };
            match self.body.as_const(y) {
                Some(term) if term < 1024 && constant < 960 => {
                    (base, constant) = (x, constant + term as u32)
                }
                _ if is_offset(y, x) => (base, offset) = (x, self.body.args(y)[0]),
                _ if is_offset(x, y) => (base, offset) = (y, self.body.args(x)[0]),
                _ => break,
            }
        }
        (base, offset, constant)
    }

    fn place(&mut self, transfer: Transfer, descriptor: Operand, args: &[Value]) -> Place {
        let (index, constant) = (args[1], u32::from(transfer.offset));
        let mut place = Place {
            transfer,
            vector: Operand::UNDEFINED,
            base: descriptor,
            scalar_offset: Operand::UNDEFINED,
            offset: 0,
            flags: Flags::empty(),
            is_swizzled: transfer.target == Target::Buffer && args[3].is_some(),
        };
        let variable;
        match transfer.target {
            Target::Shared => {
                (variable, place.offset) = self.split_offset(args[2], constant, 1 << 16, true);
                place.vector = self.in_vgpr(variable);
            }
            Target::Scratch => {
                (variable, place.offset) = self.split_offset(args[2], constant, 1 << 11, false);
                match variable {
                    Operand::ZERO => {}
                    _ if variable.is_vgpr() => place.vector = variable,
                    _ => place.base = self.tuple(File::Sgpr, &[variable]),
                }
            }
            Target::Global => {
                let (base, offset, constant) = self.split_address(args[0], args[2], constant);
                (variable, place.offset) = self.split_offset(offset, constant, 1 << 11, false);
                if self.pair(base).iter().any(|half| half.is_vgpr()) {
                    let address = self.add_wide(self.pair(base), [variable, Operand::ZERO]);
                    place.vector = self.tuple(File::Vgpr, &address);
                } else {
                    (place.base, place.vector) = (self.scalar_tuple(base), self.in_vgpr(variable));
                }
            }
            Target::Buffer | Target::Formatted | Target::Typed => {
                // An offset in a VGPR and the instruction's own wrap as one sum, and ACO relies on it.
                let wraps = transfer.target == Target::Buffer
                    && index.is_none()
                    && !place.is_swizzled
                    && self.get(args[2]).is_vgpr();
                (variable, place.offset) = self.split_offset(args[2], constant, 1 << 12, wraps);
                self.buffer_address(&mut place, index, variable, self.get(args[3]));
            }
        }
        place
    }

    fn buffer_address(
        &mut self,
        place: &mut Place,
        index: Value,
        mut offset: Operand,
        mut scalar: Operand,
    ) {
        // The range check of a raw buffer counts the scalar offset too.
        if place.transfer.target == Target::Buffer
            && !place.is_swizzled
            && index.is_none()
            && !offset.is_vgpr()
        {
            (scalar, offset) = (offset, Operand::ZERO);
        }
        let scalar = self.in_sgpr(scalar);
        let is_inline = scalar.as_constant().is_some_and(|bits| bits <= 64);
        place.scalar_offset = if is_inline { scalar } else { self.tuple(File::Sgpr, &[scalar]) };
        let mut address = Dwords::new();
        if index.is_some() {
            address.push(self.get(index));
            place.flags |= Flags::IDXEN;
        }
        if offset != Operand::ZERO {
            address.push(offset);
            place.flags |= Flags::OFFEN;
        }
        if !address.is_empty() {
            place.vector = self.tuple(File::Vgpr, &address);
        }
    }

    /// Writes one access at `place`, `at` bytes on. `data` has two operands only for LDS.
    fn access(
        &mut self,
        opcode: Opcode,
        place: &Place,
        at: u32,
        result: Option<Operand>,
        data: [Operand; 2],
    ) {
        let Place { transfer, vector, base, scalar_offset, .. } = *place;
        let offset = place.offset.wrapping_add(at);
        let results = result.as_slice();
        let inst = match transfer.target {
            Target::Shared => self.emit(opcode, results, &[vector, data[0], data[1]]),
            Target::Global | Target::Scratch => {
                self.emit(opcode, results, &[vector, data[0], base])
            }
            _ => self.emit(opcode, results, &[vector, data[0], base, scalar_offset]),
        };
        inst.imm = pack(BufferControl { offset: offset as u16, format: transfer.format });
        inst.flags = place.flags | cache_policy(transfer.access, opcode);
    }

    /// The size of the next access, `at` bytes into a transfer of which `left` remain.
    fn piece(place: &Place, at: u32, left: u32, element: u32) -> u32 {
        let align = u32::from(place.transfer.align).max(1).min(1 << (at | 16).trailing_zeros());
        match place.transfer.target {
            Target::Formatted | Target::Typed => left,
            _ if left < 4 || (align < 4 && element < 4) => left.min(align.max(element)).min(2),
            _ if place.is_swizzled => 4,
            Target::Shared if align < 16 => {
                if align == 8 && left >= 8 {
                    8
                } else {
                    4
                }
            }
            _ => left.min(16) & !3,
        }
    }

    /// The bytes of a load from its first used component to its last.
    fn used_bytes(&self, load: Value, may_skip_start: bool) -> std::ops::Range<u32> {
        let ty = self.body.ty(load);
        let used =
            u32::from(self.usage.uses[load.index()].components) & ((1 << ty.components()) - 1);
        let element = ty.bits() / 8;
        let first =
            if may_skip_start && element >= 4 && used != 0 { used.trailing_zeros() } else { 0 };
        first * element..(used.max(1).ilog2() + 1) * element
    }

    /// Appends the components, or their dwords, that the low `bytes` of a loaded tuple hold.
    pub(super) fn unpack(
        &mut self,
        loaded: Operand,
        bytes: u32,
        element: u32,
        components: &mut Dwords,
    ) {
        let dwords = self.split(loaded);
        for at in (0..bytes).step_by(element.min(4) as usize) {
            components.push(self.shift_right(dwords[at as usize / 4], (at % 4 * 8).into(), false));
        }
    }

    fn pad_components(&self, load: Value, components: &mut Dwords) {
        components.resize(
            self.body.ty(load).components() as usize * self.component_dwords(load),
            Operand::ZERO,
        );
    }

    fn load(&mut self, place: Place, value: Value) -> Dwords {
        let target = place.transfer.target;
        let element = self.bits(value) / 8;
        let bytes = self.used_bytes(value, !matches!(target, Target::Formatted | Target::Typed));
        let mut components = Dwords::from_elem(Operand::ZERO, bytes.start as usize / 4);
        let mut at = bytes.start;
        while at < bytes.end {
            let mut size = Self::piece(&place, at, bytes.end - at, element);
            let (opcode, access_at) = match Self::paired_offsets(&place, at, size, bytes.end) {
                Some(offsets) => {
                    size *= 2;
                    (if size == 8 { Opcode::DsRead2B32 } else { Opcode::DsRead2B64 }, offsets)
                }
                None => (opcodes::load(target, size), at),
            };
            let loaded = self.temp(File::Vgpr, size.div_ceil(4));
            self.access(opcode, &place, access_at, Some(loaded), [Operand::UNDEFINED; 2]);
            self.declare_width(loaded, size * 8);
            self.unpack(loaded, size, element, &mut components);
            at += size;
        }
        self.pad_components(value, &mut components);
        components
    }

    /// If LDS can move this piece and the next with one instruction, what to add to the place's
    /// offset to get that instruction's two offsets, which count pieces.
    fn paired_offsets(place: &Place, at: u32, size: u32, end: u32) -> Option<u32> {
        let offset = place.offset + at;
        let first = offset / size;
        let pairs = place.transfer.target == Target::Shared
            && matches!(size, 4 | 8)
            && at + 2 * size <= end
            && offset.is_multiple_of(size)
            && first < 255;
        pairs.then(|| (first | (first + 1) << 8).wrapping_sub(place.offset))
    }

    /// `size` bytes of `data` from `at` on, in VGPRs.
    fn data_piece(&mut self, data: Value, at: u32, size: u32) -> Operand {
        let unit = (self.bits(data) / 8).min(4);
        let mut parts = Dwords::from_slice(
            &self.dwords(data)[(at / unit) as usize..][..(size / unit) as usize],
        );
        let mut width = unit;
        while width < size.min(4) {
            parts = parts.chunks(2).map(|two| self.pack(two[0], two[1], width * 8)).collect();
            width *= 2;
        }
        self.tuple(File::Vgpr, &parts)
    }

    fn store(&mut self, place: Place, data: Value) -> Dwords {
        let ty = self.body.ty(data);
        let mut at = 0;
        while at < ty.bytes() {
            let size = Self::piece(&place, at, ty.bytes() - at, ty.bits() / 8);
            let piece = self.data_piece(data, at, size);
            if let Some(offsets) = Self::paired_offsets(&place, at, size, ty.bytes()) {
                at += size;
                let pieces = [piece, self.data_piece(data, at, size)];
                self.access(
                    if size == 4 { Opcode::DsWrite2B32 } else { Opcode::DsWrite2B64 },
                    &place,
                    offsets,
                    None,
                    pieces,
                );
            } else {
                self.access(
                    opcodes::store(place.transfer.target, size),
                    &place,
                    at,
                    None,
                    [piece, Operand::UNDEFINED],
                );
            }
            at += size;
        }
        Dwords::new()
    }

    /// The data of a buffer, global or image atomic: the new value, and then any expected one.
    pub(super) fn atomic_data(&mut self, data: Value, expected: Value) -> Operand {
        let dwords: Dwords =
            [data, expected].iter().flat_map(|&value| self.dwords(value)).copied().collect();
        self.tuple(File::Vgpr, &dwords)
    }

    fn atomic(
        &mut self,
        opcode: Opcode,
        mut place: Place,
        data: Value,
        expected: Value,
        returns: bool,
    ) -> Dwords {
        let target = place.transfer.target;
        let width = self.component_dwords(data);
        let mut sources = [Operand::UNDEFINED; 2];
        let mut result_dwords = width as u32;
        if target == Target::Shared {
            for (source, value) in
                sources.iter_mut().zip([expected, data].into_iter().filter_map(Value::get))
            {
                *source = self.atomic_data(value, Value::NONE);
            }
        } else {
            sources[0] = self.atomic_data(data, expected);
            place.flags.set(Flags::GLC, returns);
            if returns && target != Target::Global {
                sources[0].marks |= Marks::TIED;
                result_dwords = sources[0].dwords();
            }
        }
        let result = returns.then(|| self.temp(File::Vgpr, result_dwords));
        self.access(opcode, &place, 0, result, sources);
        result.map_or_else(Dwords::new, |result| self.split(result)[..width].into())
    }

    /// A scalar load adds an unsigned register to its base, so one base serves every pointer of
    /// which only the lower half is passed. If no load wants it, it is dead code.
    pub(super) fn open_window(&mut self) {
        let Some(high) = self.options.address_high else { return };
        let ones = high.leading_ones();
        let window = if ones == high.count_ones() {
            self.salu(Opcode::SBfmB64, &[ones.into(), (64 - ones).into()])
        } else {
            self.tuple(File::Sgpr, &[Operand::ZERO, high.into()])
        };
        self.window = Some((high.into(), window));
    }

    fn scalar_load(&mut self, value: Value, transfer: Transfer, args: &[Value]) {
        let (mut base, mut offset, mut constant) = (args[0], args[2], u32::from(transfer.offset));
        if transfer.target == Target::Global {
            (base, offset, constant) = self.split_address(base, offset, constant);
        }
        // The unit drops the low two bits of each part of the address before it adds them.
        let (mut variable, mut constant) = self.split_offset(offset, constant, 1 << 20, false);
        if !constant.is_multiple_of(4) {
            (variable, constant) = (self.add(variable, constant.into()), 0);
        }
        let base = match (self.window, self.pair(base)) {
            (Some((high, window)), [low, base_high])
                if transfer.target == Target::Global
                    && base_high == high
                    && variable == Operand::ZERO =>
            {
                variable = low;
                window
            }
            _ => self.scalar_tuple(base),
        };
        let variable = match self.in_sgpr(variable) {
            Operand::ZERO => Operand::UNDEFINED,
            scalar => self.tuple(File::Sgpr, &[scalar]),
        };
        let bytes = self.used_bytes(value, true);
        let mut components = Dwords::from_elem(Operand::ZERO, bytes.start as usize / 4);
        let mut at = bytes.start;
        while at < bytes.end {
            // Reading past the end is harmless only where a range check stops it.
            let left = (bytes.end - at).div_ceil(4).min(16);
            let dwords = if transfer.target == Target::Buffer {
                left.next_power_of_two()
            } else {
                1 << left.ilog2()
            };
            let loaded = self.temp(File::Sgpr, dwords);
            let opcode = opcodes::scalar_load(transfer.target, dwords);
            self.emit(opcode, &[loaded], &[base, variable]).set(Flags::REORDER, constant + at);
            self.unpack(
                loaded,
                (bytes.end - at).min(dwords * 4),
                self.bits(value) / 8,
                &mut components,
            );
            at += dwords * 4;
        }
        self.pad_components(value, &mut components);
        self.set_dwords(value, &components);
    }
}
