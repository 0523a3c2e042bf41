"""A linear predictor's equation as part of a page."""

from obsval._model import State
from obsval._protocol.fitted import FittedProtocol
from obsval._views.equation import terms
from obsval._views.page import Section, Terms

_TITLE = "From readings to an estimate"


def section(fitted: FittedProtocol, otherwise: str = "") -> Section:
    """`otherwise` stands in where the predictor is not linear."""
    found = terms(fitted)
    return Section(_TITLE, [Terms(found), _key(fitted)] if found else [otherwise])


def _units(fitted: FittedProtocol) -> str:
    units = fitted.setup.known_units.signals
    signals = fitted.timeline.grid.channels.signals
    each = {units.get(name, "") for name in signals or [None]}
    if "" in each:
        return "Readings are in the data's own units"
    readings = (
        f"Readings are in {each.pop()}"
        if len(each) == 1
        else ", ".join(f"{name} is in {units[name]}" for name in signals)
    )
    unit = fitted.measure(fitted.first).unit
    return f"{readings}, and the estimate is in {unit}" if unit else readings


def _key(fitted: FittedProtocol) -> str:
    if fitted.first.estimate.published:
        return (
            "This equation is applied as it was given, in the data's own units. x@2 is the reading at time 2."
        )
    target = fitted.first.target.g
    if isinstance(target, State):
        states = " or ".join(target.states)
        sentences = [
            f"A reading is 1 in {states} and 0 otherwise; for a window, the share of it in {states}."
        ]
    else:
        sentences = [f"{_units(fitted)}; a window or a repeated reading gives its average."]
    if any(covariate.levels for covariate in fitted.covariates):
        sentences.append("A term in square brackets is 1 where it is true and 0 otherwise.")
    if fitted.first.estimate.is_share:
        sentences.append("The estimate is a share: take a result below 0 as 0, and one above 1 as 1.")
    sentences.append("The equation needs every reading; obsval predict also allows for missed ones.")
    return " ".join(sentences)
