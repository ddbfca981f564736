"""The manual's examples are what today's program takes, and its links lead somewhere.

Most examples need a GPU, the official keys or root. So each command is put through the real parser
and not run, and each configuration is read as the daemon reads it.
"""

import json
import re
import shlex
import subprocess
import textwrap

import pytest
from support import ROOT, command, refusal, result_of

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
INDENTED = re.compile(r"(?<=\n\n)(?: {4,}.*\n|\n(?= {4}))+")
# Where a shell command of filprove's ends.
END = re.compile(r"\s(#|[|>]|&&|&$)|;|\)$")
# Tables of other programs' files.
FOREIGN = re.compile(r"^\[+([A-Z]|processors|sealing)", re.M)


def blocks():
    """Page, language and text."""
    for page in PAGES:
        text = page.read_text()
        for language, block in FENCED.findall(text):
            yield page.name, language, textwrap.dedent(block)
        for block in map(textwrap.dedent, INDENTED.findall(FENCED.sub("", text))):
            yield page.name, "toml" if re.match(r"\[\w+\]\n", block) else "", block


def shell_lines():
    for page, language, block in blocks():
        if language in {"", "sh", "bash", "console"}:
            for line in block.replace("\\\n", "").splitlines():
                yield page, line.strip().removeprefix("$ ")


def commands():
    """Those in blocks, and those in running text that have an argument."""
    start = r"(?:sudo |[A-Z_]+=\S+ |docker run .* )*filprove "
    for page, line in shell_lines():
        if (found := re.match(start, line)) and "[" not in line:
            yield page, END.split(line[found.end() :])[0]
    for page in PAGES:
        for line in re.findall(rf"`{start}([a-z]+ [^`[]*--[^`[]*)`", page.read_text()):
            yield page.name, END.split(line)[0]


def problem_with(line):
    """The parser reports a flag that it does not know only after all else has passed."""
    fill = {"ADDR": "127.0.0.1:1", "N": "1", "TIME": "1h", "DURATION": "1h"}
    fill["$HOSTS"] = "--server=gpu1:9820"
    words = [fill.get(word, word) for word in shlex.split(line)]
    words = [re.sub(r"\$\{?\w+\}?", "1", word).replace("PORT", "1") for word in words]
    message = refusal(words[0], "--unknown", *words[1:], status=2)
    return None if message.endswith("not expected: --unknown; see --help") else message


def test_a_wrong_example_would_be_noticed():
    for line in ["doctor --ful", "prove --request r", "status --server gpu1", "param list"]:
        assert problem_with(line)


def test_every_command_is_accepted():
    examples = sorted(set(commands()))
    assert len(examples) > 20
    problems = [(page, line, problem_with(line)) for page, line in examples]
    assert [entry for entry in problems if entry[2]] == []


def test_every_script_that_is_named_exists():
    verbs = subprocess.check_output([ROOT / "run", "help"], text=True)
    for page, line in shell_lines():
        if verb := re.match(r"\./run (\w+)", line):
            assert f"\n  {verb[1]} " in verbs, (page, line)
        for path in re.findall(r"(?<![\w/])(?:bench|fuzz|packaging|scripts|tests)/[\w./-]+", line):
            assert (ROOT / path).exists(), (page, line)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=page)
        for page, language, text in blocks()
        if language == "toml" and not FOREIGN.search(text)
    ]
    + [pytest.param(path.read_text(), id=path.name) for path in ROOT.glob("packaging/*.toml")],
)
def test_every_configuration_is_read_without_a_complaint(text, tmp_path):
    file = tmp_path / "example.toml"
    file.write_text(text)
    # The examples' addresses are not this host's.
    line = ["config", "-c", file, "-l", "127.0.0.1:0", "--status-listen", "127.0.0.1:0", "--json"]
    result = subprocess.run(command(*line), capture_output=True, text=True)
    assert result.stdout, result.stderr
    assert [each for each in json.loads(result.stdout)["warnings"] if ", line " in each] == []


def test_every_setting_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    keys = result_of("config", "-c", "/dev/null", "-l", "127.0.0.1:0")["values"]
    assert [key for key in keys if f"{key.split('.')[1]}`" not in manual] == []


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [*PAGES, ROOT / "SECURITY.md", ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
