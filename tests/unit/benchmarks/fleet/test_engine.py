import math
from random import Random

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.fleet.engine import Engine, Hardware, Request, Span
from benchmarks.fleet.replica import metrics_page


def request(*spans, output=1):
    return Request([Span(*span) for span in spans], output)


def serve(engine, *requests):
    for each in requests:
        engine.submit(each, 0)
    engine.advance(math.inf)
    return requests[-1]


def test_a_lone_request_costs_its_prefill_in_chunks_and_a_step_for_each_further_token():
    served = serve(Engine(Hardware()), request(("a", 100_000), output=400))
    prefill = 100_000 * 30e-6 + 100_000**2 / 2 * 2e-9 + 13 * 8e-3
    decode = sum(8e-3 + 0.3e-3 + 30e-9 * (100_000 + made) for made in range(1, 400))
    assert served.first_token_at == pytest.approx(prefill)
    assert served.finished_at == pytest.approx(prefill + decode)


def test_an_arrival_joins_the_batch_at_the_next_step_and_its_prefill_slows_the_others():
    engine = Engine(Hardware(1000, 0.1, 0, 1, 0, 0))
    first, second = request(("a", 10), output=100), request(("b", 50))
    engine.submit(first, 0)
    assert engine.advance(20.5) == [first]
    engine.submit(second, 20.5)
    assert engine.advance(math.inf) == [second, first]
    assert (second.finished_at, first.finished_at) == pytest.approx((27, 106))


def test_only_the_shared_prefix_is_a_hit_and_the_last_token_never_is():
    engine = Engine(Hardware())
    serve(engine, request(("shared", 100), ("a", 50)))
    assert serve(engine, request(("shared", 100), ("b", 50))).cached_tokens == 100
    assert serve(engine, request(("shared", 100), ("a", 50))).cached_tokens == 149


def test_the_least_recently_used_context_is_evicted_from_its_tail():
    engine = Engine(Hardware(kv_tokens=1000))
    for spans in [[("a", 300), ("a2", 99)], [("b", 399)], [("c", 349)]]:
        serve(engine, request(*spans))
    assert engine.cache.cached([Span("a", 300), Span("a2", 99)]) == 250
    assert engine.cache.cached([Span("b", 399)]) == 399


def test_requests_start_in_order_once_they_fit_and_shared_blocks_count_once():
    engine = Engine(Hardware(kv_tokens=1000))
    first, second = (request(("shared", 600), (name, 100), output=50) for name in "ab")
    large, small = request(("c", 500)), request(("d", 10))
    serve(engine, first, second, large, small)
    assert second.first_token_at < first.finished_at < large.first_token_at <= small.first_token_at


def test_an_aborted_prefill_leaves_only_what_was_computed():
    engine, aborted = Engine(Hardware()), request(("a", 100_000))
    engine.submit(aborted, 0)
    engine.abort(aborted, 0.01)
    assert engine.advance(math.inf) == []
    assert serve(engine, request(("a", 100_000))).cached_tokens == 8192


def test_a_request_larger_than_the_cache_is_refused():
    with pytest.raises(ValueError, match="larger than the KV cache"):
        Engine(Hardware(kv_tokens=100)).submit(request(("a", 100)), 0)


def test_random_traffic_finishes_within_the_capacity():
    engine, random, requests = Engine(Hardware(kv_tokens=50_000)), Random(1), []
    for tick in range(300):
        engine.advance(tick / 3)
        spans = [((tick % 7 * index, index), 4000) for index in range(random.randint(1, 6))]
        requests.append(request(*spans, output=random.randint(1, 200)))
        engine.submit(requests[-1], tick / 3)
        assert engine.cache.held_tokens + engine.cache.idle_tokens <= 50_000
    engine.advance(math.inf)
    assert all(each.finished_at >= tick / 3 for tick, each in enumerate(requests))
    assert engine.cache.held_tokens == 0
    assert engine.counters.generated_tokens == sum(each.output_tokens for each in requests)


def test_metrics_count_only_running_requests_as_cache_use():
    def samples():
        families = text_string_to_metric_families(metrics_page(engine))
        return {s.name.removeprefix("vllm:"): s for family in families for s in family.samples}

    engine = Engine(Hardware(kv_tokens=25_600))
    engine.submit(request(("a", 12_000), output=800), 0)
    assert samples()["kv_cache_usage_perc"].value == 0.5
    serve(engine, request(("a", 12_000), ("b", 4000)))
    assert samples()["kv_cache_usage_perc"].value == 0
    assert samples()["prefix_cache_hits_total"].value == 12_000 / 16
    assert samples()["prefix_cache_queries_total"].value == 28_000 / 16
    assert samples()["cache_config_info"].labels["num_gpu_blocks"] == "100"
