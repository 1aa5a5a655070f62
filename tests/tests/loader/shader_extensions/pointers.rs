//! Untyped pointers, pointers into descriptor heaps, and composites that are not spelled out.

use ash::vk;
use scoria_tests::{Binding, Gpu, on_new_radv_and_scoria};

use super::{Assembly, open, run};
use crate::descriptor_heaps as heaps;

fn open_untyped() -> Gpu {
    open!(newer::shader_untyped_pointers, khr::workgroup_memory_explicit_layout;
        PhysicalDeviceShaderUntypedPointersFeaturesKHR,
        PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR)
}

const UNTYPED: Assembly = Assembly {
    capabilities: "UntypedPointersKHR Int8 StorageBuffer8BitAccess WorkgroupMemoryExplicitLayoutKHR",
    extensions: "KHR_untyped_pointers KHR_8bit_storage KHR_workgroup_memory_explicit_layout",
    decorations: "OpDecorate %bytes ArrayStride 1",
    declarations: "%byte = OpTypeInt 8 0
        %bytes = OpTypeRuntimeArray %byte
        %untyped = OpTypeUntypedPointerKHR StorageBuffer",
    body: "",
    has_no_binding: false,
};

#[test]
fn one_buffer_is_read_as_bytes_and_written_as_words() {
    on_new_radv_and_scoria(|_| {
        let body = "%last = OpAccessChain %word_pointer %data %c0 %c4
            %at = OpUntypedAccessChainKHR %untyped %bytes %last %lane
            %narrow = OpLoad %byte %at
            %wide = OpUConvert %uint %narrow
            %length = OpUntypedArrayLengthKHR %uint %block %data 0
            %own = OpUntypedAccessChainKHR %untyped %block %data %c0 %lane
            OpStore %own %wide
            %old = OpAtomicIAdd %uint %own %c1 %c0 %length";
        let shader = Assembly { body, ..UNTYPED }.shader();
        let found = run(&open_untyped(), &shader, &[0u32, 0, 0, 0, 0x4030_2010]);
        assert_eq!(found[..4], [0x15, 0x25, 0x35, 0x45]);
    });
}

#[test]
fn a_sized_copy_moves_just_its_bytes() {
    on_new_radv_and_scoria(|_| {
        // Each lane copies as many bytes as its word says, and then 7 more.
        let body = "%size = OpLoad %uint %out
            %row = OpIMul %uint %lane %c16
            %first = OpIAdd %uint %row %c8
            %start = OpAccessChain %word_pointer %data %c0 %first
            %source = OpAccessChain %word_pointer %data %c0 %c4
            %to = OpUntypedAccessChainKHR %untyped %bytes %start %c1
            OpCopyMemorySized %to %source %size
            %later = OpUntypedAccessChainKHR %untyped %words %start %c8
            OpCopyMemorySized %later %source %c7";
        let sizes = [0u32, 1, 6, 13];
        let mut bytes =
            [bytemuck::cast_slice(&sizes), &Vec::from_iter(1..=16u8), &[0; 256]].concat();
        let found = run(&open_untyped(), &Assembly { body, ..UNTYPED }.shader(), &bytes);
        for (lane, size) in sizes.into_iter().enumerate() {
            bytes.copy_within(16..16 + size as usize, 32 + 64 * lane + 1);
            bytes.copy_within(16..23, 32 + 64 * lane + 32);
        }
        assert_eq!(found, bytes);
    });
}

#[test]
fn shared_blocks_overlap_only_if_they_say_so() {
    on_new_radv_and_scoria(|_| {
        let decorations = "OpDecorate %four ArrayStride 4
            OpDecorate %shared Block
            OpMemberDecorate %shared 0 Offset 0
            OpDecorate %a Aliased
            OpDecorate %b Aliased";
        let declarations = "%four = OpTypeArray %uint %c4
            %shared = OpTypeStruct %four
            %untyped = OpTypeUntypedPointerKHR Workgroup
            %a = OpUntypedVariableKHR %untyped Workgroup %shared
            %b = OpUntypedVariableKHR %untyped Workgroup %shared
            %apart = OpUntypedVariableKHR %untyped Workgroup %shared";
        let body = "%in_apart = OpUntypedAccessChainKHR %untyped %shared %apart %c0 %lane
            %in_a = OpUntypedAccessChainKHR %untyped %shared %a %c0 %lane
            %in_b = OpUntypedAccessChainKHR %untyped %shared %b %c0 %lane
            OpStore %in_a %lane
            OpStore %in_apart %c16
            %x = OpLoad %uint %in_b
            %y = OpLoad %uint %in_apart
            %sum = OpIAdd %uint %x %y
            OpStore %out %sum";
        let shader = Assembly { decorations, declarations, body, ..UNTYPED }.shader();
        assert_eq!(run(&open_untyped(), &shader, &[0u32; 4]), [16, 17, 18, 19]);
    });
}

#[test]
fn a_replicated_part_fills_small_and_large_composites() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(newer::shader_replicated_composites;
            PhysicalDeviceShaderReplicatedCompositesFeaturesEXT);
        let assembly = Assembly {
            capabilities: "ReplicatedCompositesEXT",
            extensions: "EXT_replicated_composites",
            declarations: "%three = OpTypeVector %uint 3
                %large = OpTypeArray %three %c16
                %sevens = OpConstantCompositeReplicateEXT %three %c7
                %all = OpConstantCompositeReplicateEXT %large %sevens",
            body: "%lanes = OpCompositeConstructReplicateEXT %three %lane
                %x = OpCompositeExtract %uint %lanes 2
                %y = OpCompositeExtract %uint %all 15 1
                %sum = OpIAdd %uint %x %y
                OpStore %out %sum",
            ..Assembly::default()
        };
        assert_eq!(run(&gpu, &assembly.shader(), &[0u32; 4]), [7, 8, 9, 10]);
    });
}

#[test]
fn constant_data_is_packed_and_can_be_specialized_whole() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(newer::shader_constant_data; PhysicalDeviceShaderConstantDataFeaturesKHR);
        let assembly = Assembly {
            capabilities: "ConstantDataKHR Int8",
            extensions: "KHR_constant_data",
            decorations: "OpDecorate %given SpecId 0",
            declarations: "%byte = OpTypeInt 8 0
                %c18 = OpConstant %uint 18
                %text = OpTypeArray %byte %c18
                %four = OpTypeArray %uint %c4
                %text_pointer = OpTypePointer Private %text
                %four_pointer = OpTypePointer Private %four
                %byte_pointer = OpTypePointer Private %byte
                %own_pointer = OpTypePointer Private %uint
                %fixed = OpConstantDataKHR %text 0 0 0 0x02010000 0x0403
                %given = OpSpecConstantDataKHR %four 0 0 0 0
                %bytes = OpVariable %text_pointer Private %fixed
                %numbers = OpVariable %four_pointer Private %given",
            body: "%late = OpIAdd %uint %lane %c14
                %at = OpAccessChain %byte_pointer %bytes %late
                %narrow = OpLoad %byte %at
                %x = OpUConvert %uint %narrow
                %own = OpAccessChain %own_pointer %numbers %lane
                %y = OpLoad %uint %own
                %sum = OpIAdd %uint %x %y
                OpStore %out %sum",
            ..Assembly::default()
        };
        let (out, numbers) = (gpu.buffer(&[0u32; 4]), [400u32, 300, 200, 100]);
        let bindings = [Binding::Storage(&out)];
        let point = vk::PipelineBindPoint::COMPUTE;
        let pipeline = gpu.pipeline(point, &[&assembly.shader()], &bindings, |stages, layout| {
            let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 16 }];
            let given = vk::SpecializationInfo::default().map_entries(&entries);
            let given = given.data(bytemuck::cast_slice(&numbers));
            let info = vk::ComputePipelineCreateInfo::default().layout(layout);
            let info = info.stage(stages[0].specialization_info(&given));
            // SAFETY: the entry is as large as the array.
            unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
        });
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        assert_eq!(out.read::<u32>(), [401, 302, 203, 104]);
    });
}

#[test]
fn each_lane_finds_its_own_buffer_and_plain_data_in_the_heaps() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(newer::descriptor_heap, newer::shader_untyped_pointers, khr::maintenance5;
            PhysicalDeviceDescriptorHeapFeaturesEXT, PhysicalDeviceShaderUntypedPointersFeaturesKHR);
        // The resource heap is an array of a descriptor and a number.
        let assembly = Assembly {
            capabilities: "UntypedPointersKHR DescriptorHeapEXT",
            extensions: "KHR_untyped_pointers EXT_descriptor_heap",
            decorations: "OpDecorate %resources BuiltIn ResourceHeapEXT
                OpDecorate %samplers BuiltIn SamplerHeapEXT
                OpMemberDecorate %entry_type 0 Offset 0
                OpMemberDecorateIdEXT %entry_type 1 OffsetIdEXT %size
                OpDecorateId %entries ArrayStrideIdEXT %stride",
            declarations: "%buffer = OpTypeBufferEXT StorageBuffer
                %size = OpConstantSizeOfEXT %uint %buffer
                %stride = OpSpecConstantOp %uint IMul %size %c2
                %c64 = OpConstant %uint 64
                %entry_type = OpTypeStruct %buffer %uint
                %entries = OpTypeRuntimeArray %entry_type
                %in_heap = OpTypeUntypedPointerKHR UniformConstant
                %resources = OpUntypedVariableKHR %in_heap UniformConstant
                %samplers = OpUntypedVariableKHR %in_heap UniformConstant",
            body: "%descriptor = OpUntypedAccessChainKHR %in_heap %entries %resources %lane %c0
                %beside = OpUntypedAccessChainKHR %in_heap %entries %resources %lane %c1
                %other = OpUntypedAccessChainKHR %in_heap %words %samplers %c64
                %x = OpLoad %uint %beside
                %y = OpLoad %uint %other
                %sum = OpIAdd %uint %x %y
                %own = OpBufferPointerEXT %block_pointer %descriptor
                %word = OpAccessChain %word_pointer %own %c0 %c1
                OpStore %word %sum",
            has_no_binding: true,
        };
        let (resources, samplers) = (heaps::heap(&gpu), heaps::heap(&gpu));
        let outs = [(); 4].map(|()| gpu.buffer(&[0u32; 2]));
        for (lane, out) in outs.iter().enumerate() {
            let descriptor =
                heaps::buffer_descriptor(&gpu, vk::DescriptorType::STORAGE_BUFFER, out);
            resources.write_at(32 * lane, &descriptor);
            resources.write_at(32 * lane + 16, &[lane as u32]);
        }
        // RADV 26.2.6 reads all plain data from the resource heap.
        let is_radv =
            gpu.properties.device_name_as_c_str().unwrap().to_string_lossy().contains("RADV");
        if is_radv { &resources } else { &samplers }.write_at(256, &[50u32]);
        let pipeline = heaps::pipeline_of(&gpu, &assembly.shader(), &[]);
        heaps::run(&gpu, &pipeline, [&resources, &samplers], &[0]);
        assert_eq!(outs.map(|out| out.read::<u32>()[1]), [50, 51, 52, 53]);
    });
}
