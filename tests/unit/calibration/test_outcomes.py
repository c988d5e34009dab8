import gzip

import pytest

from saar_router.calibration.outcomes import Outcome, read_outcomes

EXPECTED = [Outcome('Say "a, b"\n继续', 0, 1), Outcome("Why?", 0.5, 1)]
JSON_LINES = (
    '{"prompt": "Say \\"a, b\\"\\n继续", "weak": false, "strong": true}\n\n'
    '{"id": 2, "Prompt": "Why?", "weak": 0.5, "strong": "1"}'
)
CSV = 'prompt,weak,strong\n"Say ""a, b""\n继续",0,1\nWhy?,0.5,1\n'


def read(tmp_path, data, name="outcomes"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_outcomes(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        JSON_LINES,
        CSV,
        "\ufeff" + JSON_LINES.replace("\n", "\r\n"),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        'Results;;\n\nStrong; Weak ;PROMPT;\nYES;no;"Say ""a, b""\n继续";\n;;;\nTRUE;0,5;Why?;\n',
        'prompt\tweak\tstrong\n"Say ""a, b""\n继续"\tfail\tpass\nWhy?\t50%\t100%\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_gzip(tmp_path):
    assert read(tmp_path, gzip.compress(CSV.encode()), "outcomes.csv.gz") == EXPECTED


def test_a_prompt_may_be_very_long(tmp_path):
    assert len(read(tmp_path, f"prompt,weak,strong\n{'x' * 200_000},0,1")[0].prompt) == 200_000


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV + "Total,0.5,2\n", "line 5: 'Total' looks like a summary row"),
        (CSV + ",0,1\n", "line 5: prompt is empty"),
        (CSV + "How?,,1\n", "line 5: weak is missing"),
        (CSV + "How?,0,nan\n", "line 5: strong is 'nan'"),
        (CSV + 'How?,0,"1,000"\n', "line 5: strong is '1,000'"),
        (CSV + "Add 1,2,0,1\n", "line 5: more cells than the header"),
        (CSV + '"How?,0,1\nWho?,0,1\n', "line 5: broken quoting"),
        ("prompt,weak,weak,strong\n", "two columns are named weak"),
        ("prompt,small,large\n", "a header of prompt, weak, strong"),
        ('{"prompt": "a", "weak": 0, "strong": 1}\n{"prompt"', "line 2: JSON Lines needs"),
        ('{"prompt": ["a"], "weak": 0, "strong": 1}', "line 1: prompt is not text"),
        (CSV.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_doubt_names_the_line_and_the_cause(tmp_path, data, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, data)
