"""Exports a policy as one ONNX file."""

import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import torch

from mme_tools.policy import Policy


def export_onnx(policy: Policy, path: Path) -> None:
    import onnxruntime
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    network, obs = policy.network.eval(), torch.randn(8, policy.obs_size)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of libraries that we don't use
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network, (obs,), input_names=["obs"], output_names=["action"], dynamic_shapes=[{0: "batch"}], verbose=False
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # each node has a stack trace, with this machine's paths
    model = program.model_proto.SerializeToString()
    [action] = onnxruntime.InferenceSession(model).run(None, {"obs": obs.numpy()})
    if not np.allclose(action, network(obs).numpy(force=True), rtol=1e-3, atol=1e-3 * network.radius.max().item()):
        sys.exit("The exported policy does not act as the actor does in onnxruntime, so it was not written")
    try:
        path.write_bytes(model)
    except OSError as error:
        sys.exit(f"Can't write {path}: {error.strerror}")
