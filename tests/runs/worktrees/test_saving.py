"""Whatever state an agent leaves, its work reaches the branch, or stays where it is and is named."""

import shutil
from pathlib import Path

import pytest

from tests.runs.worktrees.working import BRANCH, COMMIT, OTHER, added, ever_added, real_git
from tests.support.git import branch, commit, git, init, script, write

EDIT = "echo two > src/code; echo new > new"


HABITS = [
    f"{EDIT}; mkdir __pycache__; touch __pycache__/a.pyc src/.DS_Store; {COMMIT} mine",
    f"git update-index --assume-unchanged src/code; {EDIT}",
    f"git update-index --skip-worktree src/code; {EDIT}",
    f"git update-index --skip-worktree src/code; git update-index --assume-unchanged src/code; {EDIT}",
    f"{EDIT}; git add --intent-to-add new",
    f"{EDIT}; touch $(git rev-parse --git-path index.lock) $(git rev-parse --git-path $(git symbolic-ref HEAD).lock)",
    f"git checkout -q --detach; {EDIT}; {COMMIT} mine",
    f"git checkout -q -b feature; {EDIT}; {COMMIT} mine",
    f"git branch -m renamed; {EDIT}",
    f"{EDIT}; rm .git",
    f"{EDIT}; rm .git; git init -q",
    f"{EDIT}; git stash || git -C src -c a.b=c stash -u || true",
    f"git sparse-checkout set --no-cone /src; {EDIT}",
    f"{EDIT}; echo new >> $(git rev-parse --git-path info/exclude)",
    f"{EDIT}; echo new > ~/hidden; git config core.excludesFile ~/hidden",
]


def test_the_work_is_saved_and_the_next_task_starts_clean(bench):
    is_clean = "test -f shared; test ! -e new; grep one src/code"
    for number, line in enumerate([*HABITS, EDIT], 1):
        saved = bench.attempt(f"{is_clean}; {line}", name := f"tam/task-{number}-aaaa")
        assert saved.refusal is None and saved.changed and bench.given.folder.name == "worker-1", line
        assert git("diff", "--name-status", "main", name).split() == ["A", "new", "M", "src/code"], line


def test_commits_that_the_agent_switched_away_from_are_kept_and_named(bench):
    git("config", "core.logAllRefUpdates", "false")
    away = f"git checkout -q -b side; touch a; {COMMIT} a; git checkout -q main~0; touch b; {COMMIT} b"
    (note,) = bench.attempt(f"{away}; git checkout -q {BRANCH}").notes
    spare = git("branch", "--list", "*-unsaved-*")
    assert "side" in note and spare in note and ever_added(spare) == {"b"}


def test_odd_names_and_changes_of_type_are_saved(bench):
    names = ["-n", ":(glob)*", "a b", "line\nbreak", "é日本", "*", "bad\udcff"]
    with bench.take() as given:
        write(dict.fromkeys(names, "x"), given.folder)
        bench.shell(given, "rm shared; mkdir shared; touch shared/in; rm -r src; ln -s shared src")
        saved = given.save("Work")
    assert saved.refusal is None and added(saved) == sorted([*names, "shared/in", "src"])


def test_no_change_is_reported_and_ignored_files_are_named(bench):
    saved = bench.attempt(
        "touch made.local; mkdir __pycache__; touch __pycache__/a.pyc; git commit -q --allow-empty -m no"
    )
    assert not saved.changed and saved.refusal is None and saved.ignored == ["__pycache__/", "made.local"]


def test_the_agents_own_commits_are_kept(bench):
    bench.attempt(f"touch a; {COMMIT} first; touch b")
    assert git("log", "--format=%s", f"main..{BRANCH}").split() == ["Work", "first"]


HELD = {
    ".env.production": ("echo KEY=1 > .env.production", "usual for a secret"),
    "deploy/id_rsa": ("mkdir deploy; echo key > deploy/id_rsa", "usual for a secret"),
    "data.bin": ("head -c 5000001 /dev/zero > data.bin", "over 5 MB"),
    "out": ("ln -s ../.. out", "leaves the repository"),
    "own": ("ln -s $PWD/src own", "leaves the repository"),
    "app": (f"mkdir app; cd app; git init -q; touch f; {COMMIT} f; cd ..", "nested git repository"),
}


@pytest.mark.parametrize("then", ["true", f"{COMMIT} all"])
def test_what_a_person_would_not_commit_is_held_back_until_the_agent_mends_it(bench, then):
    saved = bench.attempt("; ".join(["touch good .env.example", *(line for line, _ in HELD.values()), then]))
    for path, (_, why) in HELD.items():
        assert any(path in line and why in line for line in saved.refusal.splitlines()), path
    assert ever_added(BRANCH) == {"good", ".env.example"}

    kept = bench.given.folder
    bench.attempt("test ! -e data.bin", OTHER)
    commit({"later": "x"})
    mended = bench.attempt("test -f later; rm -r .env.production deploy data.bin out own app/.git")
    assert bench.given.folder == kept and "data.bin" in bench.given.notice
    assert mended.refusal is None and added(mended) == [".env.example", "app/f", "good"]


@pytest.mark.parametrize("mend", ["git rm -q big", "echo small > big"])
def test_a_file_that_was_committed_and_then_removed_is_in_no_commit(bench, mend):
    saved = bench.attempt(f"touch good; head -c 5000001 /dev/zero > big; {COMMIT} oops; {mend}; {COMMIT} mend")
    assert saved.refusal is None and git("rev-list", "--count", f"main..{BRANCH}") == "1"
    assert "- oops\n- mend" in git("log", "-1", "--format=%b", BRANCH)


def test_what_the_repository_or_a_person_has_committed_is_not_held_back(bench):
    commit({".env": "A=1\n", "doc": "<<<<<<< ours\n>>>>>>> theirs\n"})
    assert bench.attempt("echo B=2 >> .env; echo more >> doc; echo key > test.pem").refusal.count("- ") == 1
    commit({"test.pem": "key\n"}, cwd=bench.given.folder)
    saved = bench.attempt("true")
    assert saved.refusal is None and added(saved) == ["test.pem"]


def test_a_file_that_only_moves_is_not_new(bench):
    commit({f"{folder}/test.pem": folder for folder in "abc"})
    saved = bench.attempt("mv a moved; git mv b staged; mv c edited; echo key > edited/test.pem")
    assert "- edited/test.pem: its" in saved.refusal and added(saved) == ["moved/test.pem", "staged/test.pem"]


def test_a_link_that_would_replace_an_ignored_folder_is_held_back(bench):
    Path("node_modules").mkdir()
    assert "node_modules: a link that would replace" in bench.attempt("ln -s src node_modules").refusal


def test_a_file_that_would_replace_an_ignored_one_of_the_users_is_held_back(bench):
    write({"mine.local": "the only copy", "untracked": "git refuses to overwrite this"})
    saved = bench.attempt("touch mine.local other.local untracked; git add -f .")
    assert "- mine.local: merging it would replace" in saved.refusal and added(saved) == ["other.local", "untracked"]


def test_a_large_file_that_a_filter_stores_elsewhere_is_saved(bench):
    git("config", "filter.big.clean", "wc -c")
    commit({".gitattributes": "*.bin filter=big\n"})
    assert bench.attempt("head -c 6000000 /dev/zero > a.bin").refusal is None
    assert git("show", f"{BRANCH}:a.bin") == "6000000"


def test_a_tracked_folder_that_became_a_repository_goes_back(bench):
    assert "src/.git" in bench.attempt("cd src; git init -q; echo two > code").refusal


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (f"echo mine > src/code; {COMMIT} mine; git rebase other || true", "`git rebase` was left half-way"),
        ("git bisect start; echo mine > src/code", "git bisect reset"),
        ("git checkout -q other; echo mine > src/code", f"no longer on {BRANCH}"),
        (f"touch a; {COMMIT} a; git checkout -q main~0; echo mine > src/code", f"no longer on {BRANCH}"),
        (f"echo mine > src/code; {COMMIT} mine; git merge other || true", "not resolved in: src/code"),
        (f"echo mine > src/code; {COMMIT} mine; git cherry-pick other || true", "not resolved in: src/code"),
        (f"echo mine > src/code; {COMMIT} mine; git merge other || true; {COMMIT} merged", "conflict markers"),
    ],
)
def test_a_state_that_cannot_be_saved_is_named_and_left_for_the_next_attempt(bench, line, said):
    branch("other", {"src/code": "theirs\n"})
    saved = bench.attempt(line)
    assert said in saved.refusal and saved.commit == git("rev-parse", "main")
    bench.attempt("grep mine src/code")
    assert said in bench.given.notice


def test_a_stash_made_around_the_wrapper_is_named_and_other_repositories_keep_theirs(bench):
    elsewhere = f"cd $(mktemp -d -p ~); git init -q; touch a; {COMMIT} a; echo b > a; git stash; git stash pop"
    saved = bench.attempt(f"echo two > src/code; {real_git()} stash; git stash pop && exit 1; {elsewhere}")
    assert "git stash apply" in saved.refusal
    assert bench.attempt("git stash apply").refusal is None and git("show", f"{BRANCH}:src/code") == "two"


def test_an_agent_cannot_switch_to_the_target_but_can_read_it(bench):
    git("branch", "tam/main")
    reads = "git log tam/main; git checkout tam/main -- shared; git checkout -q -b mine tam/main"
    ways = ("checkout -q", "checkout --quiet", "checkout -f", "switch", "switch --quiet --force")
    switches = " || ".join(f"git {way} tam/main" for way in ways)
    bench.attempt(f"{switches} || touch refused; {reads}; {COMMIT} mine")
    assert git("rev-parse", "tam/main") == git("rev-parse", "main") and ever_added(BRANCH) == {"refused"}


def test_line_ends_that_disagree_with_the_attributes_are_no_change(bench):
    commit({"dos": "a\r\n"})
    commit({".gitattributes": "dos text\n"})
    with bench.open():
        assert not bench.attempt("touch dos").changed
    assert bench.folders() == []


def test_a_deleted_worktree_is_made_again(bench):
    bench.attempt("touch first")
    assert "was deleted" in bench.attempt("rm -rf $PWD").refusal
    assert added(bench.attempt("touch second")) == ["first", "second"]


def test_a_conflict_with_the_target_is_under_way_and_the_agent_resolves_it(bench):
    bench.attempt("echo mine >> src/code")
    tip = commit({"src/code": "one\ntheirs\n", ".env": "committed by the user"})
    assert bench.attempt("true").unresolved == ["src/code"]
    saved = bench.attempt("sed -i.local '/^[<=>]/d' src/code")
    assert saved.refusal is None and saved.base == tip and git("rev-parse", f"{BRANCH}^2") == tip
    assert git("show", f"{BRANCH}:src/code").split() == ["one", "mine", "theirs"]


@pytest.mark.parametrize("resolve", ["git add src/code", "rm src/code", "echo again >> src/code"])
def test_no_side_is_picked_in_a_conflict_that_has_no_markers(bench, resolve):
    bench.attempt("echo mine >> src/code")
    commit({"src/code": None})
    assert bench.attempt("true").unresolved == ["src/code"]
    assert bench.attempt(resolve).refusal is None


def test_a_merge_that_was_asked_for_is_a_change_even_if_no_file_differs(bench):
    theirs = branch("other", {"src/code": "theirs\n"})
    commit({"src/code": "ours\n"})
    saved = bench.attempt("git checkout main src/code; git commit -qam ours", resume=theirs)
    assert saved.changed and git("diff", "main", saved.commit) == "" and git("rev-parse", f"{saved.commit}^") == theirs


REFUSE_KEYS = "if git diff --cached | grep -q AKIA; then echo found a key; exit 1; fi"


@pytest.mark.parametrize("then", ["true", f"{COMMIT} past-the-hook"])
def test_the_pre_commit_hook_sees_all_of_the_work(bench, then):
    script(".git/hooks/pre-commit", REFUSE_KEYS)
    saved = bench.attempt(f"echo AKIA > settings; {then}")
    assert saved.hook_output == "found a key" and git("rev-parse", BRANCH) == git("rev-parse", "main")
    assert bench.pool.hook_failure(saved.base, bench.log) is None
    assert added(bench.attempt("echo none > settings")) == ["settings"]


def test_a_hook_that_reformats_is_run_again_even_from_an_ignored_folder(bench):
    git("config", "core.hooksPath", "hooks.local")
    script("hooks.local/pre-commit", "grep -q ugly new || exit 0; echo neat > new; exit 1")
    assert bench.attempt("echo ugly > new").refusal is None and git("show", f"{BRANCH}:new") == "neat"


def test_no_other_hook_runs_and_no_hooks_skips_that_one(bench):
    for hook in ("pre-commit", "commit-msg", "prepare-commit-msg", "post-checkout", "reference-transaction"):
        script(f".git/hooks/{hook}", "echo broken; exit 1")
    tip = git("rev-parse", "main")
    assert bench.open().hook_failure(tip, bench.log) == "broken"
    bench.open(hooks=False)
    assert added(bench.attempt("touch new")) == ["new"]


@pytest.fixture
def library(tmp_path):
    git("config", "--global", "protocol.file.allow", "always")
    return init({"code": "one\n"}, tmp_path / "library")


def add_submodule(url, path="lib", cwd=None):
    git("submodule", "--quiet", "add", url, path, cwd=cwd)
    commit({}, cwd=cwd)


@pytest.mark.parametrize(
    "work",
    [
        "echo x > new",
        f"echo x > new; {COMMIT} new",
        f"git checkout -q -b side; echo x > new; {COMMIT} new; git checkout -q -",
        "git update-index --assume-unchanged code; echo x > code",
        "test -f deep/README; echo x > deep/new",
    ],
)
def test_work_in_a_submodule_is_kept(bench, library, tmp_path, work):
    if "deep" in work:
        add_submodule(init(cwd=tmp_path / "deep"), "deep", cwd=library)
    add_submodule(library)
    saved = bench.attempt(f"touch good; cd lib; test -f code; {work}")
    assert "lib: a submodule with work" in saved.refusal
    assert git("diff", "--name-only", "main", BRANCH) == "good"
    bench.pool.__exit__()
    assert bench.folders() == ["worker-1"]


def test_a_submodule_commit_that_was_pushed_is_saved_and_checked_out(bench, library):
    add_submodule(library)
    saved = bench.attempt(f"cd lib; echo x > new; {COMMIT} new; git push -q origin HEAD:refs/heads/side")
    assert saved.refusal is None and saved.changed
    bench.check("test -f lib/new; touch lib/left", BRANCH)
    bench.check("test ! -e lib/new; test ! -e lib/left")


def test_a_submodule_comes_from_the_users_copy_or_else_its_address(bench, library):
    add_submodule(library)
    add_submodule(library, "absent")
    git("submodule", "--quiet", "deinit", "absent")
    add_submodule(gone := init(cwd=library.with_name("gone")), "private")
    git("submodule", "--quiet", "deinit", "--force", "private")
    shutil.rmtree(gone)
    commit({"unpushed": "x"}, cwd="lib")
    git("commit", "--quiet", "--message=Move", "lib")
    config = Path(".git/config").read_text()
    assert bench.attempt("test -f lib/unpushed; test -f absent/code").refusal is None
    assert Path(".git/config").read_text() == config


def test_files_in_a_submodule_that_cannot_be_checked_out_are_kept(bench):
    git("update-index", "--add", "--cacheinfo", f"160000,{git('rev-parse', 'HEAD')},lib")
    commit({})
    assert "lib: a submodule with work" in bench.attempt("echo x > lib/new").refusal


@pytest.mark.parametrize("edit", ["echo late >> src/code", "echo late > late", "echo late > made/late", "rm first"])
def test_an_edit_just_after_a_save_is_neither_lost_nor_given_to_the_next_task(bench, edit, monkeypatch):
    monkeypatch.setattr("tam.runs.worktrees.worktree.JUST_NOW_SECONDS", 3600)
    bench.open(setup="mkdir made; touch made/a" if "made" in edit else None)
    first = bench.attempt("touch first")
    bench.shell(bench.given, edit)
    assert not bench.attempt("true", OTHER).changed
    assert git("diff", "--name-only", first.commit, bench.attempt("true").commit) == edit.split()[-1]


def test_an_untouched_worktree_is_switched_without_a_reset(bench, monkeypatch):
    bench.attempt("touch first left.local")
    monkeypatch.delattr("tam.git.checkout.Checkout.reset")
    assert not bench.attempt("test ! -e first; test ! -e left.local", OTHER).changed


@pytest.mark.parametrize("with_records", [False, True])
def test_commits_are_screened_though_their_unsaved_worktree_was_deleted(bench, with_records):
    with bench.take() as crashed:
        bench.shell(crashed, f"touch work .env; {COMMIT} all")
    shutil.rmtree(crashed.folder)
    if with_records:
        git("worktree", "prune")
        shutil.rmtree(bench.home / "worktree-records")
    commit({"landed": "meanwhile"})
    saved = bench.attempt("touch more")
    assert ".env: its name is usual for a secret" in saved.refusal
    assert added(saved) == ["more", "work"] and ".env" not in ever_added(BRANCH)


def test_an_agents_git_settings_last_for_its_attempt_and_reach_no_one_else(bench, home):
    git("remote", "add", "origin", "../theirs")
    git("config", "--global", "user.email", "user@example.com")
    script(".git/hooks/pre-commit", "! git config a.b")
    files = [Path(".git/config"), home / ".gitconfig"]
    before = [file.read_text() for file in files]
    saved = bench.attempt(
        """
        git config user.name Agent; git -C src config --local --add core.hooksPath /none; git config --global a.b c
        git config --type bool a.d yes; git config a.e f; git config --unset a.e; git config -f own a.g h
        test "$(git config user.name) $(git config --get a.b) $(git config --type bool a.d)" = "Agent c true"
        test "$(git config user.email) $(git remote get-url origin) $(git config a.e)" = "user@example.com ../theirs "
        for change in "add other ../x" "set-url origin ../x" "rename origin x" "rm origin"; do
            git remote $change && exit 1
        done
        unset GIT_AUTHOR_NAME; git add own; git commit -qm Mine; env -i PATH="$PATH" git config a.h i
        """
    )
    assert saved.refusal is None and [file.read_text() for file in files] == before
    assert (git("log", "-1", "--format=%an", saved.commit), added(saved)) == ("Agent", ["own"])
    bench.attempt('test -z "$(git config user.name)"', OTHER)


def test_an_agent_reads_back_its_settings_by_scope_and_its_global_ones_hold_in_any_repository(bench, home):
    git("config", "a.users", "local")
    git("config", "--global", "a.users", "global")
    files = [Path(".git/config"), home / ".gitconfig"]
    before = [file.read_text() for file in files]
    bench.attempt(
        """
        git config a.b one; git --work-tree . config a.c two; git config --global a.d three
        test "$(git config --local a.b) $(git config --local --get a.users)" = "one local"
        test "$(git config --global a.d) $(git config --global --get a.users)" = "three global"
        test -z "$(git config --local a.d; git config --global a.b)"
        cd $(mktemp -d -p ~); git config --global a.e four; git init -q; git config a.d five
        test "$(git config a.e) $(git config a.d) $(git config a.users)" = "four five global"
        test -z "$(HOME=$PWD git config a.e)"
        """
    )
    assert [file.read_text() for file in files] == before


def test_an_agent_configures_other_repositories_and_homes_as_usual(bench):
    bench.attempt(
        """
        git config a.mine b; other=$(mktemp -d -p ~); git init -q $other; test -z "$(git -C $other config a.mine)"
        git -C $other config a.b one; git --git-dir=$other/.git config a.c two; git -C $other remote add three ../x
        test $(grep -cE 'one|two|"three"' $other/.git/config) = 3
        HOME=$other git config --global a.d four; grep four $other/.gitconfig
        """
    )
