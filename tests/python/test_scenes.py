"""What statd.torch concludes about the runs in scenes.py."""
import json
from pathlib import Path

import pytest
from conftest import PYTHON

SCENES = Path(__file__).with_name("scenes.py")
HEALTHY = ["transformer", "benign", "scaler", "odd_parameters", "late_group", "inference", "taking_turns", "compiled"]
# The op, the comment on its line, the finding's name, and more that it says.
FAULTS = {
    "forward": ("aten.log", "forward", "loss", "made NaN from finite inputs"),
    "backward": ("SqrtBackward0", "backward", "0.weight", "made Inf from finite inputs. That became NaN in Mul"),
    "checkpointed": ("SqrtBackward0", "backward", "0.weight", "made Inf from finite inputs"),
    "reentrant": ("SqrtBackward0", "backward", "0.weight", "made Inf from finite inputs"),
    "fused": ("SqrtBackward0", "backward", "0.weight", "made Inf from finite inputs"),
    "sparse_gradients": ("SqrtBackward0", "backward", "0.weight", "made Inf from finite inputs"),
    "accumulation": ("aten.sqrt", "accumulation", "loss", "the loss is NaN"),
    "overflow": ("aten.mul", "overflow", "0.weight", "made Inf from finite inputs. That became NaN in aten._softmax"),
    "benign_first": ("aten.acos", "benign_first", "0.weight", "the loss is NaN"),
    "hidden_by_where": ("SqrtBackward0", "hidden_by_where", "0.weight", "when aten.sqrt"),
    "masked_row": ("aten._softmax", "masked_row", "0.weight", "mask"),
    "in_place_on_a_slice": ("aten.sqrt_", "in_place_on_a_slice", "0.weight", "3 more parameters are bad"),
    "foreach": ("aten._foreach_div_", "foreach", "2.weight", "2.weight holds NaN"),
    "bad_data": ("aten.sub_", "bad_data", "0.weight", "no PyTorch op made"),
    "in_a_thread": ("aten.log", "forward", "loss", "the loss is NaN"),
    "loader_fork": ("aten.rsqrt", "Samples", "0.weight", "the loss is NaN"),
    "loader_spawn": ("aten.rsqrt", "Samples", "0.weight", "the loss is NaN"),
    "loader_forkserver": ("aten.rsqrt", "Samples", "0.weight", "the loss is NaN"),
}
CHEAP_FAULTS = [name for name in FAULTS if not name.startswith("loader")]


def stage(host, *arguments, prefix=()):
    results = json.loads(host.run(*prefix, PYTHON, SCENES, *arguments).stdout)

    def findings_of(scene):
        assert isinstance(results[scene], list), results[scene]
        return results[scene]
    return findings_of


@pytest.fixture(scope="module")
def with_ops(shared_host):
    return stage(shared_host, "--ops", *HEALTHY, *FAULTS, "loss_alone", "declared_writes", "stomp",
                 "under_another_mode")


@pytest.fixture(scope="module")
def by_default(shared_host):
    return stage(shared_host, *HEALTHY, *CHEAP_FAULTS, "loss_alone", "no_optimizer", "large_model")


@pytest.mark.parametrize("scene", [name for name in FAULTS if name.startswith("loader")])
def test_a_loaders_worker_has_no_step(with_ops, scene):
    (finding,) = with_ops(scene)
    assert "It began when aten.rsqrt" in finding["message"]


@pytest.mark.parametrize("scene", HEALTHY)
def test_a_healthy_run_raises_nothing(with_ops, by_default, scene):
    assert with_ops(scene) + by_default(scene) == []


@pytest.mark.parametrize("scene", FAULTS)
def test_ops_name_the_op_and_its_line(with_ops, scene):
    op, mark, name, more = FAULTS[scene]
    (line,) = [number for number, text in enumerate(SCENES.read_text().splitlines(), 1) if text.endswith(f"# {mark}")]
    (finding,) = with_ops(scene)
    assert (finding["kind"], finding["op"], finding["name"]) == ("nonfinite", op, name), finding["message"]
    for part in ("In step 3, ", f"scenes.py:{line} ", more):
        assert part in finding["message"]


@pytest.mark.parametrize("scene", CHEAP_FAULTS)
def test_the_default_names_the_step_and_the_parameter(by_default, scene):
    (finding,) = by_default(scene)
    assert (finding["kind"], finding["op"], finding["name"]) == ("nonfinite", None, FAULTS[scene][2])
    assert finding["message"].startswith("In step 3, ")


def test_the_scripts_own_dispatch_mode_still_works(with_ops):
    assert [finding["op"] for finding in with_ops("under_another_mode")] == ["aten.log"]


def test_a_bad_loss_needs_no_optimizer(with_ops, by_default):
    assert [(finding["name"], finding["op"]) for finding in with_ops("loss_alone") + by_default("loss_alone")] == [
        ("loss", "aten.mul"), ("loss", None)]


def test_without_an_optimizer_backward_passes_are_counted(by_default):
    (finding,) = by_default("no_optimizer")
    assert finding["message"].startswith("In backward pass 4, the loss is NaN")


def test_a_step_that_was_not_checked_is_found_by_the_next_loss(by_default):
    (finding,) = by_default("large_model")
    assert finding["message"].startswith("In step 3, 2.bias holds NaN")


def test_writes_that_ops_are_meant_to_make_are_no_stomp(with_ops):
    assert with_ops("declared_writes") == []


def test_an_op_that_writes_its_input_is_a_stomp(with_ops):
    assert [(finding["kind"], finding["name"], finding["op"]) for finding in with_ops("stomp")] == [
        ("stomp", "weights", "scenes.rogue")]


@pytest.mark.parametrize("options", [[], ["--ops"]])
def test_a_device_that_lags_gives_the_same_findings(host, options):
    faults = ["forward", "backward", "overflow", "foreach"]
    findings_of = stage(host, *options, "benign", "allocator", "dropped_model", *faults,
                        prefix=("env", "SCENES_DEVICE=pretend"))
    assert findings_of("benign") + findings_of("allocator") == []
    assert [finding["name"] for finding in findings_of("dropped_model")] == ["0.weight" if options else "a parameter"]
    for scene in faults:
        (finding,) = findings_of(scene)
        assert (finding["op"], finding["name"]) == (FAULTS[scene][0] if options else None, FAULTS[scene][2])
        assert finding["message"].startswith("In step 3, ")
