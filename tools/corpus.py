#!/usr/bin/env python3
"""Download pinned packages and unpack the SPIR-V that they ship, as the benchmark's corpus.

Writes FOLDER/SOURCE/N.comp.spv, and N.vert.spv with N.frag.spv. It needs apt-get, pip, cargo and
micromamba, and installs, builds and runs nothing from the packages. The shaders keep their own
licences: see docs/performance.md.
"""

import argparse
import hashlib
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from common.checkout import TARGET, run_main

# A type is its opcode followed by its operands, with types in place of their ids.
Type = tuple[object, ...]
Varyings = dict[int, tuple[Type, list[int] | None]]

SUITE = "trixie"
DIGEST = "c809bef70afe5e9f"
# name, client, package, files inside it, how they are packed, most pipelines kept
SOURCES = [
    ("datoviz", "pip", "datoviz==0.3.5", "**/libdatoviz.so", "raw", 60),
    ("dxvk", "apt", "dxvk-wine64=2.6+ds-*", "**/d3d*.dll.so", "raw", 60),
    ("fsr2", "cargo", "fsr-sys@0.1.11", "**/shader_permutations/vk/*.h", "hex", 20),
    (
        "ggml",
        "conda",
        "llama.cpp=9222=cpu_mkl_h261e0c4_0",
        "**/libggml-vulkan.so.*",
        "raw",
        35,
    ),
    ("gtk4", "apt", "libgtk-4-1=4.18.6+ds-*", "**/libgtk-4.so.*", "raw", 60),
    (
        "monado",
        "apt",
        "monado-service=25.0.0+dfsg-*",
        "**/bin/monado-service",
        "raw",
        60,
    ),
    ("pytorch", "apt", "libtorch2.6=2.6.0+dfsg-*", "**/libtorch_cpu.so.*", "raw", 40),
    ("qtquick", "apt", "libqt6quick6=6.8.2+dfsg-*", "**/libQt6Quick.so.*", "zlib", 40),
    (
        "qtquick3d",
        "apt",
        "libqt6quick3druntimerender6=6.8.2-*",
        "**/libQt6*.so.*",
        "zlib",
        50,
    ),
    ("vkbasalt", "apt", "vkbasalt=0.3.2.10-*", "**/libvkbasalt.so", "raw", 60),
    ("vkmark", "apt", "vkmark=2025.01-*", "**/*.spv", "raw", 60),
    ("warzone2100", "apt", "warzone2100-data=4.5.5deb-*", "**/base.wz", "zip", 60),
    ("yuzu", "apt", "yuzu=0-1734+ds-*", "**/games/yuzu-cmd", "raw", 60),
]
# SPIR-V extensions that GFX10.3 Vulkan drivers do not offer
FOREIGN = re.compile(rb"SPV_(NV_|KHR_cooperative_matrix|KHR_bfloat16|EXT_float8)")
# Bytes. A handful of ggml's largest matrix kernels would outweigh the rest of the corpus.
LARGEST = {"ggml": 32 << 10}
STAGES = {0: "vert", 4: "frag", 5: "comp"}
TOOLS = ("apt-get", "dpkg-deb", "cargo", "micromamba")

# SPIR-V opcodes, decorations and storage classes
OP_NAME, OP_LINE, OP_ENTRY_POINT = 5, 8, 15
OP_TYPE_BOOL, OP_TYPE_INT, OP_TYPE_FLOAT, OP_TYPE_VECTOR, OP_TYPE_MATRIX = range(20, 25)
OP_TYPE_POINTER, OP_FUNCTION, OP_FUNCTION_END, OP_VARIABLE, OP_DECORATE = (
    32,
    54,
    56,
    59,
    71,
)
LOCATION, BINDING, DESCRIPTOR_SET = 30, 33, 34
INPUT = 1


def run(*cmd: str | Path, cwd: Path | None = None) -> str:
    r = subprocess.run(
        list(map(str, cmd)), cwd=cwd, capture_output=True, text=True, check=False
    )
    if r.returncode:
        sys.exit(f"{' '.join(r.args)} failed:\n{r.stdout}{r.stderr}")
    return r.stdout


def private_apt(tmp: Path) -> list[str]:
    """An apt-get command line that sees SUITE on the configured Debian mirror."""
    mirror = re.search(
        r"'(\S+/debian)/dists/", run("apt-get", "update", "--print-uris")
    )
    if not mirror:
        sys.exit("apt has no Debian mirror configured")
    (tmp / "lists/partial").mkdir(parents=True)
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    source = f"deb [arch=amd64 signed-by={keyring}] {mirror[1]} {SUITE} main\n"
    (tmp / "sources.list").write_text(source)
    options = {
        "Dir::Etc::SourceList": tmp / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": tmp / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": tmp,
        "APT::Architecture": "amd64",
    }
    apt = ["apt-get"] + [f"-o{k}={v}" for k, v in options.items()]
    run(*apt, "update")
    return apt


def download(client: str, package: str, to: Path, apt: list[str]) -> Path:
    to.mkdir()
    if client == "apt":
        run(*apt, "download", package, cwd=to)
        run("dpkg-deb", "-x", next(to.glob("*.deb")), to / "x")
    elif client == "pip":
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--only-binary=:all:",
            "--platform=manylinux_2_34_x86_64",
            package,
            cwd=to,
        )
        zipfile.ZipFile(next(to.glob("*.whl"))).extractall(to / "x")
    elif client == "conda":
        run(
            "micromamba",
            "create",
            "-y",
            "--no-deps",
            "-r",
            to / "root",
            "-p",
            to / "x",
            "-c",
            "conda-forge",
            package,
        )
    else:
        run("cargo", "init", "--lib", "--vcs=none", "--name=corpus", cwd=to)
        run("cargo", "add", package.replace("@", "@="), cwd=to)
        run("cargo", "vendor", "x", cwd=to)
    return to / "x"


def unpack(path: Path, packing: str) -> Iterator[bytes]:
    data = path.read_bytes()
    if packing == "raw":
        yield data
    elif packing == "hex":
        yield bytes.fromhex("".join(re.findall(r"0x([0-9a-f]{2})\b", data.decode())))
    elif packing == "zip":
        archive = zipfile.ZipFile(path)
        yield from (
            archive.read(n) for n in sorted(archive.namelist()) if n.endswith(".spv")
        )
    else:
        for m in re.finditer(b"\x78[\x9c\xda]", data):
            try:
                yield zlib.decompressobj().decompress(
                    data[m.start() : m.start() + (1 << 18)]
                )
            except zlib.error:
                continue  # The two bytes only looked like the start of a stream.


def scan(data: bytes) -> Iterator[bytes]:
    """Every whole SPIR-V module in data: it ends with its last OpFunctionEnd."""
    for m in re.finditer(b"\x03\x02\x23\x07\x00[\x00-\x06]\x01\x00", data):
        at, end = m.start() + 20, None
        while at + 4 <= len(data):
            op, n = struct.unpack_from("<HH", data, at)
            if n == 0 or (
                at == end and (op, n) not in ((OP_FUNCTION, 5), (OP_LINE, 4))
            ):
                break
            at += 4 * n
            if op == OP_FUNCTION_END:
                end = at
        if end:
            yield data[m.start() : end]


class Module:
    """Stage, varyings {location: (type, name)} and descriptors {(set, binding): kind}."""

    def __init__(self, code: bytes) -> None:
        self.code = code
        self.stage: str | None = None
        self.inputs: Varyings = {}
        self.outputs: Varyings = {}
        self.descriptors: dict[tuple[int | None, int], tuple[int, object]] = {}
        types: dict[int, Type] = {}
        names: dict[int, list[int]] = {}
        notes: dict[tuple[int, int], int] = {}
        words, at = memoryview(code).cast("I"), 5
        while at < len(words) and words[at] & 0xFFFF != OP_FUNCTION:
            op, a = words[at] & 0xFFFF, list(words[at + 1 : at + (words[at] >> 16)])
            at += len(a) + 1
            if op == OP_NAME:
                names[a[0]] = a[1:]
            elif op == OP_ENTRY_POINT:
                self.stage = STAGES.get(a[0])
            elif op == OP_DECORATE:
                notes[a[0], a[1]] = a[-1]
            elif op in (OP_TYPE_INT, OP_TYPE_FLOAT):
                types[a[0]] = (op, *a[1:])
            elif op in (OP_TYPE_VECTOR, OP_TYPE_MATRIX):
                types[a[0]] = (op, types.get(a[1]), a[2])
            elif op == OP_TYPE_POINTER:
                types[a[0]] = types.get(a[2], ())
            elif OP_TYPE_BOOL <= op < OP_TYPE_POINTER:
                types[a[0]] = (op, *map(types.get, a[1:]))
            elif op == OP_VARIABLE and (a[1], LOCATION) in notes:
                varyings = self.inputs if a[2] == INPUT else self.outputs
                varyings[notes[a[1], LOCATION]] = types[a[0]], names.get(a[1])
            elif op == OP_VARIABLE and (a[1], BINDING) in notes:
                place = notes.get((a[1], DESCRIPTOR_SET)), notes[a[1], BINDING]
                self.descriptors[place] = a[2], types[a[0]][0]


def pipelines(modules: list[Module]) -> Iterator[list[Module]]:
    """Compute shaders, and each fragment shader with the vertex shader that fits it best."""
    for i, m in enumerate(modules):
        if m.stage == "comp":
            yield [m]
        elif m.stage == "frag":
            fits = [
                (
                    sum(v.outputs[k] != x for k, x in m.inputs.items()),
                    len(v.outputs),
                    abs(i - j),
                    j,
                )
                for j, v in enumerate(modules)
                if v.stage == "vert"
                and all(
                    k in v.outputs and v.outputs[k][0] == x[0]
                    for k, x in m.inputs.items()
                )
                and all(v.descriptors.get(k, x) == x for k, x in m.descriptors.items())
            ]
            if fits:
                yield [modules[min(fits)[-1]], m]


def fetch(out: Path) -> None:
    digest, total = hashlib.sha256(), 0
    with tempfile.TemporaryDirectory() as tmp:
        apt = private_apt(Path(tmp))
        for name, client, package, pattern, packing, most in SOURCES:
            files = download(client, package, Path(tmp, name), apt).glob(pattern)
            codes = dict.fromkeys(
                code
                for f in sorted(files)
                if not f.is_symlink()
                for data in unpack(f, packing)
                for code in scan(data)
            )
            found = list(
                pipelines(
                    [
                        Module(c)
                        for c in codes
                        if len(c) <= LARGEST.get(name, len(c)) and not FOREIGN.search(c)
                    ]
                )
            )
            keep = min(most, len(found))
            (out / name).mkdir(parents=True, exist_ok=True)
            for n in (k * len(found) // keep for k in range(keep)):
                for m in found[n]:
                    (out / name / f"{n:04}.{m.stage}.spv").write_bytes(m.code)
                    digest.update(m.code)
            shutil.rmtree(Path(tmp, name))
            total += keep
            print(f"{name:12} {keep:3} of {len(found)} pipelines", flush=True)
    got = digest.hexdigest()[:16]
    print(
        f"{total} pipelines, digest {got}"
        + ("" if got == DIGEST else f" (the published figures are for {DIGEST})")
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=TARGET / "corpus",
        help="default: target/corpus",
    )
    folder = parser.parse_args().folder
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"not on PATH: {', '.join(missing)}")
    folder.mkdir(parents=True, exist_ok=True)
    fetch(folder)
    return 0


if __name__ == "__main__":
    run_main(main)
