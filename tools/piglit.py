#!/usr/bin/env python3
"""Run piglit's shader tests on the simulator with Debian's radeonsi, under strict.

A test that piglit skips, because it needs what radeonsi does not offer, is
replaced by the next one drawn: N tests run, and a skip is never a pass.

Examples:
  tools/piglit.py --sample 500
  tools/piglit.py --match '*/arb_tessellation_shader/*' --chip vangogh
"""

import argparse
import fnmatch
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.checkout import CHIPS, ORACLES, ROOT, SHIM, TARGET
from common.checkout import build, count, preloading, run_main, word

MESA = ["libegl-mesa0", "mesa-libgallium", "libgbm1"]
PACKAGES = ["piglit", *(f"{package}=25.0.7-*" for package in MESA)]
TEST_TIME_LIMIT = 120


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--match", type=word, metavar="GLOB", default="*", help="keep only such paths")
    add("--sample", type=count, metavar="N", help="run N of them at random")
    add("--seed", type=int, default=random.randrange(1 << 30), help="default: fresh")
    add("--chip", type=word, choices=CHIPS, default="navi21")
    add("--jobs", type=count, default=os.cpu_count(), help="default: one for each core")
    add(
        "--unpacked",
        type=Path,
        default=TARGET / "piglit",
        help="where piglit and Mesa are, or are to be, unpacked (2 GB)",
    )
    add("--shim", type=Path, help="a libscoria_shim.so (default: build it)")
    arguments = parser.parse_args()
    if arguments.match == "*" and arguments.sample is None:
        parser.error("there are over 30,000 tests: give --match or --sample")
    return arguments


def prepare(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the variables under which OpenGL sees the simulator, and no real GPU."""
    folder = arguments.unpacked.resolve()
    libraries = folder / "libraries"
    if not libraries.exists():
        subprocess.run([ROOT / "tools/common/unpack", folder, *PACKAGES], check=True)
    if not arguments.shim:
        build()
    search = [libraries, libraries / "piglit/lib", ORACLES / "libraries"]
    vendor = folder / "usr/share/glvnd/egl_vendor.d/50_mesa.json"
    return os.environ | {
        **preloading(arguments.shim or SHIM, *search),
        # shader_runner calls spirv-as.
        "PATH": f"{ORACLES / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(vendor),
        "PIGLIT_PLATFORM": "surfaceless_egl",
        "MESA_SHADER_CACHE_DISABLE": "true",
        "SCORIA_SIM": f"{arguments.chip},strict,stats",
    }


def runner_of(test: Path) -> str:
    """The build of shader_runner for the API that the test's requirements name."""
    text = test.read_text(errors="replace")
    es = re.search(r"^GL(?:SL)? ES\s*>=\s*(\d)", text, re.MULTILINE)
    return f"shader_runner_gles{max(int(es[1]), 2)}" if es else "shader_runner"


def run(piglit: Path, test: Path, environment: dict[str, str]) -> tuple[str, str]:
    """Return the test's status and its output."""
    try:
        process = subprocess.run(
            [piglit / "bin" / runner_of(test), test, "-auto", "-fbo"],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TEST_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        return "timeout", ""
    output = process.stdout
    if re.search("scoria-sim: (?!work done)", output):
        return "report", output
    result = re.search(r'PIGLIT: \{"result": "(\w+)"', output)
    if not result or process.returncode < 0:
        return "crash", output
    # Where Mesa finds no card, it draws with the CPU in silence.
    if result[1] == "pass" and "scoria-sim: work done" not in output:
        return "not on the simulator", output
    return result[1], output


def main() -> int:
    arguments = parse_arguments()
    environment = prepare(arguments)
    piglit = arguments.unpacked.resolve() / "libraries/piglit"
    tests = sorted(piglit.rglob("*.shader_test"))
    tests = [
        test for test in tests if fnmatch.fnmatch(str(test).lower(), arguments.match)
    ]
    if not tests:
        sys.exit(f"No test's whole path fits {arguments.match!r}; try '*NAME*'.")
    if arguments.sample:
        print(f"Drawing from {len(tests)} tests with --seed {arguments.seed}")
        random.Random(arguments.seed).shuffle(tests)
    wanted = arguments.sample or len(tests)
    counts: Counter[str] = Counter()
    started = time.monotonic()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        while batch := tests[counts.total() : wanted + counts["skip"]]:
            results = pool.map(lambda test: run(piglit, test, environment), batch)
            for test, (status, output) in zip(batch, results):
                counts[status] += 1
                if status not in ("pass", "skip"):
                    print(f"{status}: {test.relative_to(piglit)}", flush=True)
                    print(
                        *(f"    {line}\n" for line in output.splitlines()[:8]), sep=""
                    )
    ran = counts.total() - counts["skip"]
    print(
        f"{counts['pass']} of {ran} passed, and {counts['skip']} more were skipped,"
        f" in {time.monotonic() - started:.0f} s"
    )
    return 0 if 0 < ran == counts["pass"] else 1


if __name__ == "__main__":
    run_main(main)
