"""Run real programs on the simulator, and check their results against the CPU or lavapipe.

Each is installed under target/programs when it is first needed. `opencl` stands for all the OpenCL
programs. `speed` is no check, and is not among `all`: it times vkcube and glmark2 on the simulator
and on lavapipe. `strict-cost` times the same with `--strict` and without.
`frames` is the benchmark of the GPU's work: see `tools/programs frames --help`.

Examples:
  tools/programs wgpu zink
  tools/programs all --driver radv
  tools/programs opencl --driver rusticl
  tools/programs speed --scene vkcube --scene terrain --runs 3
"""

import argparse
import shutil
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common.checkout import CHIPS, build, count, run_main, word

from . import chromium, dxvk, ffmpeg, llama, opencl, speed, webgpu, windows, zink
from .running import PROGRAMS, Failure, Session

# Each returns what it measured, or raises Failure.
CHECKS: dict[str, Callable[[Session], str]] = {
    "wgpu": webgpu.check,
    "zink": zink.check_every_scene,
    "zink-quick": zink.check_few_scenes,
    "llama": llama.check,
    "ffmpeg": ffmpeg.check,
    "vkd3d": windows.check_vkd3d,
    "dxvk": dxvk.check,
    "replay": windows.check_replay,
    "wayland": windows.check_wayland,
    "gamescope": windows.check_gamescope,
    "chromium": chromium.check,
}
# The checks that each of Mesa's drivers can run. Scoria runs them all.
GROUPS = {"radv": list(CHECKS), "rusticl": list(opencl.CHECKS)}
CHECKS |= opencl.CHECKS

# Whether each times the checker.
TIMINGS = {"speed": False, "strict-cost": True}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/programs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="+", type=word, choices=[*CHECKS, "all", "opencl", *TIMINGS])
    add("--driver", type=word, choices=["scoria", *GROUPS], default="scoria")
    add("--chip", type=word, choices=CHIPS, default=CHIPS[0])
    add("--no-build", action="store_true", help="use target/ as it is")
    add(
        "--results",
        type=Path,
        default=PROGRAMS / "results",
        help="where each check gets a folder, which replaces one of its name",
    )
    add = parser.add_argument_group("for speed and strict-cost").add_argument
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
    arguments = parser.parse_args()
    runnable = GROUPS.get(arguments.driver, list(CHECKS))
    several = {
        "all": [name for name in runnable if name != "zink-quick"],
        "opencl": list(opencl.CHECKS),
    }
    names = (name for given in arguments.names for name in several.get(given, [given]))
    arguments.names = list(dict.fromkeys(names))
    for name in arguments.names:
        if name in CHECKS and name not in runnable:
            parser.error(f"{arguments.driver} does not have the API that {name} uses")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if not arguments.no_build:
        build()
    jobs = CHECKS | {
        name: partial(
            speed.measure,
            words=arguments.scene,
            frames=arguments.frames,
            runs=arguments.runs,
            strict=strict,
        )
        for name, strict in TIMINGS.items()
    }
    failures = 0
    for name in arguments.names:
        folder = arguments.results.absolute() / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        started = time.monotonic()
        session = Session(arguments.driver, arguments.chip, folder)
        try:
            result = jobs[name](session)
            verdict = f"passed in {time.monotonic() - started:.0f} s: {result}"
        except Failure as failure:
            failures += 1
            verdict = f"FAILED: {failure}\n    Its commands and files are in {folder}"
        for rule, times in Counter(it.rule for it in session.true_reports).items():
            verdict += f"\n    {times} explained reports of {rule}"
        if session.instructions:
            verdict += f"\n    {sum(session.instructions):,} instructions executed"
        print(f"{name}: {verdict}", flush=True)
    return 1 if failures else 0


run_main(main)
