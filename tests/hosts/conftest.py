import pytest

pytest.register_assert_rewrite("cluster")
from cluster import Cluster  # noqa: E402


@pytest.fixture
def cluster(make_lab):
    made = Cluster(make_lab(up=False))
    yield made
    made.close()


@pytest.fixture(scope="module")
def module_cluster(make_module_lab):
    made = Cluster(make_module_lab(up=False))
    yield made
    made.close()
