//! Layouts, pointers and specialization.

use scoria_ir::Stage;
use scoria_spirv::Options;

use crate::{assembly, compute, glsl_for, run, run_with, translate};

#[test]
fn matrices_follow_their_layout() {
    let module = compute(
        "layout(binding = 1, std430) buffer Matrices { layout(row_major) mat2x3 rows; mat2x3 columns; uint tail[]; };
        void main() {
            mat2x3 copy = rows;
            data[lane] = uint[](floatBitsToUint(copy[1][2]), floatBitsToUint(rows[lane & 1].y),
                floatBitsToUint(columns[1][lane]), tail.length())[lane];
        }",
    );
    let data: Vec<u32> = (0..20).collect();
    assert_eq!(run(&module, &data)[..4], [5, 3, 14, 4]);
}

#[test]
fn aggregates_copy_between_locals_and_shared_memory() {
    let module = compute(
        "struct Item { bool flag; u16vec3 parts[2]; uint64_t wide; };
        shared Item items[4];
        void main() {
            items[lane] = Item(lane == 1, u16vec3[](u16vec3(lane), u16vec3(1, 2, 3)), uint64_t(lane) << 32);
            barrier();
            Item other = items[3 - lane];
            other.parts[lane & 1][lane % 3] += 10us;
            data[lane] = uint(other.flag) * 1000 + uint(other.wide >> 32) * 100 + other.parts[1].y + other.parts[0].x;
        }",
    );
    assert_eq!(run(&module, &[0; 4]), [315, 214, 1103, 2]);
}

#[test]
fn a_variable_pointer_picks_its_buffer_for_each_lane() {
    let blocks = "%theirs = OpAccessChain %word_pointer %other %c0 %c4
        %ours = OpAccessChain %word_pointer %data %c0 %c4
        OpStore %ours %c9
        %small = OpULessThan %bool %lane %c2
        %either = OpSelect %word_pointer %small %ours %theirs
        %odd = OpBitwiseAnd %uint %lane %c1
        %moved = OpPtrAccessChain %word_pointer %either %odd
        %value = OpLoad %uint %moved
        OpStore %out %value
        OpReturn";
    assert_eq!(run(&assembly("", blocks), &[0, 0, 0, 0, 4, 5])[..4], [9, 5, 4, 5]);
}

#[test]
fn pointers_whose_type_has_no_stride_still_differ_by_elements() {
    let types = "%plain_pointer = OpTypePointer StorageBuffer %uint";
    let blocks = "%own = OpAccessChain %plain_pointer %data %c0 %lane
        %fifth = OpAccessChain %plain_pointer %data %c0 %c4
        %tenth = OpAccessChain %plain_pointer %data %c0 %c9
        %small = OpULessThan %bool %lane %c2
        %either = OpSelect %plain_pointer %small %fifth %tenth
        %back = OpPtrDiff %uint %own %fifth
        %forth = OpPtrDiff %uint %either %own
        %difference = OpISub %uint %forth %back
        OpStore %out %difference
        OpReturn";
    assert_eq!(run(&assembly(types, blocks), &[0; 10])[..4], [8, 6, 9, 7]);
}

#[test]
fn specialization_reaches_array_lengths_and_branches() {
    let module = compute(
        "layout(constant_id = 3) const int size = 2;
        layout(constant_id = 5) const bool doubled = false;
        shared uint words[size * 2 + 1];
        void main() { data[lane] = doubled ? 2 * words.length() : words.length(); }",
    );
    let options = Options { specialization: &[(5, 1), (3, 10)], ..Options::main(Stage::Compute) };
    assert_eq!((run(&module, &[0])[0], run_with(&module, &options, &[0])[0]), (5, 42));
}

#[test]
fn shared_blocks_alias_and_take_the_size_of_the_largest() {
    let module = glsl_for(
        "spirv1.4",
        "comp",
        "#extension GL_EXT_shared_memory_block : require
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Data { uint data[]; };
        shared Words { uint words[3]; };
        shared Offset { layout(offset = 8) uint third; mat2 matrix; };
        void main() { words[2] = 7; data[0] = third; }",
    );
    assert_eq!((run(&module, &[0])[0], translate(&module, Stage::Compute).shared_size), (7, 32));
}
