//! Keeping System V segments for as long as their descriptors are open.
//!
//! A file lives while any descriptor of it does, but a segment only while some process has it
//! mapped. So a node holds on to each that it has shared until the last descriptor is gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Board;
use crate::File;

/// By identity.
#[derive(Default)]
pub(crate) struct Lingering(Mutex<BTreeMap<u64, Arc<Board>>>);

impl Lingering {
    pub fn sweep(&self) {
        self.0.lock().retain(|_, board| Arc::strong_count(board) > 1 || board.has_descriptors());
    }
}

impl Drop for Lingering {
    /// With the node gone nothing would notice the last descriptor closing, so these stay mapped.
    fn drop(&mut self) {
        let wanted = self.0.get_mut().values().filter(|board| board.has_descriptors());
        wanted.for_each(|board| std::mem::forget(board.storage.clone()));
    }
}

impl File {
    /// Call for each object that is exported or imported.
    pub(super) fn start_sharing(&self, board: &Arc<Board>) {
        self.device.doorbell.start_polling();
        if board.storage.segment().is_some() {
            self.lingering.sweep();
            self.lingering.0.lock().entry(board.identity).or_insert_with(|| board.clone());
        }
    }
}
