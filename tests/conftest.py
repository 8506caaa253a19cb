import pytest
from hypothesis import settings

from tests.support.fleet import Temporal
from tests.support.github import Hub
from tests.support.model_server import KEY, ModelServer
from tests.support.project import BUGGY, TESTS, Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path, request):
    """An empty repository."""
    return Project(tmp_path, cold=bool(request.node.get_closest_marker("cold")))


@pytest.fixture
def broken(project):
    """A repository with one bug and one failing test."""
    project.commit({"calc.py": BUGGY, "test_calc.py": TESTS})
    return project


@pytest.fixture
def server(project):
    """A scripted model behind real HTTP, for which the project has keys."""
    server = ModelServer()
    project.env |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
    yield server
    server.close()


@pytest.fixture
def hub(project):
    """A repository on the GitHub emulator, of which the project is a clone."""
    hub = Hub(project)
    yield hub
    hub.proxy.close()


@pytest.fixture
def temporal(tmp_path):
    temporal = Temporal(tmp_path)
    yield temporal
    temporal.kill()
