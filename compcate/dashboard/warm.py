"""Compute what a class will ask for, into the disk cache. `compcate warm` runs this module with its seeds."""

import sys
from collections.abc import Iterable

from compcate.dashboard.runtime import imports
from compcate.io.stopping import stoppable


def warm(seeds: Iterable[int]) -> int:
    """The exit status."""
    from compcate.dashboard.runtime.store import Store
    from compcate.dashboard.views.lessons.tasks import class_tasks
    from compcate.io.files import cache_folder

    store = Store()
    if not store.save("writable", True):
        print(f"{cache_folder()}: cannot be written. Set COMPCATE_CACHE to a folder that can.", file=sys.stderr)
        return 2
    for seed in seeds:
        for name, tasks in class_tasks(seed):
            print(f"Seed {seed}: {name}", file=sys.stderr)
            for task in tasks:
                store.warm(task)
    print(f"Ready. The results are in {cache_folder()}.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    with stoppable("What was finished is kept."):
        imports.start()  # one thread a fit, as in the server, so that both give the same numbers
        imports.ready.wait()
        sys.exit(warm(map(int, sys.argv[1:])))
