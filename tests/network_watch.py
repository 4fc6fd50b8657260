"""Code to run first in a fresh process, which prints NETWORK at any attempt to reach one."""

# Making a socket is let pass, as urllib3 does on import to learn whether there is IPv6.
# The hook is inherited by forks, in which telemetry is sent, and stops the attempt itself.
WATCHED = """
import sys
def watch(event, arguments):
    if event.startswith(("socket.connect", "socket.send", "socket.getaddr", "socket.gethostby")):
        print("NETWORK", event, flush=True)
        raise OSError("no network in this test")
sys.addaudithook(watch)
"""
