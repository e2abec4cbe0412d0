"""What a fresh recording of any real profiler must be good for."""

import json


def assert_usable(cli, path, function, private=()):
    """It passes through `top`, `diff`, `--sanitize` and the report, and `function` shows in it.

    Each of the `private` texts must be in the profile before sanitizing, and not after.
    """

    def output(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome.out

    plain, clean, report = (path.with_name(n) for n in ("plain.json", "clean.json", "report.html"))
    output("-i", path, "-o", plain)
    output("-i", path, "--sanitize", "-o", clean)
    output("-i", path, "-o", report)
    output("diff", path, path)
    assert report.read_text(encoding="utf-8").lower().startswith("<!doctype html>")
    for profile in (path, clean):
        assert function in json.dumps(json.loads(output("top", profile, "--json")))
    for text in private:
        assert text in plain.read_text(encoding="utf-8")
        assert text not in clean.read_text(encoding="utf-8")
