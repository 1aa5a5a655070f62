//! The size of wave for a shader that has not asked for one.

use scoria_hw::chip::Chip;
use scoria_ir::{Shader, Stage};
use scoria_isa::WaveSize;

use crate::Part;
use crate::backend::Processor;
use crate::stage::{mesh_threads, sees_subgroups};

pub(crate) fn can_tell_wave_size(part: &Part<'_>) -> bool {
    sees_subgroups(&part.shader.body)
}

/// Subgroups have 64 lanes, since a SIMD then holds twice as many lanes while they wait for memory. A
/// workgroup that cannot tell runs as waves of 32 if it could not use that room. It then spreads over
/// twice as many SIMDs, and each of its waves issues in half the time.
pub(crate) fn best_wave_size(shader: &Shader, chip: Chip) -> WaveSize {
    let processor = Processor::from(chip);
    let invocations = match (shader.stage, shader.invocations()) {
        (Stage::Compute | Stage::Task, Some(invocations)) => invocations,
        (Stage::Mesh, _) => mesh_threads(shader),
        _ => return WaveSize::Wave64,
    };
    let wastes_lanes = 4 * invocations.next_multiple_of(32) <= 3 * invocations.next_multiple_of(64);
    let groups = processor.lds_per_compute_unit / shader.shared_size.max(1);
    let slots = processor.simds_per_compute_unit * processor.waves_per_simd;
    let is_limited_by_lds = groups.saturating_mul(invocations.div_ceil(32)) <= slots;
    match (wastes_lanes || is_limited_by_lds) && !sees_subgroups(&shader.body) {
        true => WaveSize::Wave32,
        false => WaveSize::Wave64,
    }
}

#[cfg(test)]
mod tests {
    use scoria_ir::{Builder, Slot};

    use super::*;

    #[test]
    fn a_workgroup_runs_as_wave32_if_wave64_gains_it_nothing_and_it_cannot_tell() {
        let lanes = |invocations, shared_size, slot| {
            let mut b = Builder::new();
            b.built_in(slot, 0);
            let mut shader = Shader::new(Stage::Compute, b.finish());
            (shader.workgroup_size, shader.shared_size) = (Some([invocations, 1, 1]), shared_size);
            best_wave_size(&shader, Chip::Navi21).lanes()
        };
        let unaware = [(20, 0), (96, 0), (128, 8192), (64, 0), (224, 0), (128, 4096)];
        let chosen =
            unaware.map(|(invocations, bytes)| lanes(invocations, bytes, Slot::WorkgroupId));
        assert_eq!(chosen, [32, 32, 32, 64, 64, 64]);
        assert_eq!(
            [Slot::SubgroupSize, Slot::SubgroupId].map(|slot| lanes(96, 8192, slot)),
            [64; 2]
        );
    }
}
