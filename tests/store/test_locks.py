import pytest

from judgeops.errors import UnavailableError
from judgeops.workspace import Workspace


def test_a_lock_keeps_others_out_until_its_block_ends_however_it_ends(any_workspace):
    with Workspace(any_workspace.settings) as other:
        with pytest.raises(KeyError), any_workspace.db.exclusive("counting"):
            with other.db.exclusive("something else", wait=0):
                pass
            with (
                pytest.raises(UnavailableError, match="still counting"),
                other.db.exclusive("counting", wait=0),
            ):
                pass
            raise KeyError
        with other.db.exclusive("counting", wait=0):
            pass
