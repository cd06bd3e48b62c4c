import json
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """Large-N values from an independent implementation."""
    return json.loads(Path(__file__).with_name("reference_values.json").read_text())
