//! The dwords of packet bodies that have fields.

use crate::bitfield::{bitfields, values};
use crate::regs::Event;

values! {
    /// The micro engine, or the prefetch parser that runs ahead of it.
    Engine { ME = 0, PFP = 1, }
    /// Which address a `SET_BASE` sets.
    BaseIndex { INDIRECT_ARGUMENTS = 1, }
    WaitFunction {
        ALWAYS = 0, LESS = 1, LEQUAL = 2, EQUAL = 3, NOTEQUAL = 4, GEQUAL = 5, GREATER = 6,
    }
    /// Where `WRITE_DATA` and `COPY_DATA` write.
    Destination { REGISTER = 0, MEM_GRBM = 1, TC_L2 = 2, GDS = 3, PERF = 4, MEM = 5, }
    CopySource {
        REGISTER = 0, MEM = 1, TC_L2 = 2, GDS = 3, PERF = 4, IMMEDIATE = 5, TIMESTAMP = 9,
    }
    DmaSource { ADDRESS = 0, GDS = 1, DATA = 2, ADDRESS_TC_L2 = 3, }
    DmaDestination { ADDRESS = 0, GDS = 1, NOWHERE = 2, ADDRESS_TC_L2 = 3, }
    ReleaseDestination { MEM = 0, TC_L2 = 1, }
    ReleaseInterrupt { NONE = 0, AFTER_WRITE_CONFIRM = 2, SEND_DATA_AFTER_WRITE_CONFIRM = 3, }
    ReleaseData { DISCARD = 0, VALUE_32 = 1, VALUE_64 = 2, TIMESTAMP = 3, GDS = 5, }
    PredicateOp { CLEAR = 0, ZPASS = 1, PRIMCOUNT = 2, BOOL64 = 3, BOOL32 = 4, }
    StreamoutOffset { FROM_PACKET = 0, FROM_FILLED_SIZE = 1, FROM_MEM = 2, NONE = 3, }
    /// The stage that an `ACQUIRE_MEM` holds until a counted event has passed.
    PwsStage { PRE_DEPTH = 0, PRE_SHADER = 1, PRE_COLOR = 2, PRE_PIX_SHADER = 3, PFP = 4, ME = 5, }
    /// The events that it counts: those at the end of the pipe, `PS_DONE` or `CS_DONE`.
    PwsCounter { TS = 0, PS = 1, CS = 2, }
    AtomicCommand { SEND_RETURN = 0, LOOP = 1, WRITE_CONFIRM = 2, SEND_NO_RETURN = 3, }
}

bitfields! {
    IbControl { IB_SIZE: 0..=19, CHAIN: 20, PRE_ENA: 21, VALID: 23 }
    /// Either dword of `CONTEXT_CONTROL`: what to load, or what to shadow.
    StateEnables {
        GLOBAL_CONFIG: 0,
        PER_CONTEXT_STATE: 1,
        GLOBAL_UCONFIG: 15,
        GFX_SH_REGS: 16,
        CS_SH_REGS: 24,
        UPDATE: 31,
    }
    EventControl { EVENT_TYPE: 0..=5 as Event, EVENT_INDEX: 8..=11 }
    /// The cache operations of `ACQUIRE_MEM`.
    GcrControl {
        GLI_INV: 0..=1,
        GL1_RANGE: 2..=3,
        GLM_WB: 4,
        GLM_INV: 5,
        GLK_WB: 6,
        GLK_INV: 7,
        GLV_INV: 8,
        GL1_INV: 9,
        GL2_US: 10,
        GL2_RANGE: 11..=12,
        GL2_DISCARD: 13,
        GL2_INV: 14,
        GL2_WB: 15,
        SEQ: 16..=17,
    }
    /// The event and cache operations of `RELEASE_MEM`, whose bits differ from [`GcrControl`]'s.
    ReleaseEvent {
        EVENT_TYPE: 0..=5 as Event,
        EVENT_INDEX: 8..=11,
        GLM_WB: 12,
        GLM_INV: 13,
        GLV_INV: 14,
        GL1_INV: 15,
        GL2_US: 16,
        GL2_RANGE: 17..=18,
        GL2_DISCARD: 19,
        GL2_INV: 20,
        GL2_WB: 21,
        SEQ: 22..=23,
        GLK_WB: { Gfx11: 24 },
        GLK_INV: { Gfx11: 30 },
        PWS_ENABLE: { Gfx11: 31 },
    }
    /// The first dword of `ACQUIRE_MEM`. `PWS_COUNT` is how many later events need not have passed.
    AcquireControl {
        PWS_STAGE_SEL: { Gfx11: 11..=13 } as PwsStage,
        PWS_COUNTER_SEL: { Gfx11: 14..=15 } as PwsCounter,
        PWS_ENA2: { Gfx11: 17 },
        PWS_COUNT: { Gfx11: 18..=23 },
        ENGINE_ME: 31,
    }
    AcquirePoll { POLL_INTERVAL: 0..=15, PWS_ENA: { Gfx11: 31 } }
    ReleaseSelect {
        DST_SEL: 16..=17 as ReleaseDestination,
        INT_SEL: 24..=26 as ReleaseInterrupt,
        DATA_SEL: 29..=31 as ReleaseData,
    }
    /// Without `MEM_SPACE`, the address is a register's, in dwords.
    WaitControl {
        FUNCTION: 0..=2 as WaitFunction,
        MEM_SPACE: 4,
        OPERATION: 6..=7,
        ENGINE_SEL: 8..=9 as Engine,
    }
    WriteDataControl {
        DST_SEL: 8..=11 as Destination,
        WR_ONE_ADDR: 16,
        WR_CONFIRM: 20,
        ENGINE_SEL: 30..=31 as Engine,
    }
    /// `COUNT_SEL` copies 64 bits instead of 32.
    CopyControl {
        SRC_SEL: 0..=3 as CopySource,
        DST_SEL: 8..=11 as Destination,
        COUNT_SEL: 16,
        WR_CONFIRM: 20,
        ENGINE_SEL: 30..=31 as Engine,
    }
    DmaControl {
        ENGINE_SEL: 0..=0 as Engine,
        SRC_CACHE_POLICY: 13..=14,
        DST_SEL: 20..=21 as DmaDestination,
        DST_CACHE_POLICY: 25..=26,
        SRC_SEL: 29..=30 as DmaSource,
        CP_SYNC: 31,
    }
    /// `SAS` and `DAS` make the source and destination registers; `SAIC` and `DAIC` stop their
    /// addresses from advancing.
    DmaCommand {
        BYTE_COUNT: 0..=25,
        SAS: 26,
        DAS: 27,
        SAIC: 28,
        DAIC: 29,
        RAW_WAIT: 30,
        DISABLE_WR_CONFIRM: 31,
    }
    PredicateControl { DRAW_VISIBLE: 8, NO_WAIT: 12, OP: 16..=18 as PredicateOp, COMBINE: 31 }
    /// `LOCATION` is the SH register offset that receives the draw's index.
    MultiDrawControl { LOCATION: 0..=15, COUNT_INDIRECT_ENABLE: 30, DRAW_INDEX_ENABLE: 31 }
    /// The SH register offsets that receive a mesh draw's size, in three registers, and its index.
    MeshLocations { XYZ_DIM: 0..=15, DRAW_INDEX: 16..=31 }
    /// Without `XYZ_DIM_ENABLE`, a location other than zero asks for the size. `MODE1_ENABLE` is for
    /// a shader with `GS_FAST_LAUNCH` 1.
    MeshDrawControl {
        MODE1_ENABLE: { Gfx11: 27 },
        XYZ_DIM_ENABLE: { Gfx11: 28 },
        THREAD_TRACE_MARKER_ENABLE: 29,
        COUNT_INDIRECT_ENABLE: 30,
        DRAW_INDEX_ENABLE: 31,
    }
    /// The SH register offsets that receive the size that a task workgroup asks for, and its entry.
    TaskMeshLocations { XYZ_DIM: 0..=15, RING_ENTRY: 16..=31 }
    /// `LINEAR_DISPATCH_ENABLE` promises that each size is 1 in Y and Z.
    TaskMeshControl {
        LINEAR_DISPATCH_ENABLE: { Gfx11: 28 },
        MODE1_ENABLE: { Gfx11: 29 },
        XYZ_DIM_ENABLE: { Gfx11: 30 },
        THREAD_TRACE_MARKER_ENABLE: 31,
    }
    /// `DRAW_INDEX` is the SH register offset that receives the draw's index.
    TaskDrawControl {
        THREAD_TRACE_MARKER_ENABLE: 0,
        COUNT_INDIRECT_ENABLE: 1,
        DRAW_INDEX_ENABLE: 2,
        XYZ_DIM_ENABLE: 3,
        DRAW_INDEX: 16..=31,
    }
    /// With `IN_BYTES`, offsets in memory count bytes instead of dwords.
    StreamoutControl {
        STORE_FILLED_SIZE: 0,
        OFFSET_SOURCE: 1..=2 as StreamoutOffset,
        IN_BYTES: 7,
        BUFFER: 8..=9,
    }
    AtomicControl { OP: 0..=6, COMMAND: 8..=11 as AtomicCommand, ENGINE_SEL: 30..=31 as Engine }
    /// With `OFFSET_AND_DATA`, memory holds pairs of register offset and value.
    LoadOffset { OFFSET: 0..=15, OFFSET_AND_DATA: 31 }
}

impl Event {
    /// The `EVENT_INDEX` that tells the firmware how to handle this event.
    pub const fn index(self) -> u32 {
        match self {
            Event::ZPASS_DONE | Event::PIXEL_PIPE_STAT_CONTROL | Event::PIXEL_PIPE_STAT_DUMP => 1,
            Event::SAMPLE_PIPELINESTAT => 2,
            Event::SAMPLE_STREAMOUTSTATS
            | Event::SAMPLE_STREAMOUTSTATS1
            | Event::SAMPLE_STREAMOUTSTATS2
            | Event::SAMPLE_STREAMOUTSTATS3 => 3,
            Event::CS_PARTIAL_FLUSH | Event::VS_PARTIAL_FLUSH | Event::PS_PARTIAL_FLUSH => 4,
            Event::CACHE_FLUSH_TS
            | Event::CACHE_FLUSH_AND_INV_TS_EVENT
            | Event::BOTTOM_OF_PIPE_TS
            | Event::FLUSH_AND_INV_DB_DATA_TS
            | Event::FLUSH_AND_INV_CB_DATA_TS => 5,
            Event::CS_DONE | Event::PS_DONE => 6,
            _ => 0,
        }
    }
}

impl EventControl {
    pub const fn new(event: Event) -> Self {
        Self::ZERO.with_event_type(event).with_event_index(event.index())
    }
}

impl ReleaseEvent {
    /// The event, with no cache operation.
    pub const fn new(event: Event) -> Self {
        Self::ZERO.with_event_type(event).with_event_index(event.index())
    }
}
