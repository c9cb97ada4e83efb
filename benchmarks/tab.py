"""A visitor in Chromium: Playwright's page, and the gestures that Streamlit's controls need."""

from urllib.parse import urlsplit

PATIENCE = 120  # seconds

# True once the page has been drawn to its end; and once none of its background work is pending either.
IDLE = """() => document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('h1')"""
SETTLED = IDLE + " && !document.querySelector('.st-key-progress-card, [data-testid=stSkeleton]')"

NODE_POSITIONS = """frame => {
    const box = frame.getBoundingClientRect();
    return frame.ids.map(id => {
        const {x, y} = frame.network.canvasToDOM(frame.network.getPosition(id));
        return [id, box.left + x, box.top + y];
    });
}"""


class Tab:
    """Notes each request that leaves loopback, and each error of a script."""

    def __init__(self, page):
        self.page = page
        self.left_loopback, self.errors = [], []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("request", lambda request: self._record(request.url))
        page.on("websocket", lambda websocket: self._record(websocket.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def __getattr__(self, name):
        return getattr(self.page, name)

    def _record(self, url):
        if urlsplit(url).scheme not in ("data", "blob") and urlsplit(url).hostname != "127.0.0.1":
            self.left_loopback.append(url)

    def settle(self):
        """Wait for the page and all of its fits, and check that it shows no traceback."""
        calm = 0
        while calm < 4:  # a gesture takes a moment to start a run
            self.page.wait_for_timeout(120)
            calm = calm + 1 if self.page.evaluate(SETTLED) else 0
            self.page.wait_for_function(SETTLED)
        assert not self.page.get_by_test_id("stException").all_inner_texts()

    def pause(self):
        """Wait for the answer to a gesture and for some redraws, while background work may still be pending."""
        for _ in range(3):
            self.page.wait_for_timeout(250)
            self.page.wait_for_function(IDLE)
        assert not self.page.get_by_test_id("stException").all_inner_texts()

    def control(self, name):
        """A control's key is its setting's name and a serial number."""
        return self.page.locator(f'[class*="st-key-{name}--"]')

    def download(self, name):
        """The file behind the button with this key, as Playwright's download."""
        with self.page.expect_download() as download:
            self.page.locator(f".st-key-download-{name} button:visible").click()
        return download.value

    def choose(self, key, option):
        """Pick from the select box with this key."""
        self.control(key).get_by_role("combobox").click()
        self.page.get_by_role("option", name=option).first.click()

    def slide(self, key, steps):
        """Move the slider with this key by some steps, to the left if negative."""
        handle = self.control(key).get_by_role("slider")
        for _ in range(abs(steps)):
            handle.press("ArrowRight" if steps > 0 else "ArrowLeft")

    def nodes(self, key):
        """Where each node of the network with this key is on the screen, by id."""
        frame = self.page.locator(f".st-key-{key} .frame:has(canvas)")
        frame.scroll_into_view_if_needed()
        return {node: (x, y) for node, x, y in frame.evaluate(NODE_POSITIONS)}

    def click_node(self, key, node):
        self.page.mouse.click(*self.nodes(key)[node])
