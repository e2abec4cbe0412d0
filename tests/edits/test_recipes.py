import pytest

from support.command import assert_one_error


@pytest.fixture
def cook(cli, tmp_path):
    def call(recipe, source="in.folded"):
        (tmp_path / "in.folded").write_text("main;a;b 3\nmain;b;c 1\n")
        (tmp_path / "recipe.toml").write_bytes(recipe.encode())
        flags = "-o", "-", "--output-format", "folded", "--recipe", tmp_path / "recipe.toml"
        return cli("-i", tmp_path / source, *flags)

    return call


RECIPE = """
[[edits]]
rename-functions = ["b", "größe"]

[[edits]]
invert = true
[[edits]]
focus-function = "größe"
[[edits]]
invert = true
drop-samples-with = "a"
"""


@pytest.mark.parametrize("text", [RECIPE, "\ufeff" + RECIPE.replace("\n", " \r\n").rstrip()])
def test_edits_run_as_written_with_repeats(cook, text):
    assert cook(text).out == "main;größe 1\n"


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("focus_function = 'a'", "did you mean 'focus-function'?"),
        ("rename-threads = 'a'", 'write rename-threads = ["OLD", "NEW"]'),
        ("invert = 'yes'", "write invert = true"),
        ("time-range = '1..2'", "not a duration"),
        ("symbolicate = ['no/such/folder']", "no/such/folder"),
        ("insert-label-frames = 'absent.toml'", "absent.toml"),
        ("recipe = 'again.toml'", "unknown key"),
        ("", "names no edit"),
    ],
)
def test_it_is_checked_whole_before_the_input_is_loaded(cook, last, words):
    outcome = cook(f"[[edits]]\ninvert = true\n[[edits]]\n{last}", source="absent")
    assert_one_error(outcome, "recipe.toml, [[edits]] number 2", words)


@pytest.mark.parametrize("text", ["", "invert = true", "[edits]\ninvert = true"])
def test_a_file_of_another_shape_gets_the_remedy(cook, text):
    assert_one_error(cook(text), "[[edits]]")
