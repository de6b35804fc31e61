"""scripts/check-layers, which the lint runs on the tree, on small trees."""

import subprocess

import pytest
from conftest import ROOT

pytestmark = pytest.mark.release_only


def check(root, path, line):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(f"#include <sys/stat.h>\n{line}\n")
    command = [ROOT / "scripts" / "check-layers", root]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("base/a.c", '#include "job/spec.h"', "job/ lies above base/"),
        ("store/a.h", '#include "cli/flag.h"', "cli/ lies above store/"),
        ("store/a.c", '#include "engine/engine.h"', "engine/ lies beside store/"),
        ("model/a.cu", "  #  include <grammar/grammar.h>", "grammar/ lies beside model/"),
        ("model/a.c", '#include "sheaf.pb-c.h"', "proto/ lies beside model/"),
        ("base/a.c", '#include "base/../cli/flag.h"', "name it from the root of the tree"),
        ("cli/a.c", '#include "tests/support/test.h"', "it is in no layer"),
    ],
)
def test_an_include_that_does_not_point_down_is_named(tmp_path, path, line, fault):
    done = check(tmp_path, path, line)
    assert done.returncode == 1
    [message] = done.stderr.splitlines()
    assert message.startswith(f"{path}:2: may not include ")
    assert message.endswith(fault)


@pytest.mark.parametrize("header", ["job/spec.h", "model/model.h", "sheaf.pb-c.h", "base/file.h"])
def test_a_layer_includes_itself_and_all_below(tmp_path, header):
    done = check(tmp_path, "job/a.c", f'#include "{header}"')
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("use", ['#include "job/a.h"', "void b_stop(void)\n{\n    a_run();\n}"])
def test_a_circle_of_includes_or_calls_is_named(tmp_path, use):
    check(tmp_path, "job/a.h", "")
    check(tmp_path, "job/b.h", "")
    assert check(tmp_path, "job/a.c", '#include "job/b.h"\nvoid a_run(void)\n{\n}').returncode == 0
    assert check(tmp_path, "job/b.c", "/* a_run() calls this. */").returncode == 0
    assert "circle: job/a -> job/b -> job/a" in check(tmp_path, "job/b.c", use).stderr


def test_a_struct_is_defined_in_one_header(tmp_path):
    check(tmp_path, "base/a.h", "struct span {\n};")
    assert "also defined in base/a.h" in check(tmp_path, "job/b.h", "struct span {\n};").stderr
