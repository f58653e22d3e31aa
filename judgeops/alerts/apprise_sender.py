"""A program that sends one notification through Apprise, read as JSON from standard input.

Apprise has no overall deadline, and a thread cannot be stopped, so it runs in a process.
"""

import json
import sys

UNREADABLE_ADDRESS = 2


def main() -> int:
    import apprise

    notification = json.load(sys.stdin)
    services = apprise.Apprise()
    if not services.add(notification.pop("url")):
        return UNREADABLE_ADDRESS
    return 0 if services.notify(**notification, body_format=apprise.NotifyFormat.TEXT) else 1


if __name__ == "__main__":
    sys.exit(main())
