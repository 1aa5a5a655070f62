//! Which loads may be taken as constant, and which must stay.

use scoria_ir::{Access, Image, Memory, Op, Stage};

use crate::{glsl_for, module_with, run, translate};

/// The accesses of a compute shader's loads from memory and images, but for push constants.
fn loads(module: &[u32]) -> Vec<Access> {
    let shader = translate(module, Stage::Compute);
    let access = |inst: &scoria_ir::Inst| match (inst.op, Memory::from(inst.imm)) {
        (Op::Load, memory) if memory.space != scoria_ir::Space::PushConstant => Some(memory.access),
        (Op::ImageLoad, _) => Some(Image::from(inst.imm).access),
        _ => None,
    };
    shader.body.insts().iter().filter_map(access).collect()
}

fn glsl(stage: &str, source: &str) -> Vec<u32> {
    let header = "#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) readonly buffer Source { uint x; };
        layout(buffer_reference) buffer Target { uint x, y; };
        layout(push_constant) uniform P { Source source; Target target; };";
    glsl_for("vulkan1.2", stage, &format!("{header}\n{source}"))
}

const PLAIN: Access = Access::empty();

#[test]
fn a_read_only_pointer_is_constant_only_if_nothing_that_may_alias_it_is_written() {
    let twice = |declaration: &str, place: &str| {
        let body = format!("{place} = source.x + 1u; {place} = source.x + 2u;");
        loads(&glsl("comp", &format!("{declaration} void main() {{ {body} }}")))
    };
    assert_eq!(twice("", "target.x"), [PLAIN; 2]);
    assert_eq!(twice("layout(binding = 0) buffer B { uint b; };", "b"), [PLAIN; 2]);
    assert_eq!(
        twice("layout(binding = 0) restrict buffer B { uint b; };", "b"),
        [Access::READ_ONLY]
    );
    assert_eq!(twice("shared uint s;", "s"), [Access::READ_ONLY]);
}

#[test]
fn a_read_only_buffer_is_constant_unless_a_pointer_or_its_own_binding_is_written() {
    let twice = |qualifier: &str, binding: u32, place: &str| {
        loads(&glsl(
            "comp",
            &format!(
                "layout(binding = 0) {qualifier} readonly buffer A {{ uint a; }};
                layout(binding = {binding}) buffer B {{ uint b; }};
                void main() {{ {place} = a + 1u; {place} = a + 2u; }}"
            ),
        ))
    };
    assert_eq!(twice("", 1, "b"), [Access::READ_ONLY]);
    assert_eq!(twice("", 0, "b"), [PLAIN; 2]);
    assert_eq!(twice("", 1, "target.x"), [PLAIN; 2]);
    assert_eq!(twice("restrict", 1, "target.x"), [Access::READ_ONLY]);
    assert_eq!(twice("coherent", 1, "b"), [Access::COHERENT; 2]);
}

#[test]
fn a_read_only_image_is_constant_unless_it_is_coherent_or_its_binding_is_written() {
    let read = |qualifier: &str, binding: u32| {
        loads(&glsl(
            "comp",
            &format!(
                "layout(binding = 0, r32ui) {qualifier} readonly uniform uimage1D a;
                layout(binding = {binding}, r32ui) writeonly uniform uimage1D b;
                void main() {{ imageStore(b, 1, imageLoad(a, 0)); }}"
            ),
        ))
    };
    assert_eq!(
        [read("", 1), read("", 0), read("coherent", 1)],
        [[Access::READ_ONLY], [PLAIN], [Access::COHERENT]]
    );
}

/// Reads a read-only word of `%other`, through `path`, before and after a write to `%data`.
fn read_around_a_write(decorations: &str, path: &str) -> Vec<Access> {
    let function = "%reader = OpTypeFunction %uint %word_pointer
        %read = OpFunction %uint None %reader
        %parameter = OpFunctionParameter %word_pointer
        %start = OpLabel
        %before = OpLoad %uint %parameter
        %target = OpAccessChain %word_pointer %data %c0 %c0
        OpStore %target %before
        %after = OpLoad %uint %parameter
        OpReturnValue %after
        OpFunctionEnd";
    let blocks = format!(
        "%word = OpAccessChain %word_pointer %other %c0 %c0
        %small = OpULessThan %bool %lane %c2
        %argument = {path}
        %result = OpFunctionCall %uint %read %argument
        OpStore %out %result
        OpReturn"
    );
    loads(&module_with(&format!("OpDecorate %other NonWritable\n{decorations}"), function, &blocks))
}

#[test]
fn decorations_follow_a_pointer_through_parameters_and_selects() {
    let (copy, select) =
        ("OpCopyObject %word_pointer %word", "OpSelect %word_pointer %small %word %word");
    let volatile = [Access::COHERENT | Access::VOLATILE; 2];
    assert_eq!(read_around_a_write("", copy), [Access::READ_ONLY]);
    assert_eq!(
        read_around_a_write("OpDecorate %other Aliased OpDecorate %data Aliased", copy),
        [PLAIN; 2]
    );
    assert_eq!(read_around_a_write("OpDecorate %parameter Aliased", copy), [PLAIN; 2]);
    assert_eq!(read_around_a_write("OpDecorate %parameter Volatile", copy), volatile);
    assert_eq!(read_around_a_write("OpDecorate %other Volatile", select), volatile);
}

#[test]
fn a_read_only_member_of_a_shared_block_sees_writes_through_another() {
    let decorations = "OpDecorate %View Block OpMemberDecorate %View 0 Offset 0 OpMemberDecorate %View 0 NonWritable
        OpDecorate %Edit Block OpMemberDecorate %Edit 0 Offset 0";
    let types = "%View = OpTypeStruct %uint
        %Edit = OpTypeStruct %uint
        %view_pointer = OpTypePointer Workgroup %View
        %edit_pointer = OpTypePointer Workgroup %Edit
        %shared_word = OpTypePointer Workgroup %uint
        %view = OpVariable %view_pointer Workgroup
        %edit = OpVariable %edit_pointer Workgroup";
    let blocks = "%seen = OpAccessChain %shared_word %view %c0
        %written = OpAccessChain %shared_word %edit %c0
        OpStore %written %c1
        %first = OpLoad %uint %seen
        OpStore %written %c7
        %second = OpLoad %uint %seen
        %sum = OpIAdd %uint %first %second
        OpStore %out %sum
        OpReturn";
    assert_eq!(run(&module_with(decorations, types, blocks), &[0; 4]), [8; 4]);
}

#[test]
fn a_loop_that_only_waits_for_another_lane_stays() {
    let waits = |qualifier: &str| {
        let source = format!(
            "layout(binding = 0) {qualifier} buffer B {{ uint flag, done; }};
            void main() {{ while (flag == 0u) {{}} done = 1u; }}"
        );
        loads(&glsl("comp", &source)).len()
    };
    assert_eq!([waits("volatile"), waits("coherent"), waits("")], [1, 1, 0]);
}
