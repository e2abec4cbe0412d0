"""The GitHub Actions job in docs/ci.md."""

import re
import subprocess
from pathlib import Path

from support import program, run

PAGE = Path(__file__).parents[2] / "docs/ci.md"
WORKFLOW = re.search(r"```yaml\n(.*?)```", PAGE.read_text(), re.S)[1]


def test_actionlint_accepts_it():
    assert run("actionlint", "-", input=WORKFLOW) == ""
    broken = WORKFLOW.replace("fetch-depth", "fetch-deep").encode()
    assert subprocess.run([program("actionlint"), "-"], input=broken, capture_output=True).stdout


def test_the_base_is_what_was_merged_into_though_its_branch_has_moved(tmp_path):
    program("git")
    depth = re.search(r"fetch-depth: (\d+)", WORKFLOW)[1]
    step = re.search(r"run: (git .*)", WORKFLOW)[1]
    script = f"""
        export GIT_CONFIG_GLOBAL=/dev/null GIT_{{AUTHOR,COMMITTER}}_{{NAME,EMAIL}}=test
        add() {{ touch $1; git add $1; git commit -m $1; }}
        git init -b main origin; cd origin; add first
        git switch -c topic; add proposed
        git switch main; add second
        git switch -c merged; git merge --no-edit topic
        git switch main; add later; cd ..
        git clone --depth {depth} -b merged "file://$PWD/origin" new
        {step}
    """
    run("bash", "-ec", script, cwd=tmp_path)
    base, new = ({path.name for path in (tmp_path / side).iterdir()} for side in ("base", "new"))
    assert base == new - {"proposed"} == {".git", "first", "second"}
