"""The tuned paths against scoring everything, on seeded random problems."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from search_cases import (
    PAPER_TARGETS,
    every_protocol,
    is_feasible,
    paper_settings,
    plain_forward,
    plain_value,
    random_objective,
    random_space,
    space_from,
    timeline_of,
)

import obsval
from obsval._model import steps
from obsval._search import expansion, run, screening
from obsval._search.bounds import SetBounds
from obsval._search.criteria import Criterion
from obsval._search.joint import Goal, Joint
from obsval._search.many import make_criterion, values
from obsval._search.run import search


@pytest.mark.parametrize("seed", range(60))
def test_exact_search_equals_enumeration_and_every_result_is_feasible(seed):
    random = np.random.default_rng(seed)
    objective, space = random_objective(random, 10), random_space(random, 10)
    protocols = every_protocol(space)
    table = values(objective, space, protocols)
    for at in random.permutation(len(protocols))[:3]:
        assert table[at] == pytest.approx(plain_value(objective, space, protocols[at]), abs=1e-7)

    exact = search(objective, space, method="exact", max_swaps=0)
    assert exact.value == pytest.approx(table.max(), abs=1e-9)
    assert exact.proven_optimal and exact.upper_bound == exact.value
    criterion = random.choice(["mutual-information", "posterior-variance", "linear", "quadrature"])
    for options in ({"method": "forward"}, {"max_swaps": 2}, {"criterion": criterion}):
        found = search(objective, space, **options)
        assert found.value == pytest.approx(table[protocols.index(found.chosen)], abs=1e-9)
        assert not found.proven_optimal


@pytest.mark.parametrize("seed", range(40))
def test_set_bounds_are_never_too_low(seed):
    random = np.random.default_rng(seed)
    objective = random_objective(random, 12)
    space = space_from(timeline_of(12), noise=random.choice([0, 0.05, 1]), readings=3)[0]
    sets, criterion = np.array(every_protocol(space)), make_criterion(objective, space)
    table, bounds = values(objective, space, sets), SetBounds(criterion.moments)
    assert (bounds.rough(sets) >= table).all()
    assert (bounds.fine(sets) >= table).all()
    assert bounds.relaxed(space.rules, criterion.score(range(12))) >= table.max()


@pytest.mark.parametrize("seed", range(40))
def test_brackets_hold_every_gain(seed, monkeypatch):
    monkeypatch.setattr(expansion, "WHOLE", 0)
    random = np.random.default_rng(seed)
    objective = random_objective(random, 30, linear=False)
    space = space_from(timeline_of(30), noise=random.choice([0, 1e-6, 0.3]), readings=5, width=[0, 3])[0]
    criterion, everyone = make_criterion(objective, space), np.arange(len(space.actions))
    posterior = criterion.moments.given(random.permutation(everyone)[: seed % 5].tolist())
    gains = criterion.gains(posterior, everyone)
    state = expansion.Expansion(objective.target, np.vstack([objective.known_factor.T, posterior.factor]))
    for terms, columns in ((5, 30), (2, 4), (20, 12)):
        low, high = state.brackets(posterior, everyone, terms, columns) / objective.variance
        assert (low <= gains + 1e-9).all()
        assert (gains <= high + 1e-9).all()


@pytest.mark.parametrize("seed", range(24))
def test_forward_selection_equals_scoring_every_candidate(seed):
    random = np.random.default_rng(seed)
    objective, space = random_objective(random, 10), random_space(random, 10)
    plain = plain_value(objective, space, plain_forward(objective, space))
    assert search(objective, space, method="forward").value == pytest.approx(plain, abs=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_screening_changes_no_result(seed, monkeypatch):
    random, size = np.random.default_rng(seed), 56 if seed % 2 else 30
    objective = random_objective(random, size, linear=False)
    space = space_from(timeline_of(size), noise=random.choice([0, 0.3]), readings=4)[0]
    tuned = search(objective, space)
    monkeypatch.setattr(screening.Screened, "contenders", Criterion.contenders)
    assert tuned.value == pytest.approx(search(objective, space).value, abs=1e-9)


@pytest.mark.parametrize(("target", "noise"), [("above:0", 0.4), ("above:1", 0)])
def test_screening_a_fine_grid_changes_no_pick(target, noise, monkeypatch):
    model = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=420)
    space = space_from(model.timeline, noise=noise, readings=3, candidates="even:70")[0]
    tuned = search(model.objective(target), space, method="forward")
    monkeypatch.setattr(screening.Screened, "contenders", Criterion.contenders)
    plain = search(model.objective(target), space, method="forward")
    # The two add the same terms in another order, so the value's last bit may differ.
    assert tuned == replace(plain, value=pytest.approx(plain.value, rel=1e-14))


@pytest.mark.parametrize("seed", range(20))
def test_no_single_swap_improves_the_default(seed):
    random = np.random.default_rng(seed)
    objective = random_objective(random, 24)
    space = space_from(timeline_of(24), noise=random.choice([0, 0.3]), readings=5, min_gap=seed % 3)[0]
    found = search(objective, space)
    swaps = [(*rest, new) for rest in itertools.combinations(found.chosen, 4) for new in range(24)]
    assert (
        values(objective, space, [one for one in swaps if is_feasible(space, one)]).max()
        <= found.value + 1e-9
    )
    assert found == search(objective, pickle.loads(pickle.dumps(space)))


def test_the_papers_design_cases(monkeypatch):
    monkeypatch.setattr(run, "_FEW_SETS", 0)  # the swaps must get there without exact search
    searches = {
        "default": {},
        "forward": {"method": "forward"},
        "paper": {"max_swaps": 3},
        "variance": {"method": "forward", "criterion": "posterior-variance"},
        "linear": {"method": "forward", "criterion": "linear"},
        "information": {"method": "forward", "criterion": "mutual-information"},
    }
    efficiencies = {name: [] for name in searches}
    for _, model, space in paper_settings():
        protocols = space.sample(1000, np.random.default_rng(0))
        assert len(protocols) == (802 if space.budget else 495)
        for objective in map(model.objective, PAPER_TARGETS):
            best = values(objective, space, protocols).max()
            for name, options in searches.items():
                efficiencies[name].append(search(objective, space, **options).value / best)
    lowest = {name: min(found) for name, found in efficiencies.items()}
    assert lowest["default"] == pytest.approx(1, abs=1e-9)
    published = {"forward": 0.912, "paper": 0.987, "variance": 0.802, "linear": 0.767, "information": 0.601}
    assert {name: lowest[name] for name in published} == pytest.approx(published, abs=5e-4)


def test_a_time_limit_gives_a_feasible_protocol_and_a_true_bound():
    model = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=40)
    objective, space = model.objective("above:0"), space_from(model.timeline, noise=0.4, readings=4)[0]
    stopped, best = (search(objective, space, method="exact", time_limit=limit) for limit in (1e-9, None))
    assert not stopped.proven_optimal and is_feasible(space, stopped.chosen)
    assert stopped.value <= best.value < stopped.upper_bound < values(objective, space, [range(40)])[0]


def test_pruned_branches_hold_no_better_protocol():
    weights = np.exp(-np.arange(22) / 4)
    model = obsval.Model.from_kernel("periodic:tau=5,period=3", horizon=10, grid=22, weights=weights)
    objective, space = model.objective("mean"), space_from(model.timeline, noise=0.1, readings=7)[0]
    table = make_criterion(objective, space).scores(np.array(list(itertools.combinations(range(22), 7))))
    assert search(objective, space, method="exact", max_swaps=0).value == pytest.approx(table.max(), abs=1e-9)


def test_a_hopeless_exact_search_is_refused():
    model = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=128)
    with pytest.raises(obsval.InputError, match="time_limit="):
        search(model.objective("mean"), model_space(model, 16), method="exact")


def test_more_readings_than_the_rank():
    model = obsval.Model.from_correlation(np.kron(np.eye(3), np.ones((10, 10))))
    for target in ("mean", "above:0.3"):
        assert search(model.objective(target), model_space(model, 6)).value == pytest.approx(1, abs=1e-7)


def test_a_target_that_no_time_carries_has_value_0():
    model = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=40)
    objective = replace(model.objective("above:1000"), unreachable=1.0)
    for readings in (1, 4):
        assert search(objective, model_space(model, readings)).value == 0


def test_quadrature_of_many_thresholds_matches_owens_formula():
    a, b, r = np.random.default_rng(0).uniform(-1, 1, (3, 20_000)) * np.array([[7], [7], [1]])
    scale = np.sqrt(steps._by_owen(a, a, np.ones(len(a))) * steps._by_owen(b, b, np.ones(len(a))))
    assert (np.abs(steps.threshold_covariance(a, b, r) - steps._by_owen(a, b, r)) < 1e-10 * scale).all()


@pytest.mark.parametrize("seed", range(10))
def test_tiled_sums_of_a_large_grid(seed):
    objective = random_objective(np.random.default_rng(seed), 140, linear=False)
    space = space_from(timeline_of(140), noise=0.05, readings=3)[0]
    protocols = [(3, 70, 100), (20, 21, 139)]
    plain = [plain_value(objective, space, chosen) for chosen in protocols]
    assert values(objective, space, protocols) == pytest.approx(plain, abs=1e-9)


def model_space(model, readings):
    return space_from(model.timeline, noise=0, readings=readings)[0]


@pytest.mark.parametrize("kernel", ["matern:tau=3", "varying:tau=0.4,slope=0.2"])
def test_a_thinned_search_loses_next_to_nothing_and_reports_the_exact_value(kernel):
    truth = obsval.Model.from_kernel(kernel, horizon=24, grid=200, mean=np.sin(np.arange(200) / 20))
    whole = obsval.design(truth, target="above:0.5", readings=4)
    space = model_space(truth, 4)
    found = search(truth.objective("above:0.5"), space, may_thin=True)
    exact = truth.value("above:0.5", [space.actions[index] for index in found.chosen])
    assert found.value == pytest.approx(exact, abs=1e-9)
    assert exact > whole["searched"].model_value - 0.002


@pytest.mark.parametrize("targets", [["mean", "above:0.5"], ["logistic:2", "max"]])
def test_a_thinned_search_for_several_targets(targets):
    truth = obsval.Model.from_kernel("ou:tau=3", horizon=24, grid=160)
    space = model_space(truth, 3)
    joint = Joint(tuple(Goal(truth.objective(target), space) for target in targets))
    assert search(joint, space, may_thin=True).value > search(joint, space).value - 0.01
