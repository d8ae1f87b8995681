"""`habit`'s features against docs/apps-method.md, written out as loops over the tables that a model folder holds."""

import json
import math
from itertools import groupby

import numpy as np
import pytest
from apps_logs import timeline_of, typed

import habitcast
from habitcast import InputError, apps
from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import FIELDS, WINDOW, Inputs
from habitcast.apps.data.queries import Queries
from habitcast.apps.methods.habit import tables
from habitcast.apps.methods.habit.facts import moments
from habitcast.apps.methods.habit.features import Describe
from habitcast.apps.methods.neural.network import tensors
from habitcast.apps.methods.neural.vectors import invent
from habitcast.apps.methods.runtime import BUILT_IN
from habitcast.apps.prediction import top_apps

SAVED = json.loads((BUILT_IN / "habit.json").read_text())
ROLES = ("last", "second", "third", "notifier")


def span(times, later, earlier, longest_ms):
    return math.log1p(min(max(times[later] - times[earlier], 0), longest_ms) / 1000)


def measures(row, before):
    earlier, last = [*[dict.fromkeys(FIELDS["launches"], -1)] * 2, *before][-2:]
    runs = [app for app, _ in groupby(launch["app"] for launch in reversed(before))] + [-1] * 3
    notifier = row["notified_app"] if row["time"] - row["notified"] <= SAVED["fresh_ms"] else -1
    minute = (row["time"] + row["utc_offset"]) // 60_000 + 3 * 1440
    found = row | dict(zip(ROLES, [*runs[:3], notifier], strict=True))
    found |= {f"is_{role}": found[role] == row.get("app") for role in ROLES}
    found |= {"last_time": last["time"], "earlier_time": earlier["time"], "repeated": last["app"] == earlier["app"]}
    same_screen = sum(launch["screen_on"] == row["screen_on"] for launch in (last, earlier))
    found["position"] = same_screen * (row["screen_on"] >= row["screen_off"])
    found |= {"hour": (minute % 1440 + 0.5) / 60, "day": minute // 1440 % 7 + 0.5}
    return found | {name: span(found, **each) for name, each in SAVED["spans"].items()}


def role(moment, app):
    return [*(moment[name] for name in ROLES), app].index(app)


def plain_features(launches, query, table):
    """[C, F] and [G], for one query that sees all the launches."""
    rows = [dict(zip(FIELDS["launches"], row, strict=True)) for row in launches.tolist()]
    past = [measures(row, rows[:number]) for number, row in enumerate(rows)]
    now, slots = measures(dict(zip(FIELDS["queries"], query.tolist(), strict=True)), rows), len(table)

    def facts(moment, names):
        return [math.floor(moment[fact["measure"]] * fact["scale"]) for fact in map(SAVED["facts"].get, names)]

    sums = np.zeros((len(SAVED["weightings"]), slots + 5))
    for row, each in zip(sums, SAVED["weightings"].values(), strict=True):
        for age, launch in enumerate(reversed(past)):
            if facts(launch, each["same"]) == facts(now, each["same"]):
                fading = each["per_launch"] * age + each["per_ms"] * max(0, now["time"] - launch["time"])
                row[[launch["app"], slots + role(launch, launch["app"])]] += math.exp(-fading)
    total = sums[:, :slots].sum(1, keepdims=True) + SAVED["smoothing"]
    shares = np.log((sums + SAVED["smoothing"] * (sums[0] + 0.1) / (total[0] + 2)) / total)

    described = []
    for slot, (_, installed, _, posted) in enumerate(table.tolist()):
        own = [number for number, launch in enumerate(past) if launch["app"] == slot]
        traits = [
            (each["imagined"] + sum(past[at + each["ahead"]][each["measure"]] for at in own if at + 1 < len(past)))
            / (len(own) + 1)
            for each in SAVED["traits"].values()
        ]
        used, left = (moment["time"] for moment in [*past, now][own[-1] : own[-1] + 2]) if own else (-1, -1)
        times = now | {"used": used, "left": left, "installed": installed, "posted": posted}
        spans = [span(times, **each) for each in SAVED["app_spans"].values()]
        counts = np.log([len(past) - own[-1] if own else 4096, len(own) + 0.1])
        flags = [now[name] == slot for name in ROLES]
        described.append(
            np.r_[shares[:, slot], shares[:, slots + role(now, slot)], np.log(traits), spans, counts, flags]
        )
    context = np.r_[
        np.log([*total[:, 0], 1 + table[:, 0].sum()]), [now[name] for name in [*SAVED["context"], "time_known"]]
    ]
    return (
        np.array(described) * SAVED["app_scales"] + SAVED["app_shifts"],
        context * SAVED["context_scales"] + SAVED["context_shifts"],
    )


def test_the_shipped_folder_has_the_tables_of_the_source():
    assert json.loads(json.dumps(tables.as_json(SAVED["layers"]["context_bias"]["shape"][0]))) == SAVED


@pytest.mark.parametrize(("history", "count", "slots"), [(0, 1, 3), (3, 4, 2), (90, 1, 6), (90, 7, 6), (60, 3, 300)])
def test_features_equal_a_loop_over_launches(history, count, slots):
    inputs = invent(history, slots, users=2, queries=count)
    described, context, _ = Describe()(*tensors(inputs))
    for user, query in np.ndindex(2, count):
        seen = inputs.launches[user, : history - count + 1 + query]
        expected = plain_features(seen, inputs.queries[user, query], inputs.apps[user, query])
        np.testing.assert_allclose(described[user, query], expected[0], atol=1e-4)
        np.testing.assert_allclose(context[user, query], expected[1], atol=1e-4)


def test_measures_of_a_hand_worked_query():
    timeline = timeline_of(typed(u="c a screen_on: notification:c b b x"), timezone="Asia/Tokyo")
    [block] = blocks(timeline, Queries.before(timeline, np.array([4])))
    found = moments(*tensors(block.inputs())[:2], count=1).measures
    expected = {"last": 2, "second": 1, "third": 0, "notifier": 0, "repeated": 1, "position": 2, "wifi": -1}
    expected |= {"gap": math.log(61), "lit": math.log(241), "quiet": math.log(181)}
    expected |= {"day": 0.5, "hour": 18 + 6.5 / 60}  # 18:06 on a Monday in Tokyo
    assert {name: found[name][0, 0, -1].item() for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 5])
def test_the_later_fields_may_be_left_off(count):
    inputs, network = invent(50, 6, queries=count), apps.Model.load(None).forecaster
    short = Inputs(*(array[..., :width].copy() for array, width in zip(inputs, (7, 9, 3), strict=True)))
    assert abs(network.run(short) - network.run(inputs)).max() > 1e-3
    for array, given in zip(inputs, short, strict=True):
        array[..., given.shape[-1] :] = -1
    np.testing.assert_array_equal(network.run(short), network.run(inputs))


def test_a_block_equals_single_queries_where_the_window_moves():
    log = habitcast.simulate(1, 20, settings={"launches_per_day": 300, "active_rate": 1, "lifecycle": 0})
    timeline, model = timeline_of(log), apps.Model.load(None).forecaster
    targets = np.arange(WINDOW - 5, WINDOW + 140)
    together = top_apps(model, timeline, Queries.before(timeline, targets), 3)
    for place in [0, 4, 5, 6, 7, 70, 133, 134, 135]:
        alone = top_apps(model, timeline, Queries.before(timeline, targets[[place]]), 3)
        np.testing.assert_allclose(alone["probability"], together.filter(query=place)["probability"], atol=1e-5)


def test_training_can_start_from_the_built_in_weights():
    log = typed(u="a b c d " * 40)
    frozen = apps.train(log, settings={"start": "built-in", "learning_rate": 0})
    np.testing.assert_allclose(
        apps.predict(log, model=frozen)["probability"], apps.predict(log, learn=False)["probability"], atol=1e-4
    )
    with pytest.raises(InputError, match="set start=scratch"):
        apps.train(log, settings={"start": "built-in", "hidden": 8})
