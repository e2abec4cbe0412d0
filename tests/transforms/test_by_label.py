import pytest

import profedit
from profedit import edits
from profedit.model.validation import validate
from support import folded
from support.labelling import SETS, labelled


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["user=Zoë"], {"text", "reordered", "longer"}),
        (["n=-4"], {"longer", "digits"}),
        (["tag=b", "size=32"], {"repeated", "units"}),
        (["id=re:^9007199254740993$"], {"huge"}),
        (["re:^blank=$"], {"text", "reordered", "longer"}),
    ],
)
def test_keeping_and_dropping_divide_the_samples(labels, names):
    assert set(folded(profedit.edit(labelled(), edits.keep_labelled(*labels)))) == names
    assert set(folded(profedit.edit(labelled(), edits.drop_labelled(*labels)))) == set(SETS) - names


@pytest.mark.parametrize(("label", "hint"), [("usr=Zoë", "'user'"), ("user=Zoe", "'Zoë'")])
def test_a_label_that_no_sample_has_is_a_warning(label, hint):
    profedit.edit(labelled(), edits.drop_labelled(label), notes=(notes := profedit.Notes()))
    assert f"did you mean {hint}" in notes.warnings[0].message


def test_roots_in_the_order_of_their_keys():
    profile = labelled(["longer", "digits", "repeated"])
    assert folded(validate(profedit.edit(profile, edits.label_roots("user", "n", "tag")))) == {
        "none": 2,
        "user=Zoë;n=-4;longer": 4,
        "n=-4;digits": 4,
        "tag=a,b;repeated": 4,
    }


def test_sanitizing_hides_a_value_that_became_a_root():
    profile = profedit.edit(labelled(["text"]), edits.label_roots("user"), edits.sanitize())
    assert not [path for path in folded(profile) if "Zo" in path]
