"""The command line, thin over the public API. Exit codes: 0 done, 1 could not finish, 2 wrong usage."""

import io
import os
import sys

import typer

from crossview.cli import doctor, library, measuring, searching, serving, teaching
from crossview.cli.output import note
from crossview.errors import CrossviewError, UsageError, explained
from crossview.progress import show_progress

app = typer.Typer(
    help="Find photos and moments in videos from a description in your own language.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(searching.search)
app.command()(library.index)
app.command()(library.duplicates)
app.command()(library.status)
app.command()(library.forget)
app.command()(serving.serve)
app.command()(measuring.classify)
app.command("eval")(measuring.evaluate)
app.command()(teaching.train)
app.command()(teaching.use)
app.command()(teaching.export)
app.command()(doctor.doctor)


def main(arguments: list[str] | None = None) -> None:
    show_progress()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8", errors="backslashreplace"
        )  # in a pipe on Windows too
    try:
        app(arguments, prog_name="crossview")
    except CrossviewError as error:
        note(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        subject = (
            f" {os.fsdecode(error.filename)}" if isinstance(error.filename, str | bytes) else ""
        )
        note(f"Could not finish{subject and ':' + subject}: {explained(error)}.")
        sys.exit(1)
    except MemoryError:
        note("Could not finish: there is not enough memory.")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code != 130:  # what Typer makes of Ctrl-C
            raise
        note(
            "Stopped. What was done is kept; to go on, run the command again (train needs --resume)."
        )
        sys.exit(1)
    finally:
        show_progress(False)
