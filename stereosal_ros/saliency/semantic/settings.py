"""Settings of the `semantic` preset."""

from pydantic import Field

from stereosal_ros.common.settings import Settings


class SemanticSettings(Settings):
    semantic_weight: float = Field(
        1.0, ge=0, le=100, description="Weight of the `semantic` preset's learned map; 0 disables it."
    )
    semantic_readout: str = Field(
        "mobilenetv3",
        min_length=1,
        description="The readout, which also selects the backbone: `mobilenetv3`, the slower and more "
        "accurate `dinov2`, or a file from `stereosal train`.",
    )
    semantic_folder: str | None = Field(
        None, description="Directory of the backbone's weights. Unset: the Hugging Face cache."
    )
