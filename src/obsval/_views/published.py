"""Published equations beside their refits, in sentences."""

from obsval._results.comparison import Comparison
from obsval._results.equations import EquationScore
from obsval._views.wording import error_size


def answers(result: Comparison) -> list[str]:
    """A paragraph for each equation, and one on what is saved where that is not what is recommended."""
    paragraphs = [_about(result, one) for one in result.equations]
    saved = result.saved_equation
    if saved is not None and saved.protocol.name != result.recommended:
        times = result.timeline.spell(result[result.recommended].actions)
        paragraphs.append(
            f"`save()` writes the equation {saved.protocol.name} as it stands. To save the refit instead, add "
            f"`protocols={times!r}`."
        )
    return list(filter(None, paragraphs))


def _about(result: Comparison, equation: EquationScore) -> str:
    own = result[equation.name].held_out
    refit = result[equation.refit].held_out
    if own is None or refit is None:
        return ""
    target = result.first
    if target.is_relative and equation.relative_bias_interval is not None:
        ends = equation.relative_bias_interval
        bias, low, high = (f"{one:z.1%}" for one in (own.relative_bias, *ends))
    else:
        ends = equation.bias_interval
        bias, low, high = (target.measure.number(one, own.rmse) for one in (own.bias, *ends))
        bias = target.measure.after(bias)
    sentences = [
        f"As it stands, {equation.name} has a bias of {bias} (95% interval {low} to {high}) and an error of "
        f"{error_size(own, target)}."
    ]
    if own.rmse > 1e-9 * abs(target.target_mean) and not ends[0] <= 0 <= ends[1]:
        sentences.append(f"Its estimates are too {'high' if ends[0] > 0 else 'low'} here, beyond chance.")
    if own.within_tolerance is not None:
        sentences.append(
            f"Of its estimates, {own.within_tolerance:.0%} lie within ±{result.options.tolerance}."
        )
    sentences.append(
        f"A refit at the same times has an error of {error_size(refit, target)} on held-out units, and "
        f"{_verdict(result, equation)}."
    )
    return " ".join(sentences)


def _verdict(result: Comparison, equation: EquationScore) -> str:
    """It is about the errors that are quoted, which for a skewed target are not those that R² measures."""
    if equation.refit_gain_interval is None:
        gap = next(one for one in result.differences if {one.a, one.b} == {equation.name, equation.refit})
        is_clear = gap.distinguishable
        is_better = gap.a == equation.refit
    else:
        low, high = equation.refit_gain_interval
        is_clear = not low <= 0 <= high
        is_better = low > 0
    if not is_clear:
        return "this pilot cannot tell the two apart"
    return f"it is {'better' if is_better else 'worse'} than the equation, beyond chance"
