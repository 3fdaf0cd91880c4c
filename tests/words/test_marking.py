"""Text that is not marked, or is marked in a way that cannot be translated, is found in the source."""

import ast
import re
from pathlib import Path

import pytest
from jinja2 import Environment, nodes

import dustcast
from tests.support.words import english_in, has_english

SERVICE = Path(dustcast.__file__).parent
MESSAGE_PLACES = {"say": (0,), "translatable": (0,), "say_count": (0, 1), "say_as": (1,)}
LABEL, CLASS_NAME = re.compile(r"[A-Z][a-z]+\b(?![-/])"), re.compile(r"[a-z]+-0")
# A capitalised word, or words with a space between them. Class names and selectors are told apart where they are used.
PROSE = re.compile(rf"^{LABEL.pattern}|\b[A-Za-z]{{2,}} [a-z]{{2,}}\b")
COMMENT_OR_STRING = re.compile(r"""//.*|/\*[\s\S]*?\*/|(["'`])((?:\\.|(?!\1).)*)\1""")
NOT_PROSE = {"use strict", "Escape", "Enter", "Tab", "Accept", "Bearer 0"}


def each_file(pattern):
    return pytest.mark.parametrize("path", sorted(SERVICE.rglob(pattern)), ids=lambda path: path.name)


def shown(node):
    """What a template's expression can print of its own, leaving out whatever goes through a call."""
    if isinstance(node, nodes.TemplateData):
        return node.data
    if isinstance(node, nodes.Const):
        return str(node.value)
    if isinstance(node, nodes.CondExpr):
        return f"{shown(node.expr1)} {shown(node.expr2)}"
    if isinstance(node, nodes.Concat | nodes.Add | nodes.Or | nodes.And):
        return "".join(map(shown, node.iter_child_nodes()))
    return "0"


def unmarked_in_template(source):
    tree = Environment().parse(source)
    skeleton = "".join(shown(part) for output in tree.find_all(nodes.Output) for part in output.nodes)
    calls = [call for call in tree.find_all(nodes.Call) if getattr(call.node, "name", "") in MESSAGE_PLACES]
    marked = [argument for call in calls for argument in call.args]
    keys = [pair.key for pair in tree.find_all(nodes.Pair)] + [each.expr for each in tree.find_all(nodes.Operand)]
    # The navigation knows each section by its English name.
    keys += [each.node for each in tree.find_all(nodes.Assign) if getattr(each.target, "name", "") == "section"]
    known = {each.value for each in (*marked, *keys) if isinstance(each, nodes.Const)}
    handed_on = {each.value for each in tree.find_all(nodes.Const) if isinstance(each.value, str)} - known
    written = [text for text in english_in(skeleton) if not CLASS_NAME.fullmatch(text)]
    return written + sorted(filter(LABEL.match, handed_on))


def unmarked_in_script(source):
    found = []
    for match in filter(lambda match: match[1], COMMENT_OR_STRING.finditer(source)):
        before, text = source[: match.start()].rstrip(), re.sub(r"\$\{.*?\}", "0", match[2])
        written = re.search(r"\.(textContent|innerText|title|placeholder) =$", before) and has_english(text)
        selector = before.endswith(("(", "className =")) and not text[:1].isupper()
        if not before.endswith("say(") and (written or (PROSE.search(text) and text not in NOT_PROSE and not selector)):
            found.append(text)
    return found


@each_file("*.html")
def test_a_template_has_no_unmarked_text(path):
    assert unmarked_in_template(path.read_text(encoding="utf-8")) == []


@each_file("*.js")
def test_a_script_has_no_unmarked_text(path):
    assert unmarked_in_script(path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    "source",
    [
        "<p>Hello</p>",
        '<input placeholder="why?">',
        '<b>{{ "late" if late else say("on time") }}</b>',
        '{{ button("Send", kind="primary") }}',
        "{{ count }} trucks",
    ],
)
def test_unmarked_text_in_a_template_is_found(source):
    assert unmarked_in_template(source)


@pytest.mark.parametrize(
    "source", ['alert("Not sent")', "out.value = `it is ${age} too old`", 'a.textContent = "sent"']
)
def test_unmarked_text_in_a_script_is_found(source):
    assert unmarked_in_script(source)


def python_calls():
    for path in SERVICE.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)) if "core.words" in source else ():
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in MESSAGE_PLACES:
                messages = [node.args[place] for place in MESSAGE_PLACES[node.func.id]]
                yield path, node.lineno, node.func.id, messages, {keyword.arg for keyword in node.keywords}


def template_calls():
    for path in SERVICE.rglob("*.html"):
        for node in Environment().parse(path.read_text(encoding="utf-8")).find_all(nodes.Call):
            if (name := getattr(node.node, "name", "")) in MESSAGE_PLACES:
                given = {None} if node.dyn_kwargs else {keyword.key for keyword in node.kwargs}
                yield path, node.lineno, name, [node.args[place] for place in MESSAGE_PLACES[name]], given


def is_built(message):
    """A message that is looked up in a table is not."""
    if isinstance(message, ast.IfExp):
        return any(isinstance(each, ast.Constant) or is_built(each) for each in (message.body, message.orelse))
    return isinstance(message, ast.JoinedStr | ast.BinOp | nodes.Concat | nodes.Add | nodes.CondExpr)


def test_a_message_is_one_literal_and_is_given_all_of_its_values():
    for path, line, name, messages, given in (*python_calls(), *template_calls()):
        for message in messages:
            assert not is_built(message), f"{path}:{line}"
            if isinstance(message, ast.Constant | nodes.Const) and name != "translatable" and None not in given:
                wanted = set(re.findall(r"\{(\w+)\}", message.value)) - ({"count"} if name == "say_count" else set())
                assert wanted <= given, f"{path}:{line}"
