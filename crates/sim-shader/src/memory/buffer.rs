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

use super::{Places, deliver, each};
use crate::Lanes;
use crate::execute::Execution;
use crate::registers::{Registers, ballot};

/// The lanes' positions in a buffer.
struct Addressing {
    buffer: BufferDescriptor,
    indices: Lanes,
    /// With the instruction's offset added, which wraps at 32 bits.
    offsets: Lanes,
    scalar_offset: u32,
    lanes: u64,
}

impl Addressing {
    fn new(instruction: &Instruction, fields: &Buffer, registers: &Registers) -> Addressing {
        let buffer = BufferDescriptor(registers.scalars_at(instruction.src[2]));
        let address = |is_given: bool, index: bool| match is_given {
            true => registers.vgpr(instruction.src[0], index.into()),
            false => &[0; 64],
        };
        let (indices, offsets) =
            (address(fields.idxen, false), address(fields.offen, fields.idxen));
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
}

/// The places that lie `skip` bytes into each lane's access.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn places(addressing: &Addressing, skip: u32) -> Places {
    let Addressing { buffer, indices, scalar_offset, lanes, .. } = addressing;
    let (stride, records) = (buffer.stride(), buffer.num_records());
    let offsets = each(|lane| addressing.offsets[lane].wrapping_add(skip));
    let positions = match buffer.swizzle_enable() {
        false => each(|lane| indices[lane].wrapping_mul(stride).wrapping_add(offsets[lane])),
        true => {
            // The dwords of a run of records are interleaved.
            let shift = 3 + buffer.index_stride();
            each(|lane| {
                let (index, offset) = (indices[lane], offsets[lane]);
                let run = (index >> shift).wrapping_mul(stride).wrapping_add(offset & !3) << shift;
                run.wrapping_add(4 * (index & ((1 << shift) - 1)) + offset % 4)
            })
        }
    };
    let room = records.saturating_sub(*scalar_offset);
    let (checked, index_limit, limit) = match buffer.oob_select() {
        Some(BoundsCheck::StructuredWithOffset) => (&offsets, Some(records), Some(stride)),
        Some(BoundsCheck::Structured) => (&offsets, Some(records), None),
        Some(BoundsCheck::Disabled) => (&offsets, None, (records == 0).then_some(0)),
        _ if buffer.swizzle_enable() => (&positions, None, Some(room)),
        _ => (&offsets, None, Some(room)),
    };
    let below = |values: &Lanes, limit: Option<u32>| match limit {
        Some(limit) => ballot(|lane| values[lane] < limit),
        None => u64::MAX,
    };
    let base = buffer.address() + u64::from(*scalar_offset);
    Places {
        addresses: each(|lane| base + u64::from(positions[lane])),
        lanes: lanes & below(indices, index_limit) & below(checked, limit),
    }
}

/// How a formatted access converts its data.
struct Conversion {
    codec: Codec,
    selects: [Select; 4],
    /// Those that the instruction moves.
    components: usize,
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
        match (format.and_then(Codec::new), selects) {
            (Some(codec), Some(selects)) => {
                Ok(Conversion { codec, selects, components: components.into() })
            }
            _ => Err(Fault::illegal("a buffer access has a reserved format or channel selection")),
        }
    }

    /// The places of each of an element's dwords, which are all in range or all outside.
    fn words<'a>(&self, addressing: &'a Addressing) -> impl Iterator<Item = Places> + use<'a> {
        let mut lanes = None;
        (0..self.codec.bytes().div_ceil(4)).map(move |word| {
            let places = places(addressing, 4 * word as u32);
            Places { lanes: *lanes.get_or_insert(places.lanes), ..places }
        })
    }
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
        let addressing = Addressing::new(instruction, fields, registers);
        let conversion =
            |components| Conversion::new(instruction, fields, &addressing.buffer, components);
        match operation {
            Operation::Load(Access::Formatted(components)) => {
                self.load_formatted(instruction, &addressing, &conversion(components)?, registers)
            }
            Operation::Store(Access::Formatted(components)) => {
                self.store_formatted(instruction, &addressing, &conversion(components)?, registers)
            }
            _ => self.transfer(instruction, registers, |skip| places(&addressing, skip)),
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
        let Conversion { codec, selects, components } = conversion;
        let (mut words, mut channels) = ([[0; 64]; 4], [[0; 64]; 4]);
        for (word, places) in words.iter_mut().zip(conversion.words(addressing)) {
            *word = places.load_bytes(self.port, codec.bytes())?;
        }
        codec.decode_words(
            words.each_ref().map(|lanes| &lanes[..]),
            channels.each_mut().map(|lanes| &mut lanes[..]),
        );
        let component = |index: usize| match selects[index].channel() {
            Some(channel) => channels[channel],
            None => [if selects[index] == Select::One { codec.one() } else { 0 }; 64],
        };
        if !instruction.opcode.has(Flags::D16 | Flags::D16_HI) {
            (0..*components)
                .for_each(|index| registers.set_vgpr(instruction.dst[0], index, &component(index)));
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
        let Conversion { codec, selects, components } = conversion;
        let (opcode, data) = (instruction.opcode, instruction.src[1]);
        let component = |index: usize| {
            if !opcode.has(Flags::D16 | Flags::D16_HI) {
                return *registers.vgpr(data, index);
            }
            let shift = if opcode.has(Flags::D16_HI) { 16 } else { 16 * (index % 2) };
            registers.vgpr(data, index / 2).map(|pair| codec.widen((pair >> shift) as u16))
        };
        // Each channel takes the first component that would be read from it.
        let channels = [0, 1, 2, 3].map(|channel| {
            let source =
                selects[..*components].iter().position(|each| each.channel() == Some(channel));
            source.map_or([0; 64], component)
        });
        let mut values = [0; 64];
        for (word, places) in conversion.words(addressing).enumerate() {
            codec.encode_word(channels.each_ref().map(|lanes| &lanes[..]), word, &mut values);
            places.store_bytes(self.port, codec.bytes(), &values)?;
        }
        Ok(())
    }
}
