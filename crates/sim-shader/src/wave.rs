//! One wave: its registers, where it is in its program, and what it has put out.

use scoria_isa::{Entry, Message};
use scoria_sim_events::Caches;
use scoria_sim_lanes::Lanes;
use scoria_sim_mem::Fault;

use crate::alu::Mode;
use crate::hazards::Followed;
use crate::interlock::{Interlock, Overlap};
use crate::registers::Registers;
use crate::stores::Stores;
use crate::unread::Unread;
use crate::waits::Outstanding;
use crate::{Exports, Launch};

/// One input of a pixel shader: its four channels at a primitive's first vertex (`P0`), and how far
/// they are from that at the second (`P10`) and at the third (`P20`). One that is interpolated at
/// 16 bits has two halves in the bits of each float.
pub type Attribute = [[f32; 4]; 3];

/// The vertex attributes that a pixel wave interpolates. Silicon keeps them in LDS and finds a
/// quad's primitive through `M0`; shaders cannot tell the difference.
#[derive(Clone, Debug, Default)]
pub struct Interpolants {
    /// How many each primitive has.
    pub attributes: usize,
    /// At `primitive * attributes + attribute`.
    pub values: Vec<Attribute>,
    pub primitive_of_quad: [u8; 16],
}

impl Interpolants {
    #[inline(always)]
    pub(crate) fn of(&self, primitive: u8, attribute: usize) -> &Attribute {
        self.values
            .get(usize::from(primitive) * self.attributes + attribute)
            .unwrap_or(&[[0.0; 4]; 3])
    }
}

/// A message, with the state that goes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    pub message: Message,
    pub m0: u32,
    pub exec: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    /// Its place in the workgroup.
    pub(crate) index: usize,
    pub(crate) registers: Box<Registers>,
    pub(crate) state: State,
    /// After an `s_setpc_b64`, which of the execution's further programs the wave is in.
    pub(crate) part: Option<usize>,
    /// The segment to run next.
    pub(crate) segment: u32,
    pub(crate) executed: u64,
    pub(crate) flat_scratch: [u32; 2],
    pub(crate) outstanding: Outstanding,
    pub(crate) unread: Unread,
    /// `None` unless `strict` is on.
    pub(crate) hazards: Option<Followed>,
    /// The caches that the wave has invalidated for itself.
    pub(crate) invalidated: Caches,
    /// Followed only under `strict`.
    pub(crate) stores: Stores,
    /// Under `strict`, whether it has sent the message that frees its VGPRs.
    pub(crate) has_freed_vgprs: bool,
    pub(crate) exports: Exports,
    pub(crate) messages: Vec<Sent>,
    pub(crate) interlock: Option<Interlock>,
}

impl Wave {
    pub(crate) fn new(index: usize) -> Wave {
        Wave {
            index,
            registers: Registers::new(),
            state: State::Ended,
            part: None,
            segment: 0,
            executed: 0,
            flat_scratch: [0; 2],
            outstanding: Outstanding::default(),
            unread: Unread::default(),
            hazards: None,
            invalidated: Caches::empty(),
            stores: Stores::default(),
            has_freed_vgprs: false,
            exports: Exports::default(),
            messages: Vec::new(),
            interlock: None,
        }
    }

    /// Readies what only `strict` follows.
    #[inline]
    pub(crate) fn begin_checks(&mut self, launch: &Launch) {
        let entry = if launch.kind.exports() { Entry::LaunchToExport } else { Entry::Launch };
        self.hazards = Some(Followed::new(&launch.program, entry));
        (self.stores, self.has_freed_vgprs) = (Stores::default(), false);
    }

    #[inline]
    pub(crate) fn begin(&mut self, launch: &Launch) {
        (self.state, self.part, self.segment) = (State::Running, None, launch.program.entry);
        (self.executed, self.flat_scratch) = (0, [0; 2]);
        self.outstanding.clear();
        self.unread.clear();
        self.invalidated = Caches::empty();
        self.exports.clear();
        self.messages.clear();
        self.interlock = None;
        let mode = u32::from(launch.float_mode)
            | u32::from(launch.dx10_clamp) << 8
            | u32::from(launch.ieee) << 9;
        if mode != self.registers.mode.bits() {
            self.registers.mode = Mode::new(mode);
        }
        self.registers.wave_size = launch.program.wave_size();
        self.set_exec(u64::MAX);
    }

    /// The 106 general scalar registers.
    pub fn sgprs(&self) -> &[u32] {
        &self.registers.scalars[..106]
    }

    #[inline]
    pub fn sgprs_mut(&mut self) -> &mut [u32] {
        &mut self.registers.scalars[..106]
    }

    #[inline]
    pub fn vgpr(&self, index: usize) -> &Lanes {
        &self.registers.rows[..256][index]
    }

    #[inline]
    pub fn vgpr_mut(&mut self, index: usize) -> &mut Lanes {
        &mut self.registers.rows[..256][index]
    }

    /// Bits beyond the wave's size are dropped.
    #[inline]
    pub fn set_exec(&mut self, exec: u64) {
        self.registers.set_exec(exec);
    }

    /// Where the launcher finds a wave its scratch memory, instead of leaving that to the shader.
    #[inline]
    pub fn set_scratch_base(&mut self, va: u64) {
        self.flat_scratch = bytemuck::cast(va);
    }

    /// Makes the pixel wave that has begun an ordered one.
    pub fn order(&mut self, overlap: Overlap) {
        self.interlock = Some(Interlock::new(overlap, &mut self.registers));
    }

    pub(crate) fn leave_section(&mut self) -> Result<(), Fault> {
        self.interlock.as_mut().map_or(Ok(()), |interlock| interlock.leave(&self.stores))
    }

    pub fn interpolants_mut(&mut self) -> &mut Interpolants {
        &mut self.registers.interpolants
    }

    pub fn exports(&self) -> &Exports {
        &self.exports
    }

    /// In the order in which they were sent.
    pub fn messages(&self) -> &[Sent] {
        &self.messages
    }
}
