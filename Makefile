# Every target sets up what it needs in .venv, and none needs root.

PYTHON ?= python3
OUT ?= out/demo
BIN := .venv/bin
SUBJECT = "$(or $(SCENE),$(OUT)/scene.usdz)" "$(or $(LOG),$(OUT)/log)"
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench bench-scenes bench-vehicles bench-physics bench-tracking bench-sensors bench-scenarios bench-data install

# make demo [LOG=path/to/a/drive] [OUT=folder]
demo: install
	$(BIN)/real2sim demo $(if $(LOG),"$(LOG)") -o "$(OUT)"
	@echo "First put real2sim on your path: . $(BIN)/activate"

test: .venv/dev.stamp
	$(BIN)/python -m pytest

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench [SCENE=scene.usdz LOG=its/drive], by default those of `make demo`
bench: install
	$(BIN)/python -m tools.benchmarks.rasteriser $(SUBJECT)
	$(BIN)/python -m tools.benchmarks.standard_only $(SUBJECT)
	$(BIN)/python -m tools.benchmarks.dragging "$(or $(SCENE),$(OUT)/scene.usdz)"

# make bench-scenes LOG=a/drive: about an hour.
bench-scenes: install
	$(BIN)/python -m tools.benchmarks.off_path street out/street
	$(BIN)/python -m tools.benchmarks.off_path street out/rolling --rolling
	$(BIN)/python -m tools.benchmarks.ingredients out/ingredients
	$(BIN)/python -m tools.benchmarks.ingredients out/ingredients --drive "$(or $(LOG),$(OUT)/log)"
	$(BIN)/python -m tools.benchmarks.step_memory --rolling

# make bench-vehicles LOG=its/drive [ACTOR=van_0]: about half an hour. It downloads a detector.
bench-vehicles: install
	$(INSTALL) ".[bench]"
	$(BIN)/python -m tools.benchmarks.bodywork_price "$(or $(LOG),$(OUT)/log)" out/price
	$(BIN)/python -m tools.benchmarks.detector $(or $(ACTOR),car_0) out/price/detector.jpg out/price/whole.usdz out/price/free.usdz
	$(BIN)/python -m tools.benchmarks.whole_vehicles out/odd
	$(BIN)/python -m tools.benchmarks.whole_vehicles out/hard --hard

# make bench-physics, after `make demo`: about ten minutes.
bench-physics: install
	$(INSTALL) ".[bench-physics]"
	$(BIN)/python -m tools.benchmarks.solver
	$(BIN)/python -m tools.benchmarks.random_crashes
	$(BIN)/python -m tools.benchmarks.crash_videos "$(OUT)/scene.usdz" out/crashes

# make bench-tracking LOG=a/drive/with/labels: about five minutes.
bench-tracking: install
	$(BIN)/python -m tools.benchmarks.tracking "$(or $(LOG),$(OUT)/log)" --steps 2500

# make bench-sensors LOG=a/drive: about half an hour.
bench-sensors: install
	$(BIN)/python -m tools.benchmarks.carline out/carline
	$(BIN)/python -m tools.benchmarks.flow out/carline/scene.usdz out/carline/log
	$(BIN)/python -m tools.benchmarks.sensor_sets out/carline/scene.usdz
	$(BIN)/python -m tools.benchmarks.weather out/carline/scene.usdz --street-seed 0
	$(BIN)/real2sim reconstruct "$(or $(LOG),$(OUT)/log)" -o out/drive.usdz --holdout 4 --minutes 5
	$(BIN)/real2sim evaluate out/drive.usdz "$(or $(LOG),$(OUT)/log)"
	$(BIN)/python -m tools.benchmarks.harmoniser out/drive.usdz "$(or $(LOG),$(OUT)/log)"

# make bench-scenarios, after `make demo`: about 20 minutes.
bench-scenarios: install
	$(INSTALL) psutil
	$(BIN)/python -m tools.benchmarks.closed_loop "$(or $(SCENE),$(OUT)/scene.usdz)" out/loop

# make bench-data LOG=a/kitti/drive: about 40 minutes. It downloads a detector.
bench-data: install
	$(BIN)/python -m tools.benchmarks.data_gain out/gain
	$(INSTALL) ".[bench]"
	$(BIN)/real2sim reconstruct "$(LOG)" -o out/drive.usdz --holdout 4 --minutes 5
	$(BIN)/python -m tools.benchmarks.agreement out/drive.usdz "$(LOG)" out/agreement

install: .venv/install.stamp

.venv/install.stamp: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev.stamp: .venv/install.stamp
	$(INSTALL) ".[dev]"
	touch $@

include $(wildcard make/*.mk)
