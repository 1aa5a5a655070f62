//! The line that tells a user why a module was refused, in the names of the SPIR-V specification.

use spirv::Op;

use crate::error::Problem;
use crate::grammar::{Category, Enumerant, enumerant, extended_instruction};
use crate::words::{HEADER_WORDS, Instruction, instructions, newer};

/// `word` is where the instruction at fault starts, or outside the instructions if none is.
pub fn explain(words: &[u32], word: usize, problem: Problem) -> String {
    let first_word = words.get(word).filter(|_| word >= HEADER_WORDS);
    let opcode = first_word.and_then(|first| enumerant(Category::Opcode, first & 0xffff));
    let problem = match (problem, first_word) {
        (Problem::Missing(Category::Opcode, op), Some(first)) if op == newer::STAND_IN as u32 => {
            Problem::Missing(Category::Opcode, first & 0xffff)
        }
        _ => problem,
    };
    let cause = match problem {
        Problem::Missing(category, number) => match enumerant(category, number) {
            Some(known) => {
                let noun = match category {
                    Category::Opcode => String::new(),
                    _ => format!("the {category} "),
                };
                format!("{noun}{} is not supported{}", known.name, feature(words, &known))
            }
            None => format!("{category} {number} is not in the SPIR-V grammar that Scoria knows"),
        },
        Problem::MissingExtended { set, number } => {
            let mut imports = declared(words, Op::ExtInstImport);
            match imports.find(|import| import.word(0) == Ok(set)).map(|it| printable(it, 1)) {
                Some(set) => match extended_instruction(&set, number) {
                    Some(known) => {
                        format!(
                            "{} of {set} is not supported{}",
                            known.name,
                            feature(words, &known)
                        )
                    }
                    None => format!("instruction {number} of the set `{set}` is not supported"),
                },
                None => Problem::BadId(set, "an instruction set").to_string(),
            }
        }
        _ => match opcode {
            Some(opcode) => format!("{}: {problem}", opcode.name),
            None => problem.to_string(),
        },
    };
    if first_word.is_some() { format!("SPIR-V word {word}: {cause}") } else { cause }
}

/// The instructions with this opcode, as far as the module can be read.
fn declared(words: &[u32], op: Op) -> impl Iterator<Item = Instruction<'_>> {
    instructions(words).filter_map(|(_, inst)| inst.ok()).filter(move |inst| inst.op == op)
}

/// A string operand, which must not break the line.
fn printable(inst: Instruction<'_>, index: usize) -> String {
    let bytes = inst.string(index).map(|(bytes, _)| bytes).unwrap_or_default();
    String::from_utf8_lossy(&bytes).escape_debug().to_string()
}

/// The capability and the extension that something belongs to, as a clause to append.
fn feature(words: &[u32], missing: &Enumerant) -> String {
    let capabilities = narrowed(missing.capabilities.clone(), |&number| {
        declared(words, Op::Capability).any(|inst| inst.word(0) == Ok(number))
    });
    let capabilities: Vec<_> =
        capabilities.iter().filter_map(|&number| enumerant(Category::Capability, number)).collect();
    let mut extensions: Vec<_> =
        capabilities.iter().flat_map(|it| &it.extensions).copied().collect();
    if extensions.is_empty() {
        extensions.clone_from(&missing.extensions);
    }
    extensions.sort_unstable();
    extensions.dedup();
    let extensions = narrowed(extensions, |name| {
        declared(words, Op::Extension).any(|inst| printable(inst, 0) == *name)
    });
    let names: Vec<_> = capabilities.iter().map(|capability| capability.name).collect();
    match (names.join(" or ").as_str(), extensions.join(" or ").as_str()) {
        ("", "") => String::new(),
        ("", extension) => format!("; it belongs to {extension}"),
        (capability, "") => format!("; it belongs to the capability {capability}"),
        (capability, extension) => {
            format!("; it belongs to the capability {capability} of {extension}")
        }
    }
}

/// Of several alternatives, those that the module declares, or all if it declares none.
fn narrowed<T>(alternatives: Vec<T>, is_declared: impl Fn(&T) -> bool) -> Vec<T> {
    let (declared, others): (Vec<T>, Vec<T>) = alternatives.into_iter().partition(is_declared);
    if declared.is_empty() { others } else { declared }
}
