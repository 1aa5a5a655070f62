//! Telling the application why its device was lost.
//!
//! The kernel gives the address of a page fault and the text of the card's core dump, and a shader that aborts
//! gives its message.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ash::vk::{self, DeviceFaultAddressTypeEXT as AddressType};
use parking_lot::Mutex;
use scoria_gpu::Gpu;
use scoria_runtime::newer::{self, DeviceFaultFlagsKHR as Flags};
use scoria_runtime::{Capacity, Enumeration, Reply, c_string, entry_points};
use scoria_winsys::{Access, Context, Error, PAGE_SIZE};

use crate::abort::Aborts;
use crate::device::{Device, EnabledFeatures};

/// A loss is told in at most this many pieces.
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
    loss: OnceLock<Loss>,
    /// How many reports the application has had.
    told: Mutex<usize>,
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

struct Loss {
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

impl Loss {
    /// `None` while the device is alive.
    fn of(device: &Device) -> Option<&Loss> {
        device.check_alive().err()?;
        Some(device.faults.loss.get_or_init(|| Loss::ask_kernel(device)))
    }

    fn ask_kernel(device: &Device) -> Loss {
        let (fault, dump) = (device.gpu.winsys.page_fault(), device.gpu.winsys.core_dump());
        let (mut description, dump) =
            (device.context.cause_of_loss().to_owned(), dump.unwrap_or_default());
        let address = fault.map(|fault| {
            let (address_type, verb) = match fault.access() {
                Access::Read => (AddressType::READ_INVALID, "reading"),
                Access::Write => (AddressType::WRITE_INVALID, "writing"),
                Access::Execute => (AddressType::EXECUTE_INVALID, "executing"),
            };
            description = format!("page fault {verb} the page at {:#x}", fault.va);
            vk::DeviceFaultAddressInfoEXT {
                address_type,
                reported_address: fault.va,
                address_precision: PAGE_SIZE,
            }
        });
        let status = fault.map(|it| {
            detail(PAGE_FAULT_STATUS, it.status.into(), "GCVM_L2_PROTECTION_FAULT_STATUS")
        });
        // The first line only says what the file is.
        let lines = (1..).zip(dump.lines()).skip(1).filter(|(_, line)| !line.trim().is_empty());
        let lines = lines.map(|(number, line)| detail(DUMP_LINE, number, line));
        let details = status.into_iter().chain(lines).take(MAX_REPORTS as usize).collect();
        let has_binary = device.enabled_features.contains("device_fault_vendor_binary");
        Loss {
            description,
            address,
            details,
            binary: if has_binary { binary(device, &dump) } else { Vec::new() },
        }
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
    let alive = Loss {
        description: "no fault".into(),
        address: None,
        details: Vec::new(),
        binary: Vec::new(),
    };
    let (loss, mut nowhere) =
        (Loss::of(device).unwrap_or(&alive), vk::DeviceFaultInfoEXT::default());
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

/// One report for each detail of the loss. The first has the address, and the last says that the device is lost.
fn get_reports(
    device: &Device,
    timeout: u64,
    _: Capacity,
    out: Enumeration<newer::DeviceFaultInfoKHR>,
) -> vk::Result {
    let start = Instant::now();
    loop {
        if let Some(loss) = Loss::of(device) {
            let (mut told, count) = (device.faults.told.lock(), loss.details.len().max(1));
            if *told < count {
                return out.fill_with(*told..count, |out, index| {
                    let (address, detail) =
                        (loss.address.filter(|_| index == 0), loss.details.get(index));
                    let flags = [
                        (Flags::FLAG_MEMORY_ADDRESS, address.is_some()),
                        (Flags::FLAG_VENDOR, detail.is_some()),
                        (Flags::FLAG_DEVICE_LOST, index + 1 == count),
                    ];
                    out.flags = Flags(flags.iter().filter(|it| it.1).map(|it| it.0.0).sum());
                    (out.group_id, out.description) = (1, c_string(&loss.description));
                    out.fault_address_info = address.unwrap_or_default();
                    out.instruction_address_info = Default::default();
                    out.vendor_info = detail.copied().unwrap_or_default();
                    *told = index + 1;
                });
            }
        }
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
    let Some(loss) = Loss::of(device) else {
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
