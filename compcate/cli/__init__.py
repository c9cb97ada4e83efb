"""The `compcate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
import warnings
from typing import Any

import typer

from compcate.cli.changes import changes, retime
from compcate.cli.check import check
from compcate.cli.collect import collect
from compcate.cli.dashboard import dashboard
from compcate.cli.em4ci import bounds, effect, k_hyp, poster
from compcate.cli.estimate import choose, fit, predict
from compcate.cli.plans import plans
from compcate.cli.simulate import simulate
from compcate.cli.sweeps import SWEEPS, compare, figures, sweep_command
from compcate.cli.traces import traces
from compcate.cli.warm import warm
from compcate.cli.whatif import whatif
from compcate.errors import CompcateError, CompcateWarning

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
sweep = typer.Typer(no_args_is_help=True, help="Measure error while one setting varies.")


@app.callback()
def compcate() -> None:
    """Causal effects in things made of parts.

    Exit status: 0 done, 2 bad input, 3 not identifiable.
    """


app.command()(dashboard)
app.command()(warm)
app.command()(fit)
app.command()(predict)
app.command()(choose)
app.command()(whatif)
app.command()(check)
app.command()(plans)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(collect)
app.command()(traces)
app.command()(changes)
app.command()(retime)
app.command()(simulate)
app.command()(compare)
app.command()(figures)
for axis, summary in SWEEPS.items():
    sweep.command(axis, help=summary)(sweep_command(axis))
app.command()(effect)
app.command()(bounds)
app.command()(poster)
sweep.command("k-hyp")(k_hyp)
app.add_typer(sweep, name="sweep")


def main() -> None:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if issubclass(category, CompcateWarning):
            print(message, file=sys.stderr)
        else:
            usual(message, category, *place)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show  # type: ignore[assignment]
            app(prog_name="compcate")
    except CompcateError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
