//! Buffer instructions: addressing through a descriptor, range checks, swizzling and formats.
//!
//! The range checks are those that Mesa's `ac_descriptors.c` lists. An unformatted access
//! is checked dword by dword, and a formatted one as a whole.

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use scoria_hw::chip::Generation;
use scoria_hw::descriptor::{BoundsCheck, BufferDescriptor, Select};
use scoria_hw::format::Format;
use scoria_isa::{self as isa, Access, Buffer, Flags, Instruction, Isa, Operation};
use scoria_sim_events::{Event, Overrun};
use scoria_sim_lanes::{Lanes, ballot, each, lanes_of, splat, vectorised};
use scoria_sim_mem::{Fault, Places, Port};
use scoria_sim_texture::Codec;

use super::{READ, WRITE, deliver, dwords, extent, report_unbacked};
use crate::execute::Execution;
use crate::registers::Registers;

/// The lanes' positions in a buffer.
struct Addressing {
    generation: Generation,
    buffer: BufferDescriptor,
    /// The bytes of each record that stay together, if the records are interleaved.
    element: Option<u32>,
    /// See [`isa::Features::bounds_cover_last_byte`].
    checks_last_byte: bool,
    indices: Lanes,
    /// With the instruction's offset added, which wraps at 32 bits.
    offsets: Lanes,
    scalar_offset: u32,
    lanes: u64,
}

impl Addressing {
    #[inline(always)]
    fn new(
        generation: Generation,
        instruction: &Instruction,
        fields: &Buffer,
        registers: &Registers,
    ) -> Addressing {
        let buffer = BufferDescriptor(registers.scalars_at(instruction.src[2]));
        let address = |is_given: bool, index: bool| match is_given {
            true => registers.vgpr(instruction.src[0], index.into()),
            false => &Lanes::ZERO,
        };
        let (indices, offsets) =
            (address(fields.idxen, false), address(fields.offen, fields.idxen));
        let lane_mask = if buffer.add_tid_enable() { u32::MAX } else { 0 };
        let is_bound = buffer.format(generation).is_some();
        Addressing {
            generation,
            buffer,
            element: Some(buffer.swizzle_enable(generation))
                .filter(|&size| size != 0)
                .map(|size| 2 << size),
            checks_last_byte: Isa::from(generation).features().bounds_cover_last_byte,
            indices: each(|lane| indices[lane].wrapping_add(lane as u32 & lane_mask)),
            offsets: each(|lane| offsets[lane].wrapping_add(fields.offset.into())),
            scalar_offset: registers.uniform(instruction.src[3]),
            lanes: if is_bound { registers.active } else { 0 },
        }
    }

    /// The places that lie `skip` bytes into each lane's access.
    #[inline(always)]
    fn places(&self, skip: u32) -> Places {
        let Addressing { buffer, indices, offsets, .. } = self;
        let (stride, shift) = (buffer.stride(), 3 + buffer.index_stride());
        let offset = |lane: usize| offsets[lane].wrapping_add(skip);
        let positions = match self.element {
            None => each(|lane| indices[lane].wrapping_mul(stride).wrapping_add(offset(lane))),
            Some(element) => {
                each(|lane| swizzled(indices[lane], offset(lane), stride, shift, element))
            }
        };
        Places::near(buffer.address() + u64::from(self.scalar_offset), positions)
    }

    /// The lanes for which so many `bytes` at their `places`, which lie `skip` bytes into the access, are in range.
    #[inline(always)]
    fn in_range(&self, places: &Places, skip: u32, bytes: u32) -> u64 {
        let Addressing { buffer, indices, offsets, .. } = self;
        let (records, beyond_first) =
            (buffer.num_records(), if self.checks_last_byte { bytes - 1 } else { 0 });
        let room = records.saturating_sub(self.scalar_offset).saturating_sub(beyond_first);
        let has_records = self.checks_last_byte && buffer.stride() != 0;
        let (checked, more, limit, checks_stride) = match (buffer.oob_select(), self.element) {
            (Some(BoundsCheck::Disabled), _) => return if records == 0 { 0 } else { self.lanes },
            (Some(BoundsCheck::Structured), _) => (indices, 0, records, false),
            (Some(BoundsCheck::StructuredWithOffset), _) => (indices, 0, records, true),
            (_, Some(_)) if has_records => (indices, 0, records, true),
            (_, Some(_)) if !self.checks_last_byte => (&places.offsets, 0, room, false),
            _ => (offsets, skip, room, false),
        };
        let mut lanes = self.lanes & ballot(|lane| checked[lane].wrapping_add(more) < limit);
        if checks_stride {
            let limit = buffer.stride().saturating_sub(beyond_first);
            lanes &= ballot(|lane| offsets[lane].wrapping_add(skip) < limit);
        }
        lanes
    }

    /// Whether so many `bytes` adjoin in each lane's access.
    #[inline(always)]
    fn is_unbroken(&self, bytes: u32) -> bool {
        self.element.is_none_or(|element| {
            bytes <= element
                && self.lanes
                    & ballot(|lane| (self.offsets[lane] & (element - 1)) + bytes > element)
                    == 0
        })
    }
}

type VisitRun<'a> = dyn FnMut((&Places, u64), Range<usize>) -> Result<(), Fault> + 'a;

vectorised!(
    /// Calls `visit` for each run of adjoining dwords in an access of `count`, with its places and the lanes that are
    /// in range. That is decided for so many `bytes` at once: for all of the access, or else for each dword.
    fn for_each_run(
        addressing: &Addressing,
        count: usize,
        bytes: u32,
        visit: &mut VisitRun,
    ) -> Result<(), Fault> {
        let is_whole = bytes > 4;
        let checked = |dword: usize| if is_whole { 0 } else { 4 * dword as u32 };
        let first = addressing.places(0);
        let lanes = addressing.in_range(&first, 0, bytes);
        let is_one_run = count == 1
            || addressing.is_unbroken(4 * count as u32)
                && (is_whole || addressing.in_range(&first, checked(count - 1), bytes) == lanes);
        if is_one_run {
            return visit((&first, lanes), 0..count);
        }
        for dword in 0..count {
            let places = addressing.places(4 * dword as u32);
            visit(
                (&places, addressing.in_range(&places, checked(dword), bytes)),
                dword..dword + 1,
            )?;
        }
        Ok(())
    }

    /// Tells of the lanes for which some of so many `bytes` lie past the end of a buffer that is not swizzled.
    fn note_overrun(addressing: &Addressing, port: &mut Port, bytes: usize) {
        let Addressing { buffer, indices, offsets, scalar_offset, .. } = addressing;
        let (records, stride) = (buffer.num_records(), buffer.stride());
        let (outside, size) = match buffer.oob_select() {
            Some(BoundsCheck::Disabled) => return,
            Some(BoundsCheck::Structured | BoundsCheck::StructuredWithOffset) => {
                (ballot(|lane| indices[lane] >= records), u64::from(records) * u64::from(stride))
            }
            _ => {
                let room = records.saturating_sub(*scalar_offset).saturating_sub(bytes as u32 - 1);
                (ballot(|lane| offsets[lane] >= room), records.into())
            }
        };
        if outside & addressing.lanes != 0 {
            let places = addressing.places(0);
            let offsets = &each(|lane| places.offsets[lane].wrapping_add(*scalar_offset));
            let (address, lanes) = (buffer.address(), Some(outside & addressing.lanes));
            port.note_with(|it| {
                Event::Overrun(it, Overrun { address, size, offsets, lanes, bytes })
            });
        }
    }

    fn addressing(
        generation: Generation,
        instruction: &Instruction,
        fields: &Buffer,
        registers: &Registers,
    ) -> Addressing {
        Addressing::new(generation, instruction, fields, registers)
    }
);

/// A position in a buffer that interleaves the elements of each `1 << shift` records.
#[inline(always)]
fn swizzled(index: u32, offset: u32, stride: u32, shift: u32, element: u32) -> u32 {
    let run = (index >> shift).wrapping_mul(stride).wrapping_add(offset & !(element - 1)) << shift;
    run.wrapping_add(element * (index & ((1 << shift) - 1)) + (offset & (element - 1)))
}

/// The bytes of an unformatted access that are checked at once.
fn checked_bytes(instruction: &Instruction) -> u32 {
    let info = instruction.opcode.info();
    match info.operation {
        Operation::Load(access) | Operation::Store(access) => extent(access).1 as u32,
        _ if info.dst[0].is_64_bit() => 8,
        _ => 4,
    }
}

/// How a formatted access converts its data.
struct Conversion {
    codec: Codec,
    selects: [Select; 4],
    /// Those that the instruction moves.
    components: usize,
    /// The size of a channel, or of the element if its channels are packed, up to a dword.
    alignment: u64,
}

impl Conversion {
    fn new(
        instruction: &Instruction,
        fields: &Buffer,
        &Addressing { generation, ref buffer, .. }: &Addressing,
        components: u8,
    ) -> Result<Self, Fault> {
        let (format, selects) = match instruction.opcode.format() {
            isa::Format::Mtbuf => {
                (Format::from_code(generation, fields.format.into()), Some(Select::IDENTITY))
            }
            _ => (buffer.format(generation).or(Some(Format::F32_32_32_32_FLOAT)), buffer.selects()),
        };
        match (format.map(Format::info), format.and_then(Codec::new), selects) {
            (Some(info), Some(codec), Some(selects)) => {
                let is_packed = info.bits.iter().any(|bits| bits % 8 != 0);
                let unit = if is_packed { info.bytes } else { u32::from(info.bits[0] / 8) };
                let alignment = unit.clamp(1, 4).into();
                Ok(Conversion { codec, selects, components: components.into(), alignment })
            }
            _ => Err(Fault::illegal("a buffer access has a reserved format or channel selection")),
        }
    }
}

/// An unaligned typed load can fault and hang (Mesa's `ac_shader_util.c`). RADV's vertex prologs
/// rely on whole channels being enough.
fn check_alignment(places: &Places, lanes: u64, alignment: u64) -> Result<(), Fault> {
    let mut addresses = lanes_of(lanes).map(|lane| places.address(lane));
    let Some(va) = addresses.find(|va| va & (alignment - 1) != 0) else { return Ok(()) };
    let message = format!("a typed load at {va:#x}, which is not a multiple of {alignment}");
    Err(Fault::strict("fetch-alignment", message).about(va))
}

impl Execution<'_> {
    pub(crate) fn buffer(
        &mut self,
        instruction: &Instruction,
        fields: &Buffer,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        let operation = instruction.opcode.info().operation;
        if operation == Operation::Other {
            // These invalidate caches, of which only the host's exist.
            fence(Ordering::Acquire);
            return Ok(());
        }
        self.check_cache_policy(instruction, fields.cache)?;
        let addressing = addressing(self.cores.card.generation(), instruction, fields, registers);
        if addressing.element.is_some() {
            // Such a buffer is scratch memory or a ring, whose space the chip hands out itself.
            self.port.watch(None);
        }
        if self.port.is_watching() {
            let bytes = match operation {
                Operation::Load(Access::Formatted(_)) | Operation::Store(Access::Formatted(_)) => 1,
                _ => checked_bytes(instruction) as usize * dwords(instruction),
            };
            note_overrun(&addressing, self.port, bytes);
        }
        let conversion = |components| Conversion::new(instruction, fields, &addressing, components);
        match operation {
            Operation::Load(Access::Formatted(components)) => {
                self.load_formatted(instruction, &addressing, &conversion(components)?, registers)
            }
            Operation::Store(Access::Formatted(components)) => {
                self.store_formatted(instruction, &addressing, &conversion(components)?, registers)
            }
            _ => for_each_run(
                &addressing,
                dwords(instruction),
                checked_bytes(instruction),
                &mut |at, dwords| self.transfer(instruction, registers, at, dwords),
            ),
        }?;
        if fields.tfe {
            let places = addressing.places(0);
            let unbacked = places.unbacked(self.port, addressing.in_range(&places, 0, 1));
            report_unbacked(instruction, registers, unbacked);
        }
        Ok(())
    }

    fn load_formatted(
        &mut self,
        instruction: &Instruction,
        addressing: &Addressing,
        conversion: &Conversion,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        let Conversion { codec, selects, components, alignment } = conversion;
        let is_checked = self.cores.options.strict;
        let (mut words, mut channels) = ([Lanes::ZERO; 4], [Lanes::ZERO; 4]);
        for_each_run(
            addressing,
            codec.bytes().div_ceil(4),
            codec.bytes() as u32,
            &mut |(places, lanes), dwords| {
                if is_checked && dwords.start == 0 {
                    check_alignment(places, lanes, *alignment)?;
                }
                let bytes = codec.bytes().min(4 * dwords.len());
                places.show(self.port, READ, lanes, bytes);
                places.note(self.port, lanes, bytes);
                places.load(self.port, lanes, bytes, &mut words[dwords])
            },
        )?;
        codec.decode_wave(&words, 0xf, channels.each_mut());
        let one = splat(codec.one());
        let component = |index: usize| match selects[index].channel() {
            Some(channel) => &channels[channel],
            None if selects[index] == Select::One => &one,
            None => &Lanes::ZERO,
        };
        if !instruction.opcode.has(Flags::D16 | Flags::D16_HI) {
            (0..*components)
                .for_each(|index| registers.set_vgpr(instruction.dst[0], index, component(index)));
            return Ok(());
        }
        let half = |index| each(|lane| u32::from(codec.narrow(component(index)[lane])));
        for index in (0..*components).step_by(2) {
            let low = half(index);
            if index + 1 < *components {
                let high = half(index + 1);
                registers.set_vgpr(
                    instruction.dst[0],
                    index / 2,
                    &each(|lane| low[lane] | high[lane] << 16),
                );
            } else {
                deliver(registers, instruction, Access::U16, index / 2, &low);
            }
        }
        Ok(())
    }

    fn store_formatted(
        &mut self,
        instruction: &Instruction,
        addressing: &Addressing,
        conversion: &Conversion,
        registers: &Registers,
    ) -> Result<(), Fault> {
        let Conversion { codec, selects, components, .. } = conversion;
        let (opcode, data) = (instruction.opcode, instruction.src[1]);
        let widened: Vec<_> =
            (0..if opcode.has(Flags::D16 | Flags::D16_HI) { *components } else { 0 })
                .map(|index| {
                    let shift = if opcode.has(Flags::D16_HI) { 16 } else { 16 * (index % 2) };
                    each(|lane| {
                        codec.widen((registers.vgpr(data, index / 2)[lane] >> shift) as u16)
                    })
                })
                .collect();
        // Each channel takes the first component that would be read from it.
        let mut channels = [&Lanes::ZERO; 4];
        for (index, select) in selects[..*components].iter().enumerate().rev() {
            if let Some(channel) = select.channel() {
                channels[channel] =
                    widened.get(index).unwrap_or_else(|| registers.vgpr(data, index));
            }
        }
        let mut words = [Lanes::ZERO; 4];
        codec.encode_wave(channels, &mut words);
        for_each_run(
            addressing,
            codec.bytes().div_ceil(4),
            codec.bytes() as u32,
            &mut |(places, lanes), dwords| {
                let (bytes, words) = (codec.bytes().min(4 * dwords.len()), &words[dwords]);
                places.show(self.port, WRITE, lanes, bytes);
                places.note_changes(self.port, lanes, bytes, words);
                places.store(self.port, lanes, bytes, words)
            },
        )
    }
}
