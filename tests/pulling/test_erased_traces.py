"""The source still has what was erased here, and no pull brings it back."""

import judgeops
from tests.support.erasure import files_with, tables_with
from tests.support.pulled_sets import Pulled, counts


def test_an_erased_trace_and_annotator_stay_out(any_workspace, langfuse, graded, pull, home):
    graded(range(5))
    about = {"topic": "a", "customer": "Quillfeather"}
    langfuse.trace("p", "Where is Quillfeather's order?", "With Quillfeather.", metadata=about)
    verdict = langfuse.score("p", "helpful", True, model="judge-1", comment="Quillfeather asked")
    langfuse.annotate("p", "helpful", False, comment="Quillfeather is still waiting")
    theirs = langfuse.annotate("t1", "helpful", True, by="okonkwo", comment="Signed, Okonkwo")
    assert counts(pull(by="topic", keep="customer")) == (6, 6, 2)
    assert files_with(home, "Quillfeather") or tables_with(any_workspace, "Quillfeather")
    with judgeops.Client() as client:
        client.erase_items("support", items="p")
        client.erase_person(person="okonkwo")
        assert counts(pull()) == (0, 0, 0)

        langfuse.change(verdict, False)
        langfuse.change(theirs, False)
        assert counts(pull()) == (0, 1, 1) and counts(pull()) == (0, 0, 0)
        assert sorted(Pulled(any_workspace).labels().values()) == ["fail", "fail"]
        assert counts(pull("second", keep="customer")) == (6, 6, 2)
        client.undo_import("second", number=1)
        assert counts(pull("second")) == (6, 6, 2)
    for word in ("Quillfeather", "okonkwo"):
        assert not tables_with(any_workspace, word) and not files_with(home, word)
