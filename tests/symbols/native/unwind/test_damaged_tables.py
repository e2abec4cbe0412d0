"""Damage to a table or a stack cuts stacks, and never fails the reading."""

import random

import pytest

from profedit.model.raw_stacks import CUT_ROOT
from support.damage import damaged
from support.unwind_tables import SPECIMEN, unwind
from support.unwinding import chains_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_specimen_is_unwound_to_its_end(tmp_path):
    chain = chains_of(unwind(SPECIMEN, tmp_path)[0])[7, 1]
    assert [address for _, address in chain] == [0x201, 0x214, 0x224, 0x234, 0x244]


def test_a_damaged_table_is_named(tmp_path):
    profile, notes = unwind(SPECIMEN.replace(b"\x0c\x06\x10", b"\x3f\x06\x10"), tmp_path)
    assert chains_of(profile)[7, 1] == [("/absent/app", 0x201), ("/absent/app", 0x214), CUT_ROOT]
    assert any("end in app, whose unwind table is damaged" in n.message for n in notes.items)


def test_every_sample_outlives_any_damage(tmp_path):
    chance = random.Random(0)
    for _ in range(200):
        profile, _ = unwind(damaged(damaged(SPECIMEN, chance) or SPECIMEN, chance), tmp_path)
        assert len(profile.threads[0].samples) == 79
