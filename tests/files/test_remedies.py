"""An error's remedies as a command, as keywords and over HTTP."""

import pickle
import shlex
import subprocess

from judgeops.errors import InputError, LimitError
from judgeops.remedies import Remedy
from judgeops.remote.statuses import Problem

ODD = Remedy("If they are no answer", {"map": {"it's $HOME": "unresolved", "-1": "unresolved"}})


def test_a_shell_reads_the_command_back_as_it_was_meant():
    command = ODD.command(["printf", "%s\\n", "my file.csv", "--map", "\\=fail"])
    printed = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines() == [
        *("my file.csv", "--map", "\\=fail"),
        *("--map", "it's $HOME=unresolved", "--map=-1=unresolved"),
    ]


def test_a_remedy_replaces_a_threshold_and_adds_to_a_map():
    remedy = Remedy("If so", {"threshold": {"a": 4.0}, "map": {"x": "fail"}, "values": ["1", "2"]})
    typed = shlex.split("judgeops report --threshold 1 --threshold=2 --map y=pass -- -f.csv")
    assert remedy.command(typed) == (
        "judgeops report --map y=pass --threshold a=4 --map x=fail --values 1,2 -- -f.csv"
    )
    assert remedy.added_to({"threshold": 1, "map": {"y": "pass"}}) == {
        "threshold": {"a": 4.0},
        "map": {"y": "pass", "x": "fail"},
        "values": ["1", "2"],
    }


def test_python_shows_keywords_and_what_is_left_to_choose():
    remedy = Remedy("Say what it means", {"map": {"meh": None}}, ("pass", "fail"))
    error = pickle.loads(pickle.dumps(InputError("It is odd.", remedy)))
    assert str(error) == "It is odd.\nSay what it means (one of 'pass', 'fail'): map={'meh': ...}"
    assert ODD.is_complete
    assert not remedy.is_complete


def test_remedies_cross_http_and_outlive_the_hiding_of_a_folder():
    sent = Problem.of(LimitError("/up/a.csv: odd.", ODD).without("/up/")).model_dump_json()
    error = Problem.model_validate_json(sent).raised(413)
    assert (type(error), error.problem, error.remedies) == (LimitError, "a.csv: odd.", (ODD,))
