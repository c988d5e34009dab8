import pytest

from saar_router.policy._signals.progress import has_failed, is_struggling
from saar_router.policy.turn import Activity, ToolStep

FILLER = "an ordinary line of output\n" * 10


@pytest.mark.parametrize(
    "output",
    [
        "Error: reservation not found",
        "ERROR 1045 (28000): Access denied",
        "error[E0308]: mismatched types",
        "<tool_use_error>File has not been read yet.</tool_use_error>",
        "An error occurred while running the tool.",
        "Traceback (most recent call last):\n" + FILLER,
        FILLER + "ModuleNotFoundError: No module named 'x'\n",
        FILLER + "=== 2 failed, 40 passed in 1.2s ===",
        "FAILED tests/test_a.py::test_b",
        "Exit code 1\n" + FILLER,
        "Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 127\nOutput:\n" + FILLER,
        '{"output": "", "metadata": {"exit_code": 2}}',
        '{"error": {"message": "no such user"}}',
        '{"success": false}',
        '{"ok": false}',
        "bash: pytset: command not found",
        "cat: x: No such file or directory",
        "main.c:3:5: error: expected ';'",
        "fatal: not a git repository",
        "Segmentation fault (core dumped)",
        "Tests failed",
        "错误：找不到文件",
        "ビルドに失敗しました",
    ],
)
def test_failures_are_recognised(output):
    assert has_failed(ToolStep("tool", "{}", output))


@pytest.mark.parametrize(
    "output",
    [
        "",
        "40 passed, 0 failed",
        "Failed: 0, Passed: 12",
        "No errors found",
        "errors.py\nerror_handler.py",
        "error.log",
        "Process exited with code 0",
        '{"error": null, "result": 3}',
        '{"error": "", "is_error": false}',
        '[{"flight": "A1", "status": "failed"}]',
        "src/a.py:12:    raise ValueError('bad')",
        "try:\n    run()\nexcept OSError:\n    pass",
        FILLER + "Error: quoted in the middle of a file\n" + FILLER,
        "通过 12，失败 0",
    ],
)
def test_talk_of_errors_is_no_failure(output):
    assert not has_failed(ToolStep("tool", "{}", output))


def activity(pattern):
    """x fails, ! is flagged, a dot is a new success, and a letter is one same successful step."""
    return Activity(
        steps=tuple(
            ToolStep(
                "tool", mark if mark.isupper() else str(n), "Error: no" * (mark == "x"), mark == "!"
            )
            for n, mark in enumerate(pattern)
        )
    )


@pytest.mark.parametrize("pattern", ["xx", "!!", "....xx", "x.x", "x.x.", "AAA", "..ABAB"])
def test_repeated_errors_and_spinning_are_struggling(pattern):
    assert is_struggling(activity(pattern)) is True


@pytest.mark.parametrize("pattern", ["..", "x..", "xx..", "xxxxxx...", ".A.A.A", "AAA.."])
def test_new_successes_are_steady_progress(pattern):
    assert is_struggling(activity(pattern)) is False


@pytest.mark.parametrize("pattern", ["", ".", "x", "....x", "x."])
def test_one_step_is_no_evidence(pattern):
    assert is_struggling(activity(pattern)) is None


def test_polling_that_sees_change_is_not_spinning():
    steps = tuple(ToolStep("status", "{}", f"{n}0% done") for n in range(6))
    assert is_struggling(Activity(steps=steps)) is False
