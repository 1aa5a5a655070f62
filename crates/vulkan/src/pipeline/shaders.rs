//! Graphics shaders that wait for some of their state, and are completed for each draw.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use scoria_gpu::state::Items;
use scoria_gpu::{BindPoint, Piece, Program};
use scoria_pipeline::{EpilogKey, PrologKey, PsEpilogKey, VsPrologKey};
use scoria_runtime::rendering::AttachmentFormats;
use smallvec::SmallVec;

use super::key;
use crate::command::CommandBuffer;
use crate::device::DeviceState;
use crate::error::Result;

/// The state that a vertex prolog is made from.
pub const PROLOG_ITEMS: Items = Items::VERTEX_ATTRIBUTES.union(Items::UNALIGNED_BINDINGS);
/// The state that a pixel epilog is made from, with the formats of the attachments.
pub const EPILOG_ITEMS: Items = Items::BLEND
    .union(Items::COLOR_WRITE_MASKS)
    .union(Items::ALPHA_TO_COVERAGE)
    .union(Items::ALPHA_TO_ONE)
    .union(Items::COLOR_LOCATIONS);

/// A whole pipeline's shaders, or a geometry half and a fragment half.
pub struct Shaders {
    pub(super) pieces: SmallVec<[Arc<Piece>; 2]>,
    /// What they have been joined into.
    programs: RwLock<FxHashMap<PartKeys, Arc<Program>>>,
}

/// The state that parts are made from. Each half of it is empty for shaders that need no such part.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct PartKeys {
    prolog: VsPrologKey,
    epilog: PsEpilogKey,
}

impl Shaders {
    pub fn new(pieces: impl IntoIterator<Item = Arc<Piece>>) -> Arc<Shaders> {
        Arc::new(Shaders { pieces: pieces.into_iter().collect(), programs: RwLock::default() })
    }

    fn ends(&self) -> [&Piece; 2] {
        [&self.pieces[0], &self.pieces[self.pieces.len() - 1]]
    }

    fn join(&self, device: &DeviceState, keys: &PartKeys) -> Result<Arc<Program>> {
        let [first, last] = self.ends();
        let prolog = PrologKey::of(&first.pipeline, &keys.prolog)
            .map(|key| device.prolog(key))
            .transpose()?;
        let epilog = EpilogKey::of(&last.pipeline, &keys.epilog)
            .map(|key| device.epilog(key))
            .transpose()?;
        let fragment = self.pieces.get(1).map(|piece| &**piece);
        let program =
            Program::join(&device.gpu.card, first, fragment, prolog.as_deref(), epilog.as_deref());
        self.programs.write().insert(keys.clone(), program.clone());
        Ok(program)
    }
}

/// A command buffer's waiting shaders, and the state that they were last completed for.
#[derive(Default)]
pub struct BoundShaders {
    shaders: Option<Arc<Shaders>>,
    keys: PartKeys,
    /// The items that `keys` is true to, unless they are dirty.
    known: Items,
    formats: AttachmentFormats,
    /// Whether the recorder has the program for these shaders and keys.
    is_joined: bool,
}

impl CommandBuffer {
    /// `None` when a complete program is bound instead.
    #[inline]
    pub fn bind_shaders(&mut self, shaders: Option<Arc<Shaders>>) {
        let bound = &mut self.shaders;
        if shaders.is_none() {
            // Draws will clear dirty bits unseen.
            bound.known = Items::empty();
        }
        (bound.shaders, bound.is_joined) = (shaders, false);
    }

    /// Binds the program for the current state. A draw goes ahead only if this says so.
    #[inline(always)]
    pub fn complete_shaders(&mut self) -> bool {
        if self.objects.can_draw() && !self.combine_objects() {
            return false;
        }
        let bound = &self.shaders;
        bound.shaders.is_none()
            || bound.is_joined
                && !self.recorder.state.dirty.intersects(PROLOG_ITEMS | EPILOG_ITEMS)
                && bound.formats == self.formats
            || self.join_shaders().map_err(|error| self.fail(error)).is_ok()
    }

    #[inline(never)]
    fn join_shaders(&mut self) -> Result {
        // A part that was refused would be compiled, and reported, again at each draw.
        self.status()?;
        let (bound, state) = (&mut self.shaders, &self.recorder.state);
        let Some(shaders) = &bound.shaders else { return Ok(()) };
        let mut known = std::mem::take(&mut bound.known) - state.dirty;
        bound.is_joined = false;
        let [first, last] = shaders.ends().map(|piece| &piece.pipeline.interface);
        if first.prolog_outputs.is_none() {
            bound.keys.prolog = VsPrologKey::default();
            known -= PROLOG_ITEMS;
        } else if !known.contains(PROLOG_ITEMS) {
            bound.keys.prolog = key::vs_prolog(&self.device, state)?;
            known |= PROLOG_ITEMS;
        }
        if last.epilog_inputs.is_none() {
            bound.keys.epilog = PsEpilogKey::default();
            known -= EPILOG_ITEMS;
        } else if !known.contains(EPILOG_ITEMS) || bound.formats != self.formats {
            bound.keys.epilog = key::ps_epilog(state, &self.formats);
            known |= EPILOG_ITEMS;
        }

        let programs = shaders.programs.read();
        if let Some(program) = programs.get(&bound.keys) {
            self.recorder.bind_program(BindPoint::Graphics, program);
        } else {
            drop(programs);
            let program = shaders.join(&self.device, &bound.keys)?;
            self.recorder.bind_program(BindPoint::Graphics, &program);
        }
        (bound.known, bound.formats, bound.is_joined) = (known, self.formats, true);
        Ok(())
    }
}
