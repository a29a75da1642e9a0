import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    folder = os.environ.get("MVDA_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MVDA_DATA does not name the folder of public data")
    return Path(folder)
