//! An access in Vulkan's words: its pipeline stage and its access flag.

use scoria_hw::pm4::{Purpose, SiteMemory, SiteStage};
use scoria_sim_events::{Caches, Packet, Unit, Verb};

use crate::actor::Actor;

pub struct Scope {
    /// Such as "a compute shader".
    pub maker: &'static str,
    /// Without `VK_PIPELINE_STAGE_2_` and `VK_ACCESS_2_`, and without `_BIT`.
    stages: &'static [&'static str],
    accesses: &'static [&'static str],
}

fn flags(prefix: &str, names: &[&str]) -> String {
    let flag = |name: &&str| match name.rsplit_once('_') {
        Some((name, author @ ("EXT" | "KHR"))) => format!("{prefix}{name}_BIT_{author}"),
        _ => format!("{prefix}{name}_BIT"),
    };
    names.iter().map(flag).collect::<Vec<_>>().join(" | ")
}

impl Scope {
    pub fn stage_mask(&self) -> String {
        flags("VK_PIPELINE_STAGE_2_", self.stages)
    }

    pub fn access_mask(&self) -> String {
        flags("VK_ACCESS_2_", self.accesses)
    }

    pub fn of(actor: &Actor) -> Scope {
        let (source, purpose) = (actor.source, actor.operation.purpose);
        let by_verb = |both: &'static [&'static str; 2]| match source.verb {
            Verb::Read => &both[..1],
            Verb::Write => &both[1..],
            Verb::Atomic => both,
        };
        let transfer = by_verb(&["TRANSFER_READ", "TRANSFER_WRITE"]);
        let (maker, stages, accesses): (_, &[_], _) = match (purpose, source.unit) {
            (Purpose::Transition, _) => (
                "a layout transition",
                &["ALL_COMMANDS"],
                by_verb(&["MEMORY_READ", "MEMORY_WRITE"]),
            ),
            (Purpose::Transfer, _) => ("a transfer", &["ALL_TRANSFER"], transfer),
            (_, Unit::ShadingRate) => (
                "the rasteriser",
                &["FRAGMENT_SHADING_RATE_ATTACHMENT_KHR"],
                &["FRAGMENT_SHADING_RATE_ATTACHMENT_READ_KHR"],
            ),
            (_, Unit::Depth) => (
                "the depth and stencil tests",
                &["EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS"],
                by_verb(&["DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"]),
            ),
            (Purpose::Attachment, _) | (_, Unit::Color) => (
                if source.unit == Unit::Color { "the colour output" } else { "a render pass" },
                &["COLOR_ATTACHMENT_OUTPUT"],
                by_verb(&["COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_WRITE"]),
            ),
            (_, Unit::Dma | Unit::MicroEngine) => ("a transfer", &["ALL_TRANSFER"], transfer),
            (_, Unit::Counter | Unit::Release) => {
                ("a query or an event", &["ALL_COMMANDS"], transfer)
            }
            (_, Unit::Prefetcher) => return Scope::of_prefetcher(actor),
            (_, Unit::Compute | Unit::Geometry | Unit::Pixel) => return Scope::of_shader(actor),
        };
        Scope { maker, stages, accesses }
    }

    fn of_prefetcher(actor: &Actor) -> Scope {
        let packet = match actor.operation.packet.get() {
            Some(Packet::Pm4(opcode, _)) => format!("{opcode:?}"),
            _ => String::new(),
        };
        let has_indices = packet.starts_with("DRAW_INDEX");
        let (maker, stages, accesses): (_, &[_], &[_]) =
            match (has_indices, packet.contains("INDIRECT")) {
                (true, false) => ("index fetch", &["INDEX_INPUT"], &["INDEX_READ"]),
                (true, true) => (
                    "the fetch of indices or arguments",
                    &["DRAW_INDIRECT", "INDEX_INPUT"],
                    &["INDIRECT_COMMAND_READ", "INDEX_READ"],
                ),
                _ => (
                    "the fetch of a command's arguments",
                    &["DRAW_INDIRECT"],
                    &["INDIRECT_COMMAND_READ"],
                ),
            };
        Scope { maker, stages, accesses }
    }

    fn of_shader(actor: &Actor) -> Scope {
        use SiteStage::*;
        const RAYS: &[&str] = &["RAY_TRACING_SHADER_KHR"];
        let (source, site) = (actor.source, actor.site.as_deref());
        let (maker, stages): (_, &[_]) = match (site.map(|site| site.stage), source.unit) {
            _ if source.caches == Caches::GLI => ("instruction fetch", &["ALL_COMMANDS"]),
            (Some(Kernel), _) => ("a kernel", &["COMPUTE_SHADER"]),
            (Some(Vertex), _) => ("a vertex shader", &["VERTEX_SHADER"]),
            (Some(TessellationControl), _) => {
                ("a tessellation control shader", &["TESSELLATION_CONTROL_SHADER"])
            }
            (Some(TessellationEvaluation), _) => {
                ("a tessellation evaluation shader", &["TESSELLATION_EVALUATION_SHADER"])
            }
            (Some(Geometry), _) => ("a geometry shader", &["GEOMETRY_SHADER"]),
            (Some(Task), _) => ("a task shader", &["TASK_SHADER_EXT"]),
            (Some(Mesh), _) => ("a mesh shader", &["MESH_SHADER_EXT"]),
            (Some(RayGeneration), _) => ("a ray generation shader", RAYS),
            (Some(Intersection), _) => ("an intersection shader", RAYS),
            (Some(AnyHit), _) => ("an any-hit shader", RAYS),
            (Some(ClosestHit), _) => ("a closest-hit shader", RAYS),
            (Some(Miss), _) => ("a miss shader", RAYS),
            (Some(Callable), _) => ("a callable shader", RAYS),
            (_, Unit::Compute) => ("a compute shader", &["COMPUTE_SHADER"]),
            (_, Unit::Pixel) => ("a fragment shader", &["FRAGMENT_SHADER"]),
            _ => (
                "a vertex, tessellation or geometry shader",
                &["VERTEX_INPUT", "PRE_RASTERIZATION_SHADERS"],
            ),
        };
        let accesses: &[_] = match (source.verb, site.map(|site| site.memory)) {
            (Verb::Write, _) => &["SHADER_STORAGE_WRITE"],
            (Verb::Atomic, _) => &["SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE"],
            (_, Some(SiteMemory::Uniform)) => &["UNIFORM_READ"],
            (_, Some(SiteMemory::Storage)) => &["SHADER_STORAGE_READ"],
            (_, Some(SiteMemory::Sampled)) => &["SHADER_SAMPLED_READ"],
            (_, Some(SiteMemory::InputAttachment)) => &["INPUT_ATTACHMENT_READ"],
            (_, Some(SiteMemory::VertexAttribute)) => {
                let (stages, accesses) = (&["VERTEX_ATTRIBUTE_INPUT"], &["VERTEX_ATTRIBUTE_READ"]);
                return Scope { maker: "vertex input", stages, accesses };
            }
            _ => &["MEMORY_READ"],
        };
        Scope { maker, stages, accesses }
    }
}
