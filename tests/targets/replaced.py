"""Usage: replaced.py COUNT SECONDS. Makes one function after another, each in the memory of the
last, and has each work for that long beneath 20 frames. Function N is named fN, and its thread's
name is N while it runs, which tells the samples of one from those of the next."""

import gc
import sys
import time


def set_name(text):
    with open("/proc/thread-self/comm", "w") as file:
        file.write(text)


def work(depth, number):
    if depth:
        return work(depth - 1, number)
    set_name(f"{number:05}")
    end = time.thread_time() + float(sys.argv[2])
    while time.thread_time() < end:
        pass
    set_name("between")


def run(number):
    scope = {"work": work}
    exec(f"def f{number:05}(number): work(20, number)", scope)
    scope.pop(f"f{number:05}")(number)


print("ready", flush=True)
sys.stdin.readline()
for number in range(int(sys.argv[1])):
    run(number)
    gc.collect(0)
