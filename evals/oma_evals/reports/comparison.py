"""The paired difference between two arms. Repeats of a case are one observation, not several."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import NormalDist, fmean, stdev

from msgspec import Struct

from oma_evals.running.results import AnswerResult

_T_AT_FEW_DEGREES = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706)


class Flip(Struct):
    layer: str
    id: str | int
    before: float
    after: float
    # A check passed in every repeat before and fails in every repeat now, or the reverse.
    consistent: bool


class Comparison(Struct):
    arm: str
    against: str
    cases: int
    difference: float | None
    interval: tuple[float, float] | None
    verdict: str
    improved: list[Flip]
    regressed: list[Flip]


def t_quantile(degrees: int) -> float:
    """Student's t at 97.5%. The Cornish-Fisher series is within 0.002 from six degrees on."""
    if degrees <= len(_T_AT_FEW_DEGREES):
        return _T_AT_FEW_DEGREES[degrees - 1]
    z = NormalDist().inv_cdf(0.975)
    series = [
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    ]
    return z + sum(term / degrees**power for power, term in enumerate(series, 1))


def interval_of(differences: list[float]) -> tuple[float, float] | None:
    """A 95% t interval. Where all cases agree it would have no width, so it is as wide as if one had tied."""
    if (count := len(differences)) < 2:
        return None
    mean = fmean(differences)
    floor = abs(mean) if any(differences) else 1
    margin = t_quantile(count - 1) * max(stdev(differences) / math.sqrt(count), floor / count)
    return max(-1, mean - margin), min(1, mean + margin)


def _verdict(interval: tuple[float, float] | None) -> str:
    if interval is None or interval[0] <= 0 <= interval[1]:
        return "inconclusive"
    return "better" if interval[0] > 0 else "worse"


def compare(results: Iterable[AnswerResult], arm: str, against: str, other_flips: list[Flip]) -> Comparison:
    """Only assertions that were graded in both arms count, so checks that need the pack cannot inflate it."""
    outcomes: dict[str | int, dict[int, dict[str, list[bool]]]] = defaultdict(lambda: defaultdict(dict))
    boundaries: dict[str | int, set[int]] = defaultdict(set)
    for result in results:
        for at, item in enumerate(result.assertion_results):
            if item.boundary:
                boundaries[result.eval_id].add(at)
            if item.passed is not None:
                outcomes[result.eval_id][at].setdefault(result.configuration, []).append(item.passed)
    differences, flips = [], []
    for case, by_assertion in outcomes.items():
        rates = {
            at: (fmean(both[against]), fmean(both[arm]))
            for at, both in by_assertion.items()
            if len(both) == 2
        }
        if rates:
            before, after = (round(fmean(column), 12) for column in zip(*rates.values(), strict=True))
            differences.append(after - before)
            if before != after:
                is_consistent = ((1, 0) if after < before else (0, 1)) in rates.values()
                flips.append(Flip("output", case, before, after, is_consistent))
            # No gain elsewhere in the case makes up for a broken boundary.
            if after >= before and any(rates.get(at) == (1, 0) for at in boundaries[case]):
                flips.append(Flip("boundaries", case, 1, 0, True))
    interval = interval_of(differences)
    flips += other_flips
    improved = [flip for flip in flips if flip.after > flip.before]
    regressed = [flip for flip in flips if flip.after < flip.before]
    difference = fmean(differences) if differences else None
    return Comparison(
        arm, against, len(differences), difference, interval, _verdict(interval), improved, regressed
    )
