"""The scores of a yes or no, as sentences, cells and JSON."""

from dataclasses import asdict
from typing import Any

from obsval._notation.spelling import as_formula
from obsval._resampling.agreement import DecisionScores, Rate
from obsval._results.comparison import Comparison
from obsval._views.wording import rate

NOTE = (
    "Each share has its 95% interval and its count of units, which is an average where there are several splits. "
    "Sensitivity, specificity and the predictive values call a unit yes where its probability is above one half. "
    "The predictive values hold only where yes is as common as it is here."
)
SIMULATED_NOTE = "These intervals show only the error of the simulation, and not that of the model."
_RATES = ("sensitivity", "specificity", "ppv", "npv", "undecided", "wrong_if_decided")


def certainty(value: float) -> str:
    return f"{100 * value:g}%"


def answers(result: Comparison) -> list[str]:
    """For each target that is a yes or no, how much the recommended readings decide."""
    at = [one.name for one in result.protocols].index(result.recommended)
    sentences = []
    for one in result.targets:
        scores = one.protocols[at].decision if one.expected is None else one.expected.decision
        if scores is not None:
            name = one.target if result.targets[1:] else ""
            sentences.append(sentence(scores, name, is_simulated=one.expected is None))
    return sentences


def about_cutoff(result: Comparison) -> str:
    """A cut-off only scores afterwards, so this names the target that would design for it."""
    first = result.first
    cutoff = result.options.cutoff
    pilot = result.on_pilot
    if cutoff is None or pilot is None or first.target.startswith("function:"):
        return ""
    if pilot.fitted.first.target.is_binary or pilot.fitted.first.estimate.outcome is not None:
        return ""
    formula = f"{as_formula(first.target)} > {cutoff.value:.12g}"
    return (
        "The cut-off only scores these readings afterwards. To choose readings for that decision, and to get each "
        f"unit's probability, pass `target={formula!r}`."
    )


def sentence(scores: DecisionScores, target: str = "", is_simulated: bool = False) -> str:
    """An interval from simulated units would leave out the model's own error, so none is given."""
    conditions = [f"at a certainty of {certainty(scores.certainty)}"]
    if is_simulated:
        conditions.insert(0, "if the model is right")
    if target:
        conditions.insert(0, f"for {target}")
    opening = ", ".join(conditions)
    opening = f"{opening[0].upper()}{opening[1:]}, the readings decide"
    wrong = scores.wrong_if_decided
    if wrong is None:
        return f"{opening} no unit, so every unit needs more measurement."
    interval = "" if is_simulated else f" (95% interval {wrong.low:.1%} to {wrong.high:.1%})"
    others = " The others need more measurement." if scores.undecided.found else ""
    return (
        f"{opening} {1 - scores.undecided.share:.0%} of the units, and {wrong.share:.1%} of those are decided "
        f"wrongly{interval}.{others}"
    )


def figures(scores: DecisionScores) -> dict[str, str]:
    """By their titles."""
    rates = {
        "Sensitivity": scores.sensitivity,
        "Specificity": scores.specificity,
        "Positive predictive value": scores.ppv,
        "Negative predictive value": scores.npv,
    }
    return {title: _cell(found) for title, found in rates.items()} | main_figures(scores)


def main_figures(scores: DecisionScores) -> dict[str, str]:
    return {
        "Area under ROC": "-" if scores.roc_auc is None else f"{scores.roc_auc:.3f}",
        f"Undecided at {certainty(scores.certainty)}": _cell(scores.undecided),
        "Wrong if decided": _cell(scores.wrong_if_decided),
    }


def _cell(found: Rate | None) -> str:
    return "-" if found is None else rate(found)


def shares(scores: DecisionScores | None) -> dict[str, float | None]:
    if scores is None:
        return {}
    rates: dict[str, Rate | None] = {name: getattr(scores, name) for name in _RATES}
    return {name: None if found is None else found.share for name, found in rates.items()} | {
        "roc_auc": scores.roc_auc
    }


def columns(scores: DecisionScores | None) -> dict[str, float | None]:
    """For a frame, in which a cut-off has a sensitivity and a specificity of its own."""
    return {f"decision_{name}": share for name, share in shares(scores).items()}


def as_dict(scores: DecisionScores | None) -> dict[str, Any] | None:
    if scores is None:
        return None
    counts = {name: (found := getattr(scores, name)) and asdict(found) for name in _RATES}
    return {**shares(scores), "certainty": scores.certainty, "counts": counts}
