import pytest

from schedlab_common.store import runs
from schedlab_common.store.migrate import migrate
from tests.common.store.test_attempts import add

LIMIT = 200


def test_a_full_backlog_takes_a_few_trials_from_each_other_user_up_to_twice_its_size(database):
    def submit(user, count):
        return add(db, ["lrp"] * count, f"{user}-{count}", LIMIT, user)

    migrate(database)
    with database.transaction(write=True) as db:
        runs.cancel_run(db, cancelled := submit("returning", 2))
        submit("greedy", LIMIT)
        for user, count in (("greedy", 1), ("other", 3)):
            with pytest.raises(runs.BacklogFull, match="--max-backlog"):
                submit(user, count)
        assert runs.retry_run(db, cancelled, LIMIT) == 2
        for number in range(99):
            submit(f"user {number}", 2)
        with pytest.raises(runs.BacklogFull, match="400 trials are unfinished, 0 of them"):
            submit("last", 1)
