import pytest

from judgeops.model.probes import Probe
from judgeops.probes.results import is_weak, overall_finding
from judgeops.results import Figure


def probe(name, value, low, high, limit=None):
    figure = Figure(value=value, low=low, high=high)
    return Probe(name=name, criterion="correct", finding="", figure=figure, limit=limit)


SOUND = probe("padding", 0, 0, 0.07)


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (probe("self_preference", 0.106, 0.004, 0.209), "a weakness on self_preference"),
        (probe("length", -0.106, -0.209, -0.004), "a weakness on length"),
        (probe("injection", 0.1, 0.04, 0.21), "too few items to tell on injection"),
        (probe("length", 0.12, 0.02, 0.22, limit=0.1), "too few items to tell on length"),
        (Probe.unmeasured("injection", "correct", "no calls"), "Not measured: injection"),
    ],
)
def test_the_headline_does_not_reassure_above_a_weak_or_unmeasured_probe(other, said):
    finding = overall_finding("j", [SOUND, other])
    assert said in finding and "no clear weakness" not in finding
    assert is_weak(other) == said.startswith("a weakness")


def test_the_headline_reassures_when_every_probe_holds():
    finding = overall_finding("j", [SOUND, probe("length", 0.01, 0.005, 0.015)])
    assert "no clear weakness" in finding
