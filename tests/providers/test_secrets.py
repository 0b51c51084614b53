import base64
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from promptgauge.model.secrets import env_values, is_private, masked, redacted


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("http://h/a?v=1&key=SECRET#top", "http://h/a?v=1&key=[redacted]#top"),
        ("postgres://u:p@ss@db/x", "postgres://[redacted]@db/x"),
        ("exec:app -v --token abc --fast", "exec:app -v --token [redacted] --fast"),
        ("exec:app --api-key='a b' x", "exec:app --api-key='[redacted]' x"),
        ("exec:env HF_TOKEN=abc app", "exec:env HF_TOKEN=[redacted] app"),
        ("exec:curl -H 'Authorization: Bearer abc' h", "exec:curl -H 'Authorization: Bearer [redacted]' h"),
        ("exec:curl -u me:abc h", "exec:curl -u me:[redacted] h"),
        ('{"id": "x", "config": {"apiKey": "abc"}}', '{"id": "x", "config": {"apiKey": "[redacted]"}}'),
        ("exec:run --env=TOKEN=abc", "exec:run --env=TOKEN=[redacted]"),
        ("https://h/?code=abc&t=0123456789abcdef01234567", "https://h/?code=[redacted]&t=[redacted]"),
        ("http://" + "{{a}}" * 100, None),
        ("exec:app sk-0123456789abcdefgh", "exec:app [redacted]"),
        ("exec:app --token {{ env.T }} --max-tokens 5", None),
        ("http://h/?key={{env.K}}&v=2", None),
        ("exec:app --no-auth --fast", None),
        ("exec:python hf_inference_provider_v2.py", None),
        ("openai:chat:gpt-4o", None),
        ("file://auth.py:call_api", None),
    ],
)
def test_literal_secrets_are_masked(written, stored):
    assert masked(written) == (stored or written)
    assert masked(stored or written) == (stored or written)


def test_settings_are_private_by_name_or_by_value_at_any_depth():
    private = {
        "hf_token": "x",
        "openai_key": "x",
        "db": "redis://:pw@h",
        "all": [{"clientSecret": 1}],
        "a": "{{env.A}}",
    }
    public = {"max_tokens": 5, "apiKeyEnvar": "K", "prompt_cache_key": "k", "tools": [{"password": {}}], "monkey": "x"}
    assert [name for name, value in (private | public).items() if is_private(name, value)] == list(private)


def test_a_secret_is_removed_in_every_encoding():
    rng = random.Random(1)
    for _ in range(200):
        secret = "".join(rng.choices("abcXYZ019' /+=&\"\\é", k=rng.randint(10, 30)))
        for form in (secret, quote(secret), quote_plus(secret), json.dumps(secret)[1:-1]):
            assert redacted(f"<{form}>", [secret]) == "<[redacted]>"
        assert "[redacted]" in redacted(repr([json.dumps(json.dumps(secret))]), [secret])
        assert "[redacted]" in redacted(
            base64.b64encode(f"{'u' * rng.randint(1, 3)}:{secret}".encode()).decode(), [secret]
        )


def test_a_value_from_the_environment_gives_way_to_its_name():
    values = env_values({"A": "alpha-1", "B": "beta-22"}, {"env.A"})
    assert redacted("alpha-1 beta-22", values) == "{{env.A}} beta-22"
