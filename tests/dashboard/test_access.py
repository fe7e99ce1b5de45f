import pytest

from streamapp.dashboard.access import Access
from streamapp.errors import StreamappError

TOKEN = "a-token-for-this-test"


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("localhost:8050", 200),
        ("127.0.0.1:8050", 200),
        ("[::1]:8050", 200),
        ("WALL.example:80", 200),
        ("rebound.example:8050", 421),
        ("localhost.example", 421),
        ("127.0.0.1.example", 421),
        ("", 421),
    ],
)
def test_without_a_token_only_known_host_names_are_served(offline, host, code):
    client = offline(Access(hosts=("wall.example",))).client
    assert [client.get(path, headers={"Host": host}).status_code for path in ("/", "/api/overview")] == [
        code
    ] * 2


@pytest.mark.parametrize("header", ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é".encode()])
def test_with_a_token_no_data_is_served_without_it(offline, header):
    client = offline(Access(TOKEN)).client
    paths = client.get("/api/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}).json()["paths"]
    answers = {
        client.get(f"{path}?token={TOKEN}", headers={"Authorization": header}).status_code for path in paths
    }
    assert answers == {401}


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/healthz", "/readyz"])
def test_the_empty_page_and_the_probes_need_no_token(offline, path):
    assert offline(Access(TOKEN)).client.get(path, headers={"Host": "wall.example"}).status_code == 200


@pytest.mark.parametrize("path", ["/", "/api/overview", "/nowhere"])
def test_every_answer_carries_the_security_headers(dashboard, path):
    headers = dashboard.client.get(path, headers={"Origin": "https://other.example"}).headers
    assert "default-src 'none'; script-src 'self';" in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"
    assert "access-control-allow-origin" not in headers


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_an_address_beyond_loopback_needs_a_token_or_the_opt_out(address):
    Access(TOKEN).check_address(address)
    Access(no_token=True).check_address(address)
    with pytest.raises(StreamappError, match="--no-token"):
        Access().check_address(address)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token": ""}, "16 to 512"),
        ({"token": "short"}, "16 to 512"),
        ({"token": TOKEN, "no_token": True}, "choose one"),
        ({"hosts": ("http://wall.example",)}, "only the name"),
    ],
)
def test_mistaken_settings_are_refused(options, message):
    with pytest.raises(StreamappError, match=message):
        Access(**options)
