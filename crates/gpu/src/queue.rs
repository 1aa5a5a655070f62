//! Submission of finished streams to the hardware rings of one family.

use std::sync::Arc;

use scoria_host::settings::DebugFlags;
use scoria_hw::pm4::{Dump, NOP_PAD};
use scoria_hw::sdma;
use scoria_winsys::{Context, Error, Ib, Rebinding, Ring, Submission, SyncObject, SyncPoint};

use crate::query::Traffic;
use crate::stream::{Emit, Stream};
use crate::{Family, Gpu, Recorder, preamble};

pub struct Queue {
    gpu: Arc<Gpu>,
    family: Family,
    /// The ring on which each submission starts and ends.
    home: Ring,
    kernel: scoria_winsys::Queue,
    /// Without and with the tessellation rings, each made when it is first needed.
    preambles: [Option<Stream>; 2],
    /// What starts and what ends a gang, on the graphics ring and on its follower.
    gang: [[Option<Stream>; 2]; 2],
    /// What a job with no commands runs.
    nothing: Option<Stream>,
    /// What runs before a stream that resets queries which may be in flight.
    query_wait: Option<Stream>,
    /// Of all jobs so far. The kernel may start one while the last is still in the pipe.
    queries: Traffic,
    /// Orders the jobs of one submission that run on different rings.
    handover: Option<SyncObject>,
}

/// A stream, and any that task shaders run in beside it.
#[derive(Clone, Copy)]
struct Step {
    ring: Ring,
    ib: Ib,
    follower: Option<Ib>,
}

impl Step {
    fn alone(ring: Ring, ib: Ib) -> Step {
        Step { ring, ib, follower: None }
    }
}

impl Queue {
    /// `index` is 0, or for the compute family any number below that of the card's compute rings.
    pub fn new(gpu: &Arc<Gpu>, context: &Arc<Context>, family: Family, index: u32) -> Queue {
        Queue {
            gpu: gpu.clone(),
            family,
            home: match family {
                Family::Graphics => Ring::Graphics,
                Family::Compute => Ring::Compute(index),
                Family::Transfer => Ring::Transfer,
            },
            kernel: scoria_winsys::Queue::new(context),
            preambles: [None, None],
            gang: Default::default(),
            nothing: None,
            query_wait: None,
            queries: Traffic::default(),
            handover: None,
        }
    }

    /// Runs `recorders` in order once `waits` are signalled, then signals `signals`. After a
    /// failure none of them runs, or the device is lost.
    pub fn submit<'a>(
        &mut self,
        waits: &[SyncPoint],
        recorders: impl Iterator<Item = &'a Recorder>,
        signals: &[SyncPoint],
    ) -> Result<(), Error> {
        let (home, shaders) = (self.home, self.ring_for(false));
        let (mut steps, mut own_queries) = (Vec::new(), Traffic::default());
        for recorder in recorders {
            if own_queries.append(&recorder.queries) {
                steps.push(Step::alone(shaders, self.query_wait()?));
            }
            if let Some(stream) = &recorder.sdma {
                steps.extend(sdma_ibs(stream, &self.gpu).map(|ib| Step::alone(home, ib)));
            }
            let ring = self.ring_for(recorder.stream.uses_scratch);
            let follower = recorder.follower.stream.as_ref().and_then(|it| first_ib(it, &self.gpu));
            steps.extend(first_ib(&recorder.stream, &self.gpu).map(|ib| Step {
                ring,
                ib,
                follower,
            }));
        }
        if steps.is_empty() && !self.kernel.needs_job(waits) {
            return self.kernel.submit(&Submission {
                ring: home,
                ibs: &[],
                follower: &[],
                waits,
                signals,
            });
        }
        let mut queries = self.queries.clone();
        if queries.append(&own_queries) {
            steps.insert(0, Step::alone(shaders, self.query_wait()?));
        }
        // The first and the last job are on the queue's own ring, which keeps submissions in order.
        let is_empty = steps.is_empty();
        if steps.first().is_none_or(|step| step.ring != home) {
            steps.insert(0, Step::alone(home, self.nothing()?));
        }
        if steps.last().is_some_and(|step| step.ring != home) {
            steps.push(Step::alone(home, self.nothing()?));
        }
        let needs_preamble = !is_empty && steps.iter().any(|step| step.ring != Ring::Transfer);
        let preamble = needs_preamble.then(|| self.preamble()).transpose()?;
        if self.handover.is_none() && steps.iter().any(|step| step.ring != home) {
            self.handover = Some(SyncObject::new(&self.gpu.winsys, false)?);
        }
        if let Some(ledger) = &self.gpu.ledger {
            ledger.send();
        }
        self.submit_jobs(waits, &steps, preamble, signals)?;
        self.queries = queries;
        Ok(())
    }

    /// Changes some sparse ranges once `waits` are signalled, then signals `signals`.
    pub fn rebind(
        &mut self,
        waits: &[SyncPoint],
        rebindings: Vec<Rebinding>,
        signals: &[SyncPoint],
    ) -> Result<(), Error> {
        if rebindings.is_empty() {
            return self.submit(waits, std::iter::empty(), signals);
        }
        self.kernel.submit_after(
            rebindings,
            &Submission { ring: self.home, ibs: &[], follower: &[], waits, signals },
        )
    }

    /// Where a stream of the command processor's packets runs. Two hardware rings must not use one
    /// scratch ring at once, and a stream names its family's. So all that do take the first ring.
    fn ring_for(&self, uses_scratch: bool) -> Ring {
        match self.home {
            Ring::Compute(_) | Ring::Transfer if uses_scratch => Ring::Compute(0),
            Ring::Transfer => Ring::Compute(1),
            home => home,
        }
    }

    /// Cuts the steps into as few jobs as the kernel takes. Each but those of SDMA gets the preamble.
    fn submit_jobs(
        &mut self,
        waits: &[SyncPoint],
        steps: &[Step],
        preamble: Option<Ib>,
        signals: &[SyncPoint],
    ) -> Result<(), Error> {
        let handover = self.handover.as_ref().map(SyncObject::binary);
        let runs = steps.chunk_by(|first, second| first.ring == second.ring);
        let has_tasks = |steps: &[Step]| steps.iter().any(|step| step.follower.is_some());
        let gang = has_tasks(steps).then(|| self.gang_ends()).transpose()?;
        let room = |ring: Ring| {
            if gang.is_some() { Ring::FOLLOWER.max_ibs() - 3 } else { ring.max_ibs() - 1 }
        };
        let mut jobs = runs.flat_map(|run| run.chunks(room(run[0].ring))).peekable();
        let mut is_first = true;
        while let Some(job) = jobs.next() {
            let ring = job[0].ring;
            let preamble = preamble.filter(|_| ring != Ring::Transfer);
            let mut ibs: Vec<_> =
                preamble.into_iter().chain(job.iter().map(|step| step.ib)).collect();
            let mut follower: Vec<_> = job.iter().filter_map(|step| step.follower).collect();
            if let Some([leader_ends, follower_ends]) = gang.filter(|_| has_tasks(job)) {
                for (ibs, at, [start, end]) in
                    [(&mut ibs, 1, leader_ends), (&mut follower, 0, follower_ends)]
                {
                    ibs.insert(at, start);
                    ibs.push(end);
                }
            }
            let submitted = self.kernel.submit(&Submission {
                ring,
                ibs: &ibs,
                follower: &follower,
                waits: if is_first { waits } else { handover.as_slice() },
                signals: if jobs.peek().is_none() { signals } else { handover.as_slice() },
            });
            submitted.map_err(|error| match is_first {
                true => error,
                false => self.kernel.context().lose("the kernel took only some jobs of a batch"),
            })?;
            is_first = false;
        }
        Ok(())
    }

    /// The first and the last IB of a gang, for its leader and for its follower.
    fn gang_ends(&mut self) -> Result<[[Ib; 2]; 2], Error> {
        let (gpu, [leader, follower]) = (&*self.gpu, &mut self.gang);
        let memory = gpu.task_rings()?;
        let ends = |[start, end]: &mut [Option<Stream>; 2], family| {
            let start = fixed_ib(start, gpu, |stream| {
                memory.begin_job(stream, family);
                match family {
                    Family::Graphics => Ok(()),
                    _ => preamble::emit(stream, gpu, family, None),
                }
            })?;
            let end = fixed_ib(end, gpu, |stream| {
                memory.end_job(stream, family);
                Ok(())
            })?;
            Ok::<_, Error>([start, end])
        };
        Ok([ends(leader, Family::Graphics)?, ends(follower, Family::Compute)?])
    }

    /// The family whose packets the ring for shaders takes.
    fn shader_family(&self) -> Family {
        if self.family == Family::Transfer { Family::Compute } else { self.family }
    }

    fn nothing(&mut self) -> Result<Ib, Error> {
        let is_sdma = self.family == Family::Transfer;
        let stream = match &mut self.nothing {
            Some(stream) => stream,
            slot => {
                let (mut stream, packet) = match is_sdma {
                    true => (Stream::for_sdma(&self.gpu), sdma::NOP_PAD),
                    false => (Stream::new(&self.gpu, true), NOP_PAD),
                };
                stream.emit(&[packet]);
                stream.finish()?;
                slot.insert(stream)
            }
        };
        Ok(stream.segments().next().expect("the stream has a packet").0)
    }

    fn query_wait(&mut self) -> Result<Ib, Error> {
        let family = self.shader_family();
        fixed_ib(&mut self.query_wait, &self.gpu, |stream| {
            Traffic::WAIT.emit(stream, self.gpu.card.chip, family);
            Ok(())
        })
    }

    fn preamble(&mut self) -> Result<Ib, Error> {
        let (family, tess_rings) = (self.shader_family(), self.gpu.rings.tessellation.get());
        fixed_ib(&mut self.preambles[usize::from(tess_rings.is_some())], &self.gpu, |stream| {
            preamble::emit(stream, &self.gpu, family, tess_rings)
        })
    }
}

/// A stream that is recorded when it is first needed, and never changes.
fn fixed_ib(
    slot: &mut Option<Stream>,
    gpu: &Gpu,
    record: impl FnOnce(&mut Stream) -> Result<(), Error>,
) -> Result<Ib, Error> {
    let stream = match slot {
        Some(stream) => stream,
        None => {
            let mut stream = Stream::new(gpu, true);
            record(&mut stream)?;
            stream.finish()?;
            slot.insert(stream)
        }
    };
    Ok(first_ib(stream, gpu).expect("the stream has packets"))
}

/// Where a chained stream starts, unless it is empty.
fn first_ib(stream: &Stream, gpu: &Gpu) -> Option<Ib> {
    if gpu.debug.contains(DebugFlags::PM4) {
        for (ib, packets) in stream.segments() {
            let text = format!(
                "IB at {:#x}, {} dwords:\n{}\n",
                ib.va,
                ib.dwords,
                Dump(gpu.card.generation(), packets)
            );
            scoria_file_limit::print_error(&text);
        }
    }
    stream.segments().next().map(|(ib, _)| ib)
}

fn sdma_ibs(stream: &Stream, gpu: &Gpu) -> impl Iterator<Item = Ib> {
    stream.segments().map(|(ib, mut dwords)| {
        if gpu.debug.contains(DebugFlags::PM4) {
            let next = || sdma::Packet::decode(gpu.card.generation(), &mut dwords).ok();
            let lines: String = std::iter::from_fn(next).map(|it| format!("{it:x?}\n")).collect();
            let text = format!("SDMA IB at {:#x}, {} dwords:\n{lines}\n", ib.va, ib.dwords);
            scoria_file_limit::print_error(&text);
        }
        ib
    })
}
