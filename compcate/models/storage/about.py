"""What the user said of their data, which travels with a model."""

from dataclasses import dataclass, field

from compcate.errors import InputError


@dataclass(frozen=True)
class About:
    """No estimate depends on it. It lets whoever opens the model read a table, and word a result, as its maker did."""

    outcome: str = ""  # its name, such as "latency"
    unit: str = ""  # of the outcome, such as "ms"
    columns: dict[str, str] = field(default_factory=dict)  # as `read_units` takes them
    ignore: list[str] = field(default_factory=list)
    better: str = ""  # "more" or "less" of the outcome, if that was said

    def __post_init__(self) -> None:
        texts = [self.outcome, self.unit, self.better, *self.columns, *self.columns.values(), *self.ignore]
        if not all(isinstance(text, str) for text in texts):
            raise InputError("A model's description must be text: its outcome, its unit and its columns' names.")
