"""The process in which engines run: `python -m ramp_backends.worker`.

Jobs arrive as pickles on standard input and replies leave on standard output. Whatever an engine prints goes to
standard error, which is a log file.
"""

import ctypes
import gc
import mmap
import os
import pickle
import queue
import sys
import threading
import traceback
from dataclasses import replace
from typing import Any, BinaryIO

from ramp_backends.adapter import Monitor, Outcome, Stop
from ramp_backends.errors import BackendError, EngineFailure


def read_log(descriptor: int) -> str:
    """The whole log, mapped rather than read, so that the position shared with its writer stays put."""
    if os.fstat(descriptor).st_size == 0:
        return ""
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as view:
        return view[:].decode(errors="replace")


def _with_root_bound(outcome: Outcome, monitor: Monitor) -> Outcome:
    if outcome.root_bound is not None:
        return outcome
    ended_at_root = outcome.nodes <= 1 and (monitor.root_bound is None or outcome.stop is Stop.GAP)
    return replace(outcome, root_bound=outcome.bound if ended_at_root else monitor.root_bound)


def _reply(job: Any, monitor: Monitor) -> tuple[str, Any]:
    solve, program, settings = job
    try:
        return "outcome", _with_root_bound(solve(program, settings, monitor), monitor)
    except BackendError as error:
        return "error", error
    except Exception as error:
        return "error", EngineFailure(f"the engine failed with {type(error).__name__}: {error}")
    finally:
        monitor.close()


class _Server:
    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies
        self._sending = threading.Lock()
        self._jobs: queue.SimpleQueue[tuple[Any, Monitor]] = queue.SimpleQueue()
        self._c_library = ctypes.CDLL(None if os.name == "posix" else "ucrtbase")

    def _flush_log(self) -> None:
        sys.stdout.flush()
        self._c_library.fflush(None)

    def _own_log(self) -> str:
        self._flush_log()
        return read_log(2)

    def _send(self, kind: str, content: Any) -> None:
        with self._sending:
            self._flush_log()
            pickle.dump((kind, content), self._replies, protocol=5)
            self._replies.flush()

    def listen(self) -> None:
        """Take jobs and stop requests. The end of the input means that the caller is gone."""
        monitor = Monitor(self._send, self._own_log)
        try:
            while True:
                if (job := pickle.load(sys.stdin.buffer)) is None:
                    monitor.stop()
                else:
                    monitor = Monitor(self._send, self._own_log)
                    self._jobs.put((job, monitor))
        except EOFError:
            pass
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)

    def serve(self) -> None:
        # Engines' objects are collected only between jobs. python-mip's finaliser can deadlock inside a later one.
        gc.disable()
        while True:
            self._send(*_reply(*self._jobs.get()))
            gc.collect(0)


if __name__ == "__main__":
    server = _Server(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    threading.Thread(target=server.listen, daemon=True).start()
    server.serve()
