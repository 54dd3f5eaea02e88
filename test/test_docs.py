"""The manual's names, commands, parameter files and links, and its generated pages."""

import ast
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from stereosal_ros import Config, Result, StereoSaliency, Target
from stereosal_ros.cli.main import app
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.io.ros_parameters import from_ros_value
from stereosal_ros.pipeline.settings import AllSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

#: The attributes that the manual of 0.1.0 uses, by their owner. Users' programs depend on them.
RELEASED_NAMES = {
    "stereosal_ros": "Calibration CalibrationError Config ImageError Result SettingsError StereoSaliency "
    "StereosalError Target",
    "stereosal_ros.Calibration": "fx fy cx cy baseline cx_right",
    "stereosal_ros.Config": "preset",
    "stereosal_ros.Result": "saliency near zero far disparity groups target targets zero_disparity "
    "zero_halfwidth reused",
    "stereosal_ros.Target": "u v disparity score id direction point",
    "stereosal_ros.StereoSaliency": "process config reset set_mask set_bias",
    "stereosal_ros.offline.replay": "Extras Selection replay",
    "stereosal_ros.offline.replay.Extras": "maps video bag only",
    "stereosal_ros.offline.replay.Selection": "left right depth disparity depth_scale disparity_scale "
    "left_info right_info start end fps",
    "stereosal_ros.offline.replay.JobResult": "name error result",
    "stereosal_ros.evaluation.dataset": "read_dataset",
    "stereosal_ros.evaluation.dataset.reader.Dataset": "half",
    "stereosal_ros.evaluation.dataset.stimulus.Stimulus": "left right",
    "stereosal_ros.evaluation.scorer": "Scorer",
    "stereosal_ros.evaluation.scorer.Scorer": "score",
}

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def list_code_blocks(language):
    texts = (page.read_text("utf-8") for page in PAGES)
    return [code for text in texts for name, code in CODE_BLOCK.findall(text) if name == language]


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", read_prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def has_attribute(owner, name):
    """A field without a default is not an attribute of its dataclass or model."""
    return hasattr(owner, name) or name in getattr(owner, "__annotations__", ())


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs/reference.py"))


@pytest.mark.parametrize("owner_name", RELEASED_NAMES)
def test_released_names_resolve(owner_name):
    owner = pkgutil.resolve_name(owner_name)
    assert [name for name in RELEASED_NAMES[owner_name].split() if not has_attribute(owner, name)] == []


def test_imports_in_examples_resolve():
    statements = [node for code in list_code_blocks("python") for node in ast.parse(code).body]
    imports = [
        (statement.module, alias.name)
        for statement in statements
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith("stereosal_ros")
        for alias in statement.names
    ]
    assert ("stereosal_ros", "StereoSaliency") in imports
    assert [
        (module, name) for module, name in imports if not hasattr(pkgutil.resolve_name(module), name)
    ] == []


def test_mentioned_attributes_resolve():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    core = StereoSaliency()
    owners = {"core": core, "stereosaliency": core, "config": Config, "result": Result, "target": Target}
    # A name after a slash or a dot, or before `py`, is part of a path.
    mentions = re.findall(rf"(?i)(?<![\w/.])({'|'.join(owners)})\.(?!py\b)(\w+)", text)
    assert ("core", "process") in mentions
    assert [(owner, name) for owner, name in mentions if not has_attribute(owners[owner.lower()], name)] == []
    for dotted_name in re.findall(r"`(stereosal_ros(?:\.\w+)+)`", text):
        assert pkgutil.resolve_name(dotted_name)


def test_example_commands_use_existing_options():
    commands = typer.main.get_command(app).commands
    lines = "".join(list_code_blocks("sh")).replace("\\\n", "").splitlines()
    invocations = [shlex.split(line, comments=True) for line in lines if line.startswith("stereosal ")]
    assert invocations
    for _, name, *arguments in invocations:
        options = {each for option in commands[name].params for each in option.opts + option.secondary_opts}
        assert {argument for argument in arguments if argument.startswith("-")} <= options, name


def test_example_parameter_files_are_valid():
    validators = {"/**/stereosal": AllSettings.from_values, "/**/stereosal_gaze": GazeSettings}
    sections = [section for code in list_code_blocks("yaml") for section in yaml.safe_load(code).items()]
    assert sections
    for node, section in sections:
        values = {name: from_ros_value(value) for name, value in section["ros__parameters"].items()}
        assert validators[node](**values) != validators[node]()


@for_each_page
def test_relative_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page)):
        relative_path, _, anchor = link.partition("#")
        path = page.parent / relative_path if relative_path else page
        assert path.exists(), link
        assert not anchor or anchor in list_anchors(path), link


def test_readme_links_every_page():
    readme = read_prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


def test_generated_files_are_current(reference):
    for path, content in reference["generate_files"]().items():
        assert path.read_text("utf-8") == content, "run make reference"


def test_every_diagnostic_code_has_description(reference):
    descriptions = dict(reference["list_diagnostic_codes"]())
    assert "swapped_views" in descriptions
    assert [code for code, description in descriptions.items() if not description] == []
