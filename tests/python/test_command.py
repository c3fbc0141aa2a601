"""python -m statd.torch, and PyTorch's tensors."""
import json
from pathlib import Path

import pytest
from conftest import PYTHON, wait_for

COMMAND = (PYTHON, "-m", "statd.torch")
EXAMPLE = Path(__file__).parents[2] / "client/python/examples/train.py"
TRAINING = """
import torch
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

def step():
    optimizer.zero_grad()
    model(torch.ones(1, 2)).exp().sum().backward()
    optimizer.step()
"""


def test_the_example_fails_a_run_at_its_op(host):
    host.run("statctl", "run", "--fail-on", "nonfinite", "--report", "report.json", "--", *COMMAND, "--ops", EXAMPLE,
             status=4)
    (finding,) = json.loads((host.folder / "report.json").read_text())["findings"]
    assert (finding["app"], finding["op"], finding["name"]) == ("train", "SqrtBackward0", "0.weight")
    assert finding["message"].startswith("In step 20, ") and "train.py:" in finding["message"]


@pytest.mark.parametrize("ending, status", [
    ("sys.exit(7)", 7),
    ("try:\n    model(torch.ones(3))\nexcept RuntimeError as error:\n    raise KeyError('mine') from error", 1),
])
def test_the_script_cannot_tell_the_difference(host, ending, status):
    (host.folder / "code").mkdir()
    host.write("", "code/neighbour.py")
    script = host.write(TRAINING + """
import atexit, neighbour, pickle, sys
atexit.register(lambda: print(pickle.loads(pickle.dumps(step)) is step))
step()
print(__name__, __file__, __spec__, sys.argv, sys.path[0], sorted(globals()))
""" + ending, "code/script.py")
    arguments = (script, "--ops", "--", "-h")
    plain, monitored = host.run(PYTHON, *arguments, status=status), host.run(*COMMAND, *arguments, status=status)
    assert (monitored.stdout, monitored.stderr) == (plain.stdout, plain.stderr)


@pytest.mark.parametrize("arguments, cause", [(["absent.py"], "cannot read 'absent.py'"),
                                              (["--timeout", "soon", "x.py"], "invalid duration value: 'soon'")])
def test_bad_usage_names_its_cause(host, arguments, cause):
    assert cause in host.run(*COMMAND, *arguments, status=2).stderr


def test_a_missing_pytorch_takes_one_line(host):
    (line,) = host.run(PYTHON, "-S", "-m", "statd.torch", "--help", status=1).stderr.splitlines()
    assert "statd.torch needs PyTorch" in line


def test_optimizers_and_modules_need_not_be_hashable(host):
    host.run(*COMMAND, host.write(TRAINING + """
class Equal(torch.optim.SGD):
    def __eq__(self, other):
        return True

class Loss(torch.nn.Module):
    __hash__ = None

unused, optimizer = Loss(), Equal(model.parameters(), lr=0.01)
step(), step()
model.bias.register_hook(lambda gradient: gradient / 0)
step()
"""))
    (finding,) = host.findings()
    assert finding["name"] == "bias" and finding["message"].startswith("In step 2, ")


def test_modules_nest_as_deep_as_without_it(host):
    script = host.write("""
        import torch
        model = torch.nn.Identity()
        for _ in range(230):
            model = torch.nn.Sequential(model)
        model(torch.ones(1))

        class Endless(torch.nn.Module):
            def forward(self):
                return self()
        try:
            Endless()()
        except RecursionError:
            print("ended")
    """)
    assert host.run(*COMMAND, script).stdout == host.run(PYTHON, script).stdout == "ended\n"


def test_a_hang_is_a_stall_with_its_step_and_span(host):
    process = host.converse(*COMMAND[1:], "--timeout", "200ms", host.write(TRAINING + """
step(), step()
output = model(torch.ones(1, 2))
output.register_hook(lambda _: print("hung") or input() and None)
output.sum().backward()
"""))
    (stall,) = wait_for(lambda: [finding for finding in host.findings() if not finding["resolved_at"]])
    assert (stall["kind"], stall["name"], stall["open_spans"]) == ("stall", "torch.step", ["backward"])
    assert host.statctl("dump", "--pid", process.pid)["processes"][0]["step"] == 2


def test_a_monitor_sees_what_was_made_before_it_and_leaves_nothing_behind(host):
    host.env["STATD_PROFILE"] = "1"
    host.python(TRAINING + """
import multiprocessing, statd.torch, threading
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)

def hooks():
    return [torch.nn.Module.__call__, torch.autograd.backward, torch.optim.SGD.step, optimizer.step,
            torch.optim.Optimizer.__init__, threading.Thread.start, multiprocessing.Process.start]

before = hooks()
with statd.torch.monitor(ops=True):
    for _ in range(3):
        step()
        scheduler.step()
step()
assert hooks() == before
(process,) = statd.dump()["processes"]
assert (process["step"], process["heartbeats"][0]["state"]) == (3, "idle"), process
""")
    counts = {span["name"]: span["count"] for span in host.statctl("profile", "summary")["spans"]}
    assert [counts[name] for name in ("forward", "backward", "step", "aten.exp", "ExpBackward0")] == [3] * 5


def test_an_op_rule_follows_pytorchs_ops(host):
    process = host.converse(*COMMAND[1:], "--ops", host.write(TRAINING + """
step()
input("ready\\n")
for _ in range(20):
    torch.ones(2, 2).cos()  # frozen, and then dropped
    for size in range(1, 9):
        torch.empty(size).numpy().fill(7)
    step()
result = torch.ones(2, 2).cos()
torch.ones(1).sin()
result.numpy()[1, 1] = 5
torch.ones(1).tan()
"""))
    host.run("statctl", "watch", "ops", str(process.pid), "--from", "aten.cos", "--to", "Addmm*")
    process.communicate("\n")
    (stomp,) = host.findings()
    assert (process.returncode, stomp["kind"], stomp["between"], stomp["ops"][0]) == (0, "stomp", True, "aten.sin")


@pytest.mark.parametrize("device", [None, "pretend"])
def test_tensors_are_scanned_and_watched_like_buffers(host, device):
    host.env.update({"SCENES_DEVICE": device} if device else {})
    host.run(PYTHON, Path(__file__).with_name("tensors.py"))
    assert [(finding["kind"], finding["op"]) for finding in host.findings()] == [("stomp", "rogue")]


def test_workers_shared_pages_are_not_summed(host):
    summary = host.run("statctl", "run", "--report", "report.json", "--", PYTHON, host.write("""
        import multiprocessing, statd
        shared = b"x" * (200 << 20)
        with multiprocessing.get_context("fork").Pool(6) as pool:
            pool.map(statd.step, range(60), 1)
    """)).stderr
    assert "MiB" in summary and "GiB" not in summary
