import torch
from torch import nn

from tabverdict.models.networks.optimiser import AdamW


def test_sparse_steps_equal_dense_ones_on_the_rows_touched_and_leave_the_rest():
    torch.manual_seed(0)
    sparse = nn.Embedding(10, 3, sparse=True)
    dense = nn.Embedding.from_pretrained(sparse.weight.detach().clone(), freeze=False)
    before = sparse.weight.detach().clone()
    optimiser = AdamW([{"params": [sparse.weight, dense.weight], "weight_decay": 0.5}], 0.1)
    rows = torch.tensor([7, 2, 7, 7, 4])
    for target in torch.randn(10, 5, 3):
        sum((table(rows) - target).square().sum() for table in (sparse, dense)).backward()
        optimiser.step()
        optimiser.zero_grad()
    touched = torch.isin(torch.arange(10), rows)
    torch.testing.assert_close(sparse.weight[touched], dense.weight[touched])
    assert torch.equal(sparse.weight[~touched], before[~touched])
