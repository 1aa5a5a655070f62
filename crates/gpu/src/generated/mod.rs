//! Commands that the GPU makes for itself, from an array of *sequences* in the application's memory. A
//! sequence changes some bindings and then draws, dispatches or launches rays.
//!
//! The host writes the packets of one sequence as a [`template`], in which a dword is a constant or a
//! recipe. One [`shader`] then makes every dword of every sequence, each in an invocation of its own, and
//! the stream calls the result. A draw is an indirect packet that points into the sequence, so the
//! firmware reads its arguments as it does for any other.

mod area;
mod set;
pub(crate) mod shader;
mod template;

use area::Area;
pub use area::GENERATED_ALIGNMENT;
pub use set::ExecutionSet;
use shader::Arguments;
use template::Template;

use crate::bindings::Inputs;
use crate::meta::Key;
use crate::{BindPoint, Family, Flush, RayProgram, Recorder};

/// What ends each sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// If it `is_list`, the sequence has the address, the stride and the number of several draws.
    Draw {
        indexed: bool,
        is_list: bool,
    },
    Meshes {
        is_list: bool,
    },
    Dispatch,
    /// The sequence has the shader tables, and then how many rays there are along each axis.
    Rays,
}

/// Where a dword of push constants comes from.
#[derive(Clone, Copy, Debug)]
pub enum Pushed {
    At(u32),
    SequenceIndex,
}

/// What a sequence has, each at an offset in bytes.
#[derive(Clone, Debug)]
pub struct SequenceLayout {
    pub stride: u32,
    /// The index of a program in an [`ExecutionSet`].
    pub program: Option<u32>,
    /// By the number of the dword.
    pub push_constants: Vec<(u32, Pushed)>,
    /// How many dwords of push constants a shader may read.
    pub push_dwords: u32,
    /// By binding: an address, a size and a stride.
    pub vertex_buffers: Vec<(u32, u32)>,
    /// An address, a size, and a `VkIndexType` or a `DXGI_FORMAT`.
    pub index_buffer: Option<u32>,
    pub action: (Action, u32),
}

/// Some sequences, and the memory for their commands.
#[derive(Clone, Copy)]
pub struct Sequences<'a> {
    pub layout: &'a SequenceLayout,
    pub set: Option<&'a ExecutionSet>,
    pub address: u64,
    pub count: u32,
    /// The address of a dword that may lower the count.
    pub count_address: Option<u64>,
    /// The most draws in one list.
    pub max_draws: u32,
    /// In the 32-bit window, with [`SequenceLayout::bytes_for`] them.
    pub memory: u64,
}

/// All that making the commands needs of a recorder's state.
pub struct Templates {
    /// For the recorder's ring, and for the follower if there is a task shader.
    rings: [Option<Template>; 2],
}

impl SequenceLayout {
    pub fn point(&self) -> BindPoint {
        match self.action.0 {
            Action::Dispatch => BindPoint::Compute,
            Action::Rays => BindPoint::Rays,
            _ => BindPoint::Graphics,
        }
    }
}

impl Sequences<'_> {
    /// Whether their commands can be made before the stream that runs them is known. Those of an
    /// execution set hold the addresses of that stream's descriptor sets.
    pub fn can_be_made_early(&self) -> bool {
        self.set.is_none()
    }

    fn is_empty(&self) -> bool {
        let is_list = matches!(
            self.layout.action.0,
            Action::Draw { is_list: true, .. } | Action::Meshes { is_list: true }
        );
        self.count == 0 || is_list && self.max_draws == 0
    }
}

impl Recorder {
    /// For sequences that will run with the state that this recorder has now.
    pub fn templates(&self, sequences: &Sequences) -> Templates {
        if sequences.set.is_some() {
            return Templates { rings: [Some(self.table_for_set(sequences)), None] };
        }
        if sequences.layout.action.0 == Action::Rays {
            return Templates { rings: [Some(self.ray_template(sequences.layout)), None] };
        }
        let program = self.bindings[sequences.layout.point() as usize].program.as_deref();
        let program = program.expect("generated commands need a pipeline");
        let tasks = program.task.as_deref().map(|task| self.task_template(sequences, task));
        Templates { rings: [Some(self.template(sequences, program)), tasks] }
    }

    /// Writes the commands of the sequences. Whoever runs them waits for that as for any dispatch.
    pub fn generate(&mut self, sequences: &Sequences, templates: &Templates) {
        if sequences.is_empty() {
            return;
        }
        // A barrier for indirect arguments does nothing for shaders.
        self.flush(Flush::INVALIDATE_SHADER_READS);
        self.with_meta_program(Key::Generate, |recorder| {
            let data_dwords = templates.rings[0].as_ref().map_or(0, Template::data_dwords);
            for (ring, template) in templates.rings.iter().enumerate() {
                let Some(template) = template else { continue };
                let area = Area::of(sequences, ring);
                let recipes = recorder.upload(bytemuck::cast_slice(&template.recipes())) as u32;
                let arguments = match sequences.set {
                    Some(set) => set.arguments(recorder.family, sequences, area, recipes),
                    None => Arguments {
                        recipes,
                        data_dwords: template.data_dwords(),
                        ..Arguments::new(sequences, area, template.command_dwords(), data_dwords)
                    },
                };
                recorder.push_constants(0, bytemuck::bytes_of(&arguments));
                recorder.dispatch_threads(arguments.invocations());
            }
        });
    }

    /// Runs the commands that were generated for the sequences, or that `templates` now generate. Rays
    /// need their program and the size of their stack.
    pub fn run_generated(
        &mut self,
        sequences: &Sequences,
        templates: Option<&Templates>,
        rays: Option<(&RayProgram, u32)>,
    ) {
        if sequences.is_empty() {
            return;
        }
        if let Some(templates) = templates {
            self.generate(sequences, templates);
            self.flush(Flush::WAIT_COMPUTE);
        }
        // The prefetch parser reads the packets, and shaders the data beside them.
        self.flush(Flush::SYNC_PREFETCH | Flush::INVALIDATE_SHADER_READS);
        let (layout, point) = (sequences.layout, sequences.layout.point());
        match layout.action.0 {
            Action::Dispatch => self.with_compute_program(|recorder, _| {
                // The set may yet be given a program that does.
                recorder.stream.uses_scratch |= sequences.set.is_some();
                recorder.call(sequences, 0, recorder.family);
            }),
            Action::Rays => {
                let (program, stack_bytes) = rays.expect("tracing rays needs a pipeline");
                self.prepare_generated_rays(program, stack_bytes);
                self.call(sequences, 0, self.family);
            }
            Action::Draw { indexed, .. } => {
                if layout.index_buffer.is_some() {
                    self.state.set_restart_index(None);
                }
                self.with_graphics_program(indexed, |recorder, program| {
                    if indexed && layout.index_buffer.is_none() {
                        recorder.emit_index_buffer();
                    }
                    // Vulkan forbids multiview here, but RADV allows it, and vkd3d-proton relies on that.
                    recorder.for_each_view(program, |it| it.call(sequences, 0, Family::Graphics));
                })
            }
            Action::Meshes { .. } => self.with_mesh_program(|recorder, program| {
                if let Some(task) = &program.task {
                    recorder.on_follower(|follower| {
                        follower.for_each_view(task, |it| it.call(sequences, 1, Family::Compute));
                    });
                }
                recorder.for_each_view(program, |it| it.call(sequences, 0, Family::Graphics));
            }),
        }
        self.bindings[point as usize].dirty = Inputs::all();
        self.emitted.forget_draw_parameters();
    }

    fn call(&mut self, sequences: &Sequences, ring: usize, family: Family) {
        let call = Area::of(sequences, ring).call(self.condition.address);
        self.stream.call(call, family);
    }
}
