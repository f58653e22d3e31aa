import gzip

import pytest

from tests.support.web import client

GZIP = {"Accept-Encoding": "gzip, br"}


@pytest.mark.parametrize("path", ["/static/site.css", "/static/reading.js"])
def test_an_asset_is_compressed_on_request_and_not_sent_twice(workspace, path):
    anyone = client(workspace, None)
    with anyone.get(path) as plain, anyone.get(path, headers=GZIP) as packed:
        assert plain.content_encoding is None and packed.content_encoding == "gzip"
        assert gzip.decompress(packed.data) == plain.data
        assert packed.content_length == len(packed.data) < len(plain.data) / 2
        assert "Accept-Encoding" in packed.vary
    with anyone.get(path, headers={**GZIP, "If-None-Match": packed.headers["ETag"]}) as again:
        assert again.status_code == 304


def test_a_page_with_a_secret_is_never_compressed(workspace):
    page = client(workspace, "rater").get("/rate", headers=GZIP)
    assert "csrf-token" in page.text and page.content_encoding is None
