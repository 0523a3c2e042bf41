"""The experiments that need no data, against the published figures."""

from itertools import combinations, product

import numpy as np
import pytest

import obsval
from obsval._paper import calibration, design, identification
from obsval._paper.settings import RunSettings

QUICK = RunSettings(None, quick=True)


def disagreeing(experiment):
    return {row.figure for row in experiment.rows if not row.agrees}


@pytest.fixture(scope="module")
def designed():
    return design.run(QUICK)


def test_identification_agrees():
    experiment = identification.run(QUICK)
    assert len(experiment.rows) == 13
    assert not disagreeing(experiment)


def test_design_agrees_but_for_ties(designed):
    assert len(designed.rows) == 31
    assert disagreeing(designed) <= {
        "mutual information, mean efficiency",
        "mutual information, median efficiency",
        "kernel quadrature, minimum efficiency",
        "kernel quadrature, mean efficiency",
        "share of sets evaluated, highest",
    }


def efficiencies_of_every_tie_break(setting, method):
    """Forward selection in plain NumPy, following each branch where candidates tie."""
    model, actions, _ = design.pose(setting)
    grid, correlation = model.timeline.grid, model.correlation
    rows, noise = grid.rows(actions), np.array([action.noise for action in actions])
    costs = np.array([action.cost for action in actions])

    def score(chosen):
        read, errors = rows[list(chosen)], noise[list(chosen)]
        covariance, cross = read @ correlation @ read.T, read @ correlation @ grid.weights
        if method == "mutual information":
            return np.linalg.slogdet(covariance + np.diag(errors))[1] - np.log(errors).sum()
        return cross @ np.linalg.solve(covariance, cross)

    def ends(chosen):
        open_ = [at for at in range(len(actions)) if at not in chosen and costs[[*chosen, at]].sum() <= 4]
        gains = {at: (score((*chosen, at)) - score(chosen)) / costs[at] for at in open_}
        tied = [at for at in open_ if gains[at] > max(gains.values()) - 1e-12]
        return set().union(*(ends((*chosen, at)) for at in tied)) if tied else {tuple(sorted(chosen))}

    sets = (some for size in range(1, 5) for some in combinations(range(len(actions)), size))
    feasible = [some for some in sets if costs[list(some)].sum() <= 4]
    family = [[actions[at] for at in some] for some in feasible]
    values = np.array([model.values(target, family) for target in design.TARGETS])
    return [values[:, feasible.index(end)] / values.max(axis=1) for end in ends(())]


@pytest.mark.parametrize("method", ["mutual information", "kernel quadrature"])
def test_the_published_comparators_and_ours_differ_by_a_tie_break_alone(designed, method):
    branches = [efficiencies_of_every_tie_break(setting, method) for setting in design.SETTINGS]
    cases = np.array(list(product(*branches))).reshape(-1, 25)
    summaries = np.column_stack([cases.min(axis=1), cases.mean(axis=1), np.median(cases, axis=1)])
    rows = [row for row in designed.rows if row.figure.startswith(method)]
    assert np.abs(summaries - [row.published for row in rows]).max(axis=1).min() <= 0.0005
    assert np.abs(summaries - [row.ours for row in rows]).max(axis=1).min() <= 1e-9


def test_calibration_agrees():
    experiment = calibration.run(QUICK)
    assert len(experiment.rows) == 19
    assert not disagreeing(experiment)
    assert calibration.nested_simulation().nested == (2, 5, 75, 568)


def test_a_replication_is_what_its_definition_says():
    family = list(combinations([2, 9, "11..15", 18], 2))
    simulation = calibration.Simulation("ou:tau=3", 16, ("above:0",), family, noise=0.5, nested=(2, None))
    truth = simulation.values(simulation.model)
    outcome = simulation.replicate(truth, np.random.default_rng(3))[:, 0, :, 0]
    pilot = simulation.model.simulate(25, seed=np.random.default_rng(3))
    fitted = obsval.Model.from_correlation(np.corrcoef(pilot.T), horizon=20)
    estimates = np.array([fitted.value("above:0", protocol, noise=0.5) for protocol in family])
    errors, best = np.abs(estimates - truth[0]), truth.max()
    # The eigenvalue floor is all that separates the plug-in from the sample's correlation.
    assert outcome[0] == pytest.approx([errors[:2].max(), errors.max()], abs=0.003)
    assert outcome[1] == pytest.approx([best - truth[0, estimates[:count].argmax()] for count in (2, None)])
