"""What the recording and the tests share: the resources, and Redis's keys as JSON."""

from tests.support.manifests import decision, pool

LESSONS = 210
QUERIES = (
    "/v1/stats",
    "/v1/router_replay",
    "/v1/router_replay?session_id=settled",
    "/v1/routing/session-stats?session_id=settled",
)

CLUSTER = [
    pool("own", vllm={"toolCallParser": "hermes"}, quality=0.6, replicas=3),
    pool(
        "hosted",
        "https://models.invalid/v1",
        external={"apiKey": {"secretKeyRef": {"name": "provider", "key": "key"}}},
        quality=0.9,
        price={"input": 8, "cachedInput": 1.2, "output": 24},
    ),
    decision(
        "agentic",
        "own",
        {"name": "hosted", "minDemand": 0.7, "fallback": False},
        selector={"calibration": {"configMapKeyRef": {"name": "demand", "key": "model"}}},
        session={"policy": "Lookahead", "idleTimeoutSeconds": 900},
    ),
    decision("review", "hosted", priority=5, matches=[{"keywords": ["prüfe", "a\u2028b"]}]),
]


def manifests(backends):
    large = backends["large-1"], backends["large-2"]
    return [
        pool("small", backends["small"], quality=0.3, price={"input": 1, "output": 2}),
        pool("large", *large, quality=0.95, price={"input": 10, "cachedInput": 1, "output": 20}),
        decision("general", "small", "large"),
        decision("eager", "small", "large", models=["eager"], session={"policy": "PerRequest"}),
        decision("planned", "small", "large", models=["planned"], session={"policy": "Lookahead"}),
    ]


def dump(redis):
    for key in sorted(redis.keys()):
        kind = redis.type(key).decode()
        if kind == "string":
            value = redis.get(key).decode()
        elif kind == "hash":
            value = {field.decode(): each.decode() for field, each in redis.hgetall(key).items()}
        else:
            value = {name.decode(): at for name, at in redis.zrange(key, 0, -1, withscores=True)}
        yield {"key": key.decode(), "type": kind, "ttl": redis.ttl(key), "value": value}


def restore(redis, records):
    for record in records:
        key, value = record["key"], record["value"]
        if record["type"] == "string":
            redis.set(key, value)
        elif record["type"] == "hash":
            redis.hset(key, mapping=value)
        else:
            redis.zadd(key, value)
        redis.expire(key, record["ttl"])
