from ._cli.demo import demo as demo
from ._errors import InputError as InputError
from ._model.actions import Action as Action
from ._paper.fetch import fetch as fetch
from ._paper.run import reproduce as reproduce
from ._pilot.pilot import Pilot as Pilot
from ._pilot.read import read as read
from ._resampling.parallel import cluster as cluster
from ._results.check import Check as Check
from ._results.comparison import Comparison as Comparison
from ._results.comparison import Design as Design
from ._results.identification import Identification as Identification
from ._results.pilot_size import PilotSize as PilotSize
from ._results.predictions import Predictions as Predictions
from ._results.reproduction import Reproduction as Reproduction
from ._results.trial_size import TrialSize as TrialSize
from ._sources.model import Model as Model
from ._studies.calibrate import calibrate as calibrate
from ._studies.check import check as check
from ._studies.compare import compare as compare
from ._studies.design import design as design
from ._studies.identify import identify as identify
from ._studies.inspect import inspect as inspect
from ._studies.pilot_size import pilot_size as pilot_size
from ._studies.predict import predict as predict
from ._studies.trial_size import trial_size as trial_size

__version__: str
