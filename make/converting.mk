# Conversion against NVIDIA's converter, which pins its own NumPy and so has an environment to itself.

PEER_ENV := build/usd-convert-gsplat

.PHONY: bench-converting

bench-converting: install $(PEER_ENV)/ready.stamp
	$(BIN)/python -m tools.benchmarks.converting $(PEER_ENV)/bin/usd-convert-gsplat

$(PEER_ENV)/ready.stamp: constraints.txt
	$(PYTHON) -m venv $(PEER_ENV)
	$(PEER_ENV)/bin/python -m pip install --quiet usd-convert-gsplat==0.1.15 $$(grep '^usd-core==' constraints.txt)
	touch $@
