"""Small files of gperftools, pprof's text formats, jemalloc and heaptrack."""

import struct

MAP = b"00400000-00402000 r-xp 00001000 08:01 7   /bin/my app\n7000-8000 rw-p 0 0:0 0 [heap]\n"


def cpu_profile(records, word="<Q", version=0, tail=MAP):
    words = [0, 3, version, 10_000, 0]
    for count, chain in [*records, (0, [0])]:
        words += [count, len(chain), *chain]
    return struct.pack(f"{word[0]}{len(words)}{word[1]}", *words) + tail


def native_specimens():
    return {
        "gperftools": cpu_profile([(3, [0x400010, 0x400021]), (1, [0x400030])]),
        "gperftools:java": cpu_profile([(2, [1, 2])], ">I", 1, b" 0x1 a.B.f (B.java:7)\n 0x2 GC\n"),
        "pprof-text:heap": b"heap profile: 1: 64 [ 3: 192] @ heapz_v2/128\n"
        b" 1: 64 [ 3: 192] @ 0x400011 0x400021\n\nMAPPED_LIBRARIES:\n" + MAP,
        "pprof-text:go": b'goroutine profile: total 2\n2 @ 0x11 0x21\n# labels: {"a":"b"}\n'
        b"#\t0x10\tmain.f+0x10\t/src/m.go:5\n",
        "pprof-text:contention": b"--- contentionz 1 ---\ncycles/second = 2000000000\n"
        b"sampling period = 10\n 400 2 @ 0x400011\n--- Memory map: ---\n 400000-402000: app\n",
        "pprof-text:java": b"--- heapz 1 ---\nformat = java\nresolution = bytes\n"
        b" 99999999 1 @ 0x3 0x4\n\n 0x3 a.B.f (B.java:7)\n 0x4 a.B.main (B.java:-1)\n",
        "pprof-text:threads": b"--- threadz 1 ---\n--- Thread 7f (name: main/7) stack: ---\n"
        b" PC: 0x10: wait\n 0x21: main\n creator: 0x31\n 0x41\n"
        b"--- Thread 8f (name: io/8) stack: ---\n [same as previous thread]\n",
        "jemalloc": b"heap_v2/1\n t*: 3: 96 [0: 0]\n t1: 2: 64 [0: 0] worker\n@ 0x400011\n"
        b" t*: 3: 96 [0: 0]\n t1: 2: 64 [0: 0]\n\nMAPPED_LIBRARIES:\n" + MAP,
        "heaptrack": b"v 10400 3\nX ./app 1\ns 4 /app\ns 4 main\ns 3 a.c\ns 4 grow\n"
        b"i 1000 1 4 3 2 2 3 9\ni 2000 1 2\nt 1 0\nt 2 0\na 10 1\n+ 0\n+ 0\nc a\na 100 2\n"
        b"+ 1\n- 1\n- 0\n+ 0\n- 0\nc 14\n# strings: 4\n# ips: 2\n",
    }
