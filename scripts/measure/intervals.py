"""Means with 95% confidence intervals, by Student's t."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

# The 97.5th percentile of t, by degrees of freedom. Between entries the wider one is used.
T_QUANTILES = {
    **dict(enumerate([12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228], 1)),
    **{12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.000},
}


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # with a single sample the interval has no ends
    high: float
    samples: int


def mean_estimate(samples: Sequence[float]) -> Estimate:
    count = len(samples)
    mean = fmean(samples)
    if count == 1:
        return Estimate(mean, -math.inf, math.inf, count)
    t = T_QUANTILES[max(freedom for freedom in T_QUANTILES if freedom < count)]
    margin = t * stdev(samples) / math.sqrt(count)
    return Estimate(mean, mean - margin, mean + margin, count)


def ratio_estimate(ratios: Sequence[float]) -> Estimate:
    """The geometric mean, so that twice as fast cancels twice as slow."""
    logs = mean_estimate([math.log(ratio) for ratio in ratios])
    return Estimate(math.exp(logs.value), math.exp(logs.low), math.exp(logs.high), logs.samples)
