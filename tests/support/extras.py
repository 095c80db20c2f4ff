"""What a test needs that a machine may lack."""

import os
from importlib.util import find_spec

import pytest


def require(found, reason):
    """Skip on a laptop, but fail in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


def require_extra(extra, module):
    """`make test-colab` installs only the data extra."""
    reason = f"needs {module}, from the {extra} extra"
    if os.environ.get("ONLY_DATA_EXTRA") and not find_spec(module):
        pytest.skip(reason)
    require(find_spec(module), reason)
