//! Graphics shaders that wait for some of their state, and are completed for each draw.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use scoria_cmd::{BindPoint, Program};
use scoria_pipeline::{PsEpilogKey, VsPrologKey};
use scoria_runtime::graphics_state::{GraphicsState, Items, TrackedState};
use scoria_runtime::rendering::AttachmentFormats;

use super::{Compiled, key};
use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;

/// The state that a vertex prolog is made from.
pub const PROLOG_ITEMS: Items = Items::VERTEX_ATTRIBUTES;
/// The state that a pixel epilog is made from, with the formats of the attachments.
pub const EPILOG_ITEMS: Items = Items::BLEND
    .union(Items::COLOR_WRITE_MASKS)
    .union(Items::ALPHA_TO_COVERAGE)
    .union(Items::ALPHA_TO_ONE)
    .union(Items::COLOR_LOCATIONS);

/// A whole pipeline's shaders, or a geometry half and a fragment half.
pub struct Shaders {
    pub(super) pieces: Vec<Arc<Compiled>>,
    /// What they have been joined into.
    programs: Mutex<HashMap<(VsPrologKey, PsEpilogKey), Arc<Program>>>,
}

impl Shaders {
    pub fn new(pieces: Vec<Arc<Compiled>>) -> Arc<Shaders> {
        Arc::new(Shaders { pieces, programs: Mutex::default() })
    }

    /// The program for some state, which is kept for as long as the shaders are.
    pub(super) fn program(
        &self,
        device: &Device,
        state: &GraphicsState,
        formats: &AttachmentFormats,
    ) -> Result<Arc<Program>> {
        let [first, last] =
            [0, self.pieces.len() - 1].map(|index| &self.pieces[index].pipeline.interface);
        let key = (
            first.prolog_outputs.map(|_| key::vs_prolog(state)).transpose()?.unwrap_or_default(),
            last.epilog_inputs.map(|_| key::ps_epilog(state, formats)).unwrap_or_default(),
        );
        let mut programs = self.programs.lock();
        if let Some(program) = programs.get(&key) {
            return Ok(program.clone());
        }
        let pieces: Vec<_> = self.pieces.iter().map(|piece| &piece.pipeline).collect();
        let joined = device.compiler.join(&pieces, &key.0, &key.1)?;
        let program = Program::new(&device.gpu, &joined)?;
        programs.insert(key, program.clone());
        Ok(program)
    }
}

/// A command buffer's waiting shaders, and the state that they were last completed for.
#[derive(Default)]
pub struct BoundShaders {
    shaders: Option<Arc<Shaders>>,
    state: TrackedState,
    /// `None` until the first draw.
    formats: Option<AttachmentFormats>,
}

impl CommandBuffer {
    /// `None` when a complete program is bound instead.
    pub fn bind_shaders(&mut self, shaders: Option<Arc<Shaders>>) {
        (self.shaders.shaders, self.shaders.formats) = (shaders, None);
    }

    /// Binds the program for the current state. A draw goes ahead only if this says so.
    #[inline]
    pub fn complete_shaders(&mut self) -> bool {
        if !self.combine_objects() {
            return false;
        }
        let bound = &mut self.shaders;
        let Some(shaders) = &bound.shaders else { return true };
        bound.state.dirty = Items::empty();
        bound.state.set_items(&self.recorder.state, PROLOG_ITEMS | EPILOG_ITEMS);
        if bound.formats.replace(self.formats) == Some(self.formats) && bound.state.dirty.is_empty()
        {
            return true;
        }
        match shaders.program(&self.device, &self.recorder.state, &self.formats) {
            Ok(program) => self.recorder.bind_program(BindPoint::Graphics, &program),
            Err(error) => {
                bound.formats = None;
                self.fail(error);
            }
        }
        self.shaders.formats.is_some()
    }
}
