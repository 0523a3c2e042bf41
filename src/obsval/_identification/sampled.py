"""Estimated moments: the nearest model of a class, a test of the class, and an interval for a value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from obsval._identification.certificates import clipped
from obsval._identification.evidence import Assumption, Evidence, Region
from obsval._identification.finding import Finding
from obsval._identification.free import free_member
from obsval._identification.linear import LinearQuestion
from obsval._identification.moments import EstimatedMoments
from obsval._identification.readings import LatentReadings, row_basis
from obsval._model import Floats

# This share of each variance is added to the estimate and to the model alike. It keeps the whitening
# finite, and forgives an outcome that was rounded.
_RIDGE = 1e-3
# The interval's 5% goes mostly to the shape of the moments, since a value depends little on their scale.
# The last 1% is for the floor that the known readings give: one end of a direct interval.
_SHAPE_RISK = 0.03
_SCALE_RISK = 0.01
_TEST_RISK = 0.001
_DIRECT_RISK = 0.02


@dataclass(frozen=True, eq=False)
class SampledEvidence:
    """The estimated covariance of (Θ, Y), of which `noise` is the known part that errors add."""

    loading: Floats
    realised: LatentReadings
    moments: EstimatedMoments
    noise: Floats

    def fit(self, assumption: Assumption) -> tuple[Evidence, Floats | None, bool]:
        """The evidence of the nearest model of the class; that model; and whether the data rule the class out."""
        signal = clipped(self.moments.estimate - self.noise)
        evidence = Evidence(self.loading, self.realised, signal, assumption, unit_variance=False)
        test = self._region(_TEST_RISK, _TEST_RISK)
        if not signal[0, 0] > 0 or self._admits_no_covariance(test):
            return evidence, None, True
        member: Floats | None = free_member(evidence.rows, signal)
        if not evidence.frees_variances:
            from obsval._identification.members import closest_member, find_member  # these load CVXPY

            member = closest_member(replace(evidence, region=test))
            if member is None or not _contains(test, evidence.rows @ member @ evidence.rows.T):
                _, is_empty = find_member(replace(evidence, region=test))
                if member is None or is_empty:
                    return evidence, None, is_empty
        assert member is not None
        return replace(evidence, moments=evidence.rows @ member @ evidence.rows.T), member, False

    def is_strained(self, evidence: Evidence) -> bool:
        """Whether the class misses the region that the interval rests on."""
        region = self._region(_SHAPE_RISK, _SCALE_RISK)
        if _contains(region, evidence.moments):
            return False
        if evidence.frees_variances:
            return self._admits_no_covariance(region)
        from obsval._identification.members import find_member

        return find_member(replace(evidence, region=region))[1]

    def interval(
        self, question: LinearQuestion, readings: LatentReadings, finding: Finding
    ) -> tuple[float, float]:
        """Covers the true value with probability 95% or more, if the class is right."""
        evidence = question.evidence
        if readings.lies_within(evidence.rows):
            low, high = self._direct(readings)
        elif evidence.frees_variances:
            low, high = self._direct(readings.within(evidence.rows))[0], 1.0
        else:
            region = _widened(self._region(_SHAPE_RISK, _SCALE_RISK), evidence.moments)
            loose = replace(question, evidence=replace(evidence, region=region))
            nothing = LatentReadings.none(evidence.size)
            low = max(-loose.gap(nothing, readings).bound, self._direct(readings.within(evidence.rows))[0])
            high = loose.gap(readings, nothing).bound
        return min(max(0.0, low), finding.low_bound), max(min(1.0, high), finding.high_bound)

    @cached_property
    def _ridge(self) -> Floats:
        return _RIDGE * np.diag(np.diag(self.moments.estimate))

    @cached_property
    def _whitening(self) -> Floats:
        return np.linalg.inv(np.linalg.cholesky(self.moments.estimate + self._ridge))

    @cached_property
    def _log_ratios(self) -> Floats:
        """The log eigenvalues of estimate/resample, which stand in for those of truth/estimate."""
        white = self._whitening
        ratios = np.linalg.eigvalsh(white @ (self.moments.resamples + self._ridge) @ white.T)
        return -np.log(ratios[:, ::-1]) * self.moments.inflation

    def _region(self, shape_risk: float, scale_risk: float) -> Region:
        logs = self._log_ratios
        spread = np.quantile(logs[:, -1] - logs[:, 0], 1 - shape_risk, method="higher")
        least, most = np.quantile(logs[:, 0], [scale_risk / 2, 1 - scale_risk / 2])
        return Region(
            self._whitening, self.noise + self._ridge, *np.exp([spread, min(least, 0), max(most, 0)])
        )

    def _admits_no_covariance(self, region: Region) -> bool:
        """Whether the readings vary less than their noise, or break an exact relation among the rows."""
        root = np.linalg.inv(region.whitening)
        estimate = root @ root.T
        if np.linalg.eigvalsh(region.spread * region.most * estimate - region.offset)[0] < 0:
            return True
        exact = null_space(row_basis(self.realised.joint(self.loading).T))
        return bool(
            np.any(np.linalg.eigvalsh(exact.T @ (region.offset - region.least * estimate) @ exact) < 0)
        )

    def _direct(self, readings: LatentReadings) -> tuple[float, float]:
        """A bootstrap interval for readings that are combinations of the observed ones."""
        if not readings:
            return 0.0, 0.0
        mix = readings.rows @ np.linalg.pinv(self.realised.joint(self.loading))
        moments = self.moments
        signals = clipped(np.concatenate([moments.estimate[None], moments.resamples]) - self.noise)
        cross = mix @ signals[:, :, :1]
        inverse = np.linalg.pinv(mix @ signals @ mix.T + np.diag(readings.noise), rcond=1e-12, hermitian=True)
        values = (cross.mT @ inverse @ cross)[:, 0, 0] / np.maximum(signals[:, 0, 0], 1e-300)
        # On Fisher's scale. R² is biased upward, so the interval reaches as far down as the resamples go up.
        centre, *scores = np.arctanh(np.sqrt(np.clip(values, 0, 1 - 1e-12)))
        ends = np.quantile(scores, [_DIRECT_RISK / 2, 1 - _DIRECT_RISK / 2])
        reach = np.abs(ends - centre).max() * moments.inflation
        return float(np.tanh(max(centre - reach, 0)) ** 2), float(np.tanh(centre + reach) ** 2)


def _extremes(region: Region, moments: Floats) -> tuple[float, float]:
    spectrum = np.linalg.eigvalsh(region.whitening @ (moments + region.offset) @ region.whitening.T)
    return float(spectrum[0]), float(spectrum[-1])


def _contains(region: Region, moments: Floats) -> bool:
    least, most = _extremes(region, moments)
    return max(region.least, most / region.spread) <= min(region.most, least)


def _widened(region: Region, moments: Floats) -> Region:
    """The region, grown until it holds these moments with room to spare: chance cannot leave it empty."""
    least, most = _extremes(region, moments)
    room = region.spread**0.25
    return replace(
        region,
        spread=max(region.spread, room * most / least),
        least=min(region.least, least / room),
        most=max(region.most, least),
    )
