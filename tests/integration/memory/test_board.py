from saar_router.memory._board import open_board
from tests.support.redis import RedisServer

ACL = "router on >pw ~saar:* +@read +@write +@scripting +time -@dangerous"


async def test_each_post_is_read_once_and_an_outage_is_no_error(tmp_path):
    errors = []
    with RedisServer(tmp_path, f"user {ACL}", password="admin") as server:
        board = open_board(server.url.replace("//", "//router:pw@"), lambda: errors.append(1))
        assert await board.trade("own", "", b"") == ("", [])
        first, _ = await board.trade("own", "", b"one")
        await board.trade("other", "", b"elsewhere")
        second, posts = await board.trade("own", first, b"two")
        assert [post for _, post in posts] == [b"two"]
        assert await board.trade("own", second, b"") == (second, [])
        assert server.client.ttl("saar:1:q1:{own}") > 0

        ahead_of_the_clock = f"{2**50}-0"
        assert (await board.trade("own", ahead_of_the_clock, b""))[0] == second
    assert await board.trade("own", second, b"three") is None
    assert errors
    await board.close()
