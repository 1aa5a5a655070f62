//! `scoria-screenshot FILE.png PROGRAM [ARGUMENT...]`

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use scoria_screenshot::{Screen, VKCUBE_WINDOW};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [file, program, arguments @ ..] = &arguments[..] else {
        bail!("usage: scoria-screenshot FILE.png PROGRAM [ARGUMENT...]");
    };
    let screen = Screen::start(VKCUBE_WINDOW)?;
    let mut command = Command::new(program);
    command.args(arguments).env("DISPLAY", screen.display()).env_remove("WAYLAND_DISPLAY");
    let status = command.status().with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), "{} failed ({status})", program.display());
    screen.picture()?.save_png(Path::new(file))
}
