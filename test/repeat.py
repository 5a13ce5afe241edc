"""A job that goes on in the background of a test."""

import threading
from contextlib import contextmanager


@contextmanager
def repeating(job, period_s):
    stop = threading.Event()

    def loop():
        while not stop.wait(period_s):
            job()

    (thread := threading.Thread(target=loop)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
