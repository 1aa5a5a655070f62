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
    /// What a job with no commands runs.
    nothing: Option<Stream>,
    /// What runs before a stream that resets queries which may be in flight.
    query_wait: Option<Stream>,
    /// Of all jobs so far. The kernel may start one while the last is still in the pipe.
    queries: Traffic,
    /// Orders the jobs of one submission that run on different rings.
    handover: Option<SyncObject>,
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
                steps.push((shaders, self.query_wait()?));
            }
            if let Some(stream) = &recorder.sdma {
                steps.extend(sdma_ibs(stream, &self.gpu).map(|ib| (home, ib)));
            }
            let ring = self.ring_for(recorder.stream.uses_scratch);
            steps.extend(first_ib(&recorder.stream, &self.gpu).map(|ib| (ring, ib)));
        }
        if steps.is_empty() && !self.kernel.needs_job(waits) {
            return self.kernel.submit(&Submission { ring: home, ibs: &[], waits, signals });
        }
        let mut queries = self.queries.clone();
        if queries.append(&own_queries) {
            steps.insert(0, (shaders, self.query_wait()?));
        }
        // The first and the last job are on the queue's own ring, which keeps submissions in order.
        let is_empty = steps.is_empty();
        if steps.first().is_none_or(|step| step.0 != home) {
            steps.insert(0, (home, self.nothing()?));
        }
        if steps.last().is_some_and(|step| step.0 != home) {
            steps.push((home, self.nothing()?));
        }
        let needs_preamble = !is_empty && steps.iter().any(|step| step.0 != Ring::Transfer);
        let preamble = needs_preamble.then(|| self.preamble()).transpose()?;
        if self.handover.is_none() && steps.iter().any(|step| step.0 != home) {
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
        self.kernel
            .submit_after(rebindings, &Submission { ring: self.home, ibs: &[], waits, signals })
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
        steps: &[(Ring, Ib)],
        preamble: Option<Ib>,
        signals: &[SyncPoint],
    ) -> Result<(), Error> {
        let handover = self.handover.as_ref().map(SyncObject::binary);
        let runs = steps.chunk_by(|first, second| first.0 == second.0);
        let mut jobs = runs.flat_map(|run| run.chunks(run[0].0.max_ibs() - 1)).peekable();
        let mut is_first = true;
        while let Some(job) = jobs.next() {
            let ring = job[0].0;
            let preamble = preamble.filter(|_| ring != Ring::Transfer);
            let submitted = self.kernel.submit(&Submission {
                ring,
                ibs: &preamble.into_iter().chain(job.iter().map(|step| step.1)).collect::<Vec<_>>(),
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
