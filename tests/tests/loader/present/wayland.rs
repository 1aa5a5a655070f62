//! A Wayland compositor that has little but `linux-dmabuf`, and then a real one.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use ash::{khr, vk};
use scoria_screenshot::Picture;
use scoria_tests::{Driver, Gpu, run_to_end};
use tempfile::TempDir;
use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_compositor::WlCompositor;
use wayland_client::protocol::wl_registry::WlRegistry;
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, Proxy, QueueHandle, delegate_noop};
use wayland_protocols::xdg::shell::client::xdg_surface::{self, XdgSurface};
use wayland_protocols::xdg::shell::client::xdg_toplevel::XdgToplevel;
use wayland_protocols::xdg::shell::client::xdg_wm_base::XdgWmBase;

use super::peer::{Buffer, Offer, Peer, Reader, SIZE, TILED, Writer, connect, is_tiled};
use super::{on_scoria, own_surface};

/// The name of each is its index.
const GLOBALS: [(&str, u32); 3] = [("wl_compositor", 4), ("wl_shm", 1), ("zwp_linux_dmabuf_v1", 4)];
const XRGB8888: u32 = u32::from_le_bytes(*b"XR24");
const IMPLICIT: u64 = (1 << 56) - 1;

pub(super) fn send(out: &Writer, object: u32, opcode: u32, arguments: &[u32]) {
    out.send(&[&[object, (8 + 4 * arguments.len() as u32) << 16 | opcode], arguments].concat());
}

pub(super) fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    [vec![text.len() as u32 + 1], bytemuck::pod_collect_to_vec(&bytes)].concat()
}

fn serve(mut input: Reader, out: Writer, offer: Offer, frames: mpsc::Sender<Buffer>) -> Option<()> {
    let mut kinds = HashMap::from([(1, "wl_display")]);
    let mut buffers: HashMap<u32, Buffer> = HashMap::new();
    let (mut described, mut attached, mut callback, mut next_id) = (None, 0, None, 0xff00_0000);
    let modifiers = if offer.names_modifiers() { &[TILED, 0][..] } else { &[IMPLICIT] };
    let mut is_next_tiled = false;
    loop {
        let [object, head] = input.words(2)?[..] else { return None };
        let body = input.words((head >> 16) as usize / 4 - 2)?;
        let request = (kinds[&object], head & 0xffff);
        let mut create = |kind| kinds.extend([(body[0], kind)]);
        match request {
            ("wl_display", 0) => send(&out, body[0], 0, &[0]),
            ("wl_display", 1) => {
                for (name, (interface, version)) in (0..).zip(GLOBALS) {
                    // Before version 4, a compositor cannot name its GPU.
                    let version = if offer.node().is_none() { version.min(3) } else { version };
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
                if interface == "zwp_linux_dmabuf_v1" && body[body.len() - 2] == 3 {
                    for &modifier in modifiers {
                        send(&out, id, 1, &[XRGB8888, (modifier >> 32) as u32, modifier as u32]);
                    }
                }
            }
            ("wl_compositor", 0) => create("wl_surface"),
            ("wl_shm", 0) => {
                described = Some((input.files.pop_front()?, 0));
                create("wl_shm_pool");
            }
            ("wl_shm_pool", 0) => {
                let (id, file, row_pitch) = (body[0], Arc::new(described.take()?.0), body[4]);
                buffers.insert(id, Buffer { id, file, row_pitch, is_tiled: false });
                create("wl_buffer");
            }
            ("zwp_linux_dmabuf_v1", 1) => create("params"),
            // `get_default_feedback`, which `main_device` and `done` answer.
            ("zwp_linux_dmabuf_v1", 2) => {
                let device = offer.node()?.metadata().unwrap().rdev();
                send(&out, body[0], 2, &[8, device as u32, (device >> 32) as u32]);
                send(&out, body[0], 0, &[]);
                create("feedback");
            }
            ("params", 1) => {
                let modifier = u64::from(body[3]) << 32 | u64::from(body[4]);
                assert!(body[1] == 0 && modifiers.contains(&modifier));
                let file = input.files.pop_front()?;
                is_next_tiled = is_tiled(&file, Some(modifier).filter(|&it| it != IMPLICIT));
                described = Some((file, body[2]));
            }
            ("params", 2) if offer == Offer::Refusal => send(&out, object, 1, &[]),
            ("params", 2) => {
                assert_eq!(body[..3], [SIZE[0].into(), SIZE[1].into(), XRGB8888]);
                let ((file, row_pitch), id, is_tiled) = (described.take()?, next_id, is_next_tiled);
                buffers.insert(id, Buffer { id, file: Arc::new(file), row_pitch, is_tiled });
                kinds.insert(id, "wl_buffer");
                send(&out, object, 0, &[id]);
                next_id += 1;
            }
            // `attach`, `damage_buffer`, `frame` and `commit`.
            ("wl_surface", 1) => attached = body[0],
            ("wl_surface", 9) => assert_eq!(body, [0, 0, 1, 1]),
            ("wl_surface", 3) => callback = Some(body[0]),
            ("wl_surface", 6) => {
                frames.send(buffers[&attached].clone()).ok()?;
                send(&out, callback.take()?, 0, &[0]);
            }
            // `destroy`.
            ("params" | "feedback" | "wl_buffer" | "zwp_linux_dmabuf_v1", 0)
            | ("wl_shm_pool", 1) => {}
            request => panic!("the client sent request {request:?}"),
        }
    }
}

struct Client;
delegate_noop!(Client: ignore WlRegistry);
delegate_noop!(Client: ignore WlCompositor);
delegate_noop!(Client: ignore WlSurface);
delegate_noop!(Client: ignore XdgWmBase);
delegate_noop!(Client: ignore XdgToplevel);

impl Dispatch<WlRegistry, GlobalListContents> for Client {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: <WlRegistry as Proxy>::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

impl Dispatch<XdgSurface, ()> for Client {
    fn event(
        _: &mut Self,
        surface: &XdgSurface,
        event: xdg_surface::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let xdg_surface::Event::Configure { serial } = event {
            surface.ack_configure(serial);
        }
    }
}

/// Nothing is sent before a swapchain is made.
pub fn describe_surface(socket: UnixStream) -> vk::WaylandSurfaceCreateInfoKHR<'static> {
    let connection = Box::leak(Box::new(Connection::from_socket(socket).unwrap()));
    let queue = connection.new_event_queue::<Client>().handle();
    let registry = connection.display().get_registry(&queue, ());
    let surface = registry.bind::<WlCompositor, _, _>(0, 4, &queue, ()).create_surface(&queue, ());
    vk::WaylandSurfaceCreateInfoKHR::default()
        .display(connection.backend().display_ptr().cast())
        .surface(surface.id().as_ptr().cast())
}

pub(super) fn open_surface(gpu: &Gpu, socket: UnixStream) -> vk::SurfaceKHR {
    let api = khr::wayland_surface::Instance::new(&gpu.entry, &gpu.instance);
    // SAFETY: the connection is never closed, and the surface never destroyed.
    own_surface(gpu, unsafe { api.create_wayland_surface(&describe_surface(socket), None) })
}

#[test]
fn frames_go_out_as_fenced_dma_bufs_or_else_as_copies() {
    on_scoria(|gpu| {
        for offer in Offer::WITH_DMA_BUFS {
            let ((input, out, client), (sender, frames)) = (connect(), mpsc::channel());
            let theirs = out.clone();
            std::thread::spawn(move || serve(input, theirs, offer, sender));
            let release = Box::new(move |buffer: &Buffer| send(&out, buffer.id, 0, &[]));
            Peer { frames, release }.check(gpu, open_surface(gpu, client), offer);
        }
    });
}

pub(super) struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn inside(home: &TempDir, mut command: Command) -> Command {
    command.current_dir(home).env("XDG_RUNTIME_DIR", home.path()).env("WAYLAND_DISPLAY", "test");
    command
}

fn wait(start: Instant, what: &str) {
    assert!(start.elapsed() < Duration::from_secs(120), "{what} never came");
    std::thread::sleep(Duration::from_millis(50));
}

/// Its socket is `test`, in the directory.
pub(super) fn start_weston() -> (TempDir, Running) {
    let home = tempfile::tempdir().unwrap();
    let mut weston = inside(&home, Command::new("weston"));
    // Those of a driver under test are not for it.
    weston.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH");
    weston.args(["--backend=headless-backend.so", "--socket=test"]);
    weston.args(["--use-pixman", "--debug", "--width=500", "--height=500"]);
    // With no panel, the window fills the screen.
    let config = home.path().join("weston.ini");
    std::fs::write(&config, "[shell]\npanel-position=none\nstartup-animation=none\n").unwrap();
    weston.arg("--config").arg(config);
    let weston = Running(weston.stderr(Stdio::null()).spawn().expect("weston is installed"));
    let start = Instant::now();
    while UnixStream::connect(home.path().join("test")).is_err() {
        wait(start, "the socket");
    }
    (home, weston)
}

/// A surface that is a window of Weston's, and so is shown.
pub(super) fn open_toplevel(gpu: &Gpu, home: &TempDir) -> vk::SurfaceKHR {
    let socket = UnixStream::connect(home.path().join("test")).unwrap();
    let connection = Box::leak(Box::new(Connection::from_socket(socket).unwrap()));
    let (globals, queue) = registry_queue_init::<Client>(connection).unwrap();
    let (handle, queue) = (queue.handle(), Box::leak(Box::new(queue)));
    let surface =
        globals.bind::<WlCompositor, _, _>(&handle, 4..=4, ()).unwrap().create_surface(&handle, ());
    let shell: XdgWmBase = globals.bind(&handle, 1..=1, ()).unwrap();
    shell.get_xdg_surface(&surface, &handle, ()).get_toplevel(&handle, ());
    surface.commit();
    (0..2).for_each(|_| _ = queue.roundtrip(&mut Client).unwrap());
    let info = vk::WaylandSurfaceCreateInfoKHR::default()
        .display(connection.backend().display_ptr().cast())
        .surface(surface.id().as_ptr().cast());
    let api = khr::wayland_surface::Instance::new(&gpu.entry, &gpu.instance);
    // SAFETY: the connection is never closed, and the surface never destroyed.
    own_surface(gpu, unsafe { api.create_wayland_surface(&info, None) })
}

#[test]
fn vkcube_shows_its_cube_on_weston() {
    let ((home, _weston), start) = (start_weston(), Instant::now());
    let inside = |command| inside(&home, command);
    let mut vkcube = Running(inside(Driver::Scoria.command("vkcube-wayland")).spawn().unwrap());
    let picture = loop {
        wait(start, "a frame");
        assert_eq!(vkcube.0.try_wait().unwrap(), None);
        run_to_end(&mut inside(Command::new("weston-screenshooter"))).unwrap();
        let mut files = std::fs::read_dir(&home).unwrap().map(|entry| entry.unwrap().path());
        let path = files.find(|path| path.extension() == Some("png".as_ref())).unwrap();
        let picture = Picture::load_png(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        if picture.pixels[0] == [51; 3] {
            break picture;
        }
    };
    // On that grey stands the cube, and its faces carry a teal logo.
    let share = |is_it: fn(&[u8; 3]) -> bool| {
        picture.pixels.iter().filter(|pixel| is_it(pixel)).count() as f64
            / picture.pixels.len() as f64
    };
    let cube = share(|pixel| *pixel != [51; 3]);
    let logo = share(|&[red, _, blue]| blue > red.saturating_add(20));
    assert!((0.15..0.5).contains(&cube) && logo > 0.02, "cube {cube}, logo {logo}");
}
