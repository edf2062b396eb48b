"""The `tactex` command. Each subcommand imports what it needs, so that `--help` is instant."""

import sys

import typer

from tactex.commands.densetact import densetact
from tactex.commands.experiments import FREE_ARGUMENTS, regenerate, run
from tactex.commands.explore import explore
from tactex.commands.fit import fit
from tactex.commands.rig import serve
from tactex.commands.spot_check import spot_check
from tactex.errors import InputError

app = typer.Typer(
    help="Find the shape and pose of an unknown object by touch alone.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.command()(fit)
app.command()(explore)
app.command()(densetact)
app.command()(serve)
app.command(context_settings=FREE_ARGUMENTS)(run)
app.command()(regenerate)
app.command()(spot_check)


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"tactex: {error}")
