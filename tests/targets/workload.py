"""A workload of test_combinations.py. tests/harness/workload.py describes the orders."""

import _thread
import os
import sys
import threading


def spin(rounds):
    total = 0
    for number in range(rounds):
        total ^= number
    return total


def inner(verb, argument):
    if verb == "spin":
        spin(int(argument))
    else:
        os.mkdir(argument)


def outer(verb, argument):
    inner(verb, argument)


def mark_in_threads(count):
    """threading.Thread.start() would wait for each thread, which is slow on a busy machine."""
    done = threading.Semaphore(0)
    for _ in range(count):
        _thread.start_new_thread(lambda: (outer("call", "@mark 3"), done.release()), ())
    for _ in range(count):
        done.acquire()


print("ready", flush=True)
for line in sys.stdin:
    verb, _, argument = line.strip().partition(" ")
    if verb == "fork":
        if os.fork():
            os.wait()
            os._exit(0)
    elif verb == "threads":
        mark_in_threads(int(argument))
    else:
        outer(verb, argument)
    print("done", flush=True)
