import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import Runaway, ScriptFailed
from promptgauge.sandbox.javascript import run_javascript
from promptgauge.templates.render import as_text, needed_variables, render

VARIABLES = {
    "o": {"list": ["a", "b"], "n": 1.5, "t": True, "z": None},
    "s": 'café "NOIR" time',
    "e": "",
    "j": '{"k": "v"}',
    "n": 2,
    "turns": [{"role": "user", "text": "hi"}, {"role": "bot", "text": "yo"}],
    "empty": [],
}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{o.t}} {{o.z}} {{o.list}} {{o.nope.deeper}}{{nope}}\n", "true  a,b \n"),
        ("{{ o }}", '{"list":["a","b"],"n":1.5,"t":true,"z":null}'),
        ("{{ o.list | dump(2) }} {{ s | dump }}", '[\n  "a",\n  "b"\n] "café \\"NOIR\\" time"'),
        ("{{ o.list | join(', ') }} {{ o.list | join }} {{ o.list | length }} {{ o.list | first }}", "a, b ab 2 a"),
        ("{{ s | title }} {{ s | capitalize }}", 'Café "noir" Time Café "noir" time'),
        ("{{ nope | default('d') }} [{{ e | default('d') }}] {{ e | d('d', true) }} {{ nope or 'x' }}", "d [] d x"),
        (
            "{{ s | truncate(6) }} {{ 2.567 | round(1) }} {{ '4' | int + 1 }} {{ n / 2 }} {{ 'a' + n }}",
            "café... 2.6 5 1 a2",
        ),
        (
            "{{ s.toUpperCase() }} {{ s.split(' ')[0] }} {{ (j | load).k }} {{ turns.length }}",
            'CAFÉ "NOIR" TIME café v 2',
        ),
        ("{% for m in turns %}{{loop.index}}.{{m.role}}{{ ';' if not loop.last }}{% endfor %}", "1.user;2.bot"),
        ("{% for m in empty %}x{% else %}none{% endfor %}{% if empty %} truthy{% endif %}", "none truthy"),
        ("{% for k, v in o %}{{k}}={{v}} {% endfor %}", "list=a,b n=1.5 t=true z= "),
        ("{% if n === '2' %}a{% elseif n == '2' and 'a' in o.list %}b{% endif %}", "b"),
        ("{% set t = 0 %}{% for i in range(4) %}{% set t = t + i %}{% endfor %} {{- t }}", "6"),
        ("{% macro hi(a, b='!') %}{{a}}{{b}}{% endmacro %}{{ hi(1) }}{{ hi(2, b='?') }}", "1!2?"),
        ("{% set x %}a{% endset %}{% filter upper %}{{x}}b{% endfilter %}{# c #}{% raw %}{{d}}{% endraw %}", "AB{{d}}"),
        ("{{ turns | sort(false, false, 'role') | join('+', 'text') }}\r\n{{ {a: 1}.a }}", "yo+hi\r\n1"),
        ("{{ 'x' * 10**10 }}", "NaN"),
    ],
)
def test_a_template_means_what_it_means_in_nunjucks(template, expected):
    assert render(template, VARIABLES) == expected


@given(st.text(), st.sampled_from(["<{{v}}>", "<{{ v | safe }}>"]))
def test_a_value_is_never_a_template(text, template):
    value = text + "{{ 6 * 7 }} {% if"
    assert render(template, {"v": value}) == f"<{value}>"


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_prints_as_in_javascript(number):
    assert as_text(number) == run_javascript("String(output)", "default", [number], None)


@pytest.mark.parametrize(
    ("template", "needed"),
    [
        ("{{a}} {{b.c}} {{true}}", {"a", "b"}),
        ("{{ a | default(b) }} {{ c or 'x' }} {% if d %}{{d}}{{e}}{% endif %}", {"b", "e"}),
        ("{% for x in xs %}{{x}}{{loop.index}}{% endfor %}{% set y = 1 %}{{ y === 1 }}", {"xs"}),
    ],
)
def test_only_unguarded_variables_are_needed(template, needed):
    assert needed_variables(template) == needed


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n{% if x %}", "Line 2"),
        ("{{ x", "end of print"),
        ("{{ x | uper }}", "Did you mean `upper`"),
        ("{% include 'a.txt' %}", "`include` is not supported"),
        ("{{" + "(" * 5000 + "1" + ")" * 5000 + "}}", "nested too deeply"),
    ],
    ids=["unclosed block", "unclosed tag", "filter", "include", "deep"],
)
def test_a_broken_template_is_refused_with_its_cause(template, message):
    with pytest.raises(InvalidInput, match=message):
        needed_variables(template)


def test_a_template_cannot_run_code_of_its_own():
    assert render("{{ s['constructor'] }}{{ s.__class__ }}{{ range['constructor'] }}", VARIABLES) == ""
    with pytest.raises(ScriptFailed, match="no method constructor"):
        render("{{ range.constructor('return 1')() }}", {})


@pytest.mark.parametrize(
    "template",
    [
        "{% set s = 'x' %}{% for i in range(99) %}{% set s = s ~ s %}{% endfor %}",
        "{% for i in range(10**10) %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ 'x'.repeat(10**10) }}",
        "{{big}}" * 100,
    ],
    ids=["doubling", "loop", "recursion", "repeat", "plain"],
)
def test_a_runaway_template_is_stopped(template):
    async def run():
        render(template, {"big": "x" * 1_000_000})

    with pytest.raises(Runaway):
        asyncio.run(run())
