import io
from importlib.resources import files

import numpy as np
import onnx
import pytest
import torch
from torch.nn import functional

from tabverdict.errors import InputError
from tabverdict.io.documents import check, parse_yaml
from tabverdict.models.networks.ndtf import NdtfSettings
from tabverdict.models.networks.neural_trees import routing
from tabverdict.models.networks.neural_trees.forest import NeuralForest
from tabverdict.models.networks.optimiser import AdamW
from tabverdict.runtime.session import open_session

INPUTS = 7
ROUTINGS = ["hard", "soft"]
SHAPES = {
    "mixed depths": {"n_ensembles": 5, "min_depth": 1, "max_depth": 6, "interaction_width": 40},
    "equal depths": {"n_ensembles": 3, "min_depth": 3, "max_depth": 3, "interaction_width": None},
    "one stump": {"n_ensembles": 1, "min_depth": 1, "max_depth": 1, "interaction_width": 1},
}


def settings(**changes):
    template = files("tabverdict.project") / "template" / "params.yaml"
    defaults = parse_yaml(template.read_text(), template)["model"]
    return check(NdtfSettings, {**defaults, **changes}, "params.yaml")


def build(outputs=1, seed=0, **changes):
    torch.manual_seed(seed)
    forest = NeuralForest(settings(**changes), INPUTS, outputs)
    with torch.no_grad():
        forest.trees.leaves.normal_()
        forest.trees.tree_weights.normal_()
    return forest


def dense(forest, x):
    """Every node of every tree on every row, one at a time, in double precision."""
    trees, options = forest.trees, forest.settings
    hidden = functional.pad(forest.interaction(x), (1, 0), value=1.0).double()
    sampled = (forest.sampling_keys + torch.rand(())) % 1 < options.node_sampling
    scores, penalty = 0, torch.zeros(())
    for tree, width in enumerate(trees.widths.tolist()):
        waiting = [(tree, 0, torch.ones(len(x), dtype=torch.float64))]
        while waiting:
            node, level, reach = waiting.pop()
            if level == trees.depths[tree]:
                leaf = trees.leaves[node - trees.node_count]
                scores = scores + trees.tree_weights[tree] * reach[:, None] * leaf
                continue
            logit = hidden[:, :width] @ trees.nodes[node, :width].double()
            left = torch.sigmoid(logit / trees.temperatures[tree])
            if options.routing == "hard":
                left = (logit > 0) + (left - left.detach())
            for child, turn in zip(trees.branches[node].tolist(), [left, 1 - left], strict=True):
                waiting.append((child, level + 1, reach * turn))
                if sampled[node] and reach.sum() > 0:
                    share = ((reach * turn).sum() / (reach.sum() + 1e-6)).clamp(1e-6, 1 - 1e-6)
                    penalty = penalty - options.lamda * 2**-level * share.log()
    return scores.float(), options.penalty_factor * penalty.float()


def kernel(forest, x):
    return forest(x)


def plain_torch(forest, x):
    route = routing.route_soft if forest.settings.routes_softly else routing.route_hard
    routed = route(forest.trees, functional.pad(forest.interaction(x), (1, 0), value=1.0))
    return routed.scores, forest._penalty(routed)


def outputs_and_gradients(formulation, forest, x, target):
    torch.manual_seed(1)
    scores, penalty = formulation(forest, x)
    loss = (scores - target).square().mean() + penalty
    gradients = torch.autograd.grad(loss, [x, *forest.parameters()])
    return [scores, penalty, *(gradient.to_dense() for gradient in gradients)]


@pytest.mark.parametrize("formulation", [kernel, plain_torch])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rows", "outputs"), [(1, 1), (67, 1), (67, 3)])
@pytest.mark.parametrize("mode", ROUTINGS)
def test_outputs_and_gradients_match_the_dense_version(formulation, shape, rows, outputs, mode):
    forest = build(outputs, routing=mode, penalty_factor=0.5, node_sampling=0.7, **SHAPES[shape])
    x, target = torch.randn(rows, INPUTS, requires_grad=True), torch.randn(rows, outputs)
    torch.testing.assert_close(
        outputs_and_gradients(formulation, forest, x, target),
        outputs_and_gradients(dense, forest, x, target),
        rtol=1e-3,
        atol=2e-5,
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("mode", ROUTINGS)
def test_training_on_cuda_follows_the_cpu(mode):
    def train(device):
        forest = build(3, routing=mode, penalty_factor=0.01).to(device)
        optimiser = AdamW([{"params": forest.parameters(), "weight_decay": 0.1}], 1e-3)
        for x in torch.randn(3, 64, INPUTS).to(device):
            scores, penalty = forest(x)
            (scores.square().mean() + penalty).backward()
            optimiser.step()
            optimiser.zero_grad()
        return forest.eval()(x)[0].cpu()

    torch.testing.assert_close(train("cuda"), train("cpu"), rtol=0, atol=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", ROUTINGS)
def test_the_exported_graph_gives_the_same_scores_for_any_number_of_rows(shape, mode):
    forest = build(3, routing=mode, **SHAPES[shape]).eval()
    file = io.BytesIO()
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}, "opset_version": 20}
    torch.onnx.export(forest, (torch.randn(2, INPUTS),), file, dynamo=False, **options)
    session = open_session(file.getvalue(), threads=1)
    for rows in (1, 100):
        x = torch.randn(rows, INPUTS)
        expected = forest(x)[0].detach().numpy()
        np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], expected, atol=1e-5)
    assert "NonZero" not in {
        node.op_type for node in onnx.load_from_string(file.getvalue()).graph.node
    }


@pytest.mark.parametrize("formulation", [kernel, plain_torch])
def test_hard_routing_gives_gradient_only_to_the_path_taken(formulation):
    forest = build(routing="hard", n_ensembles=2, min_depth=12, max_depth=12, penalty_factor=1)
    scores, penalty = formulation(forest, torch.randn(1, INPUTS))
    (scores.sum() + penalty).backward()
    assert len(forest.trees.nodes.grad.coalesce().values()) == 2 * 12
    assert len(forest.trees.leaves.grad.coalesce().values()) == 2


@pytest.mark.parametrize("mode", ROUTINGS)
def test_training_learns_an_interaction_and_repeats_exactly(mode):
    def train():
        torch.manual_seed(0)
        forest = NeuralForest(settings(routing=mode), INPUTS, 1)
        optimiser = AdamW([{"params": forest.parameters(), "weight_decay": 0}], 0.02)
        for _ in range(200):
            x = torch.randn(256, INPUTS)
            label = (x[:, :1] * x[:, 1:2] > 0).float()
            loss = functional.binary_cross_entropy_with_logits(forest(x)[0], label)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    assert train() == train() < 0.3


def test_shapes_follow_the_seed_and_span_both_depth_limits():
    first, again, other = (
        build(seed=s, n_ensembles=40, min_depth=2, max_depth=4) for s in (0, 0, 1)
    )
    torch.testing.assert_close(first.state_dict(), again.state_dict(), rtol=0, atol=0)
    assert not torch.equal(first.trees.widths, other.trees.widths)
    assert set(first.trees.depths.tolist()) == {2, 3, 4}
    assert first.trees.widths.max() == 1 + first.interaction.out_features
    assert (first.trees.temperatures >= first.settings.temperature).all()


def test_there_is_no_penalty_outside_training_or_at_factor_zero():
    x = torch.randn(4, INPUTS)
    assert build(penalty_factor=1).eval()(x)[1] is None
    assert build(penalty_factor=0)(x)[1] is None


def test_auto_routing_turns_hard_in_deep_trees():
    assert settings(routing="auto").routes_softly
    assert not settings(routing="auto", max_depth=12).routes_softly


def test_soft_routing_in_deep_trees_is_refused_by_name():
    with pytest.raises(InputError, match=r"model\.max_depth.*model\.routing"):
        settings(routing="soft", max_depth=16)


def test_a_forest_too_large_for_memory_is_refused_by_name():
    with pytest.raises(InputError, match=r"model\.max_depth"):
        build(routing="hard", n_ensembles=256, min_depth=16, max_depth=16)
