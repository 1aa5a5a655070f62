"""ffmpeg's Vulkan filters and libplacebo: frames against lavapipe's."""

from PIL import Image

from .installing import from_conda_forge
from .pictures import compare
from .running import Session

# The format that frames are uploaded in, and a filter graph from that to the same format.
FILTERS = {
    "scale": ("nv12", "scale_vulkan=w=96:h=48"),
    "gblur": ("yuv420p", "gblur_vulkan=sigma=2"),
    "avgblur": ("rgba", "avgblur_vulkan"),
    "transpose": ("yuv420p10", "transpose_vulkan,hflip_vulkan"),
    "bwdif": ("yuv420p", "bwdif_vulkan"),
    "blend": (
        "rgba",
        "split[a][b];[b]vflip_vulkan[c];[a][c]blend_vulkan=all_mode=multiply",
    ),
    "overlay": (
        "rgba",
        "split[a][b];[b]scale_vulkan=32:32[c];[a][c]overlay_vulkan=8:8",
    ),
    "nlmeans": ("yuv420p", "nlmeans_vulkan=s=8:p=3:r=3:t=2"),
    "libplacebo": (
        "yuv420p",
        "libplacebo=w=192:h=96:upscaler=ewa_lanczos:dithering=none",
    ),
    "tonemap": (
        "yuv420p10",
        "setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc,"
        "libplacebo=color_trc=bt709:color_primaries=bt709:colorspace=bt709:dithering=none",
    ),
}


def frame(session: Session, name: str) -> Image.Image:
    ffmpeg = from_conda_forge("ffmpeg", "ffmpeg=9.0") / "bin/ffmpeg"
    format, graph = FILTERS[name]
    graph = f"format={format},hwupload,{graph},hwdownload,format={format}"
    path = session.folder / f"{name}-{session.driver}.png"
    # Libplacebo draws garbage into lavapipe's images of several planes.
    device = "vulkan:0" + ",disable_multiplane=1" * (session.driver == "lavapipe")
    options = f"-v verbose -init_hw_device {device} -f lavfi -i testsrc2=128x64:d=0.12"
    command = [str(ffmpeg), *options.split(), "-vf", graph, "-pix_fmt", "rgb24"]
    session.require_device(session.run([*command, "-update", "1", path]))
    return Image.open(path)


def check(session: Session) -> str:
    results = (
        compare(name, frame(session, name), frame(session.reference, name))
        for name in FILTERS
    )
    return f"pixels differing: {', '.join(results)}"
