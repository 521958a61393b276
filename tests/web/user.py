"""Someone at the browser, who has only a mouse, a keyboard and what the page shows."""

import io
import time

import numpy as np
from PIL import Image
from playwright.sync_api import expect

PATIENCE = 180
"""Seconds. Kernels may have to compile, on a busy machine."""
expect.set_options(timeout=1000 * PATIENCE)

COLOURS = {
    # The lowest and the highest red, green and blue.
    "red": ((170, 0, 0), (255, 70, 70)),
    "blue": ((0, 20, 180), (60, 85, 255)),
    "observed": ((0, 90, 60), (30, 150, 110)),
    "car class": ((0, 80, 215), (15, 100, 245)),
    "handles": ((200, 100, 0), (255, 180, 90)),
    "path": ((30, 200, 150), (170, 255, 235)),
    "arrow": ((0, 160, 190), (130, 225, 255)),
}


class User:
    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(url)
        self.reads("Drawing on the CPU")
        # viser's own warning would cover part of the picture.
        for warning in self.notices().filter(has_text="Software WebGL").all():
            warning.get_by_role("button").click()
            warning.wait_for(state="detached")

    def reads(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def notices(self):
        return self.page.get_by_role("alert")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def presses(self, name):
        self.button(name).click()

    def opens(self, section):
        self.page.get_by_text(section, exact=True).click()
        self.page.wait_for_timeout(300)  # It slides open.

    def field(self, label):
        return self._inputs(label).first

    def number(self, label):
        return float(self.field(label).input_value())

    def position(self):
        return np.array([float(one.input_value()) for one in self._inputs("Position (m)").all()])

    def types(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).press("Enter")
        self.page.wait_for_timeout(100)  # The page sends no more than the last of what happens within 50 ms.

    def chooses(self, label, option):
        self.field(label).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def picture(self):
        """[H, W, 3] of the canvas, above the timeline."""
        canvas = self.page.locator("canvas[data-engine]").bounding_box()
        canvas["height"] = self.page.locator("[data-floating-window]").bounding_box()["y"]
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot(clip=canvas))).convert("RGB"))

    def pixels(self, colour):
        """[N, 2] x and y of all that has this colour now."""
        (low, high), picture = COLOURS[colour], self.picture()
        return np.argwhere(((low <= picture) & (picture <= high)).all(axis=-1))[:, ::-1]

    def sees(self, colour):
        """Its pixels, once there are some and they have come to rest."""
        seen = []

        def settled():
            seen.append(self.pixels(colour))
            return len(seen) > 1 and len(seen[-1]) > 20 and np.array_equal(*seen[-2:])

        self.waits_until(settled)
        return seen[-1]

    def finds(self, colour):
        return np.median(self.sees(colour), axis=0)

    def clicks(self, colour):
        self.page.mouse.click(*self.finds(colour))

    def drags(self, start, by):
        mouse = self.page.mouse
        mouse.move(*map(float, start))
        mouse.down()
        mouse.move(*map(float, np.add(start, by)), steps=5)
        mouse.up()

    def waits_until(self, condition):
        end = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < end, "it never happened"
            self.page.wait_for_timeout(100)

    def _inputs(self, label):
        row = (
            self.page.locator("p > label").and_(self.page.get_by_text(label, exact=True)).locator("../../..")
        )
        return row.locator("input:visible")
