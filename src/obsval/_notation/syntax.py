"""The text of a formula as a tree. It is parsed, and never run as code."""

from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import Any

from obsval._errors import InputError

MOST_CHARACTERS = 1000
MOST_LEVELS = 30

_CLOCK = r"(?:[0-9]+d\s*\+\s*)?[0-9]{1,2}(?:(?::[0-9]+){1,2}(?:\s*[ap]m\b)?|\s*[ap]m\b)"
_DAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[0-9]{{1,2}}(?:st|nd|rd|th)|DATE)(?:[\s+]+{_CLOCK})?"
_DIGITS = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_AMOUNT = rf"[-+−]?{_DIGITS}(?:\s*(?!and\b|or\b)[a-z]+)?"

_GRAMMAR = rf"""
?either: both | either OR both -> join
?both: negation | both AND negation -> join
?negation: comparison | NOT negation -> prefix
?comparison: sum | sum (COMPARE sum)+ -> compare | name _IN STATES -> states
?sum: product | sum SIGN product -> join
?product: signed | product TIMES signed -> join
?signed: power | SIGN signed -> prefix
?power: atom | atom POWER signed -> join
?atom: NUMBER -> number
    | name
    | name TIME -> at
    | WORD "(" argument ("," argument)* ")" -> call
    | MOVING "(" either "," DURATION ")" -> moving
    | "(" either ")"
name: WORD | BRACKETED
argument: either SPAN?

OR.2: /or\b/i
AND.2: /and\b/i
NOT.2: /not\b/i
_IN.2: /in\b/i
MOVING.2: /moving(?=\s*\()/i
COMPARE: /[<>]=?|[≤≥]/
SIGN: /[-+−]/
TIMES: /[*\/×]/
POWER.2: /\^|\*\*/
NUMBER: /{_DIGITS}/i
WORD: /[^\W\d]\w*/
BRACKETED: /\[(?:[^\[\]]|\[[^\[\]]*\])+\]/
STATES: /\([^()]+\)/
DURATION: /[^(),\s][^(),]*/
SPAN.2: /@[^(),@]*\.\.[^(),@<>=*\/^]*/
TIME: /@\s*(?:{_CLOCK}|{_DAY}|{_AMOUNT})/i
%ignore /\s+/
"""
_SPELLINGS = {"−": "-", "×": "*", "**": "^", "≤": "<=", "≥": ">="}
_HINTS = {
    "@": "A span ends the argument of a figure, as in mean(x @ 2..6). One time follows a signal, as in x@2.",
    "=": "Compare with >, >=, < or <=. For a state, write x in (AFIB).",
    "%": "Write a share as a number, such as 0.7.",
}


@dataclass(frozen=True)
class Node:
    """`kind` is number, name, states, at, call, moving, span, or an operator. `text` is what was typed for it."""

    kind: str
    text: str = ""
    arguments: tuple["Node", ...] = ()
    place: int = 0  # where it stands in the formula
    levels: int = field(init=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        below = max((one.levels for one in self.arguments), default=-1)
        object.__setattr__(self, "levels", below + (self.kind != "span"))
        object.__setattr__(self, "size", 1 + sum(one.size for one in self.arguments))


class _Builder:
    """Lark calls the method that a rule names, with the rule's parts."""

    def number(self, parts: list[Any]) -> Node:
        return Node("number", str(parts[0]), place=parts[0].start_pos)

    def name(self, parts: list[Any]) -> Node:
        text = parts[0][1:-1].strip() if parts[0].type == "BRACKETED" else str(parts[0])
        return Node("name", text, place=parts[0].start_pos)

    def at(self, parts: list[Any]) -> Node:
        return Node("at", parts[1][1:].strip(), (parts[0],), parts[1].start_pos)

    def states(self, parts: list[Any]) -> Node:
        return Node("states", parts[1][1:-1], (parts[0],), parts[1].start_pos)

    def argument(self, parts: list[Any]) -> Node:
        inner: Node = parts[0]
        return inner if len(parts) == 1 else Node("span", parts[1][1:].strip(), (inner,), parts[1].start_pos)

    def call(self, parts: list[Any]) -> Node:
        return Node("call", parts[0].lower(), tuple(parts[1:]), parts[0].start_pos)

    def moving(self, parts: list[Any]) -> Node:
        return Node("moving", parts[2].strip(), (parts[1],), parts[0].start_pos)

    def prefix(self, parts: list[Any]) -> Node:
        sign, inner = parts
        kind = {"-": "neg", "not": "not"}.get(_operator(sign))
        return inner if kind is None else Node(kind, arguments=(inner,), place=sign.start_pos)

    def join(self, parts: list[Any]) -> Node:
        left, sign, right = parts
        kind = _operator(sign)
        if kind == "-":
            kind = "+"
            right = Node("neg", arguments=(right,), place=sign.start_pos)
        # A long sum is one level.
        before = left.arguments if left.kind == kind != "^" else (left,)
        return Node(kind, arguments=(*before, right), place=sign.start_pos)

    def compare(self, parts: list[Any]) -> Node:
        pairs = tuple(
            Node(_operator(parts[at]), arguments=(parts[at - 1], parts[at + 1]), place=parts[at].start_pos)
            for at in range(1, len(parts), 2)
        )
        return pairs[0] if len(pairs) == 1 else Node("and", arguments=pairs, place=pairs[0].place)


def _operator(token: str) -> str:
    return _SPELLINGS.get(token, token.lower())


@cache
def _parser(has_dates: bool) -> Any:
    """Outside a year, x@12-3 is a difference. 03-15 is a date anywhere, so that it is refused and not misread."""
    from lark import Lark  # short forms do without it

    grammar = _GRAMMAR.replace("DATE", "[0-9]{1,2}-[0-9]{1,2}" if has_dates else "0[0-9]-[0-9]{2}")
    return Lark(grammar, start="either", parser="lalr", transformer=_Builder())


def parse_formula(text: str, has_dates: bool = False, signals: tuple[str, ...] = ()) -> Node:
    """`has_dates` says that the period is a year. The `signals` serve a message."""
    from lark import UnexpectedInput

    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"A formula has at most {MOST_CHARACTERS:,} characters, and this one has {len(text):,}."
        )
    too_deep = InputError(
        f"A formula has at most {MOST_LEVELS} levels, one inside another. Write it more simply."
    )
    if max(accumulate((sign == "(") - (sign == ")") for sign in text), default=0) > MOST_LEVELS:
        raise too_deep
    try:
        tree: Node = _parser(has_dates).parse(text)
    except UnexpectedInput as error:
        is_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        raise _syntax_error(text, len(text) if is_end else error.pos_in_stream or 0, signals) from None
    # The middle of a chain of comparisons counts twice, and so would double at each level.
    if tree.levels > MOST_LEVELS or tree.size > 2 * MOST_CHARACTERS:
        raise too_deep
    return tree


def _syntax_error(text: str, place: int, signals: tuple[str, ...]) -> InputError:
    if place == len(text):
        problem = "A bracket is not closed." if text.count("(") > text.count(")") else "It ends too soon."
    else:
        problem = f'"{text[place]}" cannot stand there. {_HINTS.get(text[place], "")}'.strip()
    for name in signals:
        if name and not name.isidentifier() and name in text and f"[{name}]" not in text:
            problem += f" A name that is not one word needs square brackets: [{name}]."
    return error_at(text, place, problem)


def error_at(text: str, place: int, problem: str) -> InputError:
    """With the formula, or the part of it near this place, and a mark below."""
    start = max(place - 50, 0)
    shown = ("…" if start else "") + text[start : place + 25] + ("…" if place + 25 < len(text) else "")
    mark = " " * (place - start + (1 if start else 0)) + "^"
    return InputError(f"The formula has a fault at character {place + 1}. {problem}\n  {shown}\n  {mark}")
