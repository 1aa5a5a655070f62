//! Swapchains: who holds which image, and when a frame goes out.
//!
//! In FIFO a frame is sent only once the one before has been shown, which is all that pacing takes.
//! Where a thread does the sending, mailbox is the same but for a queue of one, whose frame a newer
//! one replaces. In FIFO latest ready, a newer one does so only once it is finished and due.
//! A Wayland compositor does both itself. Each frame has its own mode, and keeps what
//! that promises when a frame of another mode follows. A frame with a target time is held until it is due.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{self, PresentModeKHR as Mode};
use parking_lot::{Condvar, Mutex, MutexGuard};
use scoria_host::guard::{guarded, spawn};
use scoria_runtime::{In, newer};

use crate::format::PixelFormat;
use crate::presenter::{Config, Event, Frame, Presenter};
use crate::surface::LATEST_READY;
use crate::timing::{Target, Timeline, now};
use crate::{Drawing, Images, PastFrame, Surface, Timing, min_image_count};

/// After this long a frame counts as shown. A hidden window's never is, and its program must go on.
const PATIENCE: Duration = Duration::from_secs(1);
/// The same, once the swapchain is on its way out.
const LAST_PATIENCE: Duration = Duration::from_millis(100);
/// The longest that one poll keeps the presenter from others.
const POLL_SLICE: Duration = Duration::from_millis(2);

/// A frame, as the application presents it.
pub struct Request<'a> {
    pub image: u32,
    /// Zero if the application gave none.
    pub id: u64,
    /// It holds for this frame and the later ones.
    pub mode: Option<Mode>,
    pub damage: &'a [vk::RectLayerKHR],
    pub timing: Option<Timing>,
    pub drawing: &'a dyn Fn() -> Arc<dyn Drawing>,
}

pub struct Swapchain {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// With room for its events. Locked before `state`.
    presenter: Mutex<(Box<dyn Presenter>, Vec<Event>)>,
}

#[derive(Default)]
struct State {
    /// The images that nobody holds, the longest unused first.
    free: VecDeque<u32>,
    /// Presented, and waiting for the thread.
    queued: VecDeque<Frame>,
    /// Sent or being sent, and not yet shown.
    sent: VecDeque<Sent>,
    /// Of the next frame, unless it names another.
    mode: Mode,
    frames: u64,
    shown_id: u64,
    timeline: Timeline,
    /// The last that was given, as its numbers.
    hdr_metadata: Option<[f32; 12]>,
    is_resized: bool,
    error: Option<vk::Result>,
    /// How many threads wait in [`Swapchain::wait_for`].
    waiters: u32,
    is_retired: bool,
    is_closing: bool,
}

struct Sent {
    number: u64,
    id: u64,
    mode: Mode,
    /// `None` while it is being sent.
    time: Option<Instant>,
}

impl State {
    /// A resized window is only suboptimal, so that an application can always go on drawing.
    fn status(&self) -> VkResult<vk::Result> {
        let fit = if self.is_resized { vk::Result::SUBOPTIMAL_KHR } else { vk::Result::SUCCESS };
        self.check().map(|()| fit)
    }

    fn check(&self) -> VkResult<()> {
        self.error.map_or(Ok(()), Err)
    }

    fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.sent.is_empty()
    }

    /// How long a frame must still be held. No frame outlasts its swapchain.
    fn delay(&self, target: Target) -> Duration {
        match self.timeline.due(target) {
            due if due == 0 || self.is_retired => Duration::ZERO,
            due => Duration::from_nanos(due.saturating_sub(now())),
        }
    }

    fn replace(&mut self, old: &Frame, new: &mut Frame) {
        (new.id, new.damage) = (new.id.max(old.id), Vec::new());
        self.free.push_back(old.image);
    }

    /// The frame to send next, past any that a finished one has overtaken.
    fn take_next(&mut self) -> Option<Frame> {
        let mut frame = self.queued.pop_front()?;
        let is_ready = |state: &State, next: &Frame| {
            next.drawing
                .as_ref()
                .is_some_and(|it| state.delay(next.target).is_zero() && it.is_finished())
        };
        while frame.mode == LATEST_READY
            && self.queued.front().is_some_and(|next| is_ready(self, next))
        {
            let old = std::mem::replace(&mut frame, self.queued.pop_front()?);
            self.replace(&old, &mut frame);
        }
        Some(frame)
    }

    fn mark_shown(&mut self, is_shown: impl Fn(&Sent) -> bool) {
        while let Some(frame) = self.sent.pop_front_if(|frame| is_shown(frame)) {
            self.shown_id = self.shown_id.max(frame.id);
            self.timeline.settle(frame.number);
        }
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Released(image) => self.free.push_back(image),
            Event::Shown(number) => self.mark_shown(|frame| frame.number <= number),
            Event::ShownAt { number, time } => self.timeline.note_shown(number, time),
            Event::Refresh(period) => self.timeline.note_refresh(period),
            Event::Fits(fits) => self.is_resized = !fits,
        }
    }
}

impl Swapchain {
    pub fn new(
        surface: &Surface,
        info: &In<vk::SwapchainCreateInfoKHR<'_>>,
        images: &mut dyn Images,
    ) -> VkResult<Swapchain> {
        let mode = info.present_mode;
        let listed = info.find::<vk::SwapchainPresentModesCreateInfoEXT>();
        let modes = listed.map_or(std::slice::from_ref(&mode), |listed| listed.modes());
        let image_count = info.min_image_count.max(min_image_count(modes));
        let is_opaque = info.composite_alpha == vk::CompositeAlphaFlagsKHR::OPAQUE;
        let is_always_immediate = modes == [Mode::IMMEDIATE];
        let config = Config {
            extent: info.image_extent,
            pixel: PixelFormat::of(info.image_format)
                .ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?,
            color_space: info.image_color_space,
            is_timed: info.flags.contains(newer::SWAPCHAIN_CREATE_PRESENT_TIMING_BIT_EXT),
            is_always_immediate,
            is_opaque,
            image_count,
        };
        let shared = Arc::new(Shared {
            presenter: Mutex::new((surface.presenter(config, images)?, Vec::new())),
            state: Mutex::new(State {
                mode,
                free: (0..image_count).collect(),
                ..Default::default()
            }),
            changed: Condvar::new(),
        });
        let start = |shared: Arc<Shared>| {
            let work = move || {
                if guarded(|| shared.send_queued()).is_none() {
                    shared.state.lock().error = Some(vk::Result::ERROR_SURFACE_LOST_KHR);
                    shared.changed.notify_all();
                }
            };
            spawn("scoria-present", Box::new(work))
        };
        let thread = surface.allows_thread().then(|| start(shared.clone())).transpose();
        Ok(Swapchain { shared, thread: thread.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)? })
    }

    /// The next image and the swapchain's status, or `None` if `timeout` passed.
    pub fn acquire(&self, timeout: Duration) -> VkResult<Option<(u32, vk::Result)>> {
        self.wait_for(timeout, |state| Some((state.free.pop_front()?, state.status().ok()?)))
    }

    /// Takes an image back unseen.
    pub fn release(&self, image: u32) {
        self.shared.state.lock().free.push_back(image);
        self.shared.changed.notify_all();
    }

    /// Takes an image back, to show it. If there is no room for its times, the image stays the application's.
    pub fn present(
        &self,
        Request { image, id, mode, damage, timing, drawing }: Request<'_>,
    ) -> VkResult<vk::Result> {
        let mode = mode.unwrap_or_else(|| self.shared.state.lock().mode);
        if self.thread.is_none() {
            let may_replace = |sent: &Sent| ![sent.mode, mode].contains(&Mode::FIFO);
            self.wait_for(Duration::MAX, |state| state.sent.iter().all(may_replace).then_some(()))?;
        }
        let mut state = self.shared.state.lock();
        state.check()?;
        let number = state.frames + 1;
        let target =
            timing.map_or(Ok(Target::default()), |it| state.timeline.add(number, id, it))?;
        (state.mode, state.frames) = (mode, number);
        let drawing = (mode == LATEST_READY && self.thread.is_some()).then(drawing);
        let mut frame = Frame { drawing, image, number, id, mode, target, damage: damage.to_vec() };
        if self.thread.is_none() {
            let delay = state.delay(target);
            if !delay.is_zero() {
                MutexGuard::unlocked(&mut state, || std::thread::sleep(delay));
            }
            self.shared.send(&mut state, &frame);
            return state.status();
        }
        if let Some(replaced) =
            state.queued.pop_back_if(|last| [last.mode, mode] == [Mode::MAILBOX; 2])
        {
            state.replace(&replaced, &mut frame);
        }
        state.queued.push_back(frame);
        self.shared.changed.notify_all();
        state.status()
    }

    /// Waits until the frame with this id, or a later one, has been shown. `None` if `timeout` passed.
    pub fn wait_for_id(&self, id: u64, timeout: Duration) -> VkResult<Option<vk::Result>> {
        let outcome = |state: &mut State| match state.shown_id >= id {
            true => Some(state.status()),
            false if state.is_retired && state.is_idle() => {
                Some(Err(vk::Result::ERROR_OUT_OF_DATE_KHR))
            }
            false => None,
        };
        self.wait_for(timeout, outcome)?.transpose()
    }

    /// Makes room for the times of so many frames, and says whether those that wait fit.
    pub fn keep_timings(&self, count: u32) -> bool {
        self.shared.state.lock().timeline.resize(count as usize)
    }

    /// Shows `read` the oldest frames whose times are all known, and forgets as many as it says.
    pub fn collect_timings(&self, read: impl FnOnce(Vec<PastFrame>) -> usize) -> VkResult<()> {
        self.catch_up().map(|mut state| state.timeline.collect(read))
    }

    /// The nanoseconds from one refresh to the next, or zero, and how often that has changed.
    pub fn refresh(&self) -> VkResult<(u64, u64)> {
        self.catch_up().map(|state| (state.timeline.refresh, state.timeline.refresh_changes))
    }

    /// Takes in what the server has said.
    fn catch_up(&self) -> VkResult<MutexGuard<'_, State>> {
        self.wait_for(Duration::ZERO, |_| None::<()>)?;
        Ok(self.shared.state.lock())
    }

    /// A failure shows at the next call that can return one.
    pub fn set_hdr_metadata(&self, it: &vk::HdrMetadataEXT<'_>) {
        let [r, g, b, w] = [
            it.display_primary_red,
            it.display_primary_green,
            it.display_primary_blue,
            it.white_point,
        ];
        let numbers = [
            r.x,
            r.y,
            g.x,
            g.y,
            b.x,
            b.y,
            w.x,
            w.y,
            it.min_luminance,
            it.max_luminance,
            it.max_content_light_level,
            it.max_frame_average_light_level,
        ];
        // Programs repeat it for each frame, and each change is a round trip.
        let mut state = self.shared.state.lock();
        if state.hdr_metadata.replace(numbers) != Some(numbers) {
            self.shared.call(&mut state, |presenter, _| presenter.set_hdr_metadata(it));
        }
    }

    /// Lets the queued frames out, so that none of them follows a frame of the next swapchain.
    pub fn retire(&self) {
        self.shared.state.lock().is_retired = true;
        self.shared.presenter.lock().0.retire();
        if self.thread.is_some() {
            // A lost surface has nothing left to send.
            let _ = self.wait_for(Duration::MAX, |state| state.is_idle().then_some(()));
        }
    }

    fn wait_for<T>(
        &self,
        timeout: Duration,
        mut check: impl FnMut(&mut State) -> Option<T>,
    ) -> VkResult<Option<T>> {
        let (shared, start) = (&*self.shared, Instant::now());
        let mut state = shared.state.lock();
        let (mut is_last_look, mut is_counted) = (false, false);
        let outcome = loop {
            match state.check().map(|()| check(&mut state)) {
                Ok(None) if !is_last_look => {}
                outcome => break outcome,
            }
            let left = timeout.saturating_sub(start.elapsed());
            is_last_look = left.is_zero();
            if self.thread.is_some() && !is_last_look {
                // Only once, or two waiters would keep waking each other.
                if !std::mem::replace(&mut is_counted, true) {
                    state.waiters += 1;
                    shared.changed.notify_all();
                }
                shared.changed.wait_for(&mut state, left.min(PATIENCE));
            } else if self.thread.is_none() || state.is_idle() {
                shared.poll(&mut state, left.min(POLL_SLICE));
            }
        };
        state.waiters -= u32::from(is_counted);
        outcome
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        self.retire();
        self.shared.state.lock().is_closing = true;
        self.shared.changed.notify_all();
        // The thread catches its panics.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    /// The thread's work.
    fn send_queued(&self) {
        let mut state = self.state.lock();
        while state.error.is_none() && !state.is_closing {
            let delay =
                state.queued.front().map_or(Duration::ZERO, |next| state.delay(next.target));
            let may_go = |next: &&Frame| {
                delay.is_zero()
                    && state.sent.iter().all(|sent| [sent.mode, next.mode] == [Mode::IMMEDIATE; 2])
            };
            if let Some(next) = state.queued.front().filter(may_go) {
                if let Some(drawing) = next.drawing.clone() {
                    // A failure shows when the frame is sent.
                    let _ = MutexGuard::unlocked(&mut state, || drawing.wait());
                }
                state.take_next().inspect(|frame| self.send(&mut state, frame));
            } else if !state.sent.is_empty() || state.waiters > 0 {
                self.poll(&mut state, POLL_SLICE);
            } else if !delay.is_zero() {
                self.changed.wait_for(&mut state, delay.min(PATIENCE));
            } else {
                self.changed.wait(&mut state);
            }
        }
    }

    fn send(&self, state: &mut MutexGuard<State>, frame: &Frame) {
        state.sent.push_back(Sent {
            number: frame.number,
            id: frame.id,
            mode: frame.mode,
            time: None,
        });
        state.timeline.note_sent();
        self.call(state, |presenter, events| presenter.show(frame, events));
        if let Some(sent) = state.sent.back_mut() {
            sent.time.get_or_insert_with(Instant::now);
        }
    }

    fn poll(&self, state: &mut MutexGuard<State>, timeout: Duration) {
        self.call(state, |presenter, events| presenter.poll(timeout, events));
    }

    /// Runs the presenter with the state unlocked, and then takes in what it has learnt.
    fn call(
        &self,
        state: &mut MutexGuard<State>,
        body: impl FnOnce(&mut dyn Presenter, &mut Vec<Event>) -> VkResult<()>,
    ) {
        MutexGuard::unlocked(state, || {
            let (presenter, events) = &mut *self.presenter.lock();
            let result = body(&mut **presenter, events);
            let mut state = self.state.lock();
            events.drain(..).for_each(|event| state.apply(event));
            state.error = state.error.or(result.err());
            let patience = if state.is_retired { LAST_PATIENCE } else { PATIENCE };
            state.mark_shown(|frame| frame.time.is_some_and(|time| time.elapsed() > patience));
        });
        self.changed.notify_all();
    }
}
