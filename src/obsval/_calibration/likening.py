"""Give several signals one distribution."""

from dataclasses import dataclass

import numpy as np

from obsval._model import Floats, Indices

_KNOTS = np.linspace(0, 1, 33)


@dataclass(frozen=True, eq=False)
class Likening:
    """Maps other signals onto the target's own distribution, so that one transform makes them all nearly Gaussian."""

    quantiles: Floats  # (channels, knots)
    onto: Floats  # the same for the target's signal; or a channel's own row, where it is left as it is

    @classmethod
    def fit(cls, values: Floats, is_alike: Floats) -> "Likening":
        """From values (m, width), and which channels are of the target's own kind."""
        by_channel = values.reshape(len(values), len(is_alike), -1).swapaxes(0, 1).reshape(len(is_alike), -1)
        quantiles = np.array(
            [
                np.quantile(seen, _KNOTS) if (seen := one[~np.isnan(one)]).size else _KNOTS
                for one in by_channel
            ]
        )
        return cls(
            quantiles,
            np.where(is_alike[:, None], quantiles, np.nanquantile(by_channel[is_alike > 0], _KNOTS)),
        )

    def __call__(self, values: Floats, channels: Indices) -> Floats:
        """For values (m, d), and the channel of each column."""
        mapped = values.copy()
        for channel in np.flatnonzero((self.quantiles != self.onto).any(axis=1)):
            knots, tie = np.unique(self.quantiles[channel], return_inverse=True)
            own = values[:, channels == channel]
            moved = np.interp(own, knots, np.bincount(tie, self.onto[channel]) / np.bincount(tie))
            mapped[:, channels == channel] = np.where(np.isnan(own), np.nan, moved)
        return mapped
