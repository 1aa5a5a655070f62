//! A record of the parts of the hardware that a ring's jobs use, to compare one driver with another.
//!
//! | Entry | Means |
//! | --- | --- |
//! | `opcode NAME` | The instruction can be reached in a shader that was launched |
//! | `operand FAMILY WORD` | Such an instruction has this modifier or special register |
//! | `packet RING NAME`, `packet RING NAME.FIELD=VALUE` | The packet ran, with this control value |
//! | `write NAME PACKET` | The packet wrote the register |
//! | `field NAME.FIELD=VALUE` | A draw or dispatch ran with this value, written or default |

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Weak};

use scoria_hw::bitfield::{Field, decode};
use scoria_hw::chip::Generation;
use scoria_hw::pm4::{self, Opcode, Packet};
use scoria_hw::regs::{self, RegisterInfo, Space};
use scoria_hw::sdma;
use scoria_sim_shader::Program;

use crate::RingKind;
use crate::registers::Registers;

pub struct Usage {
    ring: &'static str,
    table: HashMap<u32, &'static RegisterInfo>,
    /// The registers that have been set since a draw or a dispatch last saw them.
    changed: BTreeSet<u32>,
    /// What has been described already. Most packets say nothing new, and cost no text.
    seen: HashSet<Fact>,
    /// A weak pointer keeps another program from taking the address.
    programs: HashMap<usize, Weak<Program>>,
    entries: BTreeSet<String>,
}

#[derive(PartialEq, Eq, Hash)]
enum Fact {
    Packet(u32),
    Control { opcode: Opcode, field: &'static str, value: Value },
    Write { address: u32, opcode: Opcode, index: u32 },
    Field { register: &'static str, field: &'static str, value: Value },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Exactly(u32),
    Nonzero,
}

impl Value {
    /// Each value of a flag or an enumeration is a feature. A wide field with no named values is a
    /// number, unless its name says otherwise, and only whether it is zero counts.
    fn of(generation: Generation, field: &Field, word: u32) -> Value {
        let bits = field.bits[generation as usize];
        let value = decode(field.renumbered, generation, bits.extract(word));
        let is_choice = bits.width() <= 3
            || !field.values.is_empty()
            || ["FORMAT", "MODE", "OP", "EVENT_INDEX"].iter().any(|end| field.name.ends_with(end));
        if is_choice || value == 0 { Value::Exactly(value) } else { Value::Nonzero }
    }

    fn describe(self, field: &Field) -> String {
        let Value::Exactly(value) = self else { return format!("{}=nonzero", field.name) };
        match field.values.iter().find(|(named, _)| *named == value) {
            Some((_, name)) => format!("{}={name}", field.name),
            None => format!("{}={value}", field.name),
        }
    }
}

/// The dwords of a packet's body that have fields.
fn control_words(packet: &Packet) -> Vec<(usize, &'static [Field])> {
    let last = packet.body.len().saturating_sub(1);
    let initiator = (last, regs::VGT_DRAW_INITIATOR::FIELDS);
    let dispatch = regs::COMPUTE_DISPATCH_INITIATOR::FIELDS;
    match packet.header.opcode() {
        Opcode::ACQUIRE_MEM => {
            vec![(0, pm4::AcquireControl::FIELDS), (last, pm4::GcrControl::FIELDS)]
        }
        Opcode::ATOMIC_MEM => vec![(0, pm4::AtomicControl::FIELDS)],
        Opcode::COPY_DATA => vec![(0, pm4::CopyControl::FIELDS)],
        Opcode::DMA_DATA => vec![(0, pm4::DmaControl::FIELDS), (last, pm4::DmaCommand::FIELDS)],
        Opcode::EVENT_WRITE => vec![(0, pm4::EventControl::FIELDS)],
        Opcode::INDEX_TYPE => vec![(0, regs::VGT_INDEX_TYPE::FIELDS)],
        Opcode::INDIRECT_BUFFER => vec![(last, pm4::IbControl::FIELDS)],
        Opcode::RELEASE_MEM => {
            vec![(0, pm4::ReleaseEvent::FIELDS), (1, pm4::ReleaseSelect::FIELDS)]
        }
        Opcode::SET_PREDICATION => vec![(0, pm4::PredicateControl::FIELDS)],
        Opcode::STRMOUT_BUFFER_UPDATE => vec![(0, pm4::StreamoutControl::FIELDS)],
        Opcode::WAIT_REG_MEM => vec![(0, pm4::WaitControl::FIELDS)],
        Opcode::WRITE_DATA => vec![(0, pm4::WriteDataControl::FIELDS)],
        Opcode::DRAW_INDIRECT_MULTI | Opcode::DRAW_INDEX_INDIRECT_MULTI => {
            vec![(3, pm4::MultiDrawControl::FIELDS), initiator]
        }
        Opcode::DISPATCH_MESH_INDIRECT_MULTI => vec![(2, pm4::MeshDrawControl::FIELDS), initiator],
        Opcode::DISPATCH_TASKMESH_GFX => vec![(1, pm4::TaskMeshControl::FIELDS), initiator],
        Opcode::DISPATCH_TASKMESH_DIRECT_ACE => vec![(3, dispatch)],
        Opcode::DISPATCH_TASKMESH_INDIRECT_MULTI_ACE => {
            vec![(3, pm4::TaskDrawControl::FIELDS), (last, dispatch)]
        }
        opcode if is_draw(opcode) => vec![initiator],
        opcode if is_dispatch(opcode) => vec![(last, dispatch)],
        _ => Vec::new(),
    }
}

fn is_draw(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::DRAW_INDEX_AUTO
            | Opcode::DRAW_INDEX_2
            | Opcode::DRAW_INDEX_OFFSET_2
            | Opcode::DRAW_INDIRECT
            | Opcode::DRAW_INDIRECT_MULTI
            | Opcode::DRAW_INDEX_INDIRECT
            | Opcode::DRAW_INDEX_INDIRECT_MULTI
            | Opcode::DISPATCH_MESH_DIRECT
            | Opcode::DISPATCH_MESH_INDIRECT_MULTI
            | Opcode::DISPATCH_TASKMESH_GFX
    )
}

fn has(generation: Generation, field: &Field) -> bool {
    field.bits[generation as usize].width() > 0
}

fn is_dispatch(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::DISPATCH_DIRECT
            | Opcode::DISPATCH_INDIRECT
            | Opcode::DISPATCH_TASKMESH_DIRECT_ACE
            | Opcode::DISPATCH_TASKMESH_INDIRECT_MULTI_ACE
    )
}

impl Usage {
    pub fn new(generation: Generation, ring: RingKind) -> Usage {
        let rows =
            regs::all().flat_map(|info| info.addresses(generation).map(move |at| (at, info)));
        Usage {
            ring: match ring {
                RingKind::Graphics => "gfx",
                RingKind::Compute => "compute",
                RingKind::Dma => "sdma",
            },
            table: rows.collect(),
            changed: BTreeSet::new(),
            seen: HashSet::new(),
            programs: HashMap::new(),
            entries: BTreeSet::new(),
        }
    }

    /// Notes a packet that has run.
    pub fn packet(&mut self, packet: &Packet, registers: &Registers) {
        let (ring, header, opcode) = (self.ring, packet.header, packet.header.opcode());
        if self.seen.insert(Fact::Packet(header.with_count(0).0)) {
            self.entries.insert(format!("packet {ring} {opcode:?}"));
            for flag in pm4::Header::FIELDS.iter().filter(|field| field.bits[0].width() == 1) {
                let text = Value::of(registers.generation, flag, header.0).describe(flag);
                self.entries.insert(format!("packet {ring} {opcode:?}.{text}"));
            }
        }
        for (index, fields) in control_words(packet) {
            for field in fields.iter().filter(|field| has(registers.generation, field)) {
                let value = Value::of(registers.generation, field, packet.body[index]);
                if self.seen.insert(Fact::Control { opcode, field: field.name, value }) {
                    let text = value.describe(field);
                    self.entries.insert(format!("packet {ring} {opcode:?}.{text}"));
                }
            }
        }
        if let Some((space, first, values)) = packet.register_run() {
            self.writes(opcode, space, first, values.len() as u32);
        } else if let Some(writes) = packet.register_pairs() {
            for write in writes {
                let offset = pm4::RegisterOffset(Space::Context.offset(write.address));
                self.writes(opcode, Space::Context, offset, 1);
            }
        } else if let Some(pm4::ContextRegRmw { offset, .. }) = packet.decode() {
            self.writes(opcode, Space::Context, offset, 1);
        } else if let Some(pm4::LoadContextRegIndex { offset, count, .. }) = packet.decode() {
            self.writes(opcode, Space::Context, pm4::RegisterOffset(offset.offset()), count);
        } else if let Some(pm4::LoadShRegIndex { offset, count, .. }) = packet.decode() {
            self.writes(opcode, Space::Sh, pm4::RegisterOffset(offset.offset()), count);
        } else if opcode == Opcode::CLEAR_STATE {
            self.changed.extend(self.table.keys().filter(|at| Space::Context.range().contains(at)));
        } else if is_draw(opcode) || is_dispatch(opcode) {
            self.fields(registers, is_dispatch(opcode));
        }
    }

    pub fn sdma_packet(&mut self, packet: &sdma::Packet) {
        use sdma::Packet::{CopyTiled, CopyTiles};
        let name = format!("packet {} {:?}", self.ring, packet.header().opcode());
        if let CopyTiled { metadata, .. } | CopyTiles { metadata, .. } = packet {
            let keys = metadata.map(|it| format!("{name}.KEYS={:?}", it.config.surface_type()));
            let way = format!("{name}.DETILE={}", u8::from(packet.header().detile()));
            self.entries.extend(keys.into_iter().chain([way]));
        }
        self.entries.insert(name);
    }

    fn writes(&mut self, opcode: Opcode, space: Space, first: pm4::RegisterOffset, count: u32) {
        for address in (0..count).map(|index| space.address(first.offset() + index)) {
            let Some(RegisterInfo { name, .. }) = self.table.get(&address) else { continue };
            let index = first.index();
            self.changed.insert(address);
            if self.seen.insert(Fact::Write { address, opcode, index }) {
                let how = if index == 0 { String::new() } else { format!("({index})") };
                self.entries.insert(format!("write {name} {opcode:?}{how}"));
            }
        }
    }

    fn fields(&mut self, registers: &Registers, is_dispatch: bool) {
        self.changed.retain(|address| {
            let info = self.table[address];
            if info.name.starts_with("COMPUTE_") != is_dispatch {
                return true;
            }
            let Ok(word) = registers.read(*address) else { return false };
            for field in info.fields.iter().filter(|field| has(registers.generation, field)) {
                let value = Value::of(registers.generation, field, word);
                if self.seen.insert(Fact::Field { register: info.name, field: field.name, value }) {
                    self.entries.insert(format!("field {}.{}", info.name, value.describe(field)));
                }
            }
            false
        });
    }

    /// The entries since the last call. `programs` are those that the shader cores have decoded.
    pub fn take(&mut self, programs: &[Arc<Program>]) -> BTreeSet<String> {
        for program in programs {
            if self.programs.insert(Arc::as_ptr(program).addr(), Arc::downgrade(program)).is_none()
            {
                program.listing().lines().for_each(|line| self.entries.extend(instruction(line)));
            }
        }
        self.programs.retain(|_, program| program.strong_count() > 0);
        self.changed.clear();
        std::mem::take(&mut self.entries)
    }
}

/// The entries of one line of a listing.
fn instruction(line: &str) -> Vec<String> {
    let mut words = line.split([' ', ',', '|', '-']).filter(|word| !word.is_empty()).skip(1);
    let Some(mnemonic) = words.next() else { return Vec::new() };
    let name = ["_e32", "_e64", "_dpp", "_sdwa"].iter().find_map(|end| mnemonic.strip_suffix(end));
    let family = mnemonic.split('_').next().unwrap_or(mnemonic);
    let operands = words.filter_map(special_operand).map(|word| format!("operand {family} {word}"));
    operands.chain([format!("opcode {}", name.unwrap_or(mnemonic))]).collect()
}

/// An operand or modifier without its numbers. `None` for a constant or a numbered register.
fn special_operand(word: &str) -> Option<String> {
    let (name, value) = word.split_once([':', '(', '[', '.']).unwrap_or((word, ""));
    let stem = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    match stem {
        _ if !name.starts_with(|c: char| c.is_ascii_lowercase()) => None,
        "v" | "s" => None,
        "attr" | "param" => Some(stem.into()),
        _ if value.starts_with(|c: char| c.is_ascii_uppercase()) => {
            Some(format!("{name}:{}", value.trim_end_matches(')')))
        }
        _ => Some(name.trim_end_matches(')').into()),
    }
}

#[cfg(test)]
mod tests {
    use scoria_hw::regs::*;

    use super::*;

    #[test]
    fn an_instruction_gives_its_opcode_and_modifiers_but_no_numbers() {
        assert_eq!(
            instruction("  1c  v_add_f32_dpp v1, -|v[2:3]|, 0x3f row_shr:1"),
            ["operand v row_shr", "opcode v_add_f32"]
        );
    }

    #[test]
    fn a_field_counts_only_with_the_value_that_a_draw_sees() {
        let (mut usage, mut registers) = (
            Usage::new(Generation::Gfx10_3, RingKind::Graphics),
            Registers::new(Generation::Gfx10_3),
        );
        let mut stream = Vec::new();
        for function in [CompareFrag::LESS, CompareFrag::EQUAL] {
            let control = DB_DEPTH_CONTROL::ZERO.with_zfunc(function);
            stream.extend(pm4::set_registers(Space::Context, DB_DEPTH_CONTROL::ADDRESS, 1));
            stream.push(control.0);
            registers.set(control);
        }
        stream.extend(pm4::DrawIndexAuto::default().encode());
        pm4::packets(&stream).for_each(|packet| usage.packet(&packet.unwrap(), &registers));
        let entries = usage.take(&[]);
        let functions: Vec<_> = entries.iter().filter(|entry| entry.contains(".ZFUNC")).collect();
        assert_eq!(functions, ["field DB_DEPTH_CONTROL.ZFUNC=EQUAL"]);
        assert!(entries.contains("write DB_DEPTH_CONTROL SET_CONTEXT_REG"));
        assert!(entries.contains("packet gfx DRAW_INDEX_AUTO"));
    }
}
