"""Reads the load of a vLLM or SGLang replica from its Prometheus page."""

import math
import re
from collections import defaultdict
from statistics import fmean

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from saar_router.policy._admission.occupancy import Reading

# A page has a thousand lines of histograms, and the parser is slow.
_WANTED = re.compile(
    r"^(?:vllm:(?:cache_config_info|(?:kv|gpu)_cache_usage_perc|num_requests_(?:running|waiting)"
    r"|prefix_cache_(?:queries|hits)_total)"
    r"|sglang[:_](?:max_total_num_tokens|token_usage|num_(?:running|queue)_reqs"
    r"|(?:prompt|cached)_tokens_total))[{ ].*",
    re.MULTILINE,
)
_LARGEST = 2**53

_Series = defaultdict[str, list[Sample]]


def metrics_root(endpoint: str) -> str:
    return endpoint.removesuffix("/v1")


def read_metrics(page: str) -> Reading | None:
    """None for a page that does not state the size of a KV cache."""
    series: _Series = defaultdict(list)
    try:
        for family in text_string_to_metric_families("\n".join(_WANTED.findall(page))):
            for sample in family.samples:
                if math.isfinite(sample.value) and 0 <= sample.value < _LARGEST:
                    series[sample.name.replace("sglang_", "sglang:")].append(sample)
    except (ValueError, IndexError, OverflowError):
        return None
    reading = _vllm(series) if "vllm:cache_config_info" in series else _sglang(series)
    return reading if 0 < reading.capacity < _LARGEST else None


def _total(samples: list[Sample]) -> float:
    return sum(sample.value for sample in samples)


def _number(sample: Sample, label: str) -> int:
    """vLLM writes a setting that has no value as `None`."""
    text = sample.labels.get(label, "")
    return int(text) if re.fullmatch("[0-9]{1,15}", text) else 0


def _vllm(series: _Series) -> Reading:
    engines = series["vllm:cache_config_info"]
    # With data parallelism the size in tokens is one engine's, and the blocks are those of all.
    capacity = sum(_number(engine, "kv_cache_size_tokens") for engine in engines) or max(
        _number(engine, "num_gpu_blocks") * _number(engine, "block_size") for engine in engines
    )
    usage = series["vllm:kv_cache_usage_perc"] or series["vllm:gpu_cache_usage_perc"]
    is_caching = engines[0].labels.get("enable_prefix_caching") != "False"
    return Reading(
        capacity=capacity if is_caching else 0,
        usage=min(1, fmean([sample.value for sample in usage] or [0])),
        running=int(_total(series["vllm:num_requests_running"])),
        waiting=int(_total(series["vllm:num_requests_waiting"])),
        queried_tokens=_total(series["vllm:prefix_cache_queries_total"]),
        hit_tokens=_total(series["vllm:prefix_cache_hits_total"]),
    )


def _by_engine(samples: list[Sample]) -> list[float]:
    """Each tensor or pipeline rank may repeat its engine's figure, and each priority a part."""
    engines: dict[str, float] = {}
    for sample in samples:
        engine = sample.labels.get("dp_rank", "")
        engines[engine] = max(engines.get(engine, 0), sample.value)
    return list(engines.values())


def _sglang(series: _Series) -> Reading:
    return Reading(
        capacity=int(sum(_by_engine(series["sglang:max_total_num_tokens"]))),
        usage=min(1, fmean(_by_engine(series["sglang:token_usage"]) or [0])),
        running=int(sum(_by_engine(series["sglang:num_running_reqs"]))),
        waiting=int(sum(_by_engine(series["sglang:num_queue_reqs"]))),
        queried_tokens=_total(series["sglang:prompt_tokens_total"]),
        hit_tokens=_total(series["sglang:cached_tokens_total"]),
    )
