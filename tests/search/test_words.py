"""What a search finds in a text, on both databases, whether or not the index is stored."""

import base64
import json
import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgeops.access import OPERATOR
from judgeops.model.matches import matches_in
from judgeops.model.records import Contents, Item
from judgeops.model.words import comparable, holds, phrases_of
from judgeops.sets.importing import import_contents
from judgeops.store.search import index, segments
from tests.support.search import found, search
from tests.support.sets import definition

IMAGE = base64.b64encode(random.Random(0).randbytes(300)).decode()
CHAT = [
    {"role": "user", "content": [
        {"type": "text", "text": "Will it rain?"},
        {"type": "image_url", "image_url": {"url": "https://example.org/sky.png"}},
        {"type": "input_audio", "input_audio": {"data": IMAGE, "format": "wav"}},
    ]},
    {"role": "assistant", "model": "secretmodel", "tool_calls": [
        {"id": "c1", "type": "function",
         "function": {"name": "get_forecast", "arguments": json.dumps({"town": "Zürich"})}},
    ]},
    {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"outlook": "drizzle", "mm": 17})},
]  # fmt: skip
TEXTS = {
    "quotes": 'She said "never" and left a 5" nail',
    "star": "rated 5* by SELECT * FROM t",
    "percent": "100% sure; under_score",
    "apples": "100 apples AND pears, OR NOT",
    "nul": "before\0after",
    "accents": "Un CAFÉ très naïf à la Straße in Łódź",
    "decomposed": unicodedata.normalize("NFD", "Résumé 서울에서 ガイド"),
    "chinese": "我想申请退款，订单号是A123。",
    "japanese": "東京都のカイトを返品したいです",
    "greek": "ΟΔΌΣ Ёлка",
    "hindi": "मुझे किताब चाहिए",
    "code": "Use C++ or mail a.b@example.org 👍, don’t wait",
    "long": "x" * 70 + "a " + "y" * 30 + "a",
    "inline": f"see ![](data:application/pdf;base64,{IMAGE}) there",
    "chat": CHAT,
}
FINDS = {
    "never": "quotes",
    '"': "quotes",
    '5"': "quotes",
    '"said never"': "",
    "“left a”": "quotes",
    '"a left"': "",
    "left she": "quotes",
    "*": "star",
    "5*": "star",
    "appl*": "",
    "%": "percent",
    "100%": "percent",
    "100": "percent apples",
    "under_score": "percent",
    "score": "percent",
    "under%score": "",
    "AND": "quotes apples",
    "apples OR never": "",
    "NOT apples": "apples",
    "'; DROP TABLE items; --": "",
    "before\0after": "nul",
    "after": "nul",
    "\0": "",
    "cafe TRES naif": "accents",
    "STRASSE lodz": "accents",
    "ｃａｆé": "accents",
    "résumé": "decomposed",
    "서울": "decomposed",
    "서우": "",
    "ガイド": "decomposed",
    "ｶﾞｲﾄﾞ": "decomposed",
    "カイト": "japanese",
    "退款": "chinese",
    "款退": "",
    "a123": "chinese",
    "京都 返品": "japanese",
    "οδος елка": "greek",
    "किताब": "hindi",
    "कताब": "",
    "c++": "code",
    "c#": "",
    "A.B@example.org": "code",
    "👍": "code",
    "don't": "code",
    "x" * 70 + "a": "long",
    "x" * 70 + "b": "",
    "y" * 30 + "b": "",
    "y" * 8: "",
    "there": "inline",
    "base64": "",
    IMAGE.replace("+", "/").split("/")[1]: "",
    "rain zurich drizzle 17 get_forecast": "chat",
    '"rain? get_forecast"': "",
    **dict.fromkeys(["role", "content", "assistant", "town", "outlook", "secretmodel", "c1"], ""),
    "id-nul": "nul",
    "ticket T-77": "star",
    "customer": "",
}


@pytest.mark.parametrize("stored", [False, True])
def test_users_text_stays_text(any_workspace, monkeypatch, stored):
    if stored:
        monkeypatch.setattr(index, "WORTH_SAVING", 0)
        monkeypatch.setattr(index, "SEGMENT_BYTES", 200)
    items = [Item(f"id-{name}", "", text) for name, text in TEXTS.items()]
    items[1].fields = {"meta": {"customer": ["ticket T-77"]}}
    import_contents(any_workspace, OPERATOR, Contents(definition(strata=[]), items))
    answers = {
        query: " ".join(it.removeprefix("id-") for it in found(any_workspace, search=query))
        for query in FINDS
    }
    assert answers == FINDS
    for query in filter(FINDS.get, FINDS):
        assert all(line.matches for line in search(any_workspace, search=query).items), query


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("The cat, the CAT and a catalogue", "cat", ["cat", "CAT"]),
        ("👍 Maße: ein  Cafe\u0301!", 'masse "ein café"', ["Maße", "ein  Cafe\u0301"]),
        ("ガガ、서울에서 東京都です", "京都 에서", ["에서", "京都"]),
        (unicodedata.normalize("NFD", "ガガ 한글 x"), "x", ["x"]),
        ("a" + " filler" * 900 + " <b>end</b>", "<b>end", ["<b>end"]),
    ],
)
def test_the_matching_words_are_marked_as_they_are_written(text, query, marked):
    (match,) = matches_in([("output", text)], phrases_of(query))
    assert [match.text[start:end] for start, end in match.spans] == marked
    assert match.text.strip("…") in text
    assert len(match.text) < 200


WORDS = st.lists(st.sampled_from(["a", "b", "ab", "abcdefghi", "abcdefghj", "é", "中"]), max_size=7)


def in_index(texts, query):
    buckets = segments.build([segments.item_words(Item("", *parts)) for parts in texts])
    read = lambda bucket, starts: dict.fromkeys(starts, buckets[bucket])  # noqa: E731
    found, damaged = segments.search(read, {0: np.ones(len(texts), bool)}, phrases_of(query))
    assert not damaged
    return [at in found.get(0, ()) for at in range(len(texts))]


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1), st.lists(WORDS.filter(bool), min_size=1))
def test_the_index_agrees_with_a_search_for_substrings(items, phrases):
    texts = [[" ".join(words) for words in parts] for parts in items]
    wanted = [" ".join(words[:3]) for words in phrases[:2]]
    expected = [all(any(f" {p} " in f" {t} " for t in parts) for p in wanted) for parts in texts]
    assert in_index(texts, " ".join(f'"{phrase}"' for phrase in wanted)) == expected


@given(st.lists(st.text(), min_size=1, max_size=5), st.data())
def test_whatever_the_index_finds_can_be_shown(texts, data):
    phrases = phrases_of(query := data.draw(st.sampled_from(texts)))
    if phrases and all(phrases):
        expected = [all(holds(comparable(text), it) for it in phrases) for text in texts]
        assert in_index([["", text] for text in texts], query) == expected
        assert matches_in([("output", query)], phrases)


def test_text_that_a_page_folds_away_is_found(workspace):
    filler = "line of a log\n" * 5000
    call = {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "vellum"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": f"{filler}quince\n{filler}"}
    chat = [
        {"role": "system", "content": "Be laconic."},
        {"role": "user", "content": "Why did it stop?"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Maybe ozone."}, call]},
        {"role": "user", "content": [result]},
    ]
    items = [Item("other", "Why?", "No."), Item("agent", chat, "The disk was full.")]
    import_contents(workspace, OPERATOR, Contents(definition(strata=[]), items))
    for word in ("laconic", "ozone", "vellum", "quince"):
        (line,) = search(workspace, search=word).items
        assert line.id == "agent"
        assert word in str(line.to_dict()["matches"])
