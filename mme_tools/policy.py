"""A run's trained actor, as a function from the task's own observation to the task's own action."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mme_tools.imports import import_script, no_imports_from
from mme_tools.runs import read_config


class ScaledActor(nn.Module):
    """Flat float32 observations, (batch, obs_size), to actions in the task's own units, shape and type."""

    def __init__(self, actor: nn.Module, env: Any) -> None:
        super().__init__()
        self.actor, self.shape = actor, env.env.action_space.shape
        self.center, self.radius = torch.tensor(env.center), torch.tensor(env.radius)
        self.low, self.high = torch.tensor(env.low), torch.tensor(env.high)

    def forward(self, obs: Tensor) -> Tensor:
        action = (self.center + self.radius * self.actor(obs)).to(self.low.dtype)
        return action.clamp(self.low, self.high).reshape(-1, *self.shape)


class Policy:
    """Holds the run's script, and an agent on the CPU of which only the actor is trained."""

    def __init__(self, run_dir: Path, best: bool) -> None:
        config = read_config(run_dir)
        actor_file = run_dir / ("best_actor.pt" if best else "actor.pt")
        if not actor_file.exists():
            reason = ": it ran without evaluation, is of format 1, or the file was not kept" if best else ""
            raise ValueError(f"the run has no {actor_file.name}{reason}")

        self.run_dir = run_dir
        with no_imports_from(run_dir), torch.random.fork_rng(devices=[]):  # leaves the caller's random stream
            self.script = import_script(config, run_dir)
            flags = {field.name for field in dataclasses.fields(self.script.Args)} & config.keys()
            self.args = self.script.Args(**{name: config[name] for name in flags} | {"device": "cpu"})
            with self.make_env() as env:
                self.obs_size, self.flatten = env.obs_size, env.observation
                self.agent = self.script.Agent(self.args, env.obs_size, env.action_size)
                self.network = ScaledActor(self.agent.actor, env)
            try:
                self.agent.actor.load_state_dict(torch.load(actor_file, map_location="cpu", weights_only=True))
            except Exception as error:
                raise ValueError(f"{actor_file.name} is damaged, or another network's") from error

    def make_env(self, **env_kwargs: Any) -> Any:
        """The script's Environment for the run's task."""
        from td3_continuous import Refusal, refuse_running_statistics  # a copy of format 1 has neither

        kwargs = json.dumps(json.loads(self.args.env_kwargs) | env_kwargs)
        try:
            with no_imports_from(self.run_dir):
                env = self.script.Environment(self.args.env_id, kwargs)
            refuse_running_statistics(env)
        except (Refusal, getattr(self.script, "Refusal", SystemExit)) as error:
            raise ValueError(error) from error
        return env

    @torch.inference_mode()
    def __call__(self, obs: Any) -> np.ndarray:
        flat = self.flatten(obs)
        if flat.size != self.obs_size:
            raise ValueError(f"The policy takes one observation of {self.obs_size} numbers, not {flat.size}")
        return self.network(torch.from_numpy(flat)[None])[0].numpy()


def load_policy(run_dir: str | os.PathLike[str], best: bool = False) -> Policy:
    """The run's last actor, or its best, ready for a plain gym.make loop: action = policy(obs)."""
    return Policy(Path(run_dir), best)
