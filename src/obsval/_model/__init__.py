"""The mathematics of a protocol's value, on arrays."""

from obsval._model.actions import Action, Protocol, check_noise, error_variances
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.averages import Function, Logistic, Mean, State, Step, Thresholds, TimeAverage
from obsval._model.channels import Channels
from obsval._model.detection import Detection
from obsval._model.figures import Event, Extreme, Quantile, RecordFunction, Spread, WindowExtreme
from obsval._model.grid import MAX_GRID, Grid, Stretches, block_indices, check_size, even_indices, turns
from obsval._model.joint import Joint, Worth, joint
from obsval._model.lines import AtStart
from obsval._model.marginals import Affine, Marginals
from obsval._model.objective import REDUNDANT, Objective, reciprocal, split_covariance, whitener
from obsval._model.records import Records, expand, grouped_means, run_starts
from obsval._model.rules import RULES, Rule
from obsval._model.scope import Scope
from obsval._model.simulation import Approximate, PlainlySimulated, Simulated, root_of, summaries
from obsval._model.targets import Area, Average, Contrast, Form, Target, Total
from obsval._model.visits import as_read
