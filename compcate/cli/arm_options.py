"""`--arm NAME=FILE`, for the commands that read a file for each arm."""

from pathlib import Path

from compcate.errors import InputError, LimitError, quoted


def arm_files(arms: list[str], control: Path | None, treated: Path | None) -> dict[str, Path]:
    """Each named arm's file, the control's first. Empty where `--control` and `--treated` give the files."""
    if not arms and not control and not treated:
        raise InputError("Give a file with --control, --treated or both, or one for each arm with --arm NAME=FILE.")
    if arms and (control or treated):
        raise InputError("--arm takes the place of --control and --treated. The first --arm is the control.")
    files = named_arms(arms)
    for name, file in files.items():
        if file is None:
            raise InputError(f"--arm {quoted(name)}: write NAME=FILE, such as more_memory=after.log.")
    return {name: file for name, file in files.items() if file}


def named_arms(arms: list[str]) -> dict[str, Path | None]:
    """Each `NAME=FILE`, or `NAME` alone."""
    from compcate.units import MAX_ARMS

    if len(arms) > MAX_ARMS:
        raise LimitError(f"--arm is given {len(arms)} times, and the limit is {MAX_ARMS} arms.")
    if len(arms) == 1:
        raise InputError("Give --arm once for each of two or more arms. The first is the control.")
    files: dict[str, Path | None] = {}
    for arm in arms:
        name, _, file = arm.partition("=")
        if not name.strip():
            raise InputError(f"--arm {quoted(arm)}: the arm needs a name. Write NAME=FILE.")
        if name.strip().casefold() in map(str.casefold, files):
            raise InputError(f"--arm {quoted(arm)}: another arm has this name.")
        files[name.strip()] = Path(file).expanduser() if file else None
    return files
