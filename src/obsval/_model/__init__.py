"""The mathematics of a protocol's value, on arrays."""

from obsval._model.actions import Action, Protocol, check_noise, error_variances
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.averages import Function, Logistic, Mean, State, Step, Thresholds, TimeAverage
from obsval._model.channels import Channels
from obsval._model.decision import CombinedDecision, Cut, Decision
from obsval._model.detection import Detection
from obsval._model.figures import Event, Extreme, Quantile, RecordFunction, Spread, WindowExtreme
from obsval._model.formulas import Contrast
from obsval._model.grid import MAX_GRID, Grid, Stretches, block_indices, check_size, even_indices, turns
from obsval._model.lines import AtStart
from obsval._model.marginals import Affine, Marginals
from obsval._model.objective import REDUNDANT, Objective, reciprocal, root_of, split_covariance, whitener
from obsval._model.observation import Actions, Observation, readings_of
from obsval._model.plain import plain_estimate
from obsval._model.process import Conditional, Process, patterns
from obsval._model.records import Records, expand, grouped_means, row_means, run_starts
from obsval._model.rules import RULES, Rule
from obsval._model.scope import Scope
from obsval._model.simulation import (
    AnyObjective,
    Approximate,
    LinearlySimulated,
    PlainlySimulated,
    Scout,
    Simulated,
    figures_of,
    in_cache,
    precision_for,
)
from obsval._model.targets import Area, Average, Form, Target, Total
from obsval._model.transform import BoxCox, Transform, TransformedMarginals
