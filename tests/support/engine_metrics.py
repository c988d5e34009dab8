"""A scripted backend that also publishes vLLM's metrics."""

from aiohttp import web

from tests.support.backend import Backend


def vllm_page(capacity, usage=0, running=0, waiting=0):
    return (
        f'vllm:cache_config_info{{block_size="10",num_gpu_blocks="{capacity // 10}"}} 1.0\n'
        f'vllm:kv_cache_usage_perc{{engine="0"}} {usage}\n'
        f'vllm:num_requests_running{{engine="0"}} {running}\n'
        f'vllm:num_requests_waiting{{engine="0"}} {waiting}\n'
    )


class MeteredBackend(Backend):
    def __init__(self, page=None):
        """Without a page, /metrics is a 404."""
        self.page = page
        self.scrapes = 0
        super().__init__()

    async def _handle(self, request):
        if request.path != "/metrics":
            return await super()._handle(request)
        self.scrapes += 1
        return web.Response(text=self.page or "", status=200 if self.page else 404)
