"""Renders the report as one self-contained HTML file."""

import base64
from importlib.metadata import version

from jinja2 import Environment, PackageLoader

from stereosal_ros.evaluation.report.galleries import iter_galleries
from stereosal_ros.evaluation.report.plots import render_plots
from stereosal_ros.evaluation.report.tables import iter_report_tables
from stereosal_ros.evaluation.scoring.results import Results


def render_report(results: Results) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return environment.get_template("page.html.jinja").render(
        results=results,
        tables=iter_report_tables(results),
        plots=[(caption, base64.b64encode(svg.encode()).decode()) for caption, svg in render_plots(results)],
        galleries=iter_galleries(results),
        version=version("stereosal_ros"),
    )
