"""The `lesionlens` command. It parses, calls and prints; heavy imports wait for the call."""

import io
import logging
import sys

from engine.cli.commands import app
from engine.cli.output import say
from engine.errors import InputError


def main() -> None:
    import typer

    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may have letters that a console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", handlers=[_Notices()])
    logging.getLogger("engine").setLevel(logging.INFO)
    try:
        sys.exit(app(prog_name="lesionlens", standalone_mode=False))
    except InputError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1)
    except typer.Abort:
        _fail("Stopped.", 130)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _fail(message: str, status: int) -> None:
    say(f"Error: {message}")
    sys.exit(status)
