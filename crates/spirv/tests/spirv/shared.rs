//! The layout of shared memory.

use scoria_ir::{Memory, Op, Space, Stage};

use crate::{compute, glsl_for, module_listing, module_with, run, translate};

#[test]
fn variables_leave_no_gaps_in_any_order() {
    let names = ["byte", "flag", "wide", "triple", "halves[1]", "vectors[lane]", "item.b"];
    for turn in 0..names.len() {
        let order = || names.iter().cycle().skip(turn).take(names.len()).zip(1..);
        let writes: String = order().map(|(name, n)| format!("put({name}, {n}u);")).collect();
        let reads: String =
            order().map(|(name, _)| format!("sum = sum * 10u + uint({name});")).collect();
        let module = compute(&format!(
            "struct Item {{ uint8_t a; uint16_t b; }};
            shared uint8_t byte; shared bool flag; shared uint64_t wide; shared uvec3 triple;
            shared uint16_t halves[3]; shared uvec4 vectors[4]; shared Item item; shared uint unused[100];
            #define SETTER(T) void put(out T x, uint n) {{ x = T(n); }}
            SETTER(uint8_t) SETTER(bool) SETTER(uint64_t) SETTER(uvec3) SETTER(uint16_t) SETTER(uvec4)
            void main() {{ uint sum = 0u; {writes} barrier(); {reads} data[lane] = sum; }}"
        ));
        assert_eq!(translate(&module, Stage::Compute).shared_size, 1 + 4 + 8 + 12 + 6 + 64 + 4);
        let sum = order().fold(0, |sum, (&name, n)| sum * 10 + if name == "flag" { 1 } else { n });
        assert_eq!(run(&module, &[0; 4]), [sum; 4]);
    }
}

#[test]
fn a_block_does_not_count_the_padding_at_its_end() {
    let size = |members: &str, place: &str| {
        let source = format!(
            "#extension GL_EXT_shared_memory_block : require
            layout(std140) shared Block {{ {members} }};
            void main() {{ {place} = 1.0; }}"
        );
        translate(&glsl_for("spirv1.4", "comp", &source), Stage::Compute).shared_size
    };
    assert_eq!(size("float a[3];", "a[0]"), 36);
    assert_eq!(size("mat2x3 m[2];", "m[0][0].x"), 60);
    assert_eq!(size("layout(row_major) mat2x3 m[2];", "m[0][0].x"), 88);
}

#[test]
fn zeros_reach_the_last_variable_that_has_an_initializer() {
    let types = "%three = OpTypeArray %uint %c3
        %three_pointer = OpTypePointer Workgroup %three
        %shared_word = OpTypePointer Workgroup %uint
        %zeros = OpConstantNull %three
        %plain = OpVariable %shared_word Workgroup
        %cleared = OpVariable %three_pointer Workgroup %zeros";
    let blocks = "OpStore %plain %c1
        %last = OpAccessChain %shared_word %cleared %c2
        %word = OpLoad %uint %last
        OpStore %out %word
        OpReturn";
    let shader = translate(&module_with("", types, blocks), Stage::Compute);
    let body = &shader.body;
    let bound = body.values().find(|&it| body[it].op == Op::UGe).map(|test| body.args(test)[1]);
    let is_read =
        |&it: &_| body[it].op == Op::Load && Memory::from(body[it].imm).space == Space::Shared;
    let offset = body.values().find(is_read).map(|load| body.args(load)[1]);
    assert_eq!([bound, offset].map(|it| body.as_const(it.unwrap())), [Some(16), Some(12)]);
}

#[test]
fn a_block_that_is_only_listed_lends_its_zeros_to_those_that_overlap_it() {
    let decorations = "OpDecorate %Shared Block OpMemberDecorate %Shared 0 Offset 8";
    let types = "%Shared = OpTypeStruct %uint
        %shared_block = OpTypePointer Workgroup %Shared
        %shared_word = OpTypePointer Workgroup %uint
        %zeros = OpConstantNull %Shared
        %cleared = OpVariable %shared_block Workgroup %zeros
        %plain = OpVariable %shared_block Workgroup";
    let blocks = "%member = OpAccessChain %shared_word %plain %c0
        %word = OpLoad %uint %member
        OpStore %out %word
        OpReturn";
    let zeroed_bytes = |interface| {
        let body =
            translate(&module_listing(interface, decorations, types, blocks), Stage::Compute).body;
        let test = body.values().find(|&it| body[it].op == Op::UGe)?;
        body.as_const(body.args(test)[1])
    };
    assert_eq!(["%plain %cleared", "%plain"].map(zeroed_bytes), [Some(12), None]);
}
