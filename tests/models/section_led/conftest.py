import pytest


@pytest.fixture(scope="module")
def bart(backbones):
    return backbones("bart")
