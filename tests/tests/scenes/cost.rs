//! Running a scene on Scoria and on RADV, and comparing their pictures and their estimates.

use std::io::Write;
use std::path::{Path, PathBuf};

use scoria_tests::{Driver, Gpu, Setup, is_child, on};
use serde_json::{Value, json};

const PROFILE: &str = "SCORIA_SIM_PROFILE";

/// What a scene tells of itself, through the file of estimates and one beside it.
pub struct Meter(PathBuf);

impl Meter {
    /// Counts the jobs that `work` runs. It runs twice, so that the caches are warm.
    pub fn measure(&self, name: &str, work: impl Fn()) {
        work();
        self.measure_once(name, work);
    }

    pub fn measure_once(&self, name: &str, work: impl FnOnce()) {
        self.mark(json!({ "mark": "" }));
        work();
        self.mark(json!({ "mark": name }));
    }

    /// Compares another cost than cycles.
    pub fn count(&self, name: &str, cost: u64) {
        self.mark(json!({ "mark": name, "cost": cost }));
    }

    /// Adds to what the drivers must agree on.
    pub fn show<const CHANNELS: usize>(&self, picture: &[[u8; CHANNELS]]) {
        append(&picture_beside(&self.0), picture.as_flattened());
    }

    fn mark(&self, line: Value) {
        append(&self.0, format!("{line}\n").as_bytes());
    }
}

fn append(path: &Path, bytes: &[u8]) {
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes)
        .unwrap();
}

fn picture_beside(profile: &Path) -> PathBuf {
    profile.with_extension("pixels")
}

struct Run {
    costs: Vec<(String, f64)>,
    picture: Vec<u8>,
}

fn run(driver: Driver, chip: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let (profile, card) = (folder.path().join("profile"), format!("{chip},strict"));
    on(&[Setup(driver, &[("SCORIA_SIM", &card), (PROFILE, profile.to_str().unwrap())])], |_| {});
    let (mut costs, mut sum) = (Vec::new(), 0.0);
    for line in std::fs::read_to_string(&profile).unwrap().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        match line["mark"].as_str() {
            None => sum += line["cycles"].as_f64().unwrap(),
            Some("") => sum = 0.0,
            Some(name) => costs.push((name.to_owned(), line["cost"].as_f64().unwrap_or(sum))),
        }
    }
    Run { costs, picture: std::fs::read(picture_beside(&profile)).unwrap() }
}

/// What Scoria is compared with.
pub struct Peers {
    pub drivers: &'static [Driver],
    /// Drivers round differently, which moves an edge here and there. This share of the pictures' bytes may differ.
    pub most_differing: f64,
}

/// Only the new RADV has the newer stages.
pub const NEW_RADV: Peers = Peers { drivers: &[Driver::NewRadv], most_differing: 0.001 };

/// Call it once, from a `#[test]` function. It fails if anything costs Scoria more than the best peer.
pub fn beside(peers: Peers, scene: impl FnOnce(&Gpu, &Meter)) {
    if is_child() {
        let meter = Meter(std::env::var_os(PROFILE).unwrap().into());
        return on(&[], |_| scene(&Gpu::open_with(false), &meter));
    }
    let mut worst = 0f64;
    for chip in ["navi21", "navi31"] {
        let ours = run(Driver::Scoria, chip);
        let theirs: Vec<_> = peers.drivers.iter().map(|&driver| run(driver, chip)).collect();
        for Run { picture, .. } in &theirs {
            let bytes = ours.picture.iter().zip(picture);
            let different = bytes.filter(|(ours, theirs)| ours.abs_diff(**theirs) > 2).count();
            let share = different as f64 / picture.len() as f64;
            assert!(share < peers.most_differing, "{share} of the bytes differ on {chip}");
        }
        for (row, (name, ours)) in ours.costs.iter().enumerate() {
            let best = theirs.iter().map(|run| run.costs[row].1).fold(f64::INFINITY, f64::min);
            println!("| {name} | {chip} | {ours:.0} | {best:.0} | {:.3} |", ours / best);
            worst = worst.max(ours / best);
        }
    }
    assert!(worst <= 1.0, "{worst}");
}
