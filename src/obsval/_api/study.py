"""`compare` and `design`, on a source or on a study that was prepared for many questions."""

from collections.abc import Iterable
from inspect import signature

import numpy as np

from obsval._api.questions import Wanted, compare_in, design_in, requirement_of
from obsval._model import Floats
from obsval._options.analysis import ScoreOptions
from obsval._options.declare import takes
from obsval._options.requests import (
    CompareQuestion,
    CompareRequest,
    DesignQuestion,
    DesignRequest,
    PrepareRequest,
)
from obsval._options.values import ProtocolLike
from obsval._resampling.parallel import one_thread
from obsval._results.comparison import Comparison, Design
from obsval._sources.protocols import open_protocol
from obsval._validation.opening import open_study
from obsval._validation.study import BaseStudy


@takes(CompareRequest)
def compare(asked: CompareRequest) -> Comparison:
    """Value protocols on a pilot or a model, and say which differences are real."""
    wanted = Wanted.of(asked)
    return compare_in(_opened(asked), wanted)


@takes(DesignRequest)
def design(asked: DesignRequest) -> Design:
    """Search for the best protocol, score the search on held-out units, and recommend what to use.

    Give one of `readings`, `budget`, `reach` and `reach_error`. With several targets, one protocol serves them all.
    """
    goal = requirement_of(asked)
    return design_in(_opened(asked), asked, goal)


@takes(PrepareRequest)
def prepare(asked: PrepareRequest) -> "Study":
    """Read a source and fit its folds once, so that each further question is quick."""
    return Study(_opened(asked).kept())


def _opened(asked: PrepareRequest | CompareRequest | DesignRequest) -> BaseStudy:
    return open_study(asked.source, asked.target, asked, asked.only(ScoreOptions))


class Study:
    """A source with its targets and its fitted folds. Make one with `obsval.prepare`.

    `compare` and `design` take the options of those functions that `prepare` does not, and give the same results.

    Attributes
    ----------
    times
        The times of the grid.
    """

    def __init__(self, prepared: BaseStudy) -> None:
        self._prepared = prepared
        self.timeline = prepared.timeline
        self._valuation = prepared.valuations()[0]
        fixed = signature(PrepareRequest).parameters
        self.compare = takes(CompareQuestion, fixed)(self._compare)
        self.design = takes(DesignQuestion, fixed)(self._design)

    def __reduce__(self) -> tuple[type["Study"], tuple[BaseStudy]]:
        return Study, (self._prepared,)

    def __repr__(self) -> str:
        return (
            f"Study({', '.join(target.name for target in self._prepared.targets)}; {len(self.times)} times)"
        )

    def _compare(self, asked: CompareQuestion) -> Comparison:
        """Value protocols, and say which differences are real."""
        return compare_in(self._prepared, Wanted.of(asked))

    def _design(self, asked: DesignQuestion) -> Design:
        """Search for the best protocol, score the search on held-out units, and recommend what to use."""
        return design_in(self._prepared, asked, requirement_of(asked))

    @property
    def times(self) -> Floats:
        return self.timeline.grid.times

    @one_thread()
    def values(self, protocols: Iterable[ProtocolLike]) -> Floats:
        """Each protocol's model value for the first target. It takes no folds, and may flatter a protocol."""
        study = self._prepared
        opened = (open_protocol(protocol, study.timeline, study.noise)[0] for protocol in protocols)
        return np.array([self._valuation.value(protocol.actions) for protocol in opened])

    def errors(self, protocols: Iterable[ProtocolLike]) -> Floats:
        """The same as root mean square errors, in the target's units."""
        return np.sqrt(self._valuation.objective.variance * (1 - self.values(protocols)))
