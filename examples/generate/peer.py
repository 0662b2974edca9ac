"""Times a layer under torch.compile, as `--time` times the program's.

    python peer.py CONFIG [--layers N] [--position N]

The weights are random and fused in the same way. Attention is cuDNN's, on a contiguous cache.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, rms_norm, scaled_dot_product_attention, silu

# As in timing.rs and source.rs.
SUSTAINED_MILLISECONDS = 400
DEVIATION = 0.02


def normal(*shape: int) -> torch.Tensor:
    return DEVIATION * torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1).bfloat16()


class Layer:
    def __init__(self, config: dict[str, int], capacity: int) -> None:
        hidden, wide = config["hidden_size"], config["intermediate_size"]
        self.heads = [config["num_attention_heads"]] + 2 * [config["num_key_value_heads"]]
        self.size = config.get("head_dim", hidden // self.heads[0])
        self.gain = torch.ones_like(normal(hidden))
        self.qkv, self.output = normal(sum(self.heads) * self.size, hidden), normal(hidden, self.heads[0] * self.size)
        self.gate_up, self.down = normal(2 * wide, hidden), normal(hidden, wide)
        self.keys, self.values = (normal(1, self.heads[1], capacity, self.size) / DEVIATION for _ in range(2))

    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, end: int) -> torch.Tensor:
        """The rows of `x` are the last of `end` tokens: all of them, or one."""
        rows, hidden = x.shape
        qkv = linear(rms_norm(x, [hidden], self.gain, 1e-5), self.qkv)
        q, k, v = qkv.view(1, rows, -1, self.size).transpose(1, 2).split(self.heads, 1)
        self.keys[:, :, end - rows : end], self.values[:, :, end - rows : end] = rotate(k, cos, sin), v
        operands = rotate(q, cos, sin), self.keys[:, :, :end], self.values[:, :, :end]
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            attended = scaled_dot_product_attention(*operands, is_causal=rows > 1, enable_gqa=True)
        x = x + linear(attended.transpose(1, 2).reshape(rows, -1), self.output)
        gate, up = linear(rms_norm(x, [hidden], self.gain, 1e-5), self.gate_up).chunk(2, -1)
        return x + linear(silu(gate) * up, self.down)


def microseconds(work: Callable[[], None]) -> float:
    """The mean time of a graph of `work`. The runs that are too short warm the GPU up."""
    work()
    graph, replays = torch.cuda.CUDAGraph(), 1
    with torch.cuda.graph(graph):
        work()
    while True:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(replays):
            graph.replay()
        end.record()
        end.synchronize()
        if (time := float(start.elapsed_time(end))) >= SUSTAINED_MILLISECONDS:
            return 1e3 * time / replays
        replays *= 2


def time_layers(layers: list[Layer], rows: int, end: int) -> float:
    first, angles = normal(rows, len(layers[0].gain)), 1e3 * normal(rows, layers[0].size // 2).float()
    cos, sin, forward = angles.cos(), angles.sin(), torch.compile(Layer.forward, dynamic=False, fullgraph=True)

    def run() -> None:
        x = first
        for layer in layers:
            x = forward(layer, x, cos, sin, end)

    return microseconds(run) / len(layers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--layers", type=int)
    parser.add_argument("--position", type=int, default=2048)
    options = parser.parse_args()
    config, position = json.loads(options.config.read_bytes()), options.position
    layers = [Layer(config, position + 1) for _ in range(options.layers or config["num_hidden_layers"])]
    print(f"a layer, for one token at position {position}: {time_layers(layers, 1, position + 1):.1f} µs")
    print(f"a layer, for a prefill of {position} tokens: {time_layers(layers, position, position):.1f} µs")


if __name__ == "__main__":
    main()
