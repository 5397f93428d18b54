from schedlab_scheduler.places import Claim, Places


def test_a_scarce_place_goes_by_user_and_then_by_run(monkeypatch):
    monkeypatch.setattr("schedlab_scheduler.places._PATIENCE_S", 1000)
    places = Places(trials=32, plugin_trials=1)
    claims = [Claim(user, run, "slow") for user, run in (("ann", "a1"), ("ann", "a2"), ("bo", "b"))]
    held, served = [claims[0]], []
    assert places.grant(claims[0], [])
    for _ in range(7):
        assert not any(places.grant(claim, held) for claim in claims)
        held = [next(claim for claim in claims if places.grant(claim, []))]  # ann asks first
        served.append(held[0].run)
    assert served == ["b", "a2", "b", "a1", "b", "a2", "b"]


def test_no_run_and_no_user_takes_every_place():
    places, held = Places(trials=32, plugin_trials=1), []

    def fill(claims):
        for claim in claims:
            if places.grant(claim, held):
                held.append(claim)
        return len(held)

    assert fill([Claim("ann", "sweep", None)] * 40) == 24
    assert fill(Claim("ann", f"run-{number}", None) for number in range(40)) == 28
    assert fill(Claim(f"user-{number}", f"own-{number}", None) for number in range(40)) == 32
