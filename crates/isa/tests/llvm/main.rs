//! Every opcode, in every form, against LLVM's assembler and disassembler.

mod samples;

use std::io::Write;
use std::process::{Command, Stdio};

use scoria_isa::{Instruction, Isa, Opcode, WaveSize};

const ISA: Isa = Isa::Gfx10_3;

/// Runs `llvm-mc` on these lines and returns its instructions, each as text and machine code.
fn llvm_mc(mode: &str, wave: WaveSize, lines: &[String]) -> Vec<(String, Vec<u32>)> {
    let mut child = Command::new("llvm-mc")
        .args([mode, "-triple=amdgcn", "-mcpu=gfx1030", "-show-encoding"])
        .arg(format!("-mattr=+wavefrontsize{}", wave.lanes()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("llvm-mc is on PATH");
    // It reads all of its input before it writes, so the pipes cannot deadlock.
    child.stdin.take().unwrap().write_all((lines.join("\n") + "\n").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let complaints = String::from_utf8(output.stderr).unwrap();
    assert!(complaints.is_empty(), "llvm-mc {mode} complains:\n{complaints}");

    let listing = String::from_utf8(output.stdout).unwrap();
    let parse = |(text, bytes): (&str, &str)| {
        let bytes = bytes.trim_end_matches(']').split(',');
        let bytes: Vec<_> = bytes.map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect();
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        (text.split_whitespace().collect::<Vec<_>>().join(" "), words.collect())
    };
    let instructions: Vec<_> =
        listing.lines().filter_map(|line| line.split_once("; encoding: [")).map(parse).collect();
    assert_eq!(instructions.len(), lines.len());
    instructions
}

fn machine_code(instruction: &Instruction) -> Vec<u32> {
    let mut code = Vec::new();
    instruction.encode(ISA, &mut code);
    code
}

fn round_trip(wave: WaveSize) {
    let mut random = fastrand::Rng::with_seed(wave.lanes().into());
    let instructions: Vec<_> =
        Opcode::all().iter().flat_map(|&opcode| samples::of(opcode, wave, &mut random)).collect();
    let texts: Vec<_> = instructions.iter().map(|each| each.display(wave).to_string()).collect();
    let as_bytes = |instruction| {
        let bytes = machine_code(instruction).into_iter().flat_map(u32::to_le_bytes);
        bytes.map(|byte| format!("{byte:#x} ")).collect()
    };
    let assembled = llvm_mc("-assemble", wave, &texts);
    let disassembled =
        llvm_mc("-disassemble", wave, &instructions.iter().map(as_bytes).collect::<Vec<_>>());

    let mut faults = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        let (text, ours) = (&texts[index], machine_code(instruction));
        let (their_text, theirs) = &assembled[index];
        if ours != *theirs {
            faults.push(format!("{text}: we encode {ours:08x?}, LLVM {theirs:08x?}"));
        }
        // LLVM has names for buffer formats and swizzles that we print as numbers.
        let by_number = text.contains("format:") || instruction.opcode == Opcode::DsSwizzleB32;
        if disassembled[index].0 != *if by_number { their_text } else { text } {
            faults.push(format!("{text}: LLVM reads {}", disassembled[index].0));
        }
        let decoded = Instruction::decode(ISA, theirs);
        if decoded != Ok((*instruction, theirs.len())) {
            faults.push(format!("{text}: {instruction:?} decodes as {decoded:?}"));
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn wave32_agrees_with_llvm() {
    round_trip(WaveSize::Wave32);
}

#[test]
fn wave64_agrees_with_llvm() {
    round_trip(WaveSize::Wave64);
}

#[test]
fn random_words_decode_and_print_or_are_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut decoded = 0;
    for _ in 0..50_000 {
        let code: Vec<_> = (0..random.usize(1..6)).map(|_| random.u32(..)).collect();
        if let Ok((instruction, size)) = Instruction::decode(ISA, &code) {
            assert!(size <= code.len());
            let text = instruction.display(WaveSize::Wave64).to_string();
            assert!(text.starts_with(instruction.opcode.name()));
            decoded += 1;
        }
    }
    assert!(decoded > 10_000);
}

#[test]
fn comparisons_swap_and_invert() {
    use Opcode::*;
    assert_eq!(VCmpLtF32.swapped(), Some(VCmpGtF32));
    assert_eq!(VCmpxNgeF16.swapped(), Some(VCmpxNleF16));
    assert_eq!(VCmpLtF32.inverted(), Some(VCmpNltF32));
    assert_eq!(VCmpLtU32.inverted(), Some(VCmpGeU32));
    assert_eq!(SCmpEqU64.inverted(), Some(SCmpLgU64));
    assert_eq!(VSubrevF32.swapped(), Some(VSubF32));
    assert_eq!(VLshlrevB32.swapped(), None);
}
