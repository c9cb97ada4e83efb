"""What a fit chose for each class, as a table and in words."""

import numpy as np
import pandas as pd

from compcate.models.compositional.inference.fitted import Fitted

_LINKS = {
    "none": "learned freely",
    "sum": "the sum of its inputs plus its own part",
    "largest": "its largest input plus its own part",
    "smallest": "its smallest input plus its own part",
    "product": "the product of its inputs times its own part",
    "log": "learned on the log scale",
    "sum-log": "the sum of its inputs plus its own part, on the log scale",
    "largest-log": "its largest input plus its own part, on the log scale",
    "logit": "a risk, on the logit scale",
    "product-logit": "the product of its inputs times a risk of its own",
    "ceiling": "a share of its lowest ceiling",
}
_SHOWN = 30  # classes, and outcomes that were set aside


def learner_shares(fitted: Fitted) -> pd.DataFrame:
    names = [mechanism.name for mechanism in fitted.stack.mechanisms]
    shares = pd.DataFrame(_shares(fitted), names, pd.Index(fitted.features.classes, name="component"))
    return shares.groupby(level=0, sort=False).sum().T


def _shares(fitted: Fitted) -> np.ndarray:
    """(mechanisms, classes) in the arm that each class was seen in most."""
    arm = fitted.support.count.argmax(axis=1)[:-1]
    return fitted.stack.shares[:, np.arange(len(arm)), arm].mean(axis=2)


def mechanisms(fitted: Fitted) -> pd.DataFrame:
    stack, context, learners = fitted.stack, fitted.features.context, learner_shares(fitted)
    links = [
        pd.Series(shares, [each.link.name(code) for each in stack.mechanisms]).groupby(level=0).sum().idxmax()
        for code, shares in enumerate(_shares(fitted).T)
    ]
    columns = {
        "rows": fitted.support.count[:-1].sum(axis=1),
        "link": links,
        "learner": [_mixture(shares) for _, shares in learners.iterrows()],
        "noise": [noise.name for noise in stack.noises[:-1]],
        "context": context.used[:-1] if context else False,
    }
    return pd.DataFrame(columns, learners.index)


def _mixture(shares: pd.Series) -> str:
    used = shares[shares > 0].sort_values(ascending=False, kind="stable")
    return "".join(used.index) if len(used) < 2 else ", ".join(f"{name} {share:.0%}" for name, share in used.items())


def described(fitted: Fitted, set_aside: list[str]) -> str:
    table = mechanisms(fitted).sort_values("rows", ascending=False, kind="stable")
    lines = [
        f"{name} ({row['rows']:,} {'row' if row['rows'] == 1 else 'rows'}): {_LINKS[row['link']]} "
        f"(link {row['link']}); learner {row['learner'] or 'none'}; {row['noise']} noise"
        f"{'; depends on the rest of the unit' * row['context']}."
        for name, row in table.head(_SHOWN).iterrows()
    ]
    if len(table) > _SHOWN:
        lines.append(f"There are {len(table) - _SHOWN:,} rarer classes.")
    lines += set_aside[:_SHOWN]
    if len(set_aside) > _SHOWN:
        lines.append(f"{len(set_aside) - _SHOWN:,} more outcomes were set aside.")
    return "\n".join(lines)
