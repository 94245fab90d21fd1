"""The way that every subcommand names a policy."""

import argparse
import json
from typing import TYPE_CHECKING, Any, TypeAlias

from .._policy import Policy, load
from ..errors import Error

if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = argparse._SubParsersAction


def add_policy_options(parser: argparse.ArgumentParser) -> None:
    """The command adds the positional argument itself."""
    group = parser.add_argument_group("reading a policy")
    group.add_argument("--name", help="the policy to use, if the file holds several")
    group.add_argument(
        "--setting",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="what an imported file leaves to its cluster or account, such as kubernetes=1.34",
    )


def settings_from(options: argparse.Namespace) -> dict[str, Any]:
    settings = {}
    for setting in options.setting:
        key, equals, text = setting.partition("=")
        if not equals:
            raise Error(f"expected KEY=VALUE, got {setting!r}", "--setting")
        try:
            # A version such as 1.30 is text, though it looks like a number.
            settings[key] = text if key == "kubernetes" else json.loads(text)
        except json.JSONDecodeError:
            settings[key] = text
    return settings


def policy_from(path: str, options: argparse.Namespace) -> Policy:
    return load(path, name=options.name, settings=settings_from(options))
