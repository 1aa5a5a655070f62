//! Small programs, assembled by `llvm-mc` and run on the shader cores.

mod alu;
mod budget;
mod control;
mod hazards;
mod lanes;
mod matrices;
mod memory;
mod pairs;
mod rays;
mod recorded;
mod strict;
mod waits;

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;

use scoria_hw::chip::Card;
use scoria_isa::Isa;
use scoria_sim_lanes::{Lanes, each, splat};
use scoria_sim_mem::{Fault, FaultKind, Memory, Port};
use scoria_sim_shader::{Cores, Group, Kind, Launch, Options, Watchdog, WaveSize};

const CODE: u64 = 0x1_0000;
/// Zeros, whose address every wave finds in `s[0:1]`.
const DATA: u64 = 0x3_0000;
const END: u64 = 0x4_0000;
const SIZES: [WaveSize; 2] = [WaveSize::Wave32, WaveSize::Wave64];

/// A semicolon ends a line, too.
fn assemble(isa: Isa, source: &str, size: WaveSize) -> Vec<u8> {
    let (source, halves) =
        (source.replace(';', "\n"), if isa.features().true16 { ",+real-true16" } else { "" });
    let mut child = Command::new("llvm-mc")
        .args(["-triple=amdgcn", "-filetype=obj"])
        .arg(format!("-mcpu={}", isa.features().llvm_name))
        .arg(format!("-mattr=+wavefrontsize{}{halves}", size.lanes()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("llvm-mc is on PATH");
    writeln!(child.stdin.take().unwrap(), "{source}\ns_endpgm").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "llvm-mc refuses {source}");

    // The code is the ELF file's one executable section.
    let elf = output.stdout;
    let field = |at: usize| u64::from_le_bytes(*elf[at..].first_chunk().unwrap()) as usize;
    let text = (field(0x28)..).step_by(64).find(|header| field(header + 8) & 4 != 0).unwrap();
    elf[field(text + 24)..][..field(text + 32)].to_vec()
}

/// A program, ready to run under `strict`. Each wave has its number in `s2` and its lanes' in `v0`.
struct Bench {
    cores: Cores,
    port: Port,
    launch: Launch,
    group: Group,
}

impl Bench {
    fn new(size: WaveSize, source: &str) -> Bench {
        Bench::on(Card::NAVI21, size, source)
    }

    fn on(card: Card, size: WaveSize, source: &str) -> Bench {
        let cores = Cores::new(card, Options { strict: true, budget: 100 });
        let mut port = Memory::with_buffer(CODE, END - CODE).unwrap().port();
        port.write(CODE, &assemble(card.generation().into(), source, size)).unwrap();
        let launch = Launch {
            border_colors: 0,
            prefetch_bytes: 0,
            program: cores.program(&mut port, CODE, size).unwrap(),
            kind: Kind::Compute,
            vgprs: 16,
            shared_vgprs: 0,
            lds_bytes: 1024,
            scratch: true,
            float_mode: 0xc0,
            dx10_clamp: true,
            wgp_mode: false,
            ieee: false,
        };
        let mut bench = Bench { cores, port, launch, group: Group::default() };
        bench.begin(1);
        bench
    }

    fn wave64(source: &str) -> Bench {
        Bench::new(WaveSize::Wave64, source)
    }

    fn begin(&mut self, waves: usize) {
        self.group.begin(&self.launch, waves);
        for index in 0..waves {
            let wave = self.group.wave_mut(index);
            wave.sgprs_mut()[..3].copy_from_slice(&[DATA as u32, 0, index as u32]);
            *wave.vgpr_mut(0) = lanes(|lane| lane);
        }
    }

    fn try_run(&mut self) -> Result<u64, Fault> {
        self.group.run(&self.cores, &mut self.port, &Watchdog::new(&AtomicBool::new(false)))
    }

    fn run(mut self) -> Bench {
        self.try_run().unwrap_or_else(|fault| panic!("{fault}"));
        self
    }

    fn vgpr(&self, index: usize) -> Lanes {
        *self.group.wave(0).vgpr(index)
    }

    fn sgpr(&self, index: usize) -> u32 {
        self.group.wave(0).sgprs()[index]
    }
}

fn lanes(value: impl Fn(u32) -> u32) -> Lanes {
    each(|lane| value(lane as u32))
}

/// How a program is run under `strict`, to see what it reports.
#[derive(Clone, Copy)]
struct Stage {
    card: Card,
    size: WaveSize,
    kind: Kind,
}

impl Stage {
    fn compute(card: Card) -> Stage {
        Stage { card, size: WaveSize::Wave64, kind: Kind::Compute }
    }

    fn run(self, source: &str) -> Result<u64, Fault> {
        let mut bench = Bench::on(self.card, self.size, source);
        bench.launch.kind = self.kind;
        bench.begin(if source.contains("s_barrier") { 2 } else { 1 });
        if self.card.generation().features().scratch_base_registers {
            bench.group.wave_mut(0).set_scratch_base(DATA);
        }
        bench.try_run()
    }

    fn passes(self, source: &str) {
        self.run(source).unwrap_or_else(|fault| panic!("{source}: {fault}"));
    }

    /// Runs `source`, and then the mutant in which `from` has become `to`. Gives the mutant's report.
    fn mutate(self, source: &str, (from, to): (&str, &str), rule: &'static str) -> String {
        assert!(source.contains(from));
        self.passes(source);
        let mutant = source.replacen(from, to, 1);
        let fault = self.run(&mutant).expect_err(&mutant);
        assert_eq!(fault.kind(), FaultKind::Strict(rule), "{mutant}: {fault}");
        fault.to_string()
    }
}
