//! A shader as long as translated Direct3D bytecode gets, with more live values than registers.

use scoria_tests::{Binding, Driver, Setup, compute_shader, on};

const REGISTERS: usize = 66;
/// A divergent `if` is four blocks, so these are over 32,768.
const STEPS: usize = 8400;

/// The registers that a step compares, the one that it changes, and the one that it adds.
fn operands(step: usize) -> [usize; 4] {
    [1, 5, 13, 29].map(|stride| (step * stride + stride) % (REGISTERS - stride % 4))
}

#[test]
fn thousands_of_ifs_over_a_full_register_file() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let mut source = String::from(
            "layout(local_size_x = 64) in; layout(binding = 0) buffer B { uvec4 data[]; };
             void main() { uint first = gl_LocalInvocationIndex * 66;",
        );
        source.extend((0..REGISTERS).map(|r| format!("uvec4 r{r} = data[first + {r}];\n")));
        source.extend((0..STEPS).map(operands).map(|[a, b, target, term]| {
            format!("[[dont_flatten]] if (r{a}.x < r{b}.w) r{target} += r{term}.wxyz;\n")
        }));
        source.extend((0..REGISTERS).map(|r| format!("data[first + {r}] = r{r};\n")));
        let extension = "#extension GL_EXT_control_flow_attributes : require";
        let shader = compute_shader(&format!("{extension}\n{source} }}"));

        let word = |index: usize| (index as u32 + 1).pow(2).wrapping_mul(0x9e37_79b9);
        let mut data: Vec<[u32; 4]> =
            (0..64 * REGISTERS).map(|at| [0, 1, 2, 3].map(|part| word(4 * at + part))).collect();
        let buffer = gpu.buffer(&data);
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&buffer)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));

        for r in data.chunks_mut(REGISTERS) {
            for [a, b, target, term] in (0..STEPS).map(operands) {
                if r[a][0] < r[b][3] {
                    r[target] =
                        [0, 1, 2, 3].map(|i| r[target][i].wrapping_add(r[term][(i + 3) % 4]));
                }
            }
        }
        assert!(buffer.read::<[u32; 4]>() == data);
    });
}
