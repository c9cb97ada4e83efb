"""Users' text in a page. Streamlit reads Markdown in labels, captions, messages and tooltips."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, icons, emoji and arrows are found after escapes are undone, so an invisible word joiner must break them up.
_FOUND_LATER = re.compile(r":(?=\S)|@|(?<=www)(?=\.)|(?<=[-<>~])(?=[->=])", re.IGNORECASE)


def plain(text: object) -> str:
    """Markdown that shows exactly this text, on one line. For Plotly, use `compcate.plots.text.plain`."""
    broken = _FOUND_LATER.sub("\\g<0>\u2060", " ".join(str(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", broken)
