"""One wrong value in any JSON that we read gives a usable profile, or an error in plain words."""

import json
import random

import pytest
from stress.parsers import cases

from support.damage import is_json, single_changes
from support.wording import plain_errors_allowed

# Each readable format must have a specimen, so one that is JSON is tested here unasked.
CASES = {name: case for name, case in cases().items() if is_json(case[1])}
CHANGES_EACH = 100
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_formats_of_json_are_found_by_their_specimens():
    known = {"processed", "gecko", "speedscope", "dhat", "chrome", "cpuprofile", "source-map"}
    assert known <= {name.partition(":")[0] for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_single_values_changed(name, tmp_path):
    parse, whole = CASES[name]
    changes = single_changes(json.loads(whole))
    for change in random.Random(name).sample(changes, min(CHANGES_EACH, len(changes))):
        try:
            with plain_errors_allowed(data := change.applied(whole)):
                parse(data, tmp_path)
        except Exception as error:
            error.add_note(f"after {change}")
            raise
