//! The programs that a ray-tracing pipeline has besides its shaders, and the linking of them all.

use scoria_compiler::rays::{Directory, WAVE_SIZE};
pub use scoria_compiler::rays::{
    HANDLE_BYTES, Handle, RayClass, ShaderTable, ShaderTables, TraversalInfo,
};
use scoria_compiler::{CompilerOptions, Launch, Program};
use scoria_ir::Shader;

use crate::{Binary, Error, Pipeline};

pub fn compile_traversal(
    info: TraversalInfo,
    options: &CompilerOptions,
) -> Result<Pipeline, Error> {
    scoria_compiler::compile_traversal(info, options).map(routine)
}

/// It is of use only once it is [linked](link).
pub fn compile_launcher(options: &CompilerOptions) -> Result<Pipeline, Error> {
    scoria_compiler::compile_launcher(options).map(routine)
}

fn routine(program: Program) -> Pipeline {
    let mut pipeline = Pipeline::default();
    pipeline.add(program, &[Shader::default()]).api_stages.clear();
    pipeline
}

impl Binary {
    /// The stack that a function takes in each lane, in bytes.
    pub fn frame_bytes(&self) -> u32 {
        self.scratch_bytes_per_wave / WAVE_SIZE.lanes()
    }

    /// A bit for each [`RayClass`] that it traces.
    pub fn ray_classes(&self) -> u32 {
        match self.description.launch {
            Launch::Function { classes } => classes,
            _ => 0,
        }
    }
}

/// A copy of the launcher that has registers for all of the functions, and knows where the traversals are.
pub fn link<'a>(
    launcher: &Pipeline,
    functions: impl Iterator<Item = &'a Binary>,
    directory: &Directory,
) -> Pipeline {
    let mut linked = launcher.clone();
    let Binary { description, code, .. } = &mut linked.shaders[0];
    description.vgprs = functions.map(|it| it.description.vgprs).fold(description.vgprs, u32::max);
    let start = code.len() - size_of::<Directory>() / 4;
    code.truncate(start);
    code.extend(directory.traversals.into_iter().chain([directory.aliases]));
    linked
}
