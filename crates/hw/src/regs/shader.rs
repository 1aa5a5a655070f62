//! The programs of the graphics stages: address, resources and user data.
//!
//! A merged stage takes its address from its first half (`ES`, `LS`) and all else from its second
//! (`GS`, `HS`). NGG runs as the merged ES-GS stage. From GFX11 on, what AMD still calls the
//! program address of a second half is the address that its waves get in s0 and s1.

use super::table::registers;

registers! {
    SPI_SHADER_PGM_LO_PS @ 0x0b020 {}
    SPI_SHADER_PGM_HI_PS @ 0x0b024 {}
    SPI_SHADER_PGM_RSRC1_PS @ 0x0b028 {
        VGPRS: 0..=5,
        SGPRS: 6..=9,
        PRIORITY: 10..=11,
        FLOAT_MODE: 12..=19,
        PRIVILEGED: 20,
        DX10_CLAMP: 21,
        IEEE_MODE: 23,
        CU_GROUP_DISABLE: 24,
        MEM_ORDERED: 25,
        FWD_PROGRESS: 26,
        LOAD_PROVOKING_VTX: 27,
        FP16_OVFL: 29,
    }
    SPI_SHADER_PGM_RSRC2_PS @ 0x0b02c {
        SCRATCH_EN: 0,
        USER_SGPR: 1..=5,
        TRAP_PRESENT: 6,
        WAVE_CNT_EN: 7,
        EXTRA_LDS_SIZE: 8..=15,
        EXCP_EN: 16..=24,
        LOAD_COLLISION_WAVEID: 25,
        LOAD_INTRAWAVE_COLLISION: 26,
        USER_SGPR_MSB: 27,
        SHARED_VGPR_CNT: 28..=31,
    }
    SPI_SHADER_PGM_RSRC3_PS @ 0x0b01c {
        CU_EN: 0..=15,
        WAVE_LIMIT: 16..=21,
        LOCK_LOW_THRESHOLD: { Gfx10_3: 22..=25, Gfx11: none },
        LDS_GROUP_SIZE: { Gfx11: 22..=23 },
    }
    SPI_SHADER_PGM_RSRC4_PS @ 0x0b004 {
        CU_EN: 0..=15,
        INST_PREF_SIZE: { Gfx11: 16..=21 },
        TRAP_ON_START: { Gfx11: 29 },
        TRAP_ON_END: { Gfx11: 30 },
        IMAGE_OP: { Gfx11: 31 },
    }
    SPI_SHADER_USER_DATA_PS @ 0x0b030 [32; 4] {}
    SPI_SHADER_PGM_LO_VS @ { Gfx10_3: 0x0b120, Gfx11: none } {}
    SPI_SHADER_PGM_HI_VS @ { Gfx10_3: 0x0b124, Gfx11: none } {}
    SPI_SHADER_PGM_RSRC1_VS @ { Gfx10_3: 0x0b128, Gfx11: none } {
        VGPRS: 0..=5,
        SGPRS: 6..=9,
        PRIORITY: 10..=11,
        FLOAT_MODE: 12..=19,
        PRIVILEGED: 20,
        DX10_CLAMP: 21,
        IEEE_MODE: 23,
        VGPR_COMP_CNT: 24..=25,
        CU_GROUP_ENABLE: 26,
        MEM_ORDERED: 27,
        FWD_PROGRESS: 28,
        FP16_OVFL: 31,
    }
    SPI_SHADER_PGM_RSRC2_VS @ { Gfx10_3: 0x0b12c, Gfx11: none } {
        SCRATCH_EN: 0,
        USER_SGPR: 1..=5,
        TRAP_PRESENT: 6,
        OC_LDS_EN: 7,
        SO_BASE0_EN: 8,
        SO_BASE1_EN: 9,
        SO_BASE2_EN: 10,
        SO_BASE3_EN: 11,
        SO_EN: 12,
        EXCP_EN: 13..=21,
        PC_BASE_EN: 22,
        DISPATCH_DRAW_EN: 24,
        USER_SGPR_MSB: 27,
        SHARED_VGPR_CNT: 28..=31,
    }
    SPI_SHADER_PGM_RSRC3_VS @ { Gfx10_3: 0x0b118, Gfx11: none } {
        CU_EN: 0..=15,
        WAVE_LIMIT: 16..=21,
        LOCK_LOW_THRESHOLD: 22..=25,
    }
    SPI_SHADER_PGM_RSRC4_VS @ { Gfx10_3: 0x0b104, Gfx11: none } { CU_EN: 0..=15 }
    SPI_SHADER_USER_DATA_VS @ { Gfx10_3: 0x0b130, Gfx11: none } [32; 4] {}
    SPI_SHADER_PGM_LO_GS @ { Gfx10_3: 0x0b220, Gfx11: none } {}
    SPI_SHADER_PGM_HI_GS @ { Gfx10_3: 0x0b224, Gfx11: none } {}
    SPI_SHADER_PGM_RSRC1_GS @ 0x0b228 {
        VGPRS: 0..=5,
        SGPRS: 6..=9,
        PRIORITY: 10..=11,
        FLOAT_MODE: 12..=19,
        PRIVILEGED: 20,
        DX10_CLAMP: 21,
        IEEE_MODE: 23,
        CU_GROUP_ENABLE: 24,
        MEM_ORDERED: 25,
        FWD_PROGRESS: 26,
        WGP_MODE: 27,
        GS_VGPR_COMP_CNT: 29..=30,
        FP16_OVFL: 31,
    }
    SPI_SHADER_PGM_RSRC2_GS @ 0x0b22c {
        SCRATCH_EN: 0,
        USER_SGPR: 1..=5,
        TRAP_PRESENT: 6,
        EXCP_EN: 7..=15,
        ES_VGPR_COMP_CNT: 16..=17,
        OC_LDS_EN: 18,
        LDS_SIZE: 19..=26,
        USER_SGPR_MSB: 27,
        SHARED_VGPR_CNT: 28..=31,
    }
    SPI_SHADER_PGM_RSRC3_GS @ 0x0b21c {
        CU_EN: 0..=15,
        WAVE_LIMIT: 16..=21,
        LOCK_LOW_THRESHOLD: 22..=25,
        GROUP_FIFO_DEPTH: 26..=31,
    }
    SPI_SHADER_PGM_RSRC4_GS @ 0x0b204 {
        CU_EN: { Gfx10_3: 0..=15, Gfx11: 0..=0 },
        SPI_SHADER_LATE_ALLOC_GS: 16..=22,
        PH_THROTTLE_EN: { Gfx11: 14 },
        SPI_THROTTLE_EN: { Gfx11: 15 },
        INST_PREF_SIZE: { Gfx11: 23..=28 },
        TRAP_ON_START: { Gfx11: 29 },
        TRAP_ON_END: { Gfx11: 30 },
        IMAGE_OP: { Gfx11: 31 },
    }
    SPI_SHADER_USER_DATA_GS @ 0x0b230 [32; 4] {}
    // Each of these is one less than the workgroup's size.
    SPI_SHADER_GS_MESHLET_DIM @ { Gfx11: 0x0b2b0 } {
        MESHLET_NUM_THREAD_X: 0..=7,
        MESHLET_NUM_THREAD_Y: 8..=15,
        MESHLET_NUM_THREAD_Z: 16..=23,
        MESHLET_THREADGROUP_SIZE: 24..=31,
    }
    SPI_SHADER_GS_MESHLET_EXP_ALLOC @ { Gfx11: 0x0b2b4 } {
        MAX_EXP_VERTS: 0..=8,
        MAX_EXP_PRIMS: 9..=17,
    }
    SPI_SHADER_PGM_LO_HS @ { Gfx10_3: 0x0b420, Gfx11: none } {}
    SPI_SHADER_PGM_HI_HS @ { Gfx10_3: 0x0b424, Gfx11: none } {}
    SPI_SHADER_PGM_RSRC1_HS @ 0x0b428 {
        VGPRS: 0..=5,
        SGPRS: 6..=9,
        PRIORITY: 10..=11,
        FLOAT_MODE: 12..=19,
        PRIVILEGED: 20,
        DX10_CLAMP: 21,
        IEEE_MODE: 23,
        MEM_ORDERED: 24,
        FWD_PROGRESS: 25,
        WGP_MODE: 26,
        LS_VGPR_COMP_CNT: 28..=29,
        FP16_OVFL: 30,
    }
    SPI_SHADER_PGM_RSRC2_HS @ 0x0b42c {
        SCRATCH_EN: 0,
        USER_SGPR: 1..=5,
        TRAP_PRESENT: 6,
        OC_LDS_EN: 7,
        TG_SIZE_EN: 8,
        EXCP_EN: 9..=17,
        LDS_SIZE: 18..=26,
        USER_SGPR_MSB: 27,
        SHARED_VGPR_CNT: 28..=31,
    }
    SPI_SHADER_PGM_RSRC3_HS @ 0x0b41c {
        WAVE_LIMIT: 0..=5,
        LOCK_LOW_THRESHOLD: 6..=9,
        GROUP_FIFO_DEPTH: 10..=15,
        CU_EN: 16..=31,
    }
    SPI_SHADER_PGM_RSRC4_HS @ 0x0b404 {
        CU_EN: 0..=15,
        INST_PREF_SIZE: { Gfx11: 16..=21 },
        TRAP_ON_START: { Gfx11: 29 },
        TRAP_ON_END: { Gfx11: 30 },
        IMAGE_OP: { Gfx11: 31 },
    }
    SPI_SHADER_USER_DATA_HS @ 0x0b430 [32; 4] {}
    SPI_SHADER_PGM_LO_ES @ 0x0b320 {}
    SPI_SHADER_PGM_HI_ES @ 0x0b324 {}
    SPI_SHADER_PGM_LO_LS @ 0x0b520 {}
    SPI_SHADER_PGM_HI_LS @ 0x0b524 {}
    SPI_SHADER_USER_DATA_ADDR_LO_GS @ { Gfx10_3: 0x0b208, Gfx11: 0x0b220 } {}
    SPI_SHADER_USER_DATA_ADDR_HI_GS @ { Gfx10_3: 0x0b20c, Gfx11: 0x0b224 } {}
    SPI_SHADER_USER_DATA_ADDR_LO_HS @ { Gfx10_3: 0x0b408, Gfx11: 0x0b420 } {}
    SPI_SHADER_USER_DATA_ADDR_HI_HS @ { Gfx10_3: 0x0b40c, Gfx11: 0x0b424 } {}
    SPI_SHADER_REQ_CTRL_PS @ 0x0b0c0 {
        SOFT_GROUPING_EN: 0,
        NUMBER_OF_REQUESTS_PER_CU: 1..=4,
        SOFT_GROUPING_ALLOCATION_TIMEOUT: 5..=8,
        HARD_LOCK_HYSTERESIS: 9,
        HARD_LOCK_LOW_THRESHOLD: 10..=14,
        PRODUCER_REQUEST_LOCKOUT: 15,
        GLOBAL_SCANNING_EN: 16,
        ALLOCATION_RATE_THROTTLING_THRESHOLD: 17..=19,
    }
    SPI_SHADER_REQ_CTRL_VS @ { Gfx10_3: 0x0b1c0, Gfx11: none } {
        SOFT_GROUPING_EN: 0,
        NUMBER_OF_REQUESTS_PER_CU: 1..=4,
        SOFT_GROUPING_ALLOCATION_TIMEOUT: 5..=8,
        HARD_LOCK_HYSTERESIS: 9,
        HARD_LOCK_LOW_THRESHOLD: 10..=14,
        PRODUCER_REQUEST_LOCKOUT: 15,
        GLOBAL_SCANNING_EN: 16,
        ALLOCATION_RATE_THROTTLING_THRESHOLD: 17..=19,
    }
    SPI_SHADER_LATE_ALLOC_VS @ { Gfx10_3: 0x0b11c, Gfx11: none } { LIMIT: 0..=5 }
    SPI_SHADER_USER_ACCUM_PS @ 0x0b0c8 [4; 4] {}
    SPI_SHADER_USER_ACCUM_VS @ { Gfx10_3: 0x0b1c8, Gfx11: none } [4; 4] {}
    SPI_SHADER_USER_ACCUM_ESGS @ 0x0b2c8 [4; 4] {}
    SPI_SHADER_USER_ACCUM_LSHS @ 0x0b4c8 [4; 4] {}
}
