//! Large aggregates, aliases and shared memory, in machine code.

use scoria_tests::{Binding, Driver, Gpu, Setup, Shader, compute_shader, on, on_both_drivers};

const SCORIA: &[Setup<'_>] = &[Setup(Driver::Scoria, &[])];

fn shader(source: &str) -> Shader {
    let header = "#extension GL_EXT_buffer_reference : require
        #define lane gl_LocalInvocationIndex
        layout(binding = 0) buffer Data { uint data[]; };";
    compute_shader(&format!("{header}\n{source}"))
}

/// Runs one workgroup on `data`, with the addresses of two of its words as push constants.
fn run(gpu: &Gpu, source: &str, data: &[u32], words: [u64; 2]) -> Vec<u32> {
    let buffer = gpu.buffer(data);
    let pipeline = gpu.compute_pipeline(&shader(source), &[Binding::Storage(&buffer)]);
    gpu.run(|commands| {
        commands.push(&pipeline, &words.map(|word| gpu.address_of(&buffer) + 4 * word));
        commands.dispatch(&pipeline, [1; 3]);
    });
    buffer.read()
}

#[test]
fn a_read_only_pointer_sees_what_another_pointer_wrote() {
    on(SCORIA, |gpu| {
        let source = "layout(buffer_reference) readonly buffer View { uint seen; };
            layout(buffer_reference) buffer Edit { uint first, second; };
            layout(push_constant) uniform P { View view; Edit edit; };
            void main() { edit.first = view.seen * 3u; edit.second = view.seen + 1u; }";
        assert_eq!(run(gpu, source, &[7, 0], [0, 0]), [21, 22]);
    });
}

#[test]
fn a_copy_between_overlapping_pointers_reads_before_it_writes() {
    on(SCORIA, |gpu| {
        for members in ["uint head; uint words[99];", "uint front[50]; uint back[50];"] {
            let source = format!(
                "struct Record {{ {members} }};
                layout(buffer_reference, buffer_reference_align = 4) buffer Box {{ Record it; }};
                layout(push_constant) uniform P {{ Box from, to; }};
                void main() {{ to.it = from.it; }}"
            );
            for [from, to] in [[0, 5], [5, 0]] {
                let mut words: Vec<u32> = (0..105).collect();
                let copied = run(gpu, &source, &words, [from as u64, to as u64]);
                words.copy_within(from..from + 100, to);
                assert_eq!(copied, words);
            }
        }
    });
}

#[test]
fn all_of_shared_memory_can_be_used_in_any_order() {
    on_both_drivers(|gpu| {
        let source = "shared uvec4 bulk[4094]; shared uint five[5], one; shared bool flags[2];
            void main() {
                one = 1u; bulk[data[0]] = uvec4(20u); flags[data[1]] = true; five[data[2]] = 300u;
                barrier();
                data[0] = one + bulk[4093].w + five[4] + (flags[1] ? 4000u : 0u);
            }";
        assert_eq!(run(gpu, source, &[4093, 1, 4], [0; 2])[0], 4321);
    });
}

#[test]
fn rows_of_mixed_widths_survive_in_scratch_that_calls_share() {
    on_both_drivers(|gpu| {
        let source = "#extension GL_EXT_shader_explicit_arithmetic_types : require
            layout(local_size_x = 64) in;
            struct Row { u8vec3 bytes; uint16_t half_word; bool odd; uint64_t wide; };
            uint step_of(uint x) {
                Row rows[40];
                for (uint i = 0u; i < data[64]; i++)
                    rows[i] = Row(u8vec3(i, x, 1), uint16_t(1000u + i), i % 2u == 1u, uint64_t(x) << 32);
                Row row = rows[x % 40u];
                return uint(row.wide >> 32) + row.bytes.x + row.bytes.y + row.bytes.z + row.half_word + uint(row.odd);
            }
            void main() { data[lane] = step_of(step_of(step_of(lane))); }";
        let step = |x: u32| x + x % 40 + x % 256 + 1 + 1000 + x % 40 + x % 2;
        let expected: Vec<u32> = (0..64).map(|lane| step(step(step(lane)))).collect();
        assert_eq!(run(gpu, source, &[40; 65], [0; 2])[..64], expected);
    });
}
