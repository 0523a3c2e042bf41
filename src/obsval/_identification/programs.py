"""The convex programs. A solver only proposes: witnesses are repaired and bounds are checked."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg import block_diag

from obsval._identification.certificates import Multipliers, least_residual, proven_floor
from obsval._identification.compatible import Compatible
from obsval._model import Floats

# An interior-point step costs the sixth power of a block's side; beyond this, use first-order steps.
_LARGEST_INTERIOR_BLOCK = 40
_LARGEST_LIFTED_BLOCK = 72
_LARGEST_LIFTED_COUNT = 8000
_LARGEST_CUT_COUNT = 66
# The relaxation leaves room, so that its floor stays positive definite after correction: the first that does.
_MARGINS = {cp.CLARABEL: (1e-6, 5e-5, 2e-3), cp.SCS: (3e-4, 5e-3)}


@dataclass(frozen=True, eq=False)
class Solution:
    point: Floats
    multipliers: Multipliers
    # Z ⪰ 0 with Z₀₀ near 1, for which tr(Z · rival · x) is the rival's residual at this point.
    rival_weights: Floats


class _Program:
    """A variable held to a compatible set, each inequality and block eased by `ease`.

    On a long stationary grid the lags are a mixture of some cosines and of known `members`.
    """

    def __init__(self, space: Compatible, frequencies: Floats, members: list[Floats], ease: Any = 0) -> None:
        self._space = space
        self._ease = ease
        lags = space.models.count
        self._skipped = len(space.models.blocks) if space.is_spectral else 0
        self._lift = None
        self._own = []
        if space.is_spectral:
            cosines = np.cos(np.outer(np.arange(lags), frequencies))
            atoms = np.column_stack([cosines, *(member[:lags] for member in members)])
            self._lift = block_diag(atoms, np.eye(space.count - lags))
        self._variable = cp.Variable(space.count if self._lift is None else self._lift.shape[1])
        if self._lift is not None:
            self._own = [self._variable[: lags - space.count] >= 0]
        self._inequalities = self.linear(space.inequalities) + ease >= 0
        self._blocks = [self._square(block, ease) >> 0 for block in space.blocks[self._skipped :]]
        self.sides = [isqrt(block.shape[0]) for block in space.blocks[self._skipped :]]
        conditions = np.vstack([space.variance, space.equalities])
        self._levels = self.linear(conditions) == np.eye(len(conditions))[0]
        self.constraints = [self._levels, self._inequalities, *self._blocks, *self._own]

    def linear(self, forms: Any) -> Any:
        if self._lift is None:
            return forms @ self._variable
        return (forms @ self._lift) @ self._variable - (forms @ np.eye(self._space.count)[0]) * self._ease

    def _square(self, forms: Any, shift: Any = 0) -> Any:
        side = isqrt(forms.shape[0])
        return cp.reshape(self.linear(forms), (side, side), order="C") + shift * np.eye(side)

    def solution(self, problem: cp.Problem, rival: Any = None) -> Solution | None:
        if not _solve(problem, max(self.sides, default=0)):
            return None
        point = np.array(self._variable.value)
        if self._lift is not None:
            point = self._lift @ point
            point[0] -= getattr(self._ease, "value", 0)
        multipliers = Multipliers(
            -np.reshape(self._levels.dual_value, (-1, 1, 1)),
            np.reshape(self._inequalities.dual_value, (-1, 1, 1)),
            [None] * self._skipped + [np.atleast_2d(block.dual_value) for block in self._blocks],
        )
        return Solution(point, multipliers, np.atleast_2d(1.0 if rival is None else rival.dual_value))


class Descent(_Program):
    """Minimise cost · x less the residual variance that a rival protocol leaves, which is concave."""

    def __init__(self, space: Compatible, rival: Floats, frequencies: Floats, members: list[Floats]) -> None:
        super().__init__(space, frequencies, members)
        residual = cp.Variable()
        side = len(rival)
        corner = np.diag(np.eye(side)[0])
        self._rival = self._square(rival.reshape(side**2, -1)) - residual * corner >> 0
        self.sides.append(side)
        self._cost = cp.Parameter(self._variable.size)
        objective = cp.Minimize(self._cost @ self._variable - residual)
        self._problem = cp.Problem(objective, [*self.constraints, self._rival])

    def solve(self, cost: Floats) -> Solution | None:
        self._cost.value = cost if self._lift is None else cost @ self._lift
        return self.solution(self._problem, self._rival)


def deepest(space: Compatible, frequencies: Floats) -> Solution | None:
    """The point with the most slack. If that is negative, the multipliers show that the set is empty."""
    ease = cp.Variable()
    program = _Program(space, frequencies, [], ease)
    return program.solution(cp.Problem(cp.Minimize(ease), [*program.constraints, ease >= -1]))


def closest(space: Compatible, frequencies: Floats) -> Floats | None:
    """The point of the class whose whitened moments are closest to the centre of the region."""
    # A region adds the last two blocks and inequalities; at τ = σ = 1 its first block is the misfit.
    unbound = replace(space, blocks=space.blocks[:-2], inequalities=space.inequalities[:-2])
    program = _Program(unbound, frequencies, [])
    scales = np.eye(2, space.count, space.models.count)
    wanted = np.append(np.ones(2), np.zeros(len(space.equalities)))
    constraints = [program.linear(np.vstack([scales, space.equalities])) == wanted, *program.constraints[1:]]
    problem = cp.Problem(cp.Minimize(cp.norm(program.linear(space.blocks[-2]))), constraints)
    if not _solve(problem, max(program.sides, default=0)):
        return None
    return np.asarray(program.linear(np.eye(space.count)).value)


def relaxations(space: Compatible, objective: Floats, point: Floats) -> Iterator[tuple[float, Floats]]:
    """Proven floors on the least residual of the objective, each with its relaxed γγᵀ; the quick one first."""
    side = len(objective)
    if space.count * side * (side + 1) // 2 > _LARGEST_LIFTED_COUNT:
        return
    sides = [isqrt(block.shape[0]) * side for block in space.blocks]
    if space.count <= _LARGEST_CUT_COUNT:
        # What a block that is too large would say, along its eigenvectors at a promising point.
        large = [
            block for block, size in zip(space.blocks, sides, strict=True) if size > _LARGEST_LIFTED_BLOCK
        ]
        cuts = [_cuts(block, point) for block in large]
        space = replace(space, inequalities=np.vstack([space.inequalities, *cuts]))
    caps = (_LARGEST_INTERIOR_BLOCK, _LARGEST_LIFTED_BLOCK)
    for largest in sorted({max([side, *(size for size in sides if size <= cap)]) for cap in caps}):
        relaxed = _proven_relaxation(space, objective, largest)
        if relaxed is None and side < largest <= _LARGEST_INTERIOR_BLOCK:
            # Blocks can defeat the solver on a set with no interior, where inequalities may be enough.
            relaxed = _proven_relaxation(space, objective, side)
        if relaxed:
            yield relaxed


def _cuts(block: Any, point: Floats) -> Floats:
    """The forms x ↦ vᵀ (block · x) v, which are ≥ 0 on the set, for each eigenvector v at the point."""
    vectors = np.linalg.eigh((block @ point).reshape(isqrt(block.shape[0]), -1))[1]
    return np.array([np.outer(vector, vector).ravel() @ block for vector in vectors.T])


def _proven_relaxation(space: Compatible, objective: Floats, largest: int) -> tuple[float, Floats] | None:
    for margin in _MARGINS[_solver(largest)]:
        eased = objective - margin * np.eye(len(objective))[:, :, None] * space.variance
        if (relaxed := _relaxation(space, eased, largest)) is None:
            break
        if np.isfinite(floor := least_residual(proven_floor(space, objective, relaxed[0]))):
            return floor, relaxed[1]
    return None


def _relaxation(space: Compatible, objective: Floats, largest: int) -> tuple[Multipliers, Floats] | None:
    """Multipliers for min over x and γ = (1, β) of γᵀ (objective · x) γ, and the relaxed γγᵀ.

    Each x_j γγᵀ becomes a free matrix X_j, and each condition on x, multiplied by γγᵀ, a condition on
    those. Blocks that would grow past `largest` are left out, which can only weaken the bound.
    """
    side = len(objective)
    row, column = np.triu_indices(side)
    place = np.zeros((side, side), dtype=int)
    place[row, column] = place[column, row] = np.arange(len(row))
    lifted = cp.Variable((space.count, len(row)))

    def tensor(forms: Any) -> Any:
        inner = isqrt(forms.shape[0])
        index = np.arange(inner**2).reshape(inner, 1, inner, 1) * len(row) + place[:, None, :]
        return cp.reshape(cp.vec(forms @ lifted, order="C")[index.ravel()], (inner * side,) * 2, order="C")

    inequalities = [tensor(form[None]) >> 0 for form in space.inequalities]
    blocks = [
        tensor(block) >> 0 if isqrt(block.shape[0]) * side <= largest else None for block in space.blocks
    ]
    cost = objective[row, column].T * np.where(row == column, 1, 2)
    constraints = [space.variance @ lifted[:, 0] == 1, *inequalities]
    constraints += [block for block in blocks if block is not None]
    if len(space.equalities):
        constraints.append(space.equalities @ lifted == 0)
    if not _solve(cp.Problem(cp.Minimize(cp.sum(cp.multiply(cost, lifted))), constraints), largest):
        return None
    multipliers = Multipliers(
        np.zeros((1 + len(space.equalities), side, side)),
        np.array([inequality.dual_value for inequality in inequalities]),
        [None if block is None else block.dual_value for block in blocks],
    )
    return multipliers, (space.variance @ np.asarray(lifted.value))[place]


def _solver(largest_block: int) -> str:
    return str(cp.CLARABEL if largest_block <= _LARGEST_INTERIOR_BLOCK else cp.SCS)


def _solve(problem: cp.Problem, largest_block: int) -> bool:
    """Whether the solver returned a point. Its accuracy does not matter here."""
    solver = _solver(largest_block)
    options: dict[str, Any] = {"eps": 1e-7, "max_iters": 2500}
    if solver == cp.CLARABEL:
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
        options = {
            **tolerances,
            "chordal_decomposition_enable": False,
            "max_threads": 1,
            "direct_solve_method": "faer",
            "accept_unknown": True,
        }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            problem.solve(solver=solver, warm_start=solver == cp.SCS, **options)
        except cp.SolverError:
            return False
    return problem.status in cp.settings.SOLUTION_PRESENT and bool(np.isfinite(np.asarray(problem.value)))
