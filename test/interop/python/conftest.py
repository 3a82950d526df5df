"""Fixtures for all protocols."""

from collections.abc import Iterator

import pytest

from harness import Broker


@pytest.fixture(scope="module")
def broker(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    """A broker for the tests of one module, with the connectors that its CONNECTORS names."""
    with Broker(tmp_path_factory.mktemp("broker"), request.module.CONNECTORS) as running:
        yield running
