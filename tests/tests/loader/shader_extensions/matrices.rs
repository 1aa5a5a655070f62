//! Cooperative matrices. The shaders are in Slang, since the other tools are too old for them.

use std::array::from_fn;

use ash::vk::{self, ShaderStageFlags as Stages};
use bytemuck::{Pod, Zeroable};
use half::f16;
use scoria_tests::{Binding, Driver, Gpu, Pipeline, Setup, on, run_to_end};

use super::{offers, open};
use crate::device::is_radv;
use crate::slang::slang;
use crate::tool::scoria;

/// Two tiles of sums share each left factor. `main` is what each test adds.
const PRELUDE: &str = "
    using namespace linalg;
    typealias Left = CoopMat<LEFT, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixA>;
    typealias Right = CoopMat<RIGHT, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixB>;
    typealias Sums = CoopMat<SUM, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixAccumulator>;
    static const CoopMatMatrixLayout ROWS = CoopMatMatrixLayout.RowMajor, COLUMNS = CoopMatMatrixLayout.ColumnMajor;
    RWStructuredBuffer<LEFT> left;
    RWStructuredBuffer<RIGHT> right;
    RWStructuredBuffer<SUM> sums;
    [[vk::push_constant]] cbuffer Push { uint steps; };
    [shader(\"compute\")] [numthreads(LANES, 1, 1)] void main(uint lane : SV_GroupIndex)";

/// Each tile becomes three times the sum of itself and some products.
const TILES: &str = "{
    Sums tiles[2];
    for (uint i = 0; i < 2; i++) tiles[i] = Sums.Load<ORDER>(sums, 256 * i, 16);
    for (uint k = 0; k < steps; k++) {
        let a = Left.Load<ROWS>(left, 256 * k, 16);
        for (uint i = 0; i < 2; i++)
            tiles[i] = coopMatMulAdd<SUM, SATURATES>(a, Right.Load<ORDER>(right, 256 * (2 * k + i), 16), tiles[i]);
    }
    for (uint i = 0; i < 2; i++) (tiles[i] * SUM(3)).Store<ORDER>(sums, 256 * i, 16);
}";
const STEPS: usize = 2;

type Matrix<T> = [[T; 16]; 16];
type Operands<L, R, S> = ([Matrix<L>; STEPS], [Matrix<R>; 2 * STEPS], [Matrix<S>; 2]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Half(u16);

impl From<Half> for f64 {
    fn from(half: Half) -> f64 {
        f16::from_bits(half.0).into()
    }
}

fn matrices<T, const COUNT: usize>(element: impl Fn(i64) -> T) -> [Matrix<T>; COUNT] {
    let number = |index: usize| (index as u32).wrapping_mul(0x9e37_79b9 + 2 * COUNT as u32) >> 24;
    from_fn(|at| from_fn(|y| from_fn(|x| element(number(256 * at + 16 * y + x).into()))))
}

fn on_rdna3(body: impl Fn(&Gpu, u32)) {
    let navi31 = [("SCORIA_SIM", "navi31,strict")];
    on(&[Driver::NewRadv, Driver::Scoria].map(|it| Setup(it, &navi31)), |_| {
        let gpu = open!(khr::cooperative_matrix; PhysicalDeviceCooperativeMatrixFeaturesKHR);
        [32, 64].into_iter().for_each(|lanes| body(&gpu, lanes));
    });
}

fn pipeline(gpu: &Gpu, lanes: u32, macros: &str, main: &str, bindings: &[Binding<'_>]) -> Pipeline {
    let macros = format!("LANES={lanes} {macros}");
    let options: Vec<_> = macros.split(' ').flat_map(|it| ["-D", it]).collect();
    let shader = slang(Stages::COMPUTE, &format!("{PRELUDE} {main}"), &options);
    gpu.pipeline(vk::PipelineBindPoint::COMPUTE, &[&shader], bindings, |stages, layout| {
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(lanes);
        let stage = stages[0].flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage.push_next(&mut size));
        // SAFETY: the shader matches its bindings, and the device has subgroups of that size.
        unsafe {
            gpu.device.create_compute_pipelines(
                vk::PipelineCache::null(),
                &[info.layout(layout)],
                None,
            )
        }
    })
}

/// Runs [`TILES`]. `finish` gives an element from its first value and each step's sum of products.
fn check_tiles<L: Pod + Into<f64>, R: Pod + Into<f64>, S: Pod + Into<f64>>(
    (gpu, lanes, macros): (&Gpu, u32, &str),
    (left, right, sums): Operands<L, R, S>,
    finish: impl Fn(f64, [f64; STEPS]) -> f64,
) {
    let buffers = [gpu.buffer(&left), gpu.buffer(&right), gpu.buffer(&sums)];
    let pipeline = pipeline(gpu, lanes, macros, TILES, &buffers.each_ref().map(Binding::Storage));
    dispatch(gpu, &pipeline, STEPS as u32);
    let is_by_rows = macros.contains("ORDER=ROWS");
    let stored = |row, column| if is_by_rows { [row, column] } else { [column, row] };
    for (index, result) in buffers[2].read::<S>().into_iter().enumerate() {
        let (tile, y, x) = (index / 256, index / 16 % 16, index % 16);
        let [row, column] = stored(y, x);
        let product = |step: usize, inner: usize| {
            let [y, x] = stored(inner, column);
            left[step][row][inner].into() * right[2 * step + tile][y][x].into()
        };
        let products = from_fn(|step| (0..16).map(|inner| product(step, inner)).sum());
        let expected = finish(sums[tile][y][x].into(), products);
        // The chip's sums of halves are not quite exact, even where they could be.
        let error = (result.into() - expected).abs();
        assert!(error < 0.5, "{lanes} lanes, {macros}: element {index} is {error} from {expected}");
    }
}

fn dispatch(gpu: &Gpu, pipeline: &Pipeline, steps: u32) {
    gpu.run(|commands| {
        commands.push(pipeline, &[steps]);
        commands.dispatch(pipeline, [1; 3]);
    });
}

#[test]
fn tiles_of_halves_add_up_their_products() {
    on_rdna3(|gpu, lanes| {
        let small = |number: i64| Half(f16::from_f32((number % 5 - 2) as f32).to_bits());
        let (left, right) = (matrices(small), matrices(small));
        let finish = |first, [a, b]: [f64; STEPS]| 3.0 * (first + a + b);
        let macros = "LEFT=half RIGHT=half SUM=float SATURATES=false ORDER=ROWS";
        check_tiles((gpu, lanes, macros), (left, right, matrices(|it| it as f32)), finish);
        let macros = "LEFT=half RIGHT=half SUM=half SATURATES=false ORDER=COLUMNS";
        check_tiles((gpu, lanes, macros), (left, right, matrices(small)), finish);
    });
}

#[test]
fn tiles_of_bytes_wrap_or_saturate() {
    on_rdna3(|gpu, lanes| {
        let (left, right) = (matrices(|number| number as i8), matrices(|number| number as u8));
        let near_limits = matrices(|number| i32::MAX.wrapping_add(500 * (number as i32 - 128)));
        let check = |macros: &str, add: fn(i32, i32) -> i32| {
            let finish = |first: f64, [a, b]: [f64; STEPS]| {
                add(add(first as i32, a as i32), b as i32).wrapping_mul(3).into()
            };
            let macros = format!("LEFT=int8_t RIGHT=uint8_t SUM=int {macros}");
            check_tiles((gpu, lanes, &macros), (left, right, near_limits), finish);
        };
        check("SATURATES=false ORDER=COLUMNS", i32::wrapping_add);
        // RADV leaves it to the chip, which also saturates the partial sums.
        if !is_radv(gpu) {
            check("SATURATES=true ORDER=ROWS", i32::saturating_add);
        }
    });
}

/// The instruction ignores which lanes are active, so a wave with none must jump over it.
#[test]
fn a_product_that_no_lane_reaches_changes_nothing() {
    on_rdna3(|gpu, lanes| {
        let main = "{
            Sums tile = Sums.Load<ROWS>(sums, 0, 16);
            if (lane < steps) tile = coopMatMulAdd<SUM, false>(Left(LEFT(1)), Right(RIGHT(2)), tile);
            tile.Store<ROWS>(sums, 0, 16);
            left[lane] = right[lane];
        }";
        let buffers = [(); 3].map(|()| gpu.buffer(&[5f32; 256]));
        let (macros, bindings) =
            ("LEFT=half RIGHT=half SUM=float", buffers.each_ref().map(Binding::Storage));
        let pipeline = pipeline(gpu, lanes, macros, main, &bindings);
        for (active, expected) in [(0, 5.0), (lanes, 37.0)] {
            dispatch(gpu, &pipeline, active);
            assert!(buffers[2].read::<f32>().iter().all(|it| (it - expected).abs() < 0.01));
        }
    });
}

#[test]
fn a_loop_of_products_has_wide_loads_and_no_moves() {
    let macros =
        "-DLANES=64 -DLEFT=half -DRIGHT=half -DSUM=float -DSATURATES=false -DORDER=COLUMNS";
    let options: Vec<_> = macros.split(' ').collect();
    let shader = slang(Stages::COMPUTE, &format!("{PRELUDE} {TILES}"), &options);
    let file = tempfile::NamedTempFile::with_suffix(".spv").unwrap();
    std::fs::write(&file, bytemuck::cast_slice(&shader.words)).unwrap();
    for lanes in ["32", "64"] {
        let mut command =
            scoria(&["compile", "--chip", "navi31", "--validate", "--wave-size", lanes]);
        let text = run_to_end(command.arg(file.path())).unwrap();
        let count = |phrase| text.matches(phrase).count();
        assert_eq!(
            ["v_wmma", "v_mov", "v_dual_mov", "scratch_"].map(count),
            [2, 0, 0, 0],
            "{text}"
        );
        assert_eq!(count("buffer_load_"), count("buffer_load_b128"), "{text}");
    }
}

#[test]
fn rdna2_has_no_matrices() {
    on(&[Setup(Driver::NewRadv, &[]), Setup(Driver::Scoria, &[])], |gpu| {
        assert!(!offers(gpu, ash::khr::cooperative_matrix::NAME));
    });
}
