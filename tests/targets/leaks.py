"""A service that keeps small objects and large ones. It takes the commands of leaks.c."""

import os
import select
import sys

kept, cache = [], {}


class Session:
    def __init__(self, number):
        self.number, self.peer = number, None


def use_buffers(number):
    return sum(len(str(number + i) * 10) for i in range(20))


def refresh_cache(number):
    cache[number % 300] = b"c" * (300 + number % 2)


def leak_small(number):
    # With its header, this takes a block of 240 bytes.
    kept.append(b"x" * (200 + number % 2))  # the small leak


def leak_object(number):
    kept.append(Session(number))


def leak_large(number):
    kept.append(b"x" * (20000 + number % 2))


def serve(leak, first, count):
    for number in range(first, first + count):
        use_buffers(number)
        refresh_cache(number)
        leak(number)
    return first + count


def main():
    leaks = [globals()[f"leak_{kind}"] for kind in sys.argv[1].split(",")]
    is_busy = sys.argv[2] == "0"

    def leak(number):
        for each in leaks:
            each(number)

    served = serve(lambda number: None, 0, 300)
    print("ready", flush=True)
    while True:
        while is_busy and not select.select([0], [], [], 0)[0]:
            served = serve(leak, served, 64)
        if not (line := os.read(0, 32)):
            return
        served = serve(leak, served, int(line))
        print(served, 240 * (served - 300), int(1e6 * sum(os.times()[:2])), flush=True)


main()
