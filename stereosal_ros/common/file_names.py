"""File names that both the writers and the readers of a directory tree must know."""

#: The record of a run. It marks its directory as an output directory.
RUN_FILE = "run.json"
#: The other outputs of a replay.
CSV_FILE, MAP_DIRECTORY, VIDEO_FILE, BAG_DIRECTORY = "targets.csv", "maps", "overlay.mkv", "bag"
#: Marks the results of `stereosal image`.
TARGETS_FILE = "targets.json"
#: With a number, the directory to which `--overwrite` moves the files that a user edited.
BACKUP_PREFIX = "backup-"


def is_replay_output(name: str) -> bool:
    """Return whether the entry `name` of a directory that has a `RUN_FILE` is a result of that run."""
    return name in (RUN_FILE, CSV_FILE, MAP_DIRECTORY, VIDEO_FILE, BAG_DIRECTORY) or name.startswith(
        BACKUP_PREFIX
    )
