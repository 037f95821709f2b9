"""Treats the card as an LLM server does: a cache of nearly all that is free, a graph for each batch
size, and sleep by unmapping its memory while the graphs keep the addresses."""

import ctypes
import os

from serve import serve

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # noqa: E402

CUDA = ctypes.CDLL("libcuda.so.1")
PIECE = 64 << 20
WIDTH, LAYERS = 2048, 8
BATCHES = [1, 2, 4, *range(8, 264, 8)]
USED_PART = 0.9


def call(name, *arguments):
    if status := getattr(CUDA, name)(*arguments):
        raise RuntimeError(f"{name} failed with {status}")


class Region:
    """Rows of 16-bit numbers at a fixed address, with or without memory behind them."""

    def __init__(self, size):
        self.size = size // PIECE * PIECE
        address = ctypes.c_uint64()
        zero = ctypes.c_uint64(0)
        call("cuMemAddressReserve", ctypes.byref(address), ctypes.c_size_t(self.size), *[zero] * 3)
        self._pieces = [address.value + offset for offset in range(0, self.size, PIECE)]
        self._handles = []
        self.map()
        self.__cuda_array_interface__ = {
            "shape": (self.size // 2 // WIDTH, WIDTH),
            "typestr": "<f2",
            "data": (address.value, False),
            "version": 3,
        }
        self.rows = torch.as_tensor(self, device="cuda")

    def map(self):
        pinned_on_card = (ctypes.c_uint32 * 8)(1, 0, 1, 0)
        read_and_write = (ctypes.c_uint32 * 3)(1, 0, 3)
        size, zero = ctypes.c_size_t(PIECE), ctypes.c_uint64(0)
        for piece in map(ctypes.c_uint64, self._pieces):
            handle = ctypes.c_uint64()
            call("cuMemCreate", ctypes.byref(handle), size, pinned_on_card, zero)
            call("cuMemMap", piece, size, zero, handle, zero)
            call("cuMemSetAccess", piece, size, read_and_write, ctypes.c_size_t(1))
            self._handles.append(handle)

    def unmap(self):
        torch.cuda.synchronize()
        for piece in reversed(self._pieces):
            call("cuMemUnmap", ctypes.c_uint64(piece), ctypes.c_size_t(PIECE))
            call("cuMemRelease", self._handles.pop())


class Server:
    def start(self):
        torch.manual_seed(0)
        self._requests = torch.randn(max(BATCHES), WIDTH, dtype=torch.half, device="cuda")
        self._weights = Region(2 * LAYERS * WIDTH * WIDTH)
        self._weights.rows.normal_(0, 0.03)
        self._forward(max(BATCHES), torch.zeros_like(self._requests))
        free, total = torch.cuda.mem_get_info()
        self._cache = Region(free - int(total * (1 - USED_PART)))
        self._cache.rows.zero_()

        self._graphs, pool = {}, torch.cuda.graph_pool_handle()
        for batch in reversed(BATCHES):
            graph = torch.cuda.CUDAGraph()
            self._forward(batch, self._cache.rows)
            with torch.cuda.graph(graph, pool=pool):
                self._graphs[batch] = graph, self._forward(batch, self._cache.rows)
        return {"total": total, "cache": self._cache.size, "graphs": len(self._graphs)}

    def _forward(self, batch, cache):
        state = self._requests[:batch]
        for layer in self._weights.rows.view(LAYERS, WIDTH, WIDTH):
            state = torch.tanh(state @ layer)
        cache[-batch:] = state
        return cache[-batch:].float().sum()

    def answer(self, rounds):
        sums = {}
        for _ in range(rounds):
            for batch, (graph, result) in self._graphs.items():
                graph.replay()
                assert sums.setdefault(batch, float(result)) == float(result) != 0
        return sums

    def sleep(self):
        self._saved = self._weights.rows.cpu()
        self._weights.unmap()
        self._cache.unmap()
        return torch.cuda.mem_get_info()[0]

    def wake(self):
        self._weights.map()
        self._cache.map()
        self._weights.rows.copy_(self._saved)
        return torch.cuda.mem_get_info()[0]


serve(Server())
