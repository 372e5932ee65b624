"""Why an agent would skip hooks that are in place. Read from its files: asking it would write to them."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from oma_adapters import claude, codex, gemini
from oma_adapters.codex.hooks import EVENTS as CODEX_EVENTS
from oma_adapters.decoding import field, sha256
from oma_adapters.hook_command import runs_shim
from oma_adapters.protocol import Host

_LARGEST_SETTINGS = 4 * 1024 * 1024
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_CLAUDE_MANAGED = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "C:/Program Files/ClaudeCode",
)
_CODEX_HOOK_FILE_KEYS = {"hooks", "description"}
_CODEX_HANDLER_KEYS = ("type", "command", "timeout", "async", "statusMessage", "onFailure")


class Obstacle(NamedTuple):
    problem: str
    fix: str
    is_trust: bool = False


def obstacles(agent: str, host: Host, shim: Path, project: Path | None = None) -> list[Obstacle]:
    """With a project, its own settings count too."""
    finder = _FINDERS.get(agent)
    return list(finder(host, shim, project)) if finder else []


def commands_in(path: Path, event: str, shim: Path) -> list[str]:
    """Our commands for an event, as a hooks file has them now."""
    return [handler["command"] for *_, handler in _our_handlers(_json(path), event, shim)]


def _claude(host: Host, shim: Path, project: Path | None) -> Iterator[Obstacle]:
    files = [claude.config_folder(host) / "settings.json"]
    if _plain_json(files[0]) is None:
        yield Obstacle(
            f"it ignores {files[0]}, hooks and all, because that is not plain JSON.", "Take out its comments."
        )
    if project:
        files += [project / ".claude/settings.json", project / ".claude/settings.local.json"]
    managed = [Path(folder, "managed-settings.json") for folder in _CLAUDE_MANAGED]
    if path := _last_to_say(True, files + managed, _plain_json, "disableAllHooks"):
        yield Obstacle(f"`disableAllHooks` in {path} turns its hooks off.", "Remove that setting.")
    if path := _last_to_say(True, managed, _plain_json, "allowManagedHooksOnly"):
        yield Obstacle(
            f"`allowManagedHooksOnly` in {path} turns users' hooks off.",
            "Ask your administrator to allow them.",
        )


def _codex(host: Host, shim: Path, project: Path | None) -> Iterator[Obstacle]:
    folder = codex.config_folder(host)
    if host.env.get("CODEX_HOME"):
        folder = folder.resolve()  # as Codex spells it in the keys of its trust
    path, config_path = folder / "hooks.json", folder / "config.toml"
    hooks, config = _parsed(path, json.loads), _toml(config_path)
    if not _is_read_by_codex(hooks):
        yield Obstacle(
            f"it cannot parse {path}, so it runs none of the hooks there.",
            "Take out any comment, byte order mark, `http` hook or top-level key other than `hooks`.",
        )
        return
    if config is None and config_path.exists():
        yield Obstacle(f"{config_path} is not valid TOML.", "Correct it: `codex` names the line.")
        return
    files = [config_path]
    if project and field(config, "projects", str(project), "trust_level") == "trusted":
        files.append(project / ".codex/config.toml")
    if switch := _last_to_say(False, files, _toml, "features", "hooks"):
        yield Obstacle(
            f"`hooks = false` under [features] in {switch} turns its hooks off.", "Remove that line."
        )
    untrusted, disabled = [], []
    for event in CODEX_EVENTS:
        label = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
        for position, group, handler in _our_handlers(hooks, event, shim):
            state = field(config, "hooks", "state", f"{path}:{label}:{position}")
            if field(state, "trusted_hash") != _codex_hash(label, group, handler):
                untrusted.append(event)
            elif field(state, "enabled") is False:
                disabled.append(event)
    if untrusted:
        which = "" if len(untrusted) >= len(CODEX_EVENTS) else f" for {', '.join(untrusted)}"
        yield Obstacle(
            f"it skips its hooks{which} without a word until you trust them.",
            "Start `codex` and trust the hooks when it asks, or type /hooks there.",
            is_trust=True,
        )
    if disabled:
        yield Obstacle(
            f"its hooks for {', '.join(disabled)} are switched off.",
            "Start `codex`, type /hooks and switch them on.",
        )


def _is_read_by_codex(file: Any) -> bool:
    if not isinstance(field(file, "hooks"), dict) or file.keys() - _CODEX_HOOK_FILE_KEYS:
        return False
    groups = [group for groups in file["hooks"].values() for group in _items(groups)]
    return all(field(hook, "type") != "http" for group in groups for hook in _items(field(group, "hooks")))


def _codex_hash(label: str, group: dict[str, Any], handler: dict[str, Any]) -> str:
    """What Codex stores when the user trusts a hook. tests/agents/test_trust.py checks it against Codex."""
    known = {"async": False} | {key: handler[key] for key in _CODEX_HANDLER_KEYS if key in handler}
    definition = {"event_name": label, "hooks": [known]}
    if group.get("matcher") is not None and label != "user_prompt_submit":
        definition["matcher"] = group["matcher"]
    text = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{sha256(text.encode(errors='replace'))}"


def _gemini(host: Host, shim: Path, project: Path | None) -> Iterator[Obstacle]:
    folder = gemini.config_folder(host)
    files = [folder / "settings.json", *([project / ".gemini/settings.json"] if project else [])]
    if path := _last_to_say(False, files, _json, "hooksConfig", "enabled"):
        yield Obstacle(f"`hooksConfig.enabled` is false in {path}, so no hook runs.", "Remove that setting.")
    for path in files:
        if any(runs_shim(str(name), shim) for name in _items(field(_json(path), "hooksConfig", "disabled"))):
            yield Obstacle(f"`hooksConfig.disabled` in {path} names our hook.", "Take it off that list.")
    rules = field(_json(folder / "extensions/extension-enablement.json"), "oma-sidecar", "overrides")
    here = (project or host.home).as_posix().strip("/")
    matching = [rule for rule in map(str, _items(rules)) if _covers(rule.removeprefix("!"), f"/{here}/")]
    if matching and matching[-1].startswith("!"):
        yield Obstacle(
            "its oma-sidecar extension is disabled.", "Run `gemini extensions enable oma-sidecar`."
        )


def _covers(rule: str, folder: str) -> bool:
    return folder.startswith(rule[:-1]) if rule.endswith("*") else folder == rule


def _opencode(host: Host, shim: Path, project: Path | None) -> Iterator[Obstacle]:
    if host.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
        yield Obstacle("OPENCODE_PURE is set, so it loads no plugins.", "Unset that variable.")


_FINDERS = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}


def _our_handlers(settings: Any, event: str, shim: Path) -> Iterator[tuple[str, Any, Any]]:
    for at, group in enumerate(_items(field(settings, "hooks", event))):
        for within, handler in enumerate(_items(field(group, "hooks"))):
            if isinstance(command := field(handler, "command"), str) and runs_shim(command, shim):
                yield f"{at}:{within}", group, handler


def _last_to_say(value: bool, files: list[Path], read: Callable[[Path], Any], *keys: str) -> Path | None:
    """The file whose setting wins, later files over earlier ones, if it has this value."""
    for path in reversed(files):
        if isinstance(found := field(read(path), *keys), bool):
            return path if found is value else None
    return None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _json(path: Path) -> Any:
    return _parsed(
        path, lambda text: json.loads(_STRING_OR_COMMENT.sub(lambda m: m[1] or "", text.lstrip("\ufeff")))
    )


def _plain_json(path: Path) -> Any:
    return _parsed(path, lambda text: json.loads(text.lstrip("\ufeff")))


def _toml(path: Path) -> Any:
    return _parsed(path, lambda text: tomllib.loads(text.lstrip("\ufeff")))


def _parsed(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        is_settings = path.is_file() and path.stat().st_size <= _LARGEST_SETTINGS
        return parse(path.read_bytes().decode()) if is_settings else None
    except (OSError, ValueError, RecursionError):
        return None
