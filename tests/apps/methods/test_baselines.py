import numpy as np
import pytest
import torch
from apps_logs import forecasts, lifelike, timeline_of, typed

from habitcast import apps
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Task
from habitcast.apps.methods.baselines.classifier import Names
from habitcast.apps.methods.baselines.sequence import Dnn
from habitcast.apps.methods.baselines.sgfnn import Sgfnn

TASK = Task.of(timeline_of(typed(ann="b c b c", bo="d c d e")))


def test_users_and_apps_are_found_by_name_in_another_log():
    other = timeline_of(typed(al="d", bo="a d screen_on: c b"))
    samples = Dnn().samples(Names.of(TASK), other, Queries.before(other, np.array([0, 4])), np.arange(2))
    assert samples.user.tolist() == [0, 2]
    assert samples.apps.tolist() == [[0, 0, 0, 0], [0, 0, 3, 2]]
    assert samples.minutes[1].tolist() == [0, 3, 2, 0]
    assert (samples.hour.tolist(), samples.weekday.tolist()) == ([9, 9], [0, 0])


def test_the_graph_links_users_to_the_apps_of_their_training_launches():
    """Nodes 1 to 3 are b, c and d; 5 and 6 are ann and bo. The validation launch of e adds nothing."""
    edges = Sgfnn().network(Names.of(TASK), TASK).edges
    assert edges[:, edges[0] > edges[1]].T.tolist() == [[5, 1], [5, 2], [6, 2], [6, 3]]
    assert torch.equal(edges[0].bincount(), edges[1].bincount())


def test_a_classifier_cannot_predict_an_app_that_it_never_saw():
    model = apps.train(lifelike(), method="dnn", settings={"epochs": 1})
    assert apps.predict(typed(u="messages " + "novel " * 9), model=model)["app"].to_list() == ["messages", "novel"]


@pytest.mark.parametrize("weight", ["alpha", "link_weight", "hyperedge_weight"])
def test_each_part_of_the_loss_changes_what_is_learned(weight):
    log, quick = typed(ann="a b c a c " * 20, bo="b d a " * 20), {"epochs": 2, "head_size": 1}
    one, other = (apps.train(log, method="sgfnn", settings={**quick, weight: value}).forecaster for value in (0, 1))
    assert not forecasts(one, log).equals(forecasts(other, log))
