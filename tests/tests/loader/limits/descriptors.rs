//! How many descriptors, sets and push constants a pipeline can have.

use ash::vk::DescriptorType as Type;
use ash::{khr, vk};
use scoria_tests::{Gpu, Image, Pipeline, compute_shader, fragment_shader, vertex_shader};

use super::{COVER, repeat};
use crate::sets::{self, Layout, STORAGE, binding, buffer_info};

type NewLayout = fn(&Gpu, &[vk::DescriptorSetLayoutBinding]) -> Layout;

/// A shader's result goes to the address in its first push constants, so it takes no descriptor.
const RESULT: &str = "#extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer Result { uint value; };
    layout(push_constant) uniform Pushed { Result result; uint pushed[62]; };";

/// Draws one fragment of a shader, in a pass that has `input` and no other attachment.
fn run_fragment(
    gpu: &Gpu,
    source: &str,
    layouts: &[&Layout],
    input: &Image,
    bind: impl FnOnce(vk::CommandBuffer, vk::PipelineLayout),
) -> u32 {
    let (device, out, general) = (&gpu.device, gpu.buffer(&[0u32]), vk::ImageLayout::GENERAL);
    let attachments = [vk::AttachmentDescription::default()
        .format(input.format)
        .samples(input.samples)
        .initial_layout(general)
        .final_layout(general)];
    let inputs = [vk::AttachmentReference { attachment: 0, layout: general }];
    let subpasses = [vk::SubpassDescription::default().input_attachments(&inputs)];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
    let pass = gpu.pass_from(&info, &[input]);
    let vertex =
        vertex_shader(&format!("{COVER} void main() {{ gl_Position = cover(gl_VertexIndex); }}"));
    let layout = sets::pipeline_layout(gpu, layouts);
    let state = scoria_tests::GraphicsState { layout, ..Default::default() };
    let pipeline = gpu.graphics_pipeline(
        &pass,
        &[&vertex, &fragment_shader(&format!("{RESULT}\n{source}"))],
        &[],
        &state,
    );
    // SAFETY: `bind` gives the shader all else that it uses.
    gpu.run(|commands| unsafe {
        commands.push(&Pipeline { layout, ..pipeline }, &[gpu.address_of(&out)]);
        device.cmd_bind_pipeline(commands.handle, pipeline.bind_point, pipeline.handle);
        bind(commands.handle, layout);
        commands.in_pass(&pass, || device.cmd_draw(commands.handle, 3, 1, 0, 0));
    });
    out.read()[0]
}

/// One texel, which is 77.
fn texel(gpu: &Gpu) -> Image {
    let usage = vk::ImageUsageFlags::SAMPLED
        | vk::ImageUsageFlags::STORAGE
        | vk::ImageUsageFlags::INPUT_ATTACHMENT;
    let image = gpu.image(&Image::describe(vk::Format::R32_UINT, [1, 1], usage));
    gpu.upload(&image, 0, &[77u32]);
    image
}

fn bind(
    gpu: &Gpu,
    sets: &[vk::DescriptorSet],
    offsets: &[u32],
) -> impl FnOnce(vk::CommandBuffer, vk::PipelineLayout) {
    // SAFETY: the layout was made from those of the sets.
    move |commands, layout| unsafe {
        gpu.device.cmd_bind_descriptor_sets(
            commands,
            vk::PipelineBindPoint::GRAPHICS,
            layout,
            0,
            sets,
            offsets,
        )
    }
}

/// Has a shader read through the last of as many descriptors of a kind as each limit allows.
fn reach_last(gpu: &Gpu, new: NewLayout, kind: Type, limits: &[u32]) {
    let (image, buffer, sampler) =
        (texel(gpu), gpu.buffer(&[77u32]), gpu.sampler(&Default::default()));
    for count in std::collections::BTreeSet::from_iter(limits.iter().copied()) {
        let (declaration, read) = match kind {
            Type::UNIFORM_BUFFER => ("uniform In { uint value; }", "LAST.value"),
            Type::STORAGE_BUFFER => ("buffer In { uint value; }", "LAST.value"),
            Type::COMBINED_IMAGE_SAMPLER => ("uniform usampler2D", "texture(LAST, vec2(0)).x"),
            Type::STORAGE_IMAGE => {
                ("layout(r32ui) uniform uimage2D", "imageLoad(LAST, ivec2(0)).x")
            }
            _ => {
                ("layout(input_attachment_index = 0) uniform usubpassInput", "subpassLoad(LAST).x")
            }
        };
        // An array of input attachments would need as many in the subpass, so it stands alone.
        let own = if kind == Type::INPUT_ATTACHMENT { 1 } else { count };
        let bindings = [binding(0, kind, count - own), binding(1, kind, own)];
        let layout = new(gpu, &bindings[usize::from(own == count)..]);
        let set = layout.allocate(gpu);
        let images = [vk::DescriptorImageInfo {
            sampler,
            image_view: image.view,
            image_layout: vk::ImageLayout::GENERAL,
        }];
        let buffers = [buffer_info(&buffer, 0..4)];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(1)
            .dst_array_element(own - 1);
        // SAFETY: the type picks one of the two arrays.
        unsafe {
            gpu.device.update_descriptor_sets(
                &[write.descriptor_type(kind).image_info(&images).buffer_info(&buffers)],
                &[],
            )
        };
        let source = format!(
            "layout(binding = 1) {declaration} many[{own}]; void main() {{ result.value = {}; }}",
            read.replace("LAST", &format!("many[{}]", own - 1)),
        );
        assert_eq!(
            run_fragment(gpu, &source, &[&layout], &image, bind(gpu, &[set], &[])),
            77,
            "{kind:?}"
        );
    }
}

/// Has a shader add up dynamic buffers, each of which is moved to hold its own number.
fn add_dynamic_buffers(gpu: &Gpu, new: NewLayout, uniform: u32, storage: u32) {
    let values = gpu.buffer(&Vec::from_iter(0..uniform + storage));
    let kinds = [(Type::UNIFORM_BUFFER_DYNAMIC, uniform), (Type::STORAGE_BUFFER_DYNAMIC, storage)];
    let layout = new(gpu, &[0, 1].map(|at| binding(at as u32, kinds[at].0, kinds[at].1)));
    let set = layout.allocate(gpu);
    for (number, (kind, count)) in (0..).zip(kinds) {
        (0..count)
            .for_each(|element| sets::write(gpu, set, (number, element), kind, &values, 0..4));
    }
    let source = format!(
        "layout(binding = 0) uniform U {{ uint value; }} u[{uniform}];
         layout(binding = 1) buffer S {{ uint value; }} s[{storage}];
         void main() {{ uint right = 0; {} {} result.value = right; }}",
        repeat(uniform, "right += uint(u[@].value == @);"),
        repeat(storage, &format!("right += uint(s[@].value == {uniform} + @);")),
    );
    let offsets = Vec::from_iter((0..uniform + storage).map(|index| 4 * index));
    assert_eq!(
        run_fragment(gpu, &source, &[&layout], &texel(gpu), bind(gpu, &[set], &offsets)),
        uniform + storage
    );
}

/// Has a shader read the last dword of each of `count` inline blocks.
fn read_inline_blocks(gpu: &Gpu, new: NewLayout, count: u32, size: u32) {
    let layout = new(
        gpu,
        &Vec::from_iter((0..count).map(|at| binding(at, Type::INLINE_UNIFORM_BLOCK, size))),
    );
    let set = layout.allocate(gpu);
    for number in 0..count {
        let bytes = (number + 1).to_ne_bytes();
        let mut data = vk::WriteDescriptorSetInlineUniformBlock::default().data(&bytes);
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(number)
            .dst_array_element(size - 4);
        let write = write
            .descriptor_type(Type::INLINE_UNIFORM_BLOCK)
            .descriptor_count(4)
            .push_next(&mut data);
        // SAFETY: the block has these bytes.
        unsafe { gpu.device.update_descriptor_sets(&[write], &[]) };
    }
    let source = format!(
        "{} void main() {{ uint right = 0; {} result.value = right; }}",
        repeat(count, &format!("layout(binding = @) uniform B@ {{ uvec4 all@[{}]; }};", size / 16)),
        repeat(count, &format!("right += uint(all@[{}].w == @ + 1);", size / 16 - 1)),
    );
    assert_eq!(run_fragment(gpu, &source, &[&layout], &texel(gpu), bind(gpu, &[set], &[])), count);
}

limit_tests!(
    fn a_shader_reaches_the_last_descriptor_of_each_kind(
        gpu: &Gpu,
        max_per_set_descriptors: u32,
        max_per_stage_resources: u32,
        max_fragment_combined_output_resources: u32,
        max_per_stage_descriptor_samplers: u32,
        max_per_stage_descriptor_uniform_buffers: u32,
        max_per_stage_descriptor_storage_buffers: u32,
        max_per_stage_descriptor_sampled_images: u32,
        max_per_stage_descriptor_storage_images: u32,
        max_per_stage_descriptor_input_attachments: u32,
        max_descriptor_set_samplers: u32,
        max_descriptor_set_uniform_buffers: u32,
        max_descriptor_set_storage_buffers: u32,
        max_descriptor_set_sampled_images: u32,
        max_descriptor_set_storage_images: u32,
        max_descriptor_set_input_attachments: u32,
    ) {
        let reach = |kind, limits: &[u32]| reach_last(gpu, Layout::new, kind, limits);
        reach(
            Type::COMBINED_IMAGE_SAMPLER,
            &[
                max_per_set_descriptors,
                max_per_stage_resources,
                max_per_stage_descriptor_samplers,
                max_per_stage_descriptor_sampled_images,
                max_descriptor_set_samplers,
                max_descriptor_set_sampled_images,
            ],
        );
        reach(
            Type::UNIFORM_BUFFER,
            &[max_per_stage_descriptor_uniform_buffers, max_descriptor_set_uniform_buffers],
        );
        reach(
            STORAGE,
            &[
                max_per_stage_descriptor_storage_buffers,
                max_descriptor_set_storage_buffers,
                max_fragment_combined_output_resources,
            ],
        );
        reach(
            Type::STORAGE_IMAGE,
            &[max_per_stage_descriptor_storage_images, max_descriptor_set_storage_images],
        );
        reach(
            Type::INPUT_ATTACHMENT,
            &[max_per_stage_descriptor_input_attachments, max_descriptor_set_input_attachments],
        );
    }

    fn so_it_does_where_they_are_updated_after_binding(
        gpu: &Gpu,
        max_per_stage_update_after_bind_resources: u32,
        max_per_stage_descriptor_update_after_bind_samplers: u32,
        max_per_stage_descriptor_update_after_bind_uniform_buffers: u32,
        max_per_stage_descriptor_update_after_bind_storage_buffers: u32,
        max_per_stage_descriptor_update_after_bind_sampled_images: u32,
        max_per_stage_descriptor_update_after_bind_storage_images: u32,
        max_per_stage_descriptor_update_after_bind_input_attachments: u32,
        max_descriptor_set_update_after_bind_samplers: u32,
        max_descriptor_set_update_after_bind_uniform_buffers: u32,
        max_descriptor_set_update_after_bind_storage_buffers: u32,
        max_descriptor_set_update_after_bind_sampled_images: u32,
        max_descriptor_set_update_after_bind_storage_images: u32,
        max_descriptor_set_update_after_bind_input_attachments: u32,
    ) {
        // Each has a device of its own, since the pools of one may not hold them all.
        let reach =
            |kind, limits: &[u32]| reach_last(&Gpu::open(), Layout::after_bind, kind, limits);
        reach_last(
            gpu,
            Layout::after_bind,
            Type::COMBINED_IMAGE_SAMPLER,
            &[
                max_per_stage_update_after_bind_resources,
                max_per_stage_descriptor_update_after_bind_samplers,
                max_per_stage_descriptor_update_after_bind_sampled_images,
                max_descriptor_set_update_after_bind_samplers,
                max_descriptor_set_update_after_bind_sampled_images,
            ],
        );
        reach(
            Type::UNIFORM_BUFFER,
            &[
                max_per_stage_descriptor_update_after_bind_uniform_buffers,
                max_descriptor_set_update_after_bind_uniform_buffers,
            ],
        );
        reach(
            STORAGE,
            &[
                max_per_stage_descriptor_update_after_bind_storage_buffers,
                max_descriptor_set_update_after_bind_storage_buffers,
            ],
        );
        reach(
            Type::STORAGE_IMAGE,
            &[
                max_per_stage_descriptor_update_after_bind_storage_images,
                max_descriptor_set_update_after_bind_storage_images,
            ],
        );
        reach(
            Type::INPUT_ATTACHMENT,
            &[
                max_per_stage_descriptor_update_after_bind_input_attachments,
                max_descriptor_set_update_after_bind_input_attachments,
            ],
        );
    }

    fn pools_hold_all_the_descriptors_that_they_may_together(
        gpu: &Gpu,
        max_update_after_bind_descriptors_in_all_pools: u32,
        max_per_set_descriptors: u32,
    ) {
        let mut left = max_update_after_bind_descriptors_in_all_pools;
        while left > 0 {
            let count = left.min(max_per_set_descriptors);
            reach_last(gpu, Layout::after_bind, Type::COMBINED_IMAGE_SAMPLER, &[count]);
            left -= count;
        }
    }

    fn each_dynamic_buffer_has_its_own_offset(
        gpu: &Gpu,
        max_descriptor_set_uniform_buffers_dynamic: u32,
        max_descriptor_set_storage_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_uniform_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_storage_buffers_dynamic: u32,
    ) {
        add_dynamic_buffers(
            gpu,
            Layout::new,
            max_descriptor_set_uniform_buffers_dynamic,
            max_descriptor_set_storage_buffers_dynamic,
        );
        add_dynamic_buffers(
            gpu,
            Layout::new,
            max_descriptor_set_update_after_bind_uniform_buffers_dynamic,
            max_descriptor_set_update_after_bind_storage_buffers_dynamic,
        );
    }

    fn a_layout_has_the_most_dynamic_buffers_of_both_kinds_at_once(
        gpu: &Gpu,
        max_descriptor_set_total_uniform_buffers_dynamic: u32,
        max_descriptor_set_total_storage_buffers_dynamic: u32,
        max_descriptor_set_total_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_buffers_dynamic: u32,
    ) {
        let uniform = max_descriptor_set_total_uniform_buffers_dynamic
            .max(max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic);
        let storage = max_descriptor_set_total_storage_buffers_dynamic
            .max(max_descriptor_set_update_after_bind_total_storage_buffers_dynamic);
        let all = max_descriptor_set_total_buffers_dynamic
            .max(max_descriptor_set_update_after_bind_total_buffers_dynamic);
        assert_eq!(all, uniform + storage);
        add_dynamic_buffers(gpu, Layout::new, uniform, storage);
    }

    fn every_inline_block_can_be_of_the_largest_size(
        gpu: &Gpu,
        max_inline_uniform_block_size: u32,
        max_inline_uniform_total_size: u32,
        max_per_stage_descriptor_inline_uniform_blocks: u32,
        max_descriptor_set_inline_uniform_blocks: u32,
        max_per_stage_descriptor_update_after_bind_inline_uniform_blocks: u32,
        max_descriptor_set_update_after_bind_inline_uniform_blocks: u32,
    ) {
        let size = max_inline_uniform_block_size;
        let count = max_per_stage_descriptor_inline_uniform_blocks
            .max(max_descriptor_set_inline_uniform_blocks);
        read_inline_blocks(gpu, Layout::new, count.max(max_inline_uniform_total_size / size), size);
        let count = max_per_stage_descriptor_update_after_bind_inline_uniform_blocks
            .max(max_descriptor_set_update_after_bind_inline_uniform_blocks);
        read_inline_blocks(gpu, Layout::after_bind, count, size);
    }

    /// Every set also has a dynamic buffer, so that no pointer finds room in a register.
    fn a_shader_uses_every_set_and_every_push_constant(
        gpu: &Gpu,
        max_bound_descriptor_sets: u32,
        max_push_constants_size: u32,
    ) {
        let (count, dwords) = (max_bound_descriptor_sets, max_push_constants_size / 4 - 2);
        let values = gpu.buffer(&Vec::from_iter(0..2 * count));
        let kinds = [Type::UNIFORM_BUFFER_DYNAMIC, Type::STORAGE_BUFFER_DYNAMIC];
        let layouts =
            kinds.map(|kind| Layout::new(gpu, &[binding(0, STORAGE, 1), binding(1, kind, 1)]));
        let layouts = Vec::from_iter(layouts.iter().cycle().take(count as usize));
        let sets = Vec::from_iter(layouts.iter().map(|layout| layout.allocate(gpu)));
        let mut source = String::new();
        for (number, &set) in (0..).zip(&sets) {
            sets::write(gpu, set, (0, 0), STORAGE, &values, 4 * number..4 * number + 4);
            sets::write(gpu, set, (1, 0), kinds[number as usize % 2], &values, 0..4);
            let class = ["uniform", "buffer"][number as usize % 2];
            source += &format!(
                "layout(set = {number}, binding = 0) buffer A{number} {{ uint a{number}; }};
                 layout(set = {number}, binding = 1) {class} B{number} {{ uint b{number}; }};"
            );
        }
        source += &format!(
            "void main() {{ uint right = 0; {} {} result.value = right; }}",
            repeat(count, &format!("right += uint(a@ == @ && b@ == {count} + @);")),
            repeat(dwords, "right += uint(pushed[@] == 100 + @);"),
        );
        let offsets = Vec::from_iter((count..2 * count).map(|index| 4 * index));
        let constants = Vec::from_iter(100..100 + dwords);
        // SAFETY: the layout has all push constants.
        let push = |commands, layout| unsafe {
            gpu.device.cmd_push_constants(
                commands,
                layout,
                vk::ShaderStageFlags::ALL,
                8,
                bytemuck::cast_slice(&constants),
            );
        };
        let right = run_fragment(gpu, &source, &layouts, &texel(gpu), |commands, layout| {
            push(commands, layout);
            bind(gpu, &sets, &offsets)(commands, layout);
        });
        assert_eq!(right, count + dwords);

        let (out, pipeline) = (
            gpu.buffer(&[0u32]),
            sets::pipeline(gpu, &compute_shader(&format!("{RESULT}\n{source}")), &layouts),
        );
        gpu.run(|commands| {
            commands.push(&pipeline, &[gpu.address_of(&out)]);
            push(commands.handle, pipeline.layout);
            sets::dispatch(gpu, commands, &pipeline, &sets, &offsets, 1);
        });
        assert_eq!(out.read::<u32>(), [count + dwords]);
    }

    fn every_descriptor_of_a_pushed_set_arrives(gpu: &Gpu, max_push_descriptors: u32) {
        let (count, kind, image) = (max_push_descriptors, Type::COMBINED_IMAGE_SAMPLER, texel(gpu));
        let layout = Layout::pushed(gpu, &[binding(0, kind, count)]);
        let info = vk::DescriptorImageInfo {
            sampler: gpu.sampler(&Default::default()),
            image_view: image.view,
            image_layout: vk::ImageLayout::GENERAL,
        };
        let source = format!(
            "layout(binding = 0) uniform usampler2D many[{count}];
             void main() {{ uint sum = 0; {} result.value = sum; }}",
            repeat(count, "sum += texture(many[@], vec2(0)).x;"),
        );
        // SAFETY: the layout's one set is for pushing these.
        let sum = run_fragment(gpu, &source, &[&layout], &image, |commands, layout| unsafe {
            let infos = vec![info; count as usize];
            let writes =
                [vk::WriteDescriptorSet::default().descriptor_type(kind).image_info(&infos)];
            let api = khr::push_descriptor::Device::new(&gpu.instance, &gpu.device);
            api.cmd_push_descriptor_set(
                commands,
                vk::PipelineBindPoint::GRAPHICS,
                layout,
                0,
                &writes,
            );
        });
        assert_eq!(sum, 77 * count);
    }
);
