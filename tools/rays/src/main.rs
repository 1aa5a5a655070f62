//! Draws a ray-traced scene on the simulator.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Parser;
use scoria_outside::preloading;
use scoria_rays::{Name, draw};

/// Draws a scene with Scoria's ray queries.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The PNG file to write
    #[arg(long, value_name = "FILE")]
    picture: PathBuf,
    /// The paths in each pixel
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// The simulated card
    #[arg(long, default_value = "navi21")]
    chip: String,
    #[arg(value_enum, ignore_case = true, default_value = "court")]
    scene: Name,
    /// The driver and the simulator are chosen when a process starts, so the program runs itself again.
    #[arg(long, hide = true)]
    worker: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if arguments.worker {
        return draw(&arguments.scene.scene(), arguments.samples).save_png(&arguments.picture);
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let shim = root.join("target/release/libscoria_shim.so");
    ensure!(shim.exists(), "the simulator is not built: run `cargo build --release`");
    let status = Command::new(std::env::current_exe()?)
        .arg("--worker")
        .args(std::env::args_os().skip(1))
        .envs(preloading(&shim, &root.join("target/oracles/libraries")))
        .envs(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, root.join("icd.json"))))
        .env("SCORIA_DEVICE", "amdgpu")
        .env("SCORIA_SIM", arguments.chip.trim().to_lowercase())
        .status()?;
    ensure!(status.success(), "drawing the picture failed");
    Ok(())
}
