"""Typer options in the form that every subcommand uses."""

from typing import Any

import typer


def make_option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar)
