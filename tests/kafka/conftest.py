import pytest

from tests.kafka.deployment import Deployment
from tests.kafka.scenario import Scenario


@pytest.fixture(scope="session")
def scenario(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("pack"))


@pytest.fixture(scope="session")
def three_streams(tmp_path_factory):
    """Over two partitions, two of these share one."""
    return Scenario(tmp_path_factory.mktemp("pack"), streams=("cork", "dublin", "galway"))


@pytest.fixture
def deployment(broker, scenario, tmp_path):
    with Deployment(broker, scenario.domain, tmp_path) as deployed:
        yield deployed
    print(*(worker.log for worker in deployed.workers), sep="\n")


@pytest.fixture
def two_partitions(broker, three_streams, tmp_path):
    with Deployment(broker, three_streams.domain, tmp_path, partitions=2) as deployed:
        yield deployed
    print(*(worker.log for worker in deployed.workers), sep="\n")
