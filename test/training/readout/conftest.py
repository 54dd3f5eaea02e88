from support.semantic import pytest_collect_file  # noqa: F401
