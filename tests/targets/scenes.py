"""Threads at known places. Each prints its own traceback; then comes "ready"."""

import json
import sys
import threading
import time
import traceback

import bridge

told = threading.Semaphore(0)


def tell(scene):
    """Prints the caller's stack, which then goes on from the same line."""
    stack = [[getattr(frame.f_code, "co_qualname", frame.f_code.co_name),
              frame.f_code.co_filename, line]
             for frame, line in traceback.walk_stack(sys._getframe(1))]
    sys.stdout.write(json.dumps([scene, threading.get_native_id(), stack]) + "\n")
    told.release()
    return 1000


class Parser:
    def __init__(self):
        self.feed()

    def feed(self):
        def größe():
            time.sleep(tell("methods"))

        return (lambda: größe())()


def methods():
    Parser()


def 数える():
    yield 1
    yield time.sleep(tell("generators"))


async def gather():
    return sum(each for each in 数える())


async def serve():
    await gather()


def generators():
    serve().send(None)


def called_back():
    time.sleep(tell("extension"))


def extension():
    bridge.call(lambda: bridge.call(called_back))


def deep(left=1000):
    return deep(left - 1) if left else time.sleep(tell("deep"))


def spin(count):
    while count:
        sorted(str(each) for each in range(count))


class Worker:
    def work(self):
        bridge.call(lambda: spin(tell("busy")))


def busy():
    Worker().work()


sys.setrecursionlimit(2000)
for name in sys.argv[1:]:
    threading.Thread(target=globals()[name], daemon=True).start()
    told.acquire()
print("ready", flush=True)
sys.stdin.readline()
