import pytest


@pytest.fixture
def tree(tmp_path):
    """Makes empty files under one folder and returns it. Opening a data set decodes nothing."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make
