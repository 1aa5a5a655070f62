//! The registers that are stored but never read, and why. A test holds every register of the table
//! to being either used in this crate or named here. Of the registers that are used, fields that
//! only tune speed, such as cache policies and priorities, are ignored too.
//!
//! # They choose where and when work runs, never its result
//!
//! `strict` checks those of their values that hang a Radeon.
//!
//! - Compute units and occupancy: `COMPUTE_RESOURCE_LIMITS`, `COMPUTE_STATIC_THREAD_MGMT_SE0`,
//!   `COMPUTE_STATIC_THREAD_MGMT_SE1`, `COMPUTE_STATIC_THREAD_MGMT_SE2`,
//!   `COMPUTE_STATIC_THREAD_MGMT_SE3`, `COMPUTE_STATIC_THREAD_MGMT_SE4`,
//!   `COMPUTE_STATIC_THREAD_MGMT_SE5`, `COMPUTE_STATIC_THREAD_MGMT_SE6`,
//!   `COMPUTE_STATIC_THREAD_MGMT_SE7`, `COMPUTE_DISPATCH_INTERLEAVE`, `COMPUTE_DISPATCH_TUNNEL`,
//!   `SPI_SHADER_PGM_RSRC3_PS`, `SPI_SHADER_PGM_RSRC3_VS`, `SPI_SHADER_PGM_RSRC4_VS`,
//!   `SPI_SHADER_PGM_RSRC3_GS`, `SPI_SHADER_PGM_RSRC3_HS`, `SPI_SHADER_REQ_CTRL_PS`,
//!   `SPI_SHADER_REQ_CTRL_VS`, `SPI_SHADER_LATE_ALLOC_VS`, `SPI_GS_THROTTLE_CNTL1`,
//!   `SPI_GS_THROTTLE_CNTL2`.
//! - Sharing geometry among engines, and on-chip queues: `GE_PC_ALLOC`, `VGT_ENHANCE`,
//!   `VGT_TESS_DISTRIBUTION`, `VGT_VERTEX_REUSE_BLOCK_CNTL`, `VGT_OUT_DEALLOC_CNTL`, `VGT_GS_PER_VS`,
//!   `VGT_GS_PER_ES`, `VGT_ES_PER_GS`, `PA_SC_NGG_MODE_CNTL`.
//! - Binning and the order of tiles: `PA_SC_BINNER_CNTL_1`,
//!   `PA_SC_BINNER_CNTL_2`, `PA_SC_TILE_STEERING_OVERRIDE`, `DB_DFSM_CONTROL`.
//! - How many primitives and vertices pass in a clock: `PA_RATE_CNTL`.
//! - Caches: `CB_RMI_GL2_CACHE_CONTROL`, `DB_RMI_L2_CACHE_CONTROL`, `CP_COHER_START_DELAY`,
//!   `PA_SC_VRS_RATE_CACHE_CNTL`.
//!
//! # They let the chip skip work that would not show, if set truthfully
//!
//! - `PA_SU_PRIM_FILTER_CNTL`, `PA_SU_SMALL_PRIM_FILTER_CNTL`, `SX_PS_DOWNCONVERT_CONTROL`,
//!   `SX_BLEND_OPT_EPSILON`, `SX_BLEND_OPT_CONTROL`, `SX_MRT_BLEND_OPT`.
//! - `PA_SU_HARDWARE_SCREEN_OFFSET` centres the chip's range of coordinates; ours is wide enough.
//!
//! # They tune compression, and here only a key says that a tile is compressed
//!
//! - DCC: `CB_DCC_CONTROL`, `CB_FDCC_CONTROL`.
//! - HTILE: `DB_RENDER_OVERRIDE2`, `DB_SRESULTS_COMPARE_STATE0`,
//!   `DB_SRESULTS_COMPARE_STATE1`, `DB_PRELOAD_CONTROL`.
//!
//! # They belong to a feature that is a fault when it is switched on
//!
//! - 16 samples: `PA_SC_CENTROID_PRIORITY_1`.
//! - Stereo rendering: `PA_STEREO_CNTL`.
//!
//! # Drivers only ever clear them
//!
//! - The stipple's counter, which here starts again with each draw, and the stipple coordinate for
//!   shaders: `PA_SC_LINE_STIPPLE_STATE`, `PA_SU_LINE_STIPPLE_CNTL`, `PA_SU_LINE_STIPPLE_SCALE`,
//!   `PA_SU_LINE_STIPPLE_VALUE`.
//! - The clipper's own sizes for points, which no driver gives it: `PA_CL_POINT_X_RAD`,
//!   `PA_CL_POINT_Y_RAD`, `PA_CL_POINT_SIZE`, `PA_CL_POINT_CULL_RAD`.
//!
//! # They serve profilers, whose own registers are faults
//!
//! `COMPUTE_PERFCOUNT_ENABLE`, `COMPUTE_THREAD_TRACE_ENABLE`, `COMPUTE_USER_ACCUM`,
//! `SPI_SHADER_USER_ACCUM_PS`, `SPI_SHADER_USER_ACCUM_VS`, `SPI_SHADER_USER_ACCUM_ESGS`,
//! `SPI_SHADER_USER_ACCUM_LSHS`.
//!
//! # The chip takes the value from elsewhere
//!
//! - From a packet: `COMPUTE_DIM_X`, `COMPUTE_DIM_Y`, `COMPUTE_DIM_Z`, `VGT_EVENT_INITIATOR`.
//! - From a merged stage's first half: `SPI_SHADER_PGM_LO_GS`, `SPI_SHADER_PGM_HI_GS`,
//!   `SPI_SHADER_PGM_LO_HS`, `SPI_SHADER_PGM_HI_HS`. The ring of `VGT_ESGS_RING_SIZE` is in LDS.
//! - Left from older chips, in ranges that drivers write whole: `CB_COLOR_PITCH`, `CB_COLOR_SLICE`,
//!   `CB_COLOR_CMASK_SLICE`, `CB_COLOR_FMASK_SLICE`.
//!
//! # Drivers that work on silicon disagree on its value
//!
//! `DB_RESERVED_REG_2`: Mesa sets `RESOURCE_LEVEL`, and PAL leaves it 0 (`gfx9MsaaState.cpp`).

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::path::Path;

    fn read_sources(path: &Path, text: &mut String) {
        match path.read_dir() {
            Ok(entries) => entries.for_each(|entry| read_sources(&entry.unwrap().path(), text)),
            Err(_) => *text += &std::fs::read_to_string(path).unwrap(),
        }
    }

    #[test]
    fn every_register_is_used_or_has_a_reason_not_to_be() {
        let mut text = String::new();
        read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut text);
        let words: HashSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let names = scoria_hw::regs::all().map(|register| register.name);
        assert_eq!(names.filter(|name| !words.contains(name)).collect::<Vec<_>>(), [""; 0]);
    }
}
