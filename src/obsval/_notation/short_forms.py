"""The short names of targets, each as the formula that it stands for."""

from obsval._errors import InputError
from obsval._model import Target
from obsval._notation.numbers import parse_number
from obsval._notation.syntax import Node

OWN_SIGNAL = Node("own")
_CONDITIONS = ("above", "below", "between", "outside", "state")
_FIGURES = ("mean", "auc", "max", "min", "sd", "cv")
_FORMS = (
    "mean, above:180, below:70, between:70:180, outside:70:180, state:AFIB, logistic:SLOPE[:CENTRE], auc, max, min, "
    "max:8h, quantile:0.95, sd, cv, any:above:180 or contrast:SPAN,SPAN; @22:00..06:00 after one for a span only; or "
    "a formula such as max(x) - min(x)"
)


def not_a_target(text: str) -> InputError:
    return InputError(f'"{text[:100]}" is not a target. Use {_FORMS}.')


def expand(text: str) -> tuple[str, Node] | None:
    """Its name in one spelling, and its formula. None if the text does not begin as a short form."""
    # A state's name may hold an @, but not a span after it.
    body, _, span = text.rpartition("@") if ".." in text.partition("@")[2] else (text, "", "")
    span = span.strip()
    kind, _, rest = (part.strip() for part in body.partition(":"))
    kind = kind.lower()
    name = f"{kind}:{rest}" if rest else kind
    figure = kind
    series = OWN_SIGNAL
    others: tuple[Node, ...] = ()
    if kind in (*_CONDITIONS, "logistic"):
        figure = "mean"
        name, series = _series(body)
    elif kind == "any":
        if rest.partition(":")[0].strip().lower() not in _CONDITIONS:
            raise InputError(
                f'"{text}" needs a threshold or a state, such as any:above:180 or any:state:AFIB.'
            )
        name, series = _series(rest)
        name = f"any:{name}"
    elif kind == "contrast":
        if rest.count(",") != 1 or span:
            raise InputError(
                f'"{text}" needs two spans and no other, such as contrast:06:00..22:00,22:00..06:00.'
            )
        return name, Node("contrast", rest)
    elif kind == "quantile":
        share = parse_number(rest.removesuffix("%"), f'the target "{text}"')
        others = (Node("number", repr(share / 100 if rest.endswith("%") else share)),)
    elif kind in ("max", "min") and rest:
        series = Node("moving", rest, (series,))
    elif kind not in (*_FIGURES, *Target.by_keyword):
        return None
    elif rest:
        raise not_a_target(text)
    if span:
        name += f"@{span}"
        series = Node("span", span, (series,))
    return name, Node("call", figure, (series, *others))


def _series(text: str) -> tuple[str, Node]:
    """The name and the formula of a threshold, a state or a logistic curve."""
    kind, _, rest = text.partition(":")
    kind = kind.strip().lower()
    parts = [part.strip() for part in rest.split("," if kind == "state" else ":")] if rest else []
    if kind == "state":
        if not (parts and all(parts)):
            raise not_a_target(text)
        return f"state:{','.join(parts)}", Node("states", ",".join(parts), (OWN_SIGNAL,))
    levels = [parse_number(part, f'the target "{text}"') for part in parts]
    name = ":".join([kind, *parts])
    match kind, [Node("number", part) for part in parts]:
        case "above" | "below", [level]:
            return name, _of(">" if kind == "above" else "<", OWN_SIGNAL, level)
        case "between" | "outside", [low, high]:
            if levels[0] > levels[1]:
                raise InputError(f'In the target "{text}" the lower level must come first.')
            between = _of("and", _of(">=", OWN_SIGNAL, low), _of("<=", OWN_SIGNAL, high))
            return name, between if kind == "between" else _of("not", between)
        case "logistic", [slope, *centre] if len(centre) <= 1:
            centred = _of("+", OWN_SIGNAL, _of("neg", *centre)) if centre else OWN_SIGNAL
            return name, Node("call", "logistic", (_of("*", slope, centred),))
    raise not_a_target(text)


def _of(kind: str, *arguments: Node) -> Node:
    return Node(kind, arguments=arguments)
