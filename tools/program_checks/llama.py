"""llama.cpp's Vulkan back end: the logits of a tiny random model, against its CPU back end."""

import re
from pathlib import Path

import gguf
import numpy as np

from .installing import from_conda_forge
from .running import Session, require

WIDTH, HIDDEN, HEADS, KEY_HEADS, LAYERS = 256, 256, 4, 2, 2
# A byte is a token. Over 8 of them take the matrix shaders; the last layer, the vector ones.
PROMPT = "Scoria is a rock."
# The largest error allowed, as a share of the logits' spread. The CPU rounds a quantised product's
# other factor to 8 bits, and the GPU sums in half precision.
TOLERANCES = {"F16": 0.05, "Q8_0": 0.15, "Q4_K_M": 0.15}


def write_model(path: Path) -> None:
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kind = gguf.TokenType
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([kind.UNKNOWN, *[kind.CONTROL] * 2, *[kind.BYTE] * 256])

    keys = WIDTH // HEADS * KEY_HEADS
    layer = {
        "attn_norm": [WIDTH],
        "attn_q": [WIDTH, WIDTH],
        "attn_k": [keys, WIDTH],
        "attn_v": [keys, WIDTH],
        "attn_output": [WIDTH, WIDTH],
        "ffn_norm": [WIDTH],
        "ffn_gate": [HIDDEN, WIDTH],
        "ffn_up": [HIDDEN, WIDTH],
        "ffn_down": [WIDTH, HIDDEN],
    }
    shapes = {name: [len(tokens), WIDTH] for name in ("token_embd", "output")}
    shapes["output_norm"] = [WIDTH]
    shapes |= {f"blk.{i}.{k}": v for i in range(LAYERS) for k, v in layer.items()}
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        noise = random.normal(0, WIDTH**-0.5, shape)
        weights = (1 + noise).astype("f4") if len(shape) == 1 else noise.astype("f2")
        writer.add_tensor(f"{name}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def check(session: Session) -> str:
    programs = from_conda_forge("llama", "llama.cpp=9222=cpu_*") / "bin"
    write_model(session.folder / "tiny.gguf")
    results = []
    for kind, tolerance in TOLERANCES.items():
        model = f"{kind}.gguf"
        session.reference.run([programs / "llama-quantize", "tiny.gguf", model, kind])
        debug = [str(programs / "llama-debug"), "-m", model, "-p", PROMPT, "-t", "1"]
        debug += ["--no-warmup", "--fit", "off", "--save-logits", "--logits-output-dir"]
        session.reference.run([*debug, "cpu", "--device", "none"])
        output = session.run([*debug, "gpu", "-ngl", "99", "--verbose"])
        session.require_device(output)
        all_layers = re.search(r"offloaded (\d+)/\1 layers to GPU", output)
        require(all_layers, "not every layer ran on the GPU")
        cpu, gpu = (
            np.fromfile(session.folder / where / f"llamacpp-{kind}.bin", "f4")
            for where in ("cpu", "gpu")
        )
        error = abs(gpu - cpu).max() / cpu.std()
        results.append(f"{kind} {error:.3f}")
        require(error <= tolerance, f"{results[-1]}: the logits are wrong")
    return f"largest error over the logits' standard deviation: {', '.join(results)}"
