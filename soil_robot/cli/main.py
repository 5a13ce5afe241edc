"""The entry point. Command modules import their libraries inside their handlers, so help is instant."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from soil_robot.core.errors import InputError

GROUPS = ("survey", "report", "plan", "lab", "doctor", "probe", "gpr", "vision")
"""Modules of this package. Each has `register(commands)`, whose parsers set a `run(args)` default."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices here are small: BLAS threads only spin, and their number would change the rounding.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Looking for them slows every start.
    parser = Parser(prog="soil-robot", description="Soil surveys from a probe, two cameras and a radar.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in GROUPS:
        importlib.import_module(f"soil_robot.cli.{group}").register(commands)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args) or 0)
    except (InputError, OSError) as error:
        print(f"soil-robot: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
