//! Compute shaders, their resources, and what the driver reports about them.

use ash::vk;
use scoria_tests::{Binding, Shader, compute_shader, on_both_drivers, on_new_radv_and_scoria};

#[test]
fn every_invocation_knows_its_place() {
    on_both_drivers(|gpu| {
        let out = gpu.buffer(&[0u32; 15 * 6 * 4]);
        let shader = compute_shader(
            "layout(local_size_x = 5, local_size_y = 3, local_size_z = 2) in;
             layout(binding = 0) buffer Out { uint ids[]; };
             void main() {
                 uvec3 id = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
                 ids[(id.z * size.y + id.y) * size.x + id.x] = gl_LocalInvocationIndex + 100 * gl_WorkGroupID.x;
             }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&out)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [3, 2, 2]));
        let expected = |index: u32| {
            let (x, y, z) = (index % 15, index / 15 % 6, index / 90);
            (z % 2 * 3 + y % 3) * 5 + x % 5 + 100 * (x / 5)
        };
        assert_eq!(out.read::<u32>(), (0..360).map(expected).collect::<Vec<_>>());
    });
}

#[test]
fn uniforms_push_constants_and_specialization_reach_the_shader() {
    on_both_drivers(|gpu| {
        let (uniforms, out) =
            (gpu.buffer(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]), gpu.buffer(&[0.0f32; 2]));
        let shader = compute_shader(
            "layout(constant_id = 0) const int row = 0;
             layout(binding = 0) uniform In { vec4 rows[2]; };
             layout(binding = 1) buffer Out { float results[]; };
             layout(push_constant) uniform Push { vec4 weights; uint slot; };
             void main() { results[slot] = dot(rows[row], weights); }",
        );
        let shader = Shader { constants: vec![1], ..shader };
        let pipeline =
            gpu.compute_pipeline(&shader, &[Binding::Uniform(&uniforms), Binding::Storage(&out)]);
        gpu.run(|commands| {
            for (slot, weights) in
                [[1.0f32, 0.0, 0.0, 10.0], [0.0, 2.0, 0.5, 0.0]].into_iter().enumerate()
            {
                commands
                    .push(&pipeline, &[&weights.map(f32::to_bits)[..], &[slot as u32]].concat());
                commands.dispatch(&pipeline, [1, 1, 1]);
            }
        });
        assert_eq!(out.read::<f32>(), [85.0, 15.5]);
    });
}

#[test]
fn waves_of_a_workgroup_meet_at_barriers_and_add_atomically() {
    on_both_drivers(|gpu| {
        let values: Vec<u32> = (0..1024).map(|index| index * index % 97).collect();
        let (input, total) = (gpu.buffer(&values), gpu.buffer(&[0u32]));
        let shader = compute_shader(
            "layout(local_size_x = 256) in;
             layout(binding = 0) buffer In { uint values[]; };
             layout(binding = 1) buffer Out { uint total; };
             shared uint sums[256];
             void main() {
                 uint me = gl_LocalInvocationIndex;
                 sums[me] = values[gl_GlobalInvocationID.x];
                 for (uint step = 128; step > 0; step /= 2) {
                     barrier();
                     if (me < step) sums[me] += sums[me + step];
                 }
                 if (me == 0) atomicAdd(total, sums[0]);
             }",
        );
        let pipeline =
            gpu.compute_pipeline(&shader, &[Binding::Storage(&input), Binding::Storage(&total)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [4, 1, 1]));
        assert_eq!(total.read::<u32>(), [values.iter().sum::<u32>()]);
    });
}

#[test]
fn lanes_that_diverge_in_loops_switches_and_calls_each_get_their_own_result() {
    fn steps(mut n: u32) -> u32 {
        let mut count = 0;
        while n != 1 {
            (n, count) = match n % 4 {
                0 => (n / 4, count + 2),
                2 => (n / 2, count + 1),
                _ if n > 500 => return count + 1000,
                _ => (3 * n + 1, count + 1),
            };
        }
        count
    }
    on_both_drivers(|gpu| {
        let out = gpu.buffer(&[0u32; 100]);
        let shader = compute_shader(
            "layout(local_size_x = 100) in;
             layout(binding = 0) buffer Out { uint results[]; };
             uint steps(uint n) {
                 uint count = 0;
                 for (; n != 1; count++) {
                     switch (n % 4) {
                     case 0: n /= 2; count++;
                     case 2: n /= 2; continue;
                     default: if (n > 500) return count + 1000;
                     }
                     n = 3 * n + 1;
                 }
                 return count;
             }
             void main() { results[gl_LocalInvocationIndex] = steps(gl_LocalInvocationIndex + 1); }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&out)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        assert_eq!(out.read::<u32>(), (1..=100).map(steps).collect::<Vec<_>>());
    });
}

#[test]
fn statistics_and_disassembly_describe_the_code() {
    on_both_drivers(|gpu| {
        let out = gpu.buffer(&[0.0f32; 64]);
        let shader = compute_shader(
            "layout(local_size_x = 64) in;
             layout(binding = 0) buffer Out { float x[]; };
             void main() { x[gl_LocalInvocationIndex] = sqrt(x[gl_LocalInvocationIndex]); }",
        );
        let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
            | vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        let pipeline = gpu.compute_pipeline_with(&shader, &[Binding::Storage(&out)], flags);
        let executables =
            ash::khr::pipeline_executable_properties::Device::new(&gpu.instance, &gpu.device);
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline.handle);

        // SAFETY: the pipeline captured its statistics, and all of these are integers.
        let statistic = |name: &std::ffi::CStr| unsafe {
            let all = executables.get_pipeline_executable_statistics(&info).unwrap();
            all.iter().find(|statistic| statistic.name_as_c_str() == Ok(name)).unwrap().value.u64
        };
        let instructions = statistic(c"Instructions");
        assert!((5..20).contains(&instructions), "{instructions}");
        assert!((4 * instructions..=12 * instructions).contains(&statistic(c"Code size")));
        assert_eq!([c"VGPRs", c"Spilled VGPRs", c"Subgroups per SIMD"].map(statistic), [8, 0, 32]);
        // A wave always gets 128, and the new RADV counts only the 108 that it can name.
        assert!([128, 108].contains(&statistic(c"SGPRs")));

        let mut buffers = vec![[0u8; 1 << 14]; 4];
        let mut texts: Vec<_> = buffers
            .iter_mut()
            .map(|buffer| vk::PipelineExecutableInternalRepresentationKHR::default().data(buffer))
            .collect();
        let (get, mut count) =
            (executables.fp().get_pipeline_executable_internal_representations_khr, 4);
        // SAFETY: there are `count` structures, each with a buffer of the size that it states.
        unsafe { get(gpu.device.handle(), &info, &mut count, texts.as_mut_ptr()) }
            .result()
            .unwrap();
        let assembly =
            texts.iter().position(|text| text.name_as_c_str() == Ok(c"Assembly")).unwrap();
        let assembly = String::from_utf8_lossy(&buffers[assembly]);
        assert!(assembly.contains("v_sqrt_f32") && assembly.contains("s_endpgm"), "{assembly}");
    });
}

#[test]
fn a_read_below_the_start_of_a_buffer_leaves_its_neighbour_alone() {
    on_both_drivers(|gpu| {
        let (input, out) = (gpu.buffer(&[5u32, 6, 7, 8]), gpu.buffer(&[0u32; 4]));
        let shader = compute_shader(
            "layout(binding = 0) readonly buffer In { uint values[]; };
             layout(binding = 1) buffer Out { uvec4 results; };
             layout(constant_id = 0) const int constant = 0;
             layout(push_constant) uniform Push { int pushed; };
             void main() {
                 int index = pushed + int(gl_LocalInvocationIndex);
                 results = uvec4(values[constant], values[constant + 1], values[index], values[index + 1]);
             }",
        );
        let shader = Shader { constants: vec![u32::MAX], ..shader };
        let pipeline =
            gpu.compute_pipeline(&shader, &[Binding::Storage(&input), Binding::Storage(&out)]);
        gpu.run(|commands| {
            commands.push(&pipeline, &[-1i32]);
            commands.dispatch(&pipeline, [1, 1, 1]);
        });
        assert_eq!(out.read::<u32>(), [0, 5, 0, 5]);
    });
}

/// RADV 25.0.7 takes runs for squares here.
#[test]
fn derivatives_are_taken_across_squares_or_runs_of_four_invocations() {
    on_new_radv_and_scoria(|gpu| {
        for (shape, expected) in [("quads", [1.0, 100.0]), ("linear", [1.0, 2.0])] {
            let slopes = gpu.buffer(&[[0f32; 2]; 72]);
            let shader = compute_shader(&format!(
                "#extension GL_NV_compute_shader_derivatives : require
                 layout(local_size_x = 12, local_size_y = 6, derivative_group_{shape}NV) in;
                 layout(binding = 0) buffer B {{ vec2 slopes[]; }};
                 void main() {{
                     float height = gl_LocalInvocationID.x + 100 * gl_LocalInvocationID.y;
                     slopes[gl_LocalInvocationIndex] = vec2(dFdx(height), dFdy(height));
                 }}"
            ));
            let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&slopes)]);
            gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
            assert_eq!(slopes.read::<[f32; 2]>(), [expected; 72], "{shape}");
        }
    });
}
