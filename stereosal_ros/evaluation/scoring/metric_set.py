"""The names, titles and directions of the columns of a score array."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class MetricSet:
    #: The title in tables and plots, keyed by the column name in the CSV files. The order is the columns'.
    title_by_name: dict[str, str]
    #: The names of the metrics for which smaller is better.
    loss_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.title_by_name)

    @property
    def names(self) -> list[str]:
        return list(self.title_by_name)

    @property
    def titles(self) -> list[str]:
        return list(self.title_by_name.values())

    @property
    def signs(self) -> NDArray[np.int64]:
        """The factors, 1 or −1, that make the larger score the better one."""
        return np.array([-1 if name in self.loss_names else 1 for name in self.title_by_name])

    def get_index(self, name: str) -> int:
        return self.names.index(name)
