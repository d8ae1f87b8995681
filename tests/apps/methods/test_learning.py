"""`personal`: the step against automatic differentiation, and a whole log against one launch at a time."""

import numpy as np
import polars as pl
import pytest
import torch
from apps_logs import assert_same, forecasts, lifelike, timeline_of, typed

import habitcast
from habitcast import InputError, apps
from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import NONE
from habitcast.apps.data.queries import Queries
from habitcast.apps.methods.habit.method import shipped_scorer
from habitcast.apps.methods.habit.tables import LEARNING, RATES
from habitcast.apps.methods.neural.vectors import invent
from habitcast.apps.methods.personal import can_learn, frozen, learning, learns
from habitcast.apps.prediction import top_apps

BUILT_IN = frozen(apps.Model.load(None).forecaster)
PERSONAL = learning(BUILT_IN)


def test_the_step_is_adam_on_the_gradient_of_the_kept_candidates():
    learner, scorer, every = BUILT_IN.learner, shipped_scorer(), LEARNING.every
    start = torch.nn.utils.parameters_to_vector(scorer.parameters()).detach()
    groups = [{"params": [layer], "rate": RATES[name]} for name, layer in scorer.layers.items()]
    adam = torch.optim.Adam(groups, betas=(LEARNING.beta1, LEARNING.beta2), eps=LEARNING.epsilon)
    learned, rng, kinds = learner.start(), np.random.default_rng(0), set()
    for step in range(1, 4):
        inputs, chosen = invent(200 + step, 50, queries=every), rng.integers(NONE, 50, (1, every))
        learned = learner.learn(inputs, chosen, learned)
        features = (torch.from_numpy(part[0]) for part in learner.describe(inputs))
        for described, context, standing, slot in zip(*features, chosen[0], strict=True):
            candidates = [
                each for each in standing.argsort(descending=True, stable=True).tolist() if standing[each] >= 0
            ]
            kept = candidates[: LEARNING.kept]
            kinds.add((slot in candidates) + (slot in kept))
            if slot in kept or slot not in candidates:
                logits = scorer(described[kept], context, torch.zeros(len(kept)))
                (-logits.log_softmax(0)[kept.index(slot) if slot in kept else -1] / every).backward()
        with torch.no_grad():
            now = torch.nn.utils.parameters_to_vector(scorer.parameters())
            torch.nn.utils.vector_to_parameters(now - LEARNING.pull * (now - start), scorer.parameters())
        for group in adam.param_groups:
            group["lr"] = group["rate"] / (1 + step / LEARNING.slowing) ** 0.5
        adam.step()
        adam.zero_grad()
    change = torch.nn.utils.parameters_to_vector(scorer.parameters()).detach() - start
    assert kinds == {0, 1, 2}
    assert change.abs().max() > 1e-3
    np.testing.assert_allclose(learned.numbers[0, 0], change, atol=1e-5)


def one_at_a_time(timeline, queries):
    """What a device would answer: each query's probabilities, by slot."""
    learner, answers = BUILT_IN.learner, {}
    before = np.searchsorted(timeline.launch_rows, queries.end)
    asked = {index: block.inputs() for index in range(len(queries)) for block in alone(timeline, queries, index)}
    lessons = Queries.before(timeline, np.arange(len(timeline.launch_rows)))
    for user in range(len(timeline.users)):
        learned, (first, stop) = learner.start(), timeline.first_launch[user : user + 2]
        for launch in range(first, stop + 1):
            for index in np.flatnonzero((before == launch) & (queries.user == user)):
                answers[index] = learner.run(asked[index], learned)[0, 0]
            if first < launch < stop:
                [block] = alone(timeline, lessons, launch)
                right = block.holds(timeline.launched("slot")[[launch]])
                learned = learner.learn(block.inputs(), np.where(right.any(-1), right.argmax(-1), NONE), learned)
    return answers


def alone(timeline, queries, index):
    return blocks(timeline, Queries(*(part[[index]] for part in vars(queries).values())))


def test_a_whole_log_gives_what_one_launch_at_a_time_gives():
    """The users have 5, 17, 33 and 150 launches, and the queries are of every kind, some twice."""
    launch, user = pl.col("event") == "launch", pl.col("user").rank("dense")
    limit = user.replace_strict({1: 150, 2: 17, 3: 33, 4: 5}, default=-1)
    timeline = timeline_of(lifelike().filter(launch.cum_sum().over("user") <= limit))
    later = np.setdiff1d(np.arange(len(timeline.launch_rows)), timeline.first_launch)
    sets = [
        Queries.before(timeline, later[10:]),
        Queries.before(timeline, later[::7], False),
        Queries.after_all(timeline),
    ]
    together = Queries(*map(np.concatenate, zip(*(vars(each).values() for each in sets), strict=True)))
    expected = one_at_a_time(timeline, together)
    offsets = np.cumsum([0, *map(len, sets)])[:-1]
    for queries, offset in [(together, 0), *zip(sets, offsets, strict=True)]:
        best = top_apps(PERSONAL, timeline, queries, 1)
        assert best["query"].to_list() == list(range(len(queries)))
        np.testing.assert_allclose(best["probability"], [expected[offset + i].max() for i in best["query"]], atol=1e-5)


def test_the_weights_first_move_after_a_whole_batch_of_lessons():
    log = typed(u="a b c a c b d " * 6)
    moved = (forecasts(PERSONAL, log)["probability"] - forecasts(BUILT_IN, log)["probability"]).abs() > 1e-5
    assert forecasts(BUILT_IN, log).filter(moved)["launch"].min() == LEARNING.every + 1


@pytest.mark.parametrize("launch", [LEARNING.every, 2 * LEARNING.every, 2 * LEARNING.every + 1])
def test_a_launch_never_informs_its_own_forecast(launch):
    """Not even the launch that completes a batch, although it does inform the next."""
    words = ["a", "b", "c"] * 15
    other = [*words[:launch], words[launch + 1], *words[launch + 1 :]]
    first, second = (forecasts(PERSONAL, typed(u=" ".join(each))) for each in (words, other))
    assert_same(first.filter(pl.col("launch") <= launch), second.filter(pl.col("launch") <= launch), 1e-7)
    assert not first.filter(launch=launch + 1).equals(second.filter(launch=launch + 1))


def test_a_block_asked_directly_gets_the_same_answers():
    timeline = timeline_of(typed(u="a b c a c b d " * 9, v="a b d c " * 16))
    queries = Queries.before(timeline, np.r_[40:60, 103:123])
    [block] = blocks(timeline, queries)
    best = top_apps(PERSONAL, timeline, queries, 1)["probability"]
    np.testing.assert_allclose(PERSONAL.predict(block).max(-1).ravel(), best, atol=1e-6)


def test_it_learns_a_habit_that_the_shipped_weights_do_not_expect():
    """This user mostly opens one of the two apps that have waited longest."""
    rng, waiting, opened = np.random.default_rng(0), list("abcdefgh"), []
    for _ in range(1200):
        waiting.append(waiting.pop(int(rng.random() < 0.25)))
        opened.append(waiting[-1])
    scores = apps.evaluate(typed(u=" ".join(opened)), methods=["personal", "built-in"]).scores
    assert scores["top1"][0] > scores["top1"][1] + 5


def test_a_few_strange_days_do_not_ruin_it():
    """For 400 launches, apps are opened at random. The test comes 200 launches later."""
    log = habitcast.simulate(12, 20, seed=2, settings={"launches_per_day": 150, "active_rate": 1, "lifecycle": 0})
    launch = pl.col("event") == "launch"
    number = launch.cum_sum().over("user")
    log = log.filter(number <= 1250).filter((launch.sum() == 1250).over("user"))
    anything = pl.col("app").filter(launch).unique().sort().sample(pl.len(), with_replacement=True, seed=0).over("user")
    strange = log.with_columns(app=pl.when(launch & number.is_between(400, 800)).then(anything).otherwise("app"))
    learned, fixed = apps.evaluate(strange, methods=["personal", "built-in"]).scores["top1"]
    assert learned > fixed - 2 > 20


def test_only_habit_can_learn():
    rule = apps.train(lifelike(), method="mru").forecaster
    assert [can_learn(each) for each in (BUILT_IN, PERSONAL, rule)] == [True, True, False]
    assert [learns(each) for each in (BUILT_IN, PERSONAL, rule)] == [False, True, False]
    with pytest.raises(InputError, match="cannot learn as it goes"):
        learning(rule)
