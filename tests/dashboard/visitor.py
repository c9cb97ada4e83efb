"""A visitor without a browser, on a server whose background work ends only when a test says so."""

import io
import json
import re
from unittest.mock import patch

import pandas as pd
from streamlit.proto.WidgetStates_pb2 import WidgetStates
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Widget

from compcate.dashboard.runtime.navigation import PAGES
from compcate.dashboard.runtime.tasks import Status
from compcate.errors import CompcateError
from compcate.io.files import Upload


class HeldWork:
    """In place of the job queue. What has been computed once serves every test, but arrives anew in each."""

    computed = {}  # noqa: RUF012

    def __init__(self):
        self.arrived, self.wanted = {}, []

    def request(self, visitor, task, patience=0):
        return self.arrived.get(task.key, Status(task.label, "waiting"))

    def keep_only(self, visitor, tasks, place):
        self.wanted = list(tasks)

    def pending(self):
        return [task for task in self.wanted if task.key not in self.arrived]

    def finish(self, task):
        try:
            if task.key not in self.computed:
                self.computed[task.key] = task.work(*task.args, lambda fraction, partial=None: None)
            self.arrived[task.key] = Status(task.label, "done", 1.0, self.computed[task.key], revision=1)
        except CompcateError as error:
            self.arrived[task.key] = Status(task.label, "failed", error=str(error), revision=1)

    def retry(self, visitor, task):
        del self.arrived[task.key]

    def visitors_waiting(self):
        return 1

    def admit(self, visitor, owner):
        pass

    def abandon(self, visitor, places):
        pass


def _script():
    from compcate.dashboard import shell

    shell.run()


def unescaped(markdown):
    return re.sub(r"\\(.)", r"\1", markdown).replace("\u2060", "")


def _shown(control):
    return control.index if control.type == "selectbox" else control.value


class Visitor:
    """One tab of the browser with this cookie."""

    def __init__(self, work, page, address=None, browser="a" * 64):
        self.work, self.page, self.browser = work, page, browser
        self.app, self.sent = AppTest.from_function(_script, default_timeout=120), None
        self.app.query_params.update(address or {})
        self._run(None)

    def _run(self, states):
        def navigation(menu, position):
            script = next(page.script for page in PAGES if page.name == self.page)
            return _Page(next(each.title for each in PAGES if each.script == script), script)

        with (
            patch("compcate.dashboard.runtime.visit.token_in", lambda cookies: self.browser),
            patch("streamlit.navigation", navigation),
        ):
            self.app._run(states)
        assert not self.app.exception, self.app.exception[0].stack_trace
        return self

    def send(self, event=None):
        """Send the state of every control, as a browser does after a gesture."""
        states = self.app._tree.get_widget_states()
        self.sent = WidgetStates(widgets=[each for each in states.widgets if not each.HasField("trigger_value")])
        if event:
            states.widgets.add(id=event[0], json_trigger_value=json.dumps([event[1]]))
        return self._run(states)

    def lag(self):
        """A redraw that the browser asks for before it has seen the answer to the last gesture."""
        return self._run(self.sent)

    def finish(self, unless=()):
        """Let all work end, but for tasks with one of these words in their label."""
        while tasks := [task for task in self.work.pending() if not any(word in task.label for word in unless)]:
            for task in tasks:
                self.work.finish(task)
            self.send()
        return self

    def go(self, page):
        self.page = page
        return self._run(None)

    def reloaded(self):
        return Visitor(self.work, self.page, self.address, self.browser)

    @property
    def address(self):
        return dict(self.app.query_params)

    @property
    def view(self):
        return self.app.session_state["visit"].view

    @property
    def controls(self):
        keyed = (each for each in self.app._tree if isinstance(each, Widget) and "--" in (each.key or ""))
        return {each.key.rpartition("--")[0]: each for each in keyed}

    @property
    def buttons(self):
        return {each.key: each for each in self.app.button if not each.disabled}

    def set(self, name, value):
        if name in self.controls:
            self.controls[name].set_value(value)
            return self.send()
        (tabs,) = (each for each in self.app.get("tab_container") if f"-{name}--" in each.proto.tab_container.id)
        states = self.app._tree.get_widget_states()
        states.widgets.add(id=tabs.proto.tab_container.id, string_value=value)
        return self._run(states)

    def press(self, key):
        assert key in self.buttons, self.text
        self.buttons[key].click()
        return self.send()

    def upload(self, key, name, content):
        self.app.file_uploader(key).set_value((name, content, "application/octet-stream"))
        return self.send()

    def _element(self, key):
        return next((each.proto for each in self.app.get("bidi_component") if each.proto.id.endswith(f"-{key}")), None)

    def element(self, key):
        """The data of the list or tree with this key, if it is on the page."""
        return (found := self._element(key)) and json.loads(found.json)

    def click(self, key, event, value):
        from streamlit.components.v2.bidi_component.main import _make_trigger_id

        return self.send((_make_trigger_id(self._element(key).id, "events"), {"event": event, "value": value}))

    def download(self, key) -> Upload:
        self.press(f"download-{key}")
        return self.app.session_state["downloads"].parcel[-1]

    def table(self, key):
        return pd.read_csv(io.BytesIO(self.download(key).content), dtype={"unit_id": str})

    @property
    def metrics(self):
        return {each.label: unescaped(each.value) for each in reversed(self.app.metric)}

    @property
    def text(self):
        """All the words on the page, with those of its controls, tables, lists and trees."""
        kinds = ("title", "header", "subheader", "markdown", "caption", "info", "warning", "error", "success", "code")
        words = [each.value for kind in kinds for each in self.app.get(kind)]
        words += [f"{label}: {value}" for label, value in self.metrics.items()]
        words += [each.value.to_csv() for each in (*self.app.table, *self.app.dataframe)]
        words += [f"{each.label}: {getattr(each, 'options', '')} {_shown(each)}" for each in self.controls.values()]
        for each in self.app.get("bidi_component"):
            data = json.loads(each.proto.json or "null") or {}
            words += [str([column["label"] for column in data.get("columns", ())]), str(data.get("rows", ""))]
            words += [data.get("drawing", ""), str(data.get("selected"))]
        return unescaped("\n".join(words))


class _Page:
    def __init__(self, title, script):
        self.title, self._script = title, script

    def run(self):
        from runpy import run_path

        from compcate.files import APP_FOLDER

        run_path(str(APP_FOLDER / self._script))
