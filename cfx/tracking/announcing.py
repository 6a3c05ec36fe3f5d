"""A script: prints some lines once its parent answers on a port of this machine."""

import http.client
import os
import sys
import time
from contextlib import suppress

PAUSE_SECONDS = 0.2


def announce(port: int, lines: list[str]) -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        try:
            connection.request("GET", "/health")
            connection.getresponse()
        except (OSError, http.client.HTTPException):
            time.sleep(PAUSE_SECONDS)
        else:
            print(*lines, sep="\n", flush=True)
            return


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        announce(int(sys.argv[1]), sys.argv[2:])
