"""Splat files, meshes and scenes into one another."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import real2sim
from real2sim.cli.app import Report, command
from real2sim.cli.options import given
from real2sim.cli.reports import listed
from real2sim.support.errors import InputError


@command
def convert(
    source: Annotated[Path, Argument(metavar="IN", help="A splat file, a mesh, a scene or a layer.")],
    output: Annotated[Path, Argument(metavar="OUT", help="A .ply, .spz, .usdz, .usdc, .usda or .usd.")],
    time: Annotated[float | None, Option(metavar="S", help="Take a scene at this instant.")] = None,
    actor: Annotated[
        str | None, Option(metavar="NAME", help="Take this actor alone, or name the one that --cut makes.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="CLASS", help="Make it an actor of this class, such as car.")
    ] = None,
    up: Annotated[
        str | None, Option(metavar="AXIS", help="The up axis of IN, such as -y. It is turned to --to-up.")
    ] = None,
    to_up: Annotated[str | None, Option(metavar="AXIS", help="The up axis of OUT; with --up, z.")] = None,
    scale: Annotated[float | None, Option(metavar="N", help="Multiply every length by this.")] = None,
    size: Annotated[float | None, Option(metavar="M", help="Scale its longest side to this.")] = None,
    degree: Annotated[int | None, Option(metavar="N", help="Keep the harmonics up to this degree.")] = None,
    cut: Annotated[
        str | None,
        Option(metavar="X,Y,Z,X,Y,Z[,DEGREES]", help="Make an actor of the box with these corners in IN."),
    ] = None,
) -> Report:
    """Convert splat files, meshes and scenes, by extension.

    It reads PLY, .splat, SPZ, SOG, glTF, OBJ, USD, NuRec and StreetGaussians. Coordinates stay as they are
    stored, unless an option says otherwise. In USD, a mesh, an --actor and anything with a --label become an
    actor asset, which stands on the origin with z up.

    \b
      real2sim convert scan.spz scan.usdz --up y
      real2sim convert crash.usda moment.ply --time 1.5
      real2sim convert scene.usdz van.usdz --actor van_0
      real2sim convert cone.glb cone.usdz --size 0.7 --label cone
      real2sim convert yard.ply yard.usdz --up z --cut 2,-1,0.1,6.5,1,1.8 --label car
    """
    chosen = given(time=time, actor=actor, label=label, up=up, to_up=to_up, scale=scale, size=size)
    result = real2sim.convert_file(source, output, **chosen, **given(degree=degree, cut=_numbers(cut)))
    facts = [f"{result.gaussians:,} Gaussians", f"{result.up} up" if result.up else "up axis not stated"]
    if result.actors:
        facts.append(f"actors: {listed(result.actors)}")
    return Report(result, f"Wrote {result.output} ({'; '.join(facts)})")


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--cut {text}: give numbers with commas between, such as 0,0,0,4,2,1.5") from None
