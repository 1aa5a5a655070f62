//! The names that markers have given to ranges of addresses, for reports.

use std::collections::BTreeMap;

use scoria_sim_mem::{Fault, translated_bits};

/// An address is near a range if it is at most this many bytes past its end.
const NEAR: u64 = 1 << 20;

/// By address and size.
#[derive(Default)]
pub struct Names(BTreeMap<(u64, u64), Box<str>>);

impl Names {
    pub fn set(&mut self, address: u64, size: u64, text: &str) {
        let range = (translated_bits(address), size);
        match text {
            "" => self.0.remove(&range),
            _ => self.0.insert(range, text.into()),
        };
    }

    /// Adds a line for each address of a report that lies in or near a named range.
    pub fn explain(&self, fault: Fault) -> Fault {
        let lines: Vec<_> = fault.addresses().iter().filter_map(|&va| self.describe(va)).collect();
        lines.into_iter().fold(fault, Fault::with_line)
    }

    /// The smallest range that holds `va`, or else the one that ends closest before it.
    fn describe(&self, va: u64) -> Option<String> {
        let va = translated_bits(va);
        let past = |(start, size): (u64, u64)| (va - start).checked_sub(size);
        let before = self.0.range(..=(va, u64::MAX));
        let (&range, name) = before.min_by_key(|&(&range, _)| (past(range), range.1))?;
        match past(range) {
            None if va == range.0 => Some(format!("{va:#x} is the start of {name}")),
            None => Some(format!("{va:#x} is byte {} of {name}", va - range.0)),
            Some(bytes) => (bytes <= NEAR).then(|| {
                format!("{va:#x} is {bytes} bytes past the end of {name}, which has {}", range.1)
            }),
        }
    }
}
