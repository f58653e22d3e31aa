"""Run a command, and print its exit status, seconds, peak kilobytes and CPU seconds.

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
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(status, seconds, used.ru_maxrss, used.ru_utime + used.ru_stime)
