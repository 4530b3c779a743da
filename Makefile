# Sets up what is missing, then builds. docs/contributing/building.md describes the targets.
PYTHON ?= python3
BIN := .venv/bin
BUILD := build/native
CUDA_ROOT = $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/nvidia/cu13
CONFIGURE = cmake -S . -G Ninja -DCUDA_ROOT="$(CUDA_ROOT)" -DGPUMEMTRACE_TESTS=ON --log-level=WARNING
EDITABLE := --editable . --config-settings=wheel.cmake=false --config-settings=editable.mode=inplace
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadfile
CXX_FILES = $(shell find analyzer bench cupti include preload simulator tests trace -name '*.cpp' -o -name '*.h')

.PHONY: all core system-packages browser demo screenshot manual test test-newest-torch test-install test-vllm bench-vllm checked sanitize fuzz bench lint format pythons real-driver wheel portable wheel-check gpu-check gpu-bundle clean
.NOTPARALLEL:

all: .venv/installed .venv/package
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD)
	cmake --install $(BUILD) --prefix .venv >/dev/null

# What needs only CUDA's headers, and so can be built while PyTorch is being installed.
core: .venv/headers
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target gpumemtrace preload unit_tests

system-packages:
	@tools/install-system-packages

.venv/headers: cmake/cuda-headers.txt | system-packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r $<
	touch $@

.venv/installed: requirements.txt .venv/headers
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

# The Python package alone, read from where it is. It finds the command and the library in .venv.
.venv/package: pyproject.toml .venv/headers
	$(BIN)/pip install --quiet $(EDITABLE)
	touch $@

browser: .venv/installed
	@tools/install-system-packages --browser
	@command -v chromium >/dev/null || $(BIN)/playwright install --with-deps chromium

demo: all
	@examples/demo.sh "$(CURDIR)/.venv" build/demo

screenshot: all browser
	$(BIN)/python tools/screenshot.py .venv docs/report.png

manual: all browser
	TEST_UPDATE_MANUAL=1 $(BIN)/pytest tests/manual

build/prometheus/installed:
	@tools/fetch-prometheus $(@D)
	@mkdir -p $(@D) && touch $@

test: all browser build/prometheus/installed
	$(BUILD)/tests/unit/unit_tests
	cd $(BUILD)/viewer && node "$(CURDIR)/viewer/test.js"
	$(BIN)/$(PYTEST)

# The same build and the same tests, in an environment where only PyTorch and its CUDA are not pinned.
# Tests compile against that CUDA's headers, which include those of crt. Without --upgrade, it gets the same version.
NEWEST := build/newest-torch
test-newest-torch: all browser build/prometheus/installed
	$(PYTHON) -m venv $(NEWEST)
	grep -vE '^(torch==|-r |clang-|mypy|ruff)' requirements.txt >$(NEWEST)/requirements.txt
	$(NEWEST)/bin/pip install --quiet --upgrade torch -r $(NEWEST)/requirements.txt
	$(NEWEST)/bin/pip install --quiet 'cuda-toolkit[crt]' $(EDITABLE)
	cmake --install $(BUILD) --prefix $(NEWEST) >/dev/null
	@$(NEWEST)/bin/python -c 'import torch; print("Testing on torch", torch.__version__)'
	TEST_PREFIX="$(CURDIR)/$(NEWEST)" $(NEWEST)/bin/$(PYTEST)

test-install: all
	$(BIN)/pytest tests/manual/check_installing.py

# vLLM pins a PyTorch of its own.
VLLM := build/vllm
$(VLLM)/installed: tests/vllm_engine/requirements.txt
	$(PYTHON) -m venv $(VLLM)
	$(VLLM)/bin/pip install --quiet -r $<
	touch $@

test-vllm: all $(VLLM)/installed
	$(BIN)/pytest tests/vllm_engine/check_vllm.py tests/manual/check_vllm_pages.py

bench-vllm: all $(VLLM)/installed
	$(BIN)/python bench/run.py $(BUILD) --only vllm $(BENCH_FLAGS)

# Clang builds, which sanitizers check. -O0 builds several times as fast, and runs more slowly.
CHECKED_LEVEL ?= -O1
CHECKED = $(CONFIGURE) -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Checked \
  -DCMAKE_CXX_FLAGS_CHECKED="$(CHECKED_LEVEL) -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS"

# The tests and the fuzzers share one build for ASan and UBSan. TSan cannot join them.
checked: .venv/headers
	@tools/install-system-packages --clang
	$(CHECKED) -B build/asan -DCMAKE_CXX_FLAGS=-fsanitize=address,undefined,fuzzer-no-link
	$(CHECKED) -B build/tsan -DCMAKE_CXX_FLAGS=-fsanitize=thread

sanitize: checked
	cmake --build build/asan --target unit_tests
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 build/asan/tests/unit/unit_tests
	cmake --build build/tsan --target unit_tests
	build/tsan/tests/unit/unit_tests

FUZZ_SECONDS ?= 1200
fuzz: checked
	cmake --build build/asan --target fuzz
	tests/fuzz/run build/asan $(FUZZ_SECONDS) $(FUZZ_TARGETS)

$(BUILD)/bench-packages/installed: bench/requirements.txt | .venv/installed
	rm -rf $(@D)
	$(BIN)/pip install --quiet --no-deps --target $(@D) -r $<
	touch $@

bench: all browser $(BUILD)/bench-packages/installed
	@tools/install-system-packages --bench
	cmake --build $(BUILD) --target long_job
	$(BIN)/python bench/run.py $(BUILD) $(BENCH_FLAGS)

lint: .venv/installed
	$(CONFIGURE) -B build/lint -DGPUMEMTRACE_UNITY=ON
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python tools/python-names > python/agent/names.pyi
	$(BIN)/mypy bench examples python/agent python/gpumemtrace simulator/python
	npm --prefix viewer run --silent lint
	$(BIN)/python cmake/tidy.py $(BIN)/clang-tidy build/lint

format: .venv/installed
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff format

gpu-check: all
	@tools/gpu-check .venv $(BIN)/python

# The rest take packages from conda-forge, with micromamba.

# More interpreters for the tests of Python stacks, which use all that they find here.
pythons: $(addprefix build/pythons/,3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t)

build/pythons/%:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge \
	  $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$* $(if $(filter 3.13 3.14,$*),python-gil))

# NVIDIA's own libcuda.so.1, which loads without a GPU. The hooks are tested against it.
real-driver: build/real-driver/installed

build/real-driver/installed:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --channel conda-forge cuda-compat=13.2.0
	touch $@

build/toolchain/installed: cmake/portable-environment.yml
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --file $<
	touch $@

build/wheel-tools/installed: cmake/wheel-tools.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@

# This needs no root and no .venv, whose NVIDIA packages only save a download.
WHEEL_BUILD_TYPE ?= Release
wheel portable: build/toolchain/installed build/wheel-tools/installed
	@tools/build-wheel --config-settings=cmake.build-type=$(WHEEL_BUILD_TYPE) \
	  $(if $(wildcard .venv/installed),--config-settings=cmake.define.CUDA_ROOT="$(CUDA_ROOT)")

wheel-check: .venv/installed
	$(BIN)/pytest -p no:cacheprovider tests/packaging/check_wheel.py

# The GPU machine's glibc may be older than this one's, so the portable build is preferred.
BUNDLE_FROM ?= $(if $(shell command -v micromamba),portable,native)
gpu-bundle: $(BUNDLE_FROM:native=all)
	@tools/gpu-bundle build/$(BUNDLE_FROM) $(BIN)/python

clean:
	rm -rf build dist viewer/node_modules
