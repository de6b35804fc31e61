"""scripts/check-layers, which the lint runs on the tree, on small trees with one include each."""

import subprocess

import pytest
from conftest import ROOT


def check(root, path, line):
    (root / path).parent.mkdir(parents=True)
    (root / path).write_text(f"#include <sys/stat.h>\n{line}\n")
    command = [ROOT / "scripts" / "check-layers", root]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("base/a.c", '#include "job/spec.h"', "job/ lies above base/"),
        ("store/a.h", '#include "cli/flag.h"', "cli/ lies above daemon/"),
        ("daemon/a.c", '#include "engine/engine.h"', "worker/ lies beside daemon/"),
        ("worker/a.c", '#include "store/intake/intake.h"', "daemon/ lies beside worker/"),
        ("decoding/a.c", '#include "model/model.h"', "model/ lies beside decoding/"),
        ("model/a.cu", "  #  include <decoding/lane.h>", "decoding/ lies beside model/"),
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
