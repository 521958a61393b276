from types import SimpleNamespace

from real2sim.web.widgets import Field


def test_a_refresh_leaves_a_typed_value_that_viser_has_stored_and_not_yet_announced():
    handle = SimpleNamespace(value=0.0, on_update=lambda callback: callback)
    field = Field(handle, None, print, 0.0)
    field.show(0.3)
    assert handle.value == 0.3
    handle.value = 0.5
    field.show(0.3)
    assert handle.value == 0.5
