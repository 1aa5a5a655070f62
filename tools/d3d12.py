#!/usr/bin/env python3
"""Run vkd3d-proton's tests on the simulator, under strict, one process for each test.

A test passes if none of its checks fails and it skips none. Every other result must be in
tests/conformance/d3d12-failures.txt or d3d12-DRIVER-failures.txt, and each report of the simulator
in d3d12-reports.txt. A test that is expected to time out runs only with --slow.

Examples:
  tools/d3d12.py build/tests/d3d12
  tools/d3d12.py build/tests/d3d12 --match '*mesh*' --driver radv-new --chip navi31
"""

import argparse
import fnmatch
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common.checkout import CHIPS, ROOT, TARGET
from common.checkout import build, count, expected_results, run_main, word
from common.drivers import DRIVERS, driver_environment, driver_prefix
from common.reports import Explained, reports_in

LISTS = ROOT / "tests/conformance"
# The limit is on CPU time, so that a busy machine changes no result. A test that waits for ever
# uses none, and is stopped after this many times as long.
HANG_FACTOR = 8
SUMMARY = re.compile(r"\d+ tests executed \((\d+) failures, .*?(\d+) skipped")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("program", type=Path, help="the d3d12 program, in its build folder")
    add(
        "--match",
        action="append",
        type=word,
        metavar="GLOB",
        help="keep only such tests; may be repeated",
    )
    add("--driver", type=word, choices=DRIVERS, default=DRIVERS[0])
    add("--chip", type=word, choices=CHIPS, default=CHIPS[0])
    add("--seconds", type=count, default=30, help="of CPU time, for each test")
    add("--slow", action="store_true", help="also run what is expected to time out")
    add("--no-build", action="store_true", help="use target/ as it is")
    add("--jobs", type=count, default=os.cpu_count(), help="default: one for each core")
    add("--output", type=Path, default=TARGET / "d3d12", help="where the logs go")
    arguments = parser.parse_args()
    arguments.program = arguments.program.resolve()
    if not (arguments.program.is_file() and os.access(arguments.program, os.X_OK)):
        parser.error(f"{arguments.program} is not a program")
    return arguments


def choose_tests(program: Path, globs: list[str]) -> list[str]:
    listed = subprocess.check_output([program, "--list-tests"], text=True).split()
    tests = [
        test
        for test in dict.fromkeys(listed)
        if any(fnmatch.fnmatch(test.lower(), glob) for glob in globs)
    ]
    if not tests:
        sys.exit(f"No test's whole name fits {globs}; try '*NAME*'.")
    return tests


def status_of(output: str, ended: int) -> str:
    """`Skip` is for a test that skips anything: the suite does not say how much that was."""
    if ended == -signal.SIGXCPU:
        return "Timeout"
    summary = SUMMARY.search(output)
    if not summary or ended < 0:
        return "Crash"
    failures, skipped = map(int, summary.groups())
    return "Fail" if failures else "Skip" if skipped else "Pass"


def run(arguments: argparse.Namespace, test: str) -> tuple[str, str]:
    """Returns the test's status and what it printed, which stays in the output folder."""
    variables = driver_environment(arguments.driver, arguments.chip, is_strict=True)
    # The suite opens the core library by name.
    core = arguments.program.parent.parent / "libs/d3d12core"
    variables["LD_LIBRARY_PATH"] += f":{core}"
    variables |= {
        "VKD3D_TEST_MATCH": test,
        # As in the suite's own runner: that cache's thread keeps objects alive that tests count.
        "VKD3D_SHADER_CACHE_PATH": "0",
        # Each device compiles the same few dozen pipelines of vkd3d-proton's own.
        "MESA_SHADER_CACHE_DISABLE": "false",
    }
    command = ["prlimit", f"--cpu={arguments.seconds}:", "--core=0"]
    # Every driver gets the new RADV's loader: vkd3d-proton needs a command that Debian 12's lacks.
    command += [*driver_prefix("radv-new"), arguments.program]
    log = arguments.output / f"{test}.log"
    with log.open("w") as printed:
        try:
            ended = subprocess.run(
                command,
                env=os.environ | variables,
                cwd=arguments.output,
                stdout=printed,
                stderr=printed,
                timeout=HANG_FACTOR * arguments.seconds,
            ).returncode
        except subprocess.TimeoutExpired:
            ended = -signal.SIGXCPU
    output = log.read_text(errors="replace")
    return status_of(output, ended), output


def main() -> int:
    arguments = parse_arguments()
    tests = choose_tests(arguments.program, arguments.match or ["*"])
    if not arguments.no_build:
        build()
    expected = expected_results(arguments.chip, LISTS / "d3d12-failures.txt")
    if (own := LISTS / f"d3d12-{arguments.driver}-failures.txt").exists():
        expected |= expected_results(arguments.chip, own)
    slow = [test for test in tests if expected.get(test) == "Timeout"]
    if slow and not arguments.slow:
        print(f"Leaving out {len(slow)} slow tests, which --slow runs")
        tests = [test for test in tests if test not in slow]
    explained = Explained(arguments.chip, LISTS / "d3d12-reports.txt")
    arguments.output.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    surprises = 0
    with (
        ThreadPoolExecutor(arguments.jobs) as pool,
        (arguments.output / "results.csv").open("w") as results,
    ):
        ran = pool.map(partial(run, arguments), tests)
        for test, (status, output) in zip(tests, ran):
            counts[status] += 1
            print(test, status, sep=",", file=results, flush=True)
            reports = reports_in(output)
            rules = {it.rule for it in reports if not explained.covers(test, it)}
            faults = [f"a report of {rule}" for rule in sorted(rules)]
            if status != (wanted := expected.get(test, "Pass")):
                faults.insert(0, f"{status}, but {wanted} is expected")
            if faults:
                surprises += 1
                print(f"{test}: {'; '.join(faults)}", flush=True)
    print(*(f"{times} {status}" for status, times in counts.most_common()), sep=", ")
    print(f"{surprises} unexpected results; logs in {arguments.output}")
    return 1 if surprises else 0


if __name__ == "__main__":
    run_main(main)
