//! The instruction decoder, with the disassembler and the encoder.

use std::hint::black_box;

use scoria_isa::{Instruction, Isa, WaveSize, disassemble};

use crate::{Target, bytes, damage, samples, words};

pub const TARGET: Target = Target { seeds, damage: damage::any_word, run };

const ISA: Isa = Isa::Gfx10_3;
const SEED_INSTRUCTIONS: usize = 8;

fn instructions(mut code: &[u32]) -> impl Iterator<Item = (Instruction, &[u32])> {
    std::iter::from_fn(move || {
        let (instruction, size) = Instruction::decode(ISA, code).ok()?;
        Some((instruction, code.split_off(..size).expect("an instruction lies inside the code")))
    })
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for shader in samples::PIPELINES.iter().flat_map(|pipeline| &pipeline.shaders) {
        let each: Vec<_> = instructions(&shader.code).map(|(_, words)| words).collect();
        seeds.extend(each.chunks(SEED_INSTRUCTIONS).map(|some| bytes(&some.concat())));
    }
    seeds
}

fn run(input: &[u8]) -> bool {
    let code = words(input);
    for wave in [WaveSize::Wave32, WaveSize::Wave64] {
        black_box(disassemble(ISA, wave, &code));
    }
    let mut decoded = 0;
    for (instruction, words) in instructions(&code) {
        let mut again = Vec::new();
        instruction.encode(ISA, &mut again);
        assert_eq!(Instruction::decode(ISA, &again), Ok((instruction, words.len())), "{words:x?}");
        decoded += words.len();
    }
    decoded == code.len()
}
