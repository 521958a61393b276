# Exports in the formats' own devkits, which pin NumPy 1 and so have an environment to themselves.

DEVKITS := build/devkits
EXPORTS ?= out/exports
EXPORT_OPTIONS ?= --duration 0.4 --fps 10

.PHONY: check-exports

# make check-exports [SCENE=scene.usdz] [EXPORT_OPTIONS="--rig suv --frames 0:4"], by default after `make demo`
check-exports: install $(DEVKITS)/ready.stamp
	for format in nuscenes kitti coco; do \
		$(BIN)/real2sim export "$(or $(SCENE),$(OUT)/scene.usdz)" -o "$(EXPORTS)/$$format" --format $$format \
			$(EXPORT_OPTIONS) || exit; \
	done
	$(DEVKITS)/bin/python tools/check_exports.py "$(EXPORTS)"

$(DEVKITS)/ready.stamp:
	$(PYTHON) -m venv $(DEVKITS)
	$(DEVKITS)/bin/python -m pip install --quiet nuscenes-devkit==1.2.0 pycocotools==2.0.11
	touch $@
