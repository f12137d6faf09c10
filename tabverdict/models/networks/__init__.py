"""The torch models, and what they share: inputs, loss and the training loop."""

import os

# torch reads this as it loads. Without it, some CUDA operators go to Triton, which needs gcc.
TORCH_VARIABLES = {"TORCH_DISABLE_NATIVE_JIT": os.environ.get("TORCH_DISABLE_NATIVE_JIT", "1")}
os.environ.update(TORCH_VARIABLES)
