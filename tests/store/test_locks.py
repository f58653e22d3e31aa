import pytest

from judgeops.errors import UnavailableError
from judgeops.workspace import Workspace


def test_a_lock_keeps_others_out_until_its_block_ends_however_it_ends(any_workspace):
    with Workspace(any_workspace.settings) as other:
        with pytest.raises(KeyError), any_workspace.db.exclusive("set", "a", doing="writing"):
            with other.db.exclusive("set", "b", doing="writing", wait=0):
                pass
            with (
                pytest.raises(UnavailableError, match="still counting"),
                other.db.exclusive("set", "a", doing="counting", wait=0),
            ):
                pass
            raise KeyError
        with other.db.exclusive("set", "a", doing="counting", wait=0):
            pass
