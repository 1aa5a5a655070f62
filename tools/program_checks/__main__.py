"""Run real programs on the simulator, and check their results against the CPU or lavapipe.

Each is installed under target/programs when it is first needed. `speed` is no check, and is not
among `all`: it times vkcube and glmark2 on the simulator and on lavapipe.

Examples:
  tools/programs wgpu zink
  tools/programs all --driver radv
  tools/programs speed --scene vkcube --scene terrain --runs 3
"""

import argparse
import shutil
import time
from collections.abc import Callable

from common.checkout import CHIPS, build, count, run_main, word

from . import chromium, ffmpeg, llama, speed, webgpu, windows, zink
from .running import PROGRAMS, Failure, Session

# Each returns what it measured, or raises Failure.
CHECKS: dict[str, Callable[[Session], str]] = {
    "wgpu": webgpu.check,
    "zink": zink.check_every_scene,
    "zink-quick": zink.check_few_scenes,
    "llama": llama.check,
    "ffmpeg": ffmpeg.check,
    "vkd3d": windows.check_vkd3d,
    "replay": windows.check_replay,
    "wayland": windows.check_wayland,
    "gamescope": windows.check_gamescope,
    "chromium": chromium.check,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/programs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="+", type=word, choices=[*CHECKS, "all", "speed"])
    add("--driver", type=word, choices=["scoria", "radv"], default="scoria")
    add("--chip", type=word, choices=CHIPS, default="navi21")
    add("--no-build", action="store_true", help="use target/ as it is")
    add = parser.add_argument_group("for speed").add_argument
    add(
        "--scene",
        action="append",
        default=[],
        type=word,
        help="time only what has this in its name",
    )
    frames = f"{speed.CUBE_FRAMES} of vkcube, {speed.SCENE_FRAMES} of a scene"
    add("--frames", type=count, help=f"how many to time (default: {frames})")
    add("--runs", type=count, default=1, help="take the median of this many")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if not arguments.no_build:
        build()
    everything = [name for name in CHECKS if name != "zink-quick"]
    names = (
        n
        for given in arguments.names
        for n in (everything if given == "all" else [given])
    )
    jobs = CHECKS | {
        "speed": lambda session: speed.measure(
            session, arguments.scene, arguments.frames, arguments.runs
        )
    }
    failures = 0
    for name in dict.fromkeys(names):
        folder = PROGRAMS / "results" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        started = time.monotonic()
        try:
            result = jobs[name](Session(arguments.driver, arguments.chip, folder))
            verdict = f"passed in {time.monotonic() - started:.0f} s: {result}"
        except Failure as failure:
            failures += 1
            verdict = f"FAILED: {failure}\n    Its commands and files are in {folder}"
        print(f"{name}: {verdict}", flush=True)
    return 1 if failures else 0


run_main(main)
