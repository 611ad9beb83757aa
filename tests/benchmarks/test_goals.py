import numpy as np
import pytest
from surrogate_hub_benchmarks import optimisers
from surrogate_hub_benchmarks.problems.tasks import Task, cut_bowl
from surrogate_hub_benchmarks.studies.goals import campaign, scores


def test_only_runs_within_the_limits_count_towards_the_hypervolume():
    truth = np.array([[1, 1, -1], [0, 0, 1], [np.nan] * 3, [0.5, 1.5, 0]])
    assert scores(Task(None, 1, 4.0, (2, 2)), truth) == {"shortfall": 1 - 1.25 / 4}


def test_a_campaign_nears_the_stated_optimum_and_counts_its_failures():
    found = campaign(optimisers.ours, cut_bowl(2), 20, 0)
    assert found["regret"] == pytest.approx(0.1, abs=0.1) and 0 < found["failed"] < 7
