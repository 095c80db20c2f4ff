"""Lets `pytest --nbval notebooks` pass as typed, whatever model or key the developer has set."""

from pathlib import Path

import pytest
from rebuild import NO_MODEL


def pytest_configure(config):
    if getattr(config.option, "nbval", False) and not config.option.nbval_sanitize_with:
        config.option.nbval_sanitize_with = str(Path(__file__).with_name("sanitize.cfg"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A lesson's kernel starts while its first cell is set up."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in NO_MODEL.items():
            patch.setenv(name, value)
        return (yield)
