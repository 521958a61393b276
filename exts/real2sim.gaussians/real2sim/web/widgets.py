"""viser's widgets, wired so that what the user does is queued and what we show is not echoed back."""

import html
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import viser

from real2sim.editor.colouring import Colour
from real2sim.web.inbox import Inbox, Request

TYPING = 0.5
"""Seconds that a typed number waits for its next digit, so that it is one edit and one undo step."""
_HANDS_OFF = 0.9
"""Seconds for which a widget keeps what the user put in it."""


class Field:
    """An input that shows a value of the editor's, and changes it."""

    def __init__(
        self, handle: Any, inbox: Inbox, change: Callable[[Any], object], delay: float, passive: bool = False
    ) -> None:
        self.handle = handle
        self._touched = -math.inf
        # viser stores what was typed before it tells us. Comparing with its value could wipe that out.
        self._known: object = handle.value

        # viser runs coroutines in the order of their events, and plain functions on a pool, in any order.
        @handle.on_update
        async def _(event: viser.GuiEvent) -> None:
            if event.client is not None:
                value, self._touched = handle.value, time.monotonic()
                self._known = value
                inbox.post(Request(lambda: change(value), self, delay, passive))

    def show(self, value: object) -> None:
        if value != self._known and time.monotonic() > self._touched + _HANDS_OFF:
            self._known = self.handle.value = value

    def offer(self, options: tuple[str, ...], chosen: str) -> None:
        """For a dropdown."""
        if (options := tuple(dict.fromkeys(options))) != tuple(self.handle.options):
            self.handle.options = options
            self._known = self.handle.value
        self.show(chosen)


class Line:
    """The only way that text reaches the page as HTML. Labels, options and notifications are plain text."""

    def __init__(self, gui: viser.GuiApi) -> None:
        self._handle = gui.add_html("")

    def show(self, style: str, *texts: str) -> None:
        """`style` is classes of page.css."""
        spans = "".join(f"<span>{html.escape(text)}</span>" for text in texts)
        self._handle.content = f'<div class="{style}">{spans}</div>'

    def show_swatches(self, swatches: Iterable[tuple[str, Colour]]) -> None:
        spans = "".join(
            f'<span style="--swatch: #{bytes(colour).hex()}">{html.escape(name)}</span>'
            for name, colour in swatches
        )
        self._handle.content = f'<div class="note swatches">{spans}</div>'


class Widgets:
    """Makes one tab's widgets."""

    def __init__(self, gui: viser.GuiApi, inbox: Inbox) -> None:
        self.gui, self._inbox = gui, inbox

    def line(self) -> Line:
        return Line(self.gui)

    @contextmanager
    def row(self, style: str = "") -> Iterator[None]:
        """What is made inside stands side by side. viser has no rows, so page.css restyles a folder."""
        with self.gui.add_folder(""):
            self.line().show(f"row {style}")
            yield

    @contextmanager
    def sliders(self, let_go: Callable[[], object]) -> Iterator[None]:
        """viser does not say when a slider inside is let go, so page.js presses an unseen button."""
        with self.row("sliders"):
            self.gui.add_button("Let go").on_click(self._posting(let_go, passive=True))
            yield

    def button(self, label: str, icon: Any, action: Callable[[], object], color: Any = "dark") -> Any:
        """A `color` of None is the accent."""
        button = self.gui.add_button(label, icon=icon, color=color)
        button.on_click(self._posting(action))
        return button

    def upload(self, label: str, action: Callable[[str, bytes], object]) -> Any:
        """`action` is given the name and the content of the file that the user chooses."""
        button = self.gui.add_upload_button(label, icon=viser.Icon.UPLOAD, color="dark")

        @button.on_upload
        async def _(_event: object) -> None:
            file = button.value
            self._inbox.post(Request(lambda: action(file.name, file.content)))

        return button

    def shortcut(self, label: str, key: Any, action: Callable[[], object], modifier: Any = None) -> None:
        """It is also listed in the page's palette of commands."""
        self.gui.add_command(label, hotkey=key, modifier=modifier).on_trigger(self._posting(action))

    def field(self, handle: Any, change: Callable[[Any], object], delay: float = 0.0) -> Field:
        return Field(handle, self._inbox, change, delay)

    def number(self, label: str, step: float, change: Callable[[float], object], hint: str) -> Field:
        return self.field(self.gui.add_number(label, 0.0, step=step, hint=hint), change, TYPING)

    def slider(
        self, label: str, span: tuple[float, float, float], change: Callable[[float], object], hint: str
    ) -> Field:
        """`span` is the least, the greatest and the step."""
        handle = self.gui.add_slider(label, *span, span[0], marks=(), hint=hint)
        return Field(handle, self._inbox, change, 0.0, passive=True)

    def switch(self, label: str, change: Callable[[bool], object], hint: str) -> Field:
        return self.field(self.gui.add_checkbox(label, False, hint=hint), change)

    def dropdown(self, label: str, change: Callable[[str], object]) -> Field:
        return self.field(self.gui.add_dropdown(label, ("",)), change)

    def _posting(self, action: Callable[[], object], passive: bool = False) -> Any:
        async def post(_: object) -> None:
            self._inbox.post(Request(action, passive=passive))

        return post
