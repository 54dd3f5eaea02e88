"""The jobs that an evaluation request expands to."""

from dataclasses import dataclass
from pathlib import Path

from stereosal_ros.batch.jobs import Job
from stereosal_ros.config import Config
from stereosal_ros.evaluation.dataset.name_index import NameIndex


@dataclass(frozen=True)
class Plan:
    #: One per image, or one for a whole recording. Each returns `rows` of `ImageScores`, and any `notes`.
    jobs: list[Job]
    notes: list[str]
    #: The files and directories of the source, which the output must not be inside or replace.
    input_paths: list[Path]
    #: The settings of Wang's ablations, if they are among the models.
    ablation_config: Config | None = None
    #: The names of all images, if they are known before the jobs run.
    name_index: NameIndex | None = None
