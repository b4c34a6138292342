"""Greenlets that start at different depths and take turns, so each overwrites the others' stacks.

Each asks for the process group of 5000000 + its number. As a module, it is a WSGI application.
"""

import os
import sys

import greenlet


def ask(number):
    try:
        os.getpgid(5000000 + number)
    except OSError:
        pass


def work(number):
    greenlet.getcurrent().parent.switch()
    sorted([number], key=lambda each: ask(each))


def spawn(number, depth):
    if depth:
        return list(map(lambda _: spawn(number, depth - 1), [0]))[0]
    worker = greenlet.greenlet(work)
    worker.switch(number)
    return worker


def application(environment, start_response):
    sys.modules["gevent"].sleep(0.001)
    ask(0)
    start_response("200 OK", [])
    return [b"done"]


if __name__ == "__main__":
    print("ready", flush=True)
    input()
    for each in [spawn(number, number % 4) for number in range(8)]:
        each.switch()
    ask(8)
