"""A visitor without a browser: it sends the server what Streamlit's page would, and keeps what it is sent."""

import asyncio
import io
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlencode, urljoin

import pandas as pd
import requests
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.Element_pb2 import Element
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect


class Visitor:
    def __init__(self, address: str, socket: ClientConnection) -> None:
        self.errors: list[str] = []  # every traceback and error message that it was shown
        self.elements: list[Element] = []  # of the last whole run
        self.blocks: set[str] = set()  # the keys of that run's containers
        self._runs, self._running = 0, False
        self._address, self._socket = address, socket
        self._page = self._page_hash = self._query = self._session = ""
        self._widgets: dict[str, WidgetState] = {}
        self._drawing: tuple[list[Element], set[str]] = ([], set())
        self._kept: dict[str, ForwardMsg] = {}
        self._poll: tuple[str, float] | None = None
        self._upload_urls: Any = None

    async def open(self, page: str, **query: Any) -> None:
        """Go to a page, with these settings in its address."""
        self._page, self._page_hash, self._query, self._widgets = page, "", urlencode(query, doseq=True), {}
        await self._run()

    async def set(self, key: str, **value: Any) -> None:
        """Change the widget with this key. `value` is one field of Streamlit's `WidgetState`."""
        widget = self.widget(key)
        self._widgets[widget.id] = WidgetState(id=widget.id, **value)
        await self._run()
        if "trigger_value" in value:
            del self._widgets[widget.id]

    async def upload(self, key: str, name: str, content: bytes) -> None:
        request = {"request_id": uuid.uuid4().hex, "file_names": [name], "session_id": self._session}
        self._upload_urls = None
        await self._socket.send(BackMsg(file_urls_request=request).SerializeToString())
        while self._upload_urls is None:
            self._take(await self._socket.recv())
        urls = self._upload_urls
        await asyncio.to_thread(self._put, urls.upload_url, name, content)
        file = {"name": name, "size": len(content), "file_id": urls.file_id, "file_urls": urls}
        await self.set(key, file_uploader_state_value={"uploaded_file_info": [file]})

    def _put(self, url: str, name: str, content: bytes) -> None:
        with requests.Session() as http:
            http.trust_env = False
            token = http.get(f"{self._address}/_stcore/health").cookies["_streamlit_xsrf"]
            files = {"file": (name, content)}
            http.put(urljoin(self._address, url), files=files, headers={"X-Xsrftoken": token}).raise_for_status()

    async def linger(self, seconds: float) -> None:
        """Stay for this long or until the page is drawn again, asking after its work as often as it says."""
        runs, leaves = self._runs, time.monotonic() + seconds
        while self._runs == runs and (left := leaves - time.monotonic()) > 0:
            await asyncio.sleep(min(left, self._poll[1]) if self._poll else left)
            if self._poll:
                await self._run(fragment_id=self._poll[0], is_auto_rerun=True)

    def widget(self, key: str) -> Any:
        """The element with this key or the control of this setting, or None."""
        contents = (getattr(element, element.WhichOneof("type")) for element in self.elements)
        return next((each for each in contents if _key(getattr(each, "id", "")).partition("--")[0] == key), None)

    async def download(self, name: str) -> pd.DataFrame | None:
        """The table behind a download button; None if the page held it back."""
        await self.set(f"download-{name}", trigger_value=True)
        url = next((each.download_button.url for each in self.elements if each.HasField("download_button")), None)
        return url and pd.read_csv(io.BytesIO(await asyncio.to_thread(self._get, url)), float_precision="round_trip")

    def _get(self, url: str) -> bytes:
        with requests.Session() as http:
            http.trust_env = False
            return http.get(urljoin(self._address, url)).content

    async def _run(self, **more: Any) -> None:
        state = {"page_name": self._page, "page_script_hash": self._page_hash, "query_string": self._query}
        known = {"widget_states": {"widgets": list(self._widgets.values())}, "cached_message_hashes": list(self._kept)}
        self._running = True
        await self._socket.send(BackMsg(rerun_script=state | known | more).SerializeToString())
        while self._running:
            self._take(await self._socket.recv())

    def _take(self, received: str | bytes) -> None:
        message = ForwardMsg.FromString(received)
        if message.HasField("ref_hash"):
            message = self._kept[message.ref_hash]
        elif message.metadata.cacheable:
            self._kept[message.hash] = message
        elements, blocks = self._drawing
        match message.WhichOneof("type"):
            case "new_session":
                self._session = message.new_session.initialize.session_id
                self._drawing = ([], set())
                if not message.metadata.run.fragment_ids:
                    self._poll = None
            case "delta" if message.delta.HasField("add_block"):
                blocks.add(_key(message.delta.add_block.id))
            case "delta" if message.delta.HasField("new_element"):
                elements.append(element := message.delta.new_element)
                if element.HasField("exception") or (element.HasField("alert") and element.alert.format == Alert.ERROR):
                    self.errors.append(element.exception.message or element.alert.body)
            case "auto_rerun":
                self._poll = (message.auto_rerun.fragment_id, message.auto_rerun.interval)
            case "page_info_changed":
                self._query = message.page_info_changed.query_string
            case "file_urls_response":
                self._upload_urls = message.file_urls_response.file_urls[0]
            case "navigation":
                self._page_hash = message.navigation.page_script_hash
            case "script_finished":
                self._running = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
                if message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:
                    self.elements, self.blocks, self._runs = elements, blocks, self._runs + 1


def _key(element_id: str) -> str:
    """An id is $$ID-HASH-KEY."""
    return element_id.split("-", 2)[-1]


@asynccontextmanager
async def visiting(address: str) -> AsyncIterator[Visitor]:
    stream = f"{address.replace('http', 'ws', 1)}/_stcore/stream"
    async with connect(stream, max_size=None, ping_interval=None, open_timeout=120, proxy=None) as socket:
        yield Visitor(address, socket)
