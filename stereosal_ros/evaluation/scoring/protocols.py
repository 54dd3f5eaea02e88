"""Evaluation protocols: how maps and fixation densities are prepared for the fixation metrics."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from stereosal_ros.common.settings import create_unknown_name_error

#: The keys in run.json that differ from the field names.
_JSON_KEY_BY_FIELD = {
    "downsample_factor": "shrink",
    "max_sauc_blur": "widest_sauc_blur",
    "center_weighting": "centre_weighting",
    "weight_by_duration": "weigh_durations",
    "split_count": "splits",
    "max_viewing_time": "longest_viewing",
}


@dataclass(frozen=True)
class Protocol:
    name: str
    #: Images are downsampled by this factor before a model processes them.
    downsample_factor: int = 1
    #: The blurs to try, as σ in percent of the width; 0 is no blur.
    blurs: tuple[int, ...] = (0,)
    max_sauc_blur: int = 8
    #: Whether to multiply the map by the center weights, except for sAUC.
    center_weighting: bool = False
    #: The σ of the fixation density, in degrees.
    density_sigma: float = 1.0
    #: Whether the density weights a fixation by its duration, as its raw gaze samples would.
    weight_by_duration: bool = False
    #: The number of random splits of the observers in the split-half baseline.
    split_count: int = 10
    #: Whether to score CC against the first second of viewing, the first two, and so on.
    viewing_times: bool = False
    #: Seconds.
    max_viewing_time: int = 30
    #: A difference is significant if its p-value is below this level.
    significance: float = 0.05

    @property
    def summary(self) -> str:
        steps = [
            "half size" if self.downsample_factor == 2 else "full size",
            f"the best blur from {self.blurs[0]}% to {self.blurs[-1]}% of the width"
            if any(self.blurs)
            else "no blur",
            "center weighting except for sAUC" if self.center_weighting else "no center weighting",
            f"densities with σ = {self.density_sigma:g}°",
        ]
        return f"Protocol {self.name}: {', '.join(steps)}."

    def to_json(self) -> dict[str, Any]:
        """Return the fields under their keys in run.json."""
        return {_JSON_KEY_BY_FIELD.get(name, name): value for name, value in asdict(self).items()}


#: Uejima et al. 2023, section 4.4.
UEJIMA = Protocol("uejima", downsample_factor=2, blurs=tuple(range(1, 21)), center_weighting=True)
#: Wang et al. 2013, sections IV-D and V.
WANG = Protocol(
    "wang", density_sigma=2.0, weight_by_duration=True, split_count=100, viewing_times=True, significance=0.1
)
#: Unmodified maps, as in the MIT/Tübingen benchmark.
PLAIN = Protocol("plain")

PROTOCOLS = {protocol.name: protocol for protocol in (UEJIMA, WANG, PLAIN)}


def get_protocol(name: str, max_blur: int | None = None) -> Protocol:
    """Look up a protocol. `max_blur`, in percent of the width, replaces its blur range; 0 disables blur."""
    if name not in PROTOCOLS:
        raise create_unknown_name_error("protocol", name, PROTOCOLS)
    if max_blur is None:
        return PROTOCOLS[name]
    return replace(PROTOCOLS[name], blurs=tuple(range(1, max_blur + 1)) or (0,))
