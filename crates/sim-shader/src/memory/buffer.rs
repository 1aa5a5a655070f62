//! Buffer instructions: addressing through a descriptor, range checks, swizzling and formats.
//!
//! The range checks are those that Mesa's `ac_descriptors.c` lists for GFX10. An unformatted access
//! is checked dword by dword, and a formatted one as a whole.

use std::sync::atomic::{Ordering, fence};

use scoria_hw::descriptor::{BoundsCheck, BufferDescriptor, Select};
use scoria_hw::format::Format;
use scoria_isa::{self as isa, Access, Buffer, Flags, Instruction, Operation};
use scoria_sim_mem::Fault;
use scoria_sim_texture::Codec;

use super::{Places, deliver, each, for_each_dword};
use crate::execute::Execution;
use crate::registers::{Registers, ballot};
use crate::{Lanes, is_sparse, lanes_of};

/// The lanes' positions in a buffer.
struct Addressing {
    buffer: BufferDescriptor,
    indices: Lanes,
    /// With the instruction's offset added, which wraps at 32 bits.
    offsets: Lanes,
    scalar_offset: u32,
    lanes: u64,
}

for_each_host! {
    fn addressing(instruction: &Instruction, fields: &Buffer, registers: &Registers) -> Addressing {
        let buffer = BufferDescriptor(registers.scalars_at(instruction.src[2]));
        let address = |is_given: bool, index: bool| match is_given {
            true => registers.vgpr(instruction.src[0], index.into()),
            false => &[0; 64],
        };
        let (indices, offsets) = (address(fields.idxen, false), address(fields.offen, fields.idxen));
        let lane_mask = if buffer.add_tid_enable() { u32::MAX } else { 0 };
        let is_bound = buffer.format().is_some();
        Addressing {
            buffer,
            indices: each(|lane| indices[lane].wrapping_add(lane as u32 & lane_mask)),
            offsets: each(|lane| offsets[lane].wrapping_add(fields.offset.into())),
            scalar_offset: registers.uniform(instruction.src[3]),
            lanes: if is_bound { registers.active.mask } else { 0 },
        }
    }

    /// The places that lie `skip` bytes into each lane's access. They are checked at `checked`
    /// bytes into it, and lead on to the following dwords if the one at `last` is in range alike.
    fn places(addressing: &Addressing, skip: u32, [checked, last]: [u32; 2]) -> Places {
        let Addressing { buffer, indices, offsets, scalar_offset, lanes } = addressing;
        let (stride, records, is_swizzled) = (buffer.stride(), buffer.num_records(), buffer.swizzle_enable());
        let shift = 3 + buffer.index_stride();
        let positions = match is_swizzled {
            false => each(|lane| indices[lane].wrapping_mul(stride).wrapping_add(offsets[lane]).wrapping_add(skip)),
            true => each(|lane| swizzled(indices[lane], offsets[lane].wrapping_add(skip), stride, shift)),
        };
        let room = records.saturating_sub(*scalar_offset);
        let below = |values: &Lanes, more: u32, limit| {
            let is_below = |lane: usize| values[lane].wrapping_add(more) < limit;
            match is_sparse(*lanes) {
                true => lanes_of(*lanes).fold(0, |mask, lane| mask | u64::from(is_below(lane)) << lane),
                false => ballot(is_below),
            }
        };
        let in_range = |more| lanes & match buffer.oob_select() {
            Some(BoundsCheck::StructuredWithOffset) => below(indices, 0, records) & below(offsets, more, stride),
            Some(BoundsCheck::Structured) => below(indices, 0, records),
            Some(BoundsCheck::Disabled) => if records == 0 { 0 } else { u64::MAX },
            _ if is_swizzled => below(&positions, 0, room),
            _ => below(offsets, more, room),
        };
        let base = buffer.address() + u64::from(*scalar_offset);
        let mut places = Places::from_offsets(base, &positions, in_range(checked));
        if !is_swizzled && (last == checked || in_range(last) == places.lanes) {
            places.dword_step = Some(4);
        }
        places
    }
}

/// A position in a buffer that interleaves the dwords of each `1 << shift` records.
#[inline(always)]
fn swizzled(index: u32, offset: u32, stride: u32, shift: u32) -> u32 {
    let run = (index >> shift).wrapping_mul(stride).wrapping_add(offset & !3) << shift;
    run.wrapping_add(4 * (index & ((1 << shift) - 1)) + offset % 4)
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
        buffer: &BufferDescriptor,
        components: u8,
    ) -> Result<Self, Fault> {
        let (format, selects) = match instruction.opcode.format() {
            isa::Format::Mtbuf => (Format::from_raw(fields.format.into()), Some(Select::IDENTITY)),
            _ => (buffer.format().or(Some(Format::F32_32_32_32_FLOAT)), buffer.selects()),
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
fn check_alignment(places: &Places, alignment: u64) -> Result<(), Fault> {
    let mut addresses = lanes_of(places.lanes).map(|lane| places.address(lane));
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
        let addressing = addressing(instruction, fields, registers);
        if addressing.buffer.swizzle_enable() {
            // Such a buffer is scratch memory or a ring, whose space the chip hands out itself.
            self.port.watch(None);
        }
        let conversion =
            |components| Conversion::new(instruction, fields, &addressing.buffer, components);
        match operation {
            Operation::Load(Access::Formatted(components)) => {
                self.load_formatted(instruction, &addressing, &conversion(components)?, registers)
            }
            Operation::Store(Access::Formatted(components)) => {
                self.store_formatted(instruction, &addressing, &conversion(components)?, registers)
            }
            Operation::Load(Access::Dwords(count)) | Operation::Store(Access::Dwords(count)) => {
                let last = 4 * (u32::from(count) - 1);
                self.transfer(instruction, registers, |skip| {
                    places(&addressing, skip, [skip, last])
                })
            }
            _ => self.transfer(instruction, registers, |_| places(&addressing, 0, [0; 2])),
        }?;
        if fields.tfe && !instruction.dst[0].is_none() {
            // Unmapped memory faults, so what was read was resident.
            let last = instruction.dst_dwords(0, registers.wave_size) - 1;
            registers.set_vgpr(instruction.dst[0], last as usize, &[0; 64]);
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
        let (mut words, mut channels) = ([[0; 64]; 4], [[0; 64]; 4]);
        let element = |skip| places(addressing, skip, [0; 2]);
        for_each_dword(codec.bytes().div_ceil(4), element, |word, places, skip| {
            if is_checked && word == 0 {
                check_alignment(places, *alignment)?;
            }
            places.note_dword(self.port, word, skip, codec.bytes());
            places.load(self.port, skip, codec.bytes(), &mut words[word])
        })?;
        codec.decode_words(
            words.each_ref().map(|lanes| &lanes[..]),
            channels.each_mut().map(|lanes| &mut lanes[..]),
        );
        let one = [codec.one(); 64];
        let component = |index: usize| match selects[index].channel() {
            Some(channel) => &channels[channel],
            None if selects[index] == Select::One => &one,
            None => &[0; 64],
        };
        if !instruction.opcode.has(Flags::D16 | Flags::D16_HI) {
            (0..*components)
                .for_each(|index| registers.set_vgpr(instruction.dst[0], index, component(index)));
            return Ok(());
        }
        let half = |index| component(index).map(|value| u32::from(codec.narrow(value)));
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
                    registers.vgpr(data, index / 2).map(|pair| codec.widen((pair >> shift) as u16))
                })
                .collect();
        // Each channel takes the first component that would be read from it.
        let mut channels = [&[0; 64][..]; 4];
        for (index, select) in selects[..*components].iter().enumerate().rev() {
            if let Some(channel) = select.channel() {
                channels[channel] =
                    widened.get(index).unwrap_or_else(|| registers.vgpr(data, index));
            }
        }
        let (mut values, element) = ([0; 64], |skip| places(addressing, skip, [0; 2]));
        for_each_dword(codec.bytes().div_ceil(4), element, |word, places, skip| {
            codec.encode_word(channels, word, &mut values);
            places.store(self.port, skip, codec.bytes(), &values)
        })
    }
}
