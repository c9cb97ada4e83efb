"""From a visitor's traces and answers to units. Nothing is drawn here, so any page can find the same units."""

from dataclasses import dataclass

from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.views.scenario.reading import QUICK_BYTES, Parsed, Reading
from compcate.domains.microservices.export import sample_exports
from compcate.io.files import Upload
from compcate.traces import Traces, read_traces
from compcate.traces.attributes import treated_values
from compcate.units.summary import Summary


@dataclass(frozen=True)
class Exports:
    """The files, and the answers as they were typed."""

    control: Upload | None
    treated: Upload | None
    by: str = ""
    service: str = ""
    covariates: str = ""

    @property
    def files(self) -> list[Upload]:
        return [file for file in (self.control, self.treated) if file]


def brought() -> Exports:
    view = visit.view()
    by, service, covariates = (view.text(f"traces-{name}").strip() for name in ("by", "service", "covariates"))
    return Exports(view.file("traces-control"), view.file("traces-treated"), by, service if by else "", covariates)


def traces_task(exports: Exports) -> Task[tuple[Parsed, Traces]]:
    """Without files, it reads the sample."""
    quick = sum(len(file.content) for file in exports.files) < QUICK_BYTES
    return Task(
        "Reading the traces", _read, (exports,), public=exports == Exports(None, None), stored=False, quick=quick
    )


def _read(exports: Exports, report: Report) -> tuple[Parsed, Traces]:
    files = exports.files or list(sample_exports())
    traces = read_traces(
        *files,
        by=treated_values([exports.by]) if exports.by else None,
        service=exports.service or None,
        covariates=[name.strip() for name in exports.covariates.split(",") if name.strip()],
    )
    name = " and ".join(file.name for file in files)
    return Parsed(traces.units, Summary.of(traces.units), Reading(), name), traces
