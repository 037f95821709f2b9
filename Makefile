# Debian's Python has the pytest that `make test` installs. GPU_PYTHON is the one with your
# PyTorch, JAX, CuPy, Triton and pytest.
PYTHON ?= /usr/bin/python3
GPU_PYTHON ?= python3
PREFIX ?= /usr/local

.PHONY: test-asan test-tsan test-asan-short
.PHONY: install package
.PHONY: build demo test test-gpu test-programs soak fuzz fuzzer e2e bench bench-cluster bench-programs lint clean

build:
	@scripts/setup.sh build
	@cmake --preset default --log-level=NOTICE >/dev/null
	@cmake --build --preset default

demo: build
	@build/bin/aliquot-demo

# A build that exists is not configured again: under sudo that would lose the user's sysroot.
install:
	@if test -f build/build.ninja; then cmake --build --preset default; else $(MAKE) build; fi
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"

package: build
	@scripts/setup.sh package
	cpack --config build/CPackConfig.cmake

test-programs:
	@scripts/setup.sh test
	@cmake --preset default --log-level=NOTICE >/dev/null
	@cmake --build --preset tests

# The tests mostly wait, so two files run at a time.
test: test-programs
	ctest --preset default
	$(PYTHON) -m pytest -n 2 --dist loadfile

test-gpu: test-programs
	$(GPU_PYTHON) -m pytest --gpu

# TESTS narrows them: make test-tsan TESTS=tests/parking
test-asan test-tsan: test-%:
	@scripts/setup.sh test
	@cmake --preset $* --log-level=NOTICE >/dev/null
	@cmake --build build/$* --target all tests
	ALIQUOT_BUILD=$(CURDIR)/build/$* $(PYTHON) -m pytest $(TESTS)

# The part that CI has time for: the library and the simulated driver.
test-asan-short:
	@scripts/setup.sh test
	@cmake --preset asan --log-level=NOTICE >/dev/null
	@cmake --build build/asan --target preload puppet
	ALIQUOT_BUILD=$(CURDIR)/build/asan $(PYTHON) -m pytest tests/sanitizers/test_reports.py \
	  $(addprefix tests/preload/test_,allocators.py cards.py contexts.py settings.py)

SOAK_SECONDS ?= 1800
soak: test-programs
	ALIQUOT_SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -m pytest tests/soak/test_soak.py

FUZZ_SECONDS ?= 60
FUZZ_CXX ?= clang++-19
fuzzer:
	@scripts/setup.sh fuzz
	@cmake -S tests/fuzz/guided -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) >/dev/null
	@cmake --build build/fuzz --parallel $$(nproc)

fuzz: fuzzer
	$(PYTHON) tests/fuzz/guided/run.py build/fuzz/fuzzer $(FUZZ_SECONDS) $(PARSERS)

# Starts a real Kubernetes in namespaces of its own, which needs root (docs/testing.md).
e2e: build
	@scripts/setup.sh e2e
	@cmake --build --preset default --target puppet
	$(PYTHON) -m pytest --cluster tests/cluster

bench-programs: build
	@scripts/setup.sh test
	@cmake --preset default --log-level=NOTICE >/dev/null
	@cmake --build --preset default --target benchmarks

# These need no card, but root and a quiet machine.
bench-cluster: bench-programs
	build/tests/bin/placement
	$(PYTHON) bench/extender_latency.py
	$(PYTHON) bench/extender_throughput.py
	$(PYTHON) bench/monitor.py

# All but the first three need a card that nothing else uses. Each script's --help tells how to narrow it.
# PEER=path/to/lib.so measures another limiter beside ours.
WITH_PEER = $(if $(PEER),--peer '$(PEER)')
bench: bench-programs
	$(GPU_PYTHON) bench/preload.py $(WITH_PEER)
	build/tests/bin/sample_cost
	$(PYTHON) bench/ranks.py
	$(GPU_PYTHON) bench/shares.py $(WITH_PEER) --full --bursts --json build/shares.json
	$(GPU_PYTHON) bench/shares.py --limits 100 100 100 100 100 95 95 95 95 95 --kernels 5 --mixes
	$(GPU_PYTHON) bench/shares.py --starved --limits 25 --kernels 5 5 5 5 5 100 2000 --mixes
	$(GPU_PYTHON) bench/shares.py --shallow --limits 25 --kernels 20 100 500 --mixes
	$(GPU_PYTHON) bench/shares.py --computing --limits 25 --kernels 20 100 500 --mixes
	$(GPU_PYTHON) bench/gauntlet.py $(WITH_PEER)
	$(GPU_PYTHON) bench/calls.py $(WITH_PEER)
	$(GPU_PYTHON) bench/throughput.py $(WITH_PEER)
	$(GPU_PYTHON) bench/throughput.py --profile
	$(GPU_PYTHON) bench/sampler.py $(WITH_PEER)
	$(GPU_PYTHON) bench/priority.py $(WITH_PEER)
	$(GPU_PYTHON) bench/burst.py $(WITH_PEER)
	$(GPU_PYTHON) bench/parking.py

lint:
	@scripts/setup.sh lint
	@cmake --preset default --log-level=NOTICE >/dev/null
	@scripts/lint.sh

clean:
	rm -rf build
