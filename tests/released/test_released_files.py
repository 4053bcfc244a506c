"""What users stored with the release of commit 9920251 still loads, and gives the results that it gave then.

write_files.py says how that release wrote the files. `sair check` compares within the tolerance of relaxed floats.
"""

import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import sair

HERE = Path(__file__).parent
WRITTEN = HERE / "written"
PROGRAMS = [(path, WRITTEN / path.stem) for path in sorted(HERE.glob("programs/*"))]
TEXTS = PROGRAMS + [
    (path, path.parent) for suffix in ("mlir", "sair") for path in sorted(WRITTEN.glob(f"*/*.{suffix}"))
]


@pytest.mark.parametrize(("path", "folder"), TEXTS, ids=[str(path.relative_to(HERE)) for path, _ in TEXTS])
def test_a_program_gives_the_results_of_the_archive(path: Path, folder: Path) -> None:
    done = sair("check", path, "--inputs", folder / "inputs.npz", "--expect", folder / "results.npz")
    assert done.stdout.count("agrees") == len(np.load(folder / "results.npz")) and not done.stderr


@pytest.mark.parametrize("folder", [folder for _, folder in PROGRAMS], ids=lambda folder: folder.name)
def test_pickled_kernels_give_the_results_of_the_archive(folder: Path) -> None:
    kernels, wanted = pickle.loads((folder / "kernels.pickle").read_bytes()), np.load(folder / "results.npz")
    assert kernels
    for kind, kernel in kernels.items():
        inputs = dict(np.load(folder / "inputs.npz"))
        # Python took the bits of `bf16` as `uint16` then. CHANGELOG.md has this change.
        outputs = kernel(**{k: x.view(ml_dtypes.bfloat16) if x.dtype == np.uint16 else x for k, x in inputs.items()})
        for got, want in zip(outputs if isinstance(outputs, tuple) else [outputs], wanted.values(), strict=True):
            if want.dtype.kind == "f":
                tolerance = {2: 5e-3, 4: 1e-4, 8: 1e-11}[want.itemsize]
                np.testing.assert_allclose(got, want, tolerance, tolerance * np.median(abs(want)), err_msg=kind)
            else:
                assert got.tobytes() == want.tobytes(), kind
