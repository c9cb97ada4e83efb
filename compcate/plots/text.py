"""Text and numbers as figures show them."""

import html

from compcate.analysis.wording import number

__all__ = ["number", "plain", "shortened"]


def plain(text: object) -> str:
    """What Plotly shows as exactly this text. It reads HTML in every label, and %{...} in hover templates."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
