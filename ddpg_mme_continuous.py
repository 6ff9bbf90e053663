"""DDPG-MME: deep deterministic policy gradient based on the mean of multiple estimators.

One critic overestimates Q, and TD3's minimum of two underestimates it. DDPG-MME trains k critics toward one target,
halfway between that minimum and the mean of the other k - 2. All else is TD3. "Line" and "eq." in the comments refer
to Algorithm 1 and the equations of Li et al. (2022), doi:10.13705/j.issn.1671-6833.2022.02.013.
Run: python ddpg_mme_continuous.py --env-id HalfCheetah-v4 --num-critics 4
"""

import copy
import json
import os
import re
import sys
import threading
import time
import traceback
import warnings
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import filelock
import gymnasium as gym
import mujoco
import numpy as np
import torch
import tyro
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm


@dataclass
class Args:
    env_id: str = "HalfCheetah-v4"  # the task; my_module:MyEnv-v0 imports my_module first
    env_kwargs: str = "{}"  # one JSON object of arguments for gym.make
    seed: int = 1  # fixes every random choice
    exp_name: str = "ddpg_mme"  # a label for the run; the default is the algorithm's name
    run_dir: str = ""  # where to write, or a run to go on with; if empty, runs/{env}__{exp_name}__{seed}__{time}
    device: str = "cuda" if torch.cuda.is_available() else "cpu"  # where the networks live
    checkpoint_frequency: int = 25_000  # steps between checkpoints (0: none)

    total_timesteps: int = 1_000_000  # environment steps in all
    learning_starts: int = 10_000  # first steps, which act at random and make no update
    buffer_size: int = 1_000_000  # transitions that the replay buffer keeps
    batch_size: int = 100  # transitions in one update
    learning_rate: float = 1e-3  # Adam's step size, for every network
    gamma: float = 0.99  # discount factor
    tau: float = 0.005  # how far a target network moves toward its network in one update
    hidden_sizes: tuple[int, ...] = (400, 300)  # width of each hidden layer
    exploration_noise: float = 0.1  # standard deviation of the noise on actions, in units of half their range
    policy_noise: float = 0.2  # standard deviation of the noise on the target action, in the same units
    noise_clip: float = 0.5  # bound of the noise on the target action
    policy_frequency: int = 2  # d: the actor and the target networks move every d-th step
    num_critics: int = 4  # k: two critics for the minimum, the rest for the mean

    eval_frequency: int = 5_000  # steps between evaluations (0: none)
    eval_episodes: int = 10  # noise-free episodes in one evaluation

    def __post_init__(self) -> None:
        if self.num_critics < 3:
            raise ValueError("--num-critics must be at least 3; for two critics, use td3_continuous.py")
        for name, value in asdict(self).items():
            low = 1e-18 if re.search("size|rate|tau|episodes|timesteps|policy_frequency", name) else 0  # 0 is excluded
            high = 1 if name in ("gamma", "tau") else 1e18
            if isinstance(value, int | float | tuple) and not all(low <= number <= high for number in np.ravel(value)):
                raise ValueError(f"--{name.replace('_', '-')} must be in {'(' if low else '['}0, {high}], not {value}")
        name = re.sub(r"[^\w.-]", "-", f"{self.env_id}__{self.exp_name}__{self.seed}__{time.time_ns()}")
        self.run_dir = str(self.run_dir or Path("runs", name))


def target_value(q: Tensor) -> Tensor:
    """The next state's value, (batch,), from the target critics' estimates, (critics, batch)."""
    return (torch.minimum(q[0], q[1]) + q[2:].mean(dim=0)) / 2  # eq. 12


class Network(nn.Module):
    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(sizes[0], sizes[1]))
        for inputs, outputs in zip(sizes[1:], sizes[2:]):
            self.layers.extend([nn.ReLU(inplace=True), nn.Linear(inputs, outputs)])


class Actor(Network):
    def forward(self, obs: Tensor) -> Tensor:
        return self.layers(obs).tanh()  # (batch, action_size), in [-1, 1]


class Critic(Network):
    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.layers(torch.cat([obs, action], dim=1)).squeeze(1)  # (batch,)


class ReplayBuffer:
    def __init__(self, capacity: int, obs_size: int, action_size: int) -> None:
        self.widths = [obs_size, action_size, 1, obs_size, 1]  # a row holds one transition, in the order of add()
        self.rows = np.empty((capacity, sum(self.widths)), np.float32)  # takes memory only as it fills
        self.count = 0  # of all transitions ever added, so also the run's step

    def add(self, obs: np.ndarray, action: np.ndarray, reward: float, next_obs: np.ndarray, terminated: bool) -> None:
        self.rows[self.count % len(self.rows)] = np.concatenate([obs, action, [reward], next_obs, [terminated]])
        self.count += 1

    def sample(self, batch_size: int, device: str) -> tuple[Tensor, ...]:
        indices = torch.randint(min(self.count, len(self.rows)), (batch_size,)).numpy()
        return torch.from_numpy(self.rows[indices]).to(device).split(self.widths, dim=1)  # each (batch, width)

    def pieces(self) -> list[Tensor]:
        filled = self.rows[: self.count].ravel()  # in views of 40 MB, so that a checkpoint never doubles the memory
        return [torch.from_numpy(filled[start : start + 10**7]) for start in range(0, len(filled), 10**7)]


class Agent(nn.Module):
    def __init__(self, args: Args, obs_size: int, action_size: int) -> None:
        super().__init__()
        self.args, hidden = args, args.hidden_sizes
        self.actor = Actor(obs_size, *hidden, action_size)  # line 1
        self.critics = nn.ModuleList(Critic(obs_size + action_size, *hidden, 1) for _ in range(args.num_critics))
        self.target_actor, self.target_critics = copy.deepcopy(self.actor), copy.deepcopy(self.critics)  # line 2
        with refuse_errors(f"Can't use --device {args.device}"):
            self.to(args.device)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), args.learning_rate, fused=True)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), args.learning_rate, fused=True)
        self.weights: list[Tensor] = [*self.actor.parameters(), *self.critics.parameters()]  # listed once, for speed
        self.target_weights: list[Tensor] = [*self.target_actor.parameters(), *self.target_critics.parameters()]

    @torch.inference_mode()
    def act(self, obs: np.ndarray, explore: bool = False) -> np.ndarray:
        action = self.actor(torch.as_tensor(obs[None], dtype=torch.float32, device=self.args.device)).cpu().numpy()[0]
        if explore:
            action += self.args.exploration_noise * torch.randn(len(action)).numpy()
        return action.clip(-1, 1)

    def update(self, batch: tuple[Tensor, ...], step: int) -> dict[str, Tensor]:
        obs, action, reward, next_obs, terminated = batch
        with torch.no_grad():
            noise = torch.normal(0, self.args.policy_noise, action.shape)  # on the CPU, the one stream that is saved
            noise = noise.clamp(-self.args.noise_clip, self.args.noise_clip).to(action.device, non_blocking=True)
            next_action = (self.target_actor(next_obs) + noise).clamp(-1, 1)  # line 8
            next_q = torch.stack([critic(next_obs, next_action) for critic in self.target_critics])  # (critics, batch)
            y = reward[:, 0] + self.args.gamma * (1 - terminated[:, 0]) * target_value(next_q)  # line 9, (batch,)

        q = torch.stack([critic(obs, action) for critic in self.critics])  # (critics, batch)
        critic_loss = (q - y).square().mean(dim=1).sum()  # line 10
        self.critic_optimizer.zero_grad()
        critic_loss.backward()
        self.critic_optimizer.step()
        figures = {"qf1_values": q.detach()[0], "qf_loss": critic_loss.detach()}  # tensors, so a GPU need not wait

        if step % self.args.policy_frequency == 0:  # line 11
            actor_loss = -self.critics[0](obs, self.actor(obs)).mean()  # line 12, eq. 13
            self.actor_optimizer.zero_grad()
            actor_loss.backward(inputs=list(self.actor.parameters()))  # spares the gradient of the critic's weights
            self.actor_optimizer.step()
            figures["actor_loss"] = actor_loss.detach()
            with torch.no_grad():  # line 13, eq. 14: every target weight = tau * weight + (1 - tau) * target weight
                torch._foreach_lerp_(self.target_weights, self.weights, self.args.tau)
        return figures


class Environment(gym.ObservationWrapper):
    """Any task with bounded continuous actions, seen as flat float32 observations and actions in [-1, 1]."""

    def __init__(self, env_id: str, env_kwargs: str = "{}") -> None:
        with refuse_errors("--env-kwargs must be one JSON object"):
            kwargs = {"disable_env_checker": True, **json.loads(env_kwargs)}
        sys.path.append(os.getcwd())  # for my_module:MyEnv-v0
        warnings.filterwarnings("ignore", ".*is out of date")  # -v4 is the closest to the paper's tasks
        mujoco.set_mju_user_warning(lambda text: "settotalmass" in text or warnings.warn(text))  # no MUJOCO_LOG.TXT
        try:
            super().__init__(gym.make(env_id, **kwargs))
            self.obs_size, box = gym.spaces.flatdim(self.env.observation_space), self.env.action_space
        except Exception as error:
            frames = [frame for e in (error, error.__cause__) if e for frame, _ in traceback.walk_tb(e.__traceback__)]
            if not all(re.match(r"(gymnasium|importlib|functools)\b", f.f_globals["__name__"]) for f in frames[1:]):
                raise  # it came through the user's own code, so the traceback helps
            reason = f"it needs the retired mujoco-py; use {env_id[:-1]}4" if "mujoco v2" in str(error) else error
            sys.exit(f"Can't make {env_id}: {reason}")
        if not (isinstance(box, gym.spaces.Box) and box.dtype.kind == "f" and np.abs([box.low, box.high]).max() < 3e38):
            sys.exit(f"Actions must be a Box of floats with finite bounds, but those of {env_id} are {box}")
        self.low, self.high, self.action_size = box.low.ravel(), box.high.ravel(), box.low.size
        self.center, self.radius = self.high / 2 + self.low / 2, self.high / 2 - self.low / 2

    def observation(self, obs: Any) -> np.ndarray:
        return finite("observation", gym.spaces.flatten(self.env.observation_space, obs))

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        action = (self.center + self.radius * finite("action", action)).astype(self.low.dtype).clip(self.low, self.high)
        obs, reward, terminated, truncated, info = super().step(action.reshape(self.env.action_space.shape))
        return obs, finite("reward", reward).item(), bool(terminated), bool(truncated), info


@torch.no_grad()
def evaluate(agent: Agent, env: Environment) -> list[float]:
    """Mean and spread of the noise-free return; then mean estimated and true Q, if any state's true Q is known."""
    args, returns, q_pairs = agent.args, [], []
    for seed in np.random.SeedSequence(args.seed).generate_state(args.eval_episodes).tolist():  # the same every time
        observations, rewards, terminated, truncated = [env.reset(seed=seed)[0]], list[float](), False, False
        while not (terminated or truncated):
            if len(rewards) == 100_000:
                sys.exit("An evaluation episode has not ended in 100,000 steps: set max_episode_steps in --env-kwargs")
            next_obs, reward, terminated, truncated, _ = env.step(agent.act(observations[-1]))
            observations.append(next_obs)
            rewards.append(reward)
        returns.append(sum(rewards))
        obs, q_true = torch.as_tensor(np.array(observations[:-1]), device=args.device), 0.0
        for steps_left, q_estimate in enumerate(reversed(agent.critics[0](obs, agent.actor(obs)).tolist()), start=1):
            q_true = rewards[-steps_left] + args.gamma * q_true
            if terminated or args.gamma**steps_left < 0.01:  # or else the time limit hides too much of the return
                q_pairs.append((q_estimate, q_true))
    return [float(figure) for figure in (np.mean(returns), np.std(returns), *map(np.mean, zip(*q_pairs)))]


def finite(name: str, values: Any) -> np.ndarray:
    values = np.array(values, np.float32)  # a copy, since an environment may reuse its arrays
    return values if np.isfinite(values).all() else sys.exit(f"Stopped by a NaN or infinite {name}: {values}")


@contextmanager
def refuse_errors(message: str) -> Any:
    try:
        yield
    except Exception as error:  # one message; but Ctrl-C, which torch.save wraps in an error, stays what it is
        raise error.__context__ if type(error.__context__) is KeyboardInterrupt else SystemExit(f"{message}: {error}")


def save(path: Path, content: Any) -> None:
    with refuse_errors(f"Can't write {path} (is the disk full?)"), open(f"{path}.tmp", "wb") as file:
        file.write(content.encode()) if isinstance(content, str) else torch.save(content, file)
        file.flush()
        os.fsync(file)
    os.replace(file.name, path)  # atomic: a stop at any moment leaves the old file or the new one


def make_config(args: Args) -> dict[str, Any]:
    """The content of config.json. Refuses a run directory that holds another run."""
    old = new = json.loads(json.dumps({"format_version": 1, "algorithm": Args.exp_name, **asdict(args)}))
    if any(Path(args.run_dir, name).exists() for name in ("config.json", "eval.csv", "actor.pt", "checkpoint.pt")):
        with refuse_errors(f"Can't read config.json in {args.run_dir}"):
            old = json.loads(Path(args.run_dir, "config.json").read_bytes())
            old["total_timesteps"] = max(old["total_timesteps"], args.total_timesteps)  # a run may be extended
    for name in new:
        if old.get(name) != new[name] and name not in ("exp_name", "run_dir", "device", "checkpoint_frequency"):
            sys.exit(f"{args.run_dir} holds another run: its {name} is {old.get(name)}, not {new[name]}")
    versions = {library.__name__: library.__version__ for library in (torch, np, gym, mujoco)}
    return {**new, "versions": versions, "finished_at": old.get("finished_at", 0)}


def save_checkpoint(path: Path, agent: Agent, buffer: ReplayBuffer, env: Environment, rows: list[list[float]]) -> None:
    finite("network weight", nn.utils.parameters_to_vector(agent.weights).numpy(force=True))
    parts = [part.state_dict() for part in (agent, agent.actor_optimizer, agent.critic_optimizer)]
    streams = {"torch_random": torch.get_rng_state(), "env_random": env.np_random.bit_generator.state}
    save(path, {"step": buffer.count, "agent": parts, "buffer": buffer.pieces(), "eval_rows": rows, **streams})


def load_checkpoint(path: Path, agent: Agent, buffer: ReplayBuffer, env: Environment) -> list[list[float]]:
    with refuse_errors(f"Can't go on from {path}, which is damaged or gone"), zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None, "wrong checksum"  # torch.load doesn't look at the checksums
        state = torch.load(path, map_location="cpu", weights_only=True)
        for part, part_state in zip([agent, agent.actor_optimizer, agent.critic_optimizer], state["agent"]):
            part.load_state_dict(part_state)  # type: ignore[attr-defined]
    buffer.count, env.np_random.bit_generator.state = state["step"], state["env_random"]
    torch.set_rng_state(state["torch_random"])
    for piece in buffer.pieces():
        piece.copy_(state["buffer"].pop(0))  # frees each piece once it is copied
    return state["eval_rows"]


def train(args: Args) -> Agent:
    torch.set_flush_denormal(True)  # Adam's moments decay into denormal floats, which are slow on many CPUs
    torch.set_num_threads(torch.get_num_threads() if "OMP_NUM_THREADS" in os.environ else 1)  # more stall other runs
    torch.manual_seed(args.seed)
    with ExitStack() as stack:
        env = stack.enter_context(Environment(args.env_id, args.env_kwargs))
        eval_env = stack.enter_context(Environment(args.env_id, args.env_kwargs)) if args.eval_frequency else None
        agent = Agent(args, env.obs_size, env.action_size)
        buffer = ReplayBuffer(min(args.buffer_size, args.total_timesteps), env.obs_size, env.action_size)  # line 3
        run_dir, checkpoint = Path(args.run_dir), Path(args.run_dir, "checkpoint.pt")
        with refuse_errors(f"Can't claim {run_dir} (is another process using it?)"):
            stack.enter_context(filelock.FileLock(run_dir / ".lock", timeout=0))
        config = make_config(args)
        rows = load_checkpoint(checkpoint, agent, buffer, env) if checkpoint.exists() or config["finished_at"] else []
        if buffer.count == config["finished_at"] == args.total_timesteps:
            return agent
        save(run_dir / "config.json", json.dumps(config, indent=2))
        print(f"Writing to {run_dir}, from step {buffer.count}", flush=True)
        writer = stack.enter_context(SummaryWriter(run_dir, purge_step=buffer.count + 1))
        start, end, start_time = buffer.count, args.total_timesteps, time.time()
        bar = stack.enter_context(tqdm(range(start + 1, end + 1), initial=start, total=end, unit="step", disable=None))
        episode_over, checkpoint_due, figures = True, False, dict[str, Tensor]()
        for step in bar:  # line 4
            if episode_over:
                obs, rewards = env.reset(seed=args.seed if step == 1 else None)[0], []
            learning = step > args.learning_starts
            action = agent.act(obs, explore=True) if learning else 2 * torch.rand(env.action_size).numpy() - 1  # line 5
            next_obs, reward, terminated, truncated, _ = env.step(action)
            buffer.add(obs, action, reward, next_obs, terminated)  # line 6; a time limit is not a terminal state
            obs, episode_over = next_obs, terminated or truncated
            if learning:
                figures |= agent.update(buffer.sample(args.batch_size, args.device), step)  # lines 7 to 13

            rewards.append(reward)
            if episode_over:
                writer.add_scalar("charts/episodic_return", sum(rewards), step)
                writer.add_scalar("charts/episodic_length", len(rewards), step)
                bar.set_postfix_str(f"return {sum(rewards):.1f}", refresh=False)
            if step % 100 == 0:
                writer.add_scalar("charts/SPS", (step - start) / (time.time() - start_time), step)
                for name, figure in figures.items():
                    writer.add_scalar(f"losses/{name}", figure.mean(), step)
            if eval_env and (step % args.eval_frequency == 0 or step == end):
                rows.append([step, *evaluate(agent, eval_env)])
                save(run_dir / "actor.pt", agent.actor.state_dict())
                lines = [",".join(map(str, row)) + "," * (5 - len(row)) + "\n" for row in rows]
                save(run_dir / "eval.csv", "step,return_mean,return_std,q_estimate,q_true\n" + "".join(lines))
                for tag, value in zip(("episodic_return", "return_std", "q_estimate", "q_true"), rows[-1][1:]):
                    writer.add_scalar(f"eval/{tag}", value, step)
                bar.clear()
                print(f"step {step}: return {rows[-1][1]:.2f} +- {rows[-1][2]:.2f}", flush=True)
            checkpoint_due |= args.checkpoint_frequency > 0 and (step % args.checkpoint_frequency == 0 or step == end)
            if checkpoint_due and (episode_over or len(rewards) > 10_000 or step == end):  # exact between episodes
                writer.flush()
                save_checkpoint(checkpoint, agent, buffer, env, rows)
                checkpoint_due = False
        save(run_dir / "actor.pt", agent.actor.state_dict())
        save(run_dir / "config.json", json.dumps(config | {"finished_at": end}, indent=2))
    last = [row[1] for row in rows[-np.clip(len(rows) // 10, 1, 10) :]]
    print(f"Final score {np.mean(last):.2f}, the mean of the last {len(last)} evaluation(s)" if last else "Finished")
    return agent


def main() -> None:
    args = tyro.cli(Args, description=__doc__)
    if make_config(args)["finished_at"] == args.total_timesteps:
        return print(f"{args.run_dir} is finished; a larger --total-timesteps extends it")
    # TensorBoard's thread hands its write errors on to this one, which reports them below.
    threading.excepthook = lambda failure: None if "AsyncWriter" in repr(failure) else threading.__excepthook__(failure)
    try:
        train(args)
    except KeyboardInterrupt:
        sys.exit(f"Stopped. To go on, run the same command with --run-dir {args.run_dir}")
    except OSError as error:
        raise SystemExit(f"The disk is full: {error}") if re.search("No space|quota", str(error)) else error


if __name__ == "__main__":
    main()
