//! The colour block: render targets, blending and logic operations.

use super::table::registers;
use super::values::*;

registers! {
    CB_TARGET_MASK @ 0x28238 {
        TARGET0_ENABLE: 0..=3,
        TARGET1_ENABLE: 4..=7,
        TARGET2_ENABLE: 8..=11,
        TARGET3_ENABLE: 12..=15,
        TARGET4_ENABLE: 16..=19,
        TARGET5_ENABLE: 20..=23,
        TARGET6_ENABLE: 24..=27,
        TARGET7_ENABLE: 28..=31,
    }
    CB_SHADER_MASK @ 0x2823c {
        OUTPUT0_ENABLE: 0..=3,
        OUTPUT1_ENABLE: 4..=7,
        OUTPUT2_ENABLE: 8..=11,
        OUTPUT3_ENABLE: 12..=15,
        OUTPUT4_ENABLE: 16..=19,
        OUTPUT5_ENABLE: 20..=23,
        OUTPUT6_ENABLE: 24..=27,
        OUTPUT7_ENABLE: 28..=31,
    }
    CB_RMI_GL2_CACHE_CONTROL @ 0x28410 {
        CMASK_WR_POLICY: 0..=1 as WritePolicy,
        FMASK_WR_POLICY: 2..=3 as WritePolicy,
        DCC_WR_POLICY: 4..=5 as WritePolicy,
        COLOR_WR_POLICY: 6..=7 as WritePolicy,
        CMASK_RD_POLICY: 16..=17 as ReadPolicy,
        FMASK_RD_POLICY: 18..=19 as ReadPolicy,
        DCC_RD_POLICY: 20..=21 as ReadPolicy,
        COLOR_RD_POLICY: 22..=23 as ReadPolicy,
        CMASK_L3_BYPASS: 24,
        FMASK_L3_BYPASS: 25,
        DCC_L3_BYPASS: 26,
        COLOR_L3_BYPASS: 27,
        FMASK_BIG_PAGE: 30,
        COLOR_BIG_PAGE: 31,
    }
    CB_BLEND_RED @ 0x28414 as f32 {}
    CB_BLEND_GREEN @ 0x28418 as f32 {}
    CB_BLEND_BLUE @ 0x2841c as f32 {}
    CB_BLEND_ALPHA @ 0x28420 as f32 {}
    CB_DCC_CONTROL @ 0x28424 {
        OVERWRITE_COMBINER_DISABLE: 0,
        OVERWRITE_COMBINER_WATERMARK: 2..=6,
        DISABLE_CONSTANT_ENCODE_AC01: 8,
        DISABLE_CONSTANT_ENCODE_SINGLE: 9,
        DISABLE_CONSTANT_ENCODE_REG: 10,
        DISABLE_ELIMFC_SKIP_OF_AC01: 12,
        DISABLE_ELIMFC_SKIP_OF_SINGLE: 13,
        ENABLE_ELIMFC_SKIP_OF_REG: 14,
    }
    CB_COVERAGE_OUT_CONTROL @ 0x28428 {
        COVERAGE_OUT_ENABLE: 0,
        COVERAGE_OUT_MRT: 1..=3,
        COVERAGE_OUT_CHANNEL: 4..=5,
        COVERAGE_OUT_SAMPLES: 8..=11,
    }
    CB_BLEND_CONTROL @ 0x28780 [8; 4] {
        COLOR_SRCBLEND: 0..=4 as BlendFactor,
        COLOR_COMB_FCN: 5..=7 as CombFunc,
        COLOR_DESTBLEND: 8..=12 as BlendFactor,
        ALPHA_SRCBLEND: 16..=20 as BlendFactor,
        ALPHA_COMB_FCN: 21..=23 as CombFunc,
        ALPHA_DESTBLEND: 24..=28 as BlendFactor,
        SEPARATE_ALPHA_BLEND: 29,
        ENABLE: 30,
        DISABLE_ROP3: 31,
    }
    CB_COLOR_CONTROL @ 0x28808 {
        DISABLE_DUAL_QUAD: 0,
        ENABLE_1FRAG_PS_INVOKE: 1,
        DEGAMMA_ENABLE: 3,
        MODE: 4..=6 as CbMode,
        ROP3: 16..=23 as Rop3,
    }
    CB_COLOR_BASE @ 0x28c60 [8; 60] {}
    CB_COLOR_PITCH @ 0x28c64 [8; 60] {}
    CB_COLOR_SLICE @ 0x28c68 [8; 60] {}
    CB_COLOR_VIEW @ 0x28c6c [8; 60] { SLICE_START: 0..=12, SLICE_MAX: 13..=25, MIP_LEVEL: 26..=29 }
    CB_COLOR_INFO @ 0x28c70 [8; 60] {
        ENDIAN: 0..=1,
        FORMAT: 2..=6,
        LINEAR_GENERAL: 7,
        NUMBER_TYPE: 8..=10,
        COMP_SWAP: 11..=12,
        FAST_CLEAR: 13,
        COMPRESSION: 14,
        BLEND_CLAMP: 15,
        BLEND_BYPASS: 16,
        SIMPLE_FLOAT: 17,
        ROUND_MODE: 18,
        CMASK_IS_LINEAR: 19,
        BLEND_OPT_DONT_RD_DST: 20..=22,
        BLEND_OPT_DISCARD_PIXEL: 23..=25,
        FMASK_COMPRESSION_DISABLE: 26,
        FMASK_COMPRESS_1FRAG_ONLY: 27,
        DCC_ENABLE: 28,
        CMASK_ADDR_TYPE: 29..=30,
        NBC_TILING: 31,
    }
    CB_COLOR_ATTRIB @ 0x28c74 [8; 60] {
        TILE_MODE_INDEX: 0..=4,
        FMASK_TILE_MODE_INDEX: 5..=9,
        FMASK_BANK_HEIGHT: 10..=11,
        NUM_SAMPLES: 12..=14,
        NUM_FRAGMENTS: 15..=16,
        FORCE_DST_ALPHA_1: 17,
        DISABLE_FMASK_NOFETCH_OPT: 18,
        LIMIT_COLOR_FETCH_TO_256B_MAX: 19,
    }
    CB_COLOR_DCC_CONTROL @ 0x28c78 [8; 60] {
        OVERWRITE_COMBINER_DISABLE: 0,
        KEY_CLEAR_ENABLE: 1,
        MAX_UNCOMPRESSED_BLOCK_SIZE: 2..=3,
        MIN_COMPRESSED_BLOCK_SIZE: 4,
        MAX_COMPRESSED_BLOCK_SIZE: 5..=6,
        COLOR_TRANSFORM: 7..=8,
        INDEPENDENT_64B_BLOCKS: 9,
        LOSSY_RGB_PRECISION: 10..=13,
        LOSSY_ALPHA_PRECISION: 14..=17,
        DISABLE_CONSTANT_ENCODE_REG: 18,
        ENABLE_CONSTANT_ENCODE_REG_WRITE: 19,
        INDEPENDENT_128B_BLOCKS: 20,
        SKIP_LOW_COMP_RATIO: 21,
        DCC_COMPRESS_DISABLE: 22,
    }
    CB_COLOR_CMASK @ 0x28c7c [8; 60] {}
    CB_COLOR_CMASK_SLICE @ 0x28c80 [8; 60] {}
    CB_COLOR_FMASK @ 0x28c84 [8; 60] {}
    CB_COLOR_FMASK_SLICE @ 0x28c88 [8; 60] {}
    CB_COLOR_CLEAR_WORD0 @ 0x28c8c [8; 60] {}
    CB_COLOR_CLEAR_WORD1 @ 0x28c90 [8; 60] {}
    CB_COLOR_DCC_BASE @ 0x28c94 [8; 60] {}
    CB_COLOR_BASE_EXT @ 0x28e40 [8; 4] {}
    CB_COLOR_CMASK_BASE_EXT @ 0x28e60 [8; 4] {}
    CB_COLOR_FMASK_BASE_EXT @ 0x28e80 [8; 4] {}
    CB_COLOR_DCC_BASE_EXT @ 0x28ea0 [8; 4] {}
    CB_COLOR_ATTRIB2 @ 0x28ec0 [8; 4] { MIP0_HEIGHT: 0..=13, MIP0_WIDTH: 14..=27, MAX_MIP: 28..=31 }
    CB_COLOR_ATTRIB3 @ 0x28ee0 [8; 4] {
        MIP0_DEPTH: 0..=12,
        META_LINEAR: 13,
        COLOR_SW_MODE: 14..=18,
        FMASK_SW_MODE: 19..=23,
        RESOURCE_TYPE: 24..=25,
        CMASK_PIPE_ALIGNED: 26,
        RESOURCE_LEVEL: 27..=29,
        DCC_PIPE_ALIGNED: 30,
        VRS_RATE_HINT_ENABLE: 31,
    }
}
