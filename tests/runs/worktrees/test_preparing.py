"""What a worktree holds when it is given out, and who may have it."""

import os
import socket
import subprocess
import sys
import sysconfig
import threading
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tam.errors import Invalid
from tam.git.command import GitInterrupted
from tam.git.repository import Repository
from tam.runs.worktrees import taking
from tam.runs.worktrees.ports import reserved_port
from tam.runs.worktrees.preparing import SetupFailed
from tests.runs.worktrees.working import BRANCH, COMMIT, OTHER, added, ever_added
from tests.support.board import wait_until
from tests.support.git import branch, commit, git, script, write

INSTALL = "echo run >> ~/setups; mkdir -p node_modules; cat package.json > node_modules/version"


def setups(home):
    return len((home / "setups").read_text().split())


def test_set_up_runs_once_a_worktree_and_again_only_when_it_must(bench, home):
    commit({"package.json": "1", "install.sh": INSTALL})
    with bench.open(setup="sh install.sh"):
        bench.attempt("grep 1 node_modules/version; touch left.local; echo two > src/code")
        commit({"src/code": "landed"})
        bench.attempt("test ! -e left.local; rm -r node_modules", OTHER)
        assert setups(home) == 1
        for change in ({}, {"package.json": "2"}, {"install.sh": f"{INSTALL}; true"}):
            commit(change)
            bench.attempt("cmp package.json node_modules/version", OTHER)
        assert setups(home) == 4 and bench.folders() == ["worker-1"]
    assert bench.folders() == [] and len(git("worktree", "list").splitlines()) == 1


def test_a_check_sees_nothing_of_an_agent_the_user_or_an_earlier_check(bench, home):
    write({"package.json": "1", "users.local": "x", "untracked": "x"})
    commit({"package.json": "1"})
    bench.open(setup=INSTALL)
    bench.attempt("touch agents.local node_modules/agents new")
    listing = "find . ! -type d ! -path ./.git | LC_ALL=C sort; cat shared"
    before = bench.check(listing, BRANCH)
    names = [".gitignore", "new", "node_modules/version", "package.json", "shared", "src/code"]
    assert before.split() == [*(f"./{name}" for name in names), "base"]
    hidden = "git update-index --skip-worktree shared; rm shared; mkfifo src/pipe; git init -q src"
    bench.check(f"mkdir -p a/b; touch a/b/c x.local node_modules/cache; chmod -R a-w a; {hidden}")
    assert bench.check(listing, BRANCH) == before and setups(home) == 2


@pytest.mark.parametrize("user", ["check", "attempt"])
def test_what_the_set_up_made_is_put_back_and_that_takes_one_more_set_up_in_all(bench, home, tmp_path, user):
    write({"outside/file": "the user's"}, tmp_path)
    bench.open(setup="echo run >> ~/setups; mkdir -p node_modules/a; cd node_modules; echo 1 > a/file; ln -s a/file l")
    is_intact = "cd node_modules; test -L l; test -w a; test $(cat l) = 1; test $(find . | wc -l) = 4"
    for damage in ("echo 2 > l", f"rm -r a l; ln -s {tmp_path}/outside a; mkdir l", "chmod a-w a; touch new", "true"):
        getattr(bench, user)(f"{is_intact}; {damage}")
    assert setups(home) == 2 and (tmp_path / "outside/file").read_text() == "the user's"
    bench.pool.__exit__()
    assert not list(home.rglob("node_modules"))


@pytest.mark.parametrize(
    ("build", "is_fresh"),
    [
        ("grep -r . src | sort > made", "grep -r . src | sort | diff - made"),
        (
            "mkdir made; find src -type f -exec ln {} made ';'",
            'test "$(grep -rh . made|sort)" = "$(grep -rh . src|sort)"',
        ),
    ],
)
def test_a_set_up_that_builds_the_source_runs_again_when_what_it_read_changes(bench, home, build, is_fresh):
    bench.open(setup=f"echo run >> ~/setups; {build}")
    for change in ({}, {"src/code": "two"}, {"src/sub/new": "three"}, {"src/code": None}, {"docs/page": "unread"}):
        bench.check(is_fresh, commit(change))
    assert setups(home) == 4


def test_a_set_up_that_only_lists_the_source_does_not_run_again_for_it(bench, home):
    commit({"package.json": "1", "README.md": "About"})
    bench.open(setup=f"{INSTALL}; ls -R; cat READ*")
    for change in ({}, {"src/code": "two", "src/new": "new", "new": "new"}):
        bench.check("grep -r . src", commit(change))
    assert setups(home) == 1


def test_a_new_file_of_a_kind_that_was_built_counts_in_any_folder_that_was_listed(bench):
    commit({"a/one.c": "1", "b/page.txt": "text"})
    bench.open(setup="find . -name '*.c' | xargs cat > made")
    bench.check("grep 1 made")
    bench.check("grep 2 made", commit({"b/two.c": "2"}))


def test_an_installed_file_of_the_same_name_and_size_is_no_copy(bench, home):
    commit({"package.json": "1", "src/version": "2"})
    bench.open(setup=INSTALL)
    for change in ({}, {"src/version": "3"}):
        bench.check("true", commit(change))
    assert setups(home) == 1


def test_an_editable_install_outlasts_changes_to_the_code_and_the_readme(bench, home):
    commit({"pyproject.toml": "[tool.setuptools_scm]", "README.md": "About", "src/pkg/__init__.py": "version = 1"})
    link = 'for site in .venv/lib/*/site-packages; do echo "$PWD/src" > $site/pkg.pth; done'
    describe = "git describe --always --dirty; git status; ls -R src; cat READ* src/*/__init*"
    bench.open(setup=f"echo run >> ~/setups; {sys.executable} -m venv --without-pip .venv; {link}; {describe}")
    for change in ({}, {"src/code": "two", "src/pkg/new.py": "", "new.py": "", "README.md": "More"}):
        assert bench.check("git ls-files -v | cut -c1 | uniq", commit(change)) == "H"
    assert setups(home) == 1
    with pytest.raises(SetupFailed):
        bench.check("true", commit({"README.md": None}))


def test_git_tells_a_set_up_of_its_own_changes(bench):
    commit({"pyproject.toml": "[tool.setuptools_scm]"})
    bench.open(setup="echo generated >> src/code; git diff --exit-code")
    with pytest.raises(SetupFailed, match=r"one\n\+generated$"):
        bench.check("true")


def test_where_reads_leave_no_trace_the_set_up_runs_again_for_any_change(bench, home, monkeypatch):
    monkeypatch.setattr(os, "utime", lambda *_, **__: None)
    bench.open(setup="echo run >> ~/setups")
    for change in ({}, {}, {"docs/page": "unread"}):
        bench.check("true", commit(change))
    assert setups(home) == 2


@pytest.mark.parametrize("file_mode", ["true", "false"])
def test_a_chmod_does_not_outlast_its_check_or_attempt(bench, file_mode):
    script("tool", "true")
    commit({"tool": "#!/bin/sh\n"})
    git("config", "core.fileMode", file_mode)
    modes = "ls -ld shared src src/code tool | cut -c-10"
    before = bench.check(f"{modes}; chmod +x shared; chmod -x tool; chmod 400 src/code; chmod 750 src")
    assert bench.check(modes) == before
    bench.attempt("chmod +x shared; chmod -x tool")
    bench.attempt("test ! -x shared; test -x tool", OTHER)


def test_a_worktree_that_a_check_has_damaged_is_made_again(bench):
    bench.check("echo broken > $(git rev-parse --git-path index)")
    assert bench.check("cat shared") == "base"


def test_a_check_gets_the_line_ends_that_its_commit_asks_for(bench):
    assert bench.check("wc -c < src/code").strip() == "4"
    assert bench.check("wc -c < src/code", commit({".gitattributes": "code eol=crlf\n"})).strip() == "5"


def test_what_the_set_up_makes_or_changes_is_no_part_of_the_work(bench):
    bench.open(setup="mkdir made node_modules; touch made/a node_modules/b; echo changed > src/code")
    assert not bench.attempt("grep one src/code").changed
    saved = bench.attempt(f"touch made/mine; : > .gitignore; {COMMIT} all")
    assert saved.refusal is None and ever_added(BRANCH) == {".gitignore", "made/mine"}


def test_work_that_breaks_the_set_up_fails_its_check_and_can_be_mended(bench):
    commit({"package.json": "good"})
    bench.open(setup="grep good package.json || { echo cannot install; exit 1; }")
    bench.attempt("echo bad > package.json")
    with pytest.raises(SetupFailed, match="cannot install"):
        bench.check("true", BRANCH)
    assert bench.attempt("grep bad package.json; echo good again > package.json").refusal is None


def test_copies_are_private_up_to_date_and_never_committed(bench, tmp_path):
    write({"a.local": "1", "node_modules/x/y": "2", "notes": "3", "b.local": "not asked for", "unignored.cfg": "4"})
    write({".worktreeinclude": "a.local\n*.cfg\n", tmp_path / "outside": "5"})
    Path("node_modules/out").symlink_to("../../outside")
    Path("node_modules/in").symlink_to(Path("src/code").resolve())
    bench.open(copy=("node_modules", "notes"))
    seen = "test ! -e b.local; test ! -e unignored.cfg; cat a.local node_modules/x/y notes node_modules/out"
    assert bench.check(f"{seen}; echo edited > a.local; echo edited > node_modules/in") == "1235"
    assert bench.check(seen) == "1235" and Path("src/code").read_text() == "one\n"
    write({"a.local": "changed "})
    assert bench.check(seen) == "changed 235"

    assert bench.attempt(f"touch new; git add -f a.local; {COMMIT} all").refusal is None
    assert "notes: it was copied in" in bench.attempt("echo mine >> notes").refusal
    assert ever_added(BRANCH) == {"new"}


@pytest.mark.parametrize("path", ["missing", "..", ".", ".git/config", "shared"])
def test_a_path_that_cannot_be_copied_is_refused(bench, path):
    with pytest.raises(Invalid, match=f"--copy {path}:"):
        bench.open(copy=(path,))


@pytest.fixture
def environment(bench, tmp_path):
    """The user's virtual environment: its Python, and its site-packages."""
    commit({"setup.py": ""})
    venv.create(tmp_path / "env", symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": tmp_path / "env"})
    return tmp_path / "env/bin/python", Path(packages)


def install_record(folder, editable):
    url = f'{{"url": "file://{folder}", "dir_info": {{"editable": {str(editable).lower()}}}}}'
    return {"app-1.dist-info/direct_url.json": url}


@pytest.mark.parametrize("style", ["path", "finder"])
def test_an_editable_install_imports_the_worktree(bench, environment, style):
    python, packages = environment
    finder = {
        "app.pth": "import __editable___app",
        "__editable___app.py": f"MAPPING = {{'app': '{Path.cwd()}/src/app'}}",
    }
    write({"app.pth": f"{Path.cwd()}/src"} if style == "path" else finder, packages)
    write(install_record(Path.cwd(), editable=True), packages)
    branch("work", {"src/app.py": "print('the work')"})
    bench.open(check=f"{python} -c 'import app'")
    assert bench.check(f"{python} -c 'import app'", "work") == "the work"


def test_an_editable_install_that_cannot_be_mapped_names_the_set_up_to_use(bench, environment):
    python, packages = environment
    write(install_record(Path.cwd(), editable=True), packages)
    bench.open(check=f"{python} -m pytest")
    with pytest.raises(Invalid, match="--setup 'python -m venv"):
        bench.check("true")


def test_a_set_up_that_installs_a_copy_of_the_code_runs_for_each_tree(bench, environment, home):
    python, packages = environment
    write(install_record("FOLDER", editable=False), packages)
    record = packages / "app-1.dist-info/direct_url.json"
    bench.open(setup=f"echo run >> ~/setups; sed -i.bak s,FOLDER,$PWD, {record}", check=f"{python} -m pytest")
    for change in ({}, {}, {"src/code": "two"}):
        bench.check("true", commit(change))
    assert setups(home) == 2


def test_attempts_at_once_have_their_own_folders_and_ports(bench):
    bench.open()
    together = threading.Barrier(3)

    def attempt(number):
        with bench.take(f"tam/task-{number}-aaaa") as given:
            together.wait(30)
            write({f"file-{number}": ""}, given.folder)
            assert added(given.save("Work")) == [f"file-{number}"]
            return given.env["TAM_PORT"]

    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(attempt, (1, 2, 3)))) == 3
    assert bench.folders() == ["worker-1", "worker-2", "worker-3"]


def test_a_port_in_use_is_passed_over(home):
    with reserved_port(home) as first:
        pass
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", first + 9))
        with reserved_port(home) as second:
            assert second != first


def test_an_attempt_that_lost_its_task_shares_neither_folder_nor_branch(bench, monkeypatch):
    monkeypatch.setattr(taking, "HANDOVER_SECONDS", 0)
    with bench.take() as stale:
        bench.shell(stale, f"touch early; {COMMIT} early")
        bench.open()
        with bench.take() as fresh:
            bench.shell(stale, f"touch stale; {COMMIT} stale; touch more")
            bench.shell(fresh, "touch fresh")
            late = stale.save("Work")
            assert added(fresh.save("Work")) == ["fresh"]
    assert (
        added(late) == ["early", "more", "stale"] and git("branch", "--contains", late.commit).strip() in late.notes[0]
    )
    assert ever_added(BRANCH) == {"fresh"}


def test_work_that_was_never_saved_waits_for_its_task_and_is_screened(bench):
    with bench.open(), bench.take() as given:
        bench.shell(given, f"touch .env; {COMMIT} secret; touch draft $(git rev-parse --git-path index.lock)")
    bench.open()
    bench.attempt("test ! -e draft", OTHER)
    assert added(bench.attempt("rm .env")) == ["draft"] and ever_added(BRANCH) == {"draft"}


def test_a_dead_runners_work_is_saved_even_if_its_task_does_not_come_back(bench):
    with bench.open(), bench.take() as given:
        bench.shell(given, "touch draft")
    with bench.open(), bench.take(OTHER):
        assert bench.pool.save_abandoned(git("rev-parse", "main")) == [(BRANCH, git("rev-parse", BRANCH))]
        assert not bench.attempt("test ! -e draft", "tam/task-3-cccc").changed
    assert ever_added(BRANCH) == {"draft"} and bench.given.folder == given.folder


def test_a_worktree_is_not_given_out_while_a_dead_runners_agent_is_in_it(bench, monkeypatch):
    monkeypatch.setattr(taking, "HANDOVER_SECONDS", 0)
    with bench.take() as given:
        orphan = subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=given.folder, env={**os.environ, **given.env})
    with orphan, bench.take() as again:
        assert again.folder != given.folder


def test_a_branch_that_the_user_has_checked_out_is_left_alone(bench, tmp_path):
    git("worktree", "add", "--quiet", "-b", BRANCH, tmp_path / "mine")
    with pytest.raises(taking.BranchInUse, match="mine"):
        bench.attempt("true")


def test_a_branch_named_tam_is_refused_with_the_way_out(bench):
    git("branch", "tam")
    with pytest.raises(Invalid, match="git branch -m tam"):
        bench.open()


def test_edits_in_the_users_checkout_are_noticed(bench):
    root = Path.cwd()
    write({"from-before": ""})
    bench.attempt(f"cd {root}; touch stray done; git add done; git commit -qm done; rm src/code")
    assert bench.given.edits_elsewhere() == ["done", "src/code", "stray"]


def test_the_users_settings_do_not_change_the_result(bench):
    script(fails := Path.home() / "fails", "exit 1")
    settings = f"""
        color.ui=always color.diff=always color.grep=always commit.gpgSign=true gpg.program={fails}
        diff.external={fails} diff.noprefix=true core.autocrlf=true core.safecrlf=true core.quotePath=true
        core.fsmonitor={fails} core.splitIndex=true core.untrackedCache=true feature.manyFiles=true core.editor={fails}
        status.showUntrackedFiles=no merge.ff=only merge.autoStash=true merge.conflictStyle=diff3 pull.twohead=ours
        branch.{BRANCH}.mergeOptions=--squash rerere.enabled=true user.useConfigOnly=true log.decorate=full
        grep.patternType=fixed grep.lineNumber=true core.abbrev=4 format.pretty=fuller core.ignoreStat=true
    """
    for setting in settings.split():
        git("config", "--global", *setting.split("="))
    bench.attempt("printf 'mine\\r\\n' >> src/code; echo new > é")
    git("config", "--global", "--remove-section", "commit")
    git("config", "--global", "core.safecrlf", "false")
    commit({"src/code": "one\ntheirs\n"})
    assert bench.attempt("git add src/code").unresolved == ["src/code"]
    saved = bench.attempt("sed -i.local '/^[<=>]/d' src/code")
    assert added(saved) == ["é"] and git("show", f"{BRANCH}:src/code") == "one\nmine\ntheirs"


@pytest.mark.parametrize("layout", ["linked", "sparse", "submodule", "separate"])
def test_any_layout_of_the_users_checkout_and_a_subfolder_of_it(bench, tmp_path, monkeypatch, layout):
    mine = tmp_path / "a b" / "mine"
    commit({"docs/page": "x"})
    if layout == "linked":
        git("worktree", "add", "--quiet", "--detach", mine)
    elif layout == "submodule":
        git("init", "--quiet", mine.parent)
        git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", Path.cwd(), "mine", cwd=mine.parent)
    elif layout == "sparse":
        git("clone", "--quiet", "--sparse", ".", mine)
        git("sparse-checkout", "set", "--sparse-index", "src", cwd=mine)
    else:
        git("clone", "--quiet", f"--separate-git-dir={tmp_path / 'git'}", ".", mine)
    monkeypatch.chdir(mine / "src")
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "the-index-of-a-hook"))
    saved = bench.attempt("test -f code; test -f ../docs/page; touch new ../docs/new; git add new")
    monkeypatch.delenv("GIT_INDEX_FILE")
    assert added(saved) == ["docs/new", "src/new"] and git("status", "--porcelain") == ""


def test_a_hook_that_hangs_is_ended_with_its_children(bench, home):
    script(".git/hooks/pre-commit", "sleep 600 & echo $! > ~/pid; wait")
    with ThreadPoolExecutor(1) as thread:
        saving = thread.submit(bench.attempt, "touch new")
        wait_until(lambda: (home / "pid").exists() and (home / "pid").read_text())
        bench.repository.git.stop.set()
        assert "was stopped" in saving.result().refusal
    assert not alive(int((home / "pid").read_text())) and (bench.given.folder / "new").exists()


def test_git_has_a_time_limit_and_does_not_wait_for_a_daemon(bench, home):
    plain = Repository(Path.cwd()).git
    with pytest.raises(GitInterrupted, match=r"did not finish in 0\.1 s"):
        plain.with_settings("alias.hang=!sleep 600").run("hang", timeout=0.1)
    daemon = plain.with_settings("alias.fork=!sleep 600 & echo $!").text("fork")
    psutil.Process(int(daemon)).kill()


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
