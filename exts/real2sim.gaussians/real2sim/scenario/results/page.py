"""The report for people: one HTML file that needs no other, and runs no script."""

from base64 import b64encode
from collections import Counter
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from real2sim.scenario.results.maps import MOST_MARKS, charts_of
from real2sim.scenario.results.report import VERSION, Report, shown, worst_first
from real2sim.scenario.sweeps.running import POSTER, VIDEO, run_folder

_MOST_ROWS, _MOST_CLIPS, _MOST_GAPS, _MOST_REMARKS = 1000, 20, 20, 10
_MOST_CLIP_BYTES = 40 * 2**20


def report_page(report: Report) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"shown": shown, "file": lambda path: Path(path).name}
    runs, clips, room = worst_first(report.runs), [], _MOST_CLIP_BYTES
    for run in [run for run in runs if f"{run_folder(run.index)}/{VIDEO}" in run.files][:_MOST_CLIPS]:
        video, poster = (report.folder / run_folder(run.index) / name for name in (VIDEO, POSTER))
        if video.is_file() and poster.is_file() and (room := room - video.stat().st_size) > 0:
            clips.append((run, *(b64encode(file.read_bytes()).decode() for file in (video, poster))))
    remarks = Counter(
        note for run in runs for note in (*(f"Never began: {step}" for step in run.unfired), *run.notes)
    )
    by_index = {run.index: run for run in runs}
    return pages.get_template("page.html").render(
        report=report,
        version=VERSION,
        charts=charts_of(report.runs),
        thinned=len(runs) > MOST_MARKS,
        clips=clips,
        rows=runs[:_MOST_ROWS],
        gaps=[(by_index[gap.passed], by_index[gap.failed]) for gap in report.boundary[:_MOST_GAPS]],
        remarks=remarks.most_common(_MOST_REMARKS),
        scenes=sorted({run.scene for run in runs}),
    )
