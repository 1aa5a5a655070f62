//! Ray-traced scenes on the simulator. Each driver runs in a child process of its own.

mod mesh;
mod render;
mod scene;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use scoria_outside::{preloading, run_to_end};
use scoria_screenshot::Picture;

use render::Figures;
use scene::Name;

/// Drivers round differently, and a path that leaves an edge another way gets another colour.
const MOST_DIFFERING_PIXELS: f64 = 0.02;

/// Estimates the cycles of building and tracing scenes on Scoria and on RADV, or draws one.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Draw the first scene on Scoria into this PNG file, and estimate nothing
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// The paths in each pixel of that picture
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// The simulated card
    #[arg(long, default_value = "navi21")]
    chip: String,
    /// The drivers to run; the first is compared with the best of the others
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        value_delimiter = ',',
        default_value = "scoria,radv,radv-new"
    )]
    drivers: Vec<Driver>,
    /// Keep each run's picture and file of estimates in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    #[arg(value_enum, ignore_case = true, default_values = ["court", "forest"])]
    scenes: Vec<Name>,
    #[arg(long, hide = true)]
    worker: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Driver {
    Scoria,
    Radv,
    RadvNew,
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("none is skipped").get_name().to_owned()
}

/// This program as a worker on one driver, whose files start with `stem`.
fn worker(arguments: &Arguments, driver: Driver, scene: Name, stem: &Path) -> Result<Command> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (oracles, shim) =
        (root.join("target/oracles"), root.join("target/release/libscoria_shim.so"));
    let manifest = match driver {
        Driver::Scoria => root.join("icd.json"),
        Driver::Radv => oracles.join("radv.json"),
        Driver::RadvNew => oracles.join("new/radv.json"),
    };
    ensure!(shim.exists(), "the simulator is not built: run `cargo build --release`");
    ensure!(manifest.exists(), "{} is missing: run tools/oracles", manifest.display());
    let mut command = Command::new(std::env::current_exe()?);
    if driver == Driver::RadvNew {
        command = Command::new(oracles.join("new/run"));
        command.arg(std::env::current_exe()?);
    }
    command
        .args([&name_of(scene), "--worker"])
        .arg(stem)
        .envs(preloading(&shim, &oracles.join("libraries")))
        .envs(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, &manifest)))
        .envs([("SCORIA_DEVICE", "amdgpu"), ("MESA_SHADER_CACHE_DISABLE", "true")])
        .env("SCORIA_SIM", arguments.chip.trim().to_lowercase());
    Ok(command)
}

fn measure(arguments: &Arguments, scene: Name, folder: &Path) -> Result<Vec<Figures>> {
    let (mut all, mut first) = (Vec::new(), None);
    for &driver in &arguments.drivers {
        let stem = folder.join(format!("{}-{}", name_of(scene), name_of(driver)));
        let profile = stem.with_extension("jsonl");
        std::fs::write(&profile, "")?;
        let mut command = worker(arguments, driver, scene, &stem)?;
        run_to_end(command.env("SCORIA_SIM_PROFILE", profile)).map_err(|output| anyhow!(output))?;
        all.push(serde_json::from_slice(&std::fs::read(stem.with_extension("json"))?)?);
        let load = || Picture::load_png(&stem.with_extension("png"));
        let differing = first.get_or_insert(load()?).share_differing(&load()?, 8);
        ensure!(
            differing <= MOST_DIFFERING_PIXELS,
            "{} draws {differing:.3} of the pixels otherwise",
            name_of(driver)
        );
    }
    Ok(all)
}

fn print_table(arguments: &Arguments, scene: Name, all: &[Figures]) {
    let names: Vec<_> = arguments.drivers.iter().map(|&driver| name_of(driver)).collect();
    println!(
        "\n{} on {}, {} triangles. Cycles are estimates.\n",
        name_of(scene),
        arguments.chip,
        all[0].triangles
    );
    println!("| | {} | Ratio |\n| --- |{}", names.join(" | "), " ---: |".repeat(names.len() + 1));
    for (row, (label, own)) in all[0].rows.iter().enumerate() {
        let values = || all.iter().map(|figures| figures.rows[row].1);
        let ratio = values().skip(1).min().map(|best| format!("{:.2}", *own as f64 / best as f64));
        let cells: Vec<_> = values().map(|value| value.to_string()).collect();
        println!("| {label} | {} | {} |", cells.join(" | "), ratio.unwrap_or_default());
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let scene = arguments.scenes[0];
    match (&arguments.worker, &arguments.picture) {
        (Some(_), Some(path)) => {
            return render::draw(&scene.scene(), arguments.samples).save_png(path);
        }
        (Some(stem), None) => return render::measure(&scene.scene(), stem),
        (None, Some(path)) => {
            let mut command = worker(&arguments, Driver::Scoria, scene, path)?;
            command.args(["--samples", &arguments.samples.to_string(), "--picture"]).arg(path);
            ensure!(command.status()?.success(), "drawing the picture failed");
            return Ok(());
        }
        (None, None) => {}
    }
    let temporary = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(temporary.path());
    std::fs::create_dir_all(folder)?;
    for &scene in &arguments.scenes {
        print_table(&arguments, scene, &measure(&arguments, scene, folder)?);
    }
    Ok(())
}
