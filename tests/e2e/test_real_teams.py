"""A team signs in with JWTs and steers its own traffic, on a cluster that runs pods."""

import json
import secrets
import time

import jwt
import pytest

from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.installation import installed
from tests.e2e.harness.objects import await_reason, decision, resource
from tests.support.issuer import private_key, public_key

pytestmark = pytest.mark.timeout(1500)

ISSUER = "http://issuer:8000"
BODY = {"model": "auto", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(scope="module")
def team(real_cluster):
    team = real_cluster[0].new_namespace(f"payments-{secrets.token_hex(3)}")
    yield team
    team.kubectl("delete", "namespace", team.namespace, "--wait=false")


@pytest.fixture(scope="module")
def saar(real_cluster, team):
    sign_in = [f"jwt.issuer={ISSUER}", "jwt.audience=saar", f"jwt.jwksUrl={ISSUER}/keys"]
    with installed(real_cluster, f"teamNamespaces={{{team.namespace}}}", *sign_in) as saar:
        serve = 'cd /tmp && echo "$0" > keys && exec python -m http.server 8000'
        command = ["sh", "-c", serve, json.dumps({"keys": [public_key("first")]})]
        flags = [f"--image={saar.images.saar}", "--port=8000", "--expose"]
        saar.cluster.kubectl("run", "issuer", *flags, "--command", "--", *command)
        yield saar
        saar.print_logs()


def test_a_team_steers_itself_and_nobody_else(saar, team):
    def ask(group):
        claims = {"iss": ISSUER, "aud": "saar", "sub": "ada", "exp": time.time() + 60}
        token = jwt.encode(claims | {"groups": [group]}, private_key("first", "RS256"), "RS256")
        reply = saar.call("/v1/chat/completions", BODY, authorization=f"Bearer {token}")
        return [reply.headers.get(f"x-vsr-selected-{what}") for what in ("decision", "model")]

    payments = {"claims": {"groups": "payments"}, "namespaces": [team.namespace]}
    saar.cluster.apply(
        saar.pool("small"),
        saar.pool("large", price={"input": 1000, "output": 1000}),
        decision("general", "small"),
        resource("Caller", "payments", payments | {"budget": {"amount": 1000}}),
        resource("Caller", "search", {"claims": {"groups": "search"}}),
    )
    team.apply(decision("general", "large"))
    saar.wait("Ready", "modelpools", "--all")
    await_reason(team, "rd/general", "Programmed", "Programmed")

    steered = [[f"{team.namespace}/general", "large"], ["general", "small"]] * 4
    eventually(lambda: [ask(group) for group in ("payments", "search") * 4] == steered)
    eventually(lambda: team.get("rd/general")["status"]["traffic"]["share"] == "large 100%")
    eventually(lambda: saar.cluster.get("caller/payments")["status"]["traffic"]["spent"] > 0)
    print(saar.cluster.kubectl("get", "callers"), team.kubectl("get", "routingdecisions"))
