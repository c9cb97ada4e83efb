"""What all commands share: progress, outputs that are checked first, and a clean stop."""

import errno
import inspect
import io
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from compcate.cli import app, progress, sweep
from compcate.cli.running import claim_outputs, output_folder, running
from compcate.errors import InputError, WriteError
from compcate.io.files import replacing, write_bytes

WITH_OUTPUTS = [
    "fit in --out {}",
    "predict in in --out {}",
    "predict in in --components {}",
    "choose in in --better more --out {}",
    "whatif --domain branching --out {}",
    "check in --composition additive --report {}",
    "check in --composition additive --save-model {}",
    "plans --control in --queries {}",
    "collect --out {}",
    "traces --control in --skipped {}",
    "changes in --out {}",
    "retime in --out {}",
    "simulate branching --truth {}",
    "compare --out {}",
    "figures --out {}",
    "sweep bias --plot {}",
    "sweep k-hyp model-1 --out {}",
    "effect in in --network {}",
    "bounds in in --out {}",
    "poster --out {}",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("as it was")


def untouched():
    return [path.name for path in Path().iterdir()] == ["in"] and Path("in").read_text() == "as it was"


def test_every_command_that_works_in_its_own_process_is_run_in_the_shared_way():
    commands = [each.callback for each in app.registered_commands + sweep.registered_commands]
    assert {each.__name__ for each in commands if inspect.unwrap(each) is each} == {"dashboard", "warm"}


@pytest.mark.parametrize("line", WITH_OUTPUTS)
def test_an_output_with_nowhere_to_go_is_refused_before_any_input_is_read(line):
    with pytest.raises(InputError, match=r"^in/below: cannot be (written|made)"):
        CliRunner().invoke(app, line.format("in/below").split(), catch_exceptions=False)
    assert untouched()


@pytest.mark.parametrize(("name", "cause"), [("a.xlsx", "written as .csv"), ("a" * 300, "name too long")])
def test_so_is_a_name_that_cannot_be_written(name, cause):
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(app, ["changes", "in", "--out", name], catch_exceptions=False)


def writing_then(ending):
    def work():
        claim_outputs(files=[Path("in"), Path("second")])
        write_bytes("in", b"new")
        with output_folder(Path("new/folder")), replacing("second") as file:
            file.write(b"new")
            ending()

    return running(work, "Working")


def signal_in_a_destructor():
    type("Doomed", (), {"__del__": lambda self: signal.raise_signal(signal.SIGINT)})()
    for _ in range(3000):
        time.sleep(0.01)


def signal_made_into_an_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("the library could not be loaded") from None


@pytest.mark.parametrize(
    ("ending", "cause", "status"),
    [
        (lambda: signal.raise_signal(signal.SIGINT), "Ctrl-C", 130),
        (lambda: signal.raise_signal(signal.SIGTERM), "SIGTERM", 143),
        (signal_in_a_destructor, "Ctrl-C", 130),
        (signal_made_into_an_error, "Ctrl-C", 130),
    ],
)
def test_a_stop_is_one_line_and_leaves_nothing(ending, cause, status, capsys, request):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    with pytest.raises(SystemExit) as stop:
        writing_then(ending)()
    assert (stop.value.code, capsys.readouterr().err) == (status, f"Stopped by {cause}. No file was written.\n")
    assert untouched() and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_disk_that_fills_at_the_second_file_takes_back_the_first():
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(WriteError, match=r"^second: cannot be written: No space left on device\.$"):
        writing_then(fill)()
    assert untouched()
    writing_then(lambda: None)()
    assert sorted(map(str, Path().iterdir())) == ["in", "new", "second"] and Path("in").read_text() == "new"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")
@pytest.mark.parametrize("output", ["--out units.parquet", "--truth truth.csv > /dev/full"])
def test_a_real_command_without_room_says_so_in_one_line(output):
    line = f'ulimit -f 2; "$0" -m compcate simulate branching --size 1 {output}'
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, text=True, env=buffered)
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and "cannot be written" in result.stderr
    assert untouched()


class Screen(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty, self.drawn = lambda: terminal, threading.Event()

    def write(self, text):
        if "50%" in text:
            self.drawn.set()
        return super().write(text)

    def left(self):
        """The lines that a terminal would hold."""
        lines = []
        for written in self.getvalue().split("\n"):
            line = ""
            for part in written.split("\r"):
                line = part + line[len(part) :]
            lines.append(line.rstrip())
        return lines


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_progress_that_never_spoils_a_message(terminal, monkeypatch):
    monkeypatch.delenv("COMPCATE_PROGRESS")
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "_LOG_PAUSE", 0)
    monkeypatch.setattr(sys, "stderr", screen := Screen(terminal))

    def work():
        with progress.progress_bar("Fitting") as report:
            report(0.5)
            assert screen.drawn.wait(30)
        print("Done.", file=sys.stderr)

    running(work, "Working")()
    if terminal:
        assert "Fitting: [##########----------] 50%, " in screen.getvalue() and screen.left() == ["Done.", ""]
    else:
        assert "Fitting: 50%, " in screen.getvalue() and "Done." in screen.left() and "\r" not in screen.getvalue()


def test_short_work_shows_no_progress(monkeypatch, capsys):
    monkeypatch.delenv("COMPCATE_PROGRESS")
    monkeypatch.setattr(progress, "PATIENCE", 3600)
    running(lambda: time.sleep(0.3), "Working")()
    assert capsys.readouterr().err == ""
