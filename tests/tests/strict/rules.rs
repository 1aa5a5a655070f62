//! Each hazard, wait and bug of GFX11 and GFX11.5 has a mutant: a driver's own job, with one
//! instruction, packet or register changed, which `strict` reports by that rule's name.

use ash::vk;
use scoria_hw::chip::{Chip, Generation};
use scoria_hw::pm4::{self, EventControl, Packet, PwsStage};
use scoria_hw::regs::*;
use scoria_isa::{Dual, Export, ExportTarget, Fields, Instruction, Opcode, Operand, Vinterp};
use scoria_tests::{Driver, Gpu, Setup, on};

use crate::capture::{Capture, Mutant};
use crate::listing::{Listing, dropped, nothing};
use crate::{NAVI31, STRIX1, specimens};

/// The two generations have these fields in the same places.
pub const GFX11: Generation = Generation::Gfx11;

pub enum Change {
    /// From an instruction and the next, what takes the place of the first.
    Code(fn(Instruction, Instruction) -> Option<Instruction>),
    /// The first dwords of what takes a packet's place.
    Packet(fn(&Packet) -> Option<Vec<u32>>),
    Register(u32, fn(u32) -> u32),
    /// The submission's list loses its OA buffer.
    NoOrderedAppend,
}

pub const ALL: &[Chip] = &[Chip::Navi21, Chip::Navi31, Chip::Strix1];
const BOTH: &[Chip] = &[Chip::Navi31, Chip::Strix1];
pub const ONLY_NAVI21: &[Chip] = &[Chip::Navi21];
pub const ONLY_NAVI31: &[Chip] = &[Chip::Navi31];
const ONLY_STRIX1: &[Chip] = &[Chip::Strix1];

const NO_DEPCTR: Change =
    Change::Code(|old, _| (old.opcode == Opcode::SWaitcntDepctr).then(nothing));

const IN_SHADERS: &[(&str, &[Chip], Change)] = &[
    (
        "cmpx-before-permlane",
        BOTH,
        Change::Code(|_, next| {
            let keeps_exec = Instruction::new(Opcode::VCmpxEqU32, &[], &[Operand::vgpr(0); 2]);
            matches!(next.opcode, Opcode::VPermlanex16B32 | Opcode::VPermlane64B32)
                .then_some(keeps_exec)
        }),
    ),
    (
        "alu-before-parameter-load",
        BOTH,
        Change::Code(|_, next| {
            let uses_it = Instruction::new(Opcode::VMovB32, &next.dst[..1], &[Operand::vgpr(0)]);
            matches!(next.fields, Fields::Ldsdir(_)).then_some(uses_it)
        }),
    ),
    ("transcendental-use", ONLY_NAVI31, NO_DEPCTR),
    ("partial-forwarding", BOTH, NO_DEPCTR),
    ("mask-write", BOTH, NO_DEPCTR),
    (
        "export-priority",
        ONLY_STRIX1,
        Change::Code(|old, _| (old.opcode == Opcode::SSetprio).then(nothing)),
    ),
    (
        "missing-wait",
        BOTH,
        Change::Code(|old, _| match old.fields {
            Fields::Vinterp(fields) => {
                Some(old.with(Fields::Vinterp(Vinterp { wait_exp: 7, ..fields })))
            }
            _ => None,
        }),
    ),
    (
        "attribute-wait",
        BOTH,
        Change::Code(|old, _| (old.opcode == Opcode::SWaitcntVscnt).then(nothing)),
    ),
    (
        "export-order",
        BOTH,
        Change::Code(|old, _| retarget(old, ExportTarget::Depth, ExportTarget::Color(1))),
    ),
    (
        "export-order",
        BOTH,
        Change::Code(|old, _| retarget(old, ExportTarget::DualSource(1), ExportTarget::Color(1))),
    ),
];

/// Whether the specimens have a place for these is up to the compiler. That of RADV 25.0.7 gives them one.
const IN_OLD_SHADERS: &[(&str, &[Chip], Change)] = &[
    ("memory-before-parameter-load", BOTH, NO_DEPCTR),
    (
        "nop-before-dealloc",
        BOTH,
        Change::Code(|old, next| {
            (old.opcode == Opcode::SNop && next.opcode == Opcode::SSendmsg).then(nothing)
        }),
    ),
    (
        "dual-issue",
        BOTH,
        Change::Code(|old, _| {
            let Fields::Dual(second) = old.fields else { return None };
            let same_bank = Operand::vgpr(old.src[0].vgpr_index()? ^ 4);
            let src = [same_bank, second.src[1], second.src[2]];
            (!old.has_literal()).then(|| old.with(Fields::Dual(Dual { src, ..second })))
        }),
    ),
];

const IN_PACKETS: &[(&str, &[Chip], Change)] = &[
    (
        "missing-barrier",
        BOTH,
        Change::Packet(|packet| counted_wait(packet).map(|_| dropped(packet))),
    ),
    (
        "missing-barrier",
        BOTH,
        Change::Packet(|packet| {
            let mut wait = counted_wait(packet)?;
            wait.control = wait.control.with_pws_count(GFX11, wait.control.pws_count(GFX11) + 1);
            Some(wait.encode().into())
        }),
    ),
    (
        "pws",
        BOTH,
        Change::Packet(|packet| {
            let mut wait = counted_wait(packet)?;
            wait.control = wait.control.with_pws_stage_sel(GFX11, PwsStage::PRE_COLOR);
            Some(wait.encode().into())
        }),
    ),
    (
        "attribute-ring",
        BOTH,
        Change::Packet(|packet| counted_wait(packet).map(|_| dropped(packet))),
    ),
    (
        "depth-flush",
        ONLY_NAVI31,
        Change::Packet(|packet| {
            packet.decode::<pm4::EventWrite>()?;
            Some(
                pm4::EventWrite { event: EventControl::new(Event::FLUSH_AND_INV_DB_META) }
                    .encode()
                    .into(),
            )
        }),
    ),
    (
        "register-filter",
        BOTH,
        Change::Packet(|packet| {
            packet
                .header
                .reset_filter_cam()
                .then(|| vec![packet.header.with_reset_filter_cam(false).0])
        }),
    ),
    (
        "occlusion-layout",
        BOTH,
        Change::Packet(|packet| {
            let event = packet.decode::<pm4::EventWriteTo>()?.event.event_type();
            (event == Event::PIXEL_PIPE_STAT_CONTROL).then(|| dropped(packet))
        }),
    ),
    ("ordered-append", BOTH, Change::NoOrderedAppend),
    (
        "intrinsic-rate",
        ONLY_NAVI31,
        Change::Register(DB_SHADER_CONTROL::ADDRESS, |old| {
            DB_SHADER_CONTROL(old).with_override_intrinsic_rate_enable(GFX11, false).0
        }),
    ),
    (
        "param-gen",
        ONLY_NAVI31,
        Change::Register(SPI_SHADER_PGM_RSRC2_PS::ADDRESS, |old| {
            SPI_SHADER_PGM_RSRC2_PS(old).with_extra_lds_size(1).0
        }),
    ),
    (
        "dual-source",
        BOTH,
        Change::Register(CB_BLEND_CONTROL::ADDRESS, |old| {
            CB_BLEND_CONTROL(old)
                .with_enable(true)
                .with_color_destblend(GFX11, BlendFactor::SRC1_COLOR)
                .0
        }),
    ),
    (
        "tiles-in-wave",
        BOTH,
        Change::Register(DB_RENDER_CONTROL::ADDRESS, |old| {
            DB_RENDER_CONTROL(old).with_max_allowed_tiles_in_wave(GFX11, 0).0
        }),
    ),
    (
        "depth-samples",
        BOTH,
        Change::Register(DB_Z_INFO::ADDRESS, |old| DB_Z_INFO(old).with_num_samples(0).0),
    ),
];

/// Scoria never decompresses by a draw.
const WITH_DCC: &[(&str, &[Chip], Change)] = &[
    (
        "dcc-fragments",
        ONLY_STRIX1,
        Change::Register(CB_COLOR_FDCC_CONTROL::ADDRESS, |old| {
            CB_COLOR_FDCC_CONTROL(old).with_enable_max_comp_frag_override(false).0
        }),
    ),
    ("dcc-decompress", BOTH, Change::Register(SPI_SHADER_COL_FORMAT::ADDRESS, |_| 0)),
];

fn retarget(old: Instruction, from: ExportTarget, target: ExportTarget) -> Option<Instruction> {
    let Fields::Export(export) = old.fields else { return None };
    (export.target == from).then(|| old.with(Fields::Export(Export { target, ..export })))
}

fn counted_wait(packet: &Packet) -> Option<pm4::AcquireMem> {
    packet.decode().filter(|wait: &pm4::AcquireMem| wait.poll.pws_ena(GFX11))
}

impl Change {
    fn mutants(&self, listing: &Listing) -> Vec<Mutant> {
        match *self {
            Change::Code(change) => {
                let mutant = |&[old, next]: &[(u64, Instruction); 2]| {
                    let new = change(old.1, next.1).filter(|new| *new != old.1)?;
                    Some(listing.replace(old, new))
                };
                listing.code.array_windows().filter_map(mutant).collect()
            }
            Change::Packet(change) => {
                let mutant = |(va, packet)| Some(Mutant { va, dwords: change(&packet)? });
                listing.packets().filter_map(mutant).collect()
            }
            Change::Register(address, change) => (listing.writes.iter())
                .filter(|(_, old)| old.address == address && change(old.value) != old.value)
                .map(|&(va, old)| Mutant { va, dwords: vec![change(old.value)] })
                .collect(),
            Change::NoOrderedAppend => Vec::new(),
        }
    }

    fn trips(&self, rule: &str, capture: &Capture, listing: &Listing) -> bool {
        if let Change::NoOrderedAppend = self {
            return capture.broken_rule_without_ordered_append() == Some(rule);
        }
        self.mutants(listing).iter().any(|mutant| capture.broken_rule(mutant) == Some(rule))
    }
}

fn trip_each(gpu: &Gpu, tables: &[&[(&str, &[Chip], Change)]]) {
    trip_each_in(gpu, &specimens::record(gpu), tables);
}

/// Submits each of `jobs` once.
pub fn trip_each_in(gpu: &Gpu, jobs: &[vk::CommandBuffer], tables: &[&[(&str, &[Chip], Change)]]) {
    let jobs = jobs.iter().map(|&commands| {
        let capture = Capture::of(gpu, commands);
        capture.run(None).unwrap_or_else(|fault| panic!("{fault}"));
        (Listing::of(&capture), capture)
    });
    let jobs: Vec<_> = jobs.collect();
    let chip = jobs[0].1.card.chip;
    let untripped: Vec<_> = (tables.iter().copied().flatten())
        .filter(|(rule, chips, change)| {
            chips.contains(&chip)
                && !jobs.iter().any(|(listing, capture)| change.trips(rule, capture, listing))
        })
        .map(|(rule, ..)| rule)
        .collect();
    assert!(untripped.is_empty(), "no mutant trips {untripped:?}");
}

#[test]
fn each_rule_reports_a_mutant_of_the_old_radvs_jobs() {
    let setups = [NAVI31, STRIX1].map(|chip| Setup(Driver::Radv, chip));
    on(&setups, |gpu| trip_each(gpu, &[IN_SHADERS, IN_OLD_SHADERS, IN_PACKETS, WITH_DCC]));
}

#[test]
fn rules_report_mutants_of_the_new_radvs_jobs() {
    let setups = [NAVI31, STRIX1].map(|chip| Setup(Driver::NewRadv, chip));
    on(&setups, |gpu| trip_each(gpu, &[IN_SHADERS, IN_PACKETS, WITH_DCC]));
}

#[test]
fn rules_report_mutants_of_scorias_jobs() {
    let setups = [NAVI31, STRIX1].map(|chip| Setup(Driver::Scoria, chip));
    on(&setups, |gpu| trip_each(gpu, &[IN_SHADERS, IN_PACKETS]));
}
