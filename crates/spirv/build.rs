//! Writes what errors need of rspirv's grammar as plain text, one file for each category.
//!
//! rspirv's own tables are full of pointers, which the dynamic linker would have to relocate in every
//! process that loads the driver. Text costs nothing until an error reads it. `src/grammar.rs` has the format.

use std::fmt::Debug;
use std::path::Path;

use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, ext_inst_table};
use rspirv::spirv::{self, Capability};

/// The sets that have a meaning and that a shader or a kernel may import. rspirv has no list of its sets.
const INSTRUCTION_SETS: [&str; 6] = [
    "GLSL.std.450",
    "OpenCL.std",
    "SPV_AMD_gcn_shader",
    "SPV_AMD_shader_ballot",
    "SPV_AMD_shader_explicit_vertex_parameter",
    "SPV_AMD_shader_trinary_minmax",
];

fn row(key: impl ToString, name: &str, capabilities: &[Capability], extensions: &[&str]) -> String {
    let numbers: Vec<_> = capabilities.iter().map(|&it| (it as u32).to_string()).collect();
    format!("{}\t{name}\t{}\t{}\n", key.to_string(), numbers.join(" "), extensions.join(" "))
}

/// The registry hands out numbers of 16 bits.
fn enumerants<T: Copy + Debug + Into<Operand>>(from_number: fn(u32) -> Option<T>) -> String {
    let describe = |number| {
        let value = from_number(number)?;
        let operand: Operand = value.into();
        let (capabilities, extensions) =
            (operand.required_capabilities(), operand.required_extensions());
        Some(row(number, &format!("{value:?}"), &capabilities, &extensions))
    };
    (0..1 << 16).filter_map(describe).collect()
}

fn opcodes() -> String {
    let rows = INSTRUCTION_TABLE.iter().map(|inst| {
        row(inst.opcode as u32, &format!("Op{}", inst.opname), inst.capabilities, inst.extensions)
    });
    rows.collect()
}

fn extended_instructions(set: &str) -> String {
    let rows = ext_inst_table(set).expect("rspirv has the set").iter().map(|inst| {
        let key = format!("{set} {}", u32::from(inst.opcode));
        row(key, inst.opname, inst.capabilities, &[])
    });
    rows.collect()
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = std::env::var_os("OUT_DIR").expect("cargo runs this");
    for (file, rows) in [
        ("opcode", opcodes()),
        ("extended instruction", INSTRUCTION_SETS.map(extended_instructions).concat()),
        ("capability", enumerants(Capability::from_u32)),
        ("built-in", enumerants(spirv::BuiltIn::from_u32)),
        ("storage class", enumerants(spirv::StorageClass::from_u32)),
        ("execution mode", enumerants(spirv::ExecutionMode::from_u32)),
        ("execution model", enumerants(spirv::ExecutionModel::from_u32)),
        ("decoration", enumerants(spirv::Decoration::from_u32)),
        ("scope", enumerants(spirv::Scope::from_u32)),
        ("group operation", enumerants(spirv::GroupOperation::from_u32)),
        ("image dimension", enumerants(spirv::Dim::from_u32)),
        ("float encoding", enumerants(spirv::FPEncoding::from_u32)),
    ] {
        std::fs::write(Path::new(&folder).join(file), rows).expect("OUT_DIR is writable");
    }
}
