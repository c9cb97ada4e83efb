"""Processor seconds of a default check on up to 2,000 units. Name domains to run others than the usual two."""

import sys
import time
from importlib import import_module

from compcate.analysis.trust import check_in_steps
from compcate.analysis.trust.results import QUESTIONS
from compcate.experiments import Scenario


def main() -> None:
    import_module("compcate.models.compositional")
    import_module("compcate.models.unitary.econml_learners")
    print("| Domain | Units | First verdict | Ranking and average | All verdicts | With the final fit |")
    print("| --- | --- | --- | --- | --- | --- |")
    for domain in sys.argv[1:] or ("manufacturing", "queries"):
        scenario = Scenario(domain, bias=3)
        units, started = scenario.study().train, time.process_time()
        reached: dict[str, float] = {}
        for checks in check_in_steps(units, scenario.system.composition, None, 0, lambda fraction: None):
            reached = dict.fromkeys(checks.verdicts, time.process_time() - started) | reached
        seconds = (reached["overlap"], reached["ranking"], max(map(reached.__getitem__, QUESTIONS)))
        cells = " | ".join(f"{each:.1f} s" for each in (*seconds, time.process_time() - started))
        print(f"| {domain} | {len(units):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
