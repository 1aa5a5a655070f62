//! What large aggregates and local arrays cost: instructions, scratch memory and unrolling.

use scoria_ir::{Memory, Op, Shader, Space, Stage, Type};

use crate::{assembly, glsl_for, module_with, run, translate};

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
fn a_copy_by_way_of_variables_and_layouts_is_still_one_loop() {
    for target in ["vulkan1.0", "vulkan1.2"] {
        let source = format!(
            "{HEADER}
            struct Item {{ uvec2 pair; uint last; }};
            struct Record {{ Item items[300]; }};
            layout(binding = 1, std140) buffer From {{ Record from[]; }};
            layout(binding = 2) buffer To {{ Record to[]; }};
            Record get(uint i) {{ return from[i]; }}
            void put(uint i, Record it) {{ to[i] = it; }}
            void main() {{ put(lane, get(lane)); }}"
        );
        let shader = translate(&glsl_for(target, "comp", &source), Stage::Compute);
        assert_small(&shader, 50, 0);
    }
}

#[test]
fn a_choice_between_arrays_is_a_choice_between_reads() {
    for choice in ["(lane < 2u ? a : b)", "either(lane < 2u)"] {
        let module = module(&format!(
            "layout(binding = 1) buffer Two {{ uint a[500], b[500]; }};
            uint[500] either(bool first) {{ if (first) return a; return b; }}
            void main() {{ data[lane] = {choice}[lane + 7u]; }}"
        ));
        assert_small(&translate(&module, Stage::Compute), 40, 0);
        assert_eq!(run(&module, &(0..1000).collect::<Vec<_>>())[..4], [7, 8, 509, 510]);
    }
}

#[test]
fn an_array_that_is_taken_apart_and_put_together_is_the_same_array() {
    let read_through = |source_of: fn(u32) -> u32| {
        let types = "%length = OpConstant %uint 40
            %Stored = OpTypeArray %uint %length
            %Plain = OpTypeArray %uint %length
            %Table = OpTypeStruct %Stored
            %table_pointer = OpTypePointer StorageBuffer %Table
            %stored_pointer = OpTypePointer StorageBuffer %Stored
            %plain_pointer = OpTypePointer Private %Plain
            %private_word = OpTypePointer Private %uint
            %table = OpVariable %table_pointer StorageBuffer
            %copy = OpVariable %plain_pointer Private";
        let decorations = "OpDecorate %Stored ArrayStride 8 OpDecorate %Table Block
            OpMemberDecorate %Table 0 Offset 0 OpDecorate %table Binding 1";
        let extracts: String = (0..40)
            .map(|n| format!("%e{n} = OpCompositeExtract %uint %whole {}\n", source_of(n)))
            .collect();
        let parts: String = (0..40).map(|n| format!(" %e{n}")).collect();
        let blocks = format!(
            "%place = OpAccessChain %stored_pointer %table %c0
            %whole = OpLoad %Stored %place
            {extracts}
            %again = OpCompositeConstruct %Plain {parts}
            OpStore %copy %again
            %element = OpAccessChain %private_word %copy %lane
            %word = OpLoad %uint %element
            OpStore %out %word
            OpReturn"
        );
        let module = module_with(decorations, types, &blocks);
        let words = run(&module, &(0..80).collect::<Vec<_>>())[..4].to_vec();
        (words, translate(&module, Stage::Compute).scratch_size)
    };
    assert_eq!(read_through(|n| n), (vec![0, 2, 4, 6], 0));
    assert_eq!(read_through(|n| if n == 2 { 9 } else { n }), (vec![0, 2, 18, 6], 160));
}

#[test]
fn a_copy_into_scratch_moves_neighbours_together() {
    let shader = shader(
        "layout(binding = 1) readonly buffer From { uint from[400]; };
        void main() { uint own[400] = from; own[lane] = 1u; data[lane] = own[data[0]]; }",
    );
    let body = &shader.body;
    let stores = body.values().filter(|&value| body[value].op == Op::Store);
    let widths: Vec<u32> = stores.map(|store| body.ty(body.args(store)[2]).components()).collect();
    assert_eq!(widths, [4, 1, 1]);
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
