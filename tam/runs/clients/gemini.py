"""Gemini CLI. It takes servers and hooks only from files, so it gets a home folder that links to the user's own."""

import json
import re
import shlex
import shutil
import time
from pathlib import Path

import tomlkit

from tam import __version__
from tam.processes import tam_command
from tam.runs.clients.base import Client, Launch, Request, mcp_server
from tam.runs.clients.events import EventReader, Json, described, json_lines
from tam.times import iso_at

_SHELL = "run_shell_command"


class Gemini(Client):
    program = "gemini"
    title = "Gemini CLI"

    def launch(self, request: Request) -> Launch:
        program, *own_words = request.command
        home = request.scratch / "gemini"
        shutil.rmtree(home, ignore_errors=True)
        _link_home(request.home("GEMINI_CLI_HOME"), home)
        for name, text in _own_files(request).items():
            path = home / ".gemini" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        command = [program, "--output-format", "stream-json"]
        if not any(word.partition("=")[0] in ("--approval-mode", "--yolo", "-y") for word in own_words):
            command += ["--approval-mode", "auto_edit"]
        if request.session:
            command += ["--resume", request.session]
        env = {**request.env, "GEMINI_CLI_HOME": str(home), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return Launch([*command, *own_words], env, _Events(request))


def _link_home(theirs: Path, ours: Path) -> None:
    """Keep the user's sign-in, settings, sessions, extensions and policies in force, without adding to them."""
    (theirs / ".gemini/tmp").mkdir(parents=True, exist_ok=True)
    (ours / ".gemini/extensions").mkdir(parents=True)
    for pattern in (".env", ".agents", ".gemini/*", ".gemini/extensions/*"):
        for path in theirs.glob(pattern):
            link = ours / path.relative_to(theirs)
            if path.name == "policies":
                shutil.copytree(path, link)
            elif path.name not in ("extensions", "tam-run"):
                link.symlink_to(path)


def _own_files(request: Request) -> dict[str, str]:
    env = {name: f"${name}" for name in request.board_variables}
    extension = {"name": "tam-run", "version": __version__, "mcpServers": {"tam": {**mcp_server(), "env": env}}}
    values = {name: request.env[name] for name in request.board_variables}  # a hook's are not expanded
    hook = {"type": "command", "command": shlex.join([*tam_command(), "hook"]), "env": values}
    allowed: list[dict[str, object]] = [{"mcpName": "tam", "toolName": "*"}]
    allowed += [{"toolName": _SHELL, "commandPrefix": command} for command in request.allowed_commands]
    # The lowest priority, so that the user's own rules win.
    rules = [rule | {"decision": "allow", "priority": 0} for rule in allowed]
    return {
        "extensions/tam-run/gemini-extension.json": json.dumps(extension),
        "extensions/tam-run/hooks/hooks.json": json.dumps({"hooks": {"AfterTool": [{"hooks": [hook]}]}}),
        "policies/tam-run.toml": tomlkit.dumps({"rule": rules}),
    }


class _Events(EventReader):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._pieces: list[str] = []  # of the message that is arriving
        self._calls: dict[str, str] = {}
        self._began = iso_at(time.time()).removesuffix("Z")

    def read_event(self, event: Json) -> None:
        match event["type"].text:
            case "init":
                self.session = event["session_id"].text or None
            case "message" if event["role"].text == "assistant":
                self.heard += 1
                self._pieces.append(event["content"].text)
            case "tool_use":
                self._end_message()
                call = described(event["tool_name"].text.removeprefix("mcp_tam_"), event["parameters"])
                self._calls[event["tool_id"].text] = call
                self.on_call(call)
            case "tool_result":
                call, error = self._calls.pop(event["tool_id"].text, ""), event["error"]
                self.on_result(event["output"].text if error or call.startswith(_SHELL) else "")
                if error["type"].text in ("policy_violation", "tool_not_registered"):
                    self.on_denial(call)
            case "error":
                self.log(f"! {event['message'].text}")
            case "result":
                self._end_message()
                self.tokens = event["stats"].total("total_tokens") or None
                if event["status"].text == "error":
                    self.on_failure(event["error"]["message"].text)
                else:
                    self.on_success()

    def read_plain(self, line: str) -> None:
        """Retries are told only on standard error, each with a stack trace."""
        if re.match(r"Attempt \d+ failed", line):
            self.on_retry(line)
        elif not line.startswith((" ", "}", "Error executing tool")):
            super().read_plain(line)

    def tokens_in_transcript(self, session: str) -> int | None:
        """A message is written again each time it changes, and those of earlier attempts are there too."""
        lines = json_lines(self.request.home("GEMINI_CLI_HOME").glob(f".gemini/tmp/*/chats/*-{session[:8]}.jsonl"))
        new = (line for line in lines if line["timestamp"].text >= self._began)
        return sum({line["id"].text: line["tokens"].total("total") or 0 for line in new}.values()) or None

    def _end_message(self) -> None:
        self.on_message("".join(self._pieces))
        self._pieces.clear()
