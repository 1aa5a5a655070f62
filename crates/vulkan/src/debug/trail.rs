//! Where a recording has got to, in the application's terms.

use std::fmt::Write;

/// The names are kept in quotes.
#[derive(Default)]
pub struct Trail {
    /// The open regions, outermost first.
    pub regions: Vec<String>,
    /// The last single label.
    pub label: Option<String>,
    pub graphics_pipeline: Option<String>,
    pub compute_pipeline: Option<String>,
    pub ray_pipeline: Option<String>,
    commands: u64,
    pass_label: Option<String>,
}

/// Keeps a marker short, however deep the regions are.
const LISTED_REGIONS: usize = 8;

impl Trail {
    /// Counts `command`, and describes it unless it only sets state. `name` gives the command buffer's.
    pub fn step(&mut self, command: &str, name: impl FnOnce() -> Option<String>) -> Option<String> {
        match command {
            "vkBeginCommandBuffer" => *self = Trail::default(),
            "vkCmdBindShadersEXT" => (self.graphics_pipeline, self.compute_pipeline) = (None, None),
            _ => {}
        }
        let action = command.strip_prefix("vkCmd").filter(|_| !command.contains("DebugUtils"))?;
        self.commands += 1;
        let sets_state = ["Bind", "Push", "Set"].iter().any(|verb| action.starts_with(verb));
        (!sets_state || action.starts_with("SetEvent")).then(|| self.describe(command, name()))
    }

    /// The open regions, or else the name of the command's pipeline, if that is not what it last was.
    pub fn new_pass_label(&mut self, command: &str) -> Option<&str> {
        let label = Some(self.listed_regions().or(self.pipeline_of(command)).unwrap_or_default());
        let is_new = std::mem::replace(&mut self.pass_label, label) != self.pass_label;
        self.pass_label.as_deref().filter(|_| is_new)
    }

    fn pipeline_of(&self, command: &str) -> Option<String> {
        [
            ("vkCmdDraw", &self.graphics_pipeline),
            ("vkCmdDispatch", &self.compute_pipeline),
            ("vkCmdTraceRays", &self.ray_pipeline),
        ]
        .into_iter()
        .find_map(|(kind, name)| name.clone().filter(|_| command.starts_with(kind)))
    }

    fn listed_regions(&self) -> Option<String> {
        let regions = &self.regions[self.regions.len().saturating_sub(LISTED_REGIONS)..];
        (!regions.is_empty()).then(|| regions.join(" > "))
    }

    fn describe(&self, command: &str, name: Option<String>) -> String {
        let buffer = name.as_deref().unwrap_or("its command buffer");
        let mut text = format!("{command}, command {} of {buffer}", self.commands);
        let (pipeline, regions) = (self.pipeline_of(command), self.listed_regions());
        let parts = [("with pipeline", &pipeline), ("under", &regions), ("after", &self.label)];
        for (word, name) in parts.iter().filter_map(|(word, name)| Some((word, name.as_ref()?))) {
            let _ = write!(text, ", {word} {name}");
        }
        text
    }
}
