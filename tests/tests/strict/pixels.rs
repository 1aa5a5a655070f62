//! Ordered, conservative and coarse pixels and barycentrics give the right results, and their rules have mutants.

use ash::vk::{self, ConservativeRasterizationModeEXT as Mode, SampleCountFlags as Samples};
use scoria_hw::chip::Chip;
use scoria_hw::regs::*;
use scoria_isa::{Instruction, Opcode};
use scoria_tests::{
    Binding, Buffer, Commands, Driver, Gpu, GraphicsState, Image, Setup, capture_errors,
    fragment_shader, on, vertex_shader,
};

use crate::BOTH_GENERATIONS;
use crate::rules::{ALL, Change, GFX11, ONLY_NAVI21, ONLY_NAVI31, trip_each_in};

const SIDE: u32 = 8;
const PIXELS: usize = (SIDE * SIDE) as usize;
const COVER: [[f32; 2]; 3] = [[0., 0.], [16., 0.], [0., 16.]];

const VERTEX: &str = "
    layout(binding = 0) readonly buffer Corners { vec2 corners[]; };
    layout(location = 0) flat out uint vertex;
    void main() {
        vertex = gl_VertexIndex;
        gl_Position = vec4(corners[gl_VertexIndex] / 4 - 1, 0, 1);
    }";

const FRAGMENT: &str = "
    #extension GL_ARB_fragment_shader_interlock : enable
    #extension GL_EXT_fragment_shader_barycentric : enable
    layout(binding = 0) readonly buffer Corners { vec2 corners[]; };
    layout(binding = 1) coherent buffer Results { uint results[]; };
    #define RESULT results[uint(gl_FragCoord.y) * 8 + uint(gl_FragCoord.x)]
";

/// One draw, whose fragments leave a result for each pixel.
struct Scene<'a> {
    /// In pixels.
    corners: &'a [[f32; 2]],
    fragment: &'a str,
    state: GraphicsState<'a>,
    samples: Samples,
}

impl<'a> Scene<'a> {
    fn new(corners: &'a [[f32; 2]], fragment: &'a str) -> Scene<'a> {
        Scene { corners, fragment, state: GraphicsState::default(), samples: Samples::TYPE_1 }
    }

    fn record<'gpu>(
        &self,
        gpu: &'gpu Gpu,
        prepare: impl FnOnce(&Commands<'_>),
    ) -> (vk::CommandBuffer, Buffer<'gpu>) {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = Image::describe(vk::Format::R8_UNORM, [SIDE; 2], usage).samples(self.samples);
        let pass = gpu.pass(&[&gpu.image(&target)], None);
        let (corners, results) = (gpu.buffer(self.corners), gpu.buffer(&[0u32; PIXELS]));
        let shaders =
            [&vertex_shader(VERTEX), &fragment_shader(&format!("{FRAGMENT}{}", self.fragment))];
        let bindings = [&corners, &results].map(Binding::Storage);
        let pipeline = gpu.graphics_pipeline(&pass, &shaders, &bindings, &self.state);
        let commands = gpu.record(0, |commands| {
            prepare(commands);
            commands.in_pass(&pass, || commands.draw(&pipeline, self.corners.len() as u32));
        });
        (commands, results)
    }

    fn results(&self, gpu: &Gpu, prepare: impl FnOnce(&Commands<'_>)) -> Vec<u32> {
        let (commands, results) = self.record(gpu, prepare);
        gpu.submit(0, &[commands]);
        results.read()
    }
}

fn each_pixel(result: impl Fn(u32, u32) -> u32) -> Vec<u32> {
    (0..SIDE * SIDE).map(|index| result(index % SIDE, index / SIDE)).collect()
}

fn pause() -> Instruction {
    Instruction::sopp(Opcode::SNop, 0)
}

const INTERLOCK_MUTANTS: &[(&str, &[Chip], Change)] = &[
    ("missing-wait", ALL, Change::Code(|old, _| (old.opcode == Opcode::SWaitcntVscnt).then(pause))),
    ("interlock", ONLY_NAVI21, Change::Code(|old, _| (old.opcode == Opcode::SSendmsg).then(pause))),
    ("interlock", ONLY_NAVI21, Change::Register(PA_SC_SHADER_CONTROL::ADDRESS, |_| 0)),
    (
        "interlock",
        ONLY_NAVI31,
        Change::Register(DB_SHADER_CONTROL::ADDRESS, |old| {
            DB_SHADER_CONTROL(old).with_override_intrinsic_rate_enable(GFX11, false).0
        }),
    ),
];

/// What it leaves depends on the order of the triangles.
fn hashing(before: &str, inside: &str) -> String {
    format!(
        "layout(pixel_interlock_ordered) in;
         layout(location = 0) flat in uint vertex;
         void hash() {{ RESULT = RESULT * 31 + vertex + 1; }}
         void main() {{ {before}; beginInvocationInterlockARB(); {inside}; endInvocationInterlockARB(); }}"
    )
}

#[test]
fn a_critical_section_follows_those_of_earlier_triangles() {
    on(BOTH_GENERATIONS, |gpu| {
        let (commands, results) =
            Scene::new(&COVER.repeat(12), &hashing("", "hash()")).record(gpu, |_| {});
        trip_each_in(gpu, &[commands], &[INTERLOCK_MUTANTS]);
        let hash = (0..12).fold(0u32, |hash, triangle| hash.wrapping_mul(31) + 3 * triangle + 1);
        assert_eq!(results.read::<u32>(), [hash; PIXELS]);
    });
}

#[test]
fn only_accesses_outside_the_critical_section_race() {
    let variables = ["navi21,strict,continue", "navi31,strict,continue"]
        .map(|settings| [("SCORIA_SIM", settings), ("SCORIA_DEBUG", "checks")]);
    on(&variables.each_ref().map(|variables| Setup(Driver::Scoria, variables)), |gpu| {
        let reports = |fragment: String| {
            capture_errors(|| drop(Scene::new(&COVER.repeat(4), &fragment).results(gpu, |_| {})))
        };
        assert_eq!(reports(hashing("", "hash()")), "");
        assert!(reports(hashing("hash()", "")).contains("[invocation-race]"));
    });
}

#[test]
fn estimates_cover_the_pixels_that_a_triangle_touches_or_fills() {
    on(BOTH_GENERATIONS, |gpu| {
        let covered = |mode| {
            let mut estimate = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
                .conservative_rasterization_mode(mode);
            let corners = [[1.2, 1.2], [6.7, 1.2], [1.2, 6.7]];
            let mut scene = Scene::new(&corners, "void main() { RESULT = 1; }");
            scene.state.rasterization = scene.state.rasterization.push_next(&mut estimate);
            scene.results(gpu, |_| {})
        };
        let within = |least, sum| each_pixel(|x, y| (x.min(y) >= least && x + y <= sum).into());
        assert_eq!(covered(Mode::DISABLED), within(1, 6));
        assert_eq!(covered(Mode::OVERESTIMATE), within(1, 7));
        assert_eq!(covered(Mode::UNDERESTIMATE), within(2, 5));
    });
}

#[test]
fn a_coarse_pixel_has_one_invocation_at_its_centre() {
    on(BOTH_GENERATIONS, |gpu| {
        let functions = ash::khr::fragment_shading_rate::Device::new(&gpu.instance, &gpu.device);
        let mut scene = Scene::new(&COVER, "void main() { atomicAdd(RESULT, 1); }");
        scene.state.dynamic = &[vk::DynamicState::FRAGMENT_SHADING_RATE_KHR];
        for (width, height) in [(2, 1), (1, 2), (2, 2)] {
            let keep = [vk::FragmentShadingRateCombinerOpKHR::KEEP; 2];
            // SAFETY: the command buffer is recording, and every Radeon has these rates.
            let results = scene.results(gpu, |commands| unsafe {
                let set = functions.fp().cmd_set_fragment_shading_rate_khr;
                set(commands.handle, &vk::Extent2D { width, height }, &keep);
            });
            let is_centre = |x, y| x % width == width / 2 && y % height == height / 2;
            assert_eq!(results, each_pixel(|x, y| is_centre(x, y).into()));
        }
    });
}

#[test]
fn a_coarse_rate_with_eight_samples_is_reported() {
    const COARSE: Change = Change::Register(PA_SC_VRS_OVERRIDE_CNTL::ADDRESS, |old| {
        PA_SC_VRS_OVERRIDE_CNTL(old)
            .with_vrs_override_rate_combiner_mode(VrsCombiner::OVERRIDE)
            .with_vrs_rate(5)
            .0
    });
    on(&[Setup(Driver::NewRadv, crate::NAVI31)], |gpu| {
        let scene = Scene::new(&COVER, "void main() { RESULT = 1; }");
        let (commands, _) = Scene { samples: Samples::TYPE_8, ..scene }.record(gpu, |_| {});
        trip_each_in(gpu, &[commands], &[&[("coarse-samples", ONLY_NAVI31, COARSE)]]);
    });
}

#[test]
fn vertices_and_their_weights_come_in_the_order_of_the_strip() {
    on(BOTH_GENERATIONS, |gpu| {
        let mut scene = Scene::new(
            &[[0., 0.], [8.5, 0.], [0., 8.5], [8.5, 8.5]],
            "layout(location = 0) pervertexEXT in uint vertex[];
             void main() {
                 mat3x2 places = mat3x2(corners[vertex[0]], corners[vertex[1]], corners[vertex[2]]);
                 bool is_right = distance(places * gl_BaryCoordEXT, gl_FragCoord.xy) < 0.01;
                 RESULT = is_right ? vertex[0] * 100 + vertex[1] * 10 + vertex[2] : 999;
             }",
        );
        scene.state.input_assembly.topology = vk::PrimitiveTopology::TRIANGLE_STRIP;
        assert_eq!(scene.results(gpu, |_| {}), each_pixel(|x, y| if x + y < 8 { 12 } else { 132 }));
    });
}
