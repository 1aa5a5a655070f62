"""Putting a test suite on one Vulkan driver."""

import os

from .checkout import ORACLES, ROOT, SHIM, TARGET, preloading

DRIVERS = ["scoria", "radv", "radv-new", "lavapipe"]


def debug_words(word: str) -> str:
    return ",".join(filter(None, [os.environ.get("SCORIA_DEBUG"), word]))


def driver_environment(driver: str, chip: str, is_strict: bool) -> dict[str, str]:
    """The variables under which a program sees that driver alone, and no real GPU."""
    manifests = {"scoria": ROOT / "icd.json", "radv-new": ORACLES / "new/radv.json"}
    manifest = manifests.get(driver, ORACLES / f"{driver}.json")
    return {
        "VK_ICD_FILENAMES": str(manifest),
        "VK_DRIVER_FILES": str(manifest),
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        **preloading(SHIM, ORACLES / "libraries"),
        "XDG_CACHE_HOME": str(TARGET / "test-cache"),
        "SCORIA_DEVICE": "amdgpu",
        "SCORIA_SIM": f"{chip},strict,continue" if is_strict else chip,
        **({"SCORIA_DEBUG": debug_words("checks")} if is_strict else {}),
        "MESA_SHADER_CACHE_DISABLE": "true",
        "MESA_VK_WSI_DEBUG": "sw",
    }


def driver_prefix(driver: str) -> list[str]:
    """What goes before the program's name: the new RADV needs its own C library."""
    return [str(ORACLES / "new/run")] if driver == "radv-new" else []
