"""The metadata that run.json and targets.json share."""

from typing import Any

from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.common.diagnostics import join_messages
from stereosal_ros.config import Config
from stereosal_ros.pipeline.pipeline import PipelineOutput


def settings_to_json(config: Config, stream_settings: StreamSettings) -> dict[str, Any]:
    """Return the value of every setting, keyed by its parameter name."""
    return {
        "preset": config.preset_name,
        **config.model_dump(mode="json", exclude={"preset_name"}),
        **stream_settings.model_dump(mode="json"),
    }


def describe_problem(output: PipelineOutput, has_calibration_source: bool) -> str | None:
    """Return the diagnostics as one line. Missing intrinsics are no problem if the user supplied none."""
    return join_messages(
        diagnostic
        for diagnostic in output.diagnostics
        if has_calibration_source or diagnostic.code != diagnostic_codes.NO_INTRINSICS
    )
