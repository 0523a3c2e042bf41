"""Kernels as users write them: `ou:tau=1`, `ou:tau=2,trait=0.2`, `0.5*ou:tau=1+0.5*matern:tau=6`."""

import re
from collections.abc import Callable
from functools import reduce
from operator import add

from obsval._errors import InputError
from obsval._model.kernels import OU, Kernel, Matern, Periodic, TimeVarying, Trait
from obsval._notation.numbers import parse_number

_KINDS: dict[str, tuple[tuple[str, ...], Callable[..., Kernel]]] = {
    "ou": (("tau",), OU),
    "matern": (("tau",), Matern),
    "periodic": (("tau", "period"), Periodic),
    "varying": (("tau", "slope"), lambda tau, slope: TimeVarying(lambda times: tau + slope * times)),
    "trait": ((), Trait),
}


def parse_kernel(text: str) -> Kernel:
    # A plus after "=" or inside an exponent belongs to a number.
    terms = re.split(r"(?<!=)(?<![0-9.]e)\+", text.lower())
    return reduce(add, (_parse_term(term, f'the model "{text}"') for term in terms))


def _parse_term(term: str, where: str) -> Kernel:
    weight, _, body = term.rpartition("*")
    kind, _, rest = (part.strip() for part in body.partition(":"))
    if kind not in _KINDS:
        raise InputError(f'"{kind}" in {where} is not a kernel. Use {", ".join(map(_usage, _KINDS))}.')
    names, build = _KINDS[kind]
    pairs = [part.partition("=") for part in rest.split(",")] if rest else []
    given = {name.strip(): value for name, _, value in pairs}
    if len(given) < len(pairs) or set(given) - {"trait"} != set(names):
        raise InputError(f"Write the kernel in {where} as {_usage(kind)}, with trait=SHARE if you need it.")
    values = {name: parse_number(value, where) for name, value in given.items()}
    trait = values.pop("trait", 0.0)
    if not 0 <= trait <= 1:
        raise InputError(f"The trait share in {where} must be from 0 to 1.")
    kernel = trait * Trait() + (1 - trait) * build(**values) if trait else build(**values)
    return parse_number(weight, where) * kernel if weight else kernel


def _usage(kind: str) -> str:
    return ":".join(filter(None, [kind, ",".join(f"{name}=…" for name in _KINDS[kind][0])]))
