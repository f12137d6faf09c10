from tabverdict import progress


def test_a_log_gets_whole_lines_and_only_while_work_is_left(monkeypatch, capsys):
    clock = iter(range(0, 1000, 20))
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    items = list(progress.progress("abcdef", "mlp", 6, "epoch"))
    monkeypatch.undo()
    assert items == list("abcdef")
    assert capsys.readouterr().err == (
        "mlp: 2 of 6 epochs, at most about 01:20 left\n"
        "mlp: 4 of 6 epochs, at most about 00:40 left\n"
    )
