"""Drive a stock Firefox with Playwright, over WebDriver BiDi.

Playwright sends a few set-up commands that Firefox's long-term release does not have yet, and gives
up on the first. So it starts this file as its browser, which starts Firefox and relays the
protocol. Any other error is passed on. The dark theme is therefore tested only in Chromium.
"""

import asyncio
import json
import re
import shlex
import shutil
import sys

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

OPTIONAL = {
    "network.addDataCollector",
    "browser.setDownloadBehavior",
    "emulation.setScreenOrientationOverride",
    "emulation.setScreenSettingsOverride",
    "emulation.setLocaleOverride",
    "emulation.setMediaFeaturesOverride",
}
NO_BACKGROUND_CONNECTIONS = {
    "network.dns.disabled": True,  # the tests' servers have numeric addresses
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
}


def firefox_path():
    return shutil.which("firefox-esr") or shutil.which("firefox")


def launch_firefox(playwright, folder):
    starter = folder / "firefox"
    command = shlex.join([sys.executable, "-P", __file__, firefox_path()])
    starter.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    starter.chmod(0o755)
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=starter, firefox_user_prefs=NO_BACKGROUND_CONNECTIONS
    )


async def _relay(playwright, address):
    optional = set()

    async def commands():
        async for text in playwright:
            if (command := json.loads(text))["method"] in OPTIONAL:
                optional.add(command["id"])
            await firefox.send(text)

    async with connect(address, proxy=None, max_size=None, ping_interval=None) as firefox:
        sending = asyncio.create_task(commands())
        async for text in firefox:
            reply = json.loads(text)
            if reply.get("error") == "unknown command" and reply["id"] in optional:
                text = json.dumps({"type": "success", "id": reply["id"], "result": {}})
            await playwright.send(text)
        sending.cancel()


async def _run(command):
    firefox = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE)
    async for line in firefox.stderr:
        if found := re.search(r"WebDriver BiDi listening on (\S+)", line.decode()):
            break
    else:
        sys.exit("Firefox ended before it listened.")
    options = {"max_size": None, "ping_interval": None}
    async with serve(
        lambda client: _relay(client, found[1] + client.request.path), "127.0.0.1", 0, **options
    ) as server:
        port = server.sockets[0].getsockname()[1]
        print(f"WebDriver BiDi listening on ws://127.0.0.1:{port}", file=sys.stderr, flush=True)
        await firefox.communicate()


if __name__ == "__main__":
    asyncio.run(_run(sys.argv[1:]))
