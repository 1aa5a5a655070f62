//! Building the scenes of `tools/rays`, and tracing paths in them. `docs/acceleration-structures.md` has the figures.

use ash::vk::BuildAccelerationStructureFlagsKHR as Flags;
use scoria_rays::{Levels, Name, Tracer};
use scoria_tests::Driver;

use crate::cost::{Peers, beside};

/// A path that leaves an edge another way gets another colour.
const PEERS: Peers = Peers { drivers: &[Driver::Radv, Driver::NewRadv], most_differing: 0.02 };
/// It is enough to fill the largest chip with waves.
const SCREEN: [u32; 2] = [512, 288];

fn build_and_trace(name: Name) {
    beside(PEERS, |gpu, meter| {
        let scene = &name.scene();
        let levels = Levels::plan(gpu, scene, Flags::PREFER_FAST_TRACE | Flags::ALLOW_COMPACTION);
        meter.measure_once("Build, for fast tracing", || levels.build(gpu));
        let mut tracer = Tracer::new(gpu, scene, &levels, SCREEN);
        meter.measure_once("Trace a ray and its shadow", || tracer.add_sample(1));
        meter.measure_once("Trace three bounces", || tracer.add_sample(3));
        let quick = Levels::plan(gpu, scene, Flags::PREFER_FAST_BUILD);
        meter.measure_once("Build, for fast building", || quick.build(gpu));
        let mut moving = Levels::plan(gpu, scene, Flags::ALLOW_UPDATE);
        meter.measure_once("Build, for updates", || moving.build(gpu));
        meter.measure_once("Update", || moving.update(gpu));
        meter.count("Bytes when compacted", levels.compacted_bytes(gpu));
        meter.show(&tracer.picture().pixels);
    });
}

#[test]
#[ignore = "it is a benchmark, which takes minutes"]
fn court() {
    build_and_trace(Name::Court);
}

#[test]
#[ignore = "it is a benchmark, which takes minutes"]
fn forest() {
    build_and_trace(Name::Forest);
}
