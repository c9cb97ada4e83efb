"""One colour for each model, arm and size of effect, readable on light and dark pages.

Hues are Okabe and Ito's and Tol's, which stay apart under colour blindness. Compositional models are cool and unitary
ones warm; with this many models hue cannot do it all, so each also keeps a marker.
"""

import zlib

import numpy as np

from compcate.arrays import FloatArray

NEUTRAL = "#8793a3"  # truth, reference lines and edges
UNKNOWN = "#b9c0ca"
ARM_COLOURS = ("#6cc5b4", "#7d52b5")  # control, treated: light and dark
WARNING = "#d55e00"

_MODELS = {
    "compositional": ("#1f7fc4", "circle"),
    "neural": ("#56b4e9", "square"),
    "spline": ("#44aa99", "diamond"),
    "linear": ("#7f8fe0", "cross"),
    "boosting": ("#2bb8c9", "x"),
    "forest": ("#3f8f5a", "pentagon"),
    "hidden-covariates": ("#56b4e9", "triangle-up"),
    "hidden-outcomes": ("#44aa99", "triangle-down"),
    "hidden-both": ("#8a6fd1", "hexagram"),
    "front-door": ("#56b4e9", "star"),
    "x-learner": ("#e69f00", "square"),
    "double-ml": ("#d55e00", "diamond"),
    "causal-forest": ("#cc79a7", "triangle-up"),
    "tnet": ("#a8a432", "triangle-down"),
    "network": ("#b5527a", "cross"),
    "random-forest": ("#a9744f", "x"),
    "planner-cost": ("#9a8f84", "hourglass"),
    "em4ci": ("#009e73", "star"),
    "plug-in": ("#e69f00", "diamond"),
    "werm": ("#cc79a7", "square"),
    "naive": ("#d55e00", "x"),
    "truth": (NEUTRAL, "line-ew"),
}
_SPARE = ("#ddaa33", "#bb5566", "#6699cc", "#997700", "#994455")

# From the most negative effect to the most positive.
EFFECT_SCALE = ("#1f66ac", "#7db4dc", "#eceef1", "#f3b171", "#c2540a")


def model_colour(name: str) -> str:
    """By a name in `MODELS`, or em4ci, plug-in, werm, naive, front-door or truth. Any other keeps a spare colour."""
    return _MODELS[name][0] if name in _MODELS else _SPARE[zlib.crc32(name.encode()) % len(_SPARE)]


def model_marker(name: str) -> str:
    """A Plotly marker symbol."""
    return _MODELS[name][1] if name in _MODELS else "hexagon"


def _channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = _channels(colour)
    return f"rgba({red},{green},{blue},{opacity})"


def effect_colours(effects: FloatArray, limit: float) -> list[str]:
    """Blue at -limit, pale at 0 and orange at +limit; grey for NaN."""
    stops = np.array([_channels(colour) for colour in EFFECT_SCALE])
    position = np.nan_to_num(effects) / (limit or 1.0)
    mixed = np.column_stack([np.interp(position, np.linspace(-1, 1, len(stops)), channel) for channel in stops.T])
    colours = ["#" + bytes(row).hex() for row in mixed.round().astype(np.uint8)]
    return [UNKNOWN if np.isnan(effect) else colour for effect, colour in zip(effects, colours, strict=True)]


def ink_on(colour: str) -> str:
    """Dark or white, whichever reads better on this fill."""
    return "#14202e" if np.dot(_channels(colour), (0.299, 0.587, 0.114)) > 135 else "#ffffff"
