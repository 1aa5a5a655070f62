//! A table of objects by handle.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Hands out the lowest free handle from 1, as Linux does, so a stale handle misbehaves alike.
pub(crate) struct Handles<T> {
    slots: Vec<Option<T>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Handles { slots: Vec::new(), free: BinaryHeap::new() }
    }
}

impl<T> Handles<T> {
    pub fn insert(&mut self, object: T) -> u32 {
        let index = self.free.pop().map_or(self.slots.len(), |Reverse(index)| index);
        if index == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[index] = Some(object);
        index as u32 + 1
    }

    pub fn get(&self, handle: u32) -> Option<&T> {
        self.slots.get(Self::index(handle))?.as_ref()
    }

    pub fn get_mut(&mut self, handle: u32) -> Option<&mut T> {
        self.slots.get_mut(Self::index(handle))?.as_mut()
    }

    pub fn remove(&mut self, handle: u32) -> Option<T> {
        let object = self.slots.get_mut(Self::index(handle))?.take()?;
        self.free.push(Reverse(Self::index(handle)));
        Some(object)
    }

    fn index(handle: u32) -> usize {
        (handle as usize).wrapping_sub(1)
    }
}
