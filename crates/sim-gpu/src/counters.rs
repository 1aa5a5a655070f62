//! What the GPU counts: for queries, and for `SCORIA_SIM=stats`.

use std::fmt;
use std::ops::AddAssign;

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Counts of work done.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Stats {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl AddAssign for Stats {
            fn add_assign(&mut self, other: Stats) {
                $(self.$name += other.$name;)*
            }
        }

        impl fmt::Display for Stats {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                $(writeln!(f, "{:>14} {}", self.$name, stringify!($name).replace('_', " "))?;)*
                Ok(())
            }
        }
    };
}

counters! {
    jobs,
    packets,
    draws,
    dispatches,
    waves,
    instructions,
    /// One for each cache that a packet flushes or invalidates.
    cache_flushes,
    /// Packets that hold the command processor until earlier work has ended.
    pipeline_stalls,
    input_vertices,
    input_primitives,
    vertex_invocations,
    patches,
    domain_invocations,
    geometry_invocations,
    geometry_primitives,
    /// Primitives that reached the clipper.
    clipper_invocations,
    /// Primitives that left the clipper.
    clipper_primitives,
    pixel_invocations,
    /// Samples that passed the depth and stencil tests.
    passed_samples,
    compute_invocations,
    mesh_invocations,
    mesh_primitives,
}

impl Stats {
    /// The counters in the order in which `SAMPLE_PIPELINESTAT` writes them. The last three, which
    /// only some chips write, count mesh and task shaders. A compute ring counts the latter as its own.
    pub(crate) fn pipeline_statistics(&self) -> [u64; 14] {
        [
            self.pixel_invocations,
            self.clipper_primitives,
            self.clipper_invocations,
            self.vertex_invocations,
            self.geometry_invocations,
            self.geometry_primitives,
            self.input_primitives,
            self.input_vertices,
            self.patches,
            self.domain_invocations,
            self.compute_invocations,
            self.mesh_invocations,
            self.mesh_primitives,
            0,
        ]
    }
}
