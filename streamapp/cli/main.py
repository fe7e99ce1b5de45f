"""The `streamapp` program."""

import importlib
import pkgutil
import sys

import typer

from streamapp.cli import commands
from streamapp.errors import StreamappError


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def streamapp() -> None:
        """Forecasts and explained concept drift from sensor streams on Kafka."""

    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    try:
        build_app()()
    except (StreamappError, OSError) as error:
        print(f"streamapp: {error}", file=sys.stderr)
        sys.exit(2)
