"""The frozen view, its address, and how long a browser's is kept."""

from compcate.dashboard.runtime.browsers import Browsers
from compcate.dashboard.runtime.navigation import PAGES
from compcate.dashboard.runtime.view import View
from compcate.io.files import Upload

PAGE = {page.name: page for page in PAGES}
EDITED = View().changed({"unit": "a", "node": "n1", "edit": ["set n1 x 2", "treat n1"], "bias": 3})


def test_a_node_and_edits_stay_with_their_unit_and_a_unit_with_its_domain():
    other = EDITED.changed({"unit": "b"})
    assert other.address(PAGE["what_if"]) == {"bias": ["3"], "unit": ["b"]}
    assert other.changed({"unit": "a"}) == EDITED
    elsewhere = EDITED.changed({"domain": "queries"})
    assert elsewhere.address(PAGE["what_if"]) == {"bias": ["3"], "domain": ["queries"]}
    assert elsewhere.changed({"domain": None}) == EDITED
    assert EDITED.changed({"bias": 4}).words("edit") == EDITED.words("edit")


def test_an_address_restores_the_view_and_holds_nothing_private():
    view = EDITED.changed({"own-table": Upload("secret.csv", b""), "chosen-unit": "secret", "models": []})
    assert View().at(PAGE["what_if"], view.address(PAGE["what_if"])) == (EDITED, [])
    assert View().at(PAGE["compare"], view.address(PAGE["compare"]))[0]["models"] == ()
    assert "secret" not in str([view.address(page) for page in PAGES])


def test_a_link_decides_its_pages_settings_and_cannot_set_private_ones():
    view, unknown = EDITED.changed({"typed": "mine"}).at(PAGE["what_if"], {"split": ["depth"], "typed": ["theirs"]})
    assert view.address(PAGE["what_if"]) == {"test": ["depth"]}
    assert (view.text("typed"), unknown) == ("mine", ["typed"])


def test_two_tabs_do_not_undo_each_other_and_an_absent_browser_is_forgotten():
    open_tabs, file = {"first"}, Upload("runs.csv", bytes(10))
    browsers = Browsers(open_tabs.__contains__, kept_for=0)
    browsers.update("ann", "first", {"file": file})
    browsers.update("ann", "second", {"bias": 3})
    browsers.forget_absent()
    assert browsers.update("ann", "third", {}) == {"file": file, "bias": ("3",)}
    assert browsers.update("bob", "fourth", {}) == {}
    open_tabs.clear()
    browsers.forget_absent()
    assert browsers.update("ann", "fifth", {}) == {}
    browsers.close()


def test_absent_browsers_uploads_make_way_oldest_first():
    browsers = Browsers(lambda tab: False, room=15)
    for name in ("ann", "bob"):
        browsers.update(name, name, {"file": Upload(name, bytes(10))})
    browsers.forget_absent()
    assert [bool(browsers.update(name, name, {})) for name in ("ann", "bob")] == [False, True]
    browsers.close()
