import errno
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from stereosal_ros.errors import OutputError
from stereosal_ros.io.manifest import MANIFEST_FILE
from stereosal_ros.io.output_directory import OutputLayout, open_output_directory
from stereosal_ros.io.staging import stage_output_files

LAYOUT = OutputLayout(("run.json", "table.csv", "maps"), "run.json", r"table\.csv|maps/\d+\.png")
OUTPUTS = {"table.csv": "1,2", "maps/0.png": "map", "run.json": '{"format_version": 1}'}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "out"


def write_run(path, files=OUTPUTS, is_same_run=False, layout=LAYOUT, **options):
    with open_output_directory(path, layout, **options) as directory:
        directory.check_writable(layout.names, is_same_run)
        directory.delete_earlier_files()
        for name, text in files.items():
            directory.write_file(name, text.encode())
    return directory.notes


def write_files(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)


def read_files(path):
    files = (file for file in path.rglob("*") if file.is_file() and file.name != MANIFEST_FILE)
    return {file.relative_to(path).as_posix(): file.read_text() for file in files}


def edit_later(path, text):
    path.write_text(text)
    os.utime(path, (time.time() + 60,) * 2)


def test_second_run_is_rejected_while_first_holds_lock(path):
    with open_output_directory(path, LAYOUT) as directory:
        directory.write_file("table.csv", b"first")
        for _ in range(2):
            with pytest.raises(OutputError, match="another run is writing"):
                write_run(path, overwrite=True)
    assert read_files(path) == {"table.csv": "first"}


def test_run_without_outputs_removes_only_directories_that_it_created(path, tmp_path):
    write_run(path, {})
    assert list(tmp_path.iterdir()) == []


def test_earlier_results_need_overwrite_and_other_files_are_kept(path):
    write_run(path)
    write_files(path, {"maps/notes.txt": "mine", "maps/1.png": "mine"})
    with pytest.raises(OutputError, match="other settings or inputs"):
        write_run(path)
    assert write_run(path, {"table.csv": "new"}, overwrite=True) == []
    assert read_files(path) == {"table.csv": "new", "maps/notes.txt": "mine", "maps/1.png": "mine"}


@pytest.mark.parametrize("name", ["table.csv", "maps/0.png"])
def test_edited_file_of_equal_size_is_rejected_or_backed_up(path, name):
    for backup in ("backup-1", "backup-2"):
        write_run(path, is_same_run=True)
        (path / name).write_text("own")
        before = read_files(path)
        with pytest.raises(OutputError, match=f"{name}, edited"):
            write_run(path, is_same_run=True)
        assert read_files(path) == before
        (note,) = write_run(path, overwrite=True)
        assert f"{name} to {path / backup}" in note
        assert read_files(path) == {**before, **OUTPUTS, f"{backup}/{name}": "own"}


@pytest.mark.parametrize("name", OUTPUTS)
def test_user_file_with_output_name_is_rejected_or_backed_up(path, name):
    write_files(path, {name: "mine"})
    with pytest.raises(OutputError, match="not written by stereosal"):
        write_run(path)
    assert (path / name).read_text() == "mine"
    write_run(path, overwrite=True)
    assert read_files(path) == {**OUTPUTS, f"backup-1/{name}": "mine"}


def test_link_with_output_name_is_not_written_through(path, tmp_path):
    write_run(path)
    (path / "table.csv").rename(tmp_path / "kept.csv")
    (path / "table.csv").symlink_to(tmp_path / "kept.csv")
    write_run(path, {"table.csv": "new"}, overwrite=True)
    assert (tmp_path / "kept.csv").read_text() == OUTPUTS["table.csv"]


def test_copied_directory_counts_as_unedited(path, tmp_path):
    write_run(path)
    copy = shutil.copytree(path, tmp_path / "copy", copy_function=shutil.copyfile)
    assert write_run(copy, is_same_run=True) == []


def test_commands_with_different_names_share_directory(path):
    write_run(path)
    for _ in range(2):
        write_run(path, {"figure.png": "image"}, is_same_run=True, layout=OutputLayout(("figure.png",)))
    assert write_run(path, is_same_run=True) == []
    assert read_files(path) == {**OUTPUTS, "figure.png": "image"}


def test_outputs_without_manifest_are_identified_by_name_and_mtime(path):
    write_files(path, {**OUTPUTS, "maps/notes.txt": "mine"})
    edit_later(path / "table.csv", "own")
    write_run(path, {}, overwrite=True)
    assert read_files(path) == {"maps/notes.txt": "mine", "backup-1/table.csv": "own"}


def test_manifest_with_corrupt_lines_deletes_nothing_outside_directory(path):
    write_run(path)
    write_files(path.parent, {"outside.txt": "mine"})
    with (path / MANIFEST_FILE).open("a") as manifest:
        manifest.write(json.dumps({"name": "maps/../../outside.txt", "state": None}) + '\n[]\n{"name": "ta')
    write_run(path, {}, overwrite=True)
    assert read_files(path.parent) == {"outside.txt": "mine"}


@pytest.mark.parametrize("name", ["table.csv", "maps", "maps/0.png"])
def test_input_among_results_is_rejected_even_through_link(path, tmp_path, name):
    write_run(path)
    (tmp_path / "link").symlink_to(path / name)
    with pytest.raises(OutputError, match="is an input"):
        write_run(path, {}, overwrite=True, input_paths=[tmp_path / "link"])
    assert read_files(path) == OUTPUTS


@pytest.mark.parametrize("name", ["recording", "recording/new/out", "recording/right", "link/out"])
def test_directory_inside_input_is_rejected(tmp_path, name):
    write_files(tmp_path, {"recording/left/0.png": "", "disk/0.png": ""})
    (tmp_path / "recording" / "right").symlink_to(tmp_path / "disk")
    (tmp_path / "link").symlink_to(tmp_path / "recording")
    with pytest.raises(OutputError, match="inside the input"):
        write_run(tmp_path / name, input_paths=[tmp_path / "recording"])


def test_checkpoint_written_after_its_run_is_resumed(path):
    for progress in (1, 2):
        with open_output_directory(path, LAYOUT) as directory:
            directory.check_writable(LAYOUT.names, is_same_run=True)
            checkpoint = directory.reserve_checkpoint("maps/job.json")
        assert checkpoint.exists() == (progress == 2)
        checkpoint.parent.mkdir(exist_ok=True)
        edit_later(checkpoint, json.dumps({"format_version": 1, "fingerprint": "x", "progress": progress}))


def test_edited_marker_checkpoint_is_backed_up(path):
    content = '{"format_version": 1, "fingerprint": "x"}'
    with open_output_directory(path, LAYOUT) as directory:
        directory.reserve_checkpoint("run.json").write_text(content)
    (path / "run.json").write_text(content + " ")
    with open_output_directory(path, LAYOUT, overwrite=True) as directory:
        directory.reserve_checkpoint("run.json")
    assert read_files(path) == {"backup-1/run.json": content + " "}


def fail_with_full_disk(file):
    file.write_text("partial")
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_full_disk_during_staging_is_named_and_keeps_earlier_results(path):
    write_run(path)
    with (
        pytest.raises(OutputError, match="the disk is full"),
        open_output_directory(path, LAYOUT, overwrite=True) as directory,
        directory.stage_files() as staging_directory,
    ):
        fail_with_full_disk(staging_directory / "table.csv")
    assert read_files(path) == OUTPUTS


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_killed_run_leaves_no_lock_and_its_files_stay_recorded(path, is_edited):
    program = (
        "import os, pathlib, sys\n"
        "from stereosal_ros.io.output_directory import OutputLayout, open_output_directory\n"
        "with open_output_directory(pathlib.Path(sys.argv[1]), OutputLayout(('table.csv',))) as directory:\n"
        "    directory.reserve_file('table.csv').write_text('partial')\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -9
    if is_edited:
        edit_later(path / "table.csv", "own")
    write_run(path, is_same_run=True, overwrite=is_edited)
    assert read_files(path) == OUTPUTS | ({"backup-1/table.csv": "own"} if is_edited else {})


def test_single_file_is_locked_and_replaced_only_on_success(path):
    file = path / "curve.json"
    with stage_output_files([file]) as (staged_path,):
        staged_path.write_text("first")
        with pytest.raises(OutputError, match="another run"), stage_output_files([file], overwrite=True):
            pass
    with pytest.raises(OutputError, match="disk is full"), stage_output_files([file], (), True) as paths:
        fail_with_full_disk(paths[0])
    assert [(file.name, file.read_text()) for file in path.iterdir()] == [("curve.json", "first")]


@pytest.mark.parametrize(
    ("name", "overwrite", "reason"),
    [("old.json", False, "--overwrite"), ("input.csv", True, "is an input"), ("data", True, "a directory")],
)
def test_existing_single_file_is_rejected(tmp_path, name, overwrite, reason):
    write_files(tmp_path, {"old.json": "", "input.csv": "", "data/file": ""})
    with (
        pytest.raises(OutputError, match=reason),
        stage_output_files([tmp_path / name], [tmp_path / "input.csv"], overwrite),
    ):
        pass
