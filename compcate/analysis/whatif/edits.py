"""An edit, and the line of text that stands for it in a link, a command or a script."""

import shlex
from dataclasses import dataclass

from compcate.errors import InputError, LimitError, quoted

MAX_CHARACTERS = 20_000
ARMS = ("control", "treated")

VERBS = {
    "set": ("NODE COVARIATE VALUE", "Change a covariate. One that starts with unit_ changes for the whole unit."),
    "treat": ("NODE...", "Treat only these nodes; none, if none is named."),
    "treat-class": ("CLASS...", "Treat only the nodes of these classes."),
    "treat-also": ("NODE...", "Treat these nodes as well."),
    "untreat": ("NODE...", "Leave these nodes untreated."),
    "treat-all": ("", "Treat the whole unit, as at the start."),
    "give": ("ARM NODE...", "Put these nodes under this arm."),
    "give-class": ("ARM CLASS...", "Put the nodes of these classes under this arm."),
    "assign": ("NODE ARM...", "Put each node under the arm that follows it, and all others under the control."),
    "add": ("CLASS NODE", "Give the node a new input."),
    "insert": ("CLASS NODE", "Put a new component between the node and what it feeds."),
    "add-subtree": ("SOURCE NODE", "Give the node a copy of the source's subtree as an input."),
    "remove": ("NODE", "Remove the node. Its inputs then feed what it fed."),
    "remove-subtree": ("NODE", "Remove the node and all that feeds it."),
    "replace": ("NODE CLASS", "Change the node's class, and keep its inputs."),
    "replace-subtree": ("NODE SOURCE", "Put a copy of the source's subtree in place of the node's."),
    "move": ("NODE TARGET", "Take the node out, and put it between the target and what that feeds."),
    "move-subtree": ("NODE TARGET", "Make the node, with all that feeds it, an input of the target."),
    "new": ("CLASS", "Start from nothing, with one component."),
}


def _fits(form: str, words: int) -> bool:
    if not form.endswith("..."):
        return words == len(form.split())
    return words % 2 == 0 if form.endswith("ARM...") else words >= 2 * form.startswith("ARM")


@dataclass(frozen=True)
class Edit:
    """One of `VERBS` with its words. With an `arm` it changes that arm's tree alone."""

    verb: str
    words: tuple[str, ...] = ()
    arm: int | None = None

    def __post_init__(self) -> None:
        if self.verb not in VERBS:
            raise InputError(f"There is no edit {quoted(self.verb)}. Choose from: {', '.join(VERBS)}.")
        form = VERBS[self.verb][0]
        if not _fits(form, len(self.words)):
            raise InputError(
                f"Edit {quoted(self)} must read: {f'{self.verb} {form}'.strip()}. Put a name with spaces in quotes."
            )
        if self.arm not in (None, 0, 1):
            raise InputError(f"arm is {quoted(self.arm)}; it must be 0, 1 or None.")
        if self.arm is not None and self.treats:
            raise InputError(f"Edit {quoted(self)} chooses what is treated, so it cannot be for one arm.")

    @property
    def treats(self) -> bool:
        return "treat" in self.verb or "ARM" in VERBS[self.verb][0]

    def __str__(self) -> str:
        return ("" if self.arm is None else f"{ARMS[self.arm]}: ") + shlex.join((self.verb, *self.words))

    @classmethod
    def parse(cls, text: str) -> "Edit":
        """Such as `set n3 x 2.5`, `add 'Seq Scan' append-1` or `treated: remove sort-1`."""
        if len(text) > MAX_CHARACTERS:
            raise LimitError(f"Edit {quoted(text)} is longer than the limit of {MAX_CHARACTERS:,} characters.")
        try:
            words = shlex.split(text)
        except ValueError:
            raise InputError(f"Edit {quoted(text)} has a quote that is not closed, or ends in a backslash.") from None
        arm = next((arm for arm, name in enumerate(ARMS) if words and words[0].lower() == f"{name}:"), None)
        verb, *rest = words[arm is not None :] or [""]
        return cls(verb.lower(), tuple(rest), arm)
