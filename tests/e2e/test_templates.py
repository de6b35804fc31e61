"""The template interpreter against jinja2, set up as transformers sets it up."""

import datetime
import json
import random
import subprocess
import unicodedata

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

VARIABLES = {
    "s": " h\u00e9 \U0001f600,it's\u00a0\n",
    "n": [3, 1, 2],
    "d": {"b": [1.5, None, {}], "a": '<"\u00e9\U0001f600\x01>', "items": True},
    "w": [
        "b",
        "\u00c9",
        "a",
        "B",
        "\u00e9",
        "A",
        "\u0130",
        "i\u0307",
        "\u039f\u03a3",
        "\u03bf\u03c2",
    ],
    "p": [{"x": 2, "y": "b"}, {"x": 1, "y": "B"}, {"x": 2, "y": "a"}, {"x": 1.0, "y": "c"}],
    "messages": [
        {"role": "system", "content": " Be brief. "},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "<think>\nhm\n</think>\n\nYes", "calls": [{"x": 1}]},
    ],
}

EXPRESSIONS = r"""
s, n, d, none, true, u, (1,), (), {1: 2, 'a': {'b': 3}}
1e16, 1e15, 0.0001, 0.00001, 0.1 + 0.2, -0.0, 7 / 2, -7 // 2, -7 % 3, 1 + 2 * 3, 2 * 3 ~ 4
'a\n\t\x41\u00e9\101' "b", 1 ~ none ~ u, 'ab' * 2, n + [4], 1 < 2 < 2, 'a' not in d
s[::-1], s[-3:], s[2], s[1:9:2], n[-1], n[7], n[5:0:-2], n.0, 'y' if u, u or 0, 1 and 'x'
s.split(), s.split(',', 1), s.split(none, 1), s.strip(), s.lstrip(' h'), s.rstrip('\n')
s.startswith((' h', 'x')), s.endswith('x'), s.replace('', '-'), s.replace(' ', '', 1)
d.get('z'), d.get('z', 1), d.keys()|list, d.values()|list, d.items()|list, d['items']
d|tojson, d|tojson(indent=2), d|tojson(true, sort_keys=true, separators=(',', ':'))
u|default('x'), ''|d('x', true), n|join('-'), n|first, n|last, n|reverse|list, d|items|list
s|trim, s|length, 1|string, 'aB'|upper, 'aB'|lower, 'aB'|capitalize, s|replace('h', 1)
messages|map(attribute='role')|map('upper')|list, messages|join(',', attribute='role')
messages|selectattr('role', 'equalto', 'user')|list, messages|rejectattr('calls')|list
n|select('odd')|list, n|reject('gt', 1)|list, range(5, 0, -2)|list, dict(a=1), n|count
u is iterable, s is iterable, d is mapping, d is sequence, 1 is true, 6 is divisibleby 3
strftime_now('%d %b %Y, %A %-m'), d.items is mapping, d.pop is defined, u is not none
w|sort, w|sort(true), w|sort(case_sensitive=true), s|sort, d|sort, u|sort, [none, none]|sort
p|sort(attribute='x'), p|sort(true, attribute='x'), p|sort(attribute='x,y'), p|sort(attribute='z')
[(2, 'a'), (1, 'b')]|sort, [(2, 'a'), (1, 'b')]|sort(attribute=1), n|select|sort, n|sort, n
d|dictsort, {'b': 1, 'A': 2, 'B': 0, '\u6771': 1}|dictsort, {10: 1, 9: 2}|dictsort(reverse=true)
{'b': 1, 'a': 2, 'C': 3}|dictsort(true), {'a': 'Z', 'b': 'y', 'c': 'z'}|dictsort(by='value')
w|unique|list, w|unique(true)|list, p|unique(attribute='x')|list, [1, true, 1.0, u, u]|unique|list
n|min, n|max, w|min, w|max, w|min(true), p|min(attribute='x'), p|max(attribute='x'), []|min, u|max
1.9|int, -1.9|int, true|int, none|int, n|int(7), 'x'|int('y'), 2|float, true|float, d|float(none)
'a\n\nb\r\nc\u2028\x1cd\n'|indent, 'a\n\nb\r'|indent(2, true, true), ''|indent(first=true)
'a\nb'|indent('> '), 'a\n'|indent(blank=true), 'a\nb'|indent(-1), d|tojson(indent=1)|indent(3)
d.a|safe, 1|safe, u|safe, d.a|e, d.a|escape|e, "'&"|e, d|tojson|safe is string, 'a'|safe == 'a'
'<' + '>'|safe + '&', '<'|safe + '>'|safe, '<' ~ '>'|safe, '<'|safe * 2, ['<'|safe, '>']|join
' <a '|safe|trim, 'a'|safe|upper, 'a'|safe|string, 'a'|safe|replace('a', '<'), '<\n>'|safe|indent
('ab'|safe)[0], ('ab'|safe)[1:], 'ab'|safe|reverse, 'ab'|safe|first, 'ab'|safe|last, 'a'|safe|list
('a b'|safe).split(), ('<'|safe).join(['<', '<'|safe, 1]), ('<a'|safe).replace('a', '>')
('<{}{}{!r}'|safe).format('>', '>'|safe, 'a'), '<{}'.format('>'|safe), '<'.join(['>'|safe, '&'])
'{} and {}'.format(1, none, 3), '{1}{0}{1}'.format(n, u), '{{{a}}}}}'.format(a=s), ''.format()
'{0[0].role} {0[1][content]} {d.b[0]} {d[:]}'.format(messages, d=d), '{!r:>9}{!s:5}'.format('a', n)
'{:{}.{}f}|{:{w}}'.format(2.675, 8, 2, 'a', w=3), '{} {:d} {:>5}'.format(true, true, false)
""".strip().splitlines()

STATEMENTS = [
    "{% set x = 1 %}{% for i in n %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}",
    "{% set a = namespace(x=0) %}{% for i in n %}{% set a.x = a.x + i %}{% endfor %}{{ a.x }}",
    "{% for i in n if i > 1 %}{{ loop.index, loop.last, loop.revindex, loop.previtem }}"
    "{% endfor %}",
    "{% for k, v in d.items() %}{{ k }}={{ v }}{% endfor %}{% set a, b = 1, 2 %}{{ b }}",
    "{% for i in n %}{% break %}{% else %}e{% endfor %}{% for i in u %}{% else %}e{% endfor %}",
    "{% for i in n %}{% if i == 1 %}{% continue %}{% elif i %}{{ i }}{% endif %}{% endfor %}",
    "{% macro m(a, b=2) %}{{ a }}{{ b }}{{ m(a - 1, b=0) if a }}{% endmacro %}{{ m(2) }}",
    "{% set x | trim %} a {{ n }} {% endset %}[{{ x }}]\r\n\r\n",
    # A whole chat: alternating roles, a folded system message and removed reasoning.
    """{%- if messages[0]['role'] == 'system' %}
    {%- set system = messages[0].content | trim + '\\n\\n' %}
    {%- set messages = messages[1:] %}
{%- endif %}
{% for turn in messages %}
    {% if (turn.role == 'user') != (loop.index0 % 2 == 0) %}
        {{ raise_exception('Roles must alternate') }}
    {% endif %}
<{{ turn.role }}>{{ system if loop.first }}{{ turn.content.split('</think>')[-1].lstrip('\\n') }}
    {% for call in turn.calls %}{{ call | tojson }}{% endfor %}
{% endfor %}
""",
    # Another: a dated header, tools as JSON, and a backward search for the last question.
    """{%- if not date is defined %}{% set date = strftime_now("%d %b %Y") %}{% endif %}
{{- "Date: " + date + "\\n" ~ d | tojson(indent=4) }}
{%- set state = namespace(question=none) %}
{%- for turn in messages[::-1] if turn.content is string %}
    {%- if state.question is none and turn.role in ["user", "tool"] %}
        {%- set state.question = messages | length - loop.index %}
    {%- endif %}
{%- endfor %}
{%- for turn in messages %}
    {{- "[" + ("model" if turn.role == "assistant" else turn.role) + "]" }}
    {%- if loop.index0 > state.question and "calls" in turn %}{{ turn.calls | tojson }}{% endif %}
{%- endfor %}""",
]


class Raised(Exception):
    pass


def raise_exception(message):
    raise Raised(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def reference(template, variables):
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = datetime.datetime(2024, 7, 26).strftime
    compiled = environment.from_string(template)
    try:
        return ["rendered", compiled.render(variables)]
    except Raised as raised:
        return ["raised", str(raised)]
    except Exception:
        return ["failed"]


@pytest.fixture
def render(sheaf):
    def run(templates):
        lines = [json.dumps({"template": text, "variables": VARIABLES}) for text in templates]
        tool = sheaf.path.parent / "tests" / "render_template"
        output = subprocess.check_output([tool], input="\n".join(lines).encode(), timeout=60)
        return [json.loads(line) for line in output.splitlines()]

    return run


def assert_as_jinja2(render, templates):
    for template, found in zip(templates, render(templates), strict=True):
        expected = reference(template, VARIABLES)
        assert found[: len(expected)] == expected, template


def test_constructs(render):
    templates = ["{{ " + text + " }}" for text in EXPRESSIONS] + STATEMENTS
    assert all(reference(text, VARIABLES)[0] == "rendered" for text in templates)
    assert_as_jinja2(render, templates)


def test_mistakes_and_raised_exceptions(render):
    mistakes = ["u.x", "'a' + 1", "n|select|length", "1 // 0", "raise_exception('No ' ~ 1)"]
    mistakes += ["[1, 'a']|sort", "p|sort", "1|sort", "n|sort(by=1)", "n|dictsort", "u|dictsort"]
    mistakes += ["d|dictsort(by='x')", "d|dictsort(by='value')", "[n, n]|unique|list", "p|min"]
    mistakes += ["n|unique|length", "[1, none]|max", "u|int", "u|float", "1|indent", "u|indent"]
    mistakes += ["s|indent(1.5)", "s|safe(1)", "s|safe + 1", "'{:3}'.format(none)"]
    mistakes += ["('{:3}'|safe).format(s|safe)"]
    fields = ["{", "}", "{1}", "{a}", "{}{0}", "{0}{}", "{0!}", "{0!x}", "{0.}", "{0[1}", "{0[1]a}"]
    fields += ["{0{}}", "{:{}}", "{0:{0:{0}}}", "{:.}", "{:s}", "{:.2d}", "{0.a.b}"]
    mistakes += [f"'{field}'.format(1)" for field in fields]
    assert all(reference("{{ " + text + " }}", VARIABLES)[0] != "rendered" for text in mistakes)
    assert_as_jinja2(render, ["{{ " + text + " }}" for text in mistakes])


def test_text_as_numbers(render):
    texts = [
        "",
        " 12\n",
        "-7",
        "+7",
        "- 7",
        "007",
        "1_000",
        "1__0",
        "_1",
        "1_",
        "42.9",
        "-.5",
        "5.",
    ]
    texts += ["1e3", "1_0.2_5E-1", "1_.0", "1e", "0x1F", "-0X_1f", "0x", "0x__1", "0x0x1", "0b11"]
    texts += ["0o17", "0x1p3", "z", "1 2", "1\0", "\x1c1", "\xa01\u3000", "\u0664\u0662", "\xb2"]
    texts += ["\U0001d7e3", "nan(1)", "-9007199254740993"]
    bases = ["", "-1", "base=0", "-1, 2", "-1, 8", "-1, 16", "-1, 36", "-1, 1", "-1, none"]
    filters = ["float", "float('no')", *(f"int({arguments})" for arguments in bases)]
    cases = [f"{text!a}|{name}" for text in texts for name in filters]
    cases = [case for case in cases if not ("9007" in case and case.endswith(("16)", "36)")))]
    cases += ["'inf'|int(3)", "'NaN'|int(3)", "'1e999'|int(3)"]
    assert_as_jinja2(render, ["{{ " + case + " }}" for case in cases])


def test_case_is_ignored_by_the_same_unicode_on_every_host(render):
    """Unicode 3.2, which Python keeps, is older than any host's."""
    letters = [
        chr(code) for code in range(0x11000) if unicodedata.ucd_3_2_0.category(chr(code)) == "Lu"
    ]
    pairs = "".join(letter + letter.lower() for letter in letters if len(letter.lower()) == 1)
    assert_as_jinja2(render, ["{{ '" + pairs + "'|unique|join }}"])

    newer = "\u1c90\u10d0\ua7c0\ua7c1"
    assert render(["{{ '" + newer + "'|unique|join }}"]) == [["rendered", newer]]


def test_format_specs(render):
    rng = random.Random(2)
    values = ["'h\u00e9llo'", "0", "-1234567", "255", "true", "-0.0", "1234.5678", "1e-7", "1e22"]
    templates = []
    for _ in range(1000):
        align = rng.choice(["", "", "<", "^", "*>", "\u00e9^", "_="])
        sign = rng.choice(["", "", "", "+", "-", " "])
        width = rng.choice(["", "3", "12", "012"])
        kind = rng.choice(["", "", *"sdboxXeEfFgG%"])
        grouping = rng.choice(["", "", ",", "_"]) if width != "012" and kind in "deEfFgG%" else ""
        precision = rng.choice(["", "", ".0", ".3"]) if kind else ""
        spec = align + sign + width + grouping + precision + kind
        templates.append(f"{{{{ '{{:{spec}}}'.format({rng.choice(values)}) }}}}")
    assert_as_jinja2(render, templates)


def test_generation_block_only_renders_its_body(render):
    assert render(["a{% generation %}{{ n[0] }}{% endgeneration %}"]) == [["rendered", "a3"]]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["s", "n", "d", "u", "x", "none", "true", "0", "2", "-1", "'a'", "1.5"])
    forms = ["@ + @", "@ ~ @", "@ == @", "@ and @", "(not @)", "(@ in @)", "(@ if @ else @)"]
    forms += ["[@, @]", "(@)[@]", "s[@:@]", "(@|length)", "(@|trim)", "(@|tojson)", "(@ is none)"]
    forms += ["(@|safe)", "(@|int)", "(@|sort)", "(@|min)", "'{}<'.format(@)"]
    head, *rest = rng.choice(forms).split("@")
    return head + "".join(random_expression(rng, rng.randrange(depth)) + part for part in rest)


def random_template(rng, depth):
    def tag(text, mark="%"):
        signs = ["", "", "-", "+"]
        space = rng.choice(["", " ", "\n", "\n  ", "a\t", "\r\n"])
        return f"{space}{{{mark}{rng.choice(signs)} {text} {rng.choice(signs)}{mark}}}"

    value = random_expression(rng, 2)
    if depth == 0:
        return rng.choice([f" {{{{ {value} -}}}}\n", tag(f"set x = [x, {value}]"), tag("c", "#")])
    body = random_template(rng, depth - 1) + random_template(rng, rng.randrange(depth)) + "{{ x }}"
    if rng.random() < 0.5:
        return tag(f"if ({value})") + body + tag("else") + "\n" + tag("endif")
    return tag("for i in n") + body + tag("endfor")


def test_random_templates(render):
    rng = random.Random(1)
    assert_as_jinja2(render, [random_template(rng, rng.randrange(3)) for _ in range(400)])


def test_refusals_and_limits(render):
    many = "{% set r = range(100000) %}{% for i in r %}"
    cases = {
        "\n{% include 'a' %}": 'line 2: the statement "include" is not supported',
        "\n\n{{ s|wordwrap }}": 'line 3: the filter "wordwrap" is not supported',
        "{{ s is lower }}": 'the test "lower" is not supported',
        "{{ n.append(1) }}": 'the method "append" is not supported',
        "{{ '{:c}'.format(60) }}": 'the format spec "c" is not supported for an integer',
        "{{ 'inf'|float }}": "not finite",
        "{{ ('9' * 19)|int }}": "more than 64 bits",
        "{{ 1e19|int }}": "more than 64 bits",
        "{{ '{:20000000}'.format(1) }}": "more than 20000000 steps",
        "{{ '{:.20000000f}'.format(1) }}": "more than 20000000 steps",
        "{{ ('a\\n' * 1000)|indent(' ' * 99999) }}": "more than 32 MiB",
        "{{ range(100000)|unique|list }}": "more than 20000000 steps",
        "{% if s %}": 'expected "endif"',
        "a" * (2**20 + 1): "larger than 1048576 bytes",
        "{{ " + "(" * 5000 + " }}": "nested more than 400 deep",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}": "nested more than 400 deep",
        "{{ range(100001) }}": "more than 100000 numbers",
        many + "{% for j in r %}{% endfor %}{% endfor %}": "more than 20000000 steps",
        "{{ 'a' * 1000 * 100000 }}": "more than 32 MiB",
        "{% set t = 'a' * 99999 %}" + many + "{% set x = t + t %}{% endfor %}": "256 MiB of memory",
    }
    for (outcome, message), cause in zip(render(cases), cases.values(), strict=True):
        assert outcome in ("refused", "failed")
        assert cause in message
    assert render(["{{ s|wordwrap if u }}ok"]) == [["rendered", "ok"]]
