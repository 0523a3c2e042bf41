"""The saved protocols of format 3: those of format 2 whose parts differ, and each kind that is new."""

import numpy as np
from released import cases, second_cases
from released.cases import LONG, long, signal
from released.second_cases import CHANNELS, Saved, channels, doses, plain

SAMPLES = cases.HERE.parent / "samples" / "format-3"
RIVER = CHANNELS | {"value": "level", "alongside": "flow"}
_AS_BEFORE = (
    "auto ridge plain weights model-max scattered covariates outcome state event windows worn auc-span contrast spreads "
    "function record-function two-signals network alongside"
)


def river(units, seed):
    """A concentration that rises with the flow."""
    flow = np.exp((signal(units, 24, seed + 50) - 115) / 20)
    level = np.sqrt(flow) * signal(units, 24, seed) / 100
    return long(level.round(3), range(24)).assign(flow=flow.round(3).ravel())


def week(units, seed):
    return long(signal(units, 7, seed), range(7))


def month(units, seed):
    return long(signal(units, 28, seed), range(28))


def is_high(times, values):
    return bool(values.mean() > 115)


class OnFlow(Saved):
    def readings(self):
        """The flow is known throughout, and the first unit lacks its later samples."""
        table = self.table(4, 1)
        is_lost = (table["id"] == "u00") & (table["time"] > 11)
        return table.assign(level=table["level"].where((table["time"] % 6 == 3) & ~is_lost))


SAVED = {name: second_cases.SAVED[name] for name in _AS_BEFORE.split()} | {
    "slope": Saved(plain, "slope(x)", "at:1,4"),
    "formula": Saved(plain, "max(x) - mean(x @ 0..2)", "at:1,4"),
    "two-signal-formula": Saved(channels, "mean(A > 115 or B > 13)", "at:0,3", CHANNELS | {"value": "A,B"}),
    "decision": Saved(plain, "mean(x) > 115", "at:1,4"),
    "decision-plain": Saved(plain, "mean(x) > 115", "at:1,4", {"predictor": "plain"}),
    "decision-function": Saved(plain, is_high, "at:1,4"),
    "equation": Saved(doses, "auc", None, LONG | {"equation": "20 + 1.5*x@0.5 + 5*x@4"}),
    "load": OnFlow(river, "auc(level * flow)", "even:4", RIVER),
    "paced": OnFlow(river, "auc(level * flow)", "paced:flow:4", RIVER),
    "horizon": Saved(week, "mean", "at:3,20", LONG | {"time_unit": "d", "horizon": "28d"}, new=month),
}
