//! `strict` blames a program only for bytes that it reads, whatever else its compiler loads.

use scoria_tests::{
    Binding, Driver, Gpu, Setup, capture_errors, compute_shader, on, on_both_drivers,
};

/// The words of the buffer are `flag`, `before`, `shared` and `after`. Each shader reads the upper
/// half of `shared` only if `flag` is set.
const READERS: [&str; 7] = [
    "uint x = 1; if (b.flag != 0) x = b.shared_; result = x;",
    "result = b.flag > gl_GlobalInvocationID.x ? b.shared_ * b.before : b.after;",
    "uint x = b.before; for (uint i = 0; i < b.flag; i++) x = x * 3 + b.shared_; result = x;",
    "for (uint x = b.before; x != 9; x++) { result = x + b.before; if (b.flag == 0) break; result = b.shared_; }",
    "result = b.before + b.after; if (b.flag != 0) result = b.shared_ / b.before;",
    "result = b.flag + b.before; if (b.flag != 0) result = b.shared_ / b.before;",
    "result = uint(halves.h[4] + uint16_t(1)); if (b.flag != 0) result = uint(halves.h[5]) / b.before;",
];

/// What is reported when one dispatch writes that half and the next, with no barrier, runs `reader`.
fn report(reader: &str, is_uniform: bool, flag: u32) -> String {
    let gpu = Gpu::open();
    let (data, result) = (gpu.buffer(&[flag, 8, 0, 5]), gpu.buffer(&[0u32]));
    let extension = "#extension GL_EXT_shader_explicit_arithmetic_types : require";
    let kind = if is_uniform { "uniform" } else { "readonly buffer" };
    let [writer, reader] = [
        "layout(binding = 0) buffer H { uint16_t h[]; }; void main() { h[5] = uint16_t(7); }"
            .into(),
        format!(
            "layout(binding = 0) readonly buffer H {{ uint16_t h[]; }} halves;
             layout(binding = 1) {kind} B {{ uint flag, before, shared_, after; }} b;
             layout(binding = 2) buffer R {{ uint result; }};
             void main() {{ {reader} }}"
        ),
    ]
    .map(|source: String| {
        let read = if is_uniform { Binding::Uniform(&data) } else { Binding::Storage(&data) };
        let bindings = [Binding::Storage(&data), read, Binding::Storage(&result)];
        gpu.compute_pipeline(&compute_shader(&format!("{extension}\n{source}")), &bindings)
    });
    capture_errors(|| {
        _ = gpu.try_run(|commands| {
            commands.dispatch(&writer, [1, 1, 1]);
            commands.dispatch(&reader, [1, 1, 1]);
        });
    })
}

fn check(reader: &str) {
    for is_uniform in [false, true] {
        assert_eq!(report(reader, is_uniform, 0), "", "{reader}");
        let report = report(reader, is_uniform, 1);
        assert!(report.contains("strict [missing-barrier]"), "{reader}\n{report}");
    }
}

#[test]
fn a_race_is_reported_only_if_the_shader_reaches_its_load() {
    on_both_drivers(|_| READERS.into_iter().for_each(check));
}

/// RADV 26 computes both sides, and nothing in its code says which of them guards the other.
#[test]
fn the_second_half_of_a_condition_is_not_loaded_early() {
    on(&[Setup(Driver::Scoria, &[])], |_| check("result = uint(b.flag != 0 && b.shared_ == 3);"));
}
