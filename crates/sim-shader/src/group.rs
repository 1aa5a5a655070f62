//! A workgroup: waves that share LDS and barriers, run in turn on one host thread.

use std::sync::Arc;

use scoria_isa::Message;
use scoria_sim_events::Unit;
use scoria_sim_events::{self as events, Event};
use scoria_sim_mem::{Fault, Port};

use crate::chance::Chance;
use crate::execute::Execution;
use crate::memory::{ImageUnit, Ordered};
use crate::unwaited::Unwaited;
use crate::watchdog::Watch;
use crate::wave::State;
use crate::{Cores, Exports, Program, Watchdog, Wave};

/// The hardware stage that a wave runs as, which decides what it must export and send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Compute,
    /// The merged LS and HS stages.
    Hull,
    /// The merged ES and GS stages, without NGG.
    LegacyGeometry,
    LegacyVertex,
    Ngg,
    Pixel,
}

impl Kind {
    pub(crate) fn exports(self) -> bool {
        matches!(self, Kind::LegacyVertex | Kind::Ngg | Kind::Pixel)
    }

    pub fn unit(self) -> Unit {
        match self {
            Kind::Compute => Unit::Compute,
            Kind::Pixel => Unit::Pixel,
            _ => Unit::Geometry,
        }
    }
}

/// What the registers that launch a shader say about it.
#[derive(Clone)]
pub struct Launch {
    pub program: Arc<Program>,
    pub kind: Kind,
    /// The declared VGPRs of each lane.
    pub vgprs: u32,
    /// VGPRs after those, which the two halves of a wave64 have in common: 8 × `SHARED_VGPR_CNT`.
    pub shared_vgprs: u32,
    pub lds_bytes: u32,
    /// `SCRATCH_EN`.
    pub scratch: bool,
    /// `FLOAT_MODE`: rounding and denormals.
    pub float_mode: u8,
    pub dx10_clamp: bool,
    /// The waves may be on both compute units of a workgroup processor.
    pub wgp_mode: bool,
    pub ieee: bool,
    /// `TA_BC_BASE_ADDR` or `TA_CS_BC_BASE_ADDR`, in bytes.
    pub border_colors: u64,
    /// `INST_PREF_SIZE`, which changes no result.
    pub prefetch_bytes: u32,
}

impl Launch {
    fn begins(&self, waves: usize) -> Event<'_> {
        let Launch { vgprs, lds_bytes, prefetch_bytes, .. } = *self;
        let stage = match self.kind {
            Kind::Compute => events::Stage::Compute,
            Kind::Pixel => events::Stage::Pixel,
            Kind::Hull => events::Stage::Hull,
            _ => events::Stage::Geometry,
        };
        let wave_size = self.program.wave_size();
        Event::Group(events::Group { stage, waves, wave_size, vgprs, lds_bytes, prefetch_bytes })
    }
}

/// The waves of one workgroup. Keep one for each thread and reuse it: registers and LDS keep what
/// the last workgroup left in them, as they do on silicon.
#[derive(Default)]
// Those of two threads must not share a cache line.
#[repr(align(128))]
pub struct Group {
    launch: Option<Launch>,
    waves: Vec<Wave>,
    wave_count: usize,
    lds: Vec<u8>,
    images: Option<ImageUnit>,
    chance: Option<Chance>,
    /// The waves, in the order of their next turns.
    order: Vec<usize>,
    unwaited: Unwaited,
    ordered_id: Option<u32>,
    is_allocated: bool,
    /// The first `row_count` take the exports while the waves run.
    rows: Vec<Exports>,
    row_count: usize,
}

impl Group {
    const LDS_BYTES: usize = 64 << 10;

    /// A group whose registers and LDS start as garbage, whose waves take turns in a shuffled
    /// order, and whose approximate instructions are as rough as they may be.
    pub fn with_seed(seed: u64) -> Group {
        Group { chance: Some(Chance::new(seed)), ..Group::default() }
    }

    /// Readies `wave_count` waves at the program's start, with every lane active.
    #[inline]
    pub fn begin(&mut self, launch: &Launch, wave_count: usize) {
        let mut is_new = false;
        match &mut self.launch {
            // Threads would fight over the reference count if each wave touched it.
            Some(held) if Arc::ptr_eq(&held.program, &launch.program) => {
                (held.kind, held.scratch) = (launch.kind, launch.scratch);
                (held.vgprs, held.shared_vgprs) = (launch.vgprs, launch.shared_vgprs);
                (held.lds_bytes, held.border_colors) = (launch.lds_bytes, launch.border_colors);
                (held.wgp_mode, held.prefetch_bytes) = (launch.wgp_mode, launch.prefetch_bytes);
            }
            held => (*held, is_new) = (Some(launch.clone()), true),
        }
        self.lds.resize(Self::LDS_BYTES, 0);
        if self.waves.len() < wave_count {
            self.waves.extend((self.waves.len()..wave_count).map(Wave::new));
        }
        (self.wave_count, self.ordered_id, self.is_allocated) = (wave_count, None, false);
        self.row_count = 0;
        self.waves[..wave_count].iter_mut().for_each(|wave| wave.begin(launch));
        if let Some(chance) = &mut self.chance {
            chance.begin(launch, is_new, &mut self.waves[..wave_count], &mut self.lds);
        }
    }

    /// Gives the workgroup that has begun a turn for `ds_ordered_count`. The caller runs such workgroups in order.
    pub fn set_ordered_id(&mut self, id: u32) {
        self.ordered_id = Some(id);
    }

    /// The NGG group that has begun got its export space at launch, and must not ask for any.
    pub fn expect_no_allocation(&mut self) {
        self.is_allocated = true;
    }

    /// Lets the waves of the mesh workgroup that has begun export for each other, and for waves that
    /// it lacks, up to so many `rows`. Once it has run, each row's exports are those of the wave with that number.
    pub fn export_by_rows(&mut self, rows: usize) {
        self.rows.resize_with(self.rows.len().max(rows), Exports::default);
        self.rows.iter_mut().for_each(Exports::clear);
        self.row_count = rows;
    }

    #[cold]
    fn hand_out_rows(&mut self, strict: bool) -> Result<(), Fault> {
        self.waves.extend((self.waves.len()..self.row_count).map(Wave::new));
        self.wave_count = self.row_count;
        for (wave, row) in self.waves.iter_mut().zip(&mut self.rows[..self.row_count]) {
            std::mem::swap(&mut wave.exports, row);
            if strict {
                wave.exports.check_complete(Kind::Ngg)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn wave(&self, index: usize) -> &Wave {
        &self.waves[..self.wave_count][index]
    }

    #[inline]
    pub fn wave_mut(&mut self, index: usize) -> &mut Wave {
        &mut self.waves[..self.wave_count][index]
    }

    pub fn lds(&self) -> &[u8] {
        &self.lds
    }

    /// Runs the waves to their ends, and tells how many instructions that took.
    pub fn run(
        &mut self,
        cores: &Cores,
        port: &mut Port,
        watchdog: &Watchdog<'_>,
    ) -> Result<u64, Fault> {
        let program = &self.launch.as_ref().expect("a group begins before it runs").program;
        // One that waited for its turn while it held a task would keep the earlier ones spinning.
        let budget =
            if program.may_take_tasks() { u64::MAX } else { cores.options.work_limit(program) };
        let mut watch = watchdog.watch(budget, program.has_loop());
        let work = self.take_turns(cores, port, &mut watch);
        watch.end(work.as_ref().copied());
        let executed =
            work.map(|_| self.waves[..self.wave_count].iter().map(|wave| wave.executed).sum())?;
        if self.row_count != 0 {
            self.hand_out_rows(cores.options.strict)?;
        }
        Ok(executed)
    }

    /// Gives the work that the waves did.
    #[inline]
    fn take_turns(
        &mut self,
        cores: &Cores,
        port: &mut Port,
        watch: &mut Watch<'_>,
    ) -> Result<u64, Fault> {
        let launch = self.launch.as_ref().expect("a group begins before it runs");
        let waves = &mut self.waves[..self.wave_count];
        let lds = self.lds.get_mut(..launch.lds_bytes as usize).ok_or_else(|| {
            Fault::illegal(format!("{} bytes of LDS for one workgroup", launch.lds_bytes))
        })?;
        let images = self.images.get_or_insert_with(|| ImageUnit::new(cores));
        let unwaited = (cores.options.strict && waves.len() > 1).then(|| self.unwaited.restart());
        if cores.options.strict {
            waves.iter_mut().for_each(|wave| wave.begin_checks(launch));
        }
        port.announce(|| launch.begins(waves.len()));
        let mut execution = Execution {
            cores,
            launch,
            port,
            lds,
            images,
            unwaited,
            ordered: Ordered { id: self.ordered_id, is_holding: false },
            rows: &mut self.rows[..self.row_count],
            parts: Vec::new(),
            work: Default::default(),
        };
        self.order.clear();
        self.order.extend(0..waves.len());
        loop {
            watch.check(execution.work.done)?;
            if let Some(chance) = &mut self.chance {
                chance.shuffle(&mut self.order);
            }
            for &index in &self.order {
                if waves[index].state == State::Running {
                    execution.take_turn(&mut waves[index])?;
                }
            }
            if waves.iter().all(|wave| wave.state == State::Ended) {
                break;
            }
            // A wave that has ended no longer counts towards a barrier.
            if waves.iter().all(|wave| wave.state != State::Running) {
                if let Some(unwaited) = &mut execution.unwaited {
                    unwaited.pass_barrier(waves, launch.wgp_mode);
                }
                execution.port.announce(|| Event::Barrier);
                let waiting = waves.iter_mut().filter(|wave| wave.state == State::AtBarrier);
                waiting.for_each(|wave| wave.state = State::Running);
            }
        }
        execution.port.announce(|| Event::GroupEnd);
        if execution.ordered.is_holding {
            let fault =
                Fault::hang("a workgroup ends without passing on its turn of ds_ordered_count");
            return Err(launch.program.blame(fault));
        }
        if cores.options.strict && launch.kind == Kind::Ngg {
            check_allocation(waves, self.is_allocated)
                .map_err(|fault| launch.program.blame(fault))?;
        }
        Ok(execution.work.done)
    }
}

/// An NGG group asks for its export space once, from its first wave, unless that `is_allocated` already.
fn check_allocation(waves: &[Wave], is_allocated: bool) -> Result<(), Fault> {
    for (index, wave) in waves.iter().enumerate() {
        let requests = wave.messages().iter().filter(|sent| sent.message == Message::GsAllocReq);
        let (count, expected) = (requests.count(), usize::from(index == 0 && !is_allocated));
        if count != expected {
            let message = format!(
                "wave {index} of an NGG group sent GS_ALLOC_REQ {count} times, not {expected}"
            );
            return Err(Fault::strict("alloc-request", message));
        }
    }
    Ok(())
}
