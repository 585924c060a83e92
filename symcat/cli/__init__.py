"""The command line. Results go to standard output; progress and errors go to standard error."""

from typing import Any

import click

from symcat.cli import streams
from symcat.cli.dream import dream
from symcat.cli.train import train
from symcat.cli.verify import verify
from symcat.errors import SymcatError


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        with streams.lenient():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SymcatError as error:
            raise _BadInput(str(error)) from error
        except KeyboardInterrupt:  # Click would exit with 1, as a false claim does
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="symcat")
def main() -> None:
    """Prove the laws of gradient-based learning, and train the equations that were proved."""


main.add_command(verify)
main.add_command(train)
main.add_command(dream)
