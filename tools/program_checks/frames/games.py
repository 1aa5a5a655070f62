"""Games and their like, each of which fills a screen of 1920 x 1080.

The first frame of a scene uploads and clears what later ones reuse, so it is never counted.
"""

import shutil
import subprocess
from pathlib import Path

from common.checkout import ORACLES

from .. import zink
from ..dxvk import SCENE, compile_shaders
from ..installing import from_debian, from_debian_unstable
from .meter import HEIGHT, WIDTH, Meter

HERE = Path(__file__).parent
SIZE = f"{WIDTH}x{HEIGHT}"
SECOND_FRAME = range(2, 3)

VKMARK_SCENES = {
    "shading": "shading:shading=phong",
    "texture": "texture:anisotropy=16",
    "desktop": "desktop",
    "effect2d": "effect2d:kernel=edge",
}
GLMARK2_SCENES = ["refract", "shadow", "jellyfish", "terrain"]
TRACK, KARTS = "lighthouse", ["tux", "gnu", "kiki"]
SUPERTUXKART_SETTINGS = """<stkconfig version="8">
<enable_internet value="2"/>
<Video enable_glow="true" enable_bloom="true" old_driver_popup="false"/>
<GFX mlaa="true" ssao="true" light_scatter="true" shadows_resolution="1024"/>
</stkconfig>
"""


def on_zink(*libraries: Path) -> dict[str, str]:
    """Zink works on the program's thread, and waits for the optimised pipelines that it ends up with."""
    variables = zink.environment()
    variables["LD_LIBRARY_PATH"] += "".join(f":{folder}" for folder in libraries)
    return variables | {"GALLIUM_THREAD": "0", "ZINK_DEBUG": "nobgc"}


def libraries_in(root: Path) -> list[Path]:
    return [root / "libraries", root / "libraries/pulseaudio"]


def finding(root: Path, *more: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": ":".join(map(str, [*libraries_in(root), *more]))}


def vkmark(meter: Meter) -> None:
    root = from_debian_unstable("vkmark", "vkmark")
    command = [str(root / "usr/bin/vkmark"), f"--size={SIZE}", "--winsys=xcb"]
    command += [f"--winsys-dir={root}/libraries/vkmark"]
    command += [f"--data-dir={root}/usr/share/vkmark"]
    for name, scene in VKMARK_SCENES.items():
        meter.window(name, [*command, "-b", scene], finding(root), SECOND_FRAME)


def glmark2(meter: Meter) -> None:
    for scene in GLMARK2_SCENES:
        command = zink.glmark2_command([f"--size={SIZE}", f"--benchmark={scene}"])
        meter.window(scene, command, on_zink(), SECOND_FRAME)


def neverball(meter: Meter) -> None:
    """A recorded game, with shadows, reflections and four samples."""
    root = from_debian("neverball", "neverball", "neverball-data", "neverball-common")
    data = f"{root}/usr/share/games/neverball"
    settings = meter.folder / ".neverball/neverballrc"
    settings.parent.mkdir()
    settings.write_text(f"width {WIDTH}\nheight {HEIGHT}\nmultisample 4\n")
    command = [f"{root}/usr/games/neverball", "--data", data]
    command += ["--replay", f"{data}/gui/demo1.nbr"]
    variables = on_zink(*libraries_in(root)) | {"SDL_AUDIODRIVER": "dummy"}
    meter.window("replay", command, variables, range(3, 4), 1.5)


def supertuxkart(meter: Meter) -> None:
    """The start of a race, on the deferred renderer for OpenGL."""
    fonts = [f"fonts-noto-{kind}" for kind in ("color-emoji", "core", "ui-core")]
    root = from_debian_unstable(
        "supertuxkart", "supertuxkart", "supertuxkart-data", *fonts
    )
    # It draws a frame for each kart that it finds, so it is shown only those of the race.
    data, shown = root / "usr/share/games/supertuxkart/data", meter.folder / "data"
    few = {"karts": KARTS, "tracks": [TRACK]}
    parts = [path.name for path in data.iterdir() if path.name not in few]
    parts += [f"{folder}/{name}" for folder, names in few.items() for name in names]
    for part in parts:
        (shown / part).parent.mkdir(parents=True, exist_ok=True)
        (shown / part).symlink_to(data / part)
    settings = meter.folder / ".config/supertuxkart/config-0.10/config.xml"
    settings.parent.mkdir(parents=True)
    settings.write_text(SUPERTUXKART_SETTINGS)
    options = f"""--screensize={SIZE} --windowed --no-sound --race-now
        --track={TRACK} --kart={KARTS[0]} --numkarts={len(KARTS)} --seed=1"""
    variables = on_zink(*libraries_in(root)) | {"SUPERTUXKART_DATADIR": "."}
    command = [str(root / "usr/games/supertuxkart"), *options.split()]
    # With longer steps it would also draw while it loads the track.
    meter.window("race", command, variables, range(15, 16), 1 / 60, loading_frames=13)


def dxvk(meter: Meter) -> None:
    """Debian has DXVK, but no game for it, so the scene is ours."""
    root = from_debian_unstable("dxvk", "libdxvk-native-dev", "vkd3d-compiler")
    compile_shaders(root, meter.folder)
    options = [f"-I{root}/usr/include/dxvk", f"-L{root}/libraries", "-oscene"]
    options += "-Wl,--allow-shlib-undefined -ldxvk_d3d11 -l:libSDL3.so.0 -lm".split()
    subprocess.run(["cc", SCENE, *options], cwd=meter.folder, check=True)
    # DXVK opens the loader by this name, and SDL by the other. They must get the same one.
    (meter.folder / "libvulkan.so").symlink_to(ORACLES / "new/libraries/libvulkan.so.1")
    variables = finding(root, Path()) | {
        "DXVK_WSI_DRIVER": "SDL3",
        # It then waits for the optimised pipelines that it ends up with.
        "DXVK_CONFIG": "dxvk.enableGraphicsPipelineLibrary = False",
    }
    meter.window("scene", ["./scene"], variables, SECOND_FRAME)


def vkd3d(meter: Meter) -> None:
    """Its window is small."""
    root = from_debian("vkd3d", "vkd3d-demos")
    meter.window("gears", [root / "usr/bin/vkd3d-gears"], finding(root), SECOND_FRAME)


def godot(meter: Meter) -> None:
    root = from_debian_unstable("godot", "godot")
    shutil.copy(HERE / "scene.gd", meter.folder)
    (meter.folder / "scene.tscn").write_text(
        '[gd_scene format=3]\n[ext_resource type="Script" path="res://scene.gd" id="1"]\n'
        '[node name="Scene" type="Node3D"]\nscript = ExtResource("1")\n'
    )
    (meter.folder / "project.godot").write_text(
        'config_version=5\n[application]\nrun/main_scene="res://scene.tscn"\n'
        "boot_splash/show_image=false\n"
    )
    options = f"--path . --resolution {SIZE} --position 0,0 --fixed-fps 60 --audio-driver Dummy"
    command = [str(root / "usr/bin/godot"), *options.split()]
    meter.window("scene", command, finding(root), range(3, 4))
