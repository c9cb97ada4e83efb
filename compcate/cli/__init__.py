"""The `compcate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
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
from compcate.cli.running import running
from compcate.cli.simulate import simulate
from compcate.cli.sweeps import SWEEPS, compare, figures, sweep_command
from compcate.cli.traces import traces
from compcate.cli.warm import warm
from compcate.cli.whatif import whatif
from compcate.errors import CompcateError, CompcateWarning

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_RESUMES = "No file was written. Finished fits are cached, so the same command carries on from here."

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
sweep = typer.Typer(no_args_is_help=True, help="Measure error while one setting varies.")


@app.callback()
def compcate() -> None:
    """Causal effects in things made of parts.

    Exit status: 0 done, 2 bad input or a full disk, 3 not identifiable, 130 Ctrl-C.
    """


app.command()(dashboard)
app.command()(warm)
app.command()(running(fit, "Fitting"))
app.command()(running(predict, "Predicting"))
app.command()(running(choose, "Choosing"))
app.command()(running(whatif, "Answering"))
app.command()(running(check, "Checking"))
app.command()(running(plans, "Reading plans"))
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    running(collect, "Collecting", "The same command carries on from here.")
)
app.command()(running(traces, "Reading traces"))
app.command()(running(changes, "Comparing"))
app.command()(running(retime, "Playing"))
app.command()(running(simulate, "Simulating"))
app.command()(running(compare, "Fitting", _RESUMES))
app.command()(running(figures, "Fitting", _RESUMES))
for axis, summary in SWEEPS.items():
    sweep.command(axis, help=summary)(running(sweep_command(axis), "Fitting", _RESUMES))
app.command()(running(effect, "Learning"))
app.command()(running(bounds, "Bounding"))
app.command()(running(poster, "Learning"))
sweep.command("k-hyp")(running(k_hyp, "Learning"))
app.add_typer(sweep, name="sweep")


def main() -> None:
    # Imports make a million objects, none of them garbage. Looking through them, again and again and once more at
    # the exit, would take a third of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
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
