"""What the benchmark measures."""

from dataclasses import dataclass

OURS, OURS_THREADED, OURS_ON_CPU = "ours", "ours, OMP_NUM_THREADS=2", "ours, --device cpu"
SB3, SBX = "Stable-Baselines3", "SBX"
RANDOM_STEPS = 10_000


@dataclass(frozen=True)
class Case:
    critics: int  # 1: DDPG, 2: TD3, more: DDPG-MME, against the peers' TD3 with as many critics
    env_id: str = "HalfCheetah-v4"
    hidden_sizes: tuple[int, ...] = (400, 300)
    batch_size: int = 100
    cores: int = 1
    device: str = "cpu"
    contenders: tuple[str, ...] = (OURS, SB3, SBX)

    @property
    def script(self) -> str:
        return {1: "ddpg", 2: "td3"}.get(self.critics, "ddpg_mme") + "_continuous"


CASES = {
    "ddpg": Case(1),
    "td3": Case(2),
    "k4": Case(4),
    "k10": Case(10),
    "k4-pendulum": Case(4, env_id="InvertedPendulum-v4"),
    "k4-humanoid": Case(4, env_id="Humanoid-v4"),
    "k4-64": Case(4, hidden_sizes=(64, 64)),
    "k4-256": Case(4, hidden_sizes=(256, 256), batch_size=256),
    "td3-two-cores": Case(2, cores=2, contenders=(OURS, OURS_THREADED, SB3, SBX)),
    "k4-two-cores": Case(4, cores=2, contenders=(OURS, OURS_THREADED, SB3, SBX)),
    "td3-cuda": Case(2, cores=2, device="cuda", contenders=(OURS, OURS_ON_CPU, SB3)),
    "k4-cuda": Case(4, cores=2, device="cuda", contenders=(OURS, OURS_ON_CPU, SB3)),
}
CPU_CASES = tuple(name for name, case in CASES.items() if case.device == "cpu")
