"""Damaged input gives a profile that can be saved, or our own error."""

import json
import random
import signal

import pytest
from stress.parsers import cases, convert, read_profile
from stress.specimens import specimens

from profedit import formats
from profedit.errors import InputError
from support.damage import damaged
from support.wording import plain_errors_allowed

CASES = cases()
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def no_hang():
    previous = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("it hangs"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 60)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)


def test_every_readable_format_has_a_specimen_with_samples(tmp_path):
    profiles = {name: read_profile(data, tmp_path) for name, data in specimens().items()}
    assert {profile.origin.format for profile in profiles.values()} == set(formats.READABLE)
    for name, profile in profiles.items():
        assert profile.origin.format == name.partition(":")[0]
        assert any(len(thread.samples) for thread in profile.threads), name


@pytest.mark.parametrize("name", CASES)
def test_cut_and_corrupted(name, tmp_path):
    (parse, whole), chance = CASES[name], random.Random(name)
    parse(whole, tmp_path)
    cuts = [whole[: len(whole) * part // 12] for part in range(12)]
    for data in cuts + [damaged(whole, chance) for _ in range(50)]:
        with plain_errors_allowed(data):
            parse(data, tmp_path)


def changed(name, path, value):
    owner = document = json.loads(specimens()[name])
    *outer, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in outer:
        owner = owner[key]
    owner[last] = value
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        ("processed", "shared.stackTable.length", 2**31, "no column has its 2,147,483,648 rows"),
        ("processed", "counters.0.display", "x", "display: expected an object, found text"),
        ("processed", "meta.extensions", 7, "meta.extensions: expected an object"),
        ("processed", "meta.extensions.id", 0.5, "meta.extensions.id: expected a list"),
        ("gecko:nested", "meta.interval", 1e308, "interval: .* is out of range"),
        ("gecko:nested", "threads.0.markers.data.0.1", 1e308, "markers.* the time is out of"),
        ("gecko:nested", "counters.0.samples.data.0.0", 1e308, "counters.* the time is out of"),
        ("processed", "threads.0.samples.weight", [1e308] * 2, "the weight is out of range"),
    ],
)
def test_a_value_that_no_writer_could_use_is_named(name, path, value, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_profile(changed(name, path, value), tmp_path)


def test_a_thread_id_beyond_64_bits_is_kept_as_text(tmp_path):
    convert(data := changed("gecko:nested", "threads.0.tid", 2**64), tmp_path)
    assert float(read_profile(data, tmp_path).threads[0].tid) == 2.0**64


def test_a_payload_beyond_64_bits_in_version_2_is_kept_as_a_float(tmp_path):
    convert(data := changed("gecko:version-2", "threads.0.markers.0.data.size", 2**64), tmp_path)
    assert read_profile(data, tmp_path).threads[0].markers.payload[0]["size"] == 2.0**64
