"""Codex. It has no list of allowed commands: any may run, in a sandbox that writes only in the working folder."""

import json

from tam.runs.clients.base import Client, Launch, Request, mcp_server
from tam.runs.clients.events import EventReader, Json, described, json_lines


class Codex(Client):
    program = "codex"
    title = "Codex"

    def launch(self, request: Request) -> Launch:
        program, *own_words = request.command
        # Without approval in advance, Codex cancels the tools that are marked as destructive.
        server = {"env_vars": request.board_variables, "required": True, "default_tools_approval_mode": "approve"}
        config: dict[str, object] = {f"mcp_servers.tam.{key}": value for key, value in (mcp_server() | server).items()}
        config["mcp_servers.tam.startup_timeout_sec"] = 60  # many workers that start at once can miss its default
        config["allow_login_shell"] = False  # it would reset PATH, and so hide the check's programs
        config["sandbox_mode"] = "workspace-write"  # as config, since a second `--sandbox` would be an error
        config["approval_policy"] = "never"
        # Without `--cd`, a resumed session works in its old folder, which may be another task's by now.
        command = [program, "exec", "--json", "--skip-git-repo-check", "--cd", "."]
        for key, value in config.items():
            command += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        command += [*own_words, *(["resume", request.session] if request.session else []), "-"]
        return Launch(command, dict(request.env), _Events(request))


class _Events(EventReader):
    def read_event(self, event: Json) -> None:
        match event["type"].text:
            case "thread.started":
                self.session = event["thread_id"].text or None
            case "item.started":
                self._read_start(event["item"])
            case "item.completed":
                self._read_end(event["item"])
            case "error":
                self.on_retry(event["message"].text)
            case "turn.failed":
                self.on_failure(event["error"]["message"].text)
            case "turn.completed":
                self.tokens = self._tokens_in(event["usage"])
                self.on_success()

    def tokens_in_transcript(self, session: str) -> int | None:
        lines = json_lines(self.request.home("CODEX_HOME", ".codex").glob(f"sessions/*/*/*/*-{session}.jsonl"))
        counts = [usage for line in lines if (usage := line["payload"]["info"]["total_token_usage"])]
        return self._tokens_in(counts[-1]) if counts else None

    def _read_start(self, item: Json) -> None:
        match item["type"].text:
            case "command_execution":
                self.on_call(described("shell", item))
            case "mcp_tool_call":
                self.on_call(described(item["tool"].text, item["arguments"]))

    def _read_end(self, item: Json) -> None:
        match item["type"].text:
            case "agent_message":
                self.on_message(item["text"].text)
            case "reasoning":
                self.heard += 1
            case "file_change":
                for change in item["changes"]:
                    self.on_call(described(change["kind"].text, change))
            case "command_execution":
                self.on_result(item["aggregated_output"].text)
                if item["status"].text == "declined":
                    self.on_denial(described("shell", item))
            case "mcp_tool_call" if item["status"].text == "failed":
                refusal = "\n".join(part["text"].text for part in item["result"]["content"])
                self.on_result(item["error"]["message"].text or refusal)
            case "error":
                self.log(f"! {item['message'].text}")

    def _tokens_in(self, usage: Json) -> int | None:
        """The counts are those of the whole session."""
        resume, total = self.request.resume, usage.total("input_tokens", "output_tokens")
        earlier = (resume.tokens or 0) if resume and resume.session == self.session else 0
        return total - earlier if total and total >= earlier else total
