//! What can be measured, and the part of making a pipeline that each measure times.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::pipeline::{Built, Creation, Recipe};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Measure {
    /// Creating the modules and the pipeline, with caches off
    Compile,
    /// Linking a graphics pipeline from its four libraries, with no optimisation
    Link,
    /// That link, then binding the pipeline and recording its first draw
    LinkAndDraw,
    /// Creating the modules and the pipeline, with a pipeline cache that has it
    Cached,
    /// Recording commands; it needs no corpus
    Record,
    /// Creating an instance and a device; it needs no corpus
    Start,
    /// Copying 16 MiB to and from images on the host; it needs no corpus, and a peer such as --new-radv
    HostCopy,
    /// Nothing: two builds of Scoria must make the same machine code, packets and descriptors
    Same,
    /// Two OpenCL drivers' starting, building and enqueueing, on what `tools/programs opencl` built
    Opencl,
    /// Compiling those programs to DXIL, beside compiling them for the chip
    Dxil,
}

/// The process's, in all threads.
pub fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into())
}

impl<'a> Recipe<'a> {
    pub fn time(&self, measure: Measure) -> Result<Duration> {
        let create = self.prepare(measure)?;
        let start = cpu_time()?;
        let _built = create()?;
        Ok(cpu_time()? - start)
    }

    /// Does what is not timed, and gives what is.
    fn prepare(&self, measure: Measure) -> Result<impl FnOnce() -> Result<Built<'a>>> {
        let mut request = Creation::default();
        let mut libraries = Vec::new();
        match measure {
            Measure::Cached => {
                request.cache = self.cache;
                self.build(request)?;
            }
            Measure::Link | Measure::LinkAndDraw => libraries = self.libraries()?,
            _ => {}
        }
        let commands = (measure == Measure::LinkAndDraw)
            .then(|| self.device.begin_in(self.render_pass))
            .transpose()?;
        Ok(move || {
            let built =
                if libraries.is_empty() { self.build(request) } else { self.link(&libraries) }?;
            if let Some(commands) = commands {
                self.record(commands, built.pipeline);
            }
            Ok(built)
        })
    }

    /// The four parts of a graphics pipeline.
    pub fn libraries(&self) -> Result<Vec<vk::Pipeline>> {
        ensure!(self.device.has_libraries, "the driver has no pipeline libraries");
        let flags = vk::PipelineCreateFlags::LIBRARY_KHR;
        let library =
            |part| Ok(self.build(Creation { flags, part, ..Creation::default() })?.pipeline);
        (0..4).map(|bit| library(Parts::from_raw(1 << bit))).collect()
    }

    /// Binds a pipeline of this recipe, and draws or dispatches.
    pub fn record(&self, commands: vk::CommandBuffer, pipeline: vk::Pipeline) {
        let api = &self.device.api;
        // SAFETY: the command buffer was begun in the pipeline's render pass, and is never submitted.
        unsafe {
            if self.render_pass == vk::RenderPass::null() {
                api.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
                api.cmd_dispatch(commands, 3, 2, 1);
            } else {
                api.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
                api.cmd_draw(commands, 3, 1, 0, 0);
            }
        }
    }

    /// The whole-number statistics of each executable.
    pub fn statistics(&self, measure: Measure) -> Result<Vec<BTreeMap<String, u64>>> {
        // A linked pipeline's statistics would leave out whatever a driver keeps in separate parts.
        let Some(api) = self.device.executables.as_ref().filter(|_| measure == Measure::Compile)
        else {
            return Ok(Vec::new());
        };
        let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        let built = self.build(Creation { flags, ..Creation::default() })?;
        // SAFETY: the pipeline is alive, was made to capture statistics, and has `count` executables.
        // A value is read as the member that its format names.
        unsafe {
            let count = api
                .get_pipeline_executable_properties(
                    &vk::PipelineInfoKHR::default().pipeline(built.pipeline),
                )?
                .len();
            let executable = |index| {
                let info = vk::PipelineExecutableInfoKHR::default()
                    .pipeline(built.pipeline)
                    .executable_index(index);
                let mut values = BTreeMap::new();
                for statistic in api.get_pipeline_executable_statistics(&info)? {
                    if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                        values.insert(
                            statistic.name_as_c_str()?.to_string_lossy().into_owned(),
                            statistic.value.u64,
                        );
                    }
                }
                Ok(values)
            };
            (0..count as u32).map(executable).collect()
        }
    }
}
