//! Image instructions on small images whose texels say where they are.

use scoria_hw::chip::Card;
use scoria_hw::descriptor::{
    BorderColor, BorderSwizzle, CompareFunction, Filter, ImageDescriptor, ImageType, MipFilter,
    Reduction, SamplerDescriptor, Select, SwizzleMode, Wrap,
};
use scoria_hw::format::Format;
use scoria_sim_lanes::{Lanes, each, splat};
use scoria_sim_mem::{Fault, FaultKind, Memory, Port};
use scoria_sim_texture::{Dim, Instruction, Lod, Operation, Request, Sampling, TextureUnit};

const BASE: u64 = 0x10_0000;
const BORDERS: u64 = BASE + 0x3f_0000;
const KEYS: u64 = BASE + 0x30_0000;
const SIDE: u32 = 8;
const LEVELS: u32 = 4;
const PLAIN: Sampling = Sampling { lod: Lod::Zero, compare: false, offset: false, clamp: false };
const LINEAR: SamplerDescriptor = SamplerDescriptor([0; 4])
    .with_xy_mag_filter(Filter::Bilinear)
    .with_xy_min_filter(Filter::Bilinear)
    .with_mip_filter(MipFilter::Linear)
    .with_max_lod(0xfff);

struct Bench {
    unit: TextureUnit,
    port: Port,
    image: ImageDescriptor,
    sampler: SamplerDescriptor,
    dim: Dim,
    dmask: u8,
    /// Addresses, gradients and data all have 16 bits.
    is_narrow: bool,
}

impl Bench {
    /// Six layers or slices, in which each texel holds its x, y, slice and level.
    fn new(kind: ImageType, dim: Dim) -> Bench {
        Bench::on(Card::NAVI21, SwizzleMode::S4KX, kind, dim)
    }

    fn on(card: Card, mode: SwizzleMode, kind: ImageType, dim: Dim) -> Bench {
        let image = ImageDescriptor::default()
            .with_address(BASE)
            .with_format(card.generation(), Format::F16_16_16_16_FLOAT)
            .with_last_x(SIDE - 1)
            .with_last_y(SIDE - 1)
            .with_last_slice(5)
            .with_last_level(LEVELS - 1)
            .with_max_mip(card.generation(), LEVELS - 1)
            .with_resource_level(card.generation(), true)
            .with_selects(Select::IDENTITY)
            .with_sw_mode(mode)
            .with_image_type(kind);
        let unit = TextureUnit::new(card.swizzling(), None);
        let port = Memory::with_buffer(BASE, 4 << 20).unwrap().port();
        let mut bench =
            Bench { unit, port, image, sampler: LINEAR, dim, dmask: 0xf, is_narrow: false };
        for (slice, level) in (0..6).flat_map(|slice| (0..LEVELS).map(move |level| (slice, level)))
        {
            let lanes = |value: &dyn Fn(u32) -> u32| each(|lane| value(lane as u32));
            let address: [Lanes; 4] =
                [lanes(&|i| i % SIDE), lanes(&|i| i / SIDE), splat(slice), splat(level)];
            let mut data = [0, 1, 2, 3].map(|i| each(|lane| (address[i][lane] as f32).to_bits()));
            bench.execute(Operation::Store { mip: true }, &address, &mut data).unwrap();
        }
        bench
    }

    fn execute(
        &mut self,
        operation: Operation,
        address: &[Lanes],
        data: &mut [Lanes; 4],
    ) -> Result<(), Fault> {
        let (dim, dmask) = (self.dim, self.dmask);
        let instruction = Instruction {
            operation,
            dim,
            dmask,
            unorm: false,
            a16: self.is_narrow,
            g16: self.is_narrow,
            d16: self.is_narrow,
            tfe: false,
        };
        let address: Vec<_> = address.iter().collect();
        let request = Request {
            decoded: &instruction.into(),
            image: &self.image.0,
            sampler: &self.sampler.0,
            address: &address,
            exec: !0,
            border_colors: BORDERS,
        };
        self.unit.execute(&mut self.port, &request, data).map(drop)
    }

    fn first_lane(&mut self, operation: Operation, address: &[Lanes]) -> [f32; 4] {
        let mut data = [splat(0); 4];
        self.execute(operation, address, &mut data).unwrap();
        [0, 1, 2, 3].map(|register| f32::from_bits(data[register][0]))
    }

    fn run<const N: usize>(&mut self, operation: Operation, address: [f32; N]) -> [f32; 4] {
        self.first_lane(operation, &address.map(|value| splat(value.to_bits())))
    }

    fn sample<const N: usize>(&mut self, lod: Lod, address: [f32; N]) -> [f32; 4] {
        self.run(Operation::Sample(Sampling { lod, ..PLAIN }), address)
    }
}

fn array() -> Bench {
    Bench::new(ImageType::D2Array, Dim::D2Array)
}

#[test]
fn a_load_finds_what_was_stored_and_zero_outside() {
    let mut bench = array();
    let mut load =
        |address: [u32; 4]| bench.first_lane(Operation::Load { mip: true }, &address.map(splat));
    assert_eq!(load([3, 2, 5, 1]), [3.0, 2.0, 5.0, 1.0]);
    for outside in [[4, 2, 5, 1], [3, u32::MAX, 5, 1], [3, 2, 6, 1], [0, 0, 5, 4]] {
        assert_eq!(load(outside), [0.0; 4]);
    }
}

#[test]
fn linear_filters_blend_texels_levels_and_slices_but_not_layers() {
    assert_eq!(array().sample(Lod::Zero, [0.5, 0.28125, 2.4]), [3.5, 1.75, 2.0, 0.0]);
    assert_eq!(array().sample(Lod::Explicit, [0.5, 0.5, 9.0, 1.25]), [1.25, 1.25, 5.0, 1.25]);
    assert_eq!(
        Bench::new(ImageType::D3, Dim::D3).sample(Lod::Zero, [0.5; 3]),
        [3.5, 3.5, 2.5, 0.0]
    );
}

#[test]
fn the_level_follows_the_differences_across_a_quad() {
    let across = |bit: usize| each(|lane| (0.5 * (lane >> bit & 1) as f32).to_bits());
    let operation = Operation::Sample(Sampling { lod: Lod::Implicit, ..PLAIN });
    assert_eq!(array().first_lane(operation, &[across(0), across(1), splat(0)])[3], 2.0);
}

#[test]
fn anisotropy_keeps_the_level_of_the_short_axis() {
    let mut bench = array();
    let address = [0.5, 0.0, 0.0, 0.125, 0.5, 0.5, 0.0];
    assert_eq!(bench.sample(Lod::Gradients, address)[3], 2.0);
    bench.sampler = LINEAR.with_xy_min_filter(Filter::AnisoBilinear).with_max_aniso_ratio(4);
    assert_eq!(bench.sample(Lod::Gradients, address), [3.5, 3.5, 0.0, 0.0]);
}

#[test]
fn the_border_is_blended_in() {
    let mut bench = array();
    bench.sampler =
        LINEAR.with_clamp_x(Wrap::ClampToBorder).with_border_color_type(BorderColor::OpaqueWhite);
    assert_eq!(bench.sample(Lod::Zero, [1.0, 0.5, 0.0]), [4.0, 2.25, 0.5, 0.5]);
}

#[test]
fn a_border_from_the_table_is_put_in_the_order_of_the_channels() {
    let mut bench = array();
    bench.port.store(BORDERS + 3 * 16, [0.25f32, 0.5, 0.75, 9.0]).unwrap();
    bench.image = bench.image.with_bc_swizzle(BorderSwizzle::Wxyz);
    let sampler = LINEAR
        .with_clamp_x(Wrap::ClampToBorder)
        .with_border_color_ptr(Card::NAVI21.generation(), 3);
    bench.sampler = sampler.with_border_color_type(BorderColor::Table);
    assert_eq!(bench.sample(Lod::Zero, [2.0, 0.5, 0.0]), [9.0, 0.25, 0.5, 0.75]);
}

#[test]
fn a_cube_is_filtered_across_its_edges_and_corners() {
    let mut bench = Bench::new(ImageType::Cube, Dim::Cube);
    assert_eq!(bench.sample(Lod::Zero, [2.0, 1.5, 4.0])[2], 2.0);
    assert!((bench.sample(Lod::Zero, [1.0, 1.0, 4.0])[2] - 7.0 / 3.0).abs() < 1e-6);
}

#[test]
fn a_gather_starts_at_the_lower_left() {
    let mut bench = array();
    bench.dmask = 1;
    assert_eq!(bench.run(Operation::Gather(PLAIN), [0.5, 0.5, 0.0]), [3.0, 4.0, 4.0, 3.0]);
    bench.dmask = 2;
    let one_up = f32::from_bits(0x3f00);
    let operation = Operation::Gather(Sampling { offset: true, ..PLAIN });
    assert_eq!(bench.run(operation, [one_up, 0.5, 0.5, 0.0]), [3.0, 3.0, 2.0, 2.0]);
}

#[test]
fn texels_are_compared_before_they_are_blended() {
    let mut bench = array();
    bench.sampler = LINEAR.with_depth_compare_func(CompareFunction::Less);
    let operation = Operation::Sample(Sampling { compare: true, ..PLAIN });
    assert_eq!(bench.run(operation, [3.9, 0.46875, 0.5, 0.0])[0], 0.25);
}

#[test]
fn a_null_descriptor_reads_zero_and_an_unmapped_image_faults() {
    let mut bench = array();
    bench.image = bench.image.with_address(BASE << 4);
    let fault = bench.execute(Operation::Load { mip: false }, &[splat(0); 3], &mut [splat(0); 4]);
    assert!(matches!(fault.unwrap_err().kind(), FaultKind::Page { .. }));
    bench.image = ImageDescriptor::default();
    assert_eq!(bench.sample(Lod::Zero, [0.5; 3]), [0.0; 4]);
}

#[test]
fn a_descriptor_with_no_format_reads_its_constants_and_a_bad_one_is_shown_as_dwords() {
    let mut bench = array();
    let proper = bench.image;
    // radeonsi's: a 1D image whose alpha is the constant one.
    bench.image = ImageDescriptor([0, 0, 0, 0x8000_0200, 0, 0, 0, 0]);
    assert_eq!(bench.sample(Lod::Zero, [0.5; 3]), [0.0, 0.0, 0.0, 1.0]);

    bench.image = proper.with_resource_level(Card::NAVI21.generation(), false);
    let fault = bench.execute(Operation::Load { mip: false }, &[splat(0); 3], &mut [splat(0); 4]);
    let report = fault.unwrap_err().to_string();
    assert!(report.contains(&format!("{:08x}", proper.0[3])) && !report.contains('{'), "{report}");
}

#[test]
fn the_least_level_of_a_view_moves_a_sample_but_blanks_a_gather() {
    let mut bench = array();
    bench.image = bench.image.with_min_lod(Card::NAVI21.generation(), 0x180);
    assert_eq!(bench.sample(Lod::Zero, [0.5; 3])[3], 1.5);
    assert_eq!(bench.run(Operation::Gather(PLAIN), [0.5; 3]), [0.0; 4]);
}

#[test]
fn a_store_to_srgb_is_read_back_as_it_was() {
    let mut bench = array();
    bench.image = bench.image.with_format(Card::NAVI21.generation(), Format::F8_SRGB);
    let mut data = [splat(0.5f32.to_bits()); 4];
    bench.execute(Operation::Store { mip: false }, &[splat(0); 3], &mut data).unwrap();
    assert!((bench.run(Operation::Load { mip: false }, [0.0; 3])[0] - 0.5).abs() < 0.005);
}

#[test]
fn narrow_operands_and_results_are_packed_in_pairs() {
    let pair = |[low, high]: [f32; 2]| {
        let bits = |value| u32::from(half::f16::from_f32(value).to_bits());
        bits(low) | bits(high) << 16
    };
    let mut bench = array();
    bench.is_narrow = true;
    let address =
        [[0.25, 0.0], [0.0, 0.25], [0.5, 0.25], [3.0, 9.0]].map(|halves| splat(pair(halves)));
    let result =
        bench.first_lane(Operation::Sample(Sampling { lod: Lod::Gradients, ..PLAIN }), &address);
    assert_eq!([result[0], result[1]].map(f32::to_bits), [[1.5, 0.5], [3.0, 1.0]].map(pair));
}

#[test]
fn the_least_and_greatest_of_signed_integers_are_found() {
    let mut bench = array();
    bench.image = bench.image.with_format(Card::NAVI21.generation(), Format::F16_SINT);
    let x = each(|lane| lane as u32);
    let mut data = [each(|lane| x[lane].wrapping_sub(4)); 4];
    bench.execute(Operation::Store { mip: false }, &[x, splat(0), splat(0)], &mut data).unwrap();
    for (reduction, expected) in [(Reduction::Min, -1), (Reduction::Max, 0)] {
        bench.sampler = LINEAR.with_filter_mode(reduction);
        assert_eq!(bench.sample(Lod::Zero, [0.5, 0.0625, 0.0])[0].to_bits() as i32, expected);
    }
}

fn navi31_array() -> Bench {
    Bench::on(Card::NAVI31, SwizzleMode::R256KX, ImageType::D2Array, Dim::D2Array)
}

#[test]
fn later_cards_truncate_for_point_filters_alone() {
    let almost = |texels: f32| (texels - 0.001) / SIDE as f32;
    for (mut bench, gathered, layer) in [(array(), 1.0, 2.0), (navi31_array(), 2.0, 3.0)] {
        bench.sampler = SamplerDescriptor::default().with_trunc_coord(true);
        assert_eq!(bench.sample(Lod::Zero, [almost(3.0), 0.0, 2.75]), [2.0, 0.0, layer, 0.0]);
        bench.dmask = 1;
        assert_eq!(bench.run(Operation::Gather(PLAIN), [almost(2.5), 0.5, 0.0])[0], gathered);
    }
}

/// Eight samples, each of which holds its number in green.
fn multisampled() -> Bench {
    let mut bench = navi31_array();
    (bench.image, bench.dim) =
        (bench.image.with_image_type(ImageType::D2Msaa).with_last_level(3), Dim::D2Msaa);
    let address = [each(|lane| lane as u32 / 8), splat(0), each(|lane| lane as u32 % 8)];
    let mut data = [splat(0); 4];
    data[1] = each(|lane| (address[2][lane] as f32).to_bits());
    bench.execute(Operation::Store { mip: false }, &address, &mut data).unwrap();
    bench
}

#[test]
fn one_load_takes_a_component_of_four_samples() {
    let mut bench = multisampled();
    bench.dmask = 2;
    let mut load = |sample| bench.first_lane(Operation::LoadSamples, &[1, 0, sample].map(splat));
    assert_eq!([load(0), load(4)], [[0.0, 1.0, 2.0, 3.0], [4.0, 5.0, 6.0, 7.0]]);
}

#[test]
fn a_key_clears_every_sample_of_its_tile_until_a_store_expands_it() {
    let mut bench = multisampled();
    let (load, at) = (Operation::Load { mip: false }, |x, sample| [x, 0, sample].map(splat));
    let keyed = bench.image.with_meta_data_address_hi((KEYS >> 16) as u32);
    bench.image = keyed.with_compression_en(true).with_meta_pipe_aligned(true);
    for (key, value) in [(0xff, [0.0, 5.0, 0.0, 0.0]), (0x01, [0.0; 4]), (0x04, [1.0; 4])] {
        bench.port.write(KEYS, &[key; 1 << 16]).unwrap();
        assert_eq!(bench.first_lane(load, &at(1, 5)), value, "{key:#x}");
    }
    bench.execute(Operation::Store { mip: false }, &at(0, 2), &mut [splat(0); 4]).unwrap();
    bench.image = keyed;
    assert_eq!([at(0, 2), at(1, 5)].map(|at| bench.first_lane(load, &at)), [[0.0; 4], [1.0; 4]]);
}
