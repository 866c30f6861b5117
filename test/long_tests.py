"""A pytest plugin that divides the tests between scripts/test and scripts/runtimes, which runs the `long` ones."""

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "long: scripts/runtimes runs this test")
    config.addinivalue_line("markers", "long_variants: scripts/runtimes runs all but the first variant of this test")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("long_variants"):
            if item.function in seen:
                item.add_marker("long")
            seen.add(item.function)
