//! What extensions add to shaders. The new RADV runs each test too, since the CTS has cases for only some.

pub mod abort;
mod amd;
mod matrices;
mod numbers;
mod pointers;

use std::ffi::CStr;

use ash::vk;
use scoria_tests::{Binding, Gpu, Shader, assemble};

/// What the assembler is too old to know: instructions, and then capabilities, decorations and built-ins.
const NEWER_OPCODES: &[(&str, u32)] = &[
    ("OpTypeUntypedPointerKHR", 4417),
    ("OpUntypedVariableKHR", 4418),
    ("OpUntypedAccessChainKHR", 4419),
    ("OpUntypedArrayLengthKHR", 4425),
    ("OpFmaKHR", 4427),
    ("OpConstantCompositeReplicateEXT", 4461),
    ("OpCompositeConstructReplicateEXT", 4463),
    ("OpTypeBufferEXT", 5115),
    ("OpBufferPointerEXT", 5119),
    ("OpAbortKHR", 5121),
    ("OpMemberDecorateIdEXT", 5127),
    ("OpConstantSizeOfEXT", 5129),
    ("OpConstantDataKHR", 5147),
    ("OpSpecConstantDataKHR", 5148),
    ("OpFDot2MixAcc32VALVE", 6916),
    ("OpFDot2MixAcc16VALVE", 6917),
    ("OpDecorateId", 332),
];
const NEWER_NAMES: &[(&str, u32)] = &[
    ("UntypedPointersKHR", 4473),
    ("AbortKHR", 5120),
    ("DescriptorHeapEXT", 5128),
    ("ConstantDataKHR", 5146),
    ("ReplicatedCompositesEXT", 6024),
    ("FMAKHR", 6030),
    ("DotProductFloat16AccFloat32VALVE", 6912),
    ("DotProductFloat16AccFloat16VALVE", 6913),
    ("ArrayStrideIdEXT", 5124),
    ("OffsetIdEXT", 5125),
    ("SamplerHeapEXT", 5122),
    ("ResourceHeapEXT", 5123),
];
/// In an instruction that it does not know, it knows no names at all.
const CLASSES: &[(&str, u32)] = &[("UniformConstant", 0), ("Workgroup", 4), ("StorageBuffer", 12)];

fn number(table: &[(&str, u32)], name: &str) -> Option<u32> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

/// A line of assembly, with numbers for what is newer. An `OpNop` keeps them from the instruction before.
fn spelled_out(line: &str) -> String {
    let mut words: Vec<_> = line.split_whitespace().collect();
    let has_result = words.get(1) == Some(&"=");
    let opcode = words.get(2 * usize::from(has_result)).and_then(|it| number(NEWER_OPCODES, it));
    let mut start = String::new();
    if let Some(opcode) = opcode {
        let (result, has_type) = (words[0], has_result && !words[2].starts_with("OpType"));
        words.drain(..if has_result { 3 } else { 1 });
        words.splice(usize::from(has_type)..usize::from(has_type), has_result.then_some(result));
        start = format!("OpNop !{} ", (words.len() as u32 + 1) << 16 | opcode);
    }
    let spell = |&word: &&str| {
        let known = number(NEWER_NAMES, word).or(opcode.and(number(CLASSES, word)));
        known.map_or(word.to_owned(), |number| format!("!{number}"))
    };
    start + &words.iter().map(spell).collect::<Vec<_>>().join(" ") + "\n"
}

/// Gives SPIR-V 1.3.
fn assemble_newer(stage: vk::ShaderStageFlags, source: &str) -> Shader {
    let mut shader = assemble(stage, &source.lines().map(spelled_out).collect::<String>());
    let all = shader.words.split_off(5);
    let mut rest = &all[..];
    while let Some(inst) = rest.first().and_then(|first| rest.split_off(..*first as usize >> 16)) {
        shader.words.extend(inst.iter().filter(|_| inst.len() > 1 || inst[0] as u16 != 0));
    }
    shader.words[1] = 0x1_0300;
    shader
}

/// A compute shader of four lanes, from parts that each go in their place. It has `%uint`, `%c0` to
/// `%c16`, `%lane`, and `%out`, which points at the lane's word of `%data`, the buffer at binding 0.
#[derive(Default)]
pub struct Assembly<'a> {
    capabilities: &'a str,
    extensions: &'a str,
    decorations: &'a str,
    declarations: &'a str,
    body: &'a str,
    /// Leaves out `%data` and `%out`.
    has_no_binding: bool,
}

impl Assembly<'_> {
    fn shader(&self) -> Shader {
        let each = |list: &str, line: &str| -> String {
            list.split_whitespace().map(|item| line.replace('@', item) + "\n").collect()
        };
        let bound = |lines| if self.has_no_binding { "" } else { lines };
        let numbers: String = (0..=16).map(|number| format!("{number} ")).collect();
        let source = [
            &each(&format!("Shader {}", self.capabilities), "OpCapability @"),
            &each(self.extensions, "OpExtension \"SPV_@\""),
            "OpMemoryModel Logical GLSL450
             OpEntryPoint GLCompute %main \"main\" %index
             OpExecutionMode %main LocalSize 4 1 1
             OpDecorate %index BuiltIn LocalInvocationIndex
             OpDecorate %words ArrayStride 4
             OpDecorate %block Block
             OpMemberDecorate %block 0 Offset 0",
            bound("OpDecorate %data DescriptorSet 0\nOpDecorate %data Binding 0"),
            self.decorations,
            "%void = OpTypeVoid
             %procedure = OpTypeFunction %void
             %bool = OpTypeBool
             %uint = OpTypeInt 32 0
             %words = OpTypeRuntimeArray %uint
             %block = OpTypeStruct %words
             %block_pointer = OpTypePointer StorageBuffer %block
             %word_pointer = OpTypePointer StorageBuffer %uint
             %input_pointer = OpTypePointer Input %uint
             %index = OpVariable %input_pointer Input",
            bound("%data = OpVariable %block_pointer StorageBuffer"),
            &each(&numbers, "%c@ = OpConstant %uint @"),
            self.declarations,
            "%main = OpFunction %void None %procedure
             %entry = OpLabel
             %lane = OpLoad %uint %index",
            bound("%out = OpAccessChain %word_pointer %data %c0 %lane"),
            self.body,
            "OpReturn\nOpFunctionEnd",
        ];
        assemble_newer(vk::ShaderStageFlags::COMPUTE, &source.join("\n"))
    }
}

/// A device with some extensions, and with the features of some structures.
macro_rules! open {
    ($($extension:path),+; $($features:ident),*) => {{
        #[allow(unused_imports)]
        use {ash::*, scoria_runtime::{newer, vk::{self, TaggedStructure}}};
        scoria_tests::Gpu::open_extended(&[$({ use $extension as it; it::NAME }),+], &[$(vk::$features::STRUCTURE_TYPE),*])
    }};
}
use open;

fn offers(gpu: &Gpu, name: &CStr) -> bool {
    // SAFETY: the physical device is the instance's.
    let all = unsafe { gpu.instance.enumerate_device_extension_properties(gpu.physical_device) };
    all.unwrap().iter().any(|it| it.extension_name_as_c_str() == Ok(name))
}

/// What one workgroup leaves in a buffer that starts with `data`.
fn run<T: bytemuck::Pod>(gpu: &Gpu, shader: &Shader, data: &[T]) -> Vec<T> {
    let buffer = gpu.buffer(data);
    let pipeline = gpu.compute_pipeline(shader, &[Binding::Storage(&buffer)]);
    gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
    buffer.read()
}
