#!/usr/bin/env python3
"""Run Vulkan CTS cases on the simulator, and compare with the expected failures and reports.

Examples:
  tools/conformance.py ./deqp-vk --match 'dEQP-VK.api.smoke.*'
  tools/conformance.py ./deqp-vk --list cases.txt --driver radv --chip navi31
  tools/conformance.py ./deqp-vk --sample 20000
  tools/conformance.py ./deqp-vk --small-groups --skip 'dEQP-VK.video.*'
"""

import argparse
import fnmatch
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import filterfalse
from pathlib import Path

from common.checkout import CHIPS, ROOT, TARGET
from common.checkout import build, count, expected_results, read_lines, run_main, word
from common.drivers import DRIVERS, driver_environment, driver_prefix
from common.reports import Explained, Report, reports_in

RUNNER_VERSION = "0.24.0"
# Seconds without a result before a case counts as timed out.
CASE_TIME_LIMIT = 120
SMALL_GROUP = 2000
# deqp-vk takes many seconds to find cases from all over the suite, so each process gets many.
CASES_PER_PROCESS = 2500
PASS, UNSUPPORTED, BAD = "Pass", "NotSupported", "Fail, crash or time-out"
# In a list of failures, for the cases of a pattern that pass or fail by chance.
FLAKY = "Flaky"
# What a run replaces in its output folder.
LOGS, CASES, BASELINE = "logs", "cases.txt", "baseline.csv"
# Among the logs: what each process printed, and the reports under the names of their cases.
PRINTED, REPORTS = "printed", "reports.txt"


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
    add(
        "--skip",
        action="append",
        metavar="GLOB",
        help="leave out such cases; may be repeated",
    )
    add(
        "--small-groups",
        action="store_true",
        help=f"keep the groups, such as dEQP-VK.api.smoke, of under {SMALL_GROUP} cases",
    )
    add(
        "--sample",
        type=count,
        metavar="N",
        help="keep N of them at random, taking turns over the groups at every level",
    )
    add(
        "--seed",
        type=int,
        default=random.randrange(1 << 30),
        help="default: a fresh one",
    )
    add(
        "--driver",
        type=word,
        choices=DRIVERS,
        default="scoria",
        help="radv is Mesa 25.0.7, and radv-new the Mesa of Debian unstable",
    )
    add("--chip", type=word, choices=CHIPS, default=CHIPS[0])
    add(
        "--no-strict", action="store_true", help="for timing: leave out strict's checks"
    )
    add("--no-build", action="store_true", help="use target/ as it is")
    add("--jobs", type=count, default=os.cpu_count(), help="default: one for each core")
    add("--output", type=Path, default=TARGET / "conformance", help="where the logs go")
    arguments = parser.parse_args()
    if not (
        arguments.list or arguments.match or arguments.sample or arguments.small_groups
    ):
        parser.error(
            "the suite has millions of cases: give --list, --match, --sample or --small-groups"
        )
    if not (arguments.deqp.is_file() and os.access(arguments.deqp, os.X_OK)):
        parser.error(f"{arguments.deqp} is not a program")
    output = arguments.output
    if not (output / BASELINE).exists() and any(
        (output / name).exists() for name in (LOGS, CASES)
    ):
        parser.error(f"{output} has its own {LOGS} or {CASES}: give another --output")
    return arguments


def install_runner() -> Path:
    """Return the path of deqp-runner."""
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


def launcher(deqp: Path, driver: str, logs: Path) -> Path:
    """A script that starts deqp-vk in its own folder, and keeps what it prints.

    deqp-runner keeps nothing of a case that passes. The simulator's log is the pipe that takes
    the name of each case, so every report follows the name of its own.
    """
    # Debian 12's loader hides the newer commands and extensions, so Scoria gets the new RADV's.
    prefix = driver_prefix("radv-new" if driver == "scoria" else driver)
    script = logs / "deqp-vk"
    script.write_text(
        f"""#!/usr/bin/env bash
cd {shlex.quote(str(deqp.parent))} || exit
exec > >(exec tee -a {shlex.quote(str(logs / PRINTED))}.$$)
SCORIA_SIM_LOG=/dev/stdout exec {shlex.join([*prefix, str(deqp)])} "$@"
"""
    )
    script.chmod(0o755)
    return script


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


def matcher(globs: list[str]) -> re.Pattern[str]:
    patterns = (fnmatch.translate(glob.strip()) for glob in globs)
    return re.compile("|".join(patterns), re.IGNORECASE)


def grouped(cases: list[str], depth: int) -> list[list[str]]:
    """The cases whose names agree in this many parts after dEQP-VK."""
    groups = defaultdict(list)
    for case in cases:
        groups[tuple(case.split(".", depth + 1)[: depth + 1])].append(case)
    return list(groups.values())


def in_small_groups(cases: list[str]) -> list[str]:
    return [
        case
        for group in grouped(cases, 2)
        if len(group) < SMALL_GROUP
        for case in group
    ]


def draw(
    cases: list[str], wanted: int, chance: random.Random, depth: int = 1
) -> list[str]:
    """Each group gets an equal share, or all that it has, and shares that out in the same way.

    A few groups hold most of the suite, so a uniform sample would see little else.
    """
    if wanted >= len(cases):
        return cases
    groups = grouped(cases, depth)
    chance.shuffle(groups)
    chosen: list[str] = []
    while True:
        share, extra = divmod(wanted - len(chosen), len(groups))
        spent = [group for group in groups if len(group) <= share]
        if not spent:
            break
        chosen += [case for group in spent for case in group]
        groups = [group for group in groups if len(group) > share]
    for index, group in enumerate(groups if share else groups[:extra]):
        chosen += draw(group, share + (index < extra), chance, depth + 1)
    return chosen


def choose_cases(arguments: argparse.Namespace) -> list[str]:
    if arguments.list:
        cases = listed_cases(arguments.list)
    else:
        cases = whole_suite(arguments.deqp.resolve())
    if arguments.small_groups:
        cases = in_small_groups(cases)
    if arguments.match:
        cases = list(filter(matcher(arguments.match).match, cases))
    if arguments.skip:
        cases = list(filterfalse(matcher(arguments.skip).match, cases))
    if not cases:
        sys.exit(
            "No case was selected. A --match must fit the whole name."
            if arguments.match
            else "No case is left to run."
        )
    if arguments.sample and arguments.sample < len(cases):
        print(
            f"Drawing {arguments.sample} of {len(cases)} cases with --seed {arguments.seed}"
        )
        cases = draw(cases, arguments.sample, random.Random(arguments.seed))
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
    baseline.write_text(
        "".join(f"{case},{how}\n" for case, how in expected.items() if how != FLAKY)
    )
    flakes = logs / "flakes.txt"
    patterns = (
        re.escape(glob).replace(r"\*", ".*")
        for glob, how in expected.items()
        if how == FLAKY
    )
    flakes.write_text("".join(f"^{pattern}$\n" for pattern in patterns))
    deqp = launcher(arguments.deqp.resolve(), arguments.driver, logs)
    command = [
        str(runner),
        "run",
        f"--deqp={deqp}",
        f"--caselist={case_list}",
        f"--output={logs}",
    ]
    command += [
        f"--jobs={arguments.jobs}",
        f"--tests-per-group={CASES_PER_PROCESS}",
        f"--timeout={CASE_TIME_LIMIT}",
        f"--baseline={baseline}",
        f"--flakes={flakes}",
    ]
    is_strict = not arguments.no_strict
    variables = driver_environment(arguments.driver, arguments.chip, is_strict)
    for name, value in variables.items():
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
    flaky = [glob for glob, how in expected.items() if how == FLAKY]
    return [
        f"{case}: {status}"
        + (f", but {expected[case]} is expected" if case in expected else "")
        for case, status in sorted(results.items())
        if status != "KnownFlake"
        # deqp-runner says this of a listed case too, if it failed and then passed.
        and not (status == "Flake" and any(fnmatch.fnmatch(case, it) for it in flaky))
        and (status != "ExpectedFail" if case in expected else column_of(status) == BAD)
    ]


def reports_by_case(logs: Path) -> dict[str, list[Report]]:
    """A case that was run again keeps the first report of each headline."""
    found: defaultdict[str, dict[str, Report]] = defaultdict(dict)
    for path in sorted(logs.glob(f"{PRINTED}.*")):
        # A case's result is indented, like the further lines of a report.
        text = re.sub(r"(?m)^  [A-Z]\w+ \(.*", "", path.read_text(errors="replace"))
        parts = re.split(r"Test case '(.*)'\.\.", text)
        for case, output in zip(["(no case)", *parts[1::2]], parts[::2]):
            for report in reports_in(output):
                found[case].setdefault(report.text.partition("\n")[0], report)
    return {case: list(found[case].values()) for case in sorted(found)}


def judge_reports(
    reports: dict[str, list[Report]], explained: Explained, expected: dict[str, str]
) -> list[str]:
    """Lists the cases by rule, and returns those whose reports are not explained.

    The loss of the device is explained with the failure that it causes.
    """
    rules: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for case, drawn in reports.items():
        for report in drawn:
            is_known = explained.covers(case, report) or (
                report.loses_device and case in expected
            )
            rules[report.rule][case] = is_known and rules[report.rule].get(case, True)
    unexplained = []
    for rule, cases in sorted(rules.items()):
        print(f"\n{len(cases)} cases drew a report of {rule}:")
        for case, is_known in cases.items():
            print(f"  {case}{' (explained)' if is_known else ''}")
            if not is_known:
                unexplained.append(f"{case}: a report of {rule}")
    return unexplained


def main() -> int:
    arguments = parse_arguments()
    cases = choose_cases(arguments)
    if not arguments.no_build:
        build()
    runner = install_runner()
    listed = ROOT / f"tests/conformance/{arguments.driver}-failures.txt"
    expected = expected_results(arguments.chip, listed) if listed.exists() else {}
    true_reports = listed.with_name(f"{arguments.driver}-reports.txt")
    explained = Explained(arguments.chip, true_reports)
    started = time.monotonic()
    results = run(runner, arguments, cases, expected)
    print_table(results)
    logs = arguments.output / LOGS
    reports = reports_by_case(logs)
    texts = (f"{case}\n{it.text}\n\n" for case in reports for it in reports[case])
    (logs / REPORTS).write_text("".join(texts))
    unexplained = judge_reports(reports, explained, expected)
    print(
        f"\n{len(cases)} cases in {time.monotonic() - started:.0f} s; logs in {arguments.output}"
    )
    print(f"{len(reports)} cases drew reports, which are in {logs / REPORTS}")
    unexpected = surprises(results, expected) + unexplained
    print(f"{len(unexpected)} unexpected results", *unexpected, sep="\n")
    return 1 if unexpected else 0


if __name__ == "__main__":
    run_main(main)
