# A thin front for CMake. Each goal first installs the Debian packages that it lacks.
#   make            build/bin/sair, libsair and the Python module
#   make demo       compiles, runs, checks and times an example
#   make test       the tests; TESTS='-k einsum' selects some
#   make test-torch the tests of the backend for PyTorch, and of the wheel beside it, Numba and ONNX Runtime
#   make sanitize   the tests again, under AddressSanitizer and UBSan; the library's threads under ThreadSanitizer
#   make coverage   the tests again, and the share of each C file's lines that they run
#   make lint       formats, clang-tidy, ruff and mypy; make format mends the first
#   make package    a .deb and a manylinux wheel, in dist/
#   make bench      kernels beside their peers; BENCH='gemm --threads 2' selects; bench-{programs,models,mlir,python,growth,busy,regret}
#   make fuzz       each fuzzer for FUZZ_SECONDS; FUZZERS=numpy selects some
#   make generate   SEEDS random programs with random decisions, against the interpreter

JOBS ?= $(shell nproc)
PYTHON ?= /usr/bin/python3
VENV = .venv/bin
# Tests and benchmarks neither read nor fill the cache of compiled code.
export SAIR_CACHE =
PYTEST = $(VENV)/pytest -n $(JOBS) --dist worksteal $(TESTS)
DEBUG = -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-g1
C_FILES = $(shell find api bench cli cmake codegen embedded examples frontend include lowering python runtime sair tests -name '*.[ch]')

# Objects for the other architecture carry a little C, which is compiled against its headers.
OTHER_LIBC = $(if $(filter aarch64,$(shell uname -m)),libc6-dev-amd64-cross,libc6-dev-arm64-cross)
BUILD_PACKAGES = gcc g++ cmake ninja-build pkgconf llvm-19-dev libffi-dev libzip-dev zlib1g-dev libzstd-dev clang-19 \
                 libisl-dev libprotobuf-c-dev protobuf-c-compiler libcmocka-dev python3-dev $(OTHER_LIBC)
PYTHON_PACKAGES = python3-venv
PACKAGING_PACKAGES = dpkg-dev file git
TEST_PACKAGES = $(PACKAGING_PACKAGES) libclang-rt-19-dev llvm-19 libomp5-19 libgomp1 mlir-19-tools qemu-user \
                zsh man-db gcc-aarch64-linux-gnu libc6-dev-arm64-cross
LINT_PACKAGES = clang-format-19 clang-tidy-19 libclang-rt-19-dev
BENCH_PACKAGES = time clang-19 libclang-rt-19-dev libomp-19-dev libopenblas-dev mlir-19-tools

# $(call build,FOLDER,OPTIONS TO CONFIGURE,OPTIONS TO BUILD)
define build
	@tools/install-packages $(BUILD_PACKAGES)
	@test -f $1/build.ninja -o -f $1/Makefile || cmake -B $1 -G Ninja -DPython_EXECUTABLE=$(PYTHON) $2
	@cmake --build $1 -j $(JOBS) $3
endef

.PHONY: all bench-busy bench-growth demo test test-torch sanitize coverage lint format package bench bench-programs bench-models bench-mlir bench-python fuzz generate clean
.NOTPARALLEL:

all:
	$(call build,build)

DEMO = examples/matmul.ix A=random:$1x$1 B=random:$1x$1 C=zeros:$1x$1
demo: all
	@cat examples/matmul.ix
	build/bin/sair compile examples/matmul.ix -o build/matmul.o --header build/matmul.h
	build/bin/sair run $(call DEMO,100)
	build/bin/sair check $(call DEMO,100)
	build/bin/sair explain $(call DEMO,1024)
	build/bin/sair bench $(call DEMO,1024)

.venv/ready: tests/requirements.txt
	@tools/install-packages $(PYTHON_PACKAGES)
	$(PYTHON) -m venv .venv
	$(VENV)/pip install --quiet -r $<
	@touch $@

test: all .venv/ready
	@tools/install-packages $(TEST_PACKAGES)
	$(PYTEST)

.venv-torch/ready: tests/torch/requirements.txt tests/requirements.txt
	@tools/install-packages $(PYTHON_PACKAGES)
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/pip install --quiet -r $<
	@touch $@

test-torch: all .venv-torch/ready
	@tools/install-packages $(PACKAGING_PACKAGES)
	.venv-torch/bin/pytest tests/torch $(TESTS)

# The sanitizer looks for the C++ library as it starts, and Python would load that only later.
sanitize: .venv/ready
	@tools/install-packages $(TEST_PACKAGES)
	$(call build,build-races,$(DEBUG) -DCMAKE_C_COMPILER=clang-19 -DSAIR_SANITIZE=thread,--target unit_library)
	cd build-races && unit/library
	$(call build,build-sanitize,$(DEBUG) -DSAIR_SANITIZE='address;undefined')
	SAIR_BUILD=build-sanitize SAIR_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" \
	  ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=4096 \
	  tests/sanitized $(PYTEST) -m 'not installs'

# A process whose disk is full would damage the counts. Threads and jumps leave a few branches a negative one.
coverage: .venv/ready
	@tools/install-packages $(TEST_PACKAGES) gcovr
	$(call build,build-coverage,$(DEBUG) -DCMAKE_C_FLAGS=--coverage)
	@find build-coverage -name '*.gcda' -delete
	SAIR_BUILD=build-coverage $(PYTEST) -m 'not installs' --deselect tests/command/test_command.py::test_a_full_disk
	gcovr --gcov-ignore-parse-errors --exclude tests/ --exclude build build-coverage

lint: all .venv/ready
	@tools/install-packages $(LINT_PACKAGES)
	@clang-format-19 --dry-run --Werror $(C_FILES)
	run-clang-tidy-19 -p build -j $(JOBS) -quiet > build/tidy.log 2>&1 || { grep -A3 error: build/tidy.log; false; }
	$(VENV)/ruff format --check --quiet
	$(VENV)/ruff check --quiet
	$(VENV)/mypy

format: .venv/ready
	@tools/install-packages clang-format-19
	@clang-format-19 -i $(C_FILES)
	$(VENV)/ruff format --quiet

package: all .venv/ready
	@tools/install-packages $(PACKAGING_PACKAGES)
	cpack --config build/CPackConfig.cmake -B dist
	$(VENV)/python -B tools/build_wheel.py . build-manylinux dist
	@rm -r dist/_CPack_Packages && ls dist

# Where it exists, and unless BENCH selects, this races kernels that are drawn at random against other libraries.
SWEEP ?= ../shared/tools/sweep
bench: all
	@tools/install-packages $(BENCH_PACKAGES)
	$(PYTHON) -B bench/speed.py --chart build/speed.svg $(BENCH)
	$(if $(BENCH),,$(if $(wildcard $(SWEEP)),$(dir $(SWEEP))with-peers $(SWEEP)))

bench-regret: all
	$(PYTHON) bench/regret.py $(BENCH)

bench-growth: all .venv/ready
	@tools/install-packages $(BENCH_PACKAGES)
	$(VENV)/python bench/growth.py $(BENCH)

# These two need the races that lie beside the sweep.
bench-programs: all
	$(dir $(SWEEP))with-peers $(dir $(SWEEP))race-programs $(BENCH)

bench-models: all
	$(dir $(SWEEP))with-peers $(dir $(SWEEP))race-models $(BENCH) | $(PYTHON) -B bench/chart.py build/models.svg

bench-mlir: all .venv/ready
	@tools/install-packages $(BENCH_PACKAGES)
	PYTHONPATH=build/python $(VENV)/python bench/models.py

bench-python: all .venv/ready
	$(VENV)/pip install --quiet numba
	PYTHONPATH=build/python $(VENV)/python bench/python.py

bench-busy: all .venv/ready
	PYTHONPATH=build/python $(VENV)/python bench/busy.py

FUZZ_SECONDS ?= 1200
FUZZERS ?= $$(ls build-fuzz/fuzz)
fuzz:
	@tools/install-packages clang-19 libclang-rt-19-dev
	$(call build,build-fuzz,-DCMAKE_C_COMPILER=clang-19 -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG='-O1 -g1' \
	  -DSAIR_SANITIZE='address;undefined;fuzzer-no-link',--target fuzzers)
	for name in $(FUZZERS); do tools/fuzz $$name -max_total_time=$(FUZZ_SECONDS) || exit; done

SEEDS ?= 100000
generate:
	$(call build,build,,--target generator)
	build/tests/generator --count $(SEEDS) --jobs $(JOBS)

clean:
	rm -rf build build-* dist .cache .venv .venv-torch
