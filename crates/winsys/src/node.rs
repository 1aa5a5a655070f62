//! Finding AMD's render nodes.

use std::fs;
use std::path::PathBuf;

use scoria_uapi::{Kernel, Linux, drm};

use crate::OpenError;

const AMD_VENDOR_ID: &str = "0x1002";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RenderNode {
    pub minor: u32,
    pub path: PathBuf,
}

/// A card's place on the PCI bus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

impl RenderNode {
    /// Each open has its own GPU address space and its own handles.
    pub fn open(&self) -> Result<Box<dyn Kernel>, OpenError> {
        Ok(Box::new(Linux(fs::File::options().read(true).write(true).open(&self.path)?)))
    }

    /// A file about the card. A sandbox may hide these.
    fn sysfs(&self, name: &str) -> String {
        format!("/sys/dev/char/{}:{}/device/{name}", drm::DEVICE_MAJOR, self.minor)
    }

    /// Asks sysfs, since opening a node wakes a sleeping card.
    fn is_another_vendors(&self) -> bool {
        fs::read_to_string(self.sysfs("vendor")).is_ok_and(|vendor| vendor.trim() != AMD_VENDOR_ID)
    }

    pub fn pci_address(&self) -> Option<PciAddress> {
        let facts = fs::read_to_string(self.sysfs("uevent")).ok()?;
        let slot = facts.lines().find_map(|line| line.strip_prefix("PCI_SLOT_NAME="))?;
        let mut numbers = slot.split([':', '.']).map(|hex| u32::from_str_radix(hex, 16).ok());
        let mut next = || numbers.next().flatten();
        Some(PciAddress { domain: next()?, bus: next()?, device: next()?, function: next()? })
    }

    /// The minor number of the same card's node for display.
    pub fn primary_minor(&self) -> Option<u32> {
        let mut nodes = fs::read_dir(self.sysfs("drm")).ok()?.flatten();
        nodes.find_map(|node| node.file_name().to_str()?.strip_prefix("card")?.parse().ok())
    }
}

/// The render nodes that may be AMD's, in order.
pub fn render_nodes() -> Vec<RenderNode> {
    let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let mut nodes: Vec<RenderNode> = entries
        .filter_map(|entry| {
            let minor = entry.file_name().to_str()?.strip_prefix("renderD")?.parse().ok()?;
            Some(RenderNode { minor, path: entry.path() })
        })
        .filter(|node| !node.is_another_vendors())
        .collect();
    nodes.sort();
    nodes
}
