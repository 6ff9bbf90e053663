"""Small tasks whose answers are known."""

import os
import signal

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box


class Toy(gym.Env):
    """Pays 1 at every step. It is cut after `limit` steps, and terminates after `terminal`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, limit=5, terminal=None, low=-1, high=1, render_mode=None):
        self.observation_space = Box(-np.inf, np.inf, (1,))
        self.action_space = Box(*(np.array(bound, np.float32, ndmin=1) for bound in (low, high)))
        self.limit, self.terminal, self.render_mode = limit, terminal, render_mode
        self.actions = []

    def observe(self):
        return np.ones(1, np.float32)

    def reward(self, action):
        return 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        assert isinstance(action, np.ndarray) and self.action_space.contains(action)
        self.actions.append(action)
        self.time += 1
        reward = self.reward(action)
        return self.observe(), reward, self.time == self.terminal, self.time == self.limit, {}

    def render(self):
        return np.full((32, 48, 3), 40 * self.time, np.uint8)


class Counter(Toy):
    """Shows the time, always in the same array, and pays the number of steps that it has ever taken."""

    def observe(self):
        self.array = getattr(self, "array", np.zeros(1, np.float32))
        self.array[0] = self.time
        return self.array

    def reward(self, action):
        return len(self.actions)


class Aim(Toy):
    """Shows a random point of the action range, as a number in [-1, 1], and pays for hitting it."""

    def observe(self):
        self.point = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.point

    def reward(self, action):
        low, high = self.action_space.low, self.action_space.high
        return -abs(2 * (action - low) / (high - low) - 1 - self.point).mean()


class Spaces(Toy):
    def __init__(self, observations=None, actions=None, reward=1.0):
        super().__init__()
        self.observation_space = self.observation_space if observations is None else observations
        self.action_space = self.action_space if actions is None else actions
        self.reward = lambda action: reward

    def observe(self):
        return self.observation_space.sample()


class Faulty(Toy):
    """Goes wrong at its 43rd step."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        if fault == "constructor":
            raise TypeError("the simulator's own bug")

    def step(self, action):
        obs, reward, *rest = super().step(action)
        fault = self.fault if len(self.actions) == 43 else None
        if fault == "step":
            raise OSError("the simulator's own bug")
        if fault == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
        return obs * np.nan if fault == "observation" else obs, np.inf if fault == "reward" else reward, *rest


for task in (Toy, Counter, Aim, Faulty):
    gym.register(f"{task.__name__}-v0", task)
gym.register("lab/Toy-v0", Toy)
