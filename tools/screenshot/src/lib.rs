//! Runs a program on a private X server, and keeps the last picture that it drew.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    ConnectionExt, CreateWindowAux, ImageFormat, Rectangle, Window, WindowClass,
};
use x11rb::rust_connection::RustConnection;

/// Where vkcube opens its window when there is no window manager.
pub const VKCUBE_WINDOW: Rectangle = Rectangle { x: 100, y: 100, width: 500, height: 500 };

/// An Xvfb whose screen keeps its pixels when a window closes.
pub struct Screen {
    connection: RustConnection,
    root: Window,
    display: String,
    area: Rectangle,
    _server: Server,
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Unlike `Child::kill`, this lets the server remove its socket. It may have ended already.
        let _ = kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
        let _ = self.0.wait();
    }
}

impl Screen {
    /// A screen that just holds `area`, which is what its pictures show.
    pub fn start(area: Rectangle) -> Result<Screen> {
        let (width, height) =
            (area.width.saturating_add_signed(area.x), area.height.saturating_add_signed(area.y));
        let mut command = Command::new("Xvfb");
        command.args([
            "-displayfd",
            "1",
            "-nolisten",
            "tcp",
            "-nocursor",
            "-screen",
            "0",
            &format!("{width}x{height}x24"),
        ]);
        let mut server = Server(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .context("cannot start Xvfb")?,
        );
        let mut number = String::new();
        BufReader::new(server.0.stdout.as_mut().expect("it is piped")).read_line(&mut number)?;
        ensure!(!number.is_empty(), "Xvfb ended before it opened a display");
        let display = format!(":{}", number.trim());

        let (connection, _) = RustConnection::connect(Some(&display))?;
        let root = connection.setup().roots[0].root;
        // The server never repaints a window that has no background, so what was above it stays.
        let backdrop = connection.generate_id()?;
        connection.create_window(
            0,
            backdrop,
            root,
            0,
            0,
            width,
            height,
            0,
            WindowClass::INPUT_OUTPUT,
            0,
            &CreateWindowAux::new(),
        )?;
        connection.map_window(backdrop)?.check()?;
        Ok(Screen { connection, root, display, area, _server: server })
    }

    /// The value for `DISPLAY`.
    pub fn display(&self) -> &str {
        &self.display
    }

    pub fn picture(&self) -> Result<Picture> {
        let Rectangle { x, y, width, height } = self.area;
        let image = self
            .connection
            .get_image(ImageFormat::Z_PIXMAP, self.root, x, y, width, height, !0)?
            .reply()?;
        let pixels = image
            .data
            .as_chunks()
            .0
            .iter()
            .map(|&[blue, green, red, _]| [red, green, blue])
            .collect();
        Ok(Picture { size: [width, height], pixels })
    }
}

pub struct Picture {
    pub size: [u16; 2],
    /// Red, green and blue, row by row.
    pub pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// Reads a file with 8-bit colour, as it would look on black.
    pub fn load_png(path: &Path) -> Result<Picture> {
        let mut reader = png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?;
        let mut bytes = vec![0; reader.output_buffer_size().context("the picture is too large")?];
        let frame = reader.next_frame(&mut bytes)?;
        let pixels = bytes.chunks(frame.color_type.samples()).map(|pixel| {
            let alpha = u16::from(pixel.get(3).copied().unwrap_or(255));
            [0, 1, 2].map(|channel| (u16::from(pixel[channel]) * alpha / 255) as u8)
        });
        let size = [frame.width.try_into()?, frame.height.try_into()?];
        Ok(Picture { size, pixels: pixels.collect() })
    }

    pub fn save_png(&self, path: &Path) -> Result<()> {
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut encoder =
            png::Encoder::new(BufWriter::new(file), self.size[0].into(), self.size[1].into());
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }

    /// The share of pixels in which some channel is more than `levels` from `other`'s.
    pub fn share_differing(&self, other: &Picture, levels: u8) -> f64 {
        assert_eq!(self.size, other.size);
        let differs = |(ours, theirs): &(&[u8; 3], &[u8; 3])| {
            ours.iter().zip(*theirs).any(|(a, b)| a.abs_diff(*b) > levels)
        };
        self.pixels.iter().zip(&other.pixels).filter(differs).count() as f64
            / self.pixels.len() as f64
    }
}
