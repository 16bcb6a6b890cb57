from contextlib import ExitStack, closing

import pytest

from edged.inputs.capture.settings import InputSettings
from edged.inputs.capture.source import Source


@pytest.fixture
def source():
    with ExitStack() as stack:
        yield lambda fast=False, **settings: stack.enter_context(
            closing(Source(InputSettings(**settings), fast=fast))
        )
