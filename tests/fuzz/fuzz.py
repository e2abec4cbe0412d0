"""Fuzz one parser with atheris: `fuzz.py NAME FOLDER [libFuzzer flags]`. See docs/limits.md.

The search goes on past a fault, and keeps one input for each place that raises.
"""

import os
import random
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))


def main(name, folder, *flags):
    from stress.parsers import cases, convert, read_profile
    from stress.specimens import written

    from profedit import formats
    from support.damage import damaged
    from support.wording import PythonWording, plain_errors_allowed

    chosen = [case for key, case in cases().items() if key.partition(":")[0] == name]
    parse = chosen[0][0]
    corpus, faults = Path(folder, "corpus"), Path(folder, "faults")
    for made in (corpus, faults):
        made.mkdir(parents=True, exist_ok=True)
    for number, (_, seed) in enumerate(chosen):
        (corpus / f"seed-{number}").write_bytes(seed)
    scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=folder))
    os.environ["XDG_CACHE_HOME"] = str(scratch.absolute())
    warnings.simplefilter("error", RuntimeWarning)

    def attempt(data):
        try:
            with plain_errors_allowed(data):
                parse(data, scratch)
        except Exception as error:
            origin = error.__cause__ if isinstance(error, PythonWording) else error
            place = traceback.extract_tb(origin.__traceback__)[-1]
            kept = faults / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not kept.exists():
                kept.write_bytes(data)
                traceback.print_exc()

    def mutate(data, size, seed):
        chance = random.Random(seed)
        if data and chance.random() < (0.7 if data.startswith((b"{", b"[")) else 0.1):
            return damaged(data, chance)[:size]
        return atheris.Mutate(data, size)

    # Modules are instrumented as they load, which must not use up the time for searching.
    for _, seed in chosen:
        parse(seed, scratch)
    if parse is convert:
        profile = read_profile(chosen[0][1], scratch)
        for format in formats.WRITABLE:
            with plain_errors_allowed():
                written(profile, format)

    limits = ["-timeout=10", "-max_len=20000", f"-artifact_prefix={faults}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *flags], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(include=["profedit"]):
        main(*sys.argv[1:])
