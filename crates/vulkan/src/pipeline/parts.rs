//! Every prolog, epilog and traversal that a device has compiled.

use std::sync::Arc;

use scoria_binary::Part;
use scoria_gpu::LoadedPart;
use scoria_host::Memo;
use scoria_pipeline::{EpilogKey, PrologKey};

use crate::device::DeviceState;
use crate::error::Result;

#[derive(Default)]
pub struct Parts {
    prologs: Memo<PrologKey, LoadedPart>,
    epilogs: Memo<EpilogKey, LoadedPart>,
    pub(super) rays: super::rays::Routines,
}

impl DeviceState {
    pub(super) fn prolog(&self, key: PrologKey) -> Result<Arc<LoadedPart>> {
        self.parts.prologs.get(key, |key| self.load_part(self.compiler.compile_prolog(key)))
    }

    pub(super) fn epilog(&self, key: EpilogKey) -> Result<Arc<LoadedPart>> {
        self.parts.epilogs.get(key, |key| self.load_part(self.compiler.compile_epilog(key)))
    }

    fn load_part(
        &self,
        part: std::result::Result<Part, scoria_pipeline::Error>,
    ) -> Result<Arc<LoadedPart>> {
        let part = part.map_err(|error| self.compile_error(error))?;
        Ok(Arc::new(LoadedPart::new(&self.gpu, part)?))
    }
}
