//! What an application learns of the fault that has lost its device.

use std::ffi::c_char;

use ash::vk::{self, TaggedStructure};
use scoria_runtime::newer::{self, DeviceFaultFlagsKHR as Flags};
use scoria_tests::{Driver, Gpu, Setup, capture_errors, compute_shader, on};

use super::is_radv;
use crate::generated::{command, new};

/// Nothing is mapped there.
const STRAY: u64 = 0x7654_3210_0120;
const PAGE: u64 = STRAY & !0xfff;

fn lose(gpu: &Gpu) {
    let shader = compute_shader(
        "#extension GL_EXT_buffer_reference : require
         layout(buffer_reference) buffer Word { uint value; };
         layout(push_constant) uniform Push { Word word; };
         void main() { word.value = 1; }",
    );
    let pipeline = gpu.compute_pipeline(&shader, &[]);
    capture_errors(|| {
        let outcome = gpu.try_run(|it| {
            it.push(&pipeline, &[STRAY]);
            it.dispatch(&pipeline, [1; 3]);
        });
        // RADV learns of it only when it next submits.
        assert_eq!(outcome.and_then(|()| gpu.try_run(|_| {})), Err(vk::Result::ERROR_DEVICE_LOST));
    });
}

fn text(field: &[c_char]) -> String {
    field.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char).collect()
}

/// The addresses, the lines of the vendor's details, and its binary.
fn ask(gpu: &Gpu) -> (Vec<vk::DeviceFaultAddressInfoEXT>, Vec<String>, Vec<u8>) {
    // SAFETY: the device is lost, and each array has the length that was reported.
    unsafe {
        let get: vk::PFN_vkGetDeviceFaultInfoEXT = command(gpu, c"vkGetDeviceFaultInfoEXT");
        let mut counts = vk::DeviceFaultCountsEXT::default();
        assert_eq!(
            get(gpu.device.handle(), &mut counts, std::ptr::null_mut()),
            vk::Result::SUCCESS
        );
        let mut addresses = vec![Default::default(); counts.address_info_count as usize];
        let mut details = vec![Default::default(); counts.vendor_info_count as usize];
        let mut binary = vec![0u8; counts.vendor_binary_size as usize];
        let mut info = vk::DeviceFaultInfoEXT {
            p_address_infos: addresses.as_mut_ptr(),
            p_vendor_infos: details.as_mut_ptr(),
            p_vendor_binary_data: binary.as_mut_ptr().cast(),
            ..Default::default()
        };
        assert_eq!(get(gpu.device.handle(), &mut counts, &mut info), vk::Result::SUCCESS);
        (addresses, details.iter().map(|it| text(&it.description)).collect(), binary)
    }
}

fn open() -> Gpu {
    Gpu::open_extended(
        &[ash::ext::device_fault::NAME],
        &[vk::PhysicalDeviceFaultFeaturesEXT::STRUCTURE_TYPE],
    )
}

#[test]
fn a_stray_write_is_told_by_its_page() {
    on(&[Setup(Driver::NewRadv, &[]), Setup(Driver::Scoria, &[])], |_| {
        let gpu = open();
        lose(&gpu);
        let [address] = ask(&gpu).0[..] else { panic!("there is one address") };
        assert_eq!((address.reported_address, address.address_precision), (PAGE, 4096));
        assert_eq!(address.address_type, vk::DeviceFaultAddressTypeEXT::WRITE_INVALID);
    });
}

/// The old kernel has no query for the address.
#[test]
fn the_simulators_report_reaches_the_application_as_the_cards_core_dump() {
    let old = [("SCORIA_SIM", "amdgpu=3.42")];
    on(
        &[
            Setup(Driver::Scoria, &[]),
            Setup(Driver::Scoria, &old),
            Setup(Driver::ScoriaBuiltIn, &[]),
        ],
        |_| {
            let gpu = open();
            lose(&gpu);
            let (_, lines, binary) = ask(&gpu);
            let is_cause =
                |line: &str| line.contains("page fault") && line.contains(&format!("{STRAY:#x}"));
            assert!(
                lines.iter().any(|it| is_cause(it))
                    && lines.iter().any(|it| it.contains("global_store")),
                "{lines:#?}"
            );
            let header: [u32; 4] = bytemuck::pod_read_unaligned(&binary[..16]);
            assert_eq!(header, [56, 1, gpu.properties.vendor_id, gpu.properties.device_id]);
            assert!(str::from_utf8(&binary[56..]).unwrap().lines().any(is_cause));
        },
    );
}

#[test]
fn a_thread_that_waits_for_a_fault_gets_each_report_once() {
    // SAFETY: there is room for as many reports as are asked for.
    on(&[Setup(Driver::NewRadv, &[]), Setup(Driver::Scoria, &[])], |_| unsafe {
        let gpu = Gpu::open_extended(
            &[newer::device_fault::NAME],
            &[newer::PhysicalDeviceFaultFeaturesKHR::STRUCTURE_TYPE],
        );
        let (get, device): (newer::PFN_vkGetDeviceFaultReportsKHR, _) =
            (command(&gpu, c"vkGetDeviceFaultReportsKHR"), gpu.device.handle());
        let ask = move |timeout| {
            let (mut count, mut reports) = (64, vec![new!(DeviceFaultInfoKHR {}); 64]);
            let result = get(device, timeout, &mut count, reports.as_mut_ptr());
            let reports = reports[..count as usize]
                .iter()
                .map(|it| (it.flags, it.fault_address_info.reported_address));
            (result, Vec::from_iter(reports))
        };
        assert_eq!(ask(0).0, vk::Result::TIMEOUT);
        let waiter = std::thread::spawn(move || ask(60_000_000_000));
        lose(&gpu);
        let (result, reports) = waiter.join().unwrap();
        assert_eq!(result, vk::Result::SUCCESS);
        assert!(
            reports[0].0.0 & Flags::FLAG_MEMORY_ADDRESS.0 != 0 && reports[0].1 == PAGE,
            "{reports:x?}"
        );
        // RADV repeats its report. The waiter may have seen the fault just before it lost the device.
        if !is_radv(&gpu) {
            let all = [reports, ask(0).1].concat();
            let is_last = |it: &(Flags, u64)| it.0.0 & Flags::FLAG_DEVICE_LOST.0 != 0;
            assert_eq!(all.iter().position(is_last), Some(all.len() - 1));
            assert_eq!(ask(0).0, vk::Result::TIMEOUT);
        }
    });
}
