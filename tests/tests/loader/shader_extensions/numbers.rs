//! Arithmetic, atomics and clocks.

use ash::vk;
use scoria_tests::{
    Binding, Driver, Gpu, GraphicsState, Image, Setup, compute_shader, glsl, on,
    on_new_radv_and_scoria,
};

use super::{Assembly, open, run};

/// Runs instructions on `%x`, `%y` and `%z`, three rows of four words, and gives each lane's `%result`.
fn on_rows(gpu: &Gpu, assembly: &Assembly, body: &str, rows: [[u32; 4]; 3]) -> [u32; 4] {
    let load = |(name, first)| {
        format!(
            "%{name}_index = OpIAdd %uint %lane %c{first}
             %{name}_at = OpAccessChain %word_pointer %data %c0 %{name}_index
             %{name} = OpLoad %uint %{name}_at\n"
        )
    };
    let body = [("x", 0), ("y", 4), ("z", 8)].map(load).concat() + body + "\nOpStore %out %result";
    run(gpu, &Assembly { body: &body, ..*assembly }.shader(), &rows)[0]
}

const EDGES: [[u32; 4]; 3] = [
    [0x8080_8080, 0x7f01_ff80, 0x0000_7fff, 0x0000_0000],
    [0xff7f_80ff, 0x80ff_017f, 0x8000_fffe, 0x0001_8000],
    [0x8000_0010, 0x7fff_fff0, 0xffff_fff0, 5],
];

#[test]
fn intels_integer_functions_saturate_and_round_as_specified() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(intel::shader_integer_functions2;
            PhysicalDeviceShaderIntegerFunctions2FeaturesINTEL);
        let assembly = Assembly {
            capabilities: "IntegerFunctions2INTEL",
            extensions: "INTEL_shader_integer_functions2",
            ..Assembly::default()
        };
        let wide = |x: u32| i64::from(x as i32);
        type Function<'a> = &'a dyn Fn(u32, u32) -> u32;
        let cases: [(&str, Function); 14] = [
            ("UCountLeadingZeros", &|x, _| x.leading_zeros()),
            ("UCountTrailingZeros", &|x, _| x.trailing_zeros()),
            ("AbsISub", &|x, y| (x as i32).abs_diff(y as i32)),
            ("AbsUSub", &u32::abs_diff),
            ("IAddSat", &|x, y| (x as i32).saturating_add(y as i32) as u32),
            ("UAddSat", &u32::saturating_add),
            ("IAverage", &|x, y| ((wide(x) + wide(y)) >> 1) as u32),
            ("UAverage", &u32::midpoint),
            ("IAverageRounded", &|x, y| ((wide(x) + wide(y) + 1) >> 1) as u32),
            ("UAverageRounded", &|x, y| (u64::from(x) + u64::from(y)).div_ceil(2) as u32),
            ("ISubSat", &|x, y| (x as i32).saturating_sub(y as i32) as u32),
            ("USubSat", &u32::saturating_sub),
            ("IMul32x16", &|x, y| x.wrapping_mul(y as i16 as u32)),
            ("UMul32x16", &|x, y| x.wrapping_mul(y & 0xffff)),
        ];
        for (name, expected) in cases {
            let second = if name.contains("Count") { "" } else { "%y" };
            let body = format!("%result = Op{name}INTEL %uint %x {second}");
            let expected = [0, 1, 2, 3].map(|lane| expected(EDGES[0][lane], EDGES[1][lane]));
            assert_eq!(on_rows(&gpu, &assembly, &body, EDGES), expected, "{name}");
        }
    });
}

#[test]
fn dot_products_of_bytes_and_shorts_take_each_signedness_and_saturate() {
    on_new_radv_and_scoria(|_| {
        let gpu =
            open!(khr::shader_integer_dot_product; PhysicalDeviceShaderIntegerDotProductFeatures);
        let assembly = Assembly {
            capabilities: "DotProduct DotProductInputAll DotProductInput4x8Bit Int8 Int16",
            extensions: "KHR_integer_dot_product",
            declarations: "%u8 = OpTypeInt 8 0\n%u16 = OpTypeInt 16 0
                %of8 = OpTypeVector %u8 4\n%of16 = OpTypeVector %u16 2",
            ..Assembly::default()
        };
        // No sum of products overflows.
        let rows = [[0x1080_8080, 0x7f01_ff80, 0x0000_7fff, 0x0100_0003], EDGES[1], EDGES[2]];
        for (name, signed) in [("U", [false; 2]), ("S", [true; 2]), ("SU", [true, false])] {
            for bits in [8, 16] {
                let part = |side: usize, lane: usize, offset: u32, bits: u32| {
                    let top = u64::from(rows[side][lane]) << (64 - bits - offset);
                    if signed[side % 2] {
                        top as i64 >> (64 - bits)
                    } else {
                        (top >> (64 - bits)) as i64
                    }
                };
                let expected = [0, 1, 2, 3].map(|lane| {
                    let product = |at| part(0, lane, at, bits) * part(1, lane, at, bits);
                    let sum: i64 = (0..32).step_by(bits as usize).map(product).sum();
                    let low = if signed[0] { i32::MIN.into() } else { 0 };
                    (sum + part(2, lane, 0, 32)).clamp(low, low + i64::from(u32::MAX)) as u32
                });
                let body = format!(
                    "%a = OpBitcast %of{bits} %x\n%b = OpBitcast %of{bits} %y
                     %result = Op{name}DotAccSat %uint %a %b %z"
                );
                assert_eq!(on_rows(&gpu, &assembly, &body, rows), expected, "{name} {bits}");
            }
        }
    });
}

#[test]
fn a_fused_product_is_not_rounded() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(newer::shader_fma; PhysicalDeviceShaderFmaFeaturesKHR);
        let assembly = Assembly {
            capabilities: "FMAKHR",
            extensions: "KHR_fma",
            declarations: "%float = OpTypeFloat 32",
            ..Assembly::default()
        };
        let body = "%a = OpBitcast %float %x\n%c = OpBitcast %float %z
            %sum = OpFmaKHR %float %a %a %c\n%result = OpBitcast %uint %sum";
        let factors = [1.1f32, 3.3, 1e-3, 7e5];
        let rows = [factors, factors, factors.map(|it| -it * it)].map(|row| row.map(f32::to_bits));
        let errors = factors.map(|it| it.mul_add(it, -it * it).to_bits());
        assert_eq!(on_rows(&gpu, &assembly, body, rows), errors);
    });
}

#[test]
fn pairs_of_half_floats_add_to_a_sum_of_either_width() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(newer::shader_mixed_float_dot_product;
            PhysicalDeviceShaderMixedFloatDotProductFeaturesVALVE);
        let assembly = Assembly {
            capabilities: "Float16 DotProductFloat16AccFloat32VALVE",
            extensions: "VALVE_mixed_float_dot_product",
            declarations:
                "%float = OpTypeFloat 32\n%half = OpTypeFloat 16\n%pair = OpTypeVector %half 2
                %one = OpConstant %half 1\n%zero = OpConstant %half 0
                %first = OpConstantComposite %pair %one %zero",
            ..Assembly::default()
        };
        // (2, 3) and (-4, 0.5).
        let sums = [0.0f32, 1.0, -2.5, 100.0];
        let rows = [[0x4200_4000; 4], [0x3800_c400; 4], sums.map(f32::to_bits)];
        let run = |assembly: &Assembly, middle: &str| {
            let body = format!(
                "%a = OpBitcast %pair %x\n%b = OpBitcast %pair %y\n%c = OpBitcast %float %z
                 {middle}\n%result = OpBitcast %uint %sum"
            );
            on_rows(&gpu, assembly, &body, rows)
                // RDNA 3 can be a unit in the last place out, even where the sum is exact.
                .map(|bits| (f32::from_bits(bits) * 1024.0).round() / 1024.0)
        };
        let twice = "%once = OpFDot2MixAcc32VALVE %float %a %b %c
            %sum = OpFDot2MixAcc32VALVE %float %a %first %once";
        assert_eq!(run(&assembly, twice), sums.map(|sum| sum - 4.5));
        if gpu.properties.device_name_as_c_str().unwrap().to_str().unwrap().contains("NAVI31") {
            let capabilities = "Float16 DotProductFloat16AccFloat16VALVE";
            let narrow = "%start = OpFConvert %half %c
                %narrow = OpFDot2MixAcc16VALVE %half %a %b %start\n%sum = OpFConvert %float %narrow";
            assert_eq!(
                run(&Assembly { capabilities, ..assembly }, narrow),
                sums.map(|it| it - 6.5)
            );
        }
    });
}

#[test]
fn clocks_read_in_a_row_do_not_go_back() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(khr::shader_clock; PhysicalDeviceShaderClockFeaturesKHR);
        let shader = compute_shader(
            "#extension GL_ARB_shader_clock : require
            #extension GL_EXT_shader_realtime_clock : require
            layout(binding = 0) buffer B { uvec2 times[]; };
            void main() {
                uvec2 a = clock2x32ARB(), b = clock2x32ARB();
                uvec2 c = clockRealtime2x32EXT(), d = clockRealtime2x32EXT();
                times[0] = a; times[1] = b; times[2] = c; times[3] = d;
            }",
        );
        let (first, second) = (run(&gpu, &shader, &[0u64; 4]), run(&gpu, &shader, &[0u64; 4]));
        assert!(first[0] <= first[1] && first[2] <= first[3] && first[3] < second[2], "{first:?}");
    });
}

#[test]
fn a_task_payload_has_the_float_atomics_of_shared_memory() {
    let navi31 = [("SCORIA_SIM", "navi31,strict")];
    on(&[Setup(Driver::Scoria, &[]), Setup(Driver::Scoria, &navi31)], |_| {
        let gpu = open!(ext::shader_atomic_float, ext::shader_atomic_float2;
            PhysicalDeviceShaderAtomicFloatFeaturesEXT, PhysicalDeviceShaderAtomicFloat2FeaturesEXT);
        let header = "#extension GL_EXT_mesh_shader : require
            #extension GL_EXT_shader_atomic_float : require
            #extension GL_EXT_shader_atomic_float2 : require
            struct Payload { double most; float sum; }; taskPayloadSharedEXT Payload payload;
            layout(binding = 0) buffer B { float results[]; };";
        let task = "layout(local_size_x = 100) in; shared float total;
            void main() {
                payload = Payload(0, 0);
                total = 0;
                barrier();
                atomicAdd(payload.sum, float(gl_LocalInvocationIndex));
                atomicMax(payload.most, double(gl_LocalInvocationIndex));
                atomicAdd(total, 0.5);
                barrier();
                atomicMax(results[2], total);
                EmitMeshTasksEXT(1, 1, 1);
            }";
        let mesh = "layout(points, max_vertices = 1, max_primitives = 1) out;
            void main() { results[0] = payload.sum; results[1] = float(payload.most); }";
        let stages =
            [(vk::ShaderStageFlags::TASK_EXT, task), (vk::ShaderStageFlags::MESH_EXT, mesh)];
        let [task, mesh] =
            stages.map(|(stage, source)| glsl(stage, &format!("{header}\n{source}")));
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R8_UNORM, [1, 1], usage));
        let (pass, out) = (gpu.pass(&[&target], None), gpu.buffer(&[0f32; 3]));
        let (bindings, state) = ([Binding::Storage(&out)], GraphicsState::default());
        let pipeline = gpu.graphics_pipeline(&pass, &[&task, &mesh], &bindings, &state);
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw_meshes(&pipeline, [1, 1, 1])));
        assert_eq!(out.read::<f32>(), [4950.0, 99.0, 50.0]);
    });
}

#[test]
fn an_image_of_floats_takes_atomics() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(ext::shader_atomic_float; PhysicalDeviceShaderAtomicFloatFeaturesEXT);
        let format = vk::Format::R32_SFLOAT;
        // SAFETY: the physical device is the instance's.
        let offered = unsafe {
            gpu.instance.get_physical_device_format_properties(gpu.physical_device, format)
        };
        assert!(
            offered.optimal_tiling_features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE_ATOMIC)
        );
        let image = gpu.image(&Image::describe(format, [1, 1], vk::ImageUsageFlags::STORAGE));
        gpu.upload(&image, 0, &[1.5f32]);
        let shader = compute_shader(
            "layout(binding = 0, r32f) uniform image2D image;
            void main() { imageAtomicExchange(image, ivec2(0), imageAtomicExchange(image, ivec2(0), 0.0) * 3); }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::StorageImage(&image)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        assert_eq!(gpu.download::<f32>(&image, 0), [4.5]);
    });
}
