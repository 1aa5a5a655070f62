//! The page table of one GPU address space.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::{Fault, FaultKind, Pages, translated_bits};

/// What the GPU wants to do at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Stores and atomics.
    Write,
    /// Instruction fetch.
    Execute,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Access::Read => "read",
            Access::Write => "write",
            Access::Execute => "instruction fetch",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permissions {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl Permissions {
    pub const ALL: Permissions = Permissions { read: true, write: true, execute: true };

    #[inline]
    pub fn allow(self, access: Access) -> bool {
        match access {
            Access::Read => self.read,
            Access::Write => self.write,
            Access::Execute => self.execute,
        }
    }
}

/// `size` bytes of a buffer, from `offset`, seen at `va`.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub va: u64,
    pub size: u64,
    pub pages: Arc<Pages>,
    pub offset: u64,
    pub permissions: Permissions,
}

impl Mapping {
    fn end(&self) -> u64 {
        self.va + self.size
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {}-byte buffer at {:#x}", self.size, self.va)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapError {
    /// The range is empty, or runs past its buffer or the address space.
    OutOfRange,
    /// Part of the range is mapped already.
    Overlap,
}

#[derive(Debug, Default)]
pub struct AddressSpace {
    by_start: RwLock<BTreeMap<u64, Mapping>>,
}

impl AddressSpace {
    pub fn map(&self, mut mapping: Mapping) -> Result<(), MapError> {
        mapping.va = translated_bits(mapping.va);
        let room = mapping.pages.size().saturating_sub(mapping.offset);
        if mapping.size == 0 || mapping.size > room || mapping.end() > 1 << 48 {
            return Err(MapError::OutOfRange);
        }
        let mut table = self.by_start.write();
        if table.range(..mapping.end()).next_back().is_some_and(|(_, m)| m.end() > mapping.va) {
            return Err(MapError::Overlap);
        }
        table.insert(mapping.va, mapping);
        Ok(())
    }

    /// Removes the mapping of `pages` that starts at `va`, and says whether there was one.
    pub fn unmap(&self, va: u64, pages: &Arc<Pages>) -> bool {
        let va = translated_bits(va);
        let mut table = self.by_start.write();
        table.get(&va).is_some_and(|m| Arc::ptr_eq(&m.pages, pages)) && table.remove(&va).is_some()
    }

    /// Walks the table. A fault names the buffer that the address falls in, or the one before it.
    pub(crate) fn translate(&self, va: u64, access: Access) -> Result<Mapping, Fault> {
        let table = self.by_start.read();
        let reason = match table.range(..=va).next_back() {
            Some((_, m)) if va >= m.end() => format!("not mapped, {} bytes past {m}", va - m.end()),
            Some((_, m)) if m.permissions.allow(access) => return Ok(m.clone()),
            Some((_, m)) => format!("not permitted in {m}"),
            None => "not mapped".to_owned(),
        };
        Err(Fault::new(FaultKind::Page { va, access }, format!("{access} at {va:#x}: {reason}")))
    }
}
