"""The interface of the replay writers."""

from abc import ABC, abstractmethod

from stereosal_ros.pipeline.pipeline import PipelineOutput


class Writer(ABC):
    #: The free disk space that the next `write` and the final `close` may need.
    reserved_bytes = 0

    @abstractmethod
    def write(self, output: PipelineOutput) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
