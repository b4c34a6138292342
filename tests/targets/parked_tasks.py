"""asyncio tasks that are on no thread.

parked_tasks.py scenes    one of each kind of wait; it first prints asyncio's own account of them
parked_tasks.py many N    N tasks, of which a tenth wait for a lock
parked_tasks.py restless  tasks that keep running
"""

import asyncio
import gc
import json
import sys
import types

cache_lock = asyncio.Lock()
started = []


def spawn(coroutine, name=None):
    started.append(asyncio.create_task(coroutine, name=name))
    return started[-1]


async def slow_call():
    await asyncio.get_running_loop().create_future()


async def refresh_cache():
    async with cache_lock:
        await slow_call()


async def read_cache():
    async with cache_lock:
        pass


async def worker(jobs):
    while True:
        await jobs.get()


async def rows():
    yield await slow_call()


async def iterate():
    async for _ in rows():
        pass


@types.coroutine
def old_style():
    yield from slow_call().__await__()


async def delegate():
    await old_style()


async def gather():
    await asyncio.gather(spawn(slow_call(), "gathered 1"), spawn(slow_call(), "gathered 2"))


async def group():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(slow_call(), name="grouped")


async def join(task):
    await task


async def wait(task):
    await asyncio.wait([task])


def account_of(task):
    """get_stack() has only a suspended task's outermost frame, so the rest is followed by hand."""
    frames, awaited = [], task.get_coro()
    while awaited is not None:
        prefix = {"coroutine": "cr", "generator": "gi", "async_generator": "ag"}.get(
            type(awaited).__name__)
        if prefix:
            frames.insert(0, getattr(awaited, f"{prefix}_frame"))
            awaited = getattr(awaited, "gi_yieldfrom" if prefix == "gi" else f"{prefix}_await")
        elif type(awaited).__name__ in ("coroutine_wrapper", "async_generator_asend"):
            awaited = gc.get_referents(awaited)[0]
        else:
            break
    assert task.get_stack() == frames[-1:]
    return [[each.f_code.co_qualname, each.f_code.co_filename, each.f_lineno] for each in frames]


def tell():
    """From 3.14, all_tasks() leaves out a task that is implemented in Python."""
    print(json.dumps({id(task): [task.get_name(), account_of(task)]
                      for task in {*asyncio.all_tasks(), *started} if not task.done()}))
    print("ready", flush=True)


def play_scenes():
    spawn(refresh_cache(), "refresher")
    jobs = asyncio.Queue()
    for _ in range(20):
        spawn(read_cache())
        spawn(worker(jobs))
    for scene in (iterate, delegate, gather, group):
        spawn(scene(), scene.__name__)
    shared = spawn(slow_call(), "shared \N{SNOWMAN}")
    spawn(join(shared), "join")
    spawn(wait(shared), "wait")
    spawn(asyncio.sleep(0), "ended")
    started.append(asyncio.tasks._PyTask(slow_call(), name="in Python"))


async def left(depth):
    await (left(depth - 1) if depth else asyncio.sleep(0))


async def right(depth):
    await (right(depth - 1) if depth else asyncio.sleep(0.0001))


async def fidget():
    for turn in range(10**9):
        await left(turn % 7)
        await asyncio.create_task(right(turn % 5))


async def main(mode, count=0):
    if mode == "scenes":
        play_scenes()
    elif mode == "many":
        spawn(refresh_cache())
        jobs = asyncio.Queue()
        for number in range(int(count)):
            spawn(worker(jobs) if number % 10 else read_cache())
    else:
        for _ in range(20):
            spawn(fidget())
    for _ in range(5):
        await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(
        tell if mode == "scenes" else lambda: print("ready", flush=True))
    await asyncio.sleep(3600)


asyncio.run(main(*sys.argv[1:]))
