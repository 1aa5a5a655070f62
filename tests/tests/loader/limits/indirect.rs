//! Limits of generated commands and of shading rates.

use scoria_runtime::newer::IndirectCommandsTokenTypeEXT as Kind;

use crate::generated::{Sequences, computing, open};
use crate::rates::{Scene, shade};

limit_tests! {
    /// They take several indirect buffers.
    fn the_most_sequences_all_run(_gpu: &Gpu, max_indirect_sequence_count: u32) {
        const SPACING: usize = 4099;
        let (gpu, count) = (&open(), max_indirect_sequence_count as usize);
        let out = gpu.buffer(&[0u32]);
        let pipeline = computing(gpu, &out, "atomicAdd(results[0], 1);");
        let input = Vec::from_iter((0..count).rev().flat_map(|left| [u32::from(left % SPACING == 0), 1, 1]));
        let sequences = Sequences::new(gpu, &pipeline, &[(Kind::DISPATCH, 0, 0)], (&input, 3));
        gpu.run(|commands| {
            commands.bind(&pipeline);
            sequences.run(commands);
        });
        assert_eq!(out.read::<u32>(), [count.div_ceil(SPACING) as u32]);
    }

    fn the_last_pipeline_of_the_largest_set_runs_from_the_end_of_the_longest_sequence(
        _gpu: &Gpu,
        max_indirect_pipeline_count: u32,
        max_indirect_commands_indirect_stride: u32,
        max_indirect_commands_token_offset: u32,
    ) {
        let (gpu, last) = (&open(), max_indirect_pipeline_count - 1);
        let (out, stride) = (gpu.buffer(&[0u32; 2]), max_indirect_commands_indirect_stride as usize / 4);
        let [first, other] = [1, 2].map(|it| computing(gpu, &out, &format!("results[pushed[0]] = {it};")));
        // The dispatch's three dwords must lie in the sequence.
        let offset = (max_indirect_commands_token_offset + 1).min(4 * stride as u32) - 12;
        let mut input = vec![1; 2 * stride];
        (input[0], input[stride]) = (last, 0);
        let tokens = [(Kind::EXECUTION_SET, 0, 0), (Kind::SEQUENCE_INDEX, 4, 0), (Kind::DISPATCH, offset, 0)];
        let mut sequences = Sequences::new(gpu, &first, &tokens, (&input, stride));
        sequences.choose_from(last + 1, &[(0, &first), (last, &other)]);
        gpu.run(|commands| {
            commands.bind(&first);
            sequences.run(commands);
        });
        assert_eq!(out.read::<u32>(), [2, 1]);
    }

    fn the_largest_and_the_longest_fragments_have_the_most_samples(
        gpu: &Gpu,
        max_fragment_size: u32,
        max_fragment_size_aspect_ratio: u32,
        max_fragment_shading_rate_coverage_samples: u32,
        max_fragment_shading_rate_rasterization_samples: u32,
    ) {
        let (side, samples) = (max_fragment_size, max_fragment_shading_rate_rasterization_samples);
        assert_eq!(side * side * samples, max_fragment_shading_rate_coverage_samples);
        for size in [[side, side], [side, side / max_fragment_size_aspect_ratio]] {
            let rate = (size[0].ilog2() << 2 | size[1].ilog2()) as u8;
            let pixels = shade(gpu, Scene { samples, size: Some(size), ..Default::default() });
            assert!(pixels.iter().all(|&it| it == rate), "{size:?}");
        }
    }
}
