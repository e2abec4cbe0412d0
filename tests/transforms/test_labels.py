import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import profedit
from profedit import InputError, Notes, edits
from profedit.model import Builder, Markers, Samples
from profedit.transforms.label_rules import LabelRules, PrefixRule
from profedit.transforms.labels import insert_labels
from support import folded, from_text, read_only, thread_from_text

ROOT = "Root (unaccounted / catch-all)"
LAYOUT = '[[labels]]\nname = "Layout"\nfuncPrefixes = ["reflow"]\n'


def auto(name, *templates):
    return (
        f'[[auto_labels]]\nnameTemplate = "{name}"\nfuncPrefixTemplates = {json.dumps(templates)}\n'
    )


@pytest.fixture
def label(tmp_path):
    def apply(text, profile, notes=None):
        path = tmp_path / "labels.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return profedit.edit(profile, edits.insert_label_frames(path), notes=notes or Notes())

    return apply


def labelled_by_hand(stack, labels):
    result, in_force = [], None
    for frame in stack:
        name = frame.removeprefix("js:")
        own = next((label for label, starts in labels if name.startswith(tuple(starts))), None)
        if own and own != in_force:
            result.append(in_force := own)
        elif frame != name:
            in_force = None
        elif not result:
            result.append(in_force := ROOT)
        result.append(name)
    return ";".join(result)


FRAMES = st.sampled_from(["a", "ab", "b", "x", "js:a", "js:ab", "js:b", "js:x"])
STACKS = st.lists(st.lists(FRAMES, min_size=1, max_size=12), min_size=1, max_size=12)
PREFIXES = st.lists(st.lists(st.sampled_from(["a", "ab", "b"]), max_size=2), min_size=1, max_size=3)


@given(STACKS, PREFIXES)
def test_agrees_with_labelling_each_stack_alone_and_twice_changes_nothing(stacks, prefixes):
    rules = LabelRules([PrefixRule(f"L{n}", own) for n, own in enumerate(prefixes)], [])
    expected = {}
    for stack in stacks:
        path = labelled_by_hand(stack, rules.labels)
        expected[path] = expected.get(path, 0) + 1
    once = insert_labels(from_text(*(";".join(s) + " 1" for s in stacks)), rules, Notes())
    assert folded(once) == expected
    assert folded(insert_labels(read_only(once), rules, Notes())) == expected


@pytest.mark.parametrize(
    ("stack", "expected"),
    [
        ("main;reflow;x;reflowLine", f"{ROOT};main;Layout;reflow;x;reflowLine"),
        ("reflow;js:f;reflow", "Layout;reflow;f;Layout;reflow"),
        ("js:reflow;js:reflow;js:reflow", "Layout;reflow;reflow;Layout;reflow"),
        ("js:f;doreflow;Reflow", "f;doreflow;Reflow"),
    ],
)
def test_where_a_label_starts(label, stack, expected):
    assert folded(label(LAYOUT, from_text(f"{stack} 2"))) == {expected: 2}


def test_a_second_run_writes_the_same_file(label, tmp_path):
    text = LAYOUT + auto("{Class}", "dom::{Class}(")
    once, twice = tmp_path / "once.json", tmp_path / "twice.json"
    profedit.save(label(text, from_text("main;reflow 1", "js:f;dom::Node() 2")), once)
    profedit.save(label(text, profedit.load(once)), twice)
    assert twice.read_bytes() == once.read_bytes()


def test_another_file_adds_to_earlier_labels(label):
    first = label(LAYOUT, from_text("main;reflow;paint 1"))
    second = label('[[labels]]\nname = "Paint"\nfuncPrefixes = ["paint", "Lay"]', first)
    assert folded(second) == {f"{ROOT};main;Layout;reflow;Paint;paint": 1}


def test_a_prefix_may_reach_into_the_file_name(label):
    builder = Builder()
    funcs = [builder.func("f", source=builder.source(f), is_js=True) for f in ("a.js", "b.js")]
    thread = thread_from_text(builder, []).replace(
        samples=Samples.of(1, stack=[builder.stack(map(builder.frame, funcs))])
    )
    text = '[[labels]]\nname = "B"\nfuncPrefixes = ["f (b."]'
    assert folded(label(text, builder.finish([thread]))) == {"f;B;f": 1}


def test_allocations_and_markers_follow_their_stack(label):
    builder = Builder()
    thread = thread_from_text(builder, ["main;reflow 1"])
    markers = Markers.of(1, name=builder.string("m"), start=0.0, stack=thread.samples.stack)
    profile = builder.finish([thread.replace(markers=markers, js_allocations=thread.samples)])
    [after] = label(LAYOUT, profile).threads
    assert after.samples.stack[0] != thread.samples.stack[0]
    assert after.markers.stack[0] == after.js_allocations.stack[0] == after.samples.stack[0]


@pytest.mark.parametrize(
    ("template", "function", "expected"),
    [
        ("{Class}_Binding::{method}(", "Node_Binding::append(int)", "Node.append;"),
        ("{Class}_Binding::{method}(", "Node_Binding::set_id(int)", ""),
        ("{Class}_Binding::{method}(", "node_Binding::append(int)", ""),
        ("{Class}::{method:pascal}Op(", "Node::GetRootOp()", "Node.getRoot;"),
        ("v8_{Class:blink_snake}::{method}", "v8_html_iframe::go", "HTMLIFrame.go;"),
        ("v8_{Class:blink_snake}::{method}", "v8_context_2d::go", "Context2D.go;"),
        ("(a*)::{Class}::{method}", "(a*)::Node::go", "Node.go;"),
    ],
)
def test_templates(label, template, function, expected):
    result = label(auto("{Class}.{method}", template), from_text(f"js:f;{function} 1"))
    assert folded(result) == {f"f;{expected}{function}": 1}


def test_automatic_labels_win_and_then_the_first_in_the_file(label):
    text = LAYOUT + LAYOUT.replace("Layout", "Later") + auto("{Part}", "reflow{Part}")
    result = label(text, from_text("reflowLine 1", "reflow 2"))
    assert folded(result) == {"Line;reflowLine": 1, "Layout;reflow": 2}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # What a template matched is a prefix like any other, so the label found first wins.
        (auto("{A}", "x{A}"), {"xAb": "Ab", "xAbc": "Ab"}),
        (auto("{A}", "x{A}"), {"xAbc": "Abc", "xAb": "Ab"}),
        (auto("{A}", "x{A}_", "xA{A}"), {"xAB_": "AB", "xAC": "C"}),
        (auto("1{A}", "x{A}") + auto("2{A}", "x{A}", "y{A}"), {"xA": "1A", "yA": "2A"}),
        (auto("{A}", "{A}_{A}_{other}"), {"B_C_d": "C"}),
        (auto("{A} {} {b-c}", "{ {A}}"), {"{ B}": "B {} {b-c}"}),
        # An entry of a found label's name shares its rank.
        (
            LAYOUT + LAYOUT.replace("Layout", "Found") + auto("{A}", "x{A}"),
            {"reflow": "Found", "xFound": "Found"},
        ),
        (LAYOUT.replace("reflow", ""), {"any": "Layout", "\U0010ffff": "Layout"}),
    ],
)
def test_which_label_a_function_gets(label, text, expected):
    result = label(text, from_text(*(f"{function} 1" for function in expected)))
    assert folded(result) == {f"{name};{function}": 1 for function, name in expected.items()}


@pytest.mark.parametrize(("text", "words"), [(LAYOUT, "symbolicated"), ("", "has no [[labels]]")])
def test_warns_when_nothing_is_labelled(label, text, words):
    notes = Notes()
    assert folded(label(text, from_text("main 1"), notes)) == {f"{ROOT};main": 1}
    assert [words in note.message for note in notes.warnings] == [True]


@pytest.mark.parametrize("text", ["\ufeff" + LAYOUT, LAYOUT.replace("\n", "\r\n"), LAYOUT.strip()])
def test_a_file_as_editors_save_it(label, text):
    assert folded(label(text, from_text("reflow 1"))) == {"Layout;reflow": 1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LAYOUT.replace("labels", "label"), ["'label'", "did you mean 'labels'"]),
        ("[[autoLabels]]", ["'autoLabels'", "did you mean 'auto_labels'"]),
        (LAYOUT.replace("[[labels]]", "[labels]"), ["'labels'", "[[labels]], in double"]),
        (LAYOUT + LAYOUT.replace("cP", "c_p"), ["number 2", "'func_prefixes'", "'funcPrefixes'?"]),
        (LAYOUT.replace('["reflow"]', '"reflow"'), ["'funcPrefixes'", 'funcPrefixes = ["']),
        (LAYOUT.replace('"reflow"', "1"), ["'funcPrefixes'", 'funcPrefixes = ["']),
        ('[[labels]]\nname = "A"', ["'funcPrefixes' is missing", 'funcPrefixes = ["']),
        (LAYOUT.replace("Layout", ""), ["'name'", 'name = "']),
        (LAYOUT.replace("labels", "auto_labels"), ["'name'", "nameTemplate"]),
        (auto("{A}", "{A:pascl}"), ["[[auto_labels]] number 1", "'pascl'", "mean 'pascal'"]),
        (auto("{A:pascal}", "{A}"), ["nameTemplate", "funcPrefixTemplates"]),
        (auto("{Clas}", "{Class}"), ["{Clas}", "did you mean 'Class'"]),
        (LAYOUT.replace('"Layout"', "Layout"), ["not valid TOML", "line 2"]),
        (LAYOUT.encode("utf-16"), ["save it as UTF-8"]),
    ],
)
def test_a_mistake_is_named_with_its_remedy(label, text, words):
    with pytest.raises(InputError) as caught:
        label(text, from_text("reflow 1"))
    assert [word for word in ["labels.toml", *words] if word not in str(caught.value)] == []
