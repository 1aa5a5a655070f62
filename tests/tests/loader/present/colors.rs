//! Colour spaces, deep formats and HDR metadata, on a compositor that has little but colour management.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;
use std::sync::mpsc;
use std::time::Duration;

use ash::vk::{self, ColorSpaceKHR as Space, Format};
use ash::{ext, khr};
use scoria_tests::{Driver, Gpu, Setup, on};

use super::peer::{Reader, Writer, connect};
use super::wayland::{open_surface, send, string};
use super::{Swapchain, describe_swapchain, on_scoria};
use crate::device::open_bare;

const GLOBALS: [(&str, u32); 3] = [("wl_compositor", 4), ("wl_shm", 1), ("wp_color_manager_v1", 1)];
const DEEP: [[u8; 4]; 4] = [*b"XB30", *b"AB30", *b"XB4H", *b"AB4H"];

/// The requests of `wp_image_description_creator_params_v1`.
const CURVE: u32 = 1;
const PRIMARIES: u32 = 3;
const MASTERING_PRIMARIES: u32 = 6;
const MASTERING_LUMINANCE: u32 = 7;
const MAX_CLL: u32 = 8;
const MAX_FALL: u32 = 9;
const PQ: u32 = 11;
const BT2020: u32 = 6;

/// The arguments of each request that made it.
type Description = HashMap<u32, Vec<u32>>;

/// A commit: the buffer's format and its last eight bytes, and the surface's description.
type Commit = ([u8; 4], [u32; 2], Description);

fn serve(mut input: Reader, out: Writer, commits: mpsc::Sender<Commit>) -> Option<()> {
    let mut kinds = HashMap::from([(1, "wl_display")]);
    let (mut descriptions, mut buffers) = (HashMap::<u32, Description>::new(), HashMap::new());
    let (mut current, mut attached, mut callback, mut has_color_surface) =
        (Description::new(), 0, None, false);
    loop {
        let [object, head] = input.words(2)?[..] else { return None };
        let body = input.words((head >> 16) as usize / 4 - 2)?;
        let request = (kinds[&object], head & 0xffff);
        let mut create = |kind| kinds.extend([(body[0], kind)]);
        match request {
            ("wl_display", 0) => send(&out, body[0], 0, &[0]),
            ("wl_display", 1) => {
                for (name, (interface, version)) in (0..).zip(GLOBALS) {
                    send(
                        &out,
                        body[0],
                        0,
                        &[vec![name], string(interface), vec![version]].concat(),
                    );
                }
                create("wl_registry");
            }
            ("wl_registry", 0) => {
                let (id, (interface, _)) = (*body.last()?, GLOBALS[body[0] as usize]);
                kinds.insert(id, interface);
                if interface == "wl_shm" {
                    [0, 1]
                        .into_iter()
                        .chain(DEEP.map(u32::from_le_bytes))
                        .for_each(|format| send(&out, id, 0, &[format]));
                } else if interface == "wp_color_manager_v1" {
                    // The perceptual intent; parametric descriptions, with mastering; then a curve and primaries.
                    for (event, value) in [(0, 0), (1, 1), (1, 5), (2, PQ), (3, BT2020)] {
                        send(&out, id, event, &[value]);
                    }
                    send(&out, id, 4, &[]);
                }
            }
            ("wl_compositor", 0) => create("wl_surface"),
            ("wl_shm", 0) => create("wl_shm_pool"),
            ("wl_shm_pool", 0) => {
                let end = u64::from(
                    body[4] * (body[3] - 1)
                        + body[2] * if body[5].to_le_bytes()[3] == b'H' { 8 } else { 4 },
                );
                buffers.insert(body[0], (input.files.pop_front()?, end, body[5].to_le_bytes()));
                create("wl_buffer");
            }
            ("wp_color_manager_v1", 2) => {
                assert!(
                    !std::mem::replace(&mut has_color_surface, true),
                    "a surface may have only one"
                );
                create("color_surface");
            }
            ("wp_color_manager_v1", 5) => create("creator"),
            ("creator", 0) => {
                let made = descriptions.remove(&object)?;
                descriptions.insert(body[0], made);
                send(&out, body[0], 1, &[1]);
                create("description");
            }
            ("creator", opcode) => {
                assert_eq!(descriptions.entry(object).or_default().insert(opcode, body), None)
            }
            ("color_surface", 0) => (has_color_surface, current) = Default::default(),
            ("color_surface", 1) => current = descriptions[&body[0]].clone(),
            ("wl_surface", 1) => attached = body[0],
            ("wl_surface", 3) => callback = Some(body[0]),
            ("wl_surface", 6) => {
                let ((file, end, format), mut last) = (&buffers[&attached], [0u32; 2]);
                file.read_exact_at(bytemuck::bytes_of_mut(&mut last), end - 8).unwrap();
                commits.send((*format, last, current.clone())).ok()?;
                callback.take().inspect(|&callback| send(&out, callback, 0, &[0]));
                send(&out, attached, 0, &[]);
            }
            _ => {}
        }
    }
}

fn open(instance_extensions: &[&std::ffi::CStr]) -> (Gpu, vk::SurfaceKHR, mpsc::Receiver<Commit>) {
    let instance_extensions =
        [&[khr::surface::NAME, khr::wayland_surface::NAME], instance_extensions].concat();
    let gpu = open_bare(
        &instance_extensions,
        &[khr::swapchain::NAME, ext::hdr_metadata::NAME],
        std::ptr::null(),
        &[],
    );
    let ((input, out, client), (sender, commits)) = (connect(), mpsc::channel());
    std::thread::spawn(move || serve(input, out, sender));
    let surface = open_surface(&gpu, client);
    (gpu, surface, commits)
}

fn formats(gpu: &Gpu, surface: vk::SurfaceKHR) -> Vec<(Format, Space)> {
    let api = khr::surface::Instance::new(&gpu.entry, &gpu.instance);
    // SAFETY: the surface is this instance's.
    let formats = unsafe { api.get_physical_device_surface_formats(gpu.physical_device, surface) };
    formats.unwrap().iter().map(|it| (it.format, it.color_space)).collect()
}

/// Fills a frame with two repeated dwords.
fn show(chain: &Swapchain, pattern: [u32; 2], commits: &mpsc::Receiver<Commit>) -> Commit {
    let pixels = vec![pattern; (chain.extent.width * chain.extent.height) as usize];
    let (index, drawn, _) = chain.draw(pixels.as_flattened(), None).unwrap();
    let (swapchains, indices, waits) = ([chain.handle], [index], [drawn]);
    let info = vk::PresentInfoKHR::default()
        .swapchains(&swapchains)
        .image_indices(&indices)
        .wait_semaphores(&waits);
    // SAFETY: the image is acquired, and the semaphore's signal submitted.
    unsafe { chain.api.queue_present(chain.gpu.queue, &info) }.unwrap();
    commits.recv_timeout(Duration::from_secs(60)).unwrap()
}

fn hdr10(surface: vk::SurfaceKHR, format: Format) -> vk::SwapchainCreateInfoKHR<'static> {
    describe_swapchain(surface)
        .min_image_count(4)
        .image_format(format)
        .image_color_space(Space::HDR10_ST2084_EXT)
}

fn set_metadata(chain: &Swapchain, metadata: vk::HdrMetadataEXT) {
    // SAFETY: any numbers are valid.
    unsafe {
        ext::hdr_metadata::Device::new(&chain.gpu.instance, &chain.gpu.device)
            .set_hdr_metadata(&[chain.handle], &[metadata])
    };
}

#[test]
fn an_hdr10_swapchain_describes_its_frames_and_their_metadata() {
    on(&[super::RADV, Setup(Driver::Scoria, &[])], |_| {
        let (gpu, surface, commits) = &open(&[ext::swapchain_colorspace::NAME]);
        let (offered, format) = (formats(gpu, *surface), Format::A2B10G10R10_UNORM_PACK32);
        assert!(offered.contains(&(format, Space::HDR10_ST2084_EXT)));
        assert!(offered.iter().all(|it| it.1 != Space::HDR10_HLG_EXT));

        let chain = Swapchain::of(gpu, &hdr10(*surface, format));
        let mut expected = Description::from([(CURVE, vec![PQ]), (PRIMARIES, vec![BT2020])]);
        assert_eq!(show(&chain, [5, 6], commits), (*b"XB30", [5, 6], expected.clone()));

        let point = |x, y| vk::XYColorEXT { x, y };
        let metadata = vk::HdrMetadataEXT::default()
            .display_primary_red(point(0.75, 0.25))
            .display_primary_green(point(0.125, 0.75))
            .display_primary_blue(point(0.125, 0.0625))
            .white_point(point(0.3125, 0.375));
        set_metadata(
            &chain,
            metadata
                .min_luminance(0.01)
                .max_luminance(1000.0)
                .max_content_light_level(800.0)
                .max_frame_average_light_level(300.0),
        );
        expected.extend([
            (
                MASTERING_PRIMARIES,
                vec![750_000, 250_000, 125_000, 750_000, 125_000, 62_500, 312_500, 375_000],
            ),
            (MASTERING_LUMINANCE, vec![100, 1000]),
            (MAX_CLL, vec![800]),
            (MAX_FALL, vec![300]),
        ]);
        assert_eq!(show(&chain, [7, 8], commits).2, expected);
    });
}

#[test]
fn the_next_swapchain_takes_the_surface_over_and_no_metadata_breaks_the_protocol() {
    on_scoria(|_| {
        let (gpu, surface, commits) = &open(&[ext::swapchain_colorspace::NAME]);
        let old = Swapchain::of(gpu, &hdr10(*surface, Format::A2B10G10R10_UNORM_PACK32));
        let deep = Swapchain::of(
            gpu,
            &hdr10(*surface, Format::R16G16B16A16_SFLOAT).old_swapchain(old.handle),
        );
        drop(old);
        // The range is empty, the average is above the peak, and the primaries are unknown.
        set_metadata(
            &deep,
            vk::HdrMetadataEXT::default()
                .min_luminance(5.0)
                .max_luminance(5.0)
                .max_content_light_level(400.0)
                .max_frame_average_light_level(500.0),
        );
        let expected =
            Description::from([(CURVE, vec![PQ]), (PRIMARIES, vec![BT2020]), (MAX_CLL, vec![400])]);
        assert_eq!(
            show(&deep, [0x3c00_3800, 0x3c00_4000], commits),
            (*b"XB4H", [0x3c00_3800, 0x3c00_4000], expected)
        );

        let plain = Swapchain::of(gpu, &describe_swapchain(*surface).old_swapchain(deep.handle));
        assert_eq!(show(&plain, [1, 2], commits).2, Description::new());

        let (gpu, surface, _) = &open(&[]);
        assert!(formats(gpu, *surface).iter().all(|it| it.1 == Space::SRGB_NONLINEAR));
    });
}
