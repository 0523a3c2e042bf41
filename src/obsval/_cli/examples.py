"""The example at the top of each command's help. They run on the files that `obsval demo` leaves."""

import re
import textwrap

_PILOT = "obsval-demo/pilot.csv --unit person --time time --value glucose --period day"
_STUDY = f"{_PILOT} --target above:140"

_EXAMPLES = {
    "compare": f"{_STUDY} --protocol even:4 --protocol at:07:00,12:00,18:00,22:00",
    "design": f"{_STUDY} --readings 4 --allow 07:00..22:00 --save protocol.json",
    "predict": "obsval-demo/protocol.json obsval-demo/new-days.csv --csv estimates.csv",
    "check": "obsval-demo/protocol.json obsval-demo/pilot.csv",
    "pilot_size": f"{_STUDY} --readings 4 --resolution 0.05",
    "trial_size": f"{_STUDY} --effect 5%",
    "identify": f"{_PILOT} --target mean --realised at:08:00,20:00 --alternative even:4",
    "inspect": _PILOT,
}


def example(name: str) -> str:
    """In lines that fit a terminal, and can be pasted into a shell."""
    words = f"obsval {name.replace('_', '-')} {_EXAMPLES[name]}"
    paired = re.sub(r"(--\S+) ", "\\1\0", words)  # a flag stays on the line of its value
    return " \\\n  ".join(textwrap.wrap(paired, 74, break_on_hyphens=False)).replace("\0", " ")
