"""A task that times whatever trains on it, so that no contender needs a change.

It reports a lap at the first step, at the end of the random phase, at the end of the warm-up, and then every few
seconds. After each it waits for a line on stdin, which lets contenders take turns without starting again.
"""

import time
from typing import Any

import gymnasium as gym

ENV_ID = "mme_tools.speed.clock:Clock-v0"


class Clock(gym.Wrapper):
    def __init__(self, env_id: str, random_steps: int, warm_up: int, lap_seconds: float) -> None:
        super().__init__(gym.make(env_id, disable_env_checker=True))
        self.milestones, self.lap_seconds = (0, random_steps, random_steps + warm_up), lap_seconds
        self.steps, self.lap_start_step, self.lap_start_time = 0, 0, time.perf_counter()

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        steps, seconds = self.steps - self.lap_start_step, time.perf_counter() - self.lap_start_time
        steady = self.steps > self.milestones[-1]
        # An even number of steps has as many with an actor's update as without.
        if self.steps in self.milestones or (steady and seconds > self.lap_seconds and steps % 2 == 0):
            print("lap", steps / seconds, flush=True)
            input()
            self.lap_start_step, self.lap_start_time = self.steps, time.perf_counter()
        self.steps += 1
        return self.env.step(action)


gym.register("Clock-v0", lambda **kwargs: Clock(**kwargs), disable_env_checker=True, order_enforce=False)
