"""Score runs, compare them and make the release call, on a page and through the API."""
