"""Fuzz each reader in turn, and exit with 1 if any has a fault. See docs/limits.md."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))


def passes(name, folder, seconds):
    """Each reader gets a process, since libFuzzer ends the one that it runs in."""
    faults, log = folder / "faults", folder / "log"
    faults.mkdir(parents=True, exist_ok=True)
    for earlier in faults.iterdir():  # as seeds they are tried again, and count only if they fail
        (folder / "corpus").mkdir(exist_ok=True)
        earlier.replace(folder / "corpus" / earlier.name)
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), name, folder]
    flags = [f"-max_total_time={seconds}", "-print_final_stats=1"]
    with log.open("wb") as stream:
        status = subprocess.run([*command, *flags], stdout=stream, stderr=stream).returncode
    counted = re.search(rb"number_of_executed_units: *(\d+)", log.read_bytes())
    tried, found = int(counted[1]) if counted else 0, len(list(faults.iterdir()))
    is_clean = bool(tried) and not found and not status
    ending = f", ended with status {status}" * bool(status) + f"; see {log}" * (not is_clean)
    print(f"{name}: {tried:,} inputs, {found} faults{ending}", flush=True)
    return is_clean


def main():
    from stress.parsers import cases

    known = list(dict.fromkeys(key.partition(":")[0] for key in cases()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, help="for each reader")
    parser.add_argument("folder", type=Path, help="gets a folder of findings for each reader")
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(known)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no reader is called {min(unknown)}")
    if arguments.seconds < 1:
        parser.error("give at least 1 second")
    names = arguments.names or known
    results = [passes(name, arguments.folder / name, arguments.seconds) for name in names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
