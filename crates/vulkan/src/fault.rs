//! Telling the application why its device was lost.
//!
//! The kernel gives the address of a page fault and the text of the card's core dump, and a shader that aborts
//! gives its message.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ash::vk::{self, DeviceFaultAddressTypeEXT as AddressType};
use parking_lot::Mutex;
use scoria_gpu::Gpu;
use scoria_runtime::newer::{self, DeviceFaultFlagsKHR as Flags};
use scoria_runtime::{Capacity, Enumeration, Reply, c_string, entry_points};
use scoria_winsys::{Access, Context, Error, PAGE_SIZE, PageFault};

use crate::abort::Aborts;
use crate::device::{Device, EnabledFeatures};

/// At most this many wait to be read: those of a loss, and one of an earlier fault.
pub const MAX_REPORTS: u32 = 64;
/// The kernel has no wait for a fault.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// `VkDeviceFaultVendorInfoKHR::vendorFaultCode`: the data is the status register of a page fault.
const PAGE_FAULT_STATUS: u64 = 1;
/// The same: the description is a line of the core dump, and the data is its number.
const DUMP_LINE: u64 = 2;

#[derive(Default)]
pub struct Faults {
    aborts: Option<Arc<Aborts>>,
    /// Taken once, since every answer must be the same.
    loss: OnceLock<Account>,
    backlog: Mutex<Backlog>,
}

impl Faults {
    pub fn new(
        gpu: &Gpu,
        enabled: &EnabledFeatures,
        context: &mut Context,
    ) -> Result<Faults, Error> {
        let aborts = enabled.contains("shader_abort").then(|| Aborts::new(gpu).map(Arc::new));
        let aborts = aborts.transpose()?;
        context.alarm = aborts.clone().map(|aborts| aborts as _);
        Ok(Faults { aborts, ..Faults::default() })
    }

    /// Gives the size of the abort's message with the size that leads it, or as much of both as fits. Returns
    /// whether that is all.
    fn report_abort(&self, out: &mut newer::DeviceFaultShaderAbortMessageInfoKHR) -> bool {
        let message = self.aborts.as_ref().and_then(|aborts| aborts.message());
        let bytes = message.map(|it| [&(it.len() as u64).to_le_bytes(), it].concat());
        let bytes = bytes.unwrap_or_default();
        let room = if out.p_message_data.is_null() { u64::MAX } else { out.message_data_size };
        out.message_data_size = room.min(bytes.len() as u64);
        if !out.p_message_data.is_null() {
            let size = out.message_data_size as usize;
            // SAFETY: valid usage gives the pointer as much room as the size said.
            unsafe { out.p_message_data.copy_from_nonoverlapping(bytes.as_ptr().cast(), size) };
        }
        room >= bytes.len() as u64
    }
}

/// What is known of one fault.
#[derive(Default)]
struct Account {
    description: String,
    address: Option<vk::DeviceFaultAddressInfoEXT>,
    details: Vec<vk::DeviceFaultVendorInfoEXT>,
    /// Empty unless the application has asked for it.
    binary: Vec<u8>,
}

fn detail(code: u64, data: u64, text: &str) -> vk::DeviceFaultVendorInfoEXT {
    let description = c_string(&text[..text.floor_char_boundary(vk::MAX_DESCRIPTION_SIZE - 1)]);
    vk::DeviceFaultVendorInfoEXT { description, vendor_fault_code: code, vendor_fault_data: data }
}

/// `VkDeviceFaultVendorBinaryHeaderVersionOneKHR`, with no word of the application, and then the dump.
fn binary(device: &Device, dump: &str) -> Vec<u8> {
    let it = device.physical.properties();
    let size = size_of::<vk::DeviceFaultVendorBinaryHeaderVersionOneEXT>();
    let numbers = [size as u32, 1, it.vendor_id, it.device_id, it.driver_version];
    let mut bytes =
        [numbers.map(u32::to_le_bytes).as_flattened(), &it.pipeline_cache_uuid].concat();
    bytes.resize(size, 0);
    bytes.extend(dump.as_bytes());
    bytes
}

impl Account {
    /// `None` while the device is alive.
    fn of_loss(device: &Device) -> Option<&Account> {
        device.check_alive().err()?;
        Some(device.faults.loss.get_or_init(|| Account::ask_kernel(device)))
    }

    fn of_page_fault(fault: PageFault) -> Account {
        let (address_type, verb) = match fault.access() {
            Access::Read => (AddressType::READ_INVALID, "reading"),
            Access::Write => (AddressType::WRITE_INVALID, "writing"),
            Access::Execute => (AddressType::EXECUTE_INVALID, "executing"),
        };
        Account {
            description: format!("page fault {verb} the page at {:#x}", fault.va),
            address: Some(vk::DeviceFaultAddressInfoEXT {
                address_type,
                reported_address: fault.va,
                address_precision: PAGE_SIZE,
            }),
            details: vec![detail(
                PAGE_FAULT_STATUS,
                fault.status.into(),
                "GCVM_L2_PROTECTION_FAULT_STATUS",
            )],
            binary: Vec::new(),
        }
    }

    fn saying(description: &str) -> Account {
        Account { description: description.into(), ..Account::default() }
    }

    fn ask_kernel(device: &Device) -> Account {
        let (fault, dump) =
            (device.gpu.winsys.page_fault(), device.gpu.winsys.core_dump().unwrap_or_default());
        let mut loss = fault.map_or_else(
            || Account::saying(device.context.cause_of_loss()),
            Account::of_page_fault,
        );
        // The first line only says what the file is.
        let lines = (1..).zip(dump.lines()).skip(1).filter(|(_, line)| !line.trim().is_empty());
        let room = MAX_REPORTS as usize - 1 - loss.details.len();
        loss.details.extend(lines.take(room).map(|(number, line)| detail(DUMP_LINE, number, line)));
        if device.enabled_features.contains("device_fault_vendor_binary") {
            loss.binary = binary(device, &dump);
        }
        loss
    }

    /// Gives the size of the binary, or as much of it as fits. Returns whether that is all.
    ///
    /// # Safety
    /// `data` is null, or has room for `size` bytes.
    unsafe fn write_binary(&self, size: &mut u64, data: *mut c_void) -> bool {
        let header = size_of::<vk::DeviceFaultVendorBinaryHeaderVersionOneEXT>() as u64;
        let whole = self.binary.len() as u64;
        *size = match data.is_null() {
            true => whole,
            false if *size < header => 0,
            false => {
                let part = whole.min(*size);
                // SAFETY: the caller's promise.
                unsafe {
                    data.copy_from_nonoverlapping(self.binary.as_ptr().cast(), part as usize)
                };
                part
            }
        };
        *size == whole
    }
}

fn status(is_complete: bool) -> vk::Result {
    if is_complete { vk::Result::SUCCESS } else { vk::Result::INCOMPLETE }
}

fn get_info(
    device: &Device,
    counts: &mut Reply<vk::DeviceFaultCountsEXT>,
    out: Option<&mut Reply<vk::DeviceFaultInfoEXT>>,
) -> vk::Result {
    // Programs ask this in their handlers of any failure.
    let alive = Account::saying("no fault");
    let (loss, mut nowhere) =
        (Account::of_loss(device).unwrap_or(&alive), vk::DeviceFaultInfoEXT::default());
    let out = out.map_or(&mut nowhere, |out| &mut **out);
    out.description = c_string(&loss.description);
    // SAFETY: VUID-vkGetDeviceFaultInfoEXT-pFaultCounts-07337 to -07339.
    unsafe {
        let addresses = Enumeration::new(&mut counts.address_info_count, out.p_address_infos)
            .fill(loss.address);
        let details = Enumeration::new(&mut counts.vendor_info_count, out.p_vendor_infos)
            .fill(loss.details.iter().copied());
        let is_whole = loss.write_binary(&mut counts.vendor_binary_size, out.p_vendor_binary_data);
        status(is_whole && [addresses, details] == [vk::Result::SUCCESS; 2])
    }
}

struct Report {
    group: u64,
    description: String,
    address: Option<vk::DeviceFaultAddressInfoEXT>,
    detail: Option<vk::DeviceFaultVendorInfoEXT>,
    is_last: bool,
}

/// The reports that the application has yet to read.
#[derive(Default)]
struct Backlog {
    reports: VecDeque<Report>,
    faults: u64,
    /// The kernel tells of the latest one for as long as there is no other.
    last_page_fault: Option<PageFault>,
    has_loss: bool,
}

impl Backlog {
    /// One report for each detail, of which the first has the address.
    fn add(&mut self, account: &Account) {
        self.faults += 1;
        let count = account.details.len().max(1);
        self.reports.extend((0..count).map(|index| Report {
            group: self.faults,
            description: account.description.clone(),
            address: account.address.filter(|_| index == 0),
            detail: account.details.get(index).copied(),
            is_last: self.has_loss && index + 1 == count,
        }));
    }

    fn note_loss(&mut self, loss: &Account) {
        if !std::mem::replace(&mut self.has_loss, true) {
            self.add(loss);
        }
    }

    /// Linux lets a job go on after a page fault.
    fn note_masked(&mut self, fault: PageFault) {
        if self.reports.is_empty()
            && !self.has_loss
            && self.last_page_fault.replace(fault) != Some(fault)
        {
            self.add(&Account::of_page_fault(fault));
        }
    }
}

impl Report {
    fn write(&self, out: &mut newer::DeviceFaultInfoKHR) {
        let flags = [
            (Flags::FLAG_MEMORY_ADDRESS, self.address.is_some()),
            (Flags::FLAG_VENDOR, self.detail.is_some()),
            (Flags::FLAG_DEVICE_LOST, self.is_last),
        ];
        out.flags = Flags(flags.iter().filter(|it| it.1).map(|it| it.0.0).sum());
        (out.group_id, out.description) = (self.group, c_string(&self.description));
        out.fault_address_info = self.address.unwrap_or_default();
        out.instruction_address_info = Default::default();
        out.vendor_info = self.detail.unwrap_or_default();
    }
}

fn get_reports(
    device: &Device,
    timeout: u64,
    _: Capacity,
    out: Enumeration<newer::DeviceFaultInfoKHR>,
) -> vk::Result {
    let (start, tells_masked) =
        (Instant::now(), device.enabled_features.contains("device_fault_report_masked"));
    loop {
        let mut backlog = device.faults.backlog.lock();
        if let Some(loss) = Account::of_loss(device) {
            backlog.note_loss(loss);
        } else if tells_masked && let Some(fault) = device.gpu.winsys.page_fault() {
            backlog.note_masked(fault);
        }
        if !backlog.reports.is_empty() {
            let mut taken = 0;
            let result = out.fill_with(&backlog.reports, |out, report| {
                report.write(out);
                taken += 1;
            });
            backlog.reports.drain(..taken);
            return result;
        }
        drop(backlog);
        let left = Duration::from_nanos(timeout).saturating_sub(start.elapsed());
        if left.is_zero() {
            let _ = out.fill([]);
            return vk::Result::TIMEOUT;
        }
        std::thread::sleep(left.min(POLL_INTERVAL));
    }
}

fn get_debug_info(device: &Device, out: &mut Reply<newer::DeviceFaultDebugInfoKHR>) -> vk::Result {
    let has_abort = out.find().is_none_or(|abort| device.faults.report_abort(abort));
    let Some(loss) = Account::of_loss(device) else {
        out.vendor_binary_size = 0;
        return status(has_abort);
    };
    let mut size = out.vendor_binary_size.into();
    // SAFETY: valid usage makes the pointer null, or gives it that much room.
    let is_whole = unsafe { loss.write_binary(&mut size, out.p_vendor_binary_data) };
    out.vendor_binary_size = size as u32;
    status(is_whole && has_abort)
}

entry_points! {
    extension("VK_EXT_device_fault") {
        PFN_vkGetDeviceFaultInfoEXT => get_info,
    }
    extension("VK_KHR_device_fault") {
        PFN_vkGetDeviceFaultDebugInfoKHR => get_debug_info,
        PFN_vkGetDeviceFaultReportsKHR => get_reports,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The simulator loses the device at every page fault, so no test through it has a masked one.
    #[test]
    fn each_masked_fault_is_told_once_and_none_after_the_loss() {
        let mut backlog = Backlog::default();
        let mut after = |change: &dyn Fn(&mut Backlog)| {
            change(&mut backlog);
            let told = backlog.reports.drain(..);
            Vec::from_iter(
                told.map(|it| (it.group, it.address.map(|it| it.reported_address), it.is_last)),
            )
        };
        let masked =
            |va| move |backlog: &mut Backlog| backlog.note_masked(PageFault { va, status: 1 });
        assert_eq!(after(&masked(0x1000)), [(1, Some(0x1000), false)]);
        assert_eq!(after(&masked(0x1000)), []);
        assert_eq!(after(&masked(0x2000)), [(2, Some(0x2000), false)]);
        let loss = |backlog: &mut Backlog| backlog.note_loss(&Account::saying("a hang"));
        assert_eq!(after(&loss), [(3, None, true)]);
        assert_eq!([after(&loss), after(&masked(0x3000))], [[], []]);
    }
}
