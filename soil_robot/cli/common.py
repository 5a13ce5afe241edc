"""What the command modules share."""

import argparse
import dataclasses
import json
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def print_json(value: object) -> None:
    """Dataclasses, such as estimates, print as objects. NaN is not JSON, so pass `None` for it."""
    print(json.dumps(value, indent=1, allow_nan=False, default=_fields))


def _fields(value: Any) -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
