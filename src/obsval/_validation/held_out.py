"""A study of a dense pilot, whose protocols are replayed and scored on held-out units."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from obsval._errors import InputError
from obsval._model import Actions, Floats, Protocol
from obsval._model.paced import pace_of
from obsval._options.analysis import SpaceOptions
from obsval._protocol.fitted import Estimate, FittedProtocol
from obsval._protocol.published import EquationActions
from obsval._resampling.agreement import HeldOut
from obsval._resampling.parallel import one_thread
from obsval._resampling.scores import Scorer, Statistic, holm
from obsval._results.comparison import Baseline, Difference, ProtocolScore, Recommendation, TargetScores
from obsval._results.evidence import Alongside, OnPilot
from obsval._results.fieldwork import Allowance, ClosedPlace
from obsval._results.robustness import Resolution, Stability
from obsval._sources.model import Model
from obsval._sources.scattered import ScatteredModel
from obsval._validation.allowance import on_pilot
from obsval._validation.calibration import calibrated
from obsval._validation.candidates import Candidates, Valuation
from obsval._validation.cautions import cautions
from obsval._validation.closed_places import closed_places
from obsval._validation.cross_validation import CrossValidation, Replay
from obsval._validation.pacing import about_budgets, with_paced, with_pacing
from obsval._validation.plain_bias import plain_bias
from obsval._validation.prepared import PreparedPilot
from obsval._validation.ratio import ratio_estimates
from obsval._validation.reasons import why_fixed, why_searched
from obsval._validation.recommend import lowest_error, select
from obsval._validation.resolution import resolve_fixed, resolve_space, stability
from obsval._validation.starts import about_starts, error_range, is_long
from obsval._validation.study import Assessment, BaseStudy, Expectation, Findings, ranked_pairs
from obsval._validation.training_fit import TargetFit, losses

# A protocol gets no held-out score if the units have under this share of its readings.
_SELDOM = 0.45


class PilotStudy(PreparedPilot, BaseStudy):
    @property
    def has_baseline(self) -> bool:
        """Whether anything is known of a unit before it is read."""
        return bool(self.covariates or self.timeline.grid.channels.alongside)

    def assess(self, candidates: Candidates) -> "HeldOutAssessment":
        if (
            candidates.shifts
            and is_long(self.timeline)
            and self.options.splits is None
            and self.folds[-1].split
        ):
            return self._in_one_split.assess(candidates)
        candidates = with_paced(candidates, self.data).repeated(1 + len(self.folds))
        estimating = cache(TargetFit.estimate)
        with one_thread():
            if candidates.space is None:
                entries = candidates.valued(self.valuations())
            else:
                entries, choice, _ = select(self.fits, candidates, estimating)
        also = [entry.protocol.actions for entry in entries[len(candidates.fixed) :]]
        if self.has_baseline:
            also.append(())
        folds = CrossValidation.run(self.data, self.folds, candidates, also, self.options.jobs)
        choices = [outcome.choice for outcome in folds.outcomes]
        leader = None
        if candidates.space is None:
            choice, leader, choices = self._choose_fixed(candidates, folds)
        with one_thread():
            estimates = [estimating(fit, entries[choice].protocol.actions)[0] for fit in self.fits]
        return HeldOutAssessment(self, candidates, entries, choice, folds, choices, estimates, leader)

    @cached_property
    def _in_one_split(self) -> Self:
        """Several starts average out the luck of the folds as further splits would, and on a long grid both cost much."""
        study = copy(self)
        vars(study).pop("without_alongside", None)
        study.folds = [fold for fold in self.folds if not fold.split]
        study.scorers = [replace(scorer, splits=1) for scorer in self.scorers]
        return study

    def _choose_fixed(self, candidates: Candidates, folds: CrossValidation) -> tuple[int, int, list[int]]:
        """The choice and the leader on all units, and each fold's choice on the errors of the other folds' units."""
        units = self.data.units

        def mean_losses(protocol: Protocol) -> Floats:
            replays = (folds.fixed(at, *candidates.starts(protocol)) for at in range(len(self.targets)))
            each = (
                losses(data, units, replay.estimates, replay.plain, False).mean(axis=0)
                for data, replay in zip(self.data.targets, replays, strict=True)
            )
            return np.mean(list(each), axis=0)

        table = np.array([mean_losses(protocol) for protocol in candidates.fixed])
        choices = [
            lowest_error(candidates.fixed, table[:, fold.training], units.take(fold.training))[0]
            for fold in self.folds
        ]
        return *lowest_error(candidates.fixed, table, units), choices

    @cached_property
    def without_alongside(self) -> PreparedPilot:
        """The first target on the same units and folds, had nothing been recorded alongside."""
        pilot = self.pilot.without_alongside()
        bare = PreparedPilot(pilot, [self.targets[0].on(pilot.timeline.grid)], self.options)
        bare.folds = [replace(fold, fits=None) for fold in self.folds]
        return bare if self.folds[0].fits is None else bare.kept()

    @cached_property
    def scattered(self) -> ScatteredModel:
        return ScatteredModel.fit(self.pilot, self.targets, self.options.seed, self.options.jobs)


class _Scored(NamedTuple):
    replay: Replay
    scores: HeldOut
    why_lower: str = ""  # where these scores are quoted in place of those in the table


@dataclass(frozen=True, eq=False)
class HeldOutAssessment(Assessment):
    study: PilotStudy
    folds: CrossValidation
    choices: list[int]  # each fold's own recommendation
    estimates: list[Estimate]  # of the choice for each target, fitted to all units
    leader: int | None  # among fixed protocols, the one with the least held-out error
    of_any_size: Replay | None = (
        None  # for the first target, where each fold chose the number of readings too
    )

    def _starts(self, entry: int, fold: int) -> Sequence[Actions]:
        fixed = self.candidates.fixed
        if entry < len(fixed):
            return self.candidates.starts(fixed[entry])
        return [self.folds.outcomes[fold].searched[entry - len(fixed)]]

    def replay(self, target: int, entry: int) -> Replay:
        """For a searched entry, each fold has the times that its own search found."""
        return self.folds.pooled(target, lambda fold: self._starts(entry, fold))

    def advised(self, target: int) -> Replay:
        """Each fold follows its own recommendation."""
        return self.folds.pooled(target, lambda fold: self._starts(self.choices[fold], fold))

    def as_fixed(self, target: int) -> Replay:
        """Each fold has the very times that are recommended."""
        return self.folds.fixed(target, *self.candidates.starts(self.entries[self.choice].protocol))

    def _scored(self, target: int, replay: Replay, why_lower: str = "") -> _Scored:
        scorer = self.study.scorers[target]
        scores = scorer.held_out(replay.estimates, scorer.calls(replay.estimates, replay.plain))
        return _Scored(replay, scores, why_lower)

    @cached_property
    def is_scored(self) -> list[bool]:
        """For each entry, whether the units have enough of its readings."""
        data = self.study.data.targets[0]
        starts = (self.candidates.starts(entry.protocol) for entry in self.entries)
        return [1 - float(np.mean([data.missed(one) for one in some])) >= _SELDOM for some in starts]

    @cached_property
    def _recommended(self) -> list[list[_Scored]]:
        """For each target, the scores that the advice must not overstate: its table's, its very times' and its own."""
        return [
            [
                self._scored(target, self.replay(target, self.choice)),
                self._scored(
                    target, self.as_fixed(target), "these very times score lower than the act of searching"
                ),
                self._scored(target, self.advised(target), "parts of the pilot would have chosen otherwise"),
            ]
            if self.is_scored[self.choice] and not data.is_certain
            else []
            for target, data in enumerate(self.study.data.targets)
        ]

    def _with_evidence(self, number: int, rows: list[ProtocolScore]) -> TargetScores:
        data = self.study.data.targets[number]
        expected = min(self._recommended[number], key=lambda one: one.scores.r2, default=None)
        return TargetScores(
            target=data.target.name,
            target_mean=float(data.truths.mean()),
            protocols=tuple(self._row(number, entry, row) for entry, row in enumerate(rows)),
            words=data.target.words,
            is_share=data.is_share,
            is_relative=data.is_relative,
            plain_bias=plain_bias(data, self.as_fixed(number).plain, self.study.data.units),
            expected=expected and expected.scores,
            why_lower=expected.why_lower if expected else "",
            is_certain=data.is_certain,
            differences=self._differences_for(number),
            relatively_beaten=self._relatively_beaten(number),
            baseline=self._baseline(number, expected) if self.study.has_baseline and expected else None,
        )

    def _row(self, target: int, entry: int, row: ProtocolScore) -> ProtocolScore:
        data = self.study.data.targets[target]
        row = with_pacing(row, self.study.data, target, self.study.timeline, self.study.pilot.units)
        if not self.is_scored[entry]:
            return replace(row, model_interval=self._model_interval(target, entry, row))
        scorer = self.study.scorers[target]
        replay = self.replay(target, entry)
        if data.target.is_detectable:
            row = replace(row, detection=scorer.rate(replay.plain > 0, data.truths > 0))
        if data.is_certain:
            return row
        scores = self._scored(target, replay).scores
        row = replace(row, held_out=scores, decision=scores.decision, ratio=self._ratio(target, entry))
        shares = self.study.data.units.shares
        row = replace(row, rmse_by_start=error_range(replay.estimates, data.truths, shares, row.starts))
        # The plain estimate at an equation's times is shown with its refit.
        if np.isnan(replay.plain).mean() >= 0.5 or isinstance(row.actions, EquationActions):
            return row
        # A unit with no reading at all can only be taken for a usual one.
        filled = np.where(np.isnan(replay.plain), shares @ data.truths, replay.plain)
        return replace(row, plain=scorer.held_out(filled, np.nan_to_num(replay.plain, nan=-np.inf)))

    def _ratio(self, target: int, entry: int) -> HeldOut | None:
        ratios = ratio_estimates(self.study.data, target, self.folds, lambda fold: self._starts(entry, fold))
        return None if ratios is None else self.study.scorers[target].held_out(ratios)

    def _model_interval(self, number: int, entry: int, row: ProtocolScore) -> tuple[float, float]:
        target = self.study.targets[number]
        grid = self.study.timeline.grid
        starts = self.candidates.starts(self.entries[entry].protocol)

        def value(model: Model) -> float:
            return Valuation(target.name, model.objective(target, is_rough=True), grid).value(*starts)

        with suppress(InputError):
            return self.study.scattered.interval(target, row.model_value, value, grid.rows(row.actions))
        return 0.0, 1.0  # with too little to fit that model to, nothing is known

    def _baseline(self, target: int, expected: _Scored) -> Baseline:
        study = self.study
        unread = self.folds.fixed(target, ()).estimates
        gain = study.scorers[target].difference(expected.replay.estimates, unread)
        known = (*(one.name for one in study.covariates), *study.timeline.grid.channels.alongside)
        scores = study.scorers[target].held_out(unread)
        low, high = _gain_interval(gain, scores.r2)
        # One wild unit blurs a difference in R², even where the two scores are far apart.
        is_clear = low > 0 or expected.scores.low > scores.high
        if study.data.targets[target].is_relative:
            relative = study.scorers[target].relative_difference(expected.replay.estimates, unread)
            is_clear = is_clear or relative.value > relative.margin
        return Baseline(known, scores, gain.value, low, high, is_clear)

    def _calibrating(self, target: int) -> _Scored:
        """The worse of the recommended protocol's own two scores."""
        return min(self._recommended[target][:2], key=lambda one: one.scores.r2)

    @property
    def _differences(self) -> tuple[Difference, ...]:
        return self.targets[0].differences

    def _differences_for(self, target: int) -> tuple[Difference, ...]:
        is_certain = self.study.data.targets[target].is_certain
        replays = {
            self.entries[at].protocol.name: self.replay(target, at)
            for at in np.flatnonzero(self.is_scored).tolist()
        }
        compared = {
            name: np.nan_to_num(one.plain) if is_certain else one.estimates for name, one in replays.items()
        }
        return _differences(self.study.scorers[target], compared)

    @property
    def _leads(self) -> list[Difference]:
        """By which other protocols are ahead of the recommended one."""
        name = self.entries[self.choice].protocol.name
        return [one for one in self._differences if one.b == name and len(self.targets) == 1]

    def findings(self) -> Findings:
        study = self.study
        return Findings(
            units=len(study.pilot.units),
            subjects=len(set(study.pilot.subjects)),
            differences=self._differences,
            recommendation=self._recommendation(),
            alongside=self._alongside(),
            basis=OnPilot(
                overview=study.overview,
                truths=study.data.targets[0].truths,
                folds=study.fold_numbers,
                by_date=study.independence.by_date,
                is_crossed=study.independence.is_crossed,
                pilot_noise=study.pilot_noise,
                noise=study.noise,
                fitted=self.fitted,
            ),
        )

    def _recommendation(self) -> Recommendation:
        chosen = self.entries[self.choice].protocol
        protocols = [entry.protocol for entry in self.entries]
        beaten = {one.b for one in self._differences if one.a == chosen.name and one.distinguishable}
        rivals = {one.name for one in protocols if set(one.actions) != set(chosen.actions)}
        if self.leader is None:
            reason = why_searched(protocols, self.choice, self._leads, self.study.data.units.has_few_dates)
        else:
            reason = why_fixed(protocols, self.choice, self.leader, self.targets)
        following = (
            self._scored(0, self.of_any_size or self.advised(0)).scores if self._recommended[0] else None
        )
        return Recommendation(reason, rivals <= beaten, following)

    def _relatively_beaten(self, target: int) -> tuple[str, ...]:
        if not (self.study.data.targets[target].is_relative and self.is_scored[self.choice]):
            return ()
        scorer = self.study.scorers[target]
        own = self.replay(target, self.choice).estimates
        others = [at for at in np.flatnonzero(self.is_scored).tolist() if at != self.choice]
        gaps = [scorer.relative_difference(own, self.replay(target, at).estimates) for at in others]
        are_real = holm([gap.p_value for gap in gaps])
        return tuple(
            self.entries[at].protocol.name
            for at, gap, is_real in zip(others, gaps, are_real, strict=True)
            if is_real and gap.value > 1e-9
        )

    def _alongside(self) -> Alongside | None:
        """For the first target: the recommended times as fixed ones, with the signals alongside and without."""
        signals = self.study.timeline.grid.channels.alongside
        protocol = self.entries[self.choice].protocol
        needs_them = pace_of(protocol.actions) is not None or self.study.targets[0].uses_alongside
        if not signals or not self._recommended[0] or needs_them:
            return None
        bare = self.study.without_alongside
        alone = Candidates((protocol,), shifts=self.candidates.shifts)
        folds = CrossValidation.run(bare.data, bare.folds, alone, (), bare.options.jobs)
        without = self._scored(0, folds.fixed(0, *alone.starts(protocol)))
        return Alongside(signals, self._scored(0, self.as_fixed(0)).scores, without.scores)

    @cached_property
    def fitted(self) -> FittedProtocol:
        study = self.study
        estimates = (
            calibrated(
                study,
                target,
                estimate,
                self._calibrating(target).replay if scores.expected else self.replay(target, self.choice),
                scores.expected,
            )
            for target, (estimate, scores) in enumerate(zip(self.estimates, self.targets, strict=True))
        )
        setup = replace(study.pilot.setup, timeline=study.timeline)
        protocol = replace(self.entries[self.choice].protocol, actions=self.estimates[0].observation.actions)
        return FittedProtocol(protocol, setup, study.covariates, tuple(estimates))

    def notes(self, notes: Sequence[str]) -> list[str]:
        study = self.study
        replays = [self.replay(target, self.choice) for target in range(len(self.targets))]
        return [
            *(note for target in study.targets for note in study.pilot.notes_for(target)),
            *notes,
            *self.search_notes(),
            *study.independence.notes,
            *cautions(study, self.targets, self.choice, self._leads, replays, self.fitted),
            *self._about_starts(),
            *about_budgets(self.targets[0].protocols),
        ]

    def _about_starts(self) -> Iterable[str]:
        """A design's search already says what other times are worth."""
        if self.candidates.space is not None:
            return ()
        study = self.study
        with one_thread():
            return list(
                about_starts(self.candidates.fixed, self.targets[0].protocols, study.fits[0], study.timeline)
            )

    def allowance_finder(self) -> Callable[[FittedProtocol, SpaceOptions], Allowance]:
        data = self.study.data
        return partial(on_pilot, data.targets, data.units, self.study.options.seed)

    @one_thread()
    def closed_places(self) -> tuple[ClosedPlace, ...]:
        data = self.study.data
        actions = self.entries[self.choice].protocol.actions
        return tuple(
            closed_places(
                data.targets[0], data.targets[0].learned(actions, data.units), data.units, self.study.folds
            )
        )

    def expectations(self) -> list[Expectation]:
        found = []
        for target, data in enumerate(self.study.data.targets):
            scored = self._recommended[target] or [self._scored(target, self.advised(target))]
            for scores in sorted((one.scores for one in scored), key=lambda one: one.r2):
                found.append(
                    Expectation(
                        scores.r2, scores.low, scores.rmse, scores.relative_rmse, data.is_share, scores
                    )
                )
        return found

    def with_size_chosen(self, among: Sequence[Self], least_r2: float) -> Self:
        advised = [one.advised(0) for one in among]
        chosen = np.array(advised[-1])
        for number, fold in enumerate(self.folds.folds):
            is_enough = [one.folds.outcomes[number].expected_r2 >= least_r2 for one in among]
            own = np.array(advised[is_enough.index(True) if any(is_enough) else -1])
            chosen[:, fold.split, fold.held_out] = own[:, fold.split, fold.held_out]
        return replace(self, of_any_size=Replay(*chosen))

    def robustness(self) -> tuple[Resolution | None, tuple[Stability, ...]]:
        study = self.study
        if self.candidates.space is None:
            return resolve_fixed(study, self.candidates) if study.options.resamples else None, ()
        resolution = None
        others = [outcome.searched[-1] for outcome in self.folds.outcomes]
        if study.options.resamples:
            resolution, others = resolve_space(study, self.candidates)
        return resolution, stability(self.entries[-1].protocol, others, study.timeline)


def _gain_interval(gain: Statistic, before: float) -> tuple[float, float]:
    """Of a gain over the R² `before`, which cannot take it past 1."""
    low, high = gain.interval
    return low, min(high, max(1 - before, gain.value))


def _differences(scorer: Scorer, estimates: dict[str, Floats]) -> tuple[Difference, ...]:
    """Every pair, the better first."""
    names = list(estimates)
    r2 = {name: scorer.r2(rows)[0] for name, rows in estimates.items()}
    pairs = [(names[a], names[b]) for a, b in ranked_pairs(list(r2.values()))]
    gaps = [scorer.difference(estimates[a], estimates[b]) for a, b in pairs]
    return tuple(
        Difference(a, b, gap.value, *_gain_interval(gap, r2[b]), is_real and abs(gap.value) > 1e-9)
        for (a, b), gap, is_real in zip(pairs, gaps, holm([gap.p_value for gap in gaps]), strict=True)
    )
