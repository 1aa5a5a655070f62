#!/usr/bin/env python3
"""Run Vulkan CTS cases on the simulator, and compare with the expected failures.

Examples:
  tools/conformance.py ./deqp-vk --match 'dEQP-VK.api.smoke.*'
  tools/conformance.py ./deqp-vk --list cases.txt --driver radv
  tools/conformance.py ./deqp-vk --sample 20000
"""

import argparse
import fnmatch
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from checkout import CHIPS, ORACLES, ROOT, SHIM, TARGET
from checkout import build, count, preloading, read_lines, run_main, word

RUNNER_VERSION = "0.24.0"
# Seconds without a result before a case counts as timed out.
CASE_TIME_LIMIT = 120
PASS, UNSUPPORTED, BAD = "Pass", "NotSupported", "Fail, crash or time-out"
# What a run replaces in its output folder.
LOGS, CASES, BASELINE = "logs", "cases.txt", "baseline.csv"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("deqp", type=Path, help="the deqp-vk program, in its build folder")
    add("--list", type=Path, help="a file of case names (default: the whole suite)")
    add(
        "--match",
        action="append",
        metavar="GLOB",
        help="keep only such cases; may be repeated",
    )
    add("--sample", type=count, metavar="N", help="keep N of them at random")
    add(
        "--seed",
        type=int,
        default=random.randrange(1 << 30),
        help="default: a fresh one",
    )
    add(
        "--driver",
        type=word,
        choices=["scoria", "radv", "lavapipe"],
        default="scoria",
    )
    add("--chip", type=word, choices=CHIPS, default="navi21")
    add(
        "--no-strict", action="store_true", help="for timing: leave out strict's checks"
    )
    add("--jobs", type=count, default=os.cpu_count(), help="default: one for each core")
    add("--output", type=Path, default=TARGET / "conformance", help="where the logs go")
    arguments = parser.parse_args()
    if not (arguments.list or arguments.match or arguments.sample):
        parser.error(
            "the suite has millions of cases: give --list, --match or --sample"
        )
    if not (arguments.deqp.is_file() and os.access(arguments.deqp, os.X_OK)):
        parser.error(f"{arguments.deqp} is not a program")
    output = arguments.output
    if not (output / BASELINE).exists() and any(
        (output / name).exists() for name in (LOGS, CASES)
    ):
        parser.error(f"{output} has its own {LOGS} or {CASES}: give another --output")
    return arguments


def prepare() -> Path:
    """Build the driver and the shim, and return the path of deqp-runner."""
    build()
    home = TARGET / "deqp-runner"
    if not (home / "bin/deqp-runner").exists():
        install = [
            "cargo",
            "install",
            "--locked",
            "--debug",
            f"deqp-runner@{RUNNER_VERSION}",
        ]
        subprocess.run(
            [*install, "--bin", "deqp-runner", "--root", str(home)], check=True
        )
    return home / "bin/deqp-runner"


def driver_environment(driver: str, simulator: str) -> dict[str, str]:
    """The variables under which deqp-vk sees that driver alone, and no real GPU."""
    manifest = ROOT / "icd.json" if driver == "scoria" else ORACLES / f"{driver}.json"
    return {
        "VK_ICD_FILENAMES": str(manifest),
        "VK_DRIVER_FILES": str(manifest),
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        **preloading(SHIM, ORACLES / "libraries"),
        "XDG_CACHE_HOME": str(TARGET / "test-cache"),
        "SCORIA_DEVICE": "amdgpu",
        "SCORIA_SIM": simulator,
        "MESA_SHADER_CACHE_DISABLE": "true",
        "MESA_VK_WSI_DEBUG": "sw",
        "RADV_DEBUG": "nodma",
    }


def whole_suite(deqp: Path) -> list[str]:
    command = [
        str(deqp),
        "--deqp-runmode=stdout-caselist",
        f"--deqp-log-filename={os.devnull}",
    ]
    with subprocess.Popen(
        command, cwd=deqp.parent, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        cases = [
            line[6:].strip()
            for line in process.stdout
            if line.startswith("TEST: dEQP-VK.")
        ]
    if process.returncode or not cases:
        sys.exit(f"{deqp} did not list its cases; its status was {process.returncode}")
    return cases


def lines_of(path: Path) -> list[str]:
    """The lines of a file that are neither blank nor comments."""
    return [line for line in read_lines(path) if line and not line.startswith("#")]


def listed_cases(path: Path) -> list[str]:
    """A name to a line, alone or as deqp-vk lists it."""
    cases = []
    for line in lines_of(path):
        if found := re.fullmatch(
            r"(?:TEST: *)?dEQP-VK(\.[^\s*]+)", line, re.IGNORECASE
        ):
            cases.append(f"dEQP-VK{found[1]}")
        elif not line.startswith("GROUP:"):
            hint = "; give patterns with --match" if "*" in line else ""
            sys.exit(f"{path}: {line!r} is not the name of a case{hint}")
    return list(dict.fromkeys(cases))


def choose_cases(arguments: argparse.Namespace) -> list[str]:
    if arguments.list:
        cases = listed_cases(arguments.list)
    else:
        cases = whole_suite(arguments.deqp.resolve())
    if arguments.match:
        patterns = (fnmatch.translate(glob.strip()) for glob in arguments.match)
        cases = list(filter(re.compile("|".join(patterns), re.IGNORECASE).match, cases))
    if not cases:
        sys.exit(
            "No case was selected. A --match must fit the whole name."
            if arguments.match
            else "The list is empty."
        )
    if arguments.sample and arguments.sample < len(cases):
        print(
            f"Drawing {arguments.sample} of {len(cases)} cases with --seed {arguments.seed}"
        )
        cases = random.Random(arguments.seed).sample(cases, arguments.sample)
    return cases


def run(
    runner: Path,
    arguments: argparse.Namespace,
    cases: list[str],
    expected: dict[str, str],
) -> dict[str, str]:
    """Run the cases, and return deqp-runner's status for each."""
    output = arguments.output.resolve()
    logs, case_list = output / LOGS, output / CASES
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    case_list.write_text("".join(f"{case}\n" for case in cases))
    # Without a baseline, deqp-runner runs a whole group again to confirm each failure.
    baseline = output / BASELINE
    baseline.write_text("".join(f"{case},{how}\n" for case, how in expected.items()))
    deqp = arguments.deqp.resolve()
    command = [
        str(runner),
        "run",
        f"--deqp={deqp}",
        f"--caselist={case_list}",
        f"--output={logs}",
    ]
    command += [
        f"--jobs={arguments.jobs}",
        f"--timeout={CASE_TIME_LIMIT}",
        f"--baseline={baseline}",
    ]
    simulator = arguments.chip if arguments.no_strict else f"{arguments.chip},strict"
    for name, value in driver_environment(arguments.driver, simulator).items():
        command += ["--env", f"{name}={value}"]
    # It exits with 1 when a case fails, and we judge that ourselves.
    subprocess.run([*command, "--", "--deqp-log-images=disable"], check=False)
    rows = (line.split(",") for line in lines_of(logs / "results.csv"))
    return dict.fromkeys(cases, "Missing") | {row[0]: row[1] for row in rows}


def column_of(status: str) -> str:
    """A case that passed only when it was run again has failed."""
    status = status.removeprefix("UnexpectedImprovement(").removesuffix(")")
    return {"Pass": PASS, "Warn": PASS, "Skip": UNSUPPORTED}.get(status, BAD)


def print_table(results: dict[str, str]) -> None:
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for case, status in sorted(results.items()):
        groups[case.removeprefix("dEQP-VK.").partition(".")[0]][column_of(status)] += 1
    groups["**all**"] = Counter(map(column_of, results.values()))
    print(f"\n| Group | {PASS} | {UNSUPPORTED} | {BAD} |\n| --- | ---: | ---: | ---: |")
    for group, counts in groups.items():
        print(f"| {group} | {counts[PASS]} | {counts[UNSUPPORTED]} | {counts[BAD]} |")


def surprises(results: dict[str, str], expected: dict[str, str]) -> list[str]:
    """Failures that are not expected, and expected ones that did not happen in that way."""
    return [
        f"{case}: {status}"
        + (f", but {expected[case]} is expected" if case in expected else "")
        for case, status in sorted(results.items())
        if (status != "ExpectedFail" if case in expected else column_of(status) == BAD)
    ]


def main() -> int:
    arguments = parse_arguments()
    cases = choose_cases(arguments)
    runner = prepare()
    listed = ROOT / f"tests/conformance/{arguments.driver}-failures.txt"
    rows = (line.split(",") for line in (lines_of(listed) if listed.exists() else []))
    expected = {row[0]: row[1] for row in rows}
    started = time.monotonic()
    results = run(runner, arguments, cases, expected)
    print_table(results)
    print(
        f"\n{len(cases)} cases in {time.monotonic() - started:.0f} s; logs in {arguments.output}"
    )
    unexpected = surprises(results, expected)
    print(f"{len(unexpected)} unexpected results", *unexpected, sep="\n")
    return 1 if unexpected else 0


if __name__ == "__main__":
    run_main(main)
