//! The work that a driver makes the GPU do for a whole program, as the simulator counts it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::worker::{Environment, Measurement};

/// The simulator prints this as a device closes, then a line for each counter.
const HEADING: &str = "scoria-sim: work done:";

/// Runs a shell command on one driver. The counts are those of all its devices together.
pub fn count(manifest: &Path, environment: &Environment, program: &str) -> Result<Measurement> {
    let mut shell = Command::new("sh");
    let output = environment.apply(shell.args(["-c", program]), manifest)?.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}: {}", output.status, errors.trim());
    let counts = parse(&errors);
    counts.get("instructions").context("it closed no simulated device that ran a shader")?;
    Ok(Measurement { milliseconds: 0.0, executables: vec![counts] })
}

fn parse(errors: &str) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for section in errors.split(HEADING).skip(1) {
        let counters = section.lines().skip(1).map_while(|line| {
            let (count, name) = line.trim().split_once(' ')?;
            Some((name.trim(), count.parse::<u64>().ok()?))
        });
        counters.for_each(|(name, count)| *counts.entry(name.to_owned()).or_default() += count);
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_of_several_devices_add_up() {
        let device =
            format!("{HEADING}\n   5 instructions\n  2 cache flushes\nthe program's own 7\n");
        let counts = parse(&format!("3 warnings\n{device}{device}"));
        assert_eq!(counts, [("instructions".into(), 10), ("cache flushes".into(), 4)].into());
    }
}
