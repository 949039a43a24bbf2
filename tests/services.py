"""A pytest plugin that runs PostgreSQL and Redis. It loads before pytest-django reads the settings."""

from contextlib import ExitStack

import pytest

from memoryhub.local.errors import StartError
from memoryhub.local.scratch import scratch_home


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    try:
        stack.enter_context(scratch_home())
    except StartError as error:
        raise pytest.UsageError(str(error)) from None
