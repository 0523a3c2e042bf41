"""Markdown output."""

import pandas as pd


def show(title: str, frame: pd.DataFrame, digits: int) -> None:
    lines = [[frame.index.name or "", *frame.columns], ["---"] * (1 + frame.shape[1])]
    for name, row in frame.iterrows():
        lines.append([name, *("" if pd.isna(value) else f"{value:.{digits}f}" for value in row)])
    print(title, "", *("| " + " | ".join(map(str, line)) + " |" for line in lines), "", sep="\n", flush=True)
