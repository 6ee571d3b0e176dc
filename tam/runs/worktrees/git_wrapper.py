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

SETTINGS_VARIABLE = "TAM_GIT_SETTINGS"  # names the attempt's own file, which has a folder to itself
SETTINGS_FILE = "gitconfig"

_WRAPPER = """#!/bin/sh
use_of_config() {{
    words=0 use= scope=--any
    for word; do
        case $words:$word in
            0:--file* | 0:-f* | 0:--blob*) return ;;
            0:--local | 0:--worktree | 0:--global | 0:--system) scope=$word ;;
            0:--get* | 0:--list | 0:-l | 0:get | 0:list) use=read ;;
            0:--unset* | 0:--remove-section | 0:--edit | 0:-e | 0:edit) use=write ;;
            0:--type | 0:-t | 0:--default) words=-1 ;;
            0:-* | 0:set) ;;
            *) words=$((words + 1)) ;;
        esac
    done
    if [ $words -gt 1 ]; then echo "${{use:-write}}$scope"; else echo "${{use:-read}}$scope"; fi
}}
is_ours() {{
    [ "$({git} rev-parse --path-format=absolute --git-common-dir 2>/dev/null)" -ef {repository} ]
}}
objection() (
    while [ $# -gt 1 ]; do
        case $1 in
            -C) cd "$2" 2>/dev/null || exit; shift 2 ;;
            -c | --work-tree | --namespace) shift 2 ;;
            --git-dir) export GIT_DIR="$2"; shift 2 ;;
            --git-dir=*) export GIT_DIR="${{1#*=}}"; shift ;;
            -*) shift ;;
            *) break ;;
        esac
    done
    command=$1
    shift
    if [ "$command" = config ]; then
        use=$(use_of_config "$@")
        case $use in
            *--global | write--system) [ "$is_users_home" ] && echo "$use" ;;
            write* | read--local | read--worktree) is_ours && echo "$use" ;;
        esac
        exit
    fi
    is_ours || exit
    while [ "$1" = -q ] || [ "$1" = --quiet ] || [ "$1" = -f ] || [ "$1" = --force ]; do shift; done
    case "$command $*" in
        "stash list"* | "stash show"* | "stash apply"* | "stash create"*) ;;
        "stash "*) echo "git stash is refused here: other agents and the user share the stash. Commit instead." ;;
        "checkout "{target} | "switch "{target}) echo "stay on your own branch. tam checks your work and merges it." ;;
        "remote add "* | "remote re"* | "remote rm "* | "remote set-url "* | "remote set-branches "*)
            echo "the remotes are the user's too. Give git a URL, or use: git config remote.NAME.url URL" ;;
    esac
)
[ "${variable}" ] || export {variable}={spare_file}
own=${variable} said= is_users_home=
[ "$HOME:$GIT_CONFIG_GLOBAL" != {home} ] || is_users_home=yes
case " $* " in *" stash "* | *" remote "* | *" config "* | *" "{target}" ") said=$(objection "$@") ;; esac
# `git config` takes GIT_CONFIG as --file. A read of one scope gets the user's settings and then the attempt's.
case $said in
    "") ;;
    write--global | write--system)
        [ -e "$own.global" ] || printf %s {global_includes} > "$own.global"
        export GIT_CONFIG="$own.global" ;;
    write--*) export GIT_CONFIG="${{GIT_CONFIG:-$own}}" ;;
    read--global) if [ -e "$own.global" ]; then export GIT_CONFIG="$own.global"; else said=; fi ;;
    read--*)
        if [ -e "$own" ]; then
            printf %s {local_includes} > "$own.local"
            export GIT_CONFIG="$own.local"
        else said=; fi ;;
    *) echo "tam: $said" >&2; exit 1 ;;
esac
if [ "$said" ]; then
    for word; do
        shift
        case $said in
            read"$word") set -- "$@" --includes ;;
            write"$word") ;;
            *) set -- "$@" "$word" ;;
        esac
    done
fi
if [ "$is_users_home" ] && [ -e "$own.global" ]; then export GIT_CONFIG_GLOBAL="$own.global"; fi
exec {git} --config-env={include}={variable} "$@"
"""


def write_git_wrapper(repository: Repository, target: str | None, folder: Path) -> None:
    """Write the script into a folder that is to go first on the PATH. Other repositories keep their own settings."""
    env = repository.git.env
    if (git := shutil.which("git", path=env.get("PATH"))) and os.name == "posix":
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(repository.common_dir)).replace("\n", "?")
        xdg_file = f"{env.get('XDG_CONFIG_HOME') or '~/.config'}/git/config"
        global_files = [env["GIT_CONFIG_GLOBAL"]] if env.get("GIT_CONFIG_GLOBAL") else [xdg_file, "~/.gitconfig"]
        words = {
            "git": os.path.abspath(git),
            "repository": str(repository.common_dir),
            "target": target or "..",  # no branch is called that
            "home": f"{env.get('HOME', '')}:{env.get('GIT_CONFIG_GLOBAL', '')}",
            "include": f"includeIf.gitdir:{pattern}/worktrees/*.path",
            "global_includes": _including(*global_files),
            "local_includes": _including(str(repository.common_dir / "config"), SETTINGS_FILE),
            "variable": SETTINGS_VARIABLE,
            "spare_file": str(folder / SETTINGS_FILE),  # for a process that has dropped its environment
        }
        text = _WRAPPER.format_map({name: shlex.quote(word) for name, word in words.items()})
        (folder / "git").write_bytes(os.fsencode(text))
        (folder / "git").chmod(0o700)


def _including(*files: str) -> str:
    """The text of a configuration file that takes in others."""
    quoted = (re.sub(r'["\\]', r"\\\g<0>", file).replace("\n", "\\n") for file in files)
    return "[include]\n" + "".join(f'path = "{file}"\n' for file in quoted)
