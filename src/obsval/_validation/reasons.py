"""Why a protocol is recommended, in words that complete "It is recommended because"."""

from collections.abc import Sequence

from obsval._model import Protocol
from obsval._model.paced import pace_of
from obsval._results.comparison import Difference, TargetScores


def why_fixed(
    protocols: Sequence[Protocol], choice: int, leader: int, targets: Sequence[TargetScores]
) -> str:
    """`leader` has the least held-out error."""
    chosen = protocols[choice]
    if choice != leader:
        fewer = protocols[leader]
        return (
            f"it takes all the readings of {fewer.name} and more, and the higher held-out R² of {fewer.name} is within "
            f"chance. The further readings cost {chosen.cost - fewer.cost:g}, and this pilot shows no gain from them"
        )
    rows = targets[0].protocols
    if len(targets) > 1:
        reason = "its held-out R² is the highest on average over the targets"
    elif targets[0].is_certain:
        reason = "it misses the fewest of the pilot's units"
    elif rows[choice].held_out is None:
        reason = "its errors are the smallest with the few readings that the units have of it"
    else:
        reason = "its held-out R² is the highest"
    for fuller in protocols:
        if set(fuller.actions) > set(chosen.actions):
            return (
                f"{reason}. The further readings of {fuller.name} cost {fuller.cost - chosen.cost:g}, and do not lower "
                "the error"
            )
    return reason


def why_searched(
    protocols: Sequence[Protocol], choice: int, leads: Sequence[Difference], has_few_dates: bool
) -> str:
    """`leads` are the differences by which other protocols are ahead on held-out units."""
    if has_few_dates:
        reason = "a search on so few shared periods would only learn their own ups and downs"
    elif pace_of(protocols[choice].actions) is not None:
        reason = (
            "it is expected to beat fixed times on new units, judging by the errors of the fit to the pilot"
        )
    elif choice:
        reason = (
            f"it is expected to beat {protocols[0].name} on new units, even allowing for the fit's optimism"
        )
    elif set(protocols[0].actions) == set(protocols[-1].actions):
        reason = "the search found nothing better"
    else:
        reason = "the searched times are not expected to do better on new units, allowing for the search's optimism"
    paced = [one.name for one in protocols if pace_of(one.actions) is not None]
    if paced and not has_few_dates and protocols[choice].name not in paced:
        reason += ", and pacing, which is harder to follow, gains too little in the fit to the pilot"
    if leads and leads[0].difference > 0.001 and not any(lead.distinguishable for lead in leads):
        return f"{reason} (the higher held-out R² of {leads[0].a} is within chance)"
    return reason
