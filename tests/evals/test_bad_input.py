"""A fault is named with its file, its place and its fix, before any call is paid for."""

import json

import pytest

from oma_evals.cases import load_cases
from oma_evals.packs import load
from oma_evals.validation import findings_of
from tests.evals.workshop import ENTRY, case

ANSWERS, DISCOVERY = "evals/answer-quality.json", "evals/discovery.json"


def cases(*items):
    return json.dumps({"evals": items})


FAULTS = [
    ("KNOWLEDGE.md", "", ":1: has no frontmatter"),
    ("KNOWLEDGE.md", ENTRY.replace("ready", "done"), ":5: `status` is 'done'. Use one of ready"),
    ("KNOWLEDGE.md", ENTRY.replace("Codes of", "Codes: of"), ":3: not valid YAML"),
    ("KNOWLEDGE.md", ENTRY.replace("type", "kind"), "`type` is missing"),
    ("KNOWLEDGE.md", ENTRY.replace("grounding", "name"), "`name` is given twice"),
    ("KNOWLEDGE.md", ENTRY.replace("1.10", "[" * 5000), "nested too deeply"),
    ("KNOWLEDGE.md", ENTRY.replace("1.10", "1\nmetadata: {primaryDocument: ../a.md}"), "leads outside"),
    ("compiled/facts.md", "one\n保修".encode("gbk"), ":2: is not UTF-8"),
    ("compiled/facts.md", "a" * 9_000_000, "at most 8 MB"),
    (ANSWERS, '{"evals": [\n{"id": "a" "prompt": "b"}]}', ":2: not valid JSON at column 12"),
    (ANSWERS, "", ":1: not valid JSON"),
    (ANSWERS, "[" * 100_000, "nested too deeply"),
    (ANSWERS, cases(), "must hold 1 to 10,000 cases"),
    (ANSWERS, cases(case(0), case(0)), "evals[1] repeats the id 'c0'"),
    (ANSWERS, cases(case(0, prompt=7)), "evals[0].prompt is missing, empty or not text"),
    (ANSWERS, cases(case(0, {"type": "regex", "value": "("})), "evals[0].assertions[0] is not a regex"),
    (ANSWERS, cases(case(0, {"type": "equals", "value": "a"})), "unknown type 'equals'. Use one of contains"),
    (ANSWERS, cases(case(0, {"type": "contains", "text": "Has it", "vlaue": "a"})), 'Call it "value"'),
    (ANSWERS, cases(case(0, {"type": "regex", "name": "Has it", "Patterns": ["a"]})), 'Call it "value"'),
    (ANSWERS, cases({"prompt": "a", "asserts": ["b"]}), 'Call it "assertions"'),
    (ANSWERS, cases(case(0, files=["../secret"])), "leads outside the pack"),
    (ANSWERS, cases(case(0, files=[ANSWERS])), "would show the model the answers"),
    (ANSWERS, cases(case(0, files=["absent.txt"])), "absent.txt does not exist"),
    (DISCOVERY, '{"queries": [{"query": "a", "should_select": "no"}]}', "must be true or false"),
    (DISCOVERY, '{"cases": [{"id": "a", "prompt": "a", "expected": "yes"}]}', "cases[0].expected must be"),
]


@pytest.mark.parametrize(("path", "content", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_each_fault_is_located(pack, path, content, message):
    pack.write(path, content)
    errors = [item.located(pack.root) for item in findings_of(pack.root) if item.severity == "error"]
    assert message in errors[0] and errors[0].startswith(str(pack.root / path))


def test_one_bad_pack_stops_all_before_any_call(shop, server):
    shop.machine.write("other/KNOWLEDGE.md", ENTRY.replace("parts", "other"))
    shop.machine.write(f"other/{ANSWERS}", cases(case(0, prompt=""), case(1, id=[])))
    complaint = shop.run("other", expect=1).stderr
    assert "evals[0].prompt" in complaint and "evals[1].id" in complaint
    assert not server.calls and not (shop.root / "runs").exists()
    shop.machine.run("pack", "validate", "other", expect=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "gpt-4o"], "openai/NAME"),
        (["--model", "openai/gpt-4o"], "OPENAI_API_KEY"),
        (["--model", "openai/m", "--base-url", "localhost:8080"], "must look like"),
        (["--model", "agent/claude", "--base-url", "http://127.0.0.1:1"], "Drop --base-url"),
        (["--min-pass-rate", "0.8"], "Add --model"),
        (["--concurrency", "0"], "--concurrency"),
        (["--timeout", "inf"], "ordinary numbers"),
        (["nowhere"], "pack list"),
    ],
)
def test_bad_options_are_usage_errors(pack, options, message):
    assert message in " ".join(pack.machine.run("eval", *options, expect=2).stderr.split())


@pytest.mark.parametrize("argument", ["parts/KNOWLEDGE.md", f"parts/{ANSWERS}", "parts/evals/", "."])
def test_any_path_in_or_above_a_pack_names_it(pack, argument):
    assert pack.machine.json("pack", "validate", argument)["pack"] == "parts"


def test_an_out_folder_that_cannot_be_made_costs_no_call(shop, server):
    assert "Choose another --out" in shop.run("--out", "parts/KNOWLEDGE.md/out", expect=1).stderr
    assert not server.calls


def test_case_files_may_have_comments_and_trailing_commas(pack):
    pack.write(ANSWERS, '// mine\n{"evals": [{"prompt": "See http://a/*b*/ ,]", /* none yet */},],}')
    assert [one.prompt for one in load_cases(load(pack.root)).answers] == ["See http://a/*b*/ ,]"]


def test_a_skill_with_cases_as_people_write_them(shop, server):
    (shop.root / "KNOWLEDGE.md").unlink()
    (shop.root / ANSWERS).unlink()
    shop.write("SKILL.md", "---\nname: parts\ndescription: Use when: parts come up\n---\nBe terse.")
    written = [
        {
            "id": 1,
            "prompt": "item1",
            "assertions": ["A.", {"text": "B."}, {"name": "c", "description": "C."}],
        },
        {"id": 2, "prompt": "item2", "expectations": ["D."], "files": [], "notes": "extra"},
        {"id": 3, "prompt": "item3", "expected_output": "E."},
    ]
    shop.write("evals/evals.json", {"skill_name": "parts", "evals": written})
    assert "only the skill's text is measured" in shop.run().stdout
    texts = [item["text"][-2:] for result in shop.answers() for item in result["assertion_results"]]
    assert texts == ["A.", "B.", "C.", "D.", "E."]
    assert sum("Be terse." in call.prompt for call in server.calls) == 3


def test_config_can_name_the_model(shop, server):
    shop.machine.write(".oma/config.toml", f'[eval]\nmodel = "openai/mine"\nbase_url = "{server.url}"')
    shop.machine.run("eval")
    assert [call.body["model"] for call in server.calls] == ["mine"] * 8
