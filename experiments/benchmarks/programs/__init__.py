"""What the parts run as processes of their own, most of them in other Pythons."""

from pathlib import Path

import rig


def program(name: str, python: Path = rig.PYTORCH_PYTHON) -> list[str]:
    return rig.module_command(python, f"{__name__}.{name}")
