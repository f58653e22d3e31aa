from scripts.trace_tools import PINS, install, python_of

for name in PINS:
    if python_of(name) is None:
        install(name)
