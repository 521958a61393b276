"""Kit's timeline drives the playback, and is held back to what has been simulated."""

from typing import TYPE_CHECKING, Any

import omni.timeline

from real2sim.editor.editor import Editor
from real2sim.editor.playback import MAX_END, Playback
from real2sim.kit.parts import Part
from real2sim.physics.dynamics.state import TICK

if TYPE_CHECKING:
    from real2sim.kit.session import Session

_LEAP = 0.1
"""Seconds. A playhead that is this far past where its ticks would put it was moved by hand."""


class Clock(Part):
    def __init__(self, session: "Session") -> None:
        super().__init__()
        self._session, self._timeline = session, omni.timeline.get_timeline_interface()
        self._seen: float | None = None
        """The timeline's time at the end of the last frame."""
        self._ticked = 0.0
        """Seconds of ticks since then."""
        self._held: tuple[float, ...] = ()
        """The last time that it was set to, and what it made of that."""
        self._simulating = self._holding = False
        for event_name, on_event in (
            (omni.timeline.GLOBAL_EVENT_PLAY, self._on_play),
            (omni.timeline.GLOBAL_EVENT_PAUSE, self._on_pause),
            (omni.timeline.GLOBAL_EVENT_STOP, self._on_stop),
            (omni.timeline.GLOBAL_EVENT_CURRENT_TIME_TICKED, self._on_tick),
        ):
            self.observe(event_name, on_event, filter=self._timeline.get_event_key())

    @property
    def playing(self) -> bool:
        return bool(self._timeline.is_playing())

    def play_or_pause(self) -> None:
        (self._timeline.pause if self.playing else self._timeline.play)()

    def step(self) -> None:
        self._pause()
        self._session.needed_editor().playback.step()

    def reset(self) -> None:
        """Undo the simulation, and go back to where it began. Kit's own Stop goes to the start instead."""
        self._pause()
        playback = self._session.needed_editor().playback
        playback.reset()
        self._hold(playback.time)

    def reach(self, end: float) -> None:
        """Lengthen the timeline to `end` seconds, if it is shorter."""
        if end > self._timeline.get_end_time():
            self._timeline.set_end_time(end)

    def update(self, editor: Editor | None) -> None:
        if (playback := self._playback()) is None:
            self.leave_stage()
            return
        now, ticked, self._ticked = self._timeline.get_current_time(), self._ticked, 0.0
        seen, self._seen = self._seen, now
        if not self.playing:
            astray = abs(playback.time - min(max(now, 0.0), playback.end)) > TICK
            if now != seen:
                playback.seek(now)
            elif astray and not playback.busy and self._held != (playback.time, now):
                # A step, or an edit that has rewound the simulation.
                self._hold(playback.time)
        elif self._simulating and playback.take is None:
            # An edit or a fault has ended the simulation.
            self._pause()
            self._hold(playback.time)
        elif playback.take and seen is not None and not seen <= now <= seen + ticked + _LEAP:
            playback.seek(now)
            if not playback.playing and now < playback.end:
                playback.play()
        elif playback.take and playback.playing:
            self._hold(playback.time)
        elif not (playback.take and playback.time >= playback.end):
            # A simulation that has ended first waits there for the timeline.
            playback.seek(now)
        self._simulating = self.playing and playback.take is not None

    def leave_stage(self) -> None:
        self._seen, self._ticked, self._simulating = None, 0.0, False

    def _playback(self) -> Playback | None:
        """None without splats, so that the timeline of any other stage is left alone."""
        if (editor := self._session.editor) is None or editor.scene is None:
            return None
        editor.playback.end = min(max(self._timeline.get_end_time(), 0.0), MAX_END)
        return editor.playback

    def _pause(self) -> None:
        if self.playing:
            self._timeline.pause()
            self._timeline.commit()

    def _hold(self, time_s: float) -> None:
        # Setting the time sends a tick of its own, in which no time has passed.
        self._holding = True
        try:
            self._timeline.set_current_time(time_s)
            self._timeline.commit()
        finally:
            self._holding = False
        self._seen = now = self._timeline.get_current_time()
        self._held = time_s, now

    def _on_play(self, _: Any) -> None:
        with self.reporting():
            if playback := self._playback():
                if (now := self._timeline.get_current_time()) != self._seen:
                    playback.seek(now)
                playback.play()
                self._seen, self._simulating = now, playback.take is not None

    def _on_pause(self, _: Any) -> None:
        self._simulating = False
        if playback := self._playback():
            playback.pause()

    def _on_stop(self, _: Any) -> None:
        self.leave_stage()
        if editor := self._session.editor:
            editor.playback.reset()

    def _on_tick(self, event: Any) -> None:
        if not self._holding and self.playing and (playback := self._playback()):
            self._ticked += event["dt"]
            playback.advance(event["dt"])
