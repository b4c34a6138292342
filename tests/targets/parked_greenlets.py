"""Greenlets of gevent that are switched out. It first prints their own account of their frames."""

import json
import sys

import gevent
import gevent.lock

cache_lock = gevent.lock.Semaphore()


def refresh_cache():
    with cache_lock:
        sorted([3600], key=lambda seconds: gevent.sleep(seconds))


def read_cache():
    with cache_lock:
        pass


def account_of(frame):
    own = [[frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno]]
    return own + (account_of(frame.f_back) if frame.f_back else [])


greenlets = [gevent.spawn(refresh_cache), *(gevent.spawn(read_cache) for _ in range(5))]
ended, unstarted = gevent.spawn(int), gevent.Greenlet(int)
gevent.sleep(0.001)
print(json.dumps({id(each): account_of(each.gr_frame) for each in [*greenlets, gevent.get_hub()]}))
print("ready", flush=True)
sys.stdin.readline()
