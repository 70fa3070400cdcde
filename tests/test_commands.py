"""Commands: how they are given their settings, and how their results are read."""

import json
import math
import shutil
import subprocess
import sys

import pytest
from test_own_code import errors, folder_of, run, study, values

from switchback.model.errors import InputError

ECHO = "import json, os, sys\nprint(json.dumps({'x': 1, 'got': sys.argv[1:], 'mode': os.environ.get('MODE')}))"


def printing(project, output, name="s", **experiment):
    project.write("output.txt", output)
    project.write("show.sh", "cat output.txt")
    (outcome,) = run(project, study(command="sh show.sh {n}", **experiment), name=name)
    return outcome


def test_values_become_arguments_and_no_shell_sees_them(project):
    project.write("echo.py", ECHO)
    command = (
        "MODE=m{seed} python echo.py {text} lr={optim.lr} {sizes} {*sizes} {on?--on} --beta {beta} --b={beta} {{on}}"
    )
    text = "a b; $(touch x) {seed} '"
    cells = [{"text": text, "optim.lr": 1.0, "sizes": [[8, 4]], "on": True, "beta": 0}]
    cells.append({"text": "", "optim.lr": 1, "sizes": [[2]], "on": False})
    outcomes = run(project, study(cells, seeds=[7], command=command, printed="json"))
    assert values(outcomes, "got") == [
        [text, "lr=1.0", "[8, 4]", "8", "4", "--on", "--beta", "0", "--b=0", "{on}"],
        ["", "lr=1", "[2]", "2", "{on}"],
    ]
    assert values(outcomes, "mode") == ["m7", "m7"]


@pytest.mark.parametrize(
    ("output", "printed", "expected"),
    [
        ("acc: 0.5\nval_acc: 0.9\ntrain/acc: 1", "acc: {x}", 0.5),
        ("loss=3\r\x1b[1mloss=\x1b[0m-1.5e-3, lr=1\n", "loss={x}", -0.0015),
        ("Test set:  Accuracy: 9912/10000 (99.12%)", "Test set: ... ({x}%)", 99.12),
        ("loss tensor(0.25, grad_fn=<Mean>)", "loss ...{x}", 0.25),
        ("perplexity   1,234.5.", "perplexity {x}", 1234.5),
        ("score 0.5,7", "score {x},", 0.5),
        ("reward -12.5 in all", "{x} in all", -12.5),
        ("loss 0.5\nloss Infinity", "loss {x}", math.inf),
        ('{"x": 4}\n{not json\n{"x": 2}', "json", 2),
    ],
)
def test_a_printed_score_is_read(project, output, printed, expected):
    assert values([printing(project, output, printed=printed)]) == [expected]


def test_printed_epochs_make_a_trace(project):
    output = "epoch 0 loss 3\nval 0.25\nepoch 1 loss 2\nval 0.5\ntest 0.75\n"
    outcome = printing(project, output, printed=["epoch {epoch} loss {loss}", "val {x}", "test {t}"], test_metric="t")
    assert outcome.values == {"epoch": 1, "loss": 2, "x": 0.5, "t": 0.75}
    assert [(entry["epoch"], entry["loss"], entry["x"]) for entry in outcome.trace] == [(0, 3, 0.25), (1, 2, 0.5)]


def test_a_last_line_that_cannot_be_read_is_not_replaced_by_an_earlier_one(project):
    assert printing(project, "loss 0.5\nloss nan", printed="loss {x}").status == "diverged"
    assert printing(project, "loss 0.5\nloss 0,25", name="comma", printed="loss {x}").status == "failed"


@pytest.mark.parametrize(
    ("name", "content", "epochs"),
    [
        ("m.json", '\ufeff{"x": 0.5}', 0),
        ("m.json", '[{"x": 2}, {"x": 0.5}]', 2),
        ("m.jsonl", '{"x": 2}\n\n{"x": 0.5}\n{"other": 1}\n', 3),
        ("m.csv", "epoch, x,test\r\n0,2,\r\n1,0.5,\r\n1,,9\r\n", 3),
        ("m.tsv", "name\tx\nrun\t0.5\n", 0),
    ],
)
def test_a_scripts_own_file_is_read(project, name, content, epochs):
    project.write("content", content)
    project.write("go.sh", f"mkdir -p out/$1/at-$$ && cp content out/$1/at-$$/{name}")
    (outcome,) = run(project, study(command="sh go.sh {n}", result=f"out/{{n}}/at-*/{name}"))
    assert (values([outcome]), len(outcome.trace)) == ([0.5], epochs)


@pytest.mark.parametrize("result", ["m1.json", "m{n}.json", "m*.json"])
def test_a_result_that_the_fit_did_not_write_is_never_read(project, result):
    project.write("m1.json", '{"x": 1}')
    (error,) = errors(run(project, study(command="true {n}", result=result)))
    assert "did not write m" in error


def test_a_retry_does_not_read_what_the_failed_attempt_left(project):
    project.write(
        "go.sh", "test -e tried && exit\ntouch tried\necho '{\"x\": 1}' > m.json\necho x 1\necho broken\nexit 4"
    )
    for name, where in (("file", {"result": "m.json"}), ("line", {"printed": "x {x}"})):
        (first,) = run(project, study(command="sh go.sh {n}", **where), name=name)
        assert (errors([first]), first.values) == (["its process ended with status 4: broken"], {"result.x": 1})
        (second,) = run(project, name=name)
        assert (second.status, second.values) == ("failed", {})


SCRIPT = """\
import atexit, gzip, json, os, sys, threading, time
import beside

def finish():
    time.sleep(0.05)
    print("late", flush=True)

atexit.register(print, "bye")
threading.Thread(target=finish).start()
unclosed, packed = open(sys.argv[1], "w"), gzip.open("packed.gz", "wt")
packed.write("all of it")
json.dump({"x": 1, "name": __name__, "paths": [*map(os.path.relpath, (__file__, sys.path[0]))]}, unclosed)
sys.exit()
"""


@pytest.mark.parametrize("start", ["tools/go.py", "-m tools.go", "-B tools/go.py"])
def test_a_python_script_ends_as_it_would_by_itself(project, start):
    import gzip

    project.write("tools/go.py", SCRIPT)
    for name in ("tools/beside.py", "beside.py"):
        project.write(name, "")
    (outcome,) = run(project, study(command=f"python {start} {{result}} {{n}}"))
    printed = subprocess.check_output([sys.executable, *start.split(), "alone.json"], cwd=project.root, text=True)
    assert outcome.values == json.loads(project.read("alone.json"))
    assert (folder_of(project) / "output.log").read_text() == printed
    assert gzip.decompress((folder_of(project) / "workspace" / "packed.gz").read_bytes()) == b"all of it"


def test_a_scripts_module_may_have_the_name_of_one_of_pythons(project):
    project.write("select.py", "X = 6")
    project.write("go.py", "import select\nprint(select.X)")
    assert values(run(project, study(command="python go.py {n}", printed="{x}"))) == [6]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_compiled_program_is_pinned(project):
    project.write("main.c", '#include <stdio.h>\nint main(int n, char **a) { printf("x=%s\\n", a[1]); return 0; }')
    subprocess.run(["cc", "main.c", "-o", "train"], cwd=project.root, check=True)
    assert values(run(project, study({"n": [2, 3]}, command="./train {n}", printed="x={x}"))) == [2, 3]
    assert project.lock("s").pins.keys() == {"train"}


def test_variables_that_point_into_the_workspace_point_into_the_copy(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project.root}/bin:/usr/bin:/bin")
    monkeypatch.setenv("NUMBER_FILE", f"{project.root}/number")
    project.write("bin/show", '#!/bin/sh\necho x $(cat "$NUMBER_FILE")').chmod(0o755)
    project.write("go.sh", "show")
    project.write("number", "1")
    project.freeze("through", study(command="sh go.sh {n}", printed="x {x}"))
    project.freeze("direct", study(command="show {n}", printed="x {x}"))
    project.write("number", "2")
    project.write("bin/show", "#!/bin/sh\necho x 3")
    assert values(run(project, name="through")) == values(run(project, name="direct")) == [1]


def test_another_environments_python_is_guarded_and_its_packages_named(project, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], cwd=project.root, check=True)
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    project.write(site / "only_here.py", "X = 4")
    project.write(site / "Some_Tool-1.2.dist-info/RECORD", "only_here.py,,")
    project.write("go.py", "import only_here, os, sys\nprint('x', only_here.X)\nopen(os.environ['ALSO'][::-1])")
    monkeypatch.setenv("ALSO", str(project.write("../outside", ""))[::-1])
    outcomes = run(project, study(command=".venv/bin/python go.py {n}", printed="x {x}"))
    assert (values(outcomes), outcomes[0].provenance["packages"]) == ([4], {"some-tool": "1.2"})
    monkeypatch.setenv("ALSO", str(project.write("unfrozen.txt", ""))[::-1])
    project.write(site / "newer-2.0.dist-info/RECORD", "")
    assert "read unfrozen.txt" in errors(run(project))[0]


TRAIN = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--size", type=int)
parser.add_argument("--amp", type=bool)
parser.add_argument("--data")
args = parser.parse_args()
"""


@pytest.mark.parametrize(
    ("command", "keys", "cause"),
    [
        ("python train.py --size {m}", {}, "no cell has the setting {m}"),
        ("python train.py --size 3", {}, "the command has no {n}"),
        ("python train.py --size {n}", {"seeds": [0, 1]}, "the command has no {seed}"),
        ("python train.py --sise {n}", {}, "no option --sise; did you mean '--size'"),
        ("python train.py --amp {n}", {}, "train.py:4: type=bool"),
        ("python train.py --size {n} --data x.npy", {}, "names x.npy"),
        ("python trian.py {n}", {}, "no such file: trian.py"),
        ("no-such-program {n}", {}, "no program 'no-such-program'"),
        ("train.py {n}", {}, "put its interpreter before train.py"),
        ("echo {n} | tee log", {}, "'|'"),
        ("echo {n} $HOME", {}, "'$HOME'"),
        ("echo '{n}", {}, "not closed"),
        ("echo {n} ../data", {}, "../data is outside"),
        ("echo {n} ROOT/train.py", {}, "the command has the workspace's absolute path"),
        ("sh outer.sh {n}", {}, "inner.sh:2 has the workspace's absolute path"),
        ("echo {n}", {"printed": "loss {y}"}, "`printed` has no {x}"),
        ("echo {n}", {"printed": None}, "say where the command leaves its results"),
    ],
)
def test_a_faulty_command_is_refused_before_the_freeze(project, command, keys, cause):
    files = {"train.py": TRAIN, "outer.sh": "sh inner.sh", "inner.sh": f"\ncd {project.root}", "x.npy": "\0"}
    for name, text in files.items():
        project.write(name, text)
    keys = {key: value for key, value in ({"printed": "{x}"} | keys).items() if value}
    with pytest.raises(InputError) as refusal:
        project.freeze("s", study(command=command.replace("ROOT", str(project.root)), **keys))
    assert cause in str(refusal.value)
