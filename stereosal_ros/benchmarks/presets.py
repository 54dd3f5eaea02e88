"""The presets that a benchmark compares."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stereosal_ros.benchmarks.report import Table
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import StereosalError


class PresetSet:
    """Presets with common setting overrides.

    Attributes:
        configs: The presets that can run here, by name.
        errors: The reason why each of the others cannot.
    """

    def __init__(self, names: Iterable[str], overrides: Mapping[str, Any]) -> None:
        self.configs: dict[str, Config] = {}
        self.errors: dict[str, str] = {}
        for name in names:
            config = Config.preset(name, **overrides)
            try:
                StereoSaliency(config)
            except StereosalError as error:  # An extra, weights or another file is missing.
                self.errors[name] = str(error)
            else:
                self.configs[name] = config

    @property
    def notes(self) -> list[str]:
        """A table note for each preset that cannot run."""
        return [f"{name} was not run: {reason}" for name, reason in self.errors.items()]

    @property
    def thread_count(self) -> int:
        """The presets' `threads` setting, which a baseline gets too."""
        return max((config.threads for config in self.configs.values()), default=1)

    def create_table(
        self, title: str, measure: Callable[[Config], Mapping[str, Any]], cell_format: str
    ) -> Table:
        """Return a table with a column for each preset, and a row for each label that `measure` returns."""
        columns = [measure(config) for config in self.configs.values()]
        rows = [(label, *(column[label] for column in columns)) for label in (columns[0] if columns else ())]
        return Table(title, {"measurement": "", **dict.fromkeys(self.configs, cell_format)}, rows, self.notes)


def convert_to_parameters(config: Config) -> dict[str, Any]:
    """Return the node or replay parameters that reproduce `config`."""
    return {"preset": config.preset_name, **config.model_dump(exclude_unset=True, exclude={"preset_name"})}
