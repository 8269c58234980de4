"""The Pythons under test: the system's, and those that tests/run.sh takes from conda-forge."""

import pytest

from support import PYTHON, conda_environment


@pytest.fixture(scope="module", params=["system", "3.9", "3.10", "3.12", "3.13", "3.14", "3.15"])
def python(request):
    if request.param == "system":
        return PYTHON
    name = "mpi4py-python3.10" if request.param == "3.10" else f"python{request.param}"
    return conda_environment(name) / "bin/python"
