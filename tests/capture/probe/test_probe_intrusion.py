"""Programs that are easy to disturb behave the same with the probe inside, and are seen truly."""

import os
import signal
import subprocess
import sys

import pytest

import profedit
from profedit.capture.probe import building
from support import folded, run
from support.command import COMMAND
from support.probing import INSTRUMENT, PROGRAMS, paths_to, totals

COROUTINE = """#include <string.h>
#include <ucontext.h>
struct { char below[16384], stack[%d]; } memory;
ucontext_t outside, inside;
__attribute__((no_instrument_function)) void run_coroutine(void (*body)(void)) {
    getcontext(&inside);
    inside.uc_stack = (stack_t){memory.stack, 0, sizeof memory.stack}, inside.uc_link = &outside;
    makecontext(&inside, body, 0), swapcontext(&outside, &inside);
    for (int i = 0; i < sizeof memory.below; i++) if (memory.below[i]) exit(3);
}
"""


def test_a_small_coroutine_stack_is_not_overrun(lab):
    source = COROUTINE % 1024 + "BURNER(burn, 120) int main(void) { run_coroutine(burn); }"
    run(binary := lab.compile(source, "-Wl,-z,now"))
    assert totals(lab.record(binary))["burn"] >= 20


def test_a_nearly_full_thread_stack_is_not_overrun(lab):
    source = """BURNER(burn, 120)
    void *fill(void *_) {
        pthread_attr_t own; char *low; size_t size;
        pthread_getattr_np(pthread_self(), &own), pthread_attr_getstack(&own, (void *)&low, &size);
        volatile char taken[(char *)&own - low - 1024];
        taken[0] = 0, burn(), taken[1] = 0;
        return 0;
    }
    int main(void) {
        pthread_attr_t tiny; pthread_t thread;
        pthread_attr_init(&tiny), pthread_attr_setstacksize(&tiny, 16384);
        pthread_create(&thread, &tiny, fill, 0), pthread_join(thread, 0);
    }"""
    run(binary := lab.compile(source, "-Wl,-z,now"))
    assert totals(lab.record(binary))["burn"] >= 20


@pytest.mark.parametrize("size", [4096, 65536])
def test_a_programs_own_signal_stack(lab, size):
    source = """BURNER(burn, 120)
    struct { char below[16384], stack[SIZE]; } memory;
    void handler(int number) { burn(); getpid(); }
    int main(void) {
        stack_t seen;
        if (sigaltstack(&(stack_t){memory.stack, 0, SIZE}, &seen)) return 1;
        if (seen.ss_flags != SS_DISABLE) return 2;
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
        raise(SIGUSR1);
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &seen);
        for (int i = 0; i < sizeof memory.below; i++) if (memory.below[i]) return 3;
        return seen.ss_sp != memory.stack || seen.ss_size != SIZE;
    }"""
    (path,) = paths_to(lab.record(lab.compile(source, f"-DSIZE={size}", "-Wl,-z,now")), "burn")
    assert ";main;" in path
    assert path.endswith(";handler")


def test_a_handler_that_blocks_every_signal_keeps_its_time(lab):
    source = """BURNER(handler, 120)
    int main(void) {
        struct sigaction action = {.sa_handler = (sighandler_t)handler};
        sigfillset(&action.sa_mask), sigaction(SIGUSR1, &action, 0), raise(SIGUSR1);
    }"""
    assert totals(lab.record(lab.compile(source)))["handler"] >= 20


def test_a_signal_that_comes_with_ours_does_not_take_the_time(lab):
    source = """BURNER(burn, 150)
    void handler(int number) {}
    int main(void) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
        timer_t timer;
        event._sigev_un._tid = gettid(), signal(SIGUSR1, handler);
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
        timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, 0);
        burn();
    }"""
    weights = totals(lab.record(lab.compile(source)))
    assert weights["burn"] > 75
    assert weights["handler"] < 20


def test_a_vfork_child_leaves_its_parents_sigprof_handler(lab):
    script = """if True:
        import os, signal, subprocess
        signal.signal(signal.SIGPROF, lambda *_: print("handled"))
        subprocess.run("true")
        os.kill(os.getpid(), signal.SIGPROF)"""
    lab.record(sys.executable, "-c", script, flags=["--no-symbols"])
    assert lab.outcome.out == "handled\n"


def test_calls_in_a_coroutine_are_counted_exactly(lab):
    leaves = range(200)
    source = COROUTINE % 65536 + "".join(f"KEEP void f{n}(void) {{}}" for n in leaves)
    source += "void body(void) { for (int i = 0; i < 10000; i++) {"
    source += "".join(f"f{n}();" for n in leaves) + "} } int main(void) { run_coroutine(body); }"
    binary = lab.compile(source, INSTRUMENT)
    assert sorted(lab.calls(binary).values()) == [1, 1, *[10000] * 200]
    stacks = folded(lab.record(binary, flags=["--calls"]))
    leaf_names = {path.rpartition(";")[2] for path in stacks if ";body" in path}
    assert not {name for name in leaf_names if "find_object" in name or "clock_gettime" in name}


def test_time_in_gprof_hooks_belongs_to_the_function(lab):
    source = """__attribute__((noipa)) void step(void) {}
    int main(void) { for (int i = 0; i < 10000000; i++) step(); }"""
    weights = totals(lab.record(lab.compile(source, "-pg"), flags=["--calls"]))
    assert weights["step"] > 3 * weights["[not sampled]"]


def test_a_library_named_from_a_folder_that_the_program_has_left(lab):
    lab.compile(PROGRAMS / "plugin.c", "-shared", "-fPIC", name="plugin.so")
    source = """int main(void) {
        void (*spin)(int) = dlsym(dlopen("./plugin.so", RTLD_NOW), "spin_in_plugin");
        chdir("/");
        while (clock() < 80000) spin(1000000);
    }"""
    assert totals(lab.record(lab.compile(source)))["spin_in_plugin"] >= 20


@pytest.mark.parametrize("flag", ["-Wl,-z,max-page-size=0x200000", "-Wl,-Ttext-segment=0x800000"])
def test_unusual_layouts_and_a_start_by_the_loader(lab, flag):
    binary = lab.compile("BURNER(burn, 120) int main(void) { burn(); }", "-no-pie", flag)
    for command in ([binary], ["/lib64/ld-linux-x86-64.so.2", binary]):
        assert totals(lab.record(*command))["burn"] >= 20


def test_a_program_built_with_the_address_sanitizer(lab):
    binary = lab.compile("BURNER(burn, 120) int main(void) { burn(); }", "-fsanitize=address")
    assert totals(lab.record(binary))["burn"] >= 20


def test_short_processes_keep_their_time(lab):
    source = """int main(void) {
        for (int i = 0; i < 100; i++) {
            if (!fork()) { while (clock() < 1500) {} _exit(0); }
            wait(0);
        }
    }"""
    assert sum(folded(lab.record(lab.compile(source))).values()) >= 150


def test_a_closed_stream_does_not_become_the_log(lab, probe_cache):
    binary = lab.compile('int main(void) { return write(1, "overwritten", 11) > 0; }')
    alone = f"LD_PRELOAD={probe_cache / building.LIBRARY} PROFEDIT_PROBE_LOG=log"
    run("bash", "-c", f"ulimit -n 64; {alone} {binary} >&-")
    assert profedit.load("log").name == "program"


def test_a_process_that_outlives_the_program_is_reported_and_left_in_peace(lab):
    os.mkfifo("go")
    script = "(read line < go; /bin/echo later) &"
    command = [*COMMAND, "capture", "probe", "-q", "-o", "out.json", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.wait(60) == 0
        (lab.folder / "go").write_text("\n")
        out, err = child.communicate()
    assert out == b"later\n"
    assert b"still running" in err
    assert b"cannot write" not in err


@pytest.mark.parametrize(("key", "number"), [(b"\x03", signal.SIGINT), (b"\x1c", signal.SIGQUIT)])
def test_a_terminals_keys_reach_the_program_once(lab, key, number):
    source = """BURNER(burn, 100)
    volatile int count;
    void note(int number) { count += number; }
    int main(void) {
        signal(SIGINT, note), signal(SIGQUIT, note), puts("ready");
        while (!count) usleep(1000);
        burn();
        return count;
    }"""
    flags = ["-qq", "-o", "out.json", "--", lab.compile(source)]
    ours, theirs = os.openpty()
    command = ["setsid", "--ctty", "env", "--default-signal", *COMMAND, "capture", "probe", *flags]
    with (
        subprocess.Popen(command, stdin=theirs, stdout=theirs) as child,
        open(ours, "rb") as screen,
    ):
        os.close(theirs)
        assert screen.readline() == b"ready\r\n"
        os.write(ours, key)
        assert child.wait(60) == number
    assert totals(profedit.load("out.json"))["burn"] >= 20
