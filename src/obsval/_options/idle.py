"""Warnings for options that have no effect beside the others."""

from obsval._options.analysis import FitOptions, SearchOptions


def idle_in_fit(options: FitOptions, is_model: bool) -> tuple[str, ...]:
    if is_model and options.predictor == "ridge":
        return (
            "`predictor='ridge'` has no effect on a model's values, as it needs a pilot's units to learn from. "
            "For the value of the best linear predictor, pass `predictor='linear'`.",
        )
    if "floor" in options.given(FitOptions) and options.estimator != "plug-in":
        return ("`floor=` has no effect without `estimator='plug-in'`.",)
    return ()


def idle_in_search(options: SearchOptions, is_exhaustive: bool) -> tuple[str, ...]:
    """An exact search that is cut short, or has only simulated values, does end where its swaps did."""
    if options.max_swaps is not None and (
        options.search == "forward" or (options.search == "exact" and is_exhaustive)
    ):
        return (f"`max_swaps=` has no effect with `search={options.search!r}`.",)
    return ()
