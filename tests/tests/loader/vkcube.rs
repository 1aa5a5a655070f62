//! vkcube draws lavapipe's picture.
//!
//! The cube turns by a fixed angle in each frame, so `--c N` leaves frame N on the screen. Mesa,
//! though, may drop its last frames when the swapchain is destroyed. We know that by seeing an
//! earlier frame, and run it again.

use std::sync::LazyLock;

use scoria_screenshot::{Picture, Screen, VKCUBE_WINDOW};
use scoria_tests::{Driver, repository, run_to_end};

/// Enough to come round to the first swapchain image again.
const FRAMES: usize = 5;
const LEVELS: u8 = 3;
const MOST_DIFFERING: f64 = 0.003;

struct Run<'a> {
    driver: Driver,
    chip: &'a str,
    arguments: &'a [&'a str],
}

impl Run<'_> {
    /// The frame that follows `earlier`, which starts with the empty screen.
    fn frame_after(&self, earlier: &[Picture]) -> Picture {
        let attempts = if matches!(self.driver, Driver::Radv | Driver::Lavapipe) { 50 } else { 1 };
        let is_new = |picture: &Picture| {
            earlier.iter().all(|old| old.share_differing(picture, LEVELS) > MOST_DIFFERING)
        };
        let found = (0..attempts).map(|_| self.screen_after(earlier.len())).find(is_new);
        found.unwrap_or_else(|| panic!("{:?} never showed frame {}", self.driver, earlier.len()))
    }

    fn screen_after(&self, frames: usize) -> Picture {
        let screen = Screen::start(VKCUBE_WINDOW).unwrap();
        let mut command = self.driver.command("vkcube");
        command.args(["--c", &frames.to_string()]).args(self.arguments);
        command.env("DISPLAY", screen.display()).env("SCORIA_SIM", format!("{},strict", self.chip));
        run_to_end(&mut command).unwrap_or_else(|output| panic!("on {:?}:\n{output}", self.driver));
        screen.picture().unwrap()
    }
}

/// The empty screen, then each frame.
static LAVAPIPE: LazyLock<Vec<Picture>> = LazyLock::new(|| {
    let run = Run { driver: Driver::Lavapipe, chip: "", arguments: &[] };
    let mut frames = vec![Screen::start(VKCUBE_WINDOW).unwrap().picture().unwrap()];
    for _ in 0..FRAMES {
        frames.push(run.frame_after(&frames));
    }
    frames
});

fn check(driver: Driver, chip: &str) {
    for arguments in [&[][..], &["--use_staging"]] {
        let picture = Run { driver, chip, arguments }.frame_after(&LAVAPIPE[..FRAMES]);
        let share = picture.share_differing(&LAVAPIPE[FRAMES], LEVELS);
        let path =
            repository().join(format!("target/vkcube-{driver:?}-{chip}{}.png", arguments.concat()));
        picture.save_png(&path).unwrap();
        println!("{driver:?} as {chip} {arguments:?}: {:.4}% of pixels differ", share * 100.0);
        assert!(share < MOST_DIFFERING, "see {}", path.display());
    }
}

#[test]
fn on_the_built_in_simulator() {
    check(Driver::ScoriaBuiltIn, "navi21");
}

#[test]
fn through_ioctls() {
    check(Driver::Scoria, "navi21");
    check(Driver::Scoria, "vangogh");
}

#[test]
fn with_radv_as_the_driver() {
    check(Driver::Radv, "navi21");
    check(Driver::Radv, "vangogh");
}
