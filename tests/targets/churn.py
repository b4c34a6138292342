"""Makes functions and drops them at once, so that their memory is used again. Function N stands at
line N % 97 + 1 of made_N, and asks for the group of process 5000000 + N, which cannot exist."""

import gc
import os
import sys
import threading


def in_place(function):
    function()


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def in_generator(function):
    list(function() for _ in [0])


def in_fork(function):
    if not os.fork():
        function()
        os._exit(0)
    os.wait()


def ask(number):
    try:
        os.getpgid(5000000 + number)
    except ProcessLookupError:
        pass


print("ready", flush=True)
sys.stdin.readline()
ways = [in_place, in_thread, in_generator] * 3 + [in_fork]
for number in range(int(sys.argv[1])):
    scope = {"ask": ask}
    text = "\n" * (number % 97) + f"def f{number:05}(): ask({number})"
    exec(compile(text, f"made_{number:05}", "exec"), scope)
    ways[number % len(ways)](scope.pop(f"f{number:05}"))
    if number % 50 == 0:
        gc.collect()
