"""The base class for packages that call `predict` themselves."""

import contextlib
import random
import threading
import time

import numpy as np
import pytest
from support import Bank, loans, points, rejected

import cfx
from cfx.generators import Outside


class Mixer(Outside):
    """Like many packages, it prints, and draws from global generators."""

    def explain(self, task):
        print("searching")
        rows = task.data.sample(60, random_state=random.randrange(99) + np.random.randint(99))
        for name in set(task.columns) - set(task.changeable):
            rows[name] = task.query[name].iloc[0]
        return rows[task.predict(rows) == 1]


def explained(generator, **options):
    return cfx.Explainer(Bank(), loans(), generator=generator).explain(
        rejected(2), "yes", **options
    )


def test_it_keeps_the_contract_in_silence(capsys):
    cfx.testing.check_generator(Mixer())
    assert not capsys.readouterr().out


def test_it_sees_the_models_own_probabilities_and_no_way_to_break_a_rule():
    class Looker(Outside):
        def explain(self, task):
            self.chances = task.predict_proba(loans(50))[:, 1]

    explained(looker := Looker(), constraints=cfx.Constraints(rules=["hours <= 30"]))
    true, rows = Bank().predict_proba(loans(50))[:, 1], loans(50)
    assert looker.chances == pytest.approx(
        np.where((rows["hours"] > 30) & (points(rows) >= 100), 0, true)
    )


class Spinner(Outside):
    def explain(self, task):
        while True:
            with contextlib.suppress(Exception):
                sum(range(1000))


class Asker(Outside):
    def explain(self, task):
        while True:
            with contextlib.suppress(Exception):
                task.predict(task.query)


@pytest.mark.parametrize(
    ("generator", "budget"), [(Spinner(), cfx.Budget(seconds=0.05)), (Asker(), cfx.Budget(rows=30))]
)
def test_a_budget_ends_it_and_leaves_nothing_running(generator, budget):
    before = set(threading.enumerate())
    assert explained(generator, budget=budget).summary["reason"].str.contains("ran out").all()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
    assert set(threading.enumerate()) <= before


def test_one_that_catches_everything_comes_to_rest():
    class Stubborn(Outside):
        turns = 0

        def explain(self, task):
            while True:
                try:  # noqa: SIM105
                    self.spin()
                except:  # noqa: E722
                    pass

        def spin(self):
            while True:
                self.turns += 1

    explained(stubborn := Stubborn(), budget=cfx.Budget(seconds=0.02))
    time.sleep(0.2)
    turns = stubborn.turns
    time.sleep(0.1)
    assert stubborn.turns == turns


def test_its_error_reaches_the_caller():
    class Broken(Outside):
        def explain(self, task):
            return task.data.drop(columns="hours")

    with pytest.raises(cfx.CfxError, match="lack the columns hours"):
        explained(Broken())
