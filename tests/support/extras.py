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
    require(find_spec(module), f"needs {module}, from the {extra} extra")
