import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from selfreid import _kernels

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

DATA = Path(os.environ.get("SELFREID_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """Finds a real data set's folder by name, or skips the test."""

    def find(name):
        if not (DATA / name).is_dir():
            pytest.skip(f"needs the real data set {name}: set SELFREID_DATA to the folder above it")
        return DATA / name

    return find


@pytest.fixture(scope="session", params=_kernels.LEVELS)
def level(request):
    """Each CPU level that this machine runs, for `_kernels.load(name, level)`."""
    return request.param


@pytest.fixture
def database():
    """A connection string whose schema is this test's own, or a skip without a server."""
    if not (server := os.environ.get("SELFREID_POSTGRES")):
        pytest.skip("needs PostgreSQL with pgvector: source .ci/postgres.sh")
    import psycopg

    schema = f"selfreid_test_{os.urandom(4).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield psycopg.conninfo.make_conninfo(server, options=f"-c search_path={schema},public")
        connection.execute(f"DROP SCHEMA {schema} CASCADE")
