//! The formulas behind GLSL.std.450, against the host's mathematics.

use scoria_ir::{Op, Stage};

use crate::{compute, glsl, run, translate};

type Reference = fn(f64) -> f64;

#[test]
fn functions_meet_their_precision() {
    let functions: [(&str, Reference); 16] = [
        ("asin(x)", f64::asin),
        ("acos(x)", f64::acos),
        ("atan(9 * x)", |x| (9.0 * x).atan()),
        ("atan(x, -0.5)", |x| x.atan2(-0.5)),
        ("atan(-0.25, x)", |x| (-0.25f64).atan2(x)),
        ("tan(x)", f64::tan),
        ("sinh(3 * x)", |x| (3.0 * x).sinh()),
        ("cosh(3 * x)", |x| (3.0 * x).cosh()),
        ("tanh(99 * x)", |x| (99.0 * x).tanh()),
        ("asinh(x)", f64::asinh),
        ("acosh(x + 2)", |x| (x + 2.0).acosh()),
        ("atanh(x / 2)", |x| (x / 2.0).atanh()),
        ("pow(x + 2, x)", |x| (x + 2.0).powf(x)),
        ("smoothstep(-2, 2, x)", |x| ((x + 2.0) / 4.0).powi(2) * (3.0 - (x + 2.0) / 2.0)),
        ("inverse(mat3(2, x, 0, 0, 1, 0, 1, 0, 4))[2][1]", |x| x / 8.0),
        ("refract(vec2(0.6, -0.8), vec2(0, 1), x).y", |x| -(1.0 - 0.36 * x * x).sqrt()),
    ];
    let stores: String = (1..)
        .zip(&functions)
        .map(|(row, (call, _))| format!("data[4 * {row} + lane] = floatBitsToUint({call});"))
        .collect();
    let module =
        compute(&format!("void main() {{ float x = uintBitsToFloat(data[lane]); {stores} }}"));
    for inputs in [[-1.0, -0.7, -0.01, 0.0], [0.02, 0.3, 0.9, 1.0f32]] {
        let mut data = inputs.map(f32::to_bits).to_vec();
        data.resize(4 * (functions.len() + 1), 0);
        for (results, (call, reference)) in run(&module, &data).chunks(4).skip(1).zip(functions) {
            for (&bits, x) in results.iter().zip(inputs) {
                let (actual, exact) = (f64::from(f32::from_bits(bits)), reference(x.into()));
                assert!(
                    (actual - exact).abs() <= 1e-4 * exact.abs() + 1e-7,
                    "{call} at {x} is {actual}, not {exact}"
                );
            }
        }
    }
}

#[test]
fn packing_rounds_and_clamps() {
    let module = compute(
        "void main() {
            float x = uintBitsToFloat(data[4]);
            int exponent;
            float mantissa = frexp(24 * x, exponent);
            data[lane] = uint[](packSnorm4x8(vec4(x, -x, 4 * x, -9)), packUnorm2x16(unpackUnorm4x8(0x80ffu).xy * 2 * x),
                packHalf2x16(vec2(x, -3)), uint(mantissa * 100) + exponent)[lane];
        }",
    );
    assert_eq!(
        run(&module, &[0, 0, 0, 0, 0.5f32.to_bits()])[..4],
        [0x817f_c040, 0x8080_ffff, 0xc200_3800, 79]
    );
}

#[test]
fn constants_do_not_fold_when_the_shader_rounds_toward_zero() {
    let sums = |mode: &str| {
        let source = format!(
            "#extension GL_EXT_spirv_intrinsics : require
            {mode}
            layout(binding = 0) buffer Data {{ float sum; }};
            void main() {{ float x = 1; sum = x + 1e-7; }}"
        );
        let shader = translate(&glsl("comp", &source), Stage::Compute);
        shader.body.insts().iter().filter(|inst| inst.op == Op::FAdd).count()
    };
    let toward_zero = "spirv_execution_mode(capabilities = [4468], 4463, 32);";
    assert_eq!((sums(""), sums(toward_zero)), (0, 1));
}

#[test]
fn infinities_and_nans_come_out_right_when_the_shader_asks() {
    let module = compute(
        "#extension GL_EXT_spirv_intrinsics : require
        spirv_execution_mode(capabilities = [4466], 4461, 32);
        void main() {
            float infinity = uintBitsToFloat(data[4]), nan = infinity - infinity;
            data[lane] = floatBitsToUint(vec4(atan(infinity, infinity), atan(nan), tanh(infinity), sign(nan))[lane]);
        }",
    );
    let results: Vec<f32> =
        run(&module, &[f32::INFINITY.to_bits(); 5]).into_iter().map(f32::from_bits).collect();
    assert!(
        (results[0] - std::f32::consts::FRAC_PI_4).abs() < 1e-5 && results[1].is_nan(),
        "{results:?}"
    );
    assert_eq!(results[2..4], [1.0, 0.0]);
}
