//! Dependencies between our crates point one way, as docs/architecture.md describes.

use std::path::Path;
use std::process::Command;

use scoria_tests::repository;
use serde_json::Value;

/// Each crate, and those that it may use.
const LAYERS: &[(&str, &str)] = &[
    ("ir", ""),
    ("spirv", "ir"),
    ("hw", ""),
    ("bvh-layout", ""),
    ("isa", "hw"),
    ("surface", "hw"),
    ("compiler", "bvh-layout ir isa hw"),
    ("file-limit", ""),
    ("uapi", ""),
    ("host", "file-limit"),
    ("winsys", "host uapi hw"),
    ("binary", "file-limit ir compiler hw"),
    ("runtime", "host"),
    ("wsi", "file-limit host runtime"),
    ("pipeline", "ir spirv compiler hw binary"),
    ("gpu", "file-limit host ir compiler binary uapi winsys surface hw sim-kernel"),
    ("bvh", "bvh-layout host ir binary winsys gpu"),
    ("vulkan", "bvh host hw surface uapi winsys binary gpu runtime wsi pipeline"),
    ("clc", "file-limit ir spirv"),
    ("dxil", "ir clc"),
    ("opencl", "file-limit host hw ir surface winsys binary gpu clc"),
    ("harness", ""),
    (
        "cli",
        "binary clc dxil file-limit gpu harness ir isa spirv hw pipeline winsys sim-time sim-check",
    ),
    ("sim-lanes", ""),
    ("sim-events", "sim-lanes hw isa"),
    ("sim-time", "sim-events hw isa"),
    ("sim-mem", "sim-events sim-lanes"),
    ("sim-check", "sim-mem sim-events sim-lanes hw"),
    ("sim-texture", "sim-mem sim-events sim-lanes hw surface"),
    ("sim-shader", "sim-texture sim-mem sim-events sim-lanes isa hw"),
    ("sim-gpu", "sim-shader sim-texture sim-mem sim-events sim-lanes hw isa surface"),
    ("sim-kernel", "file-limit uapi sim-gpu sim-check sim-time sim-mem sim-events hw"),
    ("shim", "sim-kernel uapi file-limit"),
];

/// The crates that may use `ash`. Nothing under OpenCL is among them.
const VULKAN_TYPES: [&str; 5] = ["runtime", "wsi", "vulkan", "harness", "cli"];

#[test]
fn each_crate_uses_only_what_its_layer_allows() {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(["metadata", "--no-deps", "--format-version=1"])
        .current_dir(repository())
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let short_name =
        |item: &Value| item["name"].as_str()?.strip_prefix("scoria-").map(str::to_owned);
    let is_in_crates = |package: &&Value| {
        Path::new(package["manifest_path"].as_str().unwrap())
            .starts_with(repository().join("crates"))
    };

    for package in metadata["packages"].as_array().unwrap() {
        let mut used = package["dependencies"].as_array().unwrap().iter();
        let is_test = package["manifest_path"]
            .as_str()
            .map(Path::new)
            .unwrap()
            .starts_with(repository().join("tests"));
        assert!(
            is_test || used.all(|it| it["name"] != "scoria-tests"),
            "{} uses tests/",
            package["name"]
        );
    }

    let packages: Vec<&Value> =
        metadata["packages"].as_array().unwrap().iter().filter(is_in_crates).collect();
    assert_eq!(packages.len(), LAYERS.len());
    for package in packages {
        // The tool's package is plain `scoria`, so the folder gives the name.
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let name = manifest.parent().and_then(Path::file_name).unwrap().to_str().unwrap();
        let (_, allowed) = LAYERS
            .iter()
            .find(|(layer, _)| *layer == name)
            .unwrap_or_else(|| panic!("{name} has no layer"));
        let shipped = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"] != "dev");
        let is_vulkans = shipped.clone().any(|dependency| dependency["name"] == "ash");
        assert!(!is_vulkans || VULKAN_TYPES.contains(&name), "{name} may not use Vulkan's types");
        for used in shipped.filter_map(short_name) {
            assert!(allowed.split(' ').any(|other| other == used), "{name} may not use {used}");
        }
    }
}
