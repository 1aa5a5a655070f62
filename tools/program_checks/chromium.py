"""WebGL 2 in Chromium, through ANGLE: pixels against the same on lavapipe."""

import base64
import io
import os
import re
from pathlib import Path

from PIL import Image

from .installing import from_debian
from .pictures import compare
from .running import Session, require

OPTIONS = """--headless --dump-dom --no-first-run --disable-quic --disable-sync
--disable-background-networking --disable-component-update
--use-gl=angle --enable-gpu --ignore-gpu-blocklist
--disable-gpu-compositing --disable-gpu-watchdog --disable-gpu-sandbox"""


def picture(session: Session) -> Image.Image:
    root = from_debian("chromium", "chromium", "chromium-common")
    command = [str(root / "usr/lib/chromium/chromium"), *OPTIONS.split()]
    # ANGLE offers WebGL 2 on a device of type CPU only under the name of Chromium's own.
    angle = "swiftshader" if session.driver == "lavapipe" else "vulkan"
    command += [
        f"--use-angle={angle}",
        f"--user-data-dir={session.folder / session.driver}",
    ]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    page = Path(__file__).with_name("webgl.html").as_uri()
    libraries = f"{root / 'libraries'}:{root / 'libraries/pulseaudio'}"
    output = session.run([*command, page], {"LD_LIBRARY_PATH": libraries})
    found = dict(re.findall(r'data-(\w+)="([^"]*)"', output))
    require("png" in found, f"the page drew nothing on {session.driver}: {found}")
    session.require_device(found["renderer"])
    png = base64.b64decode(found["png"].partition(",")[2])
    (session.folder / f"{session.driver}.png").write_bytes(png)
    return Image.open(io.BytesIO(png))


def check(session: Session) -> str:
    return compare("pixels differing", picture(session), picture(session.reference))
