import pytest

from real2sim.compute.devices import start_warp


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not start_warp().is_cuda_available():
        pytest.skip("no CUDA device")
    return request.param
