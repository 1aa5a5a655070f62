//! Loads, stores and atomics: the choice of unit, and of what its caches do.

mod address;
mod descriptors;
mod image;
mod pieces;
mod ray;
mod scalar;

use scoria_ir::{Access, AtomicOp, Body, Value};
use scoria_isa::{Flags as IsaFlags, Isa, Opcode, Operation};

use super::helpers::Helpers;
use crate::abi::File;
use crate::amd::{Intrinsic, Target, Transfer};
use crate::backend::Error;
use crate::backend::emit::{Dwords, Emitter, Flow};
use crate::backend::memory_opcodes as opcodes;
use crate::backend::mir::{BufferControl, Flags, Inst, Marks, Operand, Origin, Reg, pack};
use crate::backend::select::values::Values;
use address::Place;
pub use scalar::{Window, suits_scalar_unit};

fn cache_policy(isa: Isa, access: Access, opcode: Opcode) -> Flags {
    let glc_is_enough = isa.features().glc_is_device_scope;
    let mut flags = match opcode.info().operation {
        _ if !access.intersects(Access::COHERENT | Access::VOLATILE) => Flags::empty(),
        Operation::Atomic(_) => Flags::empty(),
        Operation::Store(_) if glc_is_enough => Flags::empty(),
        _ if glc_is_enough => Flags::GLC,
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

pub struct Accesses<'s, 'a> {
    pub body: &'a Body,
    pub values: &'s mut Values<'a>,
    pub e: &'s mut Emitter,
    pub flow: &'s mut Flow,
    pub helpers: &'s Helpers,
    pub window: Option<Window>,
}

impl Accesses<'_, '_> {
    pub fn memory(&mut self, value: Value, args: &[Value]) -> Result<(), Error> {
        let inst = &self.body[value];
        let (row, transfer) = (Intrinsic::of(inst), Transfer::from(inst.imm));
        if row == Some(Intrinsic::Fetch)
            && !self.values.is_divergent(value)
            && suits_scalar_unit(self.body, value)
        {
            self.scalar_load(value, transfer, args);
            return Ok(());
        }
        let returns = self.values.usage.uses[value.index()].count > 0
            || transfer.atomic == AtomicOp::Exchange;
        let atomic = match row {
            Some(Intrinsic::Atomic) => {
                let opcode = opcodes::atomic(
                    self.e.program.isa,
                    transfer.target,
                    transfer.atomic,
                    inst.ty.bits() / 32,
                    returns,
                );
                Some(opcode.ok_or_else(|| self.values.unsupported(value))?)
            }
            _ => None,
        };
        let moved = self.body.ty(args.get(4).copied().unwrap_or(value));
        let access = |this: &mut Self, descriptors: [Operand; 2]| {
            let place = this.place(transfer, descriptors[0], args, moved.bytes());
            match (atomic, args.get(4)) {
                (Some(opcode), _) => this.atomic(opcode, place, args[4], args[5], returns),
                (None, Some(&data)) => this.store(place, data),
                (None, None) if transfer.sparse => this.sparse_load(place, value),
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
        self.values.set_dwords(value, &result);
        Ok(())
    }

    /// Runs something that helper lanes must not.
    fn without_helpers(&mut self, body: impl FnOnce(&mut Self) -> Dwords) -> Dwords {
        if !self.helpers.are_active() {
            return body(self);
        }
        self.flow.begin_only_in(self.e, self.e.program.mask(Reg::LIVE));
        let results = body(self);
        self.flow.end_only_in(self.e, &results)
    }

    /// Writes the instruction that touches memory, and tells it apart if a checker watches.
    fn emit_access(
        &mut self,
        access: Access,
        opcode: Opcode,
        results: &[Operand],
        sources: &[Operand],
    ) -> &mut Inst {
        if !access.contains(Access::CHECKED) {
            return self.e.emit(opcode, results, sources);
        }
        let origin = self.e.program.current_origin();
        self.e.program.set_origin(origin.map(|origin| Origin { is_access: true, ..origin }));
        self.e.emit(opcode, results, sources);
        self.e.program.set_origin(origin);
        self.e.program.insts.last_mut().expect("it has just been written")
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
        let (results, isa) = (result.as_slice(), self.e.program.isa);
        let sources: &[Operand] = match transfer.target {
            Target::Shared => &[vector, data[0], data[1]],
            Target::Global | Target::Scratch => &[vector, data[0], base],
            _ => &[vector, data[0], base, scalar_offset],
        };
        let inst = self.emit_access(transfer.access, opcode, results, sources);
        inst.imm = pack(BufferControl { offset: offset as u16, format: transfer.format });
        inst.flags = place.flags | cache_policy(isa, transfer.access, opcode);
    }

    /// The registers that a sparse read starts with, and keeps where no memory is bound.
    fn unbound_result(&mut self, dwords: u32) -> Operand {
        self.e
            .tuple(File::Vgpr, &Dwords::from_elem(Operand::ZERO, dwords as usize))
            .with(Marks::TIED)
    }

    fn sparse_load(&mut self, mut place: Place, value: Value) -> Dwords {
        let dwords = self.body.ty(value).components();
        let (result, zeros) = (self.e.temp(File::Vgpr, dwords), self.unbound_result(dwords));
        let opcode = opcodes::load(place.transfer.target, 4 * (dwords - 1));
        place.flags |= Flags::SPARSE;
        self.access(opcode, &place, 0, Some(result), [zeros, Operand::UNDEFINED]);
        self.e.split(result)
    }

    /// The data of a buffer, global or image atomic: the new value, and then any expected one.
    pub(super) fn atomic_data(&mut self, data: Value, expected: Value) -> Operand {
        let dwords: Dwords =
            [data, expected].iter().flat_map(|&value| self.values.dwords(value)).copied().collect();
        self.e.tuple(File::Vgpr, &dwords)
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
        let width = self.values.component_dwords(data);
        let mut sources = [Operand::UNDEFINED; 2];
        let mut result_dwords = width as u32;
        if target == Target::Shared {
            let order = if opcode.has(IsaFlags::EXPECTED_FIRST) {
                [expected, data]
            } else {
                [data, expected]
            };
            for (source, value) in sources.iter_mut().zip(order.into_iter().filter_map(Value::get))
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
        let result = returns.then(|| self.e.temp(File::Vgpr, result_dwords));
        self.access(opcode, &place, 0, result, sources);
        result.map_or_else(Dwords::new, |result| self.e.split(result)[..width].into())
    }
}
