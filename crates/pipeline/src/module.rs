//! Shader modules, as keys hold them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// SPIR-V, which a key knows by a hash of its words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    identifier: [u8; 32],
    words: Option<Arc<[u32]>>,
}

impl Module {
    /// A module that can only be found in a cache, never compiled.
    pub fn named(identifier: [u8; 32]) -> Module {
        Module { identifier, words: None }
    }

    pub fn identifier(&self) -> [u8; 32] {
        self.identifier
    }

    pub fn words(&self) -> Option<&[u32]> {
        self.words.as_deref()
    }
}

impl<Words: Into<Arc<[u32]>>> From<Words> for Module {
    fn from(words: Words) -> Module {
        let words = words.into();
        Module { identifier: blake3::hash(bytemuck::cast_slice(&words)).into(), words: Some(words) }
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Module) -> bool {
        self.identifier == other.identifier
    }
}

impl Eq for Module {}

impl Hash for Module {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identifier.hash(hasher);
    }
}
