//! Formulas whose results depend on how the chip rounds and flushes.

use scoria_tests::{Binding, compute_shader, on_both_drivers};

#[test]
fn atan2_keeps_its_precision_when_a_reciprocal_would_be_flushed() {
    on_both_drivers(|gpu| {
        let (y, x) = (1e30f32, 3e38f32);
        let numbers = gpu.buffer(&[y, x]);
        let shader = compute_shader(
            "layout(binding = 0) buffer B { float y, x; }; void main() { y = atan(y, x); }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&numbers)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        let angle = numbers.read::<f32>()[0];
        assert!((angle / y.atan2(x) - 1.0).abs() < 2e-4, "{angle}");
    });
}
