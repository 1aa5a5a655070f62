//! The files that the simulated card adds to `/dev` and `/sys`.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use scoria_sim_kernel::{Options, Record};
use scoria_uapi::Errno;

use crate::interpose::Answer;

pub(crate) const MINOR: u32 = 128;
const NODE_NAME: &str = "renderD128";
const SYSFS_NODE: &str = "/sys/dev/char/226:128";
const AMD_VENDOR_ID: u16 = 0x1002;

pub(crate) enum Entry {
    RenderNode,
    Directory(&'static [&'static str]),
    Text(String),
    Link(&'static str),
}

/// This is asked in programs that never open a card, so it says nothing of a mistake.
pub(crate) fn is_strict() -> bool {
    static IS_STRICT: OnceLock<bool> = OnceLock::new();
    *IS_STRICT.get_or_init(|| Options::from_env().is_ok_and(|options| options.strict))
}

/// With a mistake in `SCORIA_SIM` there is no card, and one line that says why.
pub(crate) fn options() -> Result<Options, Errno> {
    static OPTIONS: OnceLock<Option<Options>> = OnceLock::new();
    OPTIONS
        .get_or_init(|| {
            Options::from_env().inspect_err(|error| scoria_sim_kernel::report(error)).ok()
        })
        .ok_or(Errno::ENOENT)
}

/// # Safety
///
/// `path` is null or a C string.
pub(crate) unsafe fn look_up(path: *const c_char) -> Answer<Entry> {
    // SAFETY: by our contract.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_str().ok()?;
    let within = |directory| {
        path.strip_prefix(directory).filter(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let (rest, find): (_, fn(&str, &Record) -> Option<Entry>) = match within("/dev/dri") {
        Some(rest) => (rest, in_dev),
        None => (within(SYSFS_NODE)?, in_sysfs),
    };
    Some(
        options()
            .and_then(|options| find(rest.trim_matches('/'), options.record).ok_or(Errno::ENOENT)),
    )
}

fn in_dev(name: &str, _: &Record) -> Option<Entry> {
    match name {
        "" => Some(Entry::Directory(&[NODE_NAME])),
        NODE_NAME => Some(Entry::RenderNode),
        // `scoria run` sends the loaders here, so that a process without the shim finds no driver.
        "icd.json" => std::env::var("SCORIA_SHIM_MANIFEST").ok().map(Entry::Text),
        "vendors" => Some(Entry::Directory(&["scoria.icd"])),
        "vendors/scoria.icd" => std::env::var("SCORIA_SHIM_OPENCL").ok().map(Entry::Text),
        _ => None,
    }
}

fn in_sysfs(name: &str, record: &Record) -> Option<Entry> {
    let id = |id: u16| Entry::Text(format!("{id:#06x}\n"));
    Some(match name {
        "" => Entry::Directory(&["device", "uevent"]),
        "uevent" => Entry::Text(format!(
            "MAJOR=226\nMINOR={MINOR}\nDEVNAME=dri/{NODE_NAME}\nDEVTYPE=drm_minor\n"
        )),
        "device" => Entry::Directory(&[
            "device",
            "drm",
            "revision",
            "subsystem",
            "subsystem_device",
            "subsystem_vendor",
            "uevent",
            "vendor",
        ]),
        // Each open node is a card of its own here, and this is the one that was lost last.
        "device/devcoredump/data" => Entry::Text(
            crate::node::all().iter().filter_map(|node| node.kernel.timed_core_dump()).max()?.1,
        ),
        "device/drm" => Entry::Directory(&[NODE_NAME]),
        "device/subsystem" => Entry::Link("/sys/bus/pci"),
        "device/vendor" | "device/subsystem_vendor" => id(AMD_VENDOR_ID),
        "device/device" | "device/subsystem_device" => id(record.device_id),
        "device/revision" => Entry::Text(format!("{:#04x}\n", record.pci_revision)),
        "device/uevent" => Entry::Text(format!(
            "DRIVER=amdgpu\nPCI_CLASS=30000\nPCI_ID={AMD_VENDOR_ID:04X}:{:04X}\nPCI_SLOT_NAME=0000:03:00.0\n",
            record.device_id
        )),
        _ => return None,
    })
}
