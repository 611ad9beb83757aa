import pytest
from conformance import sound_models
from conformance.planted_faults import FAULTS, INEXACT, Sound, described
from surrogate_hub_conformance import runner
from surrogate_hub_conformance.checks import CHECKS, GROUPS
from surrogate_hub_conformance.runner import Status, run_check
from surrogate_hub_conformance.strategies import Profile
from surrogate_hub_conformance.subject import Subject

CATCHES = [(fault, check) for fault, (_, checks) in FAULTS.items() for check in checks]


def outcomes(info, seed=0):
    subject = Subject.of(info)
    return [run_check(check, subject, Profile(seed)) for check in CHECKS.values()]


@pytest.mark.parametrize(("fault", "check"), CATCHES)
def test_a_planted_fault_is_caught(fault, check, monkeypatch):
    if fault.startswith("BaggedTrees"):
        pytest.importorskip("sklearn")
    monkeypatch.setattr(runner, "_SHRINKING_SECONDS", 0.0)
    outcome = run_check(CHECKS[check], Subject.of(FAULTS[fault][0]), Profile())
    assert outcome.status is Status.FAILED
    # A crash would fail any check, and so prove nothing about this one.
    assert outcome.detail.startswith("It raised") == (fault == "SavesAnObject"), outcome.detail


def test_every_check_catches_a_fault():
    assert {check for _, check in CATCHES} == set(CHECKS)


def test_without_a_fault_the_same_backend_passes_every_check():
    found = outcomes(described(Sound))
    assert {o.check.name: o.detail for o in found if o.status is not Status.PASSED} == {}


def test_it_passes_without_its_claim_to_be_exact_too():
    subject = Subject.of(described(Sound, INEXACT))
    found = [run_check(check, subject, Profile()) for check in GROUPS["tuning"]]
    assert {o.check.name: o.detail for o in found if o.status is not Status.PASSED} == {}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("name", "applicable"),
    [
        *(
            (name, 18)
            for name in ("NearestNeighbours", "BayesianFeatures", "Forest", "DeepEnsemble")
        ),
        *((name, 24) for name in ("BaggedTrees", "BaggedNetworks")),
    ],
)
def test_an_ordinary_model_passes(name, applicable, seed):
    if name in ("Forest", "BaggedTrees"):
        pytest.importorskip("sklearn")
    found = outcomes(getattr(sound_models, name), seed)
    assert {o.check.name: o.detail for o in found if o.status is Status.FAILED} == {}
    assert sum(o.status is Status.PASSED for o in found) == applicable
