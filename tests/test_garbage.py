import gc

import pytest

from judgeops.errors import InputError
from judgeops.garbage import rare_collections
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents
from tests.support.sets import contents


def test_nested_work_leaves_the_collector_as_it_was():
    usual = gc.get_threshold()
    with rare_collections():
        pool_of(contents())
        assert gc.get_threshold()[0] > usual[0]
    assert gc.get_threshold() == usual


def test_refused_records_leave_the_collector_as_it_was():
    usual, given = gc.get_threshold(), contents()
    with pytest.raises(InputError, match="already used"):
        pool_of(Contents(given.definition, given.items * 2))
    assert gc.get_threshold() == usual
