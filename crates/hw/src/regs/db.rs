//! The depth block: depth and stencil surfaces, tests and occlusion counts.

use super::table::registers;
use super::values::*;

registers! {
    DB_RENDER_CONTROL @ 0x28000 {
        DEPTH_CLEAR_ENABLE: 0,
        STENCIL_CLEAR_ENABLE: 1,
        DEPTH_COPY: 2,
        STENCIL_COPY: 3,
        RESUMMARIZE_ENABLE: 4,
        STENCIL_COMPRESS_DISABLE: 5,
        DEPTH_COMPRESS_DISABLE: 6,
        COPY_CENTROID: 7,
        COPY_SAMPLE: 8..=11,
        DECOMPRESS_ENABLE: 12,
        PS_INVOKE_DISABLE: { Gfx10_3: 13, Gfx11: 14 },
        OREO_MODE: { Gfx11: 16..=17 },
        FORCE_OREO_MODE: { Gfx11: 18 },
        FORCE_EXPORT_ORDER: { Gfx11: 19 },
        MAX_ALLOWED_TILES_IN_WAVE: { Gfx11: 20..=23 },
    }
    DB_COUNT_CONTROL @ 0x28004 {
        ZPASS_INCREMENT_DISABLE: { Gfx10_3: 0, Gfx11: none },
        PERFECT_ZPASS_COUNTS: 1,
        DISABLE_CONSERVATIVE_ZPASS_COUNTS: 2,
        ENHANCED_CONSERVATIVE_ZPASS_COUNTS: 3,
        SAMPLE_RATE: 4..=6,
        ZPASS_ENABLE: 8..=11,
        ZFAIL_ENABLE: 12..=15,
        SFAIL_ENABLE: 16..=19,
        DBFAIL_ENABLE: 20..=23,
        SLICE_EVEN_ENABLE: 24..=27,
        SLICE_ODD_ENABLE: 28..=31,
    }
    DB_DEPTH_VIEW @ 0x28008 {
        SLICE_START: 0..=10,
        SLICE_START_HI: 11..=12,
        SLICE_MAX: 13..=23,
        Z_READ_ONLY: 24,
        STENCIL_READ_ONLY: 25,
        MIPID: 26..=29,
        SLICE_MAX_HI: 30..=31,
    }
    DB_RENDER_OVERRIDE @ 0x2800c {
        FORCE_HIZ_ENABLE: 0..=1 as ForceControl,
        FORCE_HIS_ENABLE0: 2..=3 as ForceControl,
        FORCE_HIS_ENABLE1: 4..=5 as ForceControl,
        FORCE_SHADER_Z_ORDER: 6,
        FAST_Z_DISABLE: 7,
        FAST_STENCIL_DISABLE: 8,
        NOOP_CULL_DISABLE: 9,
        FORCE_COLOR_KILL: 10,
        FORCE_Z_READ: 11,
        FORCE_STENCIL_READ: 12,
        FORCE_FULL_Z_RANGE: 13..=14 as ForceControl,
        FORCE_QC_SMASK_CONFLICT: { Gfx10_3: 15, Gfx11: none },
        DISABLE_VIEWPORT_CLAMP: 16,
        IGNORE_SC_ZRANGE: 17,
        DISABLE_FULLY_COVERED: 18,
        FORCE_Z_LIMIT_SUMM: 19..=20,
        MAX_TILES_IN_DTT: 21..=25,
        DISABLE_TILE_RATE_TILES: 26,
        FORCE_Z_DIRTY: 27,
        FORCE_STENCIL_DIRTY: 28,
        FORCE_Z_VALID: 29,
        FORCE_STENCIL_VALID: 30,
        PRESERVE_COMPRESSION: 31,
    }
    DB_RENDER_OVERRIDE2 @ 0x28010 {
        PARTIAL_SQUAD_LAUNCH_CONTROL: 0..=1,
        PARTIAL_SQUAD_LAUNCH_COUNTDOWN: 2..=4,
        DISABLE_ZMASK_EXPCLEAR_OPTIMIZATION: 5,
        DISABLE_SMEM_EXPCLEAR_OPTIMIZATION: 6,
        DISABLE_COLOR_ON_VALIDATION: 7,
        DECOMPRESS_Z_ON_FLUSH: 8,
        DISABLE_REG_SNOOP: 9,
        DEPTH_BOUNDS_HIER_DEPTH_DISABLE: 10,
        SEPARATE_HIZS_FUNC_ENABLE: 11,
        HIZ_ZFUNC: 12..=14 as CompareFrag,
        HIS_SFUNC_FF: 15..=17,
        HIS_SFUNC_BF: 18..=20,
        PRESERVE_ZRANGE: 21,
        PRESERVE_SRESULTS: 22,
        DISABLE_FAST_PASS: 23,
        ALLOW_PARTIAL_RES_HIER_KILL: 25,
        FORCE_VRS_RATE_FINE: { Gfx10_3: 26, Gfx11: none },
        CENTROID_COMPUTATION_MODE: 27..=28,
        DISABLE_NOZ: { Gfx11: 29 },
    }
    DB_HTILE_DATA_BASE @ 0x28014 {}
    DB_DEPTH_SIZE_XY @ 0x2801c { X_MAX: 0..=13, Y_MAX: 16..=29 }
    DB_DEPTH_BOUNDS_MIN @ 0x28020 as f32 {}
    DB_DEPTH_BOUNDS_MAX @ 0x28024 as f32 {}
    DB_STENCIL_CLEAR @ 0x28028 { CLEAR: 0..=7 }
    DB_DEPTH_CLEAR @ 0x2802c as f32 {}
    DB_DFSM_CONTROL @ { Gfx10_3: 0x28038, Gfx11: none } {
        PUNCHOUT_MODE: 0..=1 as PunchoutMode,
        POPS_DRAIN_PS_ON_OVERLAP: 2,
        DISALLOW_OVERFLOW: 3,
    }
    DB_RESERVED_REG_2 @ 0x2803c { RESOURCE_LEVEL: { Gfx10_3: 28..=31, Gfx11: none } }
    DB_Z_INFO @ 0x28040 {
        FORMAT: 0..=1 as ZFormat,
        NUM_SAMPLES: 2..=3,
        SW_MODE: 4..=8,
        FAULT_BEHAVIOR: 9..=10 as FaultBehavior,
        ITERATE_FLUSH: 11,
        PARTIALLY_RESIDENT: 12,
        MAXMIP: 16..=19,
        ITERATE_256: 20,
        DECOMPRESS_ON_N_ZPLANES: 23..=26,
        ALLOW_EXPCLEAR: 27,
        READ_SIZE: 28,
        TILE_SURFACE_ENABLE: 29,
        ZRANGE_PRECISION: 31,
    }
    DB_STENCIL_INFO @ 0x28044 {
        FORMAT: 0..=0 as StencilFormat,
        SW_MODE: 4..=8,
        FAULT_BEHAVIOR: 9..=10 as FaultBehavior,
        ITERATE_FLUSH: 11,
        PARTIALLY_RESIDENT: 12,
        ITERATE_256: 20,
        ALLOW_EXPCLEAR: 27,
        TILE_STENCIL_DISABLE: 29,
    }
    DB_Z_READ_BASE @ 0x28048 {}
    DB_STENCIL_READ_BASE @ 0x2804c {}
    DB_Z_WRITE_BASE @ 0x28050 {}
    DB_STENCIL_WRITE_BASE @ 0x28054 {}
    DB_VRS_OVERRIDE_CNTL @ { Gfx10_3: 0x28064, Gfx11: none } {
        VRS_OVERRIDE_RATE_COMBINER_MODE: 0..=2 as VrsCombiner,
        VRS_OVERRIDE_RATE_X: 4..=5,
        VRS_OVERRIDE_RATE_Y: 6..=7,
    }
    DB_Z_READ_BASE_HI @ 0x28068 {}
    DB_STENCIL_READ_BASE_HI @ 0x2806c {}
    DB_Z_WRITE_BASE_HI @ 0x28070 {}
    DB_STENCIL_WRITE_BASE_HI @ 0x28074 {}
    DB_HTILE_DATA_BASE_HI @ 0x28078 {}
    DB_RMI_L2_CACHE_CONTROL @ 0x2807c {
        Z_WR_POLICY: { Gfx10_3: 0..=1 } as WritePolicy,
        S_WR_POLICY: { Gfx10_3: 2..=3 } as WritePolicy,
        HTILE_WR_POLICY: { Gfx10_3: 4..=5 } as WritePolicy,
        ZPCPSD_WR_POLICY: { Gfx10_3: 6..=7 } as WritePolicy,
        Z_RD_POLICY: { Gfx10_3: 16..=17 } as ReadPolicy,
        S_RD_POLICY: { Gfx10_3: 18..=19 } as ReadPolicy,
        HTILE_RD_POLICY: { Gfx10_3: 20..=21 } as ReadPolicy,
        Z_BIG_PAGE: 24,
        S_BIG_PAGE: 25,
        Z_NOALLOC: 26,
        S_NOALLOC: 27,
        HTILE_NOALLOC: 28,
        ZPCPSD_NOALLOC: 29,
    }
    DB_STENCIL_CONTROL @ 0x2842c {
        STENCILFAIL: 0..=3 as StencilOp,
        STENCILZPASS: 4..=7 as StencilOp,
        STENCILZFAIL: 8..=11 as StencilOp,
        STENCILFAIL_BF: 12..=15 as StencilOp,
        STENCILZPASS_BF: 16..=19 as StencilOp,
        STENCILZFAIL_BF: 20..=23 as StencilOp,
    }
    DB_STENCILREFMASK @ 0x28430 {
        STENCILTESTVAL: 0..=7,
        STENCILMASK: 8..=15,
        STENCILWRITEMASK: 16..=23,
        STENCILOPVAL: 24..=31,
    }
    DB_STENCILREFMASK_BF @ 0x28434 {
        STENCILTESTVAL_BF: 0..=7,
        STENCILMASK_BF: 8..=15,
        STENCILWRITEMASK_BF: 16..=23,
        STENCILOPVAL_BF: 24..=31,
    }
    DB_DEPTH_CONTROL @ 0x28800 {
        STENCIL_ENABLE: 0,
        Z_ENABLE: 1,
        Z_WRITE_ENABLE: 2,
        DEPTH_BOUNDS_ENABLE: 3,
        ZFUNC: 4..=6 as CompareFrag,
        BACKFACE_ENABLE: 7,
        STENCILFUNC: 8..=10 as CompareFrag,
        STENCILFUNC_BF: 20..=22 as CompareFrag,
        ENABLE_COLOR_WRITES_ON_DEPTH_FAIL: 30,
        DISABLE_COLOR_WRITES_ON_DEPTH_PASS: 31,
    }
    DB_EQAA @ 0x28804 {
        MAX_ANCHOR_SAMPLES: 0..=2,
        PS_ITER_SAMPLES: 4..=6,
        MASK_EXPORT_NUM_SAMPLES: 8..=10,
        ALPHA_TO_MASK_NUM_SAMPLES: 12..=14,
        HIGH_QUALITY_INTERSECTIONS: 16,
        INCOHERENT_EQAA_READS: 17,
        INTERPOLATE_COMP_Z: 18,
        INTERPOLATE_SRC_Z: 19,
        STATIC_ANCHOR_ASSOCIATIONS: 20,
        ALPHA_TO_MASK_EQAA_DISABLE: 21,
        OVERRASTERIZATION_AMOUNT: 24..=26,
        ENABLE_POSTZ_OVERRASTERIZATION: 27,
    }
    DB_SHADER_CONTROL @ 0x2880c {
        Z_EXPORT_ENABLE: 0,
        STENCIL_TEST_VAL_EXPORT_ENABLE: 1,
        STENCIL_OP_VAL_EXPORT_ENABLE: 2,
        Z_ORDER: 4..=5 as ZOrder,
        KILL_ENABLE: 6,
        COVERAGE_TO_MASK_ENABLE: 7,
        MASK_EXPORT_ENABLE: 8,
        EXEC_ON_HIER_FAIL: 9,
        EXEC_ON_NOOP: 10,
        ALPHA_TO_MASK_DISABLE: 11,
        DEPTH_BEFORE_SHADER: 12,
        CONSERVATIVE_Z_EXPORT: 13..=14 as ConservativeZExport,
        DUAL_QUAD_DISABLE: 15,
        PRIMITIVE_ORDERED_PIXEL_SHADER: 16,
        EXEC_IF_OVERLAPPED: { Gfx10_3: 17, Gfx11: none },
        POPS_OVERLAP_NUM_SAMPLES: { Gfx10_3: 20..=22, Gfx11: none },
        PRE_SHADER_DEPTH_COVERAGE_ENABLE: 23,
        OREO_BLEND_ENABLE: { Gfx11: 24 },
        OVERRIDE_INTRINSIC_RATE_ENABLE: { Gfx11: 25 },
        OVERRIDE_INTRINSIC_RATE: { Gfx11: 26..=28 },
    }
    DB_HTILE_SURFACE @ 0x28abc {
        FULL_CACHE: 1,
        DST_OUTSIDE_ZERO_TO_ONE: 16,
        PIPE_ALIGNED: 18,
        VRS_HTILE_ENCODING: { Gfx10_3: 19..=20, Gfx11: none } as VrsHtileEncoding,
    }
    DB_SRESULTS_COMPARE_STATE0 @ 0x28ac0 {}
    DB_SRESULTS_COMPARE_STATE1 @ 0x28ac4 {}
    DB_PRELOAD_CONTROL @ 0x28ac8 {}
    DB_ALPHA_TO_MASK @ 0x28b70 {
        ALPHA_TO_MASK_ENABLE: 0,
        ALPHA_TO_MASK_OFFSET0: 8..=9,
        ALPHA_TO_MASK_OFFSET1: 10..=11,
        ALPHA_TO_MASK_OFFSET2: 12..=13,
        ALPHA_TO_MASK_OFFSET3: 14..=15,
        OFFSET_ROUND: 16,
    }
}
