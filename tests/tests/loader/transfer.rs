//! Copies, fills, clears, blits and resolves.

use ash::vk::{self, Format};
use scoria_tests::{Gpu, Image, on_both_drivers};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

fn describe(format: Format, extent: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    Image::describe(format, extent, vk::ImageUsageFlags::SAMPLED)
}

fn noise(seed: u32, bytes: u32) -> Vec<u8> {
    (0..bytes).map(|index| ((index + seed).wrapping_mul(0x9e37_79b9) >> 24) as u8).collect()
}

/// The bytes of one level, packed tightly.
fn read_level(gpu: &Gpu, image: &Image, level: u32, bytes: usize) -> Vec<u8> {
    let buffer = gpu.buffer(&vec![0u8; bytes]);
    // SAFETY: the caller gives the level's size.
    gpu.run(|commands| unsafe {
        let region = [image.level_copy(level)];
        gpu.device.cmd_copy_image_to_buffer(
            commands.handle,
            image.handle,
            GENERAL,
            buffer.handle,
            &region,
        );
    });
    buffer.read()
}

/// Fills every level before reading any, so that levels which overlap show.
fn check_round_trip(gpu: &Gpu, info: &vk::ImageCreateInfo<'_>, block: u32, element_bytes: u32) {
    let image = gpu.image(info);
    let contents = |level| {
        let vk::Extent3D { width, height, depth } = image.level_copy(level).image_extent;
        let elements = width.div_ceil(block) * height.div_ceil(block) * depth * info.array_layers;
        noise(level << 20, elements * element_bytes)
    };
    (0..info.mip_levels).for_each(|level| gpu.upload(&image, level, &contents(level)));
    for level in 0..info.mip_levels {
        let expected = contents(level);
        assert!(
            read_level(gpu, &image, level, expected.len()) == expected,
            "level {level} of {info:?}"
        );
    }
}

#[test]
fn every_level_and_layer_keeps_what_was_copied_into_it() {
    on_both_drivers(|gpu| {
        let formats = [
            (Format::R8_UNORM, 1, 1),
            (Format::D16_UNORM, 1, 2),
            (Format::B8G8R8A8_SRGB, 1, 4),
            (Format::R32G32B32A32_UINT, 1, 16),
            (Format::BC1_RGB_UNORM_BLOCK, 4, 8),
            (Format::BC7_UNORM_BLOCK, 4, 16),
        ];
        for (format, block, bytes) in formats {
            check_round_trip(
                gpu,
                &describe(format, [181, 139]).mip_levels(8).array_layers(2),
                block,
                bytes,
            );
        }
        let volume =
            describe(Format::R16G16_UINT, [1, 1]).image_type(vk::ImageType::TYPE_3D).mip_levels(6);
        check_round_trip(
            gpu,
            &volume.extent(vk::Extent3D { width: 37, height: 33, depth: 19 }),
            1,
            4,
        );
        let line = describe(Format::R16G16B16A16_UINT, [300, 1]).image_type(vk::ImageType::TYPE_1D);
        check_round_trip(gpu, &line.mip_levels(9).array_layers(3), 1, 8);
        check_round_trip(
            gpu,
            &describe(Format::R32G32B32_UINT, [23, 5]).tiling(vk::ImageTiling::LINEAR),
            1,
            12,
        );
    });
}

#[test]
fn buffer_fills_and_copies_touch_exactly_their_range() {
    on_both_drivers(|gpu| {
        let source = noise(0, 20_000);
        let (from, to) = (gpu.buffer(&source), gpu.buffer(&[0u8; 30_000]));
        let copies = [(4, 8, 9_001), (1, 10_002, 5_003), (16, 16_000, 3)];
        let regions = copies.map(|(src_offset, dst_offset, size)| vk::BufferCopy {
            src_offset,
            dst_offset,
            size,
        });
        // SAFETY: the ranges lie in their buffers and do not overlap.
        gpu.run(|commands| unsafe {
            gpu.device.cmd_copy_buffer(commands.handle, from.handle, to.handle, &regions);
            gpu.device.cmd_update_buffer(commands.handle, to.handle, 17_000, &[9; 8]);
            gpu.device.cmd_fill_buffer(
                commands.handle,
                to.handle,
                20_004,
                vk::WHOLE_SIZE,
                0x0707_0707,
            );
        });
        let mut expected = vec![0; 30_000];
        for (from, to, size) in copies {
            expected[to as usize..][..size as usize]
                .copy_from_slice(&source[from as usize..][..size as usize]);
        }
        expected[17_000..17_008].fill(9);
        expected[20_004..].fill(7);
        assert!(to.read::<u8>() == expected);
    });
}

fn clear(gpu: &Gpu, image: &Image, range: vk::ImageSubresourceRange, float32: [f32; 4]) {
    // SAFETY: the image has a colour format that is not an integer one.
    gpu.run(|commands| unsafe {
        let color = vk::ClearColorValue { float32 };
        gpu.device.cmd_clear_color_image(commands.handle, image.handle, GENERAL, &color, &[range]);
    });
}

#[test]
fn a_clear_converts_its_colour_and_keeps_to_its_layers() {
    on_both_drivers(|gpu| {
        let cases: [(Format, &[u8]); 4] = [
            (Format::B8G8R8A8_SRGB, &[0, 170, 255, 102]),
            (Format::B4G4R4A4_UNORM_PACK16, &[0xf6, 0x06]),
            (Format::R4G4_UNORM_PACK8, &[0xf6]),
            (Format::R16_SFLOAT, &[0x00, 0x3c]),
        ];
        for (format, texel) in cases {
            // SAFETY: the device is this instance's.
            let support = unsafe {
                gpu.instance.get_physical_device_format_properties(gpu.physical_device, format)
            };
            if support.optimal_tiling_features.is_empty() {
                let name = gpu.properties.device_name_as_c_str().unwrap().to_string_lossy();
                assert!(
                    name.contains("RADV") && format == Format::R4G4_UNORM_PACK8,
                    "only the new RADV lacks one"
                );
                continue;
            }
            let image = gpu.image(&describe(format, [9, 5]).array_layers(2));
            clear(gpu, &image, image.range, [0.0; 4]);
            let second = image.range.base_array_layer(1).layer_count(vk::REMAINING_ARRAY_LAYERS);
            clear(gpu, &image, second, [1.0, 0.4, 0.0, 0.4]);
            let expected = [vec![0; 45 * texel.len()], texel.repeat(45)].concat();
            assert_eq!(read_level(gpu, &image, 0, expected.len()), expected, "{format:?}");
        }
    });
}

#[test]
fn a_blit_mirrors_filters_and_converts() {
    on_both_drivers(|gpu| {
        let source = gpu.image(&describe(Format::R32_SFLOAT, [4, 2]));
        gpu.upload(&source, 0, &[0.0f32, 0.4, 0.6, 1.0, 0.2, 0.2, 0.8, 0.8]);
        let destination = gpu.image(&describe(Format::B8G8R8A8_UNORM, [2, 1]));
        let layers = source.level_copy(0).image_subresource;
        let corner = |x, y, z| vk::Offset3D { x, y, z };
        let region = vk::ImageBlit {
            src_subresource: layers,
            src_offsets: [corner(0, 0, 0), corner(4, 2, 1)],
            dst_subresource: layers,
            dst_offsets: [corner(2, 0, 0), corner(0, 1, 1)],
        };
        // SAFETY: the boxes are the two images.
        gpu.run(|commands| unsafe {
            let (from, to) = (source.handle, destination.handle);
            gpu.device.cmd_blit_image(
                commands.handle,
                from,
                GENERAL,
                to,
                GENERAL,
                &[region],
                vk::Filter::LINEAR,
            );
        });
        assert_eq!(gpu.download::<[u8; 4]>(&destination, 0), [[0, 0, 204, 255], [0, 0, 51, 255]]);
    });
}

#[test]
fn a_multisampled_image_is_cleared_copied_and_resolved() {
    on_both_drivers(|gpu| {
        let single = Image::describe(
            Format::R8G8B8A8_UNORM,
            [20, 12],
            vk::ImageUsageFlags::COLOR_ATTACHMENT,
        );
        let multiple = single.samples(vk::SampleCountFlags::TYPE_4);
        let [red, green, resolved] = [multiple, multiple, single].map(|info| gpu.image(&info));
        clear(gpu, &red, red.range, [1.0, 0.0, 0.0, 1.0]);
        clear(gpu, &green, green.range, [0.0, 1.0, 0.0, 1.0]);
        let layers = red.level_copy(0).image_subresource;
        let copy = vk::ImageCopy::default()
            .src_subresource(layers)
            .dst_subresource(layers)
            .dst_offset(vk::Offset3D { x: 3, y: 0, z: 0 })
            .extent(vk::Extent3D { width: 17, ..red.extent });
        let resolve = vk::ImageResolve::default()
            .src_subresource(layers)
            .dst_subresource(layers)
            .extent(red.extent);
        // SAFETY: the regions lie in their images.
        gpu.run(|commands| unsafe {
            gpu.device.cmd_copy_image(
                commands.handle,
                red.handle,
                GENERAL,
                green.handle,
                GENERAL,
                &[copy],
            );
            commands.barrier();
            gpu.device.cmd_resolve_image(
                commands.handle,
                green.handle,
                GENERAL,
                resolved.handle,
                GENERAL,
                &[resolve],
            );
        });
        let row = [[[0, 255, 0, 255]; 3].as_slice(), &[[255, 0, 0, 255]; 17]].concat();
        assert_eq!(gpu.download::<[u8; 4]>(&resolved, 0), row.repeat(12));
    });
}

#[test]
fn clearing_attachments_keeps_to_the_rectangle_and_the_aspect() {
    on_both_drivers(|gpu| {
        let color = gpu.image(&Image::describe(
            Format::R16_SINT,
            [4, 2],
            vk::ImageUsageFlags::COLOR_ATTACHMENT,
        ));
        let usage = vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
        let depth = gpu.image(&Image::describe(Format::D32_SFLOAT_S8_UINT, [4, 2], usage));
        let pass = gpu.pass(&[&color], Some(&depth));
        let depth_stencil = vk::ClearDepthStencilValue { depth: 0.25, stencil: 5 };
        let clears = [
            (
                vk::ImageAspectFlags::COLOR,
                vk::ClearValue { color: vk::ClearColorValue { int32: [-7; 4] } },
                0,
            ),
            (vk::ImageAspectFlags::DEPTH, vk::ClearValue { depth_stencil }, 1),
            (vk::ImageAspectFlags::STENCIL, vk::ClearValue { depth_stencil }, 2),
        ];
        gpu.run(|commands| {
            commands.in_pass(&pass, || {
                for (aspect_mask, clear_value, x) in clears {
                    let attachment =
                        vk::ClearAttachment { aspect_mask, color_attachment: 0, clear_value };
                    let rect = vk::Rect2D {
                        offset: vk::Offset2D { x, y: 1 },
                        extent: vk::Extent2D { width: 2, height: 1 },
                    };
                    let rect = vk::ClearRect { rect, base_array_layer: 0, layer_count: 1 };
                    // SAFETY: the rectangle lies in the render area.
                    unsafe {
                        gpu.device.cmd_clear_attachments(commands.handle, &[attachment], &[rect])
                    };
                }
            });
        });
        assert_eq!(gpu.download::<i16>(&color, 0), [0, 0, 0, 0, -7, -7, 0, 0]);
        assert_eq!(gpu.download::<f32>(&depth, 0), [1.0, 1.0, 1.0, 1.0, 1.0, 0.25, 0.25, 1.0]);
        let stencil =
            Image { range: depth.range.aspect_mask(vk::ImageAspectFlags::STENCIL), ..depth };
        assert_eq!(gpu.download::<u8>(&stencil, 0), [0, 0, 0, 0, 0, 0, 5, 5]);
    });
}
