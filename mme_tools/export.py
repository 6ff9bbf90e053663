"""Exports an actor and its action scaling as one ONNX file."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Policy(nn.Module):
    """Flat float32 observations, (batch, obs_size), to actions in the task's own units, shape and type."""

    def __init__(self, actor: nn.Module, env: Any) -> None:
        super().__init__()
        self.actor, self.shape = actor, env.action_space.shape
        self.center, self.radius = torch.tensor(env.center), torch.tensor(env.radius)
        self.low, self.high = torch.tensor(env.low), torch.tensor(env.high)

    def forward(self, obs: Tensor) -> Tensor:
        action = (self.center + self.radius * self.actor(obs)).to(self.low.dtype)
        return action.clamp(self.low, self.high).reshape(-1, *self.shape)


def export_onnx(actor: nn.Module, env: Any, path: Path) -> None:
    import onnxruntime

    policy, obs = Policy(actor, env).eval(), torch.randn(8, env.obs_size)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of libraries that we don't use
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            policy, (obs,), input_names=["obs"], output_names=["action"], dynamic_shapes=[{0: "batch"}], verbose=False
        )
    assert program is not None
    model = program.model_proto.SerializeToString()
    [action] = onnxruntime.InferenceSession(model).run(None, {"obs": obs.numpy()})
    if not np.allclose(action, policy(obs).numpy(force=True), rtol=1e-3, atol=1e-3 * env.radius.max()):
        sys.exit("The exported policy does not act as the actor does in onnxruntime, so it was not written")
    try:
        path.write_bytes(model)
    except OSError as error:
        sys.exit(f"Can't write {path}: {error.strerror}")
