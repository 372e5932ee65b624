"""The files in evals/: discovery cases in either format, and answer cases as packs or skills write them."""
# ruff: noqa: RUF001 (Chinese has its own punctuation)

from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, TypeVar

from msgspec import Struct

from oma_adapters.decoding import digest, string, valid_text
from oma_evals.checks import KINDS, SENTENCE, Assertion, compiled
from oma_evals.files import content_paths, inside, normal, read_bytes, read_json, read_text
from oma_evals.findings import BadPack, Finding, fault
from oma_evals.packs import Pack
from oma_evals.sections import parts_of
from oma_evals.words import excerpt, plain

T = TypeVar("T", "DiscoveryCase", "AnswerCase")

DISCOVERY_FILES = {
    "evals/discovery.train.json": "train",
    "evals/discovery.validation.json": "validation",
    "evals/discovery.json": "all",
    "evals/trigger-evals.json": "all",
}
ANSWER_FILES = ("evals/answer-quality.json", "evals/evals.json")
_VALUE_KEYS = ("value", "pattern", "path")
_MOST_CASES = 10_000


class DiscoveryCase(Struct, frozen=True):
    id: str
    path: str
    split: str
    prompt: str
    expected: str  # select, reject or warn
    expected_warnings: list[str] | None  # None where the format cannot speak of warnings


class Attachment(Struct, frozen=True):
    path: str
    data: bytes
    text: str | None


class AnswerCase(Struct, frozen=True):
    id: str | int
    path: str
    prompt: str
    expected_output: str | None
    required_context: list[str]
    assertions: list[Assertion]
    files: list[Attachment]


class Cases(Struct):
    discovery: list[DiscoveryCase]
    answers: list[AnswerCase]


class _Malformed(Exception):
    """The place inside a case, and what to do about it."""


def load_cases(pack: Pack) -> Cases:
    """Raises BadPack, with a finding for every faulty case."""
    cases, errors = Cases([], []), list[Finding]()
    for path, split in DISCOVERY_FILES.items():
        taken = {case.id for case in cases.discovery if case.split == split}
        cases.discovery += _read(pack, path, ("cases", "queries"), _discovery_case, taken, errors)
    for path in ANSWER_FILES:
        taken = {str(case.id) for case in cases.answers}
        cases.answers += _read(pack, path, ("evals", "cases"), _answer_case, taken, errors)
    if errors:
        raise BadPack(pack.root, *errors)
    return cases


def _read(
    pack: Pack,
    path: str,
    keys: tuple[str, str],
    parse: Callable[[Pack, str, dict[str, Any], int], T],
    taken: set[str],
    errors: list[Finding],
) -> list[T]:
    if not (pack.root / path).exists():
        return []
    try:
        document = read_json(pack.root, path)
        key = next((key for key in keys if isinstance(document, dict) and key in document), "")
        items = document[key] if key else document
        if not isinstance(items, list) or not 0 < len(items) <= _MOST_CASES:
            raise fault(
                pack.root, path, f'must hold 1 to {_MOST_CASES:,} cases, as {{"{keys[0]}": [{{…}}]}}.'
            )
    except BadPack as error:
        errors += error.findings
        return []
    cases = []
    for at, item in enumerate(items):
        try:
            if not isinstance(item, dict):
                raise _Malformed(' must be an object, such as {"id": "a", "prompt": "…"}.')
            case = parse(pack, path, item, at)
            if str(case.id) in taken:
                raise _Malformed(f" repeats the id {case.id!r}, or a query. Give each case its own.")
            taken.add(str(case.id))
            cases.append(case)
        except _Malformed as problem:
            name = string(item, "id") if isinstance(item, dict) else None
            named = f" (case {name!r})" if name else ""
            errors += fault(pack.root, path, f"{key}[{at}]{problem}{named}").findings
        except BadPack as error:
            errors += error.findings
    return cases


def _text(item: dict[str, Any], key: str) -> str:
    if not isinstance(value := item.get(key), str) or not value.strip():
        raise _Malformed(f'.{key} is missing, empty or not text. Add "{key}": "…".')
    return value


def _list(item: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(value := item.get(key), list | None):
        raise _Malformed(f".{key} must be a list. Put it in [ ].")
    return value or []


def _texts(item: dict[str, Any], key: str) -> list[str]:
    if not all(isinstance(value, str) and value.strip() for value in _list(item, key)):
        raise _Malformed(f".{key} must hold only text. Put each item in quotes.")
    return [valid_text(value) for value in _list(item, key)]


def _id(item: dict[str, Any], default: str | int) -> str | int:
    value = item.get("id", default)
    if isinstance(value, bool) or not isinstance(value, str | int) or not 0 < len(str(value)) <= 200:
        raise _Malformed(".id must be a short name or a whole number.")
    return value if isinstance(value, str) or abs(value) < 2**53 else str(value)


def _discovery_case(pack: Pack, path: str, item: dict[str, Any], at: int) -> DiscoveryCase:
    prompt = _text(item, "query" if "query" in item else "prompt")
    name, split = str(_id(item, f"q-{digest(prompt)[:8]}")), DISCOVERY_FILES[path]
    if "query" in item and "expected" not in item:
        wanted = item.get("should_select", item.get("should_trigger"))
        if not isinstance(wanted, bool):
            raise _Malformed(".should_select must be true or false, without quotes.")
        return DiscoveryCase(name, path, split, prompt, "select" if wanted else "reject", None)
    if item.get("expected") not in ("select", "reject", "warn"):
        raise _Malformed('.expected must be "select", "reject" or "warn".')
    return DiscoveryCase(name, path, split, prompt, item["expected"], _texts(item, "expected_warnings"))


def _answer_case(pack: Pack, path: str, item: dict[str, Any], at: int) -> AnswerCase:
    name, prompt, required = _id(item, at + 1), _text(item, "prompt"), _texts(item, "required_context")
    for reference in required:
        if inside(pack.root, parts_of(reference)[0]) is None:
            raise _Malformed(f".required_context: {reference} leads outside the pack. Use a path inside it.")
    assertions = []
    for key in ("assertions", "expectations"):
        for number, written in enumerate(_list(item, key)):
            try:
                assertions.append(_assertion(written))
            except ValueError as error:
                raise _Malformed(f".{key}[{number}] {error}") from None
    if misspelt := [key for key in item if key.lower().startswith("assert") and not assertions and item[key]]:
        raise _Malformed(f'.{misspelt[0]} is not a key of the format. Call it "assertions".')
    expected = _text(item, "expected_output") if item.get("expected_output") else None
    if expected and not assertions:
        assertions.append(Assertion(SENTENCE, f"The answer meets this description: {expected}"))
    files = [file for written in _texts(item, "files") for file in _attachments(pack, normal(written))]
    return AnswerCase(name, path, prompt, expected, required, assertions, files)


def _assertion(written: object) -> Assertion:
    item = {"text": valid_text(written)} if isinstance(written, str) else written
    if not isinstance(item, dict):
        raise ValueError('must be a sentence, or a check such as {"type": "contains", "value": "37 months"}.')
    kind = plain(string(item, "type") or "").replace("-", "_").replace(" ", "_")
    text = string(item, "text", "description", "assertion", "check", "name") or ""
    labels = [item.get(key) for key in ("type", "tag", "layer", "category", "kind")]
    labels += item["tags"] if isinstance(item.get("tags"), list) else []
    is_boundary = item.get("boundary") is True or "boundary" in labels or "boundaries" in labels
    is_boundary |= text.lower().startswith(("boundary:", "[boundary]", "边界：", "边界:"))
    value = next((item[key] for key in _VALUE_KEYS if key in item), None)
    value = str(value) if type(value) is int else value
    if kind in KINDS and (value is not None or not text):
        if value is None and kind == "cites":
            return Assertion(kind, "cites the pack", "", is_boundary)
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f'needs text to check: {{"type": "{kind}", "value": "…"}}.')
        if kind.endswith("regex"):
            compiled(value)
        return Assertion(kind, text or f"{KINDS[kind]} {value}", value, is_boundary)
    if kind in KINDS and (strays := [key for key in item if _is_meant_as_value(key)]):
        raise ValueError(f'has {excerpt(strays[0], 40)!r} for the text to check. Call it "value".')
    if kind == "boundary" and isinstance(value, str):
        text, value = text or value, None
    if value is not None and kind:
        raise ValueError(f"has the unknown type {excerpt(kind, 40)!r}. Use one of {', '.join(KINDS)}.")
    if value is not None or not text.strip():
        raise ValueError(f'needs a sentence as "text", or a "value" and a "type" among {", ".join(KINDS)}.')
    return Assertion(SENTENCE, text, "", is_boundary)


def _is_meant_as_value(key: str) -> bool:
    """With its value under another name, a check would quietly become a sentence for the judge."""
    return key not in _VALUE_KEYS and bool(
        get_close_matches(key.lower(), (*_VALUE_KEYS, "expected"), 1, 0.75)
    )


def _attachments(pack: Pack, written: str) -> list[Attachment]:
    """A case's input files. They go to both arms, and are the only part of evals/ that a model sees."""
    root = pack.root
    if inside(root, written) is None:
        raise _Malformed(f".files: {written} leads outside the pack. Copy it into evals/files/.")
    places = [inside(root, prefix + written) for prefix in ("", "evals/", "evals/files/")]
    if not (real := next((place for place in places if place and place.exists()), None)):
        raise _Malformed(f".files: {written} does not exist. Put it in evals/files/.")
    found = []
    for file in [real / name for name in content_paths(real)] if real.is_dir() else [real]:
        path = file.relative_to(root).as_posix()
        data, text = read_bytes(root, path), None
        target = file.resolve().relative_to(root).as_posix().casefold()
        if target in (*DISCOVERY_FILES, *ANSWER_FILES) or target.startswith("runs/"):
            raise _Malformed(f".files: {path} would show the model the answers. Use a file in evals/files/.")
        with suppress(BadPack):
            text = read_text(root, path)
        # An agent finds it where the case says, unless that could be outside its folder.
        name = path if ".." in written.split("/") else (written / file.relative_to(real)).as_posix()
        found.append(Attachment(name, data, None if text is None or "\0" in text else text))
    return found
