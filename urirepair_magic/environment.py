"""Settings and keys: the process's environment, over the nearest `.env` upward."""

import os
from pathlib import Path

from urirepair_magic.document.problem import UsageError


def read_environment(workspace: Path) -> dict[str, str]:
    """It is read anew for each run, so that adding a key needs no restart. `os.environ` is never changed."""
    folders = (workspace, *workspace.parents, Path.cwd(), *Path.cwd().parents)
    path = next((it / ".env" for it in folders if (it / ".env").is_file()), None)
    if path is None:
        return dict(os.environ)
    from dotenv import dotenv_values

    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return {**{name: value for name, value in values.items() if value}, **os.environ}
