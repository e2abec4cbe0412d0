"""Go's own pprof."""

import os
from functools import cache

from support import run

# Taken before the tests move the cache folder, or Go would build pprof anew for each run.
GO_ENVIRONMENT = os.environ | {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}


@cache
def pprof_program():
    return run("go", "tool", "-n", "pprof", env=GO_ENVIRONMENT).strip()


def pprof(*arguments, symbolize="none"):
    return run(pprof_program(), f"-symbolize={symbolize}", *arguments)
