"""`--arm NAME=FILE`, for the commands that read a file for each arm."""

from pathlib import Path

from compcate.errors import InputError, quoted


def arm_files(arms: list[str], control: Path | None, treated: Path | None) -> dict[str, Path]:
    """Each named arm's file, the control's first. Empty where `--control` and `--treated` give the files."""
    if not arms and not control and not treated:
        raise InputError("Give a file with --control, --treated or both, or one for each arm with --arm NAME=FILE.")
    if arms and (control or treated):
        raise InputError("--arm takes the place of --control and --treated. The first --arm is the control.")
    if len(arms) == 1:
        raise InputError("Give --arm once for each of two or more arms. For one file, use --control or --treated.")
    files: dict[str, Path] = {}
    for arm in arms:
        name, _, file = arm.partition("=")
        if not name.strip() or not file:
            raise InputError(f"--arm {quoted(arm)}: write NAME=FILE, such as more_memory=after.log.")
        if name.strip().casefold() in map(str.casefold, files):
            raise InputError(f"--arm {quoted(arm)}: another arm has this name.")
        files[name.strip()] = Path(file).expanduser()
    return files
