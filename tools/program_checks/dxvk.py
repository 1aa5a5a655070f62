"""A Direct3D 11 program of ours on DXVK under Wine: its feature level, and its window against lavapipe's."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from PIL import Image, ImageGrab

from .installing import from_debian, from_debian_unstable
from .pictures import compare, x_server
from .running import Command, Session, require
from .windows import watch

SCENE = Path(__file__).with_name("dxvk_scene.c")
SIZE = (640, 360)
LEVEL = "12_1"
WINE = "wine64 wine-common dxvk-wine64 libvulkan1 vkd3d-compiler"
BUILD_TOOLS = """gcc-mingw-w64-x86-64-win32 binutils-mingw-w64-x86-64 mingw-w64-x86-64-dev
    mingw-w64-common gcc-mingw-w64-base patchelf"""
DXVK = ["d3d11", "dxgi"]
# Wine would offer to download Mono and Gecko for the first two, and write to the user's menus.
DISABLED = ["mscoree", "mshtml", "winemenubuilder.exe"]


def linker_in(root: Path) -> Path:
    return next((root / "libraries").glob("ld-linux-*.so.?"))


def compile_shaders(root: Path, folder: Path) -> None:
    """`root` has Debian unstable's vkd3d-compiler."""
    shaders = SCENE.with_suffix(".hlsl")
    program = root / "usr/bin/vkd3d-compiler"
    compiler: Command = [linker_in(root), "--library-path", root / "libraries", program]
    for name, stage in re.findall(r" (\w+_([vp]s))\(", shaders.read_text()):
        options = f"-x hlsl -b dxbc-tpf -p {stage}_5_0 -e {name} -o {name}.dxbc".split()
        subprocess.run([*compiler, *options, shaders], cwd=folder, check=True)


def bind_to_libraries(program: Path, root: Path, tools: Path) -> None:
    """Wine starts its programs itself, so they must name the C library that they came with."""
    patchelf = [tools / "usr/bin/patchelf", program]
    subprocess.run([*patchelf, "--set-interpreter", linker_in(root)], check=True)
    path = ["--force-rpath", "--set-rpath", str(root / "libraries")]
    subprocess.run([*patchelf, *path], check=True)


def check(session: Session) -> str:
    root = from_debian_unstable("wine", *WINE.split())
    tools = from_debian("mingw", *BUILD_TOOLS.split())
    wine, server = root / "libraries/wine/wine", root / "libraries/wine/wineserver"
    for program in (wine, server):
        bind_to_libraries(program, root, tools)
    # Wine would spend as long again on setting up for 32-bit programs.
    shutil.rmtree(root / "libraries/wine/i386-windows", ignore_errors=True)
    # Away from /usr, Debian's server looks for its data one folder too deep.
    if not (deeper := root / "usr/share/wine/wine").exists():
        deeper.symlink_to(".")
    compile_shaders(root, session.folder)
    compiler = tools / "usr/bin/x86_64-w64-mingw32-gcc-win32"
    options = "-oscene.exe -ld3d11 -ldxguid".split()
    subprocess.run([compiler, SCENE, *options], cwd=session.folder, check=True)
    for name in DXVK:
        library = root / f"usr/lib/dxvk/wine64/{name}.dll.so"
        (session.folder / f"{name}.dll").symlink_to(library)
    variables = {
        "WINEPREFIX": str(root / "prefix"),
        "WINESERVER": str(server),
        # Installing the package would have copied zlib1.dll from here.
        "WINEPATH": f"Z:{root}/usr/x86_64-w64-mingw32/lib",
        "WINEDEBUG": "fixme-all",
        "WINEDLLOVERRIDES": f"{','.join(DXVK)}=n;{','.join(DISABLED)}=",
    }

    def picture(each: Session) -> Image.Image:
        with x_server(*SIZE) as display:

            def look() -> Image.Image | None:
                # Until then, the screen may show that Wine is setting itself up.
                has_begun = "The device has level" in each.output()
                return ImageGrab.grab(xdisplay=display) if has_begun else None

            try:
                shown = variables | {"DISPLAY": display}
                return watch(each, each.driver, [wine, "scene.exe"], shown, look)
            finally:
                # The server leaves the process group. This ends those of our prefix alone.
                for option in ("--kill", "--wait"):
                    subprocess.run([server, option], env=os.environ | variables)

    ours = picture(session)
    session.require_device(session.output())
    level = re.findall(r"The device has level (\w+)", session.output())[0]
    require(level == LEVEL, f"the feature level is {level}, not {LEVEL}")
    result = compare("pixels differing", ours, picture(session.reference))
    return f"level {level}, {result}"
