"""Every store counts the pools that claim one tool call's record in the same way."""

from random import Random

from saar_router.policy._session.ownership import succeed
from saar_router.policy.state import Owner


async def test_a_store_counts_rivals_as_the_policy_does(any_url, connect):
    writer, _ = connect(any_url)
    reader = connect(any_url)[0] if any_url else writer
    random, expected = Random(1), {}
    for _ in range(200):
        key = f"{{scope}}c{random.randrange(60)}"
        pool, broken = random.choice(["a", "ab"]), random.choice([False, False, True])
        record = Owner(pool, broken=broken, claimants=1)
        expected[key] = succeed(expected.get(key), record)
        await writer.write(None, {key: record})
    assert (await reader.read(None, list(expected))).owners == expected
    assert {owner.claimants for owner in expected.values()} == {1, 2}
