BIN := .venv/bin

# Beside ROS, .venv sees the system's packages, and keeps its NumPy and OpenCV: cv_bridge is built on them.
ifneq ($(ROS_DISTRO)$(filter workspace,$(MAKECMDGOALS)),)
KIND := system
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
VENV_OPTIONS := --system-site-packages
PIP_OPTIONS := --constraint .venv/constraints.txt
export STEREOSAL_FROM_SYSTEM := rclpy $(shell $(PYTHON) -c 'import cv2' 2>/dev/null && echo cv2)
else
KIND := standalone
VERSION_FILE := .python-version
# Expanded only when an environment is created.
PYTHON ?= $(or $(shell tools/find_python.sh),$(error no Python $(shell cat .python-version)))
ifneq ($(wildcard .venv/system.created),)
$(error .venv belongs to a ROS installation, whose workspace may run on it: source its setup.bash, or delete .venv)
endif
endif

.PHONY: demo test test-fast test-jazzy check workspace reference

demo: .venv/$(KIND).demo.installed
	$(BIN)/stereosal compile
	$(BIN)/stereosal demo

test: check
	$(BIN)/stereosal compile
	$(BIN)/stereosal download || echo "The tests that need the semantic backbone can't run."
	$(BIN)/python -m pytest -m "not ros" --numprocesses auto --maxprocesses 4
	$(BIN)/python -m pytest -m ros

test-fast: .venv/$(KIND).test.installed
	$(BIN)/stereosal compile
	$(BIN)/python -m pytest -m "not slow and not ros" --numprocesses auto --maxprocesses 4

test-jazzy: .venv-jazzy/installed
	.venv-jazzy/bin/python -m pytest -m ros test/ros

check: .venv/$(KIND).test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/check_dependencies.py

workspace: $(patsubst %,.venv/$(KIND).%.installed,colcon $(EXTRAS))
	$(BIN)/stereosal compile
	@echo "Now run this in the workspace: $(abspath $(BIN))/python -m colcon build"

reference: .venv/$(KIND).test.installed
	$(BIN)/python docs/reference.py
	$(BIN)/python tools/record_signatures.py

.venv/$(KIND).%.installed: setup.py .venv/$(KIND).created
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[$*]"
	touch $@

# A standalone environment is replaced once ROS is sourced, so that ROS from PyPI never shadows it.
.venv/$(KIND).created: $(VERSION_FILE)
	"$(PYTHON)" -m venv $(VENV_OPTIONS) $(if $(wildcard .venv/*.created),--clear) .venv
ifeq ($(KIND),system)
	$(BIN)/python -m pip install --quiet --upgrade pip
	"$(PYTHON)" -c 'import numpy; print("numpy==" + numpy.__version__)' > .venv/constraints.txt
endif
	touch $@

.venv-jazzy/installed: setup.py .python-version
	$(if $(ROS_DISTRO),$(error ROS $(ROS_DISTRO) is sourced: run make test, or use a shell without ROS))
	"$(PYTHON)" -m venv --clear .venv-jazzy
	.venv-jazzy/bin/python -m pip install --quiet --editable ".[test-jazzy]"
	touch $@
