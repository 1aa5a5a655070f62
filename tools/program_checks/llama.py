"""llama.cpp's Vulkan back end: the logits of a tiny random model, against its CPU back end."""

import re
from pathlib import Path

import gguf
import numpy as np

from .installing import from_conda_forge
from .running import Session, require

HEAD_WIDTH, HEADS_PER_KEY, LAYERS = 64, 2, 2
# A byte is a token. Over 8 of them take the matrix shaders; the last layer, the vector ones.
PROMPT = "Scoria is a rock."
# The largest error allowed, as a share of the logits' spread. The CPU rounds a quantised product's
# other factor to 8 bits, and the GPU sums in half precision.
TOLERANCES = {"F16": 0.05, "Q8_0": 0.15, "Q4_K_M": 0.15}
CHIPS_WITHOUT_MATRICES = ("navi21", "vangogh")


def installed() -> Path:
    """The folder of its programs."""
    return from_conda_forge("llama", "llama.cpp=9222=cpu_*") / "bin"


def saving_logits(model: str, prompt: str, folder: str) -> list[str]:
    command = [str(installed() / "llama-debug"), "-m", model, "-p", prompt, "-t", "1"]
    options = "--no-warmup --fit off --save-logits --logits-output-dir"
    return [*command, *options.split(), folder]


def write_model(path: Path, width: int, hidden: int) -> None:
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kind, keys = gguf.TokenType, width // HEADS_PER_KEY
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(LAYERS)
    writer.add_head_count(width // HEAD_WIDTH)
    writer.add_head_count_kv(keys // HEAD_WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([kind.UNKNOWN, *[kind.CONTROL] * 2, *[kind.BYTE] * 256])

    layer = {
        "attn_norm": [width],
        "attn_q": [width, width],
        "attn_k": [keys, width],
        "attn_v": [keys, width],
        "attn_output": [width, width],
        "ffn_norm": [width],
        "ffn_gate": [hidden, width],
        "ffn_up": [hidden, width],
        "ffn_down": [width, hidden],
    }
    shapes = {name: [len(tokens), width] for name in ("token_embd", "output")}
    shapes["output_norm"] = [width]
    shapes |= {f"blk.{i}.{k}": v for i in range(LAYERS) for k, v in layer.items()}
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        noise = random.normal(0, width**-0.5, shape)
        weights = (1 + noise).astype("f4") if len(shape) == 1 else noise.astype("f2")
        writer.add_tensor(f"{name}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def check(session: Session) -> str:
    write_model(session.folder / "tiny.gguf", 256, 256)
    results = []
    for kind, tolerance in TOLERANCES.items():
        model = f"{kind}.gguf"
        session.reference.run(
            [installed() / "llama-quantize", "tiny.gguf", model, kind]
        )
        session.reference.run(
            [*saving_logits(model, PROMPT, "cpu"), "--device", "none"]
        )
        output = session.run(
            [*saving_logits(model, PROMPT, "gpu"), "-ngl", "99", "--verbose"],
            {"SCORIA_DEBUG": "asm,nocache"},
        )
        session.require_device(output)
        all_layers = re.search(r"offloaded (\d+)/\1 layers to GPU", output)
        require(all_layers, "not every layer ran on the GPU")
        if session.driver == "scoria" and session.chip not in CHIPS_WITHOUT_MATRICES:
            require("v_wmma_" in output, "no shader multiplied cooperative matrices")
        cpu, gpu = (
            np.fromfile(session.folder / where / f"llamacpp-{kind}.bin", "f4")
            for where in ("cpu", "gpu")
        )
        error = abs(gpu - cpu).max() / cpu.std()
        results.append(f"{kind} {error:.3f}")
        require(error <= tolerance, f"{results[-1]}: the logits are wrong")
    return f"largest error over the logits' standard deviation: {', '.join(results)}"
