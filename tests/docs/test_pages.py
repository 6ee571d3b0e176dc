"""The docs are current, their links lead somewhere, and their examples run."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import textwrap
from contextlib import suppress

import pytest

from tests.docs.reference import DOCS, pages

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
needs_bash = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")


def test_the_generated_pages_are_current():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, "run: python -m tests.docs.reference"


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def script_of(markdown):
    blocks = re.findall(r"^ *```sh\n(.*?)^ *```", markdown, re.MULTILINE | re.DOTALL)
    return "".join(map(textwrap.dedent, blocks))


def run_script(script):
    """In one shell, in an empty repository. Returns the exit code and the transcript."""
    subprocess.run(["git", "init", "-q"], check=True)
    for key, value in {"user.name": "Docs", "user.email": "docs@example.invalid"}.items():
        subprocess.run(["git", "config", key, value], check=True)
    env = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash", "-exo", "pipefail", "-c", script], env=env, process_group=0, **streams) as shell:
        try:
            transcript = shell.communicate(timeout=120)[0]
        finally:
            with suppress(ProcessLookupError, PermissionError):  # it left nothing running
                os.killpg(shell.pid, signal.SIGKILL)
    return shell.returncode, transcript.decode(errors="replace")


@needs_bash
@pytest.mark.parametrize("page", [p for p in PAGES if script_of(p.read_text("utf-8"))], ids=lambda page: page.name)
def test_the_shell_examples_run(page):
    code, transcript = run_script(script_of(page.read_text("utf-8")))
    assert code == 0, transcript[-3000:]


@needs_bash
def test_a_failing_example_is_noticed():
    code, transcript = run_script(script_of("```sh\ntam task show 1 | cat\n```\n\n```sh\necho later\n```\n"))
    assert code == 1 and "not found" in transcript and "later" not in transcript
