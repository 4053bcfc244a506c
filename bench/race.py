"""Builds one workload and its peer into a program that checks and times both."""

import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from workloads import Workload

C_TYPES = {"f32": "float", "f64": "double", "f16": "_Float16", "bf16": "__bf16", "i8": "int8_t", "i32": "int32_t"}
CLANG = ["clang-19", "-O3", "-march=native", "-ffast-math", "-fveclib=libmvec", f"-I{Path(__file__).parent}"]
# GCC 12's runtime cannot round to bf16, which the harness does on processors without an instruction for it.
LIBRARIES = ["--rtlib=compiler-rt", "-lopenblas", "-lmvec", "-lm"]


@dataclass(frozen=True)
class Array:
    name: str
    element: str
    sizes: list[str]

    def count(self, first_dim: int = 0) -> str:
        return " * ".join(["1L", *self.sizes[first_dim:]])

    def descriptor(self) -> str:
        strides = [self.count(dim + 1) for dim in range(len(self.sizes))]
        return f"(int64_t[]){{(int64_t){self.name}, (int64_t){self.name}, 0, {', '.join(self.sizes + strides)}}}"


@dataclass(frozen=True)
class Seconds:
    compiling: float
    ours: float
    theirs: float


def arrays_of(workload: Workload) -> list[Array]:
    declarations = re.findall(r"(\w+): (\w+)\[([^]]*)]", workload.parameters)
    return [Array(name, C_TYPES[element], sizes.split(", ")) for name, element, sizes in declarations]


def driver_source(workload: Workload) -> str:
    """The peer learns its sizes only at run time, as ours does unless it is told."""
    arrays = arrays_of(workload)
    output = arrays[-1]
    parameters = [f"long {name}" for name in workload.sizes]
    parameters += [f"{a.element} {a.name}[restrict {']['.join(a.sizes)}]" for a in arrays]
    ours = f"_mlir_ciface_kernel({', '.join(f'{a.name}_view' for a in arrays)})"
    theirs = f"peer({', '.join([*workload.sizes, *(f'(void *){a.name}' for a in arrays[:-1]), '(void *)expected'])})"
    lines = [
        '#include "harness.h"',
        "#include <cblas.h>",
        f"void _mlir_ciface_kernel({', '.join('void *' for _ in arrays)});",
        f"__attribute__((noinline)) void peer({', '.join(parameters)}) {{ {workload.peer}\n}}",
        "int main(void) {",
        *(f"long {name} = *(volatile long *)&(long){{{size}}};" for name, size in workload.sizes.items()),
        *(f"RANDOM_ARRAY({a.element}, {a.name}, {a.count()}); void *{a.name}_view = {a.descriptor()};" for a in arrays),
        f"RANDOM_ARRAY({output.element}, expected, {output.count()});",
        f"{ours}; {theirs};",
        f"REQUIRE_AGREEMENT({output.name}, expected, {output.count()});",
        f"RACE({ours}, {theirs});",
        "}",
    ]
    return "\n".join(lines)


def typical_arguments(workload: Workload) -> list[str]:
    return [
        f"{array.name}=zeros:{'x'.join(str(workload.sizes.get(size, size)) for size in array.sizes)}"
        for array in arrays_of(workload)
    ]


def race(workload: Workload, compile_command: list[str], threads: int, folder: Path) -> Seconds:
    source, kernel, driver, program = (folder / name for name in ("kernel.ix", "kernel.o", "driver.c", "race"))
    source.write_text(f"def kernel({workload.parameters}) {{\n{workload.statements}\n}}\n")
    driver.write_text(driver_source(workload))
    start = time.perf_counter()
    subprocess.run(
        [*compile_command[:2], source, *compile_command[2:], f"--threads={threads}", "-o", kernel], check=True
    )
    compiling = time.perf_counter() - start
    openmp = ["-fopenmp"] if threads > 1 else []
    subprocess.run([*CLANG, *openmp, driver, kernel, "-o", program, *LIBRARIES], check=True)
    # Idle threads of either pool would spin on the cores that the other is timed on.
    settings = {"OPENBLAS_NUM_THREADS": str(threads), "OPENBLAS_THREAD_TIMEOUT": "4", "KMP_BLOCKTIME": "1"}
    result = subprocess.run([program], env=os.environ | settings, check=True, stdout=subprocess.PIPE, text=True)
    return Seconds(compiling, *map(float, result.stdout.split()))
