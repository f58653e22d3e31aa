"""Run a command, and print its exit status, seconds and peak kilobytes.

This is a small process of its own, because Linux counts a parent's peak memory as its child's.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    print(status, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
