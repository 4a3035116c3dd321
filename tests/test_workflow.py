import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from typer.main import get_command

from tokenkiln import InputError
from tokenkiln.cli import app
from tokenkiln.publishing.workflow import WORKFLOW, write_workflow

ROOT = Path(__file__).parents[1]
ODD = "-my specs; $(touch ran) 'é\" #"


@pytest.fixture
def odd_workflow(tmp_path):
    (tmp_path / ODD).mkdir()
    return write_workflow(ODD, root=tmp_path, private=True).path


def read(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def test_this_repos_workflow_is_what_the_command_writes(kiln, tmp_path):
    (tmp_path / "artifacts").mkdir()
    kiln("workflow", "artifacts", "--install", ".", "--prepare", "make sources", cwd=tmp_path)
    assert (tmp_path / WORKFLOW).read_text() == (ROOT / WORKFLOW).read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_it_passes_actionlint(odd_workflow):
    command = ["actionlint", ROOT / WORKFLOW, odd_workflow]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


def test_only_the_job_for_tags_has_a_token_and_no_shell_line_has_an_expression():
    workflow = read(ROOT / WORKFLOW)
    assert workflow["permissions"] == {"contents": "read"}
    assert workflow[True]["push"] == {"tags": ["v*"]}  # YAML reads `on` as true.
    assert workflow[True].keys() == {"pull_request", "push", "schedule"}
    for job in workflow["jobs"].values():
        publishes = job["if"] == "github.event_name == 'push'"
        assert ("secrets." in str(job)) == ("permissions" in job) == publishes
        assert not [step for step in job["steps"] if "${{" in step.get("run", "")]


@pytest.mark.parametrize(
    ("job", "token", "expected"),
    [
        ("verify", "", {"dry_run": True, "summary": "a file"}),
        ("newest", "", {"verify_only": True, "runtimes": ["latest"]}),
        ("publish", "", {"tag": "v$(touch ran)", "trusted_publishing": True, "private": True}),
        ("publish", "a secret", {"dry_run": False, "trusted_publishing": False}),
    ],
)
def test_each_job_gives_the_command_its_arguments_as_text(
    odd_workflow, tmp_path, job, token, expected
):
    workflow = read(odd_workflow)
    script = 'tokenkiln() { printf "%s\\n" "$@"; }\n' + workflow["jobs"][job]["steps"][-1]["run"]
    given = {"HF_TOKEN": token, "GITHUB_REF_NAME": "v$(touch ran)", "GITHUB_STEP_SUMMARY": "a file"}
    environment = {"PATH": os.environ["PATH"], **workflow["env"], **given}
    printed = subprocess.check_output(["bash", "-ec", script], env=environment, cwd=tmp_path)
    name, *arguments = printed.decode().splitlines()
    parsed = get_command(app).commands[name].make_context(name, arguments).params
    plain = json.loads(json.dumps(parsed, default=str))
    assert (expected | {"specs": [ODD]}).items() <= plain.items()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://git.example/kiln", "tokenkiln @ git+https://git.example/kiln@abc"),
        ("https://me:secret@git.example/kiln", "${{ vars.TOKENKILN_REQUIREMENT }}"),
        ("file:///home/me/kiln", "${{ vars.TOKENKILN_REQUIREMENT }}"),
    ],
)
def test_the_default_requirement_is_this_copys_origin(tmp_path, monkeypatch, url, expected):
    origin = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    installed = SimpleNamespace(read_text=lambda _: origin)
    monkeypatch.setattr("importlib.metadata.distribution", lambda _: installed)
    assert read(write_workflow(".", root=tmp_path).path)["env"]["REQUIREMENT"] == expected


def test_an_edited_workflow_is_replaced_only_by_force(tmp_path):
    path = write_workflow(".", root=tmp_path).path
    write_workflow(".", root=tmp_path)
    path.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        write_workflow(".", root=tmp_path)
    assert path.read_text() == "mine"
    assert "jobs" in read(write_workflow(".", root=tmp_path, force=True).path)


@pytest.mark.parametrize(
    "arguments",
    [
        {"specs": "missing"},
        {"specs": ".."},
        {"prepare": "${{ github.head_ref }}"},
        {"requirement": "a\nb"},
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments):
    with pytest.raises(InputError):
        write_workflow(**{"specs": ".", "root": tmp_path, **arguments})
    assert not (tmp_path / WORKFLOW).exists()
