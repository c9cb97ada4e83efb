"""Text and numbers as figures show them."""

import html
import math


def plain(text: object) -> str:
    """What Plotly shows as exactly this text. It reads HTML in every label, and %{...} in hover templates."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def number(value: float, *, signed: bool = False) -> str:
    """Three significant figures (two below 0.1), or all of the whole part; a dash for NaN."""
    if not math.isfinite(value):
        return "–"
    sign = "+" if signed and value else ""
    size = abs(value)
    style = ",.0f" if 999.5 <= size < 1e9 else ".3g" if size >= 99.95 or size % 1 == 0 else "#.3g"
    if 0 < size < 0.1:
        style = "#.2g"
    return format(value + 0.0, sign + style).replace("-", "−")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
