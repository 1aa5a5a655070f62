//! `VK_KHR_pipeline_executable_properties`. An executable is the program of one hardware stage.

use ash::vk;
use scoria_pipeline::{Binary, Stage};
use scoria_runtime::{Capacity, Enumeration, In, c_string, entry_points, write_blob};

use super::Pipeline;
use super::key::STAGES;
use crate::device::Device;

impl Pipeline {
    /// A pixel shader that the driver added, for a pipeline with no fragment stage, is left out.
    fn executables(&self) -> impl Iterator<Item = &Binary> {
        let binaries = self.shaders.pieces.iter().flat_map(|piece| &piece.pipeline.shaders);
        binaries.filter(|shader| !shader.api_stages.is_empty())
    }
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Vertex => "Vertex",
        Stage::TessControl => "Tessellation Control",
        Stage::TessEval => "Tessellation Evaluation",
        Stage::Geometry => "Geometry",
        Stage::Task => "Task",
        Stage::Mesh => "Mesh",
        Stage::Fragment => "Fragment",
        Stage::Compute => "Compute",
        Stage::RayGeneration => "Ray Generation",
        Stage::Intersection => "Intersection",
        Stage::AnyHit => "Any-Hit",
        Stage::ClosestHit => "Closest-Hit",
        Stage::Miss => "Miss",
        Stage::Callable => "Callable",
    }
}

fn get_properties(
    _: &Device,
    info: &In<vk::PipelineInfoKHR>,
    _: Capacity,
    out: Enumeration<vk::PipelineExecutablePropertiesKHR>,
) -> vk::Result {
    let pipeline: &Pipeline = info.object(|info| &info.pipeline);
    out.fill_with(pipeline.executables(), |out, shader| {
        let stages = STAGES.iter().filter(|(stage, _)| shader.api_stages.contains(stage));
        let names: Vec<_> = stages.clone().map(|&(stage, _)| stage_name(stage)).collect();
        let name =
            format!("{} Shader{}", names.join(" + "), if names.len() > 1 { "s" } else { "" });
        out.stages = stages.fold(Default::default(), |all, &(_, bit)| all | bit);
        out.description = c_string(format!("{name}, in the hardware's {:?} stage", shader.stage));
        out.name = c_string(name);
        out.subgroup_size = shader.wave_size;
    })
}

fn with_executable<R>(
    info: &In<vk::PipelineExecutableInfoKHR>,
    answer: impl FnOnce(&Binary) -> R,
) -> R {
    let pipeline: &Pipeline = info.object(|info| &info.pipeline);
    answer(
        pipeline
            .executables()
            .nth(info.executable_index as usize)
            .expect("the index of an executable"),
    )
}

fn get_statistics(
    _: &Device,
    info: &In<vk::PipelineExecutableInfoKHR>,
    _: Capacity,
    out: Enumeration<vk::PipelineExecutableStatisticKHR>,
) -> vk::Result {
    with_executable(info, |shader| {
        out.fill_with(shader.statistics.iter(), |out, statistic| {
            out.name = c_string(statistic.name);
            out.description = c_string(statistic.description);
            out.format = vk::PipelineExecutableStatisticFormatKHR::UINT64;
            out.value.u64 = statistic.value;
        })
    })
}

fn get_representations(
    _: &Device,
    info: &In<vk::PipelineExecutableInfoKHR>,
    _: Capacity,
    out: Enumeration<vk::PipelineExecutableInternalRepresentationKHR>,
) -> vk::Result {
    with_executable(info, |shader| {
        let texts = [
            ("IR", "The IR that entered the back end", &shader.ir),
            ("Assembly", "The machine code, in LLVM's syntax", &shader.disassembly),
        ];
        let captured =
            texts.into_iter().filter_map(|(name, about, text)| Some((name, about, text.as_ref()?)));
        let mut all_fit = true;
        let result = out.fill_with(captured, |out, (name, description, text)| {
            let out = &mut **out;
            (out.name, out.description, out.is_text) =
                (c_string(name), c_string(description), vk::TRUE);
            // SAFETY: `pData` is null or has room for `dataSize` bytes.
            let written = unsafe {
                write_blob(format!("{text}\0").as_bytes(), &mut out.data_size, out.p_data)
            };
            all_fit &= written == vk::Result::SUCCESS;
        });
        if all_fit { result } else { vk::Result::INCOMPLETE }
    })
}

entry_points! {
    extension("VK_KHR_pipeline_executable_properties") {
        PFN_vkGetPipelineExecutablePropertiesKHR => get_properties,
        PFN_vkGetPipelineExecutableStatisticsKHR => get_statistics,
        PFN_vkGetPipelineExecutableInternalRepresentationsKHR => get_representations,
    }
}
