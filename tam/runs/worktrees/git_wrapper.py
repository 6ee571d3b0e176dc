"""Keeps agents off three things that all worktrees share: the stash, the target branch and the configuration.

One agent would pop another's files, or the user's; a commit made on the target would skip the check; a setting would
be the user's too. Git has no setting against these, and no hook sees them, so a script that is first on an agent's
PATH refuses the first two, and has `git config` write to a file of the attempt's own. It guards against habit, not
against malice.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from tam.git.repository import Repository

SETTINGS_VARIABLE = "TAM_GIT_SETTINGS"  # names the attempt's own file

_WRAPPER = """#!/bin/sh
is_a_write() {{
    words=0
    for word; do
        case $words:$word in
            0:--get* | 0:--list | 0:-l | 0:get | 0:list | 0:--file* | 0:--blob*) return 1 ;;
            0:--unset* | 0:--remove-section | 0:--edit | 0:-e | 0:edit) words=2 ;;
            *:--global | *:--system) [ "$HOME:$GIT_CONFIG_GLOBAL" = {home} ] || return 1 ;;
            0:--type | 0:-t | 0:--default) words=-1 ;;
            1:-*) words=2 ;;
            *:-* | 0:set) ;;
            *) words=$((words + 1)) ;;
        esac
    done
    [ $words -gt 1 ]
}}
objection() (
    while [ $# -gt 1 ]; do
        case $1 in
            -C) cd "$2" 2>/dev/null || exit; shift 2 ;;
            -c) shift 2 ;;
            --git-dir) export GIT_DIR="$2"; shift 2 ;;
            --git-dir=*) export GIT_DIR="${{1#*=}}"; shift ;;
            -*) shift ;;
            *) break ;;
        esac
    done
    [ "$({git} rev-parse --path-format=absolute --git-common-dir 2>/dev/null)" = {repository} ] || exit
    command=$1
    shift
    while [ "$1" = -q ] || [ "$1" = --quiet ] || [ "$1" = -f ] || [ "$1" = --force ]; do shift; done
    case "$command $*" in
        "stash list"* | "stash show"* | "stash apply"* | "stash create"*) exit 1 ;;
        "stash "*) echo "git stash is refused here: other agents and the user share the stash. Commit instead." ;;
        "checkout "{target} | "switch "{target}) echo "stay on your own branch. tam checks your work and merges it." ;;
        "remote add "* | "remote re"* | "remote rm "* | "remote set-url "* | "remote set-branches "*)
            echo "the remotes are the user's too. Give git a URL, or use: git config remote.NAME.url URL" ;;
        "config "*) is_a_write "$@" && echo settings ;;
        *) exit 1 ;;
    esac
)
[ "${variable}" ] || export {variable}={spare_file}
case " $* " in
    *" stash "* | *" remote "* | *" config "* | *" "{target}" ") said=$(objection "$@") ;;
    *) said= ;;
esac
if [ "$said" = settings ]; then
    # `git config` takes this as --file, unless it is given one.
    export GIT_CONFIG="${{GIT_CONFIG:-${variable}}}"
    for word; do
        shift
        case $word in --local | --worktree | --global | --system) ;; *) set -- "$@" "$word" ;; esac
    done
elif [ "$said" ]; then
    echo "tam: $said" >&2
    exit 1
fi
exec {git} --config-env={include}={variable} "$@"
"""


def write_git_wrapper(repository: Repository, target: str | None, folder: Path) -> None:
    """Write the script into a folder that is to go first on the PATH. It leaves other repositories alone."""
    env = repository.git.env
    if (git := shutil.which("git", path=env.get("PATH"))) and os.name == "posix":
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(repository.common_dir)).replace("\n", "?")
        words = {
            "git": os.path.abspath(git),
            "repository": str(repository.common_dir),
            "target": target or "..",  # no branch is called that
            "home": f"{env.get('HOME', '')}:{env.get('GIT_CONFIG_GLOBAL', '')}",
            "include": f"includeIf.gitdir:{pattern}/worktrees/*.path",
            "variable": SETTINGS_VARIABLE,
            "spare_file": str(folder / "gitconfig"),  # for a process that has dropped its environment
        }
        text = _WRAPPER.format_map({name: shlex.quote(word) for name, word in words.items()})
        (folder / "git").write_bytes(os.fsencode(text))
        (folder / "git").chmod(0o700)
