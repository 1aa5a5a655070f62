//! Running a scene on both drivers, and comparing their pictures and their estimates.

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
        self.mark("");
        work();
        self.mark(name);
    }

    /// Adds to what the drivers must agree on.
    pub fn show(&self, picture: &[[u8; 4]]) {
        append(&picture_beside(&self.0), picture.as_flattened());
    }

    fn mark(&self, name: &str) {
        append(&self.0, format!("{}\n", json!({ "mark": name })).as_bytes());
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
    profile.with_extension("rgba")
}

struct Run {
    cycles: Vec<(String, f64)>,
    picture: Vec<u8>,
}

fn run(driver: Driver, chip: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let (profile, card) = (folder.path().join("profile"), format!("{chip},strict"));
    on(&[Setup(driver, &[("SCORIA_SIM", &card), (PROFILE, profile.to_str().unwrap())])], |_| {});
    let (mut cycles, mut sum) = (Vec::new(), 0.0);
    for line in std::fs::read_to_string(&profile).unwrap().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        match line["mark"].as_str() {
            None => sum += line["cycles"].as_f64().unwrap(),
            Some("") => sum = 0.0,
            Some(name) => cycles.push((name.to_owned(), sum)),
        }
    }
    Run { cycles, picture: std::fs::read(picture_beside(&profile)).unwrap() }
}

/// Call it once, from a `#[test]` function. It fails if Scoria takes more than `most` of RADV's cycles.
pub fn beside_radv(most: f64, scene: impl FnOnce(&Gpu, &Meter)) {
    if is_child() {
        let meter = Meter(std::env::var_os(PROFILE).unwrap().into());
        return on(&[], |_| scene(&Gpu::open_with(false), &meter));
    }
    let mut worst = 0f64;
    for chip in ["navi21", "navi31"] {
        let [ours, radv] = [Driver::Scoria, Driver::NewRadv].map(|driver| run(driver, chip));
        // The drivers may round differently, which moves an edge here and there.
        let bytes = ours.picture.iter().zip(&radv.picture);
        let different = bytes.filter(|(ours, radv)| ours.abs_diff(**radv) > 2).count();
        assert!(different * 1000 < radv.picture.len(), "{different} bytes differ on {chip}");
        for ((name, ours), (_, radv)) in ours.cycles.iter().zip(&radv.cycles) {
            println!("| {name} | {chip} | {ours:.0} | {radv:.0} | {:.2} |", ours / radv);
            worst = worst.max(ours / radv);
        }
    }
    assert!(worst <= most, "{worst}");
}
