//! Every prolog and epilog that a device has compiled. They are small and few, so none is dropped.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use scoria_cmd::LoadedPart;
use scoria_pipeline::{EpilogKey, Part, PrologKey};

use crate::device::Device;
use crate::error::Result;

type Known<K> = RwLock<FxHashMap<K, Arc<LoadedPart>>>;

#[derive(Default)]
pub struct Parts {
    prologs: Known<PrologKey>,
    epilogs: Known<EpilogKey>,
}

impl Device {
    pub(super) fn prolog(&self, key: PrologKey) -> Result<Arc<LoadedPart>> {
        self.part(&self.parts.prologs, key, |key| Ok(self.compiler.compile_prolog(key)?))
    }

    pub(super) fn epilog(&self, key: EpilogKey) -> Result<Arc<LoadedPart>> {
        self.part(&self.parts.epilogs, key, |key| Ok(self.compiler.compile_epilog(key)?))
    }

    fn part<K: Hash + Eq>(
        &self,
        known: &Known<K>,
        key: K,
        compile: impl FnOnce(&K) -> Result<Part>,
    ) -> Result<Arc<LoadedPart>> {
        if let Some(found) = known.read().get(&key) {
            return Ok(found.clone());
        }
        let loaded = Arc::new(LoadedPart::new(&self.gpu, compile(&key)?)?);
        // If another thread was first, its part is the one that stays in memory.
        Ok(known.write().entry(key).or_insert(loaded).clone())
    }
}
