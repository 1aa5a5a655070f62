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

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "target"
RUNNER_VERSION = "0.24.0"
# Seconds without a result before a case counts as timed out.
CASE_TIME_LIMIT = 120
PASS, UNSUPPORTED, BAD = "Pass", "NotSupported", "Fail, crash or time-out"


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
    add("--sample", type=int, metavar="N", help="keep N of them at random")
    add(
        "--seed",
        type=int,
        default=random.randrange(1 << 30),
        help="default: a fresh one",
    )
    add(
        "--driver",
        type=str.lower,
        choices=["scoria", "radv", "lavapipe"],
        default="scoria",
    )
    add("--chip", type=str.lower, choices=["navi21", "vangogh"], default="navi21")
    add("--jobs", type=int, default=os.cpu_count(), help="default: one for each core")
    add("--output", type=Path, default=TARGET / "conformance", help="where the logs go")
    arguments = parser.parse_args()
    if not (arguments.list or arguments.match or arguments.sample):
        parser.error(
            "the suite has millions of cases: give --list, --match or --sample"
        )
    if arguments.sample is not None and arguments.sample < 1:
        parser.error("--sample must be at least 1")
    if not (arguments.deqp.is_file() and os.access(arguments.deqp, os.X_OK)):
        parser.error(f"{arguments.deqp} is not a program")
    return arguments


def prepare() -> Path:
    """Build the driver and the shim, and return the path of deqp-runner."""
    subprocess.run([ROOT / "tools/oracles"], check=True)
    build = ["cargo", "build", "--release", "--locked", "--target-dir", str(TARGET)]
    subprocess.run(build, cwd=ROOT, check=True)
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


def driver_environment(driver: str, chip: str) -> dict[str, str]:
    """The variables under which deqp-vk sees that driver alone, and no real GPU."""
    manifest = (
        ROOT / "icd.json" if driver == "scoria" else TARGET / f"oracles/{driver}.json"
    )
    return {
        "VK_ICD_FILENAMES": str(manifest),
        "VK_DRIVER_FILES": str(manifest),
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "LD_LIBRARY_PATH": str(TARGET / "oracles/libraries"),
        "LD_PRELOAD": str(TARGET / "release/libscoria_shim.so"),
        "XDG_CACHE_HOME": str(TARGET / "test-cache"),
        "SCORIA_DEVICE": "amdgpu",
        "SCORIA_SIM": f"{chip},strict",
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
        return [
            line[6:].strip()
            for line in process.stdout
            if line.startswith("TEST: dEQP-VK.")
        ]


def lines_of(path: Path) -> list[str]:
    """The lines of a file that are neither blank nor comments."""
    lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def choose_cases(arguments: argparse.Namespace) -> list[str]:
    if arguments.list:
        cases = list(dict.fromkeys(lines_of(arguments.list)))
    else:
        cases = whole_suite(arguments.deqp.resolve())
    if arguments.match:
        patterns = (fnmatch.translate(glob.strip()) for glob in arguments.match)
        cases = list(filter(re.compile("|".join(patterns), re.IGNORECASE).match, cases))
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
    logs, case_list = output / "logs", output / "cases.txt"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    case_list.write_text("".join(f"{case}\n" for case in cases))
    # Without a baseline, deqp-runner runs a whole group again to confirm each failure.
    baseline = output / "baseline.csv"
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
    for name, value in driver_environment(arguments.driver, arguments.chip).items():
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
    """Failures that are not expected, and expected ones that did not happen."""
    return [
        f"{case}: {status}"
        + (", but a failure is expected" if case in expected else "")
        for case, status in sorted(results.items())
        if (column_of(status) == BAD) != (case in expected)
    ]


def main() -> int:
    arguments = parse_arguments()
    cases = choose_cases(arguments)
    if not cases:
        sys.exit("No case was selected.")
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
    try:
        sys.exit(main())
    except (OSError, UnicodeError, subprocess.CalledProcessError) as error:
        sys.exit(f"conformance.py: {error}")
