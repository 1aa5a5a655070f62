//! The packets, register writes and instructions of a captured job, with their addresses.

use std::collections::{BTreeSet, HashMap};

use scoria_hw::chip::Generation;
use scoria_hw::pm4::{self, Header, Opcode, Packet};
use scoria_hw::regs::*;
use scoria_isa::{self as isa, Flags, Instruction, Isa};
use scoria_sim_mem::Port;

use crate::capture::{Capture, Mutant};

/// The two halves of the address of each stage's program: compute, then graphics.
const PROGRAMS: [[u32; 2]; 3] = [
    [COMPUTE_PGM_LO::ADDRESS, COMPUTE_PGM_HI::ADDRESS],
    [SPI_SHADER_PGM_LO_ES::ADDRESS, SPI_SHADER_PGM_HI_ES::ADDRESS],
    [SPI_SHADER_PGM_LO_PS::ADDRESS, SPI_SHADER_PGM_HI_PS::ADDRESS],
];

pub struct Listing {
    pub generation: Generation,
    /// Up to the job's last work. What follows guards the host and later jobs, which `strict` does
    /// not see.
    packets: Vec<(u64, Vec<u32>)>,
    /// Each with the address of its value.
    pub writes: Vec<(u64, Write)>,
    pub code: Vec<(u64, Instruction)>,
}

/// What the packets so far have set and launched.
#[derive(Default)]
struct Walk {
    registers: HashMap<u32, u32>,
    programs: BTreeSet<u64>,
    packets_to_last_work: usize,
}

impl Listing {
    pub fn of(capture: &Capture) -> Listing {
        let (mut port, mut walk) = (capture.memory().port(), Walk::default());
        let generation = capture.card.generation();
        let mut listing = Listing { generation, packets: vec![], writes: vec![], code: vec![] };
        capture
            .ibs
            .iter()
            .for_each(|ib| listing.add_buffer(&mut port, ib.va, ib.dwords, &mut walk));
        listing.packets.truncate(walk.packets_to_last_work);
        walk.programs.iter().for_each(|&va| listing.add_program(&mut port, va));
        listing
    }

    pub fn packets(&self) -> impl Iterator<Item = (u64, Packet<'_>)> {
        self.packets.iter().map(|(va, dwords)| (*va, Packet::first(dwords).unwrap().unwrap()))
    }

    fn add_buffer(&mut self, port: &mut Port, mut va: u64, length: u32, walk: &mut Walk) {
        let mut dwords = vec![0u32; length as usize];
        port.read(va, bytemuck::cast_slice_mut(&mut dwords)).unwrap();
        for packet in pm4::packets(&dwords).map(Result::unwrap) {
            self.packets.push((va, [&[packet.header.0], packet.body].concat()));
            for (dword, write) in register_writes(&packet) {
                self.writes.push((va + 4 * dword, write));
                walk.registers.insert(write.address, write.value);
            }
            let name = format!("{:?}", packet.header.opcode());
            let launched = match name.split('_').next() {
                Some("DISPATCH") if !name.contains("MESH") => &PROGRAMS[..1],
                Some("DRAW" | "DISPATCH") => &PROGRAMS[1..],
                _ => &[],
            };
            let addresses = launched.iter().filter_map(|[low, high]| {
                let (low, high) = (*walk.registers.get(low)?, *walk.registers.get(high)?);
                Some(u64::from(low) << 8 | u64::from(high & 0xff) << 40)
            });
            walk.programs.extend(addresses);
            let copies = |dma: pm4::DmaData| dma.command.byte_count() != 0;
            if !launched.is_empty() || packet.decode().is_some_and(copies) {
                walk.packets_to_last_work = self.packets.len();
            }
            if let Some(pm4::IndirectBuffer { address, control }) = packet.decode() {
                self.add_buffer(port, address, control.ib_size(), walk);
            }
            va += 4 * packet.dwords() as u64;
        }
    }

    fn add_program(&mut self, port: &mut Port, mut va: u64) {
        let mut furthest_target = va;
        loop {
            let words: [u32; 5] = port.load(va).unwrap();
            let (instruction, dwords) =
                Instruction::decode(self.generation.into(), &words).unwrap();
            self.code.push((va, instruction));
            match instruction.opcode {
                isa::Opcode::SEndpgm | isa::Opcode::SSetpcB64 if va >= furthest_target => return,
                opcode if opcode.has(Flags::BRANCH) => {
                    let target = va.wrapping_add_signed(4 + 4 * i64::from(words[0] as i16));
                    furthest_target = furthest_target.max(target);
                }
                _ => {}
            }
            va += 4 * dwords as u64;
        }
    }

    /// Puts `new` in the place of `old`, which is no shorter.
    pub fn replace(&self, (va, old): (u64, Instruction), new: Instruction) -> Mutant {
        let (isa, mut dwords) = (Isa::from(self.generation), Vec::new());
        new.encode(isa, &mut dwords);
        while dwords.len() < old.size_dwords(isa) as usize {
            nothing().encode(isa, &mut dwords);
        }
        assert_eq!(dwords.len(), old.size_dwords(isa) as usize, "{new:?} for {old:?}");
        Mutant { va, dwords }
    }
}

/// An instruction that, unlike `s_nop`, is no cure for any hazard that names its cure.
pub fn nothing() -> Instruction {
    Instruction::sopp(isa::Opcode::SDelayAlu, 0)
}

/// The header that turns a packet into a `NOP`.
pub fn dropped(packet: &Packet) -> Vec<u32> {
    vec![Header::new(Opcode::NOP, packet.body.len().max(1)).0]
}

/// Each with the place of its value among the packet's dwords.
fn register_writes(packet: &Packet) -> Vec<(u64, Write)> {
    if let Some((space, first, values)) = packet.register_run() {
        let write = |(offset, &value)| Write { address: space.address(offset), value };
        return (2..).zip((first.offset()..).zip(values).map(write)).collect();
    }
    let places = (0..).map(|index| 3 + 3 * (index / 2) + index % 2);
    places.zip(packet.register_pairs().into_iter().flatten()).collect()
}
