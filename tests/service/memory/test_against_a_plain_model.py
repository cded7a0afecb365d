"""Random sequences of everything that changes state, checked after each step against dictionaries."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

USERS, ITEMS = ["u0", "u1", "u2", "u3"], ["i0", "i1", "i2", "i3", "i4"]
users, items = st.sampled_from(USERS), st.sampled_from(ITEMS)


class Machine(RuleBasedStateMachine):
    def __init__(self, site, shared):
        super().__init__()
        self.site, self.shared = site, shared
        self.ratings, self.views, self.records = {}, Counter(), {}
        self.deleted_at = {}
        for user in USERS:
            self.server.delete(f"/v1/users/{user}")
        for item in ITEMS:
            self.server.delete(f"/v1/items/{item}")
        self.clock = 0

    @property
    def server(self):
        return self.shared["server"]

    def tick(self):
        self.clock += 1
        return self.clock

    def spend(self, slow_step):
        self.shared["steps"][slow_step] += 1

    @rule(rows=st.lists(st.tuples(users, items, st.integers(0, 5)), min_size=1, max_size=6))
    def rate(self, rows):
        self.server.post("/v1/ratings", [{"user_id": u, "item_id": i, "rating": r} for u, i, r in rows])
        self.ratings |= {(user, item): (self.tick(), rating) for user, item, rating in rows}

    @rule(user=users, item=items)
    def view(self, user, item):
        self.server.post("/v1/events", {"user_id": user, "item_id": item, "type": "view"})
        self.views[user, item] += 1

    @rule(user=users, item=items)
    def delete_rating(self, user, item):
        existed = self.ratings.pop((user, item), None) is not None
        assert self.server.delete(f"/v1/users/{user}/ratings/{item}")["accepted"] == existed
        if existed:
            self.deleted_at[user, item] = self.tick()

    @rule(user=users, guest=users)
    def merge(self, user, guest):
        if user == guest:
            return
        self.server.post(f"/v1/users/{user}/merge", {"from_user_id": guest})
        for item in ITEMS:
            own_time = max(self.ratings.get((user, item), (0,))[0], self.deleted_at.get((user, item), 0))
            if self.ratings.get((guest, item), (0,))[0] > own_time:
                self.ratings[user, item] = self.ratings[guest, item]
            self.views[user, item] += self.views[guest, item]
        self.forget(guest)

    @rule(user=users)
    def erase(self, user):
        self.server.delete(f"/v1/users/{user}")
        self.forget(user)

    @rule(item=items)
    def delete_item(self, item):
        self.server.delete(f"/v1/items/{item}")
        self.forget(item)
        self.records.pop(item, None)

    def forget(self, name):
        for table in (self.ratings, self.views, self.deleted_at):
            for pair in [pair for pair in table if name in pair]:
                del table[pair]

    @rule(item=items, hidden=st.booleans())
    def hide(self, item, hidden):
        self.server.post("/v1/items", {"item_id": item, "hidden": hidden})
        self.records[item] = hidden

    @precondition(lambda self: len(self.ratings) > 2 and self.shared["steps"]["retrain"] < 3)
    @rule()
    def retrain(self):
        self.spend("retrain")
        self.shared["version"] = self.server.retrain()["model_version"]

    @precondition(lambda self: self.shared["steps"]["retrain"])
    @rule(choice=st.integers(0, 100))
    def roll_back(self, choice):
        self.spend("roll back")
        self.shared["version"] = 1 + choice % self.shared["steps"]["retrain"]
        self.server.post(f"/v1/admin/models/{self.shared['version']}/activate")

    @precondition(
        lambda self: len(self.ratings) > 2 and self.shared["steps"]["restart"] < self.shared["steps"]["retrain"]
    )
    @rule()
    def restart(self):
        self.spend("restart")
        self.server.kill()
        self.shared["server"] = self.site.serve()

    @invariant()
    def agrees(self):
        pairs = set(self.ratings) | set(+self.views)
        popularity = Counter(item for _, item in pairs)
        known = set(popularity) | set(self.records)
        stats = self.server.stats()
        found = [stats[name] for name in ("items", "ratings", "events", "model_version")]
        assert found == [len(known), len(self.ratings), self.views.total(), self.shared["version"]]
        assert stats["users"] == len({user for user, _ in pairs})
        for user in USERS:
            assert self.server.ratings(user) == {i: rating for (u, i), (_, rating) in self.ratings.items() if u == user}
            eligible = sorted(item for item in known if not self.records.get(item) and (user, item) not in pairs)
            assert self.server.top(user, strategy="popular") == sorted(eligible, key=lambda item: -popularity[item])
            for strategy in ("best", "item_cf") if self.ratings else ("best",):
                assert sorted(self.server.top(user, strategy=strategy)) == eligible


@pytest.mark.both_databases
def test_the_service_behaves_like_dictionaries(site):
    shared = {"server": site.serve(), "version": None, "steps": Counter()}
    options = settings(
        max_examples=4,
        stateful_step_count=40,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(site, shared), settings=options)
    assert set(+shared["steps"]) == {"retrain", "roll back", "restart"}
