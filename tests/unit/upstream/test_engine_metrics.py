import pytest

from saar_router.policy._admission.occupancy import Reading
from saar_router.upstream._queue.engine_metrics import read_metrics

TWO_VLLM_ENGINES = """\
# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting{engine="0",model_name="m"} 2.0
vllm:num_requests_waiting{engine="1",model_name="m"} 1.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 2.0
vllm:num_requests_running{engine="0",model_name="m"} 4.0
vllm:kv_cache_usage_perc{engine="0",model_name="m"} 0.75
vllm:kv_cache_usage_perc{engine="1",model_name="m"} 0.25
vllm:prefix_cache_queries_total{engine="0",model_name="m"} 1.5e+06
vllm:prefix_cache_queries_created{engine="0",model_name="m"} 1.7e+09
vllm:prefix_cache_hits_total{engine="0",model_name="m"} 900.0
vllm:cache_config_info{block_size="16",e="0",kv_cache_size_tokens="SIZE",num_gpu_blocks="200"} 1
vllm:cache_config_info{block_size="16",e="1",kv_cache_size_tokens="SIZE",num_gpu_blocks="200"} 1
"""
TWO_SGLANG_RANKS = """\
sglang:max_total_num_tokens{model_name="m",tp_rank="0"} 5000.0
sglang:max_total_num_tokens{model_name="m",tp_rank="1"} 5000.0
sglang:token_usage{model_name="m",tp_rank="0"} 0.25
sglang:num_running_reqs{model_name="m",tp_rank="0"} 3.0
sglang:num_queue_reqs{model_name="m",tp_rank="0"} 1.0
sglang:prompt_tokens_total{model_name="m"} 100.0
sglang:cached_tokens_total{cache_source="device",model_name="m"} 60.0
"""


@pytest.mark.parametrize(("size", "capacity"), [("None", 3200), ("1000", 2000)])
def test_vllm(size, capacity):
    assert read_metrics(TWO_VLLM_ENGINES.replace("SIZE", size)) == Reading(
        capacity=capacity, usage=0.5, running=4, waiting=3, queried_tokens=1.5e6, hit_tokens=900
    )


def test_sglang():
    assert read_metrics(TWO_SGLANG_RANKS) == Reading(
        capacity=5000, usage=0.25, running=3, waiting=1, queried_tokens=100, hit_tokens=60
    )


@pytest.mark.parametrize(
    "page",
    [
        "",
        "<html>Sign in</html>",
        "llamacpp:requests_processing 1",
        'vllm:cache_config_info{block_size="16",num_gpu_blocks="None"} 1',
        'vllm:cache_config_info{block_size="1",enable_prefix_caching="False",num_gpu_blocks="9"} 1',
        'vllm:cache_config_info{block_size="16',
        "sglang:max_total_num_tokens NaN",
        "sglang:max_total_num_tokens -5",
        "sglang:max_total_num_tokens 1e300",
        "sglang:max_total_num_tokens many",
    ],
)
def test_a_page_that_states_no_prefix_cache_gives_no_reading(page):
    assert read_metrics(page) is None
