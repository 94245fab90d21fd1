import itertools

import pytest
from daemon.conftest import site  # noqa: F401
from daemon.rig import TRIMTABD
from kubernetes.rig import Namespace
from kubernetes.testbed import Testbed, eventually
from programs import output_of

NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def testbed(tmp_path_factory):
    with Testbed(tmp_path_factory.mktemp("testbed")).running() as testbed:
        testbed.start_controllers()
        testbed.run("kubectl", "apply", "--server-side", "-f", "-", stdin=output_of(TRIMTABD, "crd"))
        eventually(lambda: testbed.call("GET", "/apis/trimtab.dev/v1alpha1/autoscalers"))
        eventually(lambda: testbed.call("GET", "/api/v1/namespaces/default/serviceaccounts/default"))
        yield testbed


@pytest.fixture
def namespaces(testbed, tmp_path):
    made = []

    def make(name=None):
        made.append(Namespace(testbed, name or f"test-{next(NUMBERS)}", tmp_path))
        return made[-1]

    yield make
    daemons = [daemon for namespace in made for daemon in namespace.daemons]
    for daemon in daemons:
        daemon.kill()
        print(daemon.log.read_text()[-4000:])
    for namespace in made:
        # The real controller would go on polling for these, and a later daemon may watch every namespace.
        namespace.delete("HorizontalPodAutoscaler", "")
        namespace.delete("Autoscaler", "")
    assert not any(daemon.said("panicked") for daemon in daemons)


@pytest.fixture
def here(namespaces):
    return namespaces()
