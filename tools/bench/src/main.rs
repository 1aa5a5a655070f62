//! Compile time, code quality and recording time of two Vulkan drivers, side by side.
//!
//! Each driver lives in a child process of its own, under Mesa's no-op DRM shim, so that a crash
//! costs one pipeline. The two take turns on every pipeline, so that a change in the machine's load
//! falls on both. [`opencl`] compares two OpenCL drivers.

mod corpus;
mod device;
mod host_copy;
mod measure;
mod opencl;
mod pipeline;
mod recording;
mod report;
mod same;
mod start;
mod worker;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use measure::Measure;
use report::Row;
use worker::{Environment, Worker};

/// Compiles a corpus of shaders with two Vulkan drivers, and compares their times and their code.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The manifest of the driver to measure
    #[arg(long, value_name = "ICD", default_value = "icd.json")]
    subject: PathBuf,
    /// The manifest of the driver to compare it with
    #[arg(long, value_name = "ICD", default_value = "target/oracles/radv.json")]
    peer: PathBuf,
    /// Compare it with the RADV of --new-mesa instead, both on that Mesa's C library and no-op shim
    #[arg(long, conflicts_with = "peer")]
    new_radv: bool,
    /// The folder that tools/corpus.py filled
    #[arg(long, value_name = "FOLDER", default_value = "target/corpus")]
    corpus: PathBuf,
    /// The folder of Mesa's libraries, with its no-op DRM shim
    #[arg(long, value_name = "FOLDER", default_value = "target/oracles/libraries")]
    mesa: PathBuf,
    /// The folder of the new Mesa, which tools/oracles unpacks
    #[arg(long, value_name = "FOLDER", default_value = "target/oracles/new")]
    new_mesa: PathBuf,
    /// The card that the shim shows
    #[arg(long, default_value = "navi21", value_parser = lower_case)]
    chip: String,
    /// RADV_DEBUG, besides what turns its caches off
    #[arg(long, value_name = "LIST", default_value = "")]
    radv_debug: String,
    /// What to time
    #[arg(long, value_enum, ignore_case = true, default_value = "compile")]
    measure: Measure,
    /// How often to compile each pipeline; the best time counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Also print a line for each pipeline
    #[arg(long)]
    each: bool,
    /// Only the pipelines or commands whose name, such as dxvk/0012, contains this
    #[arg(value_parser = lower_case)]
    filter: Option<String>,
    #[arg(long, hide = true)]
    worker: bool,
    #[arg(long, hide = true)]
    opencl_task: Option<String>,
    #[command(flatten)]
    opencl: opencl::Arguments,
}

fn lower_case(text: &str) -> Result<String> {
    Ok(text.trim().to_lowercase())
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if arguments.new_radv {
        arguments.peer = arguments.new_mesa.join("radv.json");
    }
    if arguments.worker {
        return worker::serve(arguments.measure);
    }
    if let Some(task) = &arguments.opencl_task {
        return opencl::serve(task);
    }
    if arguments.measure == Measure::Opencl {
        return opencl::compare(&arguments);
    }
    if arguments.measure == Measure::Dxil {
        return opencl::dxil::compare(&arguments);
    }
    let environment = Environment::new(&arguments)?;
    let named = |name: &str| corpus::Case { name: name.to_owned(), modules: Vec::new() };
    let mut cases = match arguments.measure {
        Measure::Record => recording::COMMANDS.map(|(name, ..)| named(name)).into(),
        Measure::Start => start::STEPS.map(named).into(),
        Measure::HostCopy => {
            host_copy::names().map(|name| corpus::Case { name, modules: Vec::new() }).collect()
        }
        _ => corpus::list(&arguments.corpus)?,
    };
    if matches!(arguments.measure, Measure::Link | Measure::LinkAndDraw) {
        cases.retain(|case| case.modules.len() > 1);
    }
    if arguments.measure == Measure::Same {
        cases.push(named(same::SCENE));
    }
    let filter = arguments.filter.as_deref().unwrap_or_default();
    cases.retain(|case| case.name.to_lowercase().contains(filter));
    ensure!(!cases.is_empty(), "nothing that this measure takes has `{filter}` in its name");

    let start = |manifest| Worker::start(manifest, &environment);
    let start_both = || Ok([start(&arguments.subject)?, start(&arguments.peer)?]);
    if arguments.measure == Measure::Same {
        return same::compare(&cases, start_both);
    }
    let [mut subject, mut peer] = start_both()?;

    let show_progress = std::io::stderr().is_terminal();
    let mut rows = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        if show_progress {
            eprint!("\r\x1b[K{index}/{} {}", cases.len(), case.name);
        }
        let mut row = Row {
            name: case.name.clone(),
            subject: subject.measure(case)?,
            peer: peer.measure(case)?,
        };
        for _ in 1..arguments.runs {
            subject.improve(case, &mut row.subject)?;
            peer.improve(case, &mut row.peer)?;
        }
        rows.push(row);
    }
    if show_progress {
        eprint!("\r\x1b[K");
    }
    let out = &mut std::io::stdout().lock();
    report::print_heading(out, [subject.name(), peer.name()], &rows)?;
    let is_compared = |row: &Row| row.subject.is_ok() && row.peer.is_ok();
    ensure!(rows.iter().any(is_compared), "nothing ran on both drivers");
    match arguments.measure {
        Measure::Record => report::print_commands(out, &rows)?,
        Measure::Start => report::print_times(out, "CPU ms", 1.0, &rows)?,
        Measure::HostCopy => report::print_milliseconds(out, "CPU ms for 16 MiB", &rows)?,
        _ => report::print_pipelines(out, &rows, arguments.each)?,
    }
    Ok(())
}
