//! The named values of register fields.

use crate::bitfield::values;

values! {
    BinningMode {
        BINNING_ALLOWED = 0, FORCE_BINNING_ON = 1, DISABLE_BINNING_USE_NEW_SC = 2 { Gfx11_5: 3 },
        DISABLE_BINNING_USE_LEGACY_SC = 3 { Gfx11_5: none },
    }
    BlendFactor {
        ZERO = 0, ONE = 1, SRC_COLOR = 2, ONE_MINUS_SRC_COLOR = 3, SRC_ALPHA = 4,
        ONE_MINUS_SRC_ALPHA = 5, DST_ALPHA = 6, ONE_MINUS_DST_ALPHA = 7, DST_COLOR = 8,
        ONE_MINUS_DST_COLOR = 9, SRC_ALPHA_SATURATE = 10, BOTH_SRC_ALPHA = 11 { Gfx11: none },
        BOTH_INV_SRC_ALPHA = 12 { Gfx11: none }, CONSTANT_COLOR = 13 { Gfx11: 11 },
        ONE_MINUS_CONSTANT_COLOR = 14 { Gfx11: 12 }, SRC1_COLOR = 15 { Gfx11: 13 },
        INV_SRC1_COLOR = 16 { Gfx11: 14 }, SRC1_ALPHA = 17 { Gfx11: 15 },
        INV_SRC1_ALPHA = 18 { Gfx11: 16 }, CONSTANT_ALPHA = 19 { Gfx11: 17 },
        ONE_MINUS_CONSTANT_ALPHA = 20 { Gfx11: 18 },
    }
    CbMode {
        DISABLE = 0, NORMAL = 1, ELIMINATE_FAST_CLEAR = 2, RESOLVE = 3 { Gfx11: none },
        DECOMPRESS = 4 { Gfx11: none }, FMASK_DECOMPRESS = 5 { Gfx11: none },
        DCC_DECOMPRESS = 6 { Gfx11: 3 },
    }
    CombFunc {
        DST_PLUS_SRC = 0, SRC_MINUS_DST = 1, MIN_DST_SRC = 2, MAX_DST_SRC = 3, DST_MINUS_SRC = 4,
    }
    CompareFrag {
        NEVER = 0, LESS = 1, EQUAL = 2, LEQUAL = 3, GREATER = 4, NOTEQUAL = 5, GEQUAL = 6,
        ALWAYS = 7,
    }
    ConservativeZExport {
        ANY_Z = 0, LESS_THAN_Z = 1, GREATER_THAN_Z = 2,
    }
    CoverageToShader {
        INPUT_COVERAGE = 0, INPUT_INNER_COVERAGE = 1, INPUT_DEPTH_COVERAGE = 2, RAW = 3,
    }
    EsStage {
        OFF = 0, DS = 1, REAL = 2,
    }
    Event {
        SAMPLE_STREAMOUTSTATS1 = 1, SAMPLE_STREAMOUTSTATS2 = 2, SAMPLE_STREAMOUTSTATS3 = 3,
        CACHE_FLUSH_TS = 4, CONTEXT_DONE = 5, CACHE_FLUSH = 6, CS_PARTIAL_FLUSH = 7,
        VGT_STREAMOUT_SYNC = 8, SET_FE_ID = 9, VGT_STREAMOUT_RESET = 10, END_OF_PIPE_INCR_DE = 11,
        END_OF_PIPE_IB_END = 12, RST_PIX_CNT = 13, BREAK_BATCH = 14, VS_PARTIAL_FLUSH = 15,
        PS_PARTIAL_FLUSH = 16, FLUSH_HS_OUTPUT = 17, FLUSH_DFSM = 18, RESET_TO_LOWEST_VGT = 19,
        CACHE_FLUSH_AND_INV_TS_EVENT = 20, ZPASS_DONE = 21, CACHE_FLUSH_AND_INV_EVENT = 22,
        PERFCOUNTER_START = 23, PERFCOUNTER_STOP = 24, PIPELINESTAT_START = 25,
        PIPELINESTAT_STOP = 26, PERFCOUNTER_SAMPLE = 27, FLUSH_ES_OUTPUT = 28,
        BIN_CONF_OVERRIDE_CHECK = 29, SAMPLE_PIPELINESTAT = 30, SO_VGTSTREAMOUT_FLUSH = 31,
        SAMPLE_STREAMOUTSTATS = 32, RESET_VTX_CNT = 33, BLOCK_CONTEXT_DONE = 34,
        CS_CONTEXT_DONE = 35, VGT_FLUSH = 36, TGID_ROLLOVER = 37, SQ_NON_EVENT = 38,
        SC_SEND_DB_VPZ = 39, BOTTOM_OF_PIPE_TS = 40, FLUSH_SX_TS = 41, DB_CACHE_FLUSH_AND_INV = 42,
        FLUSH_AND_INV_DB_DATA_TS = 43, FLUSH_AND_INV_DB_META = 44, FLUSH_AND_INV_CB_DATA_TS = 45,
        FLUSH_AND_INV_CB_META = 46, CS_DONE = 47, PS_DONE = 48, FLUSH_AND_INV_CB_PIXEL_DATA = 49,
        SX_CB_RAT_ACK_REQUEST = 50, THREAD_TRACE_START = 51, THREAD_TRACE_STOP = 52,
        THREAD_TRACE_MARKER = 53, THREAD_TRACE_DRAW = 54, THREAD_TRACE_FINISH = 55,
        PIXEL_PIPE_STAT_CONTROL = 56, PIXEL_PIPE_STAT_DUMP = 57, PIXEL_PIPE_STAT_RESET = 58,
        CONTEXT_SUSPEND = 59, OFFCHIP_HS_DEALLOC = 60, ENABLE_NGG_PIPELINE = 61,
        ENABLE_LEGACY_PIPELINE = 62, DRAW_DONE = 63,
    }
    ExportFormat {
        SPI_SHADER_ZERO = 0, SPI_SHADER_32_R = 1, SPI_SHADER_32_GR = 2, SPI_SHADER_32_AR = 3,
        SPI_SHADER_FP16_ABGR = 4, SPI_SHADER_UNORM16_ABGR = 5, SPI_SHADER_SNORM16_ABGR = 6,
        SPI_SHADER_UINT16_ABGR = 7, SPI_SHADER_SINT16_ABGR = 8, SPI_SHADER_32_ABGR = 9,
    }
    /// What the depth block makes of a tile that has no memory.
    FaultBehavior {
        ZERO = 0, ONE = 1, FAIL = 2, PASS = 3,
    }
    ForceControl {
        OFF = 0, ENABLE = 1, DISABLE = 2,
    }
    GsCutMode {
        CUT_1024 = 0, CUT_512 = 1, CUT_256 = 2, CUT_128 = 3,
    }
    GsMode {
        OFF = 0, SCENARIO_A = 1, SCENARIO_B = 2, SCENARIO_G = 3, SCENARIO_C = 4, SPRITE_EN = 5,
    }
    IndexSource {
        DMA = 0, IMMEDIATE = 1, AUTO_INDEX = 2,
    }
    IndexType {
        INDEX_16 = 0, INDEX_32 = 1, INDEX_8 = 2,
    }
    LsStage {
        OFF = 0, ON = 1, CS_STAGE_ON = 2,
    }
    OffchipGranularity {
        X_8K_DWORDS = 0, X_4K_DWORDS = 1, X_2K_DWORDS = 2, X_1K_DWORDS = 3,
    }
    /// Some of AMD's headers call 3 `RECT_2D`, but it is what Mesa writes for rectangles on every chip.
    OutPrimType {
        POINTLIST = 0, LINESTRIP = 1, TRISTRIP = 2, RECTLIST = 3,
    }
    PolyModeType {
        POINTS = 0, LINES = 1, TRIANGLES = 2,
    }
    PositionFormat {
        SPI_SHADER_NONE = 0, SPI_SHADER_1COMP = 1, SPI_SHADER_2COMP = 2, SPI_SHADER_4COMPRESS = 3,
        SPI_SHADER_4COMP = 4,
    }
    PrimitiveType {
        NONE = 0, POINTLIST = 1, LINELIST = 2, LINESTRIP = 3, TRILIST = 4, TRIFAN = 5,
        TRISTRIP = 6, DI_PT_2D_RECTANGLE = 7, PATCH = 9, LINELIST_ADJ = 10, LINESTRIP_ADJ = 11,
        TRILIST_ADJ = 12, TRISTRIP_ADJ = 13, TRI_WITH_WFLAGS = 16, RECTLIST = 17, LINELOOP = 18,
        QUADLIST = 19, QUADSTRIP = 20, POLYGON = 21,
    }
    PunchoutMode {
        AUTO = 0, FORCE_ON = 1, FORCE_OFF = 2,
    }
    QuantMode {
        X_16_8_FIXED_POINT_1_16TH = 0, X_16_8_FIXED_POINT_1_8TH = 1, X_16_8_FIXED_POINT_1_4TH = 2,
        X_16_8_FIXED_POINT_1_2 = 3, X_16_8_FIXED_POINT_1 = 4, X_16_8_FIXED_POINT_1_256TH = 5,
        X_14_10_FIXED_POINT_1_1024TH = 6, X_12_12_FIXED_POINT_1_4096TH = 7,
    }
    ReadPolicy {
        LRU_RD = 0, NOA = 1 { Gfx11: 2 }, UNCACHED_RD = 2 { Gfx11: none },
    }
    Rop3 {
        CLEAR = 0, NOR = 17, AND_INVERTED = 34, COPY_INVERTED = 51, AND_REVERSE = 68, INVERT = 85,
        XOR = 102, NAND = 119, AND = 136, EQUIVALENT = 153, NO_OP = 170, OR_INVERTED = 187,
        COPY = 204, OR_REVERSE = 221, OR = 238, SET = 255,
    }
    RoundMode {
        TRUNCATE = 0, ROUND = 1, ROUND_TO_EVEN = 2, ROUND_TO_ODD = 3,
    }
    SpriteSelect {
        SEL_0 = 0, SEL_1 = 1, SEL_S = 2, SEL_T = 3, SEL_NONE = 4,
    }
    StencilFormat {
        STENCIL_INVALID = 0, STENCIL_8 = 1,
    }
    StencilOp {
        KEEP = 0, ZERO = 1, ONES = 2, REPLACE_TEST = 3, REPLACE_OP = 4, ADD_CLAMP = 5,
        SUB_CLAMP = 6, INVERT = 7, ADD_WRAP = 8, SUB_WRAP = 9, AND = 10, OR = 11, XOR = 12,
        NAND = 13, NOR = 14, XNOR = 15,
    }
    SxBlendOpt {
        PRESERVE_NONE_IGNORE_ALL = 0, PRESERVE_ALL_IGNORE_NONE = 1, PRESERVE_C1_IGNORE_C0 = 2,
        PRESERVE_C0_IGNORE_C1 = 3, PRESERVE_A1_IGNORE_A0 = 4, PRESERVE_A0_IGNORE_A1 = 5,
        PRESERVE_NONE_IGNORE_A0 = 6, PRESERVE_NONE_IGNORE_NONE = 7,
    }
    SxDownconvert {
        SX_RT_EXPORT_NO_CONVERSION = 0, SX_RT_EXPORT_32_R = 1, SX_RT_EXPORT_32_A = 2,
        SX_RT_EXPORT_10_11_11 = 3, SX_RT_EXPORT_2_10_10_10 = 4, SX_RT_EXPORT_8_8_8_8 = 5,
        SX_RT_EXPORT_5_6_5 = 6, SX_RT_EXPORT_1_5_5_5 = 7, SX_RT_EXPORT_4_4_4_4 = 8,
        SX_RT_EXPORT_16_16_GR = 9, SX_RT_EXPORT_16_16_AR = 10, SX_RT_EXPORT_9_9_9_E5 = 11,
    }
    SxOptComb {
        NONE = 0, ADD = 1, SUBTRACT = 2, MIN = 3, MAX = 4, REVSUBTRACT = 5, BLEND_DISABLED = 6,
        SAFE_ADD = 7,
    }
    TessDistribution {
        NO_DIST = 0, PATCHES = 1, DONUTS = 2, TRAPEZOIDS = 3,
    }
    TessPartition {
        INTEGER = 0, POW2 = 1, FRAC_ODD = 2, FRAC_EVEN = 3,
    }
    TessTopology {
        POINT = 0, LINE = 1, TRIANGLE_CW = 2, TRIANGLE_CCW = 3,
    }
    TessType {
        ISOLINE = 0, TRIANGLE = 1, QUAD = 2,
    }
    VrsCombiner {
        PASSTHRU = 0, OVERRIDE = 1, MIN = 2, MAX = 3, SATURATE = 4,
    }
    VrsHtileEncoding {
        DISABLE = 0, TWO_BITS = 1, FOUR_BITS = 2,
    }
    VsStage {
        REAL = 0, DS = 1, COPY_SHADER = 2,
    }
    WritePolicy {
        LRU_WR = 0, STREAM = 1, BYPASS = 2 { Gfx11: 3 }, UNCACHED_WR = 3 { Gfx11: none },
    }
    ZFormat {
        Z_INVALID = 0, Z_16 = 1, Z_24 = 2, Z_32_FLOAT = 3,
    }
    ZOrder {
        LATE_Z = 0, EARLY_Z_THEN_LATE_Z = 1, RE_Z = 2, EARLY_Z_THEN_RE_Z = 3,
    }
}
