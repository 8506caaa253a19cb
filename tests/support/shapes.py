"""For the tests of metric loops, backlogs and several models."""

import itertools

import yaml

from tests.support.project import Project


def script(project, name="replies", **roles):
    path = project.home / f"{name}.yaml"
    path.write_text(yaml.safe_dump(roles))
    return f"script:{path}"


def transcript(project):
    return project.loopctl("show", "--transcript").stdout


def subjects(project, branch):
    return project.git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


def killed_and_resumed(folder, set_up, *, stride):
    """A project and its receipt for every `stride`th moment of the journal at which a run can be killed."""
    for moment in itertools.count(stride, stride):
        project = Project(folder / str(moment))
        set_up(project)
        before = project.checkout_state()
        if project.crash("run", "fix.yaml", die_at=moment):
            assert moment > stride, "the sweep ended before the run did anything"
            return
        yield project, project.crash("resume")
        assert project.checkout_state() == before
