//! What large aggregates and local arrays cost: instructions, scratch memory and unrolling.

use scoria_ir::{Memory, Op, Shader, Space, Stage, Type};

use crate::{assembly, glsl_for, run, translate};

const HEADER: &str = "#extension GL_EXT_buffer_reference : require
    #define lane gl_LocalInvocationIndex
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer Data { uint data[]; };";

fn module(source: &str) -> Vec<u32> {
    glsl_for("vulkan1.2", "comp", &format!("{HEADER}\n{source}"))
}

fn shader(source: &str) -> Shader {
    translate(&module(source), Stage::Compute)
}

fn count(shader: &Shader, op: Op) -> usize {
    shader.body.insts().iter().filter(|inst| inst.op == op).count()
}

#[track_caller]
fn assert_small(shader: &Shader, values: usize, scratch: u32) {
    assert!(shader.body.value_count() <= values && shader.scratch_size == scratch, "{shader}");
}

#[test]
fn an_array_passed_by_value_is_read_where_it_is() {
    for target in ["vulkan1.0", "vulkan1.2"] {
        for block in ["uniform", "readonly buffer", "buffer"] {
            let source = format!(
                "{HEADER}
                layout(binding = 1, std140) {block} Table {{ uvec4 rows[1000]; }};
                uint inner(uvec4 from[1000], uint i) {{ return from[i].y; }}
                uint total(uvec4 from[1000]) {{
                    uint sum = 0u;
                    for (uint i = 0u; i < lane; i++) sum += inner(from, i);
                    return sum;
                }}
                void main() {{ data[lane] = total(rows); }}"
            );
            let module = glsl_for(target, "comp", &source);
            assert_small(&translate(&module, Stage::Compute), 40, 0);
            assert_eq!(run(&module, &(0..4000).collect::<Vec<_>>())[..4], [0, 1, 6, 15]);
        }
    }
}

#[test]
fn an_array_of_matrices_is_read_where_it_is_too() {
    let shader = shader(
        "layout(binding = 1) uniform Bones { mat4 bones[200]; };
        vec4 skin(mat4 all[200], uint i) { return all[i] * vec4(i); }
        void main() { data[lane] = uint(skin(bones, lane).x); }",
    );
    assert_small(&shader, 70, 0);
    assert_eq!(count(&shader, Op::Loop), 0);
}

#[test]
fn a_copy_between_memories_is_a_loop_of_wide_accesses() {
    let places = [
        "layout(binding = 1) buffer From { Record from; }; layout(binding = 2) buffer To { Record to; };",
        "layout(binding = 1) buffer Both { Record from, to; };",
        "layout(binding = 1) buffer From { Record from; }; shared Record to;",
        "layout(buffer_reference) buffer Box { Record it; }; layout(push_constant) uniform P { Box a, b; };
        #define from a.it
        #define to b.it",
    ];
    for places in places {
        let shader = shader(&format!(
            "struct Record {{ uint head; uint words[4000]; }};\n{places}\nvoid main() {{ to = from; }}"
        ));
        assert_small(&shader, 70, 0);
        assert_eq!(count(&shader, Op::Loop), 1, "{shader}");
    }
}

#[test]
fn a_table_is_kept_once_however_often_it_is_read() {
    let entries: Vec<String> =
        (1..=2048).map(|next| format!("uvec2({}, 7)", next % 2048)).collect();
    let module = module(&format!(
        "const uvec2 NEXT[2048] = uvec2[]({});
        uint next(uint x) {{ return NEXT[x].x; }}
        void main() {{ uint x = lane; {} data[lane] = x; }}",
        entries.join(","),
        "x = next(x);".repeat(300)
    ));
    let shader = translate(&module, Stage::Compute);
    assert_small(&shader, 5 * 300, 0);
    assert_eq!(shader.constant_data.len(), 8 * 2048);
    assert_eq!(run(&module, &[0; 4]), [300, 301, 302, 303]);
}

#[test]
fn an_initialised_array_still_reaches_registers() {
    let zeros = ["0u"; 48].join(",");
    let shader = shader(&format!(
        "void main() {{
            uint sums[48] = uint[]({zeros});
            for (uint n = 0u; n < lane; n++) for (uint i = 0u; i < 48u; i++) sums[i] += data[n + i];
            for (uint i = 0u; i < 48u; i++) data[100u * lane + i] = sums[i];
        }}"
    ));
    assert_eq!(
        (shader.scratch_size, shader.constant_data.len(), count(&shader, Op::Loop)),
        (0, 0, 1)
    );
}

#[test]
fn a_loaded_array_keeps_its_value_when_its_source_is_written() {
    let types = "%length = OpConstant %uint 50
        %array = OpTypeArray %uint %length
        %array_pointer = OpTypePointer Function %array
        %local_pointer = OpTypePointer Function %uint
        %zeros = OpConstantNull %array
        %anything = OpUndef %array
        %maker = OpTypeFunction %array %uint
        %make = OpFunction %array None %maker
        %seed = OpFunctionParameter %uint
        %start = OpLabel
        %variable = OpVariable %array_pointer Function %zeros
        %element = OpAccessChain %local_pointer %variable %seed
        OpStore %element %c5
        %before = OpLoad %array %variable
        OpStore %element %c9
        %after = OpLoad %array %variable
        %is_first = OpIEqual %bool %seed %c0
        OpSelectionMerge %merge None
        OpBranchConditional %is_first %first %merge
        %first = OpLabel
        %changed = OpCompositeInsert %array %c7 %anything 1
        OpBranch %merge
        %merge = OpLabel
        %joined = OpPhi %array %changed %first %before %start
        %late = OpCompositeExtract %uint %after 2
        %result = OpCompositeInsert %array %late %joined 49
        OpReturnValue %result
        OpFunctionEnd";
    let blocks = "%made = OpFunctionCall %array %make %lane
        %second = OpCompositeExtract %uint %made 1
        %last = OpCompositeExtract %uint %made 49
        %sum = OpIAdd %uint %second %last
        OpStore %out %sum
        OpReturn";
    assert_eq!(run(&assembly(types, blocks), &[0; 4]), [7, 5, 9, 0]);
}

#[test]
fn calls_share_scratch_even_in_a_loop() {
    let module = module(
        "uint f(uint x) { uint stack[100]; stack[data[8]] = x + 1u; return stack[data[9]]; }
        uint g(uint x) { uint kept[50]; kept[data[8]] = x; uint y = f(x); return y + kept[data[9]]; }
        void main() {
            uint outer[20], x = lane;
            outer[lane] = 0u;
            for (uint i = 0u; i < data[10]; i++) { outer[lane] += x; x = f(g(f(x))); }
            data[lane] = outer[lane];
        }",
    );
    assert_eq!(translate(&module, Stage::Compute).scratch_size, 4 * (100 + 50 + 20));
    assert_eq!(run(&module, &[0, 0, 0, 0, 0, 0, 0, 0, 3, 3, 3])[..4], [16, 23, 30, 37]);
}

#[test]
fn loops_stay_if_their_array_stays_in_scratch_and_its_rows_move_whole() {
    let shader = shader(
        "struct Node { uvec3 colour; uint next; };
        layout(binding = 1) readonly buffer Nodes { Node nodes[]; };
        void main() {
            Node list[32];
            uint count = 0u, sum = 0u;
            for (uint at = data[lane]; at != 0u && count < 32u; count++) {
                list[count] = nodes[at];
                at = nodes[at].next;
            }
            for (uint i = 0u; i < count; i++) sum += list[i].colour.x * list[i].colour.y + list[i].colour.z * list[i].next;
            data[lane] = sum;
        }",
    );
    assert_small(&shader, 70, 32 * 16);
    let body = &shader.body;
    let moved = |value| match body[value].op {
        _ if Memory::from(body[value].imm).space != Space::Scratch => None,
        Op::Load => Some(body.ty(value)),
        Op::Store => Some(body.ty(body.args(value)[2])),
        _ => None,
    };
    assert_eq!(body.values().filter_map(moved).collect::<Vec<_>>(), [Type::vector(32, 4); 2]);
}

#[test]
fn only_the_loops_that_free_an_array_are_unrolled_past_the_usual_size() {
    let loops = |body: &str| {
        let shader = shader(&format!("void main() {{ uint a[40], n = 0u; {body} }}"));
        (count(&shader, Op::Loop), shader.scratch_size)
    };
    let fill = "for (uint i = 0u; i < 40u; i++) a[i] = data[i + lane];";
    assert_eq!(loops(&format!("{fill} data[lane] = a[3] + a[39];")), (0, 0));
    assert_eq!(loops(&format!("{fill} data[lane] = a[lane];")), (1, 160));
    let outer =
        "for (uint k = 0u; k < 40u; k++) for (uint i = 0u; i < 40u; i += 20u) data[k] += a[i];";
    assert_eq!(loops(&format!("{fill} {outer}")), (1, 0));
    let gather =
        "for (uint i = 0u; i < 40u; i++) if (data[i] != 0u) a[n++] = i; data[lane] = a[1];";
    assert_eq!(loops(gather), (1, 160));
}
