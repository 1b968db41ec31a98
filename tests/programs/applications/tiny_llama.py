"""tiny_llama.py FILE: writes a two-layer Llama with random weights and a vocabulary of bytes, for llama.cpp."""

import sys

import gguf
import numpy as np

WIDTH, HIDDEN, LAYERS, HEADS = 256, 512, 2, 4
WORDS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
# Ordinary words, so that what the model says can be read and compared.
WORDS += [f"▁w{number}" for number in range(512 - len(WORDS))]

random = np.random.default_rng(1)
writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(256)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(LAYERS)
writer.add_head_count(HEADS)
writer.add_head_count_kv(HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(WORDS)
writer.add_token_scores([0.0] * len(WORDS))
kinds = gguf.TokenType
writer.add_token_types([kinds.UNKNOWN] + [kinds.CONTROL] * 2 + [kinds.BYTE] * 256 + [kinds.NORMAL] * (len(WORDS) - 259))


def add_matrix(name: str, rows: int, columns: int, kind: gguf.GGMLQuantizationType, zero_rows: int = 0) -> None:
    values = random.normal(scale=columns**-0.5, size=(rows, columns)).astype(np.float32)
    values[:zero_rows] = 0
    writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)


# Each kind of weight has kernels of its own.
F16, Q8, Q4 = (gguf.GGMLQuantizationType[name] for name in ["F16", "Q8_0", "Q4_0"])
add_matrix("token_embd", len(WORDS), WIDTH, F16)
add_matrix("output", len(WORDS), WIDTH, F16, zero_rows=259)
writer.add_tensor("output_norm.weight", np.ones(WIDTH, np.float32))
for layer in range(LAYERS):
    for norm in ["attn_norm", "ffn_norm"]:
        writer.add_tensor(f"blk.{layer}.{norm}.weight", np.ones(WIDTH, np.float32))
    for name in ["attn_q", "attn_k", "attn_v", "attn_output"]:
        add_matrix(f"blk.{layer}.{name}", WIDTH, WIDTH, F16)
    add_matrix(f"blk.{layer}.ffn_gate", HIDDEN, WIDTH, Q8)
    add_matrix(f"blk.{layer}.ffn_up", HIDDEN, WIDTH, Q8)
    add_matrix(f"blk.{layer}.ffn_down", WIDTH, HIDDEN, Q4)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
