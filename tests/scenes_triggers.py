"""What the shipped loops with triggers find, and their scripted replies."""

from tests.support.project import bash, says, write


def dependency_docs(project, request):
    project.commit({"pyproject.toml": 'requires-python = ">=3.12"\n', "README.md": "Needs Python 3.9.\n"})
    return project.script([write("README.md", "Needs Python 3.12.\n"), "Raised the version."], [says("pass")])


def watch_pr(project, request):
    request.getfixturevalue("hub")
    return project.script([{"run_again_in": {"delay": "5m"}}, "All checks have passed."], [says("pass")])


def daily_report(project, request):
    request.getfixturevalue("hub")
    return project.script([bash("git log --oneline"), "Today: a calculator."], [says("pass")])
