//! The opcode table: which of the reader's methods translates each instruction of a function's body.

use spirv::Op;

use crate::error::Result;
use crate::reader::{Item, Reader};
use crate::words::{Instruction, newer};

macro_rules! opcodes {
    ($($method:ident: $($op:ident)+;)+) => {
        impl Reader<'_> {
            /// Translates an instruction that is neither a declaration nor control flow.
            pub fn instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
                match inst.op {
                    $($(Op::$op)|+ => self.$method(inst),)+
                    newer::STAND_IN => self.newer_instruction(inst),
                    _ => Err(inst.unsupported()),
                }
            }
        }
    };
}

opcodes! {
    memory_instruction: Load Store CopyMemory CopyMemorySized ArrayLength UntypedArrayLengthKHR;
    access_chain: AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain
        UntypedAccessChainKHR UntypedInBoundsAccessChainKHR UntypedPtrAccessChainKHR
        UntypedInBoundsPtrAccessChainKHR;
    compare_pointers: PtrEqual PtrNotEqual PtrDiff;
    function_variable: Variable UntypedVariableKHR;
    declare_constant: Undef;
    extended_instruction: ExtInst ExtInstWithForwardRefsKHR;
    ignore: Nop AssumeTrueKHR UntypedPrefetchKHR;
    change_line: Line NoLine;
    composite_instruction: VectorExtractDynamic VectorInsertDynamic VectorShuffle CompositeConstruct
        CompositeConstructReplicateEXT
        CompositeExtract CompositeInsert CopyObject Select CopyLogical ExpectKHR;
    linear_algebra: VectorTimesScalar MatrixTimesScalar VectorTimesMatrix MatrixTimesVector
        MatrixTimesMatrix OuterProduct Dot Transpose;
    matrix_instruction: CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR CooperativeMatrixMulAddKHR
        CooperativeMatrixLengthKHR;
    integer_dot: SDot UDot SUDot SDotAccSat UDotAccSat SUDotAccSat;
    alu_instruction: ConvertFToU ConvertFToS ConvertSToF ConvertUToF UConvert SConvert FConvert
        QuantizeToF16 ConvertPtrToU ConvertUToPtr Bitcast SNegate FNegate IAdd FAdd ISub FSub IMul
        FMul UDiv SDiv FDiv UMod SRem SMod FRem FMod IAddCarry ISubBorrow UMulExtended SMulExtended
        Any All IsNan IsInf LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot IEqual
        INotEqual UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan
        ULessThanEqual SLessThanEqual FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan
        FUnordLessThan FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual
        FOrdGreaterThanEqual FUnordGreaterThanEqual ShiftRightLogical ShiftRightArithmetic
        ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd Not BitFieldInsert BitFieldSExtract
        BitFieldUExtract BitReverse BitCount DPdx DPdy Fwidth DPdxFine DPdyFine FwidthFine
        DPdxCoarse DPdyCoarse FwidthCoarse FmaKHR UCountLeadingZerosINTEL
        UCountTrailingZerosINTEL AbsISubINTEL AbsUSubINTEL IAddSatINTEL UAddSatINTEL IAverageINTEL
        UAverageINTEL IAverageRoundedINTEL UAverageRoundedINTEL ISubSatINTEL USubSatINTEL
        IMul32x16INTEL UMul32x16INTEL;
    read_clock: ReadClockKHR;
    subgroup_as_group: GroupAll GroupAny GroupBroadcast GroupIAdd GroupFAdd GroupFMin GroupUMin
        GroupSMin GroupFMax GroupUMax GroupSMax GroupIAddNonUniformAMD GroupFAddNonUniformAMD
        GroupFMinNonUniformAMD GroupUMinNonUniformAMD GroupSMinNonUniformAMD GroupFMaxNonUniformAMD
        GroupUMaxNonUniformAMD GroupSMaxNonUniformAMD;
    image_instruction: SampledImage ImageSampleImplicitLod ImageSampleExplicitLod
        ImageSampleDrefImplicitLod ImageSampleDrefExplicitLod ImageSampleProjImplicitLod
        ImageSampleProjExplicitLod ImageSampleProjDrefImplicitLod ImageSampleProjDrefExplicitLod
        ImageFetch ImageGather ImageDrefGather ImageRead ImageWrite Image ImageQueryFormat
        ImageQueryOrder ImageQuerySizeLod ImageQuerySize ImageQueryLod ImageQueryLevels
        ImageQuerySamples;
    sparse_instruction: ImageSparseSampleImplicitLod ImageSparseSampleExplicitLod
        ImageSparseSampleDrefImplicitLod ImageSparseSampleDrefExplicitLod ImageSparseFetch
        ImageSparseGather ImageSparseDrefGather ImageSparseRead ImageSparseTexelsResident;
    fetch_fragment: FragmentMaskFetchAMD FragmentFetchAMD;
    texel_pointer: ImageTexelPointer UntypedImageTexelPointerEXT;
    buffer_pointer: BufferPointerEXT;
    geometry_instruction: EmitVertex EndPrimitive EmitStreamVertex EndStreamPrimitive;
    fragment_instruction: DemoteToHelperInvocation IsHelperInvocationEXT
        BeginInvocationInterlockEXT EndInvocationInterlockEXT;
    set_output_count: SetMeshOutputsEXT;
    structure_at_address: ConvertUToAccelerationStructureKHR;
    call_shaders: TraceRayKHR ExecuteCallableKHR;
    change_query: RayQueryInitializeKHR RayQueryTerminateKHR RayQueryGenerateIntersectionKHR
        RayQueryConfirmIntersectionKHR;
    proceed: RayQueryProceedKHR;
    read_query: RayQueryGetRayTMinKHR RayQueryGetRayFlagsKHR RayQueryGetWorldRayOriginKHR
        RayQueryGetWorldRayDirectionKHR RayQueryGetIntersectionCandidateAABBOpaqueKHR
        RayQueryGetIntersectionTypeKHR RayQueryGetIntersectionTKHR
        RayQueryGetIntersectionInstanceCustomIndexKHR RayQueryGetIntersectionInstanceIdKHR
        RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR
        RayQueryGetIntersectionGeometryIndexKHR RayQueryGetIntersectionPrimitiveIndexKHR
        RayQueryGetIntersectionBarycentricsKHR RayQueryGetIntersectionFrontFaceKHR
        RayQueryGetIntersectionObjectRayOriginKHR RayQueryGetIntersectionObjectRayDirectionKHR
        RayQueryGetIntersectionObjectToWorldKHR RayQueryGetIntersectionWorldToObjectKHR
        RayQueryGetIntersectionTriangleVertexPositionsKHR;
    barrier: ControlBarrier MemoryBarrier;
    atomic: AtomicLoad AtomicStore AtomicExchange AtomicCompareExchange AtomicCompareExchangeWeak
        AtomicIIncrement AtomicIDecrement AtomicIAdd AtomicISub AtomicSMin AtomicUMin AtomicSMax
        AtomicUMax AtomicAnd AtomicOr AtomicXor AtomicFAddEXT AtomicFMinEXT AtomicFMaxEXT;
    subgroup_instruction: GroupNonUniformElect GroupNonUniformAll GroupNonUniformAny
        GroupNonUniformAllEqual GroupNonUniformBroadcast GroupNonUniformBroadcastFirst
        GroupNonUniformBallot GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract
        GroupNonUniformBallotBitCount GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB
        GroupNonUniformShuffle GroupNonUniformShuffleXor GroupNonUniformShuffleUp
        GroupNonUniformShuffleDown GroupNonUniformIAdd GroupNonUniformFAdd GroupNonUniformIMul
        GroupNonUniformFMul GroupNonUniformSMin GroupNonUniformUMin GroupNonUniformFMin
        GroupNonUniformSMax GroupNonUniformUMax GroupNonUniformFMax GroupNonUniformBitwiseAnd
        GroupNonUniformBitwiseOr GroupNonUniformBitwiseXor GroupNonUniformLogicalAnd
        GroupNonUniformLogicalOr GroupNonUniformLogicalXor GroupNonUniformQuadBroadcast
        GroupNonUniformQuadSwap GroupNonUniformRotateKHR GroupNonUniformQuadAllKHR
        GroupNonUniformQuadAnyKHR SubgroupBallotKHR SubgroupFirstInvocationKHR SubgroupAllKHR
        SubgroupAnyKHR SubgroupAllEqualKHR SubgroupReadInvocationKHR;
}

impl Reader<'_> {
    /// The opcode of the instruction being read, even if the grammar lacks it.
    pub fn opcode_number(&self) -> u32 {
        self.words[self.position] & 0xffff
    }

    fn newer_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        match self.opcode_number() {
            newer::FLOAT_DOT_32 | newer::FLOAT_DOT_16 => self.mixed_float_dot(inst),
            _ => Err(inst.unsupported()),
        }
    }

    fn ignore(&self, _: Instruction<'_>) -> Result<()> {
        Ok(())
    }

    fn change_line(&mut self, _: Instruction<'_>) -> Result<()> {
        self.locate(self.position);
        Ok(())
    }

    fn extended_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        match self.item(inst.word(2)?) {
            Item::Glsl => self.glsl_instruction(inst),
            Item::Amd(set) => self.amd_instruction(inst, set),
            Item::NonSemantic => self.change_line(inst),
            _ => Err(inst.unsupported()),
        }
    }
}
