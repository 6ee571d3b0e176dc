"""`first_frame.py TEXT COMMAND…` exits 0 if the command draws TEXT in a real terminal and then quits on q."""

import os
import pty
import select
import signal
import sys
import termios
import time

if __name__ == "__main__":
    wanted, *command = sys.argv[1:]
    child, terminal = pty.fork()
    if child == 0:
        termios.tcsetwinsize(0, (40, 140))
        os.execve(command[0], command, os.environ | {"TERM": "xterm-256color"})
    screen, asked, deadline = b"", False, time.monotonic() + 60
    try:
        while select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
            screen += (drawn := os.read(terminal, 65536))
            if not drawn:
                break
            if wanted.encode() in screen and not asked:
                asked = os.write(terminal, b"q") > 0
        else:
            os.kill(child, signal.SIGKILL)
    except OSError:  # how Linux says that the other end has closed
        pass
    if os.waitpid(child, 0)[1] or not asked:
        sys.exit(f"no clean first frame with {wanted!r}:\n{screen[-2000:]!r}")
