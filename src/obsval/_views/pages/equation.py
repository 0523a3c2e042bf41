"""A linear predictor's equation as part of a page."""

from obsval._model import State
from obsval._protocol.fitted import FittedProtocol
from obsval._views.equation import by_target, limit, terms
from obsval._views.page import Section, Terms

_TITLE = "From readings to an estimate"


def section(fitted: FittedProtocol, otherwise: str = "") -> Section:
    """`otherwise` stands in where the predictor is not linear."""
    each = [(one, terms(one)) for one in by_target(fitted)]
    if not any(found for _, found in each):
        return Section(_TITLE, [otherwise])
    parts: list[Terms | str] = []
    for one, found in each:
        name = one.first.target.name
        if found:
            parts += [Terms([f"For {name}:", *found] if each[1:] else found), _key(one)]
        else:
            parts.append(f"There is no short equation for {name}, so use obsval predict.")
    return Section(_TITLE, parts)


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
    sentences += [
        limit(fitted),
        "The equation needs every reading; obsval predict also allows for missed ones.",
    ]
    return " ".join(filter(None, sentences))
