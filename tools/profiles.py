#!/usr/bin/env python3
"""Check a driver against a Vulkan profile, and list what it lacks.

The driver's side is what vulkaninfo reports, and the registry says how each limit is compared.
Both come from Debian unstable, and are unpacked in target/vulkaninfo.

Example:
  tools/profiles.py VP_D3D12_VKD3D_PROTON_profile.json VP_D3D12_FL_12_2_baseline
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from common.checkout import (
    CHIPS,
    ORACLES,
    ROOT,
    TARGET,
    build,
    read_lines,
    run_main,
    word,
)
from common.drivers import DRIVERS, driver_environment, driver_prefix

UNPACKED = TARGET / "vulkaninfo"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("file", type=Path, help="profiles, in Khronos's JSON format")
    add("names", nargs="*", type=word, help="default: every profile of the file")
    add("--driver", type=word, choices=DRIVERS, default=DRIVERS[0])
    add("--chip", type=word, choices=CHIPS, default=CHIPS[0])
    add("--no-build", action="store_true", help="use target/ as it is")
    return parser.parse_args()


def plain(name: str) -> str:
    """A structure or a flag keeps its name when it is promoted, but for the vendor's tag."""
    return re.sub(r"_?(KHR|EXT)$", "", name)


@dataclass(frozen=True)
class Comparison:
    # The registry's `limittype` of each field, such as `max` or `min,pot`.
    limit_types: dict[str, str]

    def gaps(self, wanted: Any, offered: Any, path: tuple[str, ...]) -> Iterator[str]:
        if isinstance(wanted, dict):
            fields = {plain(name): value for name, value in (offered or {}).items()}
            # vulkaninfo shows a promoted structure only as a part of its version's.
            versions = (fields[name] for name in fields if "DeviceVulkan1" in name)
            core = {name: it[name] for it in versions for name in it} or None
            for name, value in wanted.items():
                yield from self.gaps(
                    value, fields.get(plain(name), core), (*path, name)
                )
        elif path[-1] == "queueFamiliesProperties":
            for family in wanted:
                if all(any(self.gaps(family, each, ())) for each in offered):
                    yield f"no queue family has {family}"
        elif not self.suffices(self.limit_types.get(path[-1], "max"), wanted, offered):
            yield f"{'.'.join(path)} is {offered}, and {wanted} is wanted"

    def suffices(self, limit_type: str, wanted: Any, offered: Any) -> bool:
        kinds = limit_type.split(",")
        if offered is None:
            return False
        if isinstance(wanted, list):
            if all(isinstance(flag, str) for flag in wanted):
                return set(map(plain, wanted)) <= set(map(plain, offered))
            types = ["min", "max"] if "range" in kinds else [limit_type] * len(wanted)
            return all(map(self.suffices, types, wanted, offered))
        if isinstance(wanted, str) or "exact" in kinds:
            return bool(offered == wanted)
        return bool(offered <= wanted if "min" in kinds else offered >= wanted)


def read_registry() -> Comparison:
    registry = ElementTree.parse(UNPACKED / "usr/share/vulkan/registry/vk.xml")
    fields = registry.iterfind(".//member[@limittype]")
    return Comparison(
        {it.findtext("name", ""): it.attrib["limittype"] for it in fields}
    )


def structures_of(extensions: Iterable[str]) -> set[str]:
    """By the newest registry, which knows more of them than vulkaninfo shows."""
    registry = ElementTree.parse(ORACLES / "new/usr/share/vulkan/registry/vk.xml")
    path = "extensions/extension[@name='{}']/require/type"
    types = (it for name in extensions for it in registry.iterfind(path.format(name)))
    return {it.attrib["name"] for it in types}


def describe(driver: str, chip: str) -> Any:
    """The driver's capabilities, and its version of Vulkan."""
    program = UNPACKED / "usr/bin/vulkaninfo"
    if not program.exists():
        unpack, packages = (
            ROOT / "tools/common/unpack",
            ["vulkan-tools", "libvulkan-dev"],
        )
        subprocess.run([unpack, "--sid", UNPACKED, *packages], check=True)
    variables = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    variables |= driver_environment(driver, chip, is_strict=False)

    def report(option: str) -> str:
        with tempfile.NamedTemporaryFile("r") as file:
            command = [*driver_prefix("radv-new"), str(program), option]
            command += ["-o", file.name]
            subprocess.run(command, env=variables, check=True, capture_output=True)
            return file.read()

    described = json.loads(report("--json"))
    (profile,), device = (
        described["profiles"].values(),
        described["capabilities"]["device"],
    )
    # Only the summary has the extensions of the instance.
    for name, revision in re.findall(
        r"(VK_\w+) +: extension revision (\d+)", report("--summary")
    ):
        device["extensions"][name] = int(revision)
    return device, profile["api-version"]


def requirements(file: Any, name: str) -> Iterator[list[Any]]:
    """Those of a profile and of the profiles under it, each as alternatives of which one is enough."""
    profile = file["profiles"][name]
    for inherited in profile.get("profiles", []):
        yield from requirements(file, inherited)
    for entry in profile["capabilities"]:
        choices = entry if isinstance(entry, list) else [entry]
        yield [file["capabilities"][choice] for choice in choices]


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def main() -> int:
    arguments = parse_arguments()
    try:
        file = json.loads("\n".join(read_lines(arguments.file)))
        profiles = {word(name): name for name in file["profiles"]}
    except (ValueError, KeyError, TypeError):
        sys.exit(f"{arguments.file} is not a file of Vulkan profiles")
    for name in set(arguments.names) - set(profiles):
        sys.exit(f"{name} is none of {', '.join(profiles.values())}")
    if not arguments.no_build:
        build()
    offered, version = describe(arguments.driver, arguments.chip)
    comparison = read_registry()
    structures, status = structures_of(offered["extensions"]), 0
    for name in (profiles[name] for name in arguments.names or profiles):
        profile, gaps = file["profiles"][name], []
        if numbers(version) < numbers(profile["api-version"]):
            gaps.append(f"Vulkan is {version}, and {profile['api-version']} is wanted")
        for wanted in requirements(file, name):
            lacks = [list(comparison.gaps(it, offered, ())) for it in wanted]
            gaps += sorted(lacks, key=len)[0]
        unseen = [
            it for it in gaps if " is None" in it and structures & set(it.split("."))
        ]
        gaps = [gap for gap in gaps if gap not in unseen]
        notes = (
            f"not checked, as vulkaninfo does not show it: {it.split()[0]}"
            for it in unseen
        )
        print(f"{name}: {'not met' if gaps else 'met'}", *gaps, *notes, sep="\n    ")
        status |= bool(gaps)
    return status


if __name__ == "__main__":
    run_main(main)
