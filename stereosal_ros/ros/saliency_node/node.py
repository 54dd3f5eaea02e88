"""The saliency node. The executor's thread synchronizes images, and a worker processes the pairs."""

import gc
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PointStamped, Vector3Stamped
from std_msgs.msg import UInt32
from std_srvs.srv import Trigger

from stereosal_ros.camera.decoding import decode_image
from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import StereosalError
from stereosal_ros.kernels.jit import CompileListener
from stereosal_ros.pipeline.attention_commands import AttentionCommands
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.pipeline.settings import AllSettings
from stereosal_ros.ros.adaptive_subscription import POLL_PERIOD, AdaptiveSubscription
from stereosal_ros.ros.managed_node import ManagedNode
from stereosal_ros.ros.messages import get_xyz
from stereosal_ros.ros.parameters import NodeParameters
from stereosal_ros.ros.saliency_node.backlog import PairBacklog, PendingPair
from stereosal_ros.ros.saliency_node.diagnostics import DiagnosticsPublisher
from stereosal_ros.ros.saliency_node.publishers import OutputPublishers
from stereosal_ros.ros.saliency_node.subscriptions import IMAGE_TYPES, CameraSubscriptions
from stereosal_ros.ros.saliency_node.warmup import COMPILE_NOTICE, WARMUP_STATUS, warm_up_pipeline
from stereosal_ros.ros.saliency_node.worker import Worker
from stereosal_ros.ros.timers import create_steady_timer, trigger_if_due_soon
from stereosal_ros.ros.topic_names import validate_topic_names
from stereosal_ros.ros.transform_listener import TransformListener


class SaliencyNode(ManagedNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("stereosal", **options)
        # Created first, because rclpy also destroys a node whose construction failed.
        self._worker = Worker(lambda error: self._diagnostics.record_error(error))
        self._node_parameters = NodeParameters(
            self,
            AllSettings.get_setting_fields(),
            AllSettings.from_values,
            self._on_settings,
            AllSettings.get_values,
        )
        settings = self._node_parameters.settings
        self._pipeline = Pipeline(settings.config)
        self._validated_config = settings.config
        self._warmed_up_key: object = None
        self._backlog = PairBacklog()
        self._transforms = TransformListener(self)
        self._commands = AttentionCommands(self._pipeline.core, self._transforms.poses)
        self._outputs = OutputPublishers(self)
        self._camera_subscriptions = CameraSubscriptions(self, self._on_stereo_frame)
        self._diagnostics = DiagnosticsPublisher(self, self._camera_subscriptions)
        CompileListener(self._log_compile_notice).register()
        self._command_subscriptions = [
            AdaptiveSubscription(self, IMAGE_TYPES, ["~/bias"], self._on_bias, depth=1),
            AdaptiveSubscription(self, [PointStamped], ["~/focus"], self._on_focus),
            AdaptiveSubscription(self, [Vector3Stamped], ["~/inhibit"], self._on_inhibit),
            AdaptiveSubscription(self, [UInt32], ["~/focus_id"], self._on_focus_id),
            AdaptiveSubscription(self, [UInt32], ["~/inhibit_id"], self._on_inhibit_id, depth=32),
        ]
        self.create_service(Trigger, "~/reset", self._on_reset)
        self._poll_timer = create_steady_timer(self, POLL_PERIOD, self._refresh_subscriptions)
        self._on_settings(settings)
        self.start_lifecycle(settings.node.autostart)

    def destroy_node(self) -> None:
        self._worker.stop(timeout=0.2)
        super().destroy_node()

    # On the executor's thread.

    def reset_state(self) -> None:
        self._worker.submit_job("reset", self._reset_core)

    def _on_settings(self, settings: AllSettings) -> None:
        validate_topic_names(self, settings.node)
        validate_topic_names(self, settings.stream)
        if settings.config != self._validated_config:
            # Raises if the settings need a package or a file that is missing.
            self._validated_config = StereoSaliency(settings.config).config
        reload_calibration = any(
            name.endswith("calibration_file") for name in self._node_parameters.assigned_names
        )
        self._camera_subscriptions.apply_settings(settings.stream, settings.node, reload_calibration)
        self._transforms.apply_settings(settings.stream)
        self._worker.submit_job("settings", partial(self._apply_settings, settings))

    def _on_stereo_frame(self, stereo_frame: StereoFrame) -> None:
        arrival_time = time.monotonic()
        try:
            if self._transforms.poses.is_enabled:
                self._transforms.take_messages()
        finally:  # A corrupt pose message must not drop the pair.
            if self.pause_reason is None:
                pair = PendingPair(stereo_frame, arrival_time)
                self._diagnostics.drop_counts["busy"] += self._backlog.add_pair(pair)
                self._worker.submit_job("pair", self._process_next_pair)
        # A timer callback that runs when the next image arrives can make Fast DDS drop that image.
        trigger_if_due_soon(self._poll_timer)
        trigger_if_due_soon(self._diagnostics.timer)

    def _refresh_subscriptions(self) -> None:
        self._camera_subscriptions.refresh_profiles()
        self._transforms.refresh_profiles()
        for subscription in self._command_subscriptions:
            subscription.refresh_profile()
        if self._transforms.poses.is_enabled:
            self._transforms.take_messages()

    def _on_bias(self, image: Any) -> None:
        # bias_timeout starts at the next frame, because the sender's clock may differ from the camera's.
        self._worker.submit_job("bias", lambda: self._pipeline.core.set_bias(decode_image(image)))

    def _on_focus(self, message: PointStamped) -> None:
        self._submit_command("focus", self._commands.set_focus, message.header, get_xyz(message.point))

    def _on_inhibit(self, message: Vector3Stamped) -> None:
        duration = self._node_parameters.settings.node.inhibit_duration
        self._submit_command(
            "inhibit", self._commands.inhibit_direction, message.header, get_xyz(message.vector), duration
        )

    def _on_focus_id(self, message: UInt32) -> None:
        self._worker.submit_job("focus", partial(self._commands.set_focus_id, message.data))

    def _on_inhibit_id(self, message: UInt32) -> None:
        duration = self._node_parameters.settings.node.inhibit_duration
        job = partial(self._commands.inhibit_object, message.data, duration)
        self._worker.submit_job(f"inhibit {message.data}", job)

    def _submit_command(
        self, name: str, command: Callable[..., None], header: Any, *arguments: object
    ) -> None:
        def run_command() -> None:
            try:
                command(header.frame_id, get_stamp_ns(header), *arguments)
            except StereosalError as error:
                self._diagnostics.record_rejection(f"rejected a message on ~/{name}: {error}")

        self._transforms.take_messages()
        self._worker.submit_job(name, run_command)

    def _on_reset(self, *_: object) -> Trigger.Response:
        self.reset_state()
        return Trigger.Response(success=True, message="objects, odometry, focus and bias are discarded")

    # On the worker's thread.

    def _apply_settings(self, settings: AllSettings) -> None:
        if settings.config != self._pipeline.config:
            self._pipeline.config = settings.config
        warmup_key = settings.config.preset_name, settings.stream.layout
        if warmup_key != self._warmed_up_key:
            self._warmed_up_key, self._diagnostics.startup_status = warmup_key, WARMUP_STATUS
            try:
                warm_up_pipeline(self._pipeline, settings.stream.layout, self._log_compile_notice)
            finally:
                self._diagnostics.startup_status = None
                self._commands.reset()
            # A full collection would otherwise traverse all of Numba's objects during a frame.
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self.get_logger().info(f"ready, with the preset {settings.config.preset_name}")

    def _reset_core(self) -> None:
        self._pipeline.core.reset()
        self._commands.reset()

    def _process_next_pair(self) -> None:
        if pair := self._backlog.pop_pair():
            if self._backlog:  # One job for each pair, so that commands do not wait for the whole backlog.
                self._worker.submit_job("pair", self._process_next_pair)
            start_time = time.perf_counter()
            self._process_frame(*pair)
            self._backlog.record_duration(time.perf_counter() - start_time)

    def _process_frame(self, stereo_frame: StereoFrame, arrival_time: float) -> None:
        reference = stereo_frame.get_reference(self._pipeline.config.reference)
        pose = self._transforms.poses.get_pose(reference.frame_id, reference.stamp_ns)
        try:
            output = self._pipeline.process(stereo_frame, pose.matrix, pose.world_frame)
            recall_direction = self._commands.process_output(output, self._outputs.has_head)
            if self.pause_reason is None:
                self._diagnostics.drop_counts["unsent"] += self._outputs.publish_output(
                    output, recall_direction
                )
        except Exception:
            self._diagnostics.drop_counts["error"] += 1
            raise
        self._diagnostics.record_output(output, time.monotonic() - arrival_time, pose.diagnostic)

    def _log_compile_notice(self) -> None:
        if self._diagnostics.startup_status != COMPILE_NOTICE:
            self._diagnostics.startup_status = self._diagnostics.startup_status and COMPILE_NOTICE
            self.get_logger().info(COMPILE_NOTICE)
