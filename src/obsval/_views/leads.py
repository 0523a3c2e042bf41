"""Which of the recommended protocol's leads, and which of its rivals', are beyond chance."""

from obsval._results.comparison import Comparison, TargetScores
from obsval._views.layout import listing


def sentences(result: Comparison) -> list[str]:
    if result.on_pilot is None:
        return []
    chosen = result[result.recommended]
    rivals = [
        one.name
        for one in result.protocols
        if (set(one.actions), one.pace) != (set(chosen.actions), chosen.pace)
    ]
    said = []
    told_apart: set[str] = set()
    for target in result.targets:
        which = f" for {target.target}" if result.targets[1:] else ""
        ahead, beaten = _clear(target, chosen.name)
        relatively = [name for name in target.relatively_beaten if name not in ahead + beaten]
        told_apart.update(ahead, beaten, relatively)
        if ahead:
            said.append(f"However, {listing(ahead)} did better{which} on held-out units, beyond chance.")
        beaten = [name for name in rivals if name in beaten]
        # For one target, a lead over only some of the rivals is left to the table.
        if beaten and (which or beaten == rivals):
            said.append(f"Its lead{which} over {listing(beaten)} is beyond chance.")
        if relatively:
            said.append(
                f"Its relative error{which} is smaller than that of {listing(relatively)} beyond chance, although its "
                "lead in R² may be chance."
            )
    if undecided := [name for name in rivals if name not in told_apart]:
        said.append(
            f"This pilot cannot tell it from {listing(undecided)}; pilot-size says what that would take."
        )
    return said


def _clear(target: TargetScores, name: str) -> tuple[list[str], list[str]]:
    """The protocols whose R² is higher than this one's beyond chance, and those whose is lower."""
    clear = [one for one in target.differences if one.distinguishable]
    return [one.a for one in clear if one.b == name], [one.b for one in clear if one.a == name]
