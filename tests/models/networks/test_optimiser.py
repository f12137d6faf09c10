import copy
import subprocess
import sys

import pytest
import torch
from torch import nn

from tabverdict.models.networks.optimiser import AdamW, Group


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_dense_steps_equal_torchs_adamw():
    ours = nn.Linear(4, 3)
    theirs = copy.deepcopy(ours)
    optimiser = AdamW([Group([ours.weight], 1.0, 0.1), Group([ours.bias], 3.0, 0.0)])
    groups = [
        {"params": [theirs.weight], "weight_decay": 0.1},
        {"params": [theirs.bias], "lr": 0.03},
    ]
    reference = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95), weight_decay=0)
    for x in torch.randn(20, 8, 4):
        (ours(x).square().sum() + theirs(x).square().sum()).backward()
        optimiser.step(0.01)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_sparse_steps_equal_dense_ones_on_the_rows_touched_and_leave_the_rest():
    sparse = nn.Embedding(10, 3, sparse=True)
    dense = nn.Embedding.from_pretrained(sparse.weight.detach().clone(), freeze=False)
    before = sparse.weight.detach().clone()
    optimiser = AdamW([Group([sparse.weight, dense.weight], 1.0, 0.5)])
    rows = torch.tensor([7, 2, 7, 7, 4])
    for target in torch.randn(10, 5, 3):
        sum((table(rows) - target).square().sum() for table in (sparse, dense)).backward()
        optimiser.step(0.1)
    touched = torch.isin(torch.arange(10), rows)
    torch.testing.assert_close(sparse.weight[touched], dense.weight[touched])
    assert torch.equal(sparse.weight[~touched], before[~touched])


def test_a_step_clears_gradients_and_skips_parameters_without_one():
    used, unused = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2))
    used.sum().backward()
    AdamW([Group([used], 1.0, 0.5), Group([unused], 1.0, 0.5)]).step(0.1)
    assert used.grad is None
    assert used.tolist() == pytest.approx([0.85, 0.85])
    assert unused.tolist() == [1, 1]


def test_a_step_does_not_import_dynamo():
    script = (
        "import sys, torch; from tabverdict.models.networks.optimiser import AdamW, Group;"
        "p = torch.ones(1, requires_grad=True); p.sum().backward();"
        "AdamW([Group([p], 1, 0)]).step(0.1); sys.exit('torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
