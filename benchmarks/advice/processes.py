"""Gaussian processes of varied structure."""

import numpy as np

import obsval

KERNELS = {
    "OU": "ou:tau=1.5",
    "trait + OU": "ou:tau=0.8,trait=0.4",
    "Matérn": "matern:tau=2",
    "two time scales": "0.6*ou:tau=0.3+0.4*matern:tau=5",
    "periodic, in step with even spacing": "periodic:tau=10,period=2.5",
    "periodic, out of step": "periodic:tau=6,period=3.7",
    "OU + periodic": "0.6*ou:tau=1.5+0.4*periodic:tau=15,period=1.25",
    "time scale that grows": "varying:tau=0.4,slope=0.45",
}


def processes(size: int) -> dict[str, obsval.Model]:
    """Each on `size` times in [0, 10], with mean 0."""
    times = (np.arange(size) + 0.5) * 10 / size
    lags, noise = np.abs(times[:, None] - times), np.eye(size)
    meals = np.exp(-(((times[:, None] - [3, 5.5, 8.5]) / 0.5) ** 2) / 2)
    trends = np.column_stack([np.ones(size), times / 5 - 1, np.sin(times * 0.9)])
    is_late = times > 6
    covariances = {
        "smooth + white noise": 0.75 * np.exp(-(lags**2) / 6) + 0.25 * noise,
        "random walk": np.minimum.outer(times, times) / 5,
        "variance with a peak": np.exp(-lags / 2) * np.outer(*[1 + 2 * np.exp(-((times - 3) ** 2))] * 2),
        "three meals": 0.4 + 0.4 * np.exp(-lags) + 1.2 * meals @ meals.T,
        "low rank + noise": trends @ trends.T / 2 + 0.4 * noise,
        "two regimes": np.exp(-lags / np.where(is_late, 0.5, 4)) * (is_late[:, None] == is_late),
    }
    models = {name: obsval.Model.from_kernel(text, horizon=10, grid=size) for name, text in KERNELS.items()}
    for name, covariance in covariances.items():
        sd = np.sqrt(np.diag(covariance))
        models[name] = obsval.Model.from_correlation(covariance / np.outer(sd, sd), horizon=10, sd=sd)
    return models
