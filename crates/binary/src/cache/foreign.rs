//! The stored form of a type in a pipeline whose crate knows nothing of storage.

use serde::{Deserialize, Deserializer, Serializer};

/// Stages are always in the order that they run, so a set of bits holds them.
pub(crate) mod stages {
    use super::*;
    use crate::Stage;

    pub fn serialize<S: Serializer>(stages: &[Stage], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u16(stages.iter().fold(0, |bits, &stage| bits | 1 << stage as u8))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Stage>, D::Error> {
        let bits = u16::deserialize(from)?;
        Ok(Stage::ALL.iter().copied().filter(|&stage| bits >> stage as u8 & 1 != 0).collect())
    }
}
