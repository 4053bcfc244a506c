"""What compiled code says when it refuses its arguments."""

import pytest
from harness import ROOT, sair

PROGRAMS = ROOT / "tests" / "programs"
TOO_SMALL = "is too small: dimension {} has size {}, but the program needs {}"


@pytest.mark.parametrize("schedule", ["naive", "auto"])
@pytest.mark.parametrize(
    ("program", "arguments", "message"),
    [
        (
            "decisions/matmul_tuned",
            "A=random:8x8 B=random:7x8 C=zeros:8x8",
            "argument 'B' " + TOO_SMALL.format(0, 7, 8),
        ),
        (
            "decisions/matmul_tuned",
            "A=random:8x8 B=random:8x9 C=zeros:8x5",
            "argument 'C' " + TOO_SMALL.format(1, 5, 9),
        ),
        ("loops/affine_loads", "X=random:8 n=4 stride=2 shift=0", "index 8 is out of bounds for dimension 0 of '%X'"),
        ("loops/affine_loads", "X=random:9 n=4 stride=2 shift=3", "index -1 is out of bounds for dimension 0 of '%X'"),
        ("loops/longer_range", "m=3 n=6 Y=zeros:4", TOO_SMALL.format(0, 3, 4)),
        ("loops/extreme_ranges", f"lower={-(2**62)} upper={2**62}", "lie 2^63 or more apart"),
    ],
)
def test_a_fault_names_the_argument_and_both_sizes(program: str, arguments: str, message: str, schedule: str) -> None:
    done = sair("run", PROGRAMS / f"{program}.sair", "--schedule", schedule, *arguments.split(), status=1)
    assert message in done.stderr
