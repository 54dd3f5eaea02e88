"""Named subsets of a data set's images, from `subsets.csv`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.csv_table import Table, normalize_name, read_table
from stereosal_ros.evaluation.dataset.name_index import NameIndex
from stereosal_ros.evaluation.dataset.notes import abbreviate_names

#: Every pair of subsets is tested for every model, so the cost is quadratic.
MAX_SUBSET_COUNT = 20
UNLISTED = "unlisted"


def read_subset_table(path: Path) -> Table:
    table = read_table(path, ("image", "subset"))
    subset_count = len(set(map(normalize_name, table.columns["subset"])) - {""})
    if not 1 <= subset_count <= MAX_SUBSET_COUNT:
        raise DatasetError(f"{path} names {subset_count} subsets, and must name 1 to {MAX_SUBSET_COUNT}")
    return table


def assign_subsets(table: Table, index: NameIndex) -> tuple[dict[str, str], list[str]]:
    """Return the subset of each image of `index` that `table` lists, by the image's name, and notes."""
    name_by_cell = index.match_table_names(table.get_names("image"), table.path)
    subset_by_name: dict[str, str] = {}
    for row, subset in enumerate(map(normalize_name, table.columns["subset"])):
        name = name_by_cell[table.columns["image"][row]]
        if name and subset and subset_by_name.setdefault(name, subset) != subset:
            raise table.create_cell_error("image", row, "is in two subsets")
    unknown_names = abbreviate_names(repr(cell) for cell, name in name_by_cell.items() if name is None)
    note = f"{table.path.name} names images that are not scored: {unknown_names}."
    return subset_by_name, [note] if unknown_names else []


def group_by_subset(subset_by_name: dict[str, str], image_names: Sequence[str]) -> dict[str, list[int]]:
    """Return the indices into `image_names` of each subset. Images without one form the subset `UNLISTED`."""
    indices_by_subset = defaultdict(list)
    for index, name in enumerate(image_names):
        indices_by_subset[subset_by_name.get(name, UNLISTED)].append(index)
    return dict(sorted(indices_by_subset.items()))
