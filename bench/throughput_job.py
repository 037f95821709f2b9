"""The job of throughput.py: throughput_job.py WORK.

Each line of input is "pace" or "profile", "limited" or "bare", and the seconds to work for.
"""

import ctypes
import functools
import json
import os
import sys
import time
from collections.abc import Callable

import torch
import torchvision
from profiler import time_by_file
from torch.nn import functional

# Before each turn, as a sampler stays awake while either side keeps the stream busy.
REST_SECONDS = 0.03

Step = Callable[[], object]


def training() -> Step:
    """ResNet-50 on batches of 128, running as far ahead of the card as it may."""
    layout = torch.channels_last
    model = torchvision.models.resnet50().to(memory_format=layout)
    images = torch.randn(128, 3, 224, 224).to(memory_format=layout)
    labels = torch.randint(1000, (len(images),))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    return step


class Decoder:
    """A transformer of 0.9 billion random weights, which decodes 8 sequences of 512 tokens."""

    LAYERS, WIDTH, HEADS, BATCH, CONTEXT, WORDS = 16, 2048, 16, 8, 512, 32000

    def __init__(self) -> None:
        def weights(*shape: int) -> torch.Tensor:
            return torch.randn(*shape, dtype=torch.bfloat16) * 0.02

        width, cache = self.WIDTH, (self.BATCH, self.HEADS, self.CONTEXT, self.WIDTH // self.HEADS)
        shapes = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
        self._layers = [
            [weights(*shape) for shape in (*shapes, cache, cache)] for _ in range(self.LAYERS)
        ]
        self._words = weights(self.WORDS, width)
        self.tokens = torch.zeros(self.BATCH, dtype=torch.long)

    def advance(self) -> None:
        state = self._words[self.tokens]
        for attend, mix, widen, narrow, keys, values in self._layers:
            parts = functional.linear(functional.layer_norm(state, [self.WIDTH]), attend)
            query, key, value = parts.view(self.BATCH, 3, self.HEADS, 1, -1).unbind(1)
            keys[:, :, -1:], values[:, :, -1:] = key, value
            with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
                seen = functional.scaled_dot_product_attention(query, keys, values)
            state = state + functional.linear(seen.reshape(self.BATCH, -1), mix)
            wide = functional.linear(functional.layer_norm(state, [self.WIDTH]), widen)
            state = state + functional.linear(functional.gelu(wide), narrow)
        self.tokens.copy_(functional.linear(state, self._words).argmax(1))


def decoding(by_graph: bool) -> Step:
    """Each step reads its tokens back, as a server does."""
    decoder = Decoder()
    advance = decoder.advance
    if by_graph:
        advance()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            advance()
        advance = graph.replay
    return lambda: (advance(), decoder.tokens.tolist())


def steps_per_second(step: Step, seconds: float) -> float:
    step()
    torch.cuda.synchronize()
    steps, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        step()
        steps += 1
    torch.cuda.synchronize()
    return steps / (time.perf_counter() - start)


def main() -> None:
    with torch.device("cuda"):
        step = training() if sys.argv[1] == "training" else decoding(sys.argv[1] == "graph")
    steps_per_second(step, 0.1)
    # Cores differ by more than is to be measured. The other threads exist by now, and stay free.
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cpus)])
    bypass_limiter = ctypes.CDLL(None).BypassLimiter
    bypass_limiter.restype = ctypes.c_bool
    if not bypass_limiter(False):
        sys.exit("the limiter's launches do not pass through libbypass.so")
    print("{}", flush=True)
    for line in sys.stdin:
        verb, side, seconds = line.split()
        work = functools.partial(steps_per_second, step, float(seconds))
        time.sleep(REST_SECONDS)
        bypass_limiter(side == "bare")
        answer = time_by_file(work) if verb == "profile" else {"pace": work()}
        bypass_limiter(False)
        print(json.dumps(answer), flush=True)
    os.sched_setaffinity(0, cpus)  # Or all the jobs would end on one core, one after another.


if __name__ == "__main__":
    main()
