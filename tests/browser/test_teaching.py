"""The Lessons and Hidden confounding pages in Chromium."""

from playwright.sync_api import expect

from compcate.experiments.hidden_confounding import WORLDS


def test_a_lesson_keeps_its_guess_fits_a_projector_and_leads_to_the_next(new_tab, server):
    tab = new_tab(server, viewport={"width": 1280, "height": 720})
    tab.goto("/lessons?lesson=Identifiability")
    conclusion = tab.locator(".st-key-conclusion")
    expect(conclusion).to_contain_text("From 100 shops")

    tab.get_by_text("In both cases").click()
    tab.pause()
    expect(conclusion).not_to_contain_text("guessed")
    tab.control("value").get_by_role("slider").press("End")
    expect(conclusion).to_contain_text("From 100,000 shops")
    tab.reload()
    expect(conclusion).to_contain_text("Not what you guessed")
    tab.settle()
    for last in (tab.get_by_test_id("stAlert"), tab.get_by_role("button", name="Next")):
        expect(last).to_be_in_viewport(ratio=1)

    tab.get_by_role("button", name="Next").click()
    expect(conclusion).to_contain_text("k_hyp 1")
    assert tab.url.endswith("?lesson=k_hyp")


def test_a_worlds_button_sets_the_sidebar_and_the_front_door_refuses(tab):
    tab.goto("/hidden-confounding?shops=500&strength=4")
    verdict = tab.locator(".st-key-verdict")
    expect(verdict).to_contain_text("The front door is open")
    tab.get_by_role("button", name="No way through").click()
    expect(verdict).to_contain_text("The front-door model and EM4CI refuse to answer")
    tab.settle()
    assert "direct=true" in tab.url and "given=true" in tab.url
    expect(tab.get_by_test_id("stTable").get_by_text("refuses")).to_have_count(2)
    for world, strength in ((next(iter(WORLDS)), 0), ("No way through", 4)):
        tab.get_by_role("button", name=world).click()
        expect(tab.control("strength").get_by_role("slider")).to_have_value(str(strength))
