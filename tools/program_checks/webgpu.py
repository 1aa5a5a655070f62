"""wgpu: compute against NumPy, and multisampled rendering against lavapipe."""

import sys
from pathlib import Path

from PIL import Image

from .pictures import compare
from .running import Session


def check(session: Session) -> str:
    program = [sys.executable, str(Path(__file__).with_name("webgpu_program.py"))]
    session.require_device(session.run([*program, "compute"]))
    pictures = []
    for each in (session, session.reference):
        path = each.folder / f"{each.driver}.png"
        each.require_device(each.run([*program, "render", path]))
        pictures.append(Image.open(path))
    return f"compute agrees with NumPy; {compare('pixels differing', *pictures)}"
