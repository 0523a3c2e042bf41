"""A target's name as a formula, to which more can be added."""

from obsval._notation.short_forms import expand
from obsval._notation.syntax import Node


def as_formula(name: str) -> str:
    """A formula stays as it is. Either may begin with a signal's name and an equals sign."""
    signal, equals, rest = name.partition("=")
    prefix = signal + equals if equals and not set(signal) & set("(<>@") else ""
    short = expand(rest if prefix else name)
    return name if short is None else prefix + _written(short[1])


def _written(node: Node) -> str:
    parts = list(map(_written, node.arguments))
    match node.kind:
        case "own":
            return "x"
        case "number":
            return node.text
        case "call":
            return f"{node.text}({', '.join(parts)})"
        case "span":
            return f"{parts[0]} @ {node.text}"
        case "moving":
            return f"moving({parts[0]}, {node.text})"
        case "states":
            return f"{parts[0]} in ({node.text})"
        case "contrast":
            return " - ".join(f"mean(x @ {span.strip()})" for span in node.text.split(","))
        case "not":
            return f"not ({parts[0]})"
        case "neg":
            return f"-{parts[0]}"
        case "+":
            return f"({' + '.join(parts)})"
    return f" {node.kind} ".join(parts)
