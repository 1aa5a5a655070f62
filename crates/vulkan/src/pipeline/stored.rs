//! The bytes of a pipeline binary or of a shader object's: the name of this build and card, then one checksummed entry.

use scoria_binary::{Digest, Entry};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::device::DeviceState;

pub(super) fn write(device: &DeviceState, digest: Digest, value: &impl Serialize) -> Vec<u8> {
    [&device.physical.pipeline_cache_uuid(), Entry::new(digest, value).bytes()].concat()
}

/// `None` if the bytes are another build's or card's, or are damaged.
pub(super) fn read<T: DeserializeOwned>(device: &DeviceState, bytes: &[u8]) -> Option<(Digest, T)> {
    let Some(mut rest) = bytes.strip_prefix(&device.physical.pipeline_cache_uuid()) else {
        tracing::warn!("a binary is not from this build and card, so it is refused");
        return None;
    };
    let read = Entry::read(&mut rest).and_then(|entry| Some((entry.digest(), entry.value()?)));
    if read.is_none() {
        tracing::warn!("a binary is damaged, so it is refused");
    }
    read
}
