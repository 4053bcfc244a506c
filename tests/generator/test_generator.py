"""A quick run of the generator, and proof that it would notice a rule that the verifier lacked."""

import re

import pytest
from harness import BUILD, PRELOAD, execute, sair

GENERATOR = BUILD / "tests" / "generator"


def test_accepted_decisions_keep_the_results() -> None:
    count = 140 if PRELOAD else 400
    summary = execute(GENERATOR, "--count", count, "--jit-every", 40).stdout
    tally = re.fullmatch(r"(\d+) agree, \d+ refused, 0 wrong, 0 broken\n", summary)
    assert tally
    assert int(tally[1]) >= count / 2


@pytest.mark.parametrize(
    "rule",
    [
        "same-iteration",
        "reduction-finished",
        "update-in-place",
        "no-overwrite",
        "sequential-order",
        "update-once",
        "independent-iterations",
        "stage-order",
        "window-fits",
        "independent-strips",
        "skew-order",
        "private-updates",
    ],
)
def test_results_go_wrong_without_a_rule(rule: str) -> None:
    done = execute(GENERATOR, "--waive", rule, "--count", 5000, "--jit-every", 0, "--failures", 1, status=1)
    assert " is wrong: " in done.stdout
    assert "func.func" in done.stdout


def test_long_sums_go_wrong_in_the_written_order() -> None:
    done = execute(
        GENERATOR, "--formulas", "--keep-order", "--count", 2000, "--jit-every", 0, "--failures", 1, status=1
    )
    assert " is wrong: " in done.stdout
    assert "sum[" in done.stdout


def test_a_printed_sample_can_be_checked_by_hand() -> None:
    samples = (execute(GENERATOR, "--seed", seed, "--print").stdout for seed in range(1, 100))
    text = next(text for text in samples if "instances" not in text and "strided" not in text)
    arguments = re.findall(r"// check:(.*)", text)[0].split()
    assert "agrees" in sair("check", "-", *arguments, input=text).stdout


@pytest.mark.parametrize("seed", [71478, 71865], ids=["packs a temporary whose tile changed", "narrows a moment"])
def test_a_rare_sample_compiles_and_agrees(seed: int) -> None:
    assert execute(GENERATOR, "--seed", seed, "--count", 1).stdout.startswith("1 agree")
