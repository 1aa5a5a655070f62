//! The local data share, whose operations the global one has too, and the lane permutations that use LDS's crossbar.
//!
//! Past the declared size silicon reads zero and drops writes, which `strict` reports for LDS.

use std::borrow::Cow;

use scoria_isa::{Access, AtomicOp, Ds, Flags, Instruction, Opcode, Operation};
use scoria_sim_events::{Event, Spread, Stored};
use scoria_sim_lanes::{Lanes, each, lanes_of, merge, splat, spread};
use scoria_sim_mem::{Fault, Port};

use super::{atomic, deliver, extent, stack, stored};
use crate::Kind;
use crate::Wave;
use crate::alu::whole_quads;
use crate::execute::Execution;
use crate::program::Line;
use crate::registers::{Registers, scalar};
use crate::unwaited::{Touch, Unwaited};

/// The bytes that a workgroup may reach, and the first address at which it read past them.
pub(super) struct Share<'a> {
    bytes: &'a mut [u8],
    overrun: Option<u32>,
}

impl<'a> Share<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Share { bytes, overrun: None }
    }

    #[inline(always)]
    fn at<const N: usize>(&mut self, address: u32) -> Option<&mut [u8; N]> {
        let place = self.bytes.get_mut(address as usize..).and_then(<[u8]>::first_chunk_mut);
        // No declaration would cover a negative address. Mesa's `hploc_internal.comp` reads at some, and drops the zeros.
        if place.is_none() && address as i32 >= 0 {
            self.overrun.get_or_insert(address);
        }
        place
    }

    #[inline(always)]
    pub fn read<const N: usize>(&mut self, address: u32) -> u64 {
        let mut value = [0; 8];
        if let Some(place) = self.at::<N>(address) {
            value[..N].copy_from_slice(place);
        }
        u64::from_le_bytes(value)
    }

    /// A store past the end is dropped, and does harm only if it is read back. RADV relies on that
    /// when a geometry shader object reads none of the outputs of the stage before it.
    #[inline(always)]
    pub fn write<const N: usize>(&mut self, address: u32, value: u64) {
        if let Some(place) = self.bytes.get_mut(address as usize..address as usize + N) {
            place.copy_from_slice(&value.to_le_bytes()[..N]);
        }
    }

    fn gather<const N: usize>(&mut self, addresses: &Lanes, offset: u32, lanes: u64) -> Lanes {
        let mut values = Lanes::ZERO;
        for lane in lanes_of(lanes) {
            values[lane] = self.read::<N>(addresses[lane].wrapping_add(offset)) as u32;
        }
        values
    }

    /// Up to a dword for each lane.
    #[inline(always)]
    fn gather_bytes(&mut self, addresses: &Lanes, offset: u32, lanes: u64, bytes: usize) -> Lanes {
        match bytes {
            1 => self.gather::<1>(addresses, offset, lanes),
            2 => self.gather::<2>(addresses, offset, lanes),
            _ => self.gather::<4>(addresses, offset, lanes),
        }
    }

    fn scatter<const N: usize>(
        &mut self,
        addresses: &Lanes,
        offset: u32,
        lanes: u64,
        values: &Lanes,
    ) {
        for lane in lanes_of(lanes) {
            self.write::<N>(addresses[lane].wrapping_add(offset), values[lane].into());
        }
    }

    pub fn run(&mut self, instruction: &Instruction, offset: u16, registers: &mut Registers) {
        let addresses = match instruction.src[0].is_none() {
            true => each(|lane| (registers.scalar(scalar::M0) & 0xffff) + 4 * lane as u32),
            false => *registers.vgpr(instruction.src[0], 0),
        };
        match instruction.opcode.info().operation {
            Operation::Load(access) => {
                self.load(instruction, access, &addresses, offset, registers)
            }
            Operation::Store(access) => {
                self.store(instruction, access, &addresses, offset, registers)
            }
            Operation::Atomic(op) => self.atomic(instruction, op, &addresses, offset, registers),
            _ if instruction.opcode == Opcode::DsBvhStackRtnB32 => {
                stack::push_and_pop(self, instruction, offset, registers)
            }
            _ => self.count(instruction, offset, registers),
        }
    }

    fn load(
        &mut self,
        load: &Instruction,
        access: Access,
        addresses: &Lanes,
        offset: u16,
        registers: &mut Registers,
    ) {
        let ((count, bytes), lanes) = (extent(access), registers.active);
        for (element, start) in elements(access, offset).enumerate() {
            for index in 0..count {
                let offset = start + 4 * index as u32;
                let values = self.gather_bytes(addresses, offset, lanes, bytes);
                deliver(registers, load, access, element * count + index, &values);
            }
        }
    }

    fn store(
        &mut self,
        store: &Instruction,
        access: Access,
        addresses: &Lanes,
        offset: u16,
        registers: &Registers,
    ) {
        let ((count, bytes), lanes) = (extent(access), registers.active);
        for (element, start) in elements(access, offset).enumerate() {
            for index in 0..count {
                let offset = start + 4 * index as u32;
                let values = &*data(registers, store, element, index);
                match bytes {
                    1 => self.scatter::<1>(addresses, offset, lanes, values),
                    2 => self.scatter::<2>(addresses, offset, lanes, values),
                    _ => self.scatter::<4>(addresses, offset, lanes, values),
                }
            }
        }
    }

    fn atomic(
        &mut self,
        instruction: &Instruction,
        op: AtomicOp,
        addresses: &Lanes,
        offset: u16,
        registers: &mut Registers,
    ) {
        let is_wide = instruction.opcode.info().src[1].is_64_bit();
        let slots = if instruction.opcode.has(scoria_isa::Flags::EXPECTED_FIRST) {
            [2, 1]
        } else {
            [1, 1 + usize::from(op.compares())]
        };
        let operands = slots.map(|slot| instruction.src[slot]);
        let mut old = splat(0);
        for lane in lanes_of(registers.active) {
            let [data, expected] =
                operands.map(|first| atomic::operand(registers, first, is_wide, lane));
            let address = addresses[lane].wrapping_add(offset.into());
            old[lane] = if is_wide { self.read::<8>(address) } else { self.read::<4>(address) };
            let new = atomic::apply(op, is_wide, old[lane], data, expected);
            if is_wide { self.write::<8>(address, new) } else { self.write::<4>(address, new) }
        }
        atomic::deliver(registers, instruction, is_wide, &old);
    }

    /// Moves a counter by the number of active lanes, which all get its old value. `M0` plays no
    /// part in LDS: ACO leaves it unset.
    fn count(&mut self, instruction: &Instruction, offset: u16, registers: &mut Registers) {
        let (address, lanes) = (offset.into(), registers.active.count_ones());
        let change =
            if instruction.opcode == Opcode::DsAppend { lanes } else { lanes.wrapping_neg() };
        let old = self.read::<4>(address) as u32;
        self.write::<4>(address, old.wrapping_add(change).into());
        registers.set_vgpr(instruction.dst[0], 0, &splat(old));
    }
}

/// One dword of one element of a store.
#[inline(always)]
fn data<'a>(
    registers: &'a Registers,
    store: &Instruction,
    element: usize,
    index: usize,
) -> Cow<'a, Lanes> {
    match store.opcode.has(Flags::D16_HI) {
        true => stored(registers, store, index),
        false => Cow::Borrowed(registers.vgpr(store.src[1 + element], index)),
    }
}

/// Tells the inspector of an access to LDS that is about to happen.
fn note(port: &mut Port, instruction: &Instruction, offset: u16, registers: &Registers) {
    let (info, lanes) = (instruction.opcode.info(), registers.active);
    let access = match info.operation {
        _ if instruction.src[0].is_none() || lanes == 0 => return,
        Operation::Load(access) | Operation::Store(access) => access,
        Operation::Atomic(_) => Access::Dwords(if info.src[1].is_64_bit() { 2 } else { 1 }),
        _ => return,
    };
    let (offsets, (count, bytes)) = (registers.vgpr(instruction.src[0], 0), extent(access));
    for (element, start) in elements(access, offset).enumerate() {
        let (base, bytes) = (start.into(), count * bytes);
        let spread =
            Spread { base, offsets, high: None, lanes, bytes, matters: lanes, stored: None };
        if !matches!(info.operation, Operation::Store(_)) {
            let matters =
                if info.operation == Operation::Atomic(AtomicOp::Swap) { 0 } else { lanes };
            port.note_with(|source| Event::Shared(source, Spread { matters, ..spread }));
            continue;
        }
        let mut dwords = [Lanes::ZERO; 4];
        for (index, dword) in dwords.iter_mut().enumerate().take(count) {
            *dword = *data(registers, instruction, element, index);
        }
        // What an earlier group left there is no value of this one's.
        let stored = Some(Stored { dwords: &dwords[..count], changed: [lanes; 4] });
        port.note_with(|source| Event::Shared(source, Spread { matters: 0, stored, ..spread }));
    }
}

/// The byte offsets of an access's one or two elements.
fn elements(access: Access, offset: u16) -> impl Iterator<Item = u32> {
    let pair = |unit: u32| offset.to_le_bytes().map(|index| Some(u32::from(index) * unit));
    let offsets = match access {
        Access::Pair(dwords) => pair(4 * u32::from(dwords)),
        Access::Pair64(dwords) => pair(256 * u32::from(dwords)),
        _ => [Some(offset.into()), None],
    };
    offsets.into_iter().flatten()
}

/// Tells `unwaited` of an access to LDS that is about to happen.
fn follow(unwaited: &mut Unwaited, line: &Line, offset: u16, wave: &Wave) -> Result<(), Fault> {
    let (instruction, registers) = (&line.instruction, &wave.registers);
    let (access, is_read) = match instruction.opcode.info().operation {
        _ if instruction.src[0].is_none() => return Ok(()),
        Operation::Load(access) if unwaited.has_late_writes() => (access, true),
        Operation::Store(access) => (access, false),
        Operation::Atomic(_) => (Access::Dwords(1), false),
        _ => return Ok(()),
    };
    let (lanes, addresses) = (registers.active, *registers.vgpr(instruction.src[0], 0));
    let (count, bytes) = extent(access);
    for offset in elements(access, offset) {
        let touch = Touch { lanes, addresses, offset, bytes: (count * bytes) as u32 };
        match is_read {
            true => unwaited.check_read(wave, &touch)?,
            false => unwaited.write(wave, line.va, touch),
        }
    }
    Ok(())
}

/// The lane that `lane` reads in a `ds_swizzle_b32`, among its 32.
fn swizzled(pattern: u16, lane: usize) -> usize {
    let pattern = usize::from(pattern);
    let [low, middle, high] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    match pattern >> 12 {
        0..8 => (lane & low | middle) ^ high,
        8..12 => lane & !3 | pattern >> (2 * (lane % 4)) & 3,
        12..14 => {
            let rotated =
                if pattern & 0x400 != 0 { lane.wrapping_sub(middle) } else { lane + middle };
            lane & low | rotated & !low
        }
        _ => ((lane as u8).reverse_bits() as usize >> 3) >> low.count_ones() | lane & low,
    }
}

/// The permutations work on each 32 lanes apart, and an inactive lane gives zero.
fn permute(instruction: &Instruction, offset: u16, registers: &mut Registers) {
    let (active, first) =
        (each(|lane| spread(registers.active, lane)), registers.vgpr(instruction.src[0], 0));
    let beside = |lane: usize, other: usize| lane & 32 | (other % 32);
    let addressed =
        |lane: usize| beside(lane, first[lane].wrapping_add(offset.into()) as usize / 4);
    let data = || registers.vgpr(instruction.src[1], 0);
    let values = match instruction.opcode {
        Opcode::DsSwizzleB32 => each(|lane| {
            let source = beside(lane, swizzled(offset, lane % 32));
            first[source] & active[source]
        }),
        Opcode::DsBpermuteB32 => each(|lane| data()[addressed(lane)] & active[addressed(lane)]),
        _ => {
            let mut values = Lanes::ZERO;
            lanes_of(registers.active).for_each(|lane| values[addressed(lane)] = data()[lane]);
            values
        }
    };
    registers.set_vgpr(instruction.dst[0], 0, &values);
}

impl Execution<'_> {
    pub(crate) fn data_share(
        &mut self,
        line: &Line,
        fields: &Ds,
        wave: &mut Wave,
    ) -> Result<(), Fault> {
        use Opcode::*;
        let instruction = &line.instruction;
        if let Some(unwaited) = self.unwaited.as_mut().filter(|_| !fields.gds) {
            follow(unwaited, line, fields.offset, wave)?;
        }
        let registers = &mut wave.registers;
        if matches!(instruction.opcode, DsSwizzleB32 | DsPermuteB32 | DsBpermuteB32) {
            permute(instruction, fields.offset, registers);
            return Ok(());
        }
        if fields.gds {
            return self.global_share(instruction, fields, registers);
        }
        if matches!(instruction.opcode, DsOrderedCount | DsAddGsRegRtn | DsSubGsRegRtn) {
            return Err(Fault::illegal("an operation that only GDS has, without the `gds` bit"));
        }
        if self.port.is_watching() && self.launch.kind == Kind::Compute {
            note(self.port, instruction, fields.offset, registers);
        }
        let mut share = Share::new(self.lds);
        share.run(instruction, fields.offset, registers);
        let overrun = share.overrun;
        self.check_overrun(overrun)
    }

    /// `lds_direct_load`: `M0` has an address, and from bit 16 on a type. Whole quads are written.
    pub(crate) fn load_direct(
        &mut self,
        load: &Instruction,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        let (m0, mut share) = (registers.scalar(scalar::M0), Share::new(self.lds));
        let address = m0 & 0xffff;
        let value = match m0 >> 16 & 7 {
            0 => share.read::<1>(address) as u32,
            1 => share.read::<2>(address) as u32,
            2 => share.read::<4>(address) as u32,
            4 => share.read::<1>(address) as i8 as u32,
            5 => share.read::<2>(address) as i16 as u32,
            other => {
                return Err(Fault::illegal(format!("a direct load of the reserved type {other}")));
            }
        };
        let (overrun, lanes) = (share.overrun, whole_quads(registers.active));
        merge(&mut registers.vgprs_mut(load.dst[0], 0)[0], &splat(value), lanes);
        self.check_overrun(overrun)
    }

    #[inline]
    fn check_overrun(&mut self, overrun: Option<u32>) -> Result<(), Fault> {
        // A geometry shader may read inputs that nothing wrote. If the stage before has no
        // outputs at all, there is no ring (Mesa 26.1's `ac_legacy_gs_compute_subgroup_info`).
        let has_no_ring = self.launch.kind == Kind::LegacyGeometry && self.lds.is_empty();
        let Some(address) = overrun.filter(|_| self.cores.options.strict && !has_no_ring) else {
            return Ok(());
        };
        let message =
            format!("LDS byte {address} is read, but {} bytes are declared", self.lds.len());
        self.port.object(Fault::strict("lds-size", message))
    }
}
