"""What `compcate warm` stores is what a server then finds."""

import subprocess
import sys

from compcate.dashboard.runtime.store import Store
from compcate.dashboard.views.lessons import tasks as teaching_tasks
from compcate.dashboard.warm import warm
from compcate.experiments.lessons import LESSONS


def test_a_warmed_lesson_is_on_disk_at_every_value_and_reads_the_same(monkeypatch, tmp_path):
    lessons = {name: LESSONS[name] for name in ("Identifiability", "k_hyp")}
    monkeypatch.setattr(teaching_tasks, "LESSONS", lessons)
    monkeypatch.setattr(teaching_tasks, "WORLDS", {})
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path))
    assert warm([3]) == 0
    for lesson in lessons.values():
        fresh = lesson.run(lesson.control.values, 3, lambda fraction: None)
        for place, value in enumerate(lesson.control.values):
            stored = Store().load(teaching_tasks.lesson_task(lesson, value, 3).key)
            assert lesson.conclude(stored[place]) == lesson.conclude(fresh[place])


def test_a_cache_that_cannot_be_written_is_refused_before_any_work(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path / "file"))
    done = subprocess.run([sys.executable, "-m", "compcate", "warm"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "cannot be written" in done.stderr and "Seed" not in done.stderr and "Traceback" not in done.stderr
