"""A byte that is not UTF-8 is replaced, in every JSON format."""

import json

import pytest

import profedit
from support import corpus, folded, from_text
from support.text import load_text, saved_text

DHAT = {
    "dhatFileVersion": 2, "mode": "copy", "bklt": False, "bkacc": False, "cmd": "app", "pid": 1,
    "ftbl": ["[root]", "cafe"], "pps": [{"tb": 1, "tbk": 1, "fs": [1]}],
}  # fmt: skip
SPANS = '[{"name": "cafe", "ph": "X", "ts": 1700000000000000.5, "dur": 1000, "cafe": 1}'
WRITTEN = ["processed", "gecko", "speedscope", "chrome", "cpuprofile"]


@pytest.mark.parametrize("text", [*WRITTEN, json.dumps(DHAT), SPANS, SPANS + "]"])
def test_in_a_name(text):
    text = saved_text(from_text("cafe 1"), text)[0] if text in WRITTEN else text
    profile, _ = load_text(text.encode().replace(b"cafe", b"caf\xe9"))
    assert folded(profile) == {"caf\ufffd": 1}


def test_in_a_gecko_profile_of_the_corpus():
    assert folded(profedit.load(corpus("faults/gecko-stray-byte.json")))
