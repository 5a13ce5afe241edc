"""`soil-robot gpr`: radar files."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from soil_robot.cli.common import Commands, add_json_flag, print_json
from soil_robot.core.errors import InputError
from soil_robot.core.estimate import Estimate
from soil_robot.gpr.flags import GprFlag

if TYPE_CHECKING:
    from soil_robot.gpr.formats import Line
    from soil_robot.gpr.model import RootModel
    from soil_robot.gpr.root import Root


def register(commands: Commands) -> None:
    group = commands.add_parser("gpr", help="read a radar file, or find the roots in it")
    verbs = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    info = verbs.add_parser("info", help="show a file's header")
    info.set_defaults(run=show_info)
    roots = verbs.add_parser("roots", help="find targets, with their depth and radius")
    roots.set_defaults(run=show_roots)
    for parser in (info, roots):
        parser.add_argument("file", type=Path, help="DZT, DT1, GPZ, rd3, rd7, iprb, SEG-Y or gprMax output")
        parser.add_argument("--part", type=int, default=1, metavar="N", help="which channel or line, from 1")
        add_json_flag(parser)
    roots.add_argument(
        "--method", choices=("default", "series-fit", "ac-net", "published"), default="default"
    )
    roots.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle of your own, in place of --method"
    )
    roots.add_argument("--antenna-offset", type=float, metavar="M", help="transmitter to receiver, in metres")
    roots.add_argument("--antenna-mhz", type=float, metavar="F", help="in place of the file's")
    roots.add_argument("--trace-spacing", type=float, metavar="M", help="in metres, in place of the file's")
    roots.add_argument("--permittivity", type=float, metavar="E", help="the soil's (default: from each echo)")
    roots.add_argument("--echo-gain", type=float, metavar="G", help="your antenna's; see docs/radar.md")
    roots.add_argument("--plot", type=Path, metavar="PNG", help="draw the radargram with the fits")


def show_info(args: argparse.Namespace) -> None:
    from soil_robot.gpr.formats import read_line

    line = read_line(args.file, args.part)
    info = {
        "traces": line.samples.shape[0],
        "samples": line.samples.shape[1],
        "time_window_ns": line.time_window_ns,
        "antenna_mhz": line.antenna_mhz,
        "trace_spacing_m": line.trace_spacing_m,
        "antenna_offset_m": line.antenna_offset_m,
    }
    _advise(line.flags)
    if args.json:
        print_json(info | {"flags": line.flags})
        return
    for key, value in info.items():
        print(f"{key:18}{'unknown' if value is None else format(value, '.7g')}")


def show_roots(args: argparse.Namespace) -> None:
    from soil_robot.gpr.finder import RootFinder, find_roots

    for option, least, most in (
        ("antenna_offset", 0, 10),
        ("antenna_mhz", 10, 10_000),
        ("trace_spacing", 0.0001, 10),
        ("permittivity", 1, 81),
        ("echo_gain", 0.01, 100),
    ):
        if (value := getattr(args, option)) is not None and not least <= value <= most:
            raise InputError(f"--{option.replace('_', '-')} must be from {least} to {most}, not {value:g}")
    if args.plot and (args.plot.suffix.lower() != ".png" or not args.plot.parent.is_dir()):
        raise InputError(f"--plot needs a .png file in a folder that exists, not {args.plot}")
    line = _placed_line(args)
    finder = RootFinder(_model(args))
    if args.permittivity:
        finder.permittivity = Estimate.normal(args.permittivity, 0)
    roots = find_roots(finder, line)
    if args.plot:
        from soil_robot.gpr.radargram import save_radargram

        save_radargram(args.plot, line, roots)
    if finder.unplaced:
        print(
            f"{finder.unplaced} traces were left out: they have no position, or are not numbers",
            file=sys.stderr,
        )
    _advise([*line.flags, *sorted(finder.flags)])
    if args.json:
        keys = ("x_m", "depth_m", "radius_m", "flags", "model_id")
        print_json([{key: getattr(root, key) for key in keys} for root in roots])
    else:
        _print_table(roots)


def _model(args: argparse.Namespace) -> "RootModel":
    from soil_robot.gpr.model import load_root_model
    from soil_robot.gpr.series import SeriesFit

    model = load_root_model(args.model, "published" if args.method in ("ac-net", "published") else "default")
    if args.echo_gain is None:
        return model
    if not isinstance(model, SeriesFit):
        raise InputError("--echo-gain is for the series fit: AC-Net does not use an echo's strength")
    return model.with_echo_gain(args.echo_gain)


def _placed_line(args: argparse.Namespace) -> "Line":
    from soil_robot.gpr.formats import read_line

    line = read_line(args.file, args.part)
    # An offset of 0 would read as unknown, so it becomes a millimetre.
    offset_m = line.antenna_offset_m if args.antenna_offset is None else args.antenna_offset or 1e-3
    line = replace(
        line,
        antenna_mhz=args.antenna_mhz or line.antenna_mhz,
        trace_spacing_m=args.trace_spacing or line.trace_spacing_m,
        antenna_offset_m=offset_m,
    )
    if not line.trace_spacing_m and (line.distance_m is None or not any(line.distance_m > 0)):
        raise InputError(f"{args.file} records no trace spacing and no positions: give --trace-spacing")
    return line


def _print_table(roots: "list[Root]") -> None:
    def millimetres(size: Estimate | None) -> str:
        return f"{1e3 * size.value:.1f} ({1e3 * size.low:.1f} to {1e3 * size.high:.1f})" if size else "-"

    print(f"{'x, m':>8}  {'depth, mm (90%)':28}{'radius, mm (90%)':22}flags")
    for root in roots:
        sizes = f"{millimetres(root.depth_m):28}{millimetres(root.radius_m):22}"
        print(f"{root.x_m:8.2f}  {sizes}{' '.join(root.flags)}")
    print(f"Targets found: {len(roots)}. Thin, deep or wet roots may give no echo.")
    _advise(dict.fromkeys(flag for root in roots for flag in root.flags))


def _advise(flags: Iterable[str]) -> None:
    for flag in flags:
        print(f"{flag}: {GprFlag(flag).advice}", file=sys.stderr)
