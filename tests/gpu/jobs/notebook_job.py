"""A notebook with a large model, whose cells each begin in another way."""

import os
import threading

from serve import serve

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # noqa: E402

CHUNK = 1 << 30


class Notebook:
    def load(self, size):
        torch.manual_seed(0)
        torch.use_deterministic_algorithms(True)
        words = CHUNK // 4
        self._weights = [
            torch.arange(words, dtype=torch.int32, device="cuda").mul_(2 * index + 1)
            for index in range(size // CHUNK)
        ]
        self._matrix = torch.randn(512, 512, device="cuda")
        self._product = self._matrix @ self._matrix
        self._convolution = torch.nn.Conv2d(8, 8, 3).cuda().requires_grad_(False)
        self._image = torch.randn(2, 8, 64, 64, device="cuda")
        self._convolution(self._image)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._replayed = torch.tanh(self._matrix * 3)
        self._event = torch.cuda.Event()
        self._event.record()
        torch.cuda.synchronize()

    def step(self):
        """Changes all of the model, and returns the sum of each part."""
        return [int(part.add_(1).sum(dtype=torch.int32)) for part in self._weights]

    def cell(self, kind):
        if kind == "matmul":
            return float(torch.mm(self._matrix, self._matrix, out=self._product).sum())
        if kind == "convolution":
            return float(self._convolution(self._image).sum())
        if kind == "graph":
            self._graph.replay()
            return float(self._replayed.sum())
        if kind == "copy":
            return float(self._matrix.cpu().sum())
        return self._event.query()

    def start_thread(self):
        """One that has used CUDA, and then waits."""
        used, self._end = threading.Event(), threading.Event()

        def run():
            self.cell("copy")
            used.set()
            self._end.wait()

        self._thread = threading.Thread(target=run)
        self._thread.start()
        used.wait()

    def leave_the_card_alone(self):
        """Ends that thread and forks, as a shell escape does."""
        self._end.set()
        self._thread.join()
        if (child := os.fork()) == 0:
            os._exit(7)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


serve(Notebook())
