"""The Lessons and Hidden confounding pages in Chromium."""

from playwright.sync_api import expect


def test_a_lesson_opens_from_its_link_marks_the_guess_and_leads_to_the_next(tab):
    tab.goto("/lessons?lesson=Identifiability")
    tab.settle()
    conclusion = tab.locator(".st-key-conclusion")
    expect(conclusion).to_contain_text("From 100 shops")

    tab.get_by_text("In both cases").click()
    tab.settle()
    expect(conclusion).not_to_contain_text("guessed")
    tab.locator(".st-key-control-Identifiability").get_by_role("slider").press("End")
    expect(conclusion).to_contain_text("From 100,000 shops")
    expect(conclusion).to_contain_text("Not what you guessed")

    tab.get_by_role("button", name="Next").click()
    expect(conclusion).to_contain_text("k_hyp 1")
    assert tab.url.endswith("lesson=k_hyp")


def test_a_worlds_button_sets_the_sidebar_and_the_front_door_refuses(tab):
    tab.goto("/hidden-confounding?shops=500")
    verdict = tab.locator(".st-key-verdict")
    expect(verdict).to_contain_text("The front door is open")
    tab.get_by_role("button", name="No way through").click()
    expect(verdict).to_contain_text("The front-door model and EM4CI refuse to answer")
    tab.settle()
    assert "direct=true" in tab.url and "given=true" in tab.url
    expect(tab.get_by_test_id("stTable").get_by_text("refuses")).to_have_count(2)
