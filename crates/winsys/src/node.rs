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

impl RenderNode {
    /// Each open has its own GPU address space and its own handles.
    pub fn open(&self) -> Result<Box<dyn Kernel>, OpenError> {
        Ok(Box::new(Linux(fs::File::options().read(true).write(true).open(&self.path)?)))
    }

    /// Asks sysfs, since opening a node wakes a sleeping card. A sandbox may hide sysfs.
    fn is_another_vendors(&self) -> bool {
        fs::read_to_string(format!(
            "/sys/dev/char/{}:{}/device/vendor",
            drm::DEVICE_MAJOR,
            self.minor
        ))
        .is_ok_and(|vendor| vendor.trim() != AMD_VENDOR_ID)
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
