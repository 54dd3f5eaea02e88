"""Writes docs/reference/ and config/stereosal.yaml from the declarations: `make reference`."""

import ast
import inspect
import json
import re
import textwrap
from pathlib import Path

import typer

import stereosal_ros
from stereosal_ros import Calibration, Config, Result, StereoSaliency, Target
from stereosal_ros.cli.main import app
from stereosal_ros.config import PRESETS
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.evaluation.dataset import read_dataset
from stereosal_ros.evaluation.scorer import Scorer
from stereosal_ros.io.ros_parameters import UNSET, ParameterSpec, to_ros_value
from stereosal_ros.offline.replay import Extras, Selection, replay
from stereosal_ros.pipeline.settings import AllSettings
from stereosal_ros.pipeline.topics import TOPICS

ROOT = Path(__file__).resolve().parents[1]
#: Each node's parameters and their defaults.
NODES = {
    "stereosal": (AllSettings.get_setting_fields(), AllSettings.from_values().get_values()),
    "stereosal_gaze": (GazeSettings.model_fields, dict(GazeSettings())),
}
#: The public classes and functions, by the module that users import them from.
PUBLIC_API = {
    "stereosal_ros": (StereoSaliency, Config, Calibration, Result, Target),
    "stereosal_ros.offline.replay": (replay, Selection, Extras),
    "stereosal_ros.evaluation.dataset": (read_dataset,),
    "stereosal_ros.evaluation.scorer": (Scorer,),
}
PAGE_HEADER = "<!-- `make reference` writes this page from the source. Do not edit it. -->\n"
FILE_HEADER = f"""\
# Every parameter with its default; `make reference` writes this file. Copy it, and uncomment what you
# change: a value that is set here stays when the preset changes. {UNSET} leaves a value unset.
"""


def format_yaml_value(value):
    return UNSET if value is None else json.dumps(to_ros_value(value))


def format_table(heading, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (heading, *rows)]
    lines.insert(1, " | ".join("---" for _ in heading))
    return "\n".join(f"| {line} |" for line in lines)


def format_names(names):
    return ", ".join(f"`{name}`" for name in names)


def get_doc_comment(source_lines, statement):
    """Return the text of the `#:` comment above `statement`, or an empty string."""
    start = end = statement.lineno - 1
    while source_lines[start - 1].lstrip().startswith("#:"):
        start -= 1
    return " ".join(line.lstrip().removeprefix("#: ") for line in source_lines[start:end])


def format_parameter_table(node):
    fields, defaults = NODES[node]
    specs = {name: ParameterSpec.from_field(field) for name, field in fields.items()}
    return format_table(
        ("Parameter", "Default", "Values", "Meaning"),
        (
            (f"`{name}`", f"`{format_yaml_value(defaults[name])}`", spec.constraints, spec.description)
            for name, spec in specs.items()
        ),
    )


def format_preset_table():
    _, defaults = NODES["stereosal"]
    rows = []
    for preset in PRESETS:
        values = AllSettings.from_values(preset=preset).get_values()
        changed_names = [name for name in defaults if "preset" not in name and values[name] != defaults[name]]
        changes = (f"{name}: {format_yaml_value(values[name])}" for name in changed_names)
        rows.append((f"`{preset}`", format_names(changes)))
    return format_table(("Preset", "Defaults that differ"), (row for row in rows if row[1]))


def iter_parameter_page():
    yield "# Parameters"
    yield (
        "A setting has the same name as a ROS parameter, a YAML key, a `--set KEY=VALUE` option and a "
        f"keyword of `Config`. The value `{UNSET}` unsets it. [The nodes](../node.md#parameters) explains "
        "how parameters change at run time."
    )
    for node in NODES:
        yield from (f"## `{node}`", format_parameter_table(node))
    yield "## Presets"
    yield "Changing `preset` applies that preset's defaults to every parameter that you have not set."
    yield format_preset_table()


def iter_topic_page():
    yield "# Output topics"
    yield (
        "The node `stereosal` publishes these topics reliably, with the reference image's stamp, and builds "
        "a message only while its topic has a subscriber. [The nodes](../node.md) lists the inputs and "
        "services, and describes the fields and frames of the outputs."
    )
    yield format_table(
        ("Topic", "Type", "Content"),
        (
            (f"`~/{name}`", topic.type.replace("/msg", ""), topic.description)
            for name, topic in TOPICS.items()
        ),
    )


def format_option_row(option):
    """Use only the declaration, since the text of `--help` differs between typer releases."""
    names = option.opts + option.secondary_opts if option.param_type_name == "option" else []
    suffix = " [required]" if option.required else ""
    if option.show_default and option.default is not False and option.default not in (None, ""):
        suffix = f" [default: {'on' if option.default is True else option.default}]"
    usage = f"{', '.join(names)} {option.metavar or ''}".strip()
    return f"`{usage}`", option.help + suffix


def iter_command_page():
    yield "# Commands"
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"## `stereosal {name}`", inspect.cleandoc(command.help))
        yield format_table(("Argument", "Meaning"), map(format_option_row, command.params))


def format_signature(name, function):
    """Return the call of `function` with its parameters' names and defaults."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    # A default's repr can be long, or contain an address.
    parameters = [
        parameter
        if parameter.default is parameter.empty or isinstance(parameter.default, str | float | int | None)
        else parameter.replace(default=...)
        for parameter in parameters
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...")


def format_docstring(definition):
    """Convert the sections of a Google-style docstring to Markdown lists."""
    text = re.sub(r"\n {8}", " ", ast.get_docstring(definition) or "")
    text = re.sub(
        r"(?m)^ {4}([*\w]+(?:, \w+)*):", lambda match: f"- {format_names(match[1].split(', '))}:", text
    )
    text = re.sub(r"(?m)^(Args|Returns|Raises|Attributes):$", r"**\1**\n", text)
    return re.sub(r"(?m)^ {4}", "", text)


def list_attribute_rows(definition, source_lines):
    """Return the fields and properties of a class. A field without a comment joins the previous row."""
    rows = []
    for statement in definition.body:
        if isinstance(statement, ast.AnnAssign):
            name, comment = statement.target.id, get_doc_comment(source_lines, statement)
            if name.startswith("_"):
                continue
            if comment:
                rows.append(([name], comment))
            elif rows:
                rows[-1][0].append(name)
        elif is_property(statement) and is_documented_public(statement):
            rows.append(([statement.name], " ".join(ast.get_docstring(statement).split())))
    return [(format_names(names), meaning) for names, meaning in rows]


def is_property(statement):
    return any(ast.unparse(each).endswith("property") for each in getattr(statement, "decorator_list", ()))


def is_documented_public(statement):
    is_function = isinstance(statement, ast.FunctionDef)
    return is_function and not statement.name.startswith("_") and ast.get_docstring(statement)


def iter_api_sections(member):
    source = inspect.getsource(member)
    (definition,), name = ast.parse(source).body, member.__name__
    yield f"### `{name}`"
    if member not in (Result, Target, Config, Selection):
        yield f"```text\n{format_signature(name, member)}\n```"
    yield format_docstring(definition)
    if member is Config:
        yield "Its keywords are the [parameters](parameters.md#stereosal) from `reference` on."
        yield "#### `Config.preset(name='live', **settings)`"
        yield Config.preset.__doc__
    elif member is Selection:
        rows = ((f"`{key}`", field.description) for key, field in Selection.model_fields.items())
        yield format_table(("Keyword", "Meaning"), rows)
    elif inspect.isclass(member):
        if rows := list_attribute_rows(definition, source.splitlines()):
            yield format_table(("Attribute", "Meaning"), rows)
        for method in definition.body:
            if is_documented_public(method) and not is_property(method):
                yield f"#### `{format_signature(method.name, getattr(member, method.name))}`"
                yield format_docstring(method)


def iter_api_page():
    yield "# Python API"
    yield "[The library](../library.md) has examples. Names that the manual does not mention are private."
    for module_name, members in PUBLIC_API.items():
        yield f"## `{module_name}`"
        for member in members:
            yield from iter_api_sections(member)
    yield "## Errors"
    names = [name for name in stereosal_ros.__all__ if name.endswith("Error")]
    rows = ((f"`stereosal_ros.{name}`", getattr(stereosal_ros, name).__doc__) for name in names)
    yield format_table(("Exception", "Meaning"), rows)


def list_diagnostic_codes():
    """Return each constant `SOME_CODE = "some_code"` of a module with diagnostics, and its comment."""
    codes = {}
    for path in (ROOT / "stereosal_ros").rglob("*.py"):
        source = path.read_text("utf-8")
        for statement in ast.parse(source).body if "Diagnostic" in source else ():
            match statement:
                case ast.Assign([ast.Name(name)], ast.Constant(code)) if code == name.lower():
                    codes[code] = get_doc_comment(source.splitlines(), statement)
    return sorted(codes.items())


def iter_diagnostic_page():
    yield "# Diagnostic codes"
    yield (
        "A condition that does not stop the processing is a `Diagnostic` with a `code` and a `message`. "
        "Programs compare the code, as in `Result.diagnostics`. The log, `/diagnostics` and `run.json` show "
        "the message, which [Troubleshooting](../troubleshooting.md) explains."
    )
    yield format_table(("Code", "Meaning"), ((f"`{code}`", text) for code, text in list_diagnostic_codes()))


def format_defaults_file():
    lines = [FILE_HEADER]
    for node, (fields, defaults) in NODES.items():
        lines.append(f"/**/{node}:\n  ros__parameters:")
        for index, (name, field) in enumerate(fields.items()):
            spec = ParameterSpec.from_field(field)
            comment = f"{spec.description} [{spec.constraints}]"
            lines += textwrap.wrap(comment, 110, initial_indent="    ## ", subsequent_indent="    ## ")
            # ROS rejects a section without any value.
            lines.append(f"    {'# ' if index else ''}{name}: {format_yaml_value(defaults[name])}\n")
    return "\n".join(lines)


def generate_files():
    """Return the expected content of each generated file, by path."""
    pages = {
        "parameters.md": iter_parameter_page(),
        "topics.md": iter_topic_page(),
        "commands.md": iter_command_page(),
        "api.md": iter_api_page(),
        "diagnostics.md": iter_diagnostic_page(),
    }
    files = {
        ROOT / "docs" / "reference" / name: PAGE_HEADER + "\n\n".join(blocks) + "\n"
        for name, blocks in pages.items()
    }
    return files | {ROOT / "config" / "stereosal.yaml": format_defaults_file()}


if __name__ == "__main__":
    for path, content in generate_files().items():
        path.write_text(content, "utf-8")
