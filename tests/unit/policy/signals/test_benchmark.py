from benchmarks.demand import activities


def test_the_benchmark_reads_what_precedes_each_assistant_turn():
    roles = ("user", "assistant") * 2
    messages = [{"role": role, "content": f"Text {n}"} for n, role in enumerate(roles)]

    texts = [activity.user_texts for activity in activities(messages)]

    assert texts == [("Text 0",), ("Text 0", "Text 2")]
