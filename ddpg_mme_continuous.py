"""DDPG-MME: deep deterministic policy gradient based on the mean of multiple estimators.

One critic overestimates Q, and TD3's minimum of two underestimates it. DDPG-MME trains k critics
toward one target, halfway between that minimum and the mean of the other k - 2. All else is TD3.
"Line" and "eq." in the comments refer to Algorithm 1 and the equations of Li et al. (2022),
doi:10.13705/j.issn.1671-6833.2022.02.013. The algorithm ends with train().

Run: python ddpg_mme_continuous.py --env-id HalfCheetah-v4 --num-critics 4
"""

import copy
import hashlib
import json
import os
import sys
import time
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import filelock
import gymnasium as gym
import mujoco
import numpy as np
import torch
import tyro
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

ALGORITHM = Path(__file__).stem.removesuffix("_continuous")  # so a renamed copy is told apart


@dataclass
class Args:
    env_id: str = "HalfCheetah-v4"  # the task; my_module:MyEnv-v0 imports my_module first
    env_kwargs: str = "{}"  # one JSON object of arguments for gym.make
    seed: int = 1  # fixes every random choice
    exp_name: str = ALGORITHM  # a label for the run
    run_dir: str = ""  # where to write, or a run to go on with; if empty, a new folder in runs/
    device: str = "cuda" if torch.cuda.is_available() else "cpu"  # where the networks live
    checkpoint_frequency: int = 25_000  # steps between checkpoints (0: none)
    eval_frequency: int = 5_000  # steps between evaluations (0: none)
    eval_episodes: int = 10  # noise-free episodes in one evaluation

    total_timesteps: int = 1_000_000  # environment steps in all
    learning_starts: int = 10_000  # first steps, which act at random and make no update
    buffer_size: int = 1_000_000  # transitions that the replay buffer keeps
    batch_size: int = 100  # transitions in one update
    learning_rate: float = 1e-3  # Adam's step size, for every network
    gamma: float = 0.99  # discount factor
    tau: float = 0.005  # how far a target network moves toward its network in one update
    hidden_sizes: tuple[int, ...] = (400, 300)  # width of each hidden layer
    saturation_penalty: float = 1e-5  # keeps the actor's tanh from sticking at a bound (paper: 0)
    exploration_noise: float = 0.1  # standard deviation of the noise on actions, which span [-1, 1]
    policy_noise: float = 0.2  # standard deviation of the noise on the target action
    noise_clip: float = 0.5  # bound of the noise on the target action
    policy_frequency: int = 2  # d: the actor and the target networks move every d-th step
    num_critics: int = 4  # k: two critics for the minimum, the rest for the mean

    def __post_init__(self) -> None:
        if self.num_critics < 3:
            raise ValueError("--num-critics must be at least 3; for two, use td3_continuous.py")
        check_range(self, "gamma tau", low=0, high=1)
        check_range(self, "learning_rate tau", low=1e-18)
        check_range(self, "total_timesteps buffer_size batch_size hidden_sizes eval_episodes policy_frequency", low=1)
        check_range(self, "seed learning_starts checkpoint_frequency eval_frequency", low=0)
        check_range(self, "saturation_penalty exploration_noise policy_noise noise_clip", low=0)
        label = f"{self.env_id}__{self.exp_name}__{self.seed}__{time.time_ns()}"
        self.run_dir = str(self.run_dir or Path("runs", label.replace("/", "-").replace(":", "-")))


def target_value(q: Tensor) -> Tensor:
    """The next state's value, (batch,), from the target critics' estimates, (critics, batch)."""
    return (torch.minimum(q[0], q[1]) + q[2:].mean(dim=0)) / 2  # eq. 12


class Network(nn.Module):
    """Linear layers from one size to the next, with a ReLU between each two."""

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
        self.widths = [obs_size, action_size, 1, obs_size, 1]  # of a row's parts, in add()'s order
        self.rows = np.empty((capacity, sum(self.widths)), np.float32)  # takes memory as it fills
        self.count = 0  # of all transitions ever added, so also the run's step

    def add(self, obs: np.ndarray, action: np.ndarray, reward: float, next_obs: np.ndarray, terminated: bool) -> None:
        self.rows[self.count % len(self.rows)] = np.concatenate([obs, action, [reward], next_obs, [terminated]])
        self.count += 1

    def sample(self, batch_size: int, device: str) -> tuple[Tensor, ...]:
        indices = torch.randint(min(self.count, len(self.rows)), (batch_size,)).numpy()
        return torch.from_numpy(self.rows[indices]).to(device).split(self.widths, dim=1)


class Agent(nn.Module):
    target_value = staticmethod(target_value)  # an agent or a subclass may have its own rule

    def __init__(self, args: Args, obs_size: int, action_size: int) -> None:
        super().__init__()
        self.args = args
        self.actor = Actor(obs_size, *args.hidden_sizes, action_size)  # line 1
        critic_sizes = (obs_size + action_size, *args.hidden_sizes, 1)
        self.critics = nn.ModuleList(Critic(*critic_sizes) for _ in range(args.num_critics))
        self.target_actor = copy.deepcopy(self.actor)  # line 2
        self.target_critics = copy.deepcopy(self.critics)
        self.to(args.device)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), args.learning_rate, fused=True)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), args.learning_rate, fused=True)
        # Listed once, since walking the modules at every step is slow.
        self.weights = (*self.actor.parameters(), *self.critics.parameters())
        self.target_weights = (*self.target_actor.parameters(), *self.target_critics.parameters())

    @torch.inference_mode()
    def act(self, obs: np.ndarray, explore: bool = False) -> np.ndarray:
        action = self.actor(torch.as_tensor(obs[None], dtype=torch.float32, device=self.args.device)).cpu().numpy()[0]
        if explore:
            action += self.args.exploration_noise * torch.randn(len(action)).numpy()
        return action.clip(-1, 1)

    def update(self, batch: tuple[Tensor, ...], step: int) -> dict[str, Tensor]:
        args = self.args
        obs, action, reward, next_obs, terminated = batch  # each (batch, width)
        with torch.no_grad():
            noise = torch.normal(0, args.policy_noise, action.shape).to(args.device)
            noise = noise.clamp(-args.noise_clip, args.noise_clip)
            next_action = (self.target_actor(next_obs) + noise).clamp(-1, 1)  # line 8
            next_q = torch.stack([critic(next_obs, next_action) for critic in self.target_critics])
            # Line 9. next_q is (critics, batch), and y is (batch,).
            y = reward[:, 0] + args.gamma * (1 - terminated[:, 0]) * self.target_value(next_q)

        q = torch.stack([critic(obs, action) for critic in self.critics])  # (critics, batch)
        critic_loss = (q - y).square().mean(dim=1).sum()  # line 10
        self.critics.zero_grad()
        critic_loss.backward()
        self.critic_optimizer.step()
        losses = {"qf1_values": q.detach()[0], "qf_loss": critic_loss.detach()}

        if step % args.policy_frequency == 0:  # line 11
            pre_tanh = self.actor.layers(obs)
            actor_loss = -self.critics[0](obs, pre_tanh.tanh()).mean()  # line 12, eq. 13
            penalty = args.saturation_penalty * pre_tanh.square().mean()  # not in the paper
            self.actor.zero_grad()
            # Naming the weights that will move spares the gradient of the critic's weights.
            (actor_loss + penalty).backward(inputs=self.actor_optimizer.param_groups[0]["params"])
            self.actor_optimizer.step()
            losses["actor_loss"] = actor_loss.detach()
            with torch.no_grad():  # line 13, eq. 14: target = tau * weight + (1 - tau) * target
                torch._foreach_lerp_(self.target_weights, self.weights, args.tau)
        return losses


def train(args: Args, agent_class: type[Agent] = Agent) -> Agent:
    with prepare_process(args), Environment(args.env_id, args.env_kwargs) as env, ExitStack() as cleanup:
        agent = agent_class(args, env.obs_size, env.action_size)
        buffer = ReplayBuffer(min(args.buffer_size, args.total_timesteps), env.obs_size, env.action_size)  # line 3
        run = Run(args, agent, buffer, cleanup)  # fills both from its checkpoint, if it has one
        episode_over = True
        for step in run.steps():  # line 4
            if episode_over:  # torch seeds each episode, so a checkpoint needs only torch's stream
                obs = env.new_episode(seed=int(torch.randint(2**31, ())))
            if step <= args.learning_starts:
                action = 2 * torch.rand(env.action_size).numpy() - 1
            else:
                action = agent.act(obs, explore=True)  # line 5
            next_obs, reward, terminated, truncated, _ = env.step(action)
            # Line 6. A time limit (truncated) is not a terminal state: its next state has a value.
            buffer.add(obs, action, reward, next_obs, terminated)
            obs, episode_over = next_obs, terminated or truncated
            if step > args.learning_starts:  # lines 7 to 13
                run.losses |= agent.update(buffer.sample(args.batch_size, args.device), step)
            run.record(step, reward, episode_over)
    return agent


# The algorithm ends here. The rest adapts the task, evaluates the actor and keeps the run on disk.


class Refusal(Exception):
    """A task or run directory that can't be used. The command line shows only the message."""


class Environment(gym.ObservationWrapper):
    """Any task with bounded continuous actions, seen as flat observations and actions in [-1, 1].

    asarray_chkfinite raises a ValueError for a NaN or infinite observation, action or reward.
    """

    def __init__(self, env_id: str, env_kwargs: str = "{}") -> None:
        if "" not in sys.path:
            sys.path.append("")  # the working directory, for my_module:MyEnv-v0
        try:
            super().__init__(gym.make(env_id, **{"disable_env_checker": True} | json.loads(env_kwargs)))
        except (gym.error.Error, ImportError, json.JSONDecodeError) as error:
            reason = f"it needs the retired mujoco-py; use {env_id[:-1]}4" if "mujoco v2" in str(error) else error
            raise Refusal(f"Can't make {env_id} with --env-kwargs {env_kwargs}: {reason}")

        box = self.env.action_space
        if not (isinstance(box, gym.spaces.Box) and box.dtype.kind == "f" and np.abs([box.low, box.high]).max() < 3e38):
            raise Refusal(f"Actions must be a Box of floats with finite bounds, not {box}")
        self.low, self.high = box.low.ravel(), box.high.ravel()
        self.center, self.radius = self.high / 2 + self.low / 2, self.high / 2 - self.low / 2
        flat = gym.spaces.flatten_space(self.env.observation_space)
        self.obs_size, self.action_size = gym.spaces.flatdim(flat), box.low.size
        self.observation_space = gym.spaces.Box(np.float32(flat.low), np.float32(flat.high))
        self.action_space = gym.spaces.Box(-1, 1, (self.action_size,))

    def observation(self, obs: object) -> np.ndarray:
        return np.asarray_chkfinite(gym.spaces.flatten(self.env.observation_space, obs), np.float32)

    def new_episode(self, seed: int) -> np.ndarray:
        np.random.seed(seed)  # some tasks draw from NumPy's global generator
        return self.reset(seed=seed)[0]

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        action = self.center + self.radius * np.asarray_chkfinite(action, np.float32)
        action = action.astype(self.low.dtype).clip(self.low, self.high)
        obs, reward, terminated, truncated, info = super().step(action.reshape(self.env.action_space.shape))
        return obs, np.asarray_chkfinite(reward, np.float32).item(), bool(terminated), bool(truncated), info


# Undoes prepare_process's choice of products, so that any program can repeat the score bit for bit.
@torch.backends.mkldnn.flags(enabled=True, allow_tf32=None)
def evaluate(agent: Agent, env: Environment) -> list[float]:
    """Mean and spread of the noise-free return; then mean estimated and true Q, if any is known."""
    args, returns, q_pairs = agent.args, [], []
    training_stream = np.random.get_state()
    for seed in np.random.SeedSequence(args.seed).generate_state(args.eval_episodes).tolist():
        observations, rewards = [env.new_episode(seed)], []
        for _ in range(100_000):
            obs, reward, terminated, truncated, _ = env.step(agent.act(observations[-1]))
            rewards.append(reward)
            if terminated or truncated:
                break
            observations.append(obs)
        else:
            raise Refusal("An evaluation episode has not ended in 100,000 steps: set max_episode_steps in --env-kwargs")
        returns.append(sum(rewards))

        states = torch.tensor(np.array(observations), device=args.device)
        q_estimates, q_true = agent.critics[0](states, agent.actor(states)).tolist(), 0.0
        for steps_left in range(1, len(rewards) + 1):
            q_true = rewards[-steps_left] + args.gamma * q_true
            if terminated or args.gamma**steps_left < 0.01:  # or else the time limit hides too much
                q_pairs.append((q_estimates[-steps_left], q_true))
    np.random.set_state(training_stream)  # so that evaluating never changes what is learned
    q_means = np.mean(q_pairs, axis=0).tolist() if q_pairs else []
    return [float(np.mean(returns)), float(np.std(returns)), *q_means]


class Run:
    """The run directory: settings, logs, evaluations, actors, and a checkpoint to go on from."""

    def __init__(self, args: Args, agent: Agent, buffer: ReplayBuffer, cleanup: ExitStack) -> None:
        self.args, self.agent, self.buffer, self.dir = args, agent, buffer, Path(args.run_dir)
        self.parts: list = [agent, agent.actor_optimizer, agent.critic_optimizer]
        self.losses: dict[str, Tensor] = {}
        self.rewards: list[float] = []  # of the episode under way
        self.eval_rows: list[list[float]] = []
        self.best_actor: dict[str, Tensor] | None = None
        self.checkpoint_due = False

        if args.eval_frequency:
            self.eval_env = cleanup.enter_context(Environment(args.env_id, args.env_kwargs))
            refuse_running_statistics(self.eval_env)
        cleanup.enter_context(filelock.FileLock(self.dir / ".lock", timeout=0))
        self.config, self.finished = make_config(args)
        if (self.dir / "checkpoint.pt").exists():
            self.load_checkpoint()
        elif (self.dir / "actor.pt").exists() or (self.dir / "eval.csv").exists():
            raise Refusal(f"{self.dir} holds results, but no checkpoint to go on from")

    def steps(self) -> Iterator[int]:
        """The steps that are left. Marks the run as under way before them, and finished after."""
        if not self.finished:
            self.start_step, self.start_time = self.buffer.count, time.perf_counter()
            self.save("config.json", json.dumps(self.config | {"finished_at": 0}, indent=2))
            if self.start_step == 0 and self.args.checkpoint_frequency:
                self.save_checkpoint()  # so that a run that is killed early can go on
            print(f"Writing to {self.dir}, from step {self.start_step}", flush=True)
            with SummaryWriter(self.dir, purge_step=self.start_step + 1) as self.writer:
                yield from tqdm(range(self.start_step + 1, self.args.total_timesteps + 1), disable=None)
            self.save_results()  # with no step left, this takes back what an extension began
            self.save("config.json", json.dumps(self.config | {"finished_at": self.buffer.count}, indent=2))

    def record(self, step: int, reward: float, episode_over: bool) -> None:
        """Logs one step, then evaluates and takes a checkpoint if they are due."""
        args, log, last = self.args, self.writer.add_scalar, step == self.args.total_timesteps
        self.rewards.append(reward)
        if episode_over:
            log("charts/episodic_return", sum(self.rewards), step)
            log("charts/episodic_length", len(self.rewards), step)
            self.rewards = []
        if step % 100 == 0:
            log("charts/SPS", (step - self.start_step) / max(time.perf_counter() - self.start_time, 1e-9), step)
            for name, loss in self.losses.items():
                log(f"losses/{name}", loss.mean(), step)

        if args.eval_frequency and (step % args.eval_frequency == 0 or last):
            stats = evaluate(self.agent, self.eval_env)
            for tag, value in zip(["episodic_return", "return_std", "q_estimate", "q_true"], stats):
                log(f"eval/{tag}", value, step)
            tqdm.write(f"step {step}: return {stats[0]:.6g} +- {stats[1]:.3g}")
            sys.stdout.flush()
            if all(stats[0] > row[1] for row in self.eval_rows):
                self.best_actor = copy.deepcopy(self.agent.actor.state_dict())
            self.eval_rows.append([step, *stats])
            self.save_results()

        # A checkpoint waits for the episode's end if it can, since going on from there is exact.
        self.checkpoint_due |= args.checkpoint_frequency > 0 and (step % args.checkpoint_frequency == 0 or last)
        if self.checkpoint_due and (episode_over or len(self.rewards) > 10_000 or last):
            self.writer.flush()
            self.save_checkpoint()

    def save_results(self) -> None:
        self.save("actor.pt", self.agent.actor.state_dict())
        if self.best_actor:  # there is none before an evaluation, or in a checkpoint of format 1
            self.save("best_actor.pt", self.best_actor)
        else:
            (self.dir / "best_actor.pt").unlink(missing_ok=True)
        lines = [",".join(map(str, row)) + "," * (5 - len(row)) + "\n" for row in self.eval_rows]
        self.save("eval.csv", "step,return_mean,return_std,q_estimate,q_true\n" + "".join(lines))

    def save_checkpoint(self) -> None:
        # Raises a ValueError, so that NaN weights never replace good ones.
        np.asarray_chkfinite(nn.utils.parameters_to_vector(self.agent.weights).numpy(force=True))
        state = {"step": self.buffer.count, "buffer": [torch.from_numpy(self.buffer.rows[: self.buffer.count].ravel())]}
        state |= {"agent": [part.state_dict() for part in self.parts], "torch_random": torch.get_rng_state()}
        self.save("checkpoint.pt", state | {"eval_rows": self.eval_rows, "best_actor": self.best_actor})
        self.checkpoint_due = False

    def load_checkpoint(self) -> None:
        if zipfile.ZipFile(self.dir / "checkpoint.pt").testzip():  # torch.load skips the checksums
            raise zipfile.BadZipFile(f"The checkpoint in {self.dir} is damaged")
        # Mapped, so that the buffer is never in memory twice. What is kept is copied off the file.
        state = torch.load(self.dir / "checkpoint.pt", map_location="cpu", mmap=True)
        if not self.config["finished_at"] <= state["step"] <= self.args.total_timesteps:
            raise Refusal(f"{self.dir} has passed --total-timesteps, or its checkpoint is outdated")
        for part, part_state in zip(self.parts, copy.deepcopy(state["agent"])):
            part.load_state_dict(part_state)
        self.eval_rows, self.best_actor = state["eval_rows"], copy.deepcopy(state.get("best_actor"))
        self.buffer.count = state["step"]
        np.concatenate(state["buffer"], out=self.buffer.rows[: self.buffer.count].ravel())
        torch.set_rng_state(state["torch_random"])

    def save(self, name: str, content: str | dict) -> None:
        """A stop at any moment leaves the old file or the new one."""
        with open(self.dir / f"{name}.tmp", "w", newline="") as file:
            if isinstance(content, str):
                print(content, end="", file=file, flush=True)
            else:
                torch.save(content, file.buffer)  # type: ignore[arg-type]
            os.fsync(file)
        os.replace(file.name, self.dir / name)


def make_config(args: Args) -> tuple[dict, bool]:
    """The content of config.json, and whether the run is finished. Refuses another run's folder."""
    new = json.loads(json.dumps({"algorithm": ALGORITHM, **asdict(args)}, default=str))
    old = {"format_version": 2, **new, "finished_at": 0}
    if any(Path(args.run_dir, name).exists() for name in ("config.json", "checkpoint.pt")):
        old = json.loads(Path(args.run_dir, "config.json").read_bytes())
    # A run of format 1 began without the penalty, and the unchanged command goes on without it.
    if old.get("format_version") == 1 and args.saturation_penalty in (0, Args.saturation_penalty):
        args.saturation_penalty = old["saturation_penalty"] = new["saturation_penalty"] = 0.0
    for name in sorted(new.keys() - {"exp_name", "run_dir", "device", "checkpoint_frequency", "total_timesteps"}):
        if old.get(name) != new[name]:
            raise Refusal(f"{args.run_dir} holds another run: its {name} is {old.get(name)}")
    new["versions"] = {module.__name__: module.__version__ for module in (torch, np, gym, mujoco)}
    new["versions"]["script"] = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    return old | new, old["finished_at"] == old["total_timesteps"] == args.total_timesteps


def refuse_running_statistics(env: gym.Env) -> None:
    """A second instance would gather statistics of its own, and so give a wrong score."""
    while isinstance(env, gym.Wrapper):
        if getattr(env, "update_running_mean", False):
            raise Refusal(f"Freeze {type(env).__name__}: give it fixed statistics and set update_running_mean = False")
        env = env.env


def check_range(args: Args, names: str, low: float, high: float = 1e18) -> None:
    for name in names.split():
        if not all(low <= number <= high for number in np.ravel(getattr(args, name))):
            raise ValueError(f"--{name.replace('_', '-')} must be between {low} and {high}")


def prepare_process(args: Args) -> AbstractContextManager:
    """Sets seeds and threads. Inside the context that it returns, products take the faster way."""
    torch.manual_seed(args.seed)
    np.random.seed(args.seed % 2**32)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow on a CPU
    torch.set_num_threads(int(os.getenv("OMP_NUM_THREADS") or 1))  # more would stall other runs

    # On AMD, oneDNN is faster than MKL at large matrix products. Torch uses it only if it may round
    # to bfloat16, so we allow that only where a trial shows that it does not round.
    with torch.backends.mkldnn.flags(enabled=True, allow_tf32=None, fp32_precision="bf16"):
        exact = (torch.full((256, 256), 1 + 2**-23) @ torch.eye(256)).min() == 1 + 2**-23
    large = args.batch_size * np.prod(args.hidden_sizes[:2]) > 5e6
    precision = "bf16" if exact and large and "AMD" in torch.cpu.get_capabilities()["cpu_name"] else "none"
    return torch.backends.mkldnn.flags(enabled=True, allow_tf32=None, fp32_precision=precision)


def main() -> None:
    args = tyro.cli(Args, description=__doc__)
    warnings.filterwarnings("ignore", ".*(is out of date|settotalmass)")  # -v4 is nearest the paper
    mujoco.set_mju_user_warning(warnings.warn)  # and not to MUJOCO_LOG.TXT
    try:
        _, finished = make_config(args)
        if not finished:  # a finished run is skipped, even if its checkpoint is gone
            train(args)
    except (Refusal, filelock.Timeout, KeyboardInterrupt) as error:  # Ctrl-C brings no message
        sys.exit(str(error) or f"Stopped. To go on, run the same command with --run-dir {args.run_dir}")
    print(f"{args.run_dir} is finished; a larger --total-timesteps extends it")


if __name__ == "__main__":
    main()
