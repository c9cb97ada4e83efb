"""The key to a tree's colours."""

import html

import streamlit as st

from compcate.domains.base import Domain
from compcate.plots.palette import EFFECT_SCALE
from compcate.plots.text import number


def amount(value: float, domain: Domain, *, signed: bool = True) -> str:
    """A number in the outcome's unit, as plain text."""
    text = number(value, signed=signed)
    return text if text == number(float("nan")) else f"{text} {domain.outcome_unit}".strip()


def effect_legend(limit: float, domain: Domain) -> None:
    low, high = (html.escape(amount(value, domain)) for value in (-limit, limit))
    st.html(
        f'<div class="legend"><span>Lower <b>{low}</b></span>'
        f'<span class="scale" style="background: linear-gradient(90deg, {", ".join(EFFECT_SCALE)})"></span>'
        f"<span><b>{high}</b> higher</span></div>"
    )
