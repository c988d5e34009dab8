from saar_router.server._observers.result import publish


def test_an_observer_that_fails_stops_neither_the_turn_nor_the_others(caplog):
    seen = []
    publish([lambda result: 1 / 0, seen.append], "result")
    assert seen == ["result"]
    assert "ZeroDivisionError" in caplog.text
