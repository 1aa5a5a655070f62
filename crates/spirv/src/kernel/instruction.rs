//! Sends each instruction of a kernel's block to the code that reads it.

use spirv::Op;

use crate::error::Result;
use crate::reader::{Item, Reader};
use crate::types::Kind;
use crate::words::Instruction;

impl Reader<'_> {
    /// Reads a load that needs no address: of a variable that is kept in values, or of a built-in.
    #[inline]
    pub(super) fn plain_load(&mut self, inst: Instruction<'_>) -> Result<bool> {
        if inst.op != Op::Load {
            return Ok(false);
        }
        match self.item(inst.word(2)?) {
            Item::Held(index) => {
                let value = self.load_variable(index)?;
                self.set_result_item(inst, value).map(|()| true)
            }
            Item::Declared(_) => self.load_built_in(inst),
            _ => Ok(false),
        }
    }

    pub(super) fn kernel_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Op::*;
        match inst.op {
            Store => match self.item(inst.word(0)?) {
                Item::Held(index) => {
                    let value = self.operand(inst.word(1)?)?;
                    self.store_variable(index, value)
                }
                _ => self.kernel_memory_instruction(inst),
            },
            Load | CopyMemory | CopyMemorySized => self.kernel_memory_instruction(inst),
            Variable => self.kernel_variable(inst),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.kernel_access_chain(inst)
            }
            Bitcast if !self.casts_pointer(inst)? => self.alu_instruction(inst),
            Bitcast
            | ConvertPtrToU
            | ConvertUToPtr
            | PtrCastToGeneric
            | GenericCastToPtr
            | GenericCastToPtrExplicit => self.pointer_cast(inst),
            PtrEqual | PtrNotEqual | PtrDiff => self.compare_addresses(inst),
            GenericPtrMemSemantics => self.fence_of_pointer(inst),
            FunctionCall if self.calls_missing_flush(inst)? => self.missing_flush(inst),
            FunctionCall => self.kernel_call(inst),
            Phi => {
                let (first, ty) = self.phi_locals(inst)?;
                let scalars = self.get_locals(first, ty);
                self.set_result(inst, &scalars)
            }
            LoopMerge | SelectionMerge | LifetimeStart | LifetimeStop => Ok(()),
            ExtInst => match self.item(inst.word(2)?) {
                Item::OpenCl => self.opencl_instruction(inst),
                Item::NonSemantic => self.instruction(inst),
                _ => Err(inst.unsupported()),
            },
            CompositeExtract | VectorExtractDynamic if self.is_per_axis(inst.word(2)?) => {
                self.extract_axis(inst)
            }
            ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert
            | FConvert | SatConvertSToU | SatConvertUToS | FDiv | FRem | FMod | IsFinite
            | IsNormal | SignBitSet | Ordered | Unordered | LessOrGreater => {
                self.kernel_conversion(inst)
            }
            SampledImage
            | Image
            | ImageSampleExplicitLod
            | ImageRead
            | ImageWrite
            | ImageQueryFormat
            | ImageQueryOrder
            | ImageQuerySizeLod
            | ImageQuerySize
            | ImageQueryLevels
            | ImageQuerySamples => self.kernel_image_instruction(inst),
            GroupAsyncCopy | GroupWaitEvents | GroupAll | GroupAny | GroupBroadcast | GroupIAdd
            | GroupFAdd | GroupFMin | GroupUMin | GroupSMin | GroupFMax | GroupUMax | GroupSMax => {
                self.group_instruction(inst)
            }
            AtomicFlagTestAndSet | AtomicFlagClear => self.atomic(inst),
            ArrayLength
            | ImageTexelPointer
            | ExtInstWithForwardRefsKHR
            | ImageSampleImplicitLod
            | ImageSampleDrefImplicitLod
            | ImageSampleDrefExplicitLod
            | ImageSampleProjImplicitLod
            | ImageSampleProjExplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageFetch
            | ImageGather
            | ImageDrefGather
            | ReadClockKHR
            | FragmentFetchAMD
            | BufferPointerEXT
            | UntypedVariableKHR
            | UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR
            | UntypedArrayLengthKHR
            | UntypedImageTexelPointerEXT
            | crate::words::newer::STAND_IN
            | ImageQueryLod => Err(inst.unsupported()),
            _ => self.instruction(inst),
        }
    }

    fn casts_pointer(&self, inst: Instruction<'_>) -> Result<bool> {
        let types = [self.ty(inst.word(0)?)?, self.typed(inst.word(2)?)?.0];
        Ok(types.iter().any(|&ty| matches!(self.types[ty].kind, Kind::Address { .. })))
    }
}
