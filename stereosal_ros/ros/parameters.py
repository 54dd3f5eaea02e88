"""ROS parameters, generated from the declarations of settings."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.errors import SettingsError
from stereosal_ros.io.ros_parameters import ParameterSpec, from_ros_value, to_ros_value

SettingsType = TypeVar("SettingsType")


class NodeParameters(Generic[SettingsType]):
    """Declares a node's parameters, and keeps `settings` synchronized with them.

    `create_settings` takes the user's overrides as keywords, and `get_values` returns all effective values,
    so the defaults of a preset appear in the parameters too. `on_change` rejects new settings by raising.
    """

    def __init__(
        self,
        node: Node,
        fields: Mapping[str, FieldInfo],
        create_settings: Callable[..., SettingsType],
        on_change: Callable[[SettingsType], object],
        get_values: Callable[[Any], Mapping[str, Any]] = dict,
    ) -> None:
        self._node, self._create_settings, self._on_change, self._get_values = (
            node,
            create_settings,
            on_change,
            get_values,
        )
        self._overrides: dict[str, Any] = {}
        # rclpy has no public view of the overrides that were never declared.
        for name, parameter in node._parameter_overrides.items():
            if name in fields:
                self._overrides[name] = from_ros_value(parameter.value)
            elif not node.has_parameter(name) and not name.startswith("qos_overrides."):
                node.get_logger().warning(
                    f"ignoring an {create_unknown_name_error('parameter', name, fields)}"
                )
        self.settings = create_settings(**self._overrides)
        self._names = set(fields)
        for name, value in self._get_effective_values().items():
            node.declare_parameter(
                name, value, _create_descriptor(ParameterSpec.from_field(fields[name])), ignore_override=True
            )
        self._is_syncing = False
        #: The parameters of the latest request, including those that it sets to their previous value.
        self.assigned_names: set[str] = set()
        # Humble has no callback for after a change, so this runs in the executor's next iteration.
        self._sync_trigger = node.create_guard_condition(self._sync_parameters)
        node.add_on_set_parameters_callback(self._on_set_parameters)

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {
            parameter.name: parameter.value for parameter in parameters if parameter.name in self._names
        }
        if self._is_syncing or not changes:
            return SetParametersResult(successful=True)
        self.assigned_names = set(changes)
        overrides = {**self._overrides, **{name: from_ros_value(value) for name, value in changes.items()}}
        try:
            if None in changes.values():
                raise SettingsError(f"parameter {', '.join(changes)} can't be deleted")
            settings = self._create_settings(**overrides)
            self._on_change(settings)
        except Exception as error:  # An uncaught exception would leave the service call unanswered.
            self._node.get_logger().warning(f"rejected parameter change: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        self._overrides, self.settings = overrides, settings
        self._sync_trigger.trigger()
        return SetParametersResult(successful=True)

    def _sync_parameters(self) -> None:
        stale_parameters = [
            Parameter(name, value=value)
            for name, value in self._get_effective_values().items()
            if repr(self._node.get_parameter(name).value) != repr(value)
        ]
        self._is_syncing = True
        self._node.set_parameters(stale_parameters)
        self._is_syncing = False

    def _get_effective_values(self) -> dict[str, Any]:
        values = self._get_values(self.settings)
        return {name: to_ros_value(value) for name, value in values.items() if name in self._names}


def _create_descriptor(spec: ParameterSpec) -> ParameterDescriptor:
    # Dynamic typing accepts 1 for 1.0 and "none" for an unset value. The settings validate the type.
    descriptor = ParameterDescriptor(
        description=spec.description, additional_constraints=spec.constraints, dynamic_typing=True
    )
    minimum, maximum = spec.minimum, spec.maximum
    if minimum is not None and spec.json_type == "integer":
        maximum = 2**31 - 1 if maximum is None else maximum
        descriptor.integer_range = [IntegerRange(from_value=int(minimum), to_value=int(maximum))]
    elif minimum is not None and spec.json_type == "number":
        maximum = sys.float_info.max if maximum is None else maximum
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=float(minimum), to_value=float(maximum))
        ]
    return descriptor
