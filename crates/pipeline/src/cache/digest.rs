//! The names under which compiled pipelines are kept.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use scoria_hw::chip::Card;

/// Names this build of the compiler: see `build.rs`. It stays one string in the library's file.
pub fn build_id() -> &'static str {
    std::hint::black_box(env!("SCORIA_BUILD"))
}

/// A BLAKE3 hash, long enough to stand for what it was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The name of what `key` compiles to, on this card and with this build.
    pub fn of(card: Card, key: &impl Hash) -> Digest {
        let mut bytes = Bytes(Vec::with_capacity(1024));
        (build_id(), card, key).hash(&mut bytes);
        Digest(blake3::hash(&bytes.0).into())
    }
}

/// Collects what a derived `Hash` writes. That has every length and variant in it, so unequal keys
/// give unequal bytes.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("`Hash` only writes")
    }
}

/// SPIR-V, which a key knows by a hash of its words.
#[derive(Clone, Debug)]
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
