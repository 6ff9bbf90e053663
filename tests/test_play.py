import json
import shutil
import sys

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
import torch
from forked import forked_python
from helpers import ROOT, TINY, WITH_PROJECT, eval_rows, load, python, register, toy
from PIL import Image, ImageSequence
from toy_envs import Toy

import td3_continuous as td3
from mme_tools import load_policy
from mme_tools.play import play
from mme_tools.rendering import Camera, Recorder, Window

ON_CPU = TINY | {"device": "cpu"}  # play runs there, so only such a run repeats bit for bit


def change_config(run_dir, **changes):
    path = run_dir / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def aim(run_dir):
    task = {"env_id": "toy_envs:Aim-v0", **toy(low=[[10, 0]], high=[[20, 100]])}
    td3.train(td3.Args(**ON_CPU | task, run_dir=run_dir))
    return run_dir


def test_repeats_the_last_evaluation(train, run_dir, capsys):
    train(env_id="Reacher-v4", device="cpu")
    (run_dir / "checkpoint.pt").unlink()
    capsys.readouterr()
    play(run_dir)
    text = capsys.readouterr().out
    assert f"Return {float(eval_rows(run_dir)[-1]['return_mean']):.4g} " in text and "the same as" in text


@pytest.mark.parametrize("task", ["Pendulum-v1", "InvertedPendulum-v5"])
def test_the_policy_repeats_the_evaluation_in_a_plain_loop(run_dir, task):
    td3.train(td3.Args(**ON_CPU | {"env_id": task, "eval_episodes": 1}, run_dir=run_dir))
    stream = torch.get_rng_state()
    policy, env = load_policy(str(run_dir)), gym.make(task)
    assert torch.get_rng_state().equal(stream)
    obs, _ = env.reset(seed=np.random.SeedSequence(1).generate_state(1).item())
    total, over = 0, False
    while not over:
        assert policy(obs) in env.action_space
        obs, reward, terminated, truncated, _ = env.step(policy(obs))
        total, over = total + reward, terminated or truncated
    assert total == pytest.approx(float(eval_rows(run_dir)[-1]["return_mean"]))
    with pytest.raises(ValueError, match="one observation"):
        policy(np.stack([obs, obs]))


def test_load_policy_needs_no_extra(aim):
    extras = "matplotlib scipy tabulate onnx onnxruntime onnxscript imageio_ffmpeg pygame".split()
    program = f"import sys; sys.modules |= dict.fromkeys({extras}); import mme_tools as m; m.load_policy('{aim}')([0])"
    assert python("-c", program).returncode == 0


def test_best_episodes_and_seed(aim, capsys):
    def played(**options):
        capsys.readouterr()
        play(aim, **options)
        return capsys.readouterr().out.splitlines()

    best = max(eval_rows(aim), key=lambda row: float(row["return_mean"]))
    assert played(seed=1, episodes=2) == played()[:1] != played(seed=7)
    assert "over 3 episode" in played(episodes=3)[0]
    torch.save({name: 0 * weight for name, weight in load(aim / "actor.pt").items()}, aim / "actor.pt")
    assert played(best=True)[1] == f"That is the same as the run's best evaluation, at step {best['step']}"
    (aim / "best_actor.pt").unlink()
    with pytest.raises(SystemExit, match="has no best_actor.pt"):
        play(aim, best=True)


@pytest.mark.parametrize(
    ("changes", "file", "inside"),
    [
        ({"env_id": "payload:Aim-v0"}, "payload.py", True),
        ({"env_id": "run.payload:Aim-v0"}, "payload.py", False),
        ({"env_id": "run:Aim-v0"}, "__init__.py", False),
        ({"algorithm": "payload"}, "payload_continuous.py", True),
        ({"algorithm": "run/payload"}, "payload_continuous.py", False),
    ],
)
def test_no_module_inside_the_run_directory_is_imported(aim, tmp_path, monkeypatch, changes, file, inside):
    (aim / file).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')  # class Agent")
    change_config(aim, **changes)
    monkeypatch.chdir(aim if inside else tmp_path)
    monkeypatch.syspath_prepend("")  # as python -m does
    with pytest.raises(SystemExit, match="the run directory"):
        play(aim)
    sys.modules.pop("run", None)
    assert not (tmp_path / "ran").exists()


def test_a_users_own_module_beside_the_run_still_plays(aim, tmp_path):
    (tmp_path / "own.py").write_text("import toy_envs")
    change_config(aim, env_id="own:Aim-v0")
    assert "the same as" in forked_python("-m", "mme_tools.play", "run", cwd=tmp_path).stdout


def test_of_two_scripts_with_one_name_the_digest_picks(run_dir, tmp_path, monkeypatch):
    copy = shutil.copy(ROOT / "ddpg_mme_continuous.py", tmp_path / "td3.py")
    assert forked_python(copy, "--run-dir", run_dir, "--total-timesteps", 1, "--env-id", "Pendulum-v1").returncode == 0
    monkeypatch.chdir(tmp_path)
    assert len(load_policy(run_dir).agent.critics) == 4


def test_running_statistics_are_not_played(run_dir):
    task = {"env_id": register(lambda: gym.wrappers.NormalizeObservation(Toy())), "eval_frequency": 0}
    td3.train(td3.Args(**ON_CPU | task, run_dir=run_dir))
    with pytest.raises(SystemExit, match="Freeze NormalizeObservation"):
        play(run_dir)


def test_onnx_gives_the_actions_that_the_environment_gets_and_holds_no_path(aim, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime has no build for Python 3.15")
    result = forked_python("-m", "mme_tools.play", aim, "--onnx", tmp_path / "policy.onnx")
    assert (result.returncode, result.stderr) == (0, "")
    assert b".py" not in (tmp_path / "policy.onnx").read_bytes()
    policy = load_policy(aim)
    env, observations = policy.make_env(), np.float32([[-30], [0.2], [5]])
    env.reset()
    for obs in observations:
        env.step(policy.agent.act(obs))
    np.testing.assert_array_equal(list(map(policy, observations)), env.unwrapped.actions, strict=True)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    for rows in (1, 3):
        [actions] = session.run(["action"], {"obs": observations[:rows]})
        np.testing.assert_allclose(actions, env.unwrapped.actions[:rows], rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("fps", [30, 125])
def test_a_gif_plays_at_the_tasks_speed(tmp_path, fps):
    task = Toy(limit=2 * fps)
    task.metadata, task.render = {"render_fps": fps}, lambda: np.full((8, 8, 3), task.time, np.uint8)
    env = Recorder(task, tmp_path / "film.gif")
    env.reset()
    for _ in range(2 * fps):
        env.step(np.zeros(1, np.float32))
    with Image.open(tmp_path / "film.gif") as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert min(delays) >= 20 and sum(delays) == pytest.approx(2000, abs=40)


def test_the_pendulum_is_watched_and_recorded(run_dir, tmp_path):
    task = {"env_id": "Pendulum-v1", **toy(max_episode_steps=4)}
    td3.train(td3.Args(**ON_CPU | task, run_dir=run_dir))
    command = ["-m", "mme_tools.play", run_dir, "--watch", "--video", tmp_path / "film.mp4"]
    result = python(*command, env=WITH_PROJECT | {"DISPLAY": "none", "SDL_VIDEODRIVER": "dummy"})
    assert "the same as" in result.stdout and imageio_ffmpeg.count_frames_and_secs(tmp_path / "film.mp4")[0] == 4


def test_closing_the_window_ends_the_show(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    with Window(Toy(render_mode="rgb_array")) as env:
        env.reset()
        env.step(np.zeros(1, np.float32))
        assert env.window.get_at((0, 0))[:3] == (40, 40, 40)
        pygame.event.post(pygame.event.Event(pygame.QUIT))
        with pytest.raises(SystemExit, match="closed"):
            env.step(np.zeros(1, np.float32))


def test_egl_is_blamed_only_for_mujoco(monkeypatch):
    monkeypatch.setattr("sys.unraisablehook", sys.unraisablehook)  # puts it back afterwards
    task = Toy()
    task.render = lambda: 1 / 0
    with pytest.raises(SystemExit, match="Can't render: division by zero$"):
        Camera(task).render()


@pytest.mark.parametrize("name", ["a film.mp4", "a film.gif"])
def test_the_video_has_the_first_episodes_frames(aim, tmp_path, monkeypatch, name):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    play(aim, video=tmp_path / name)
    header, *frames = imageio_ffmpeg.read_frames(str(tmp_path / name))
    assert header["size"] == (48, 32)
    assert [np.frombuffer(frame, np.uint8).mean() for frame in frames] == pytest.approx([40, 80, 120, 160, 200], abs=4)


def test_the_camera_follows_the_cheetah_and_leaves_the_physics_alone():
    plain, filmed = gym.make("HalfCheetah-v5"), Camera(gym.make("HalfCheetah-v5"))
    for env in plain.unwrapped, filmed.unwrapped:
        env.reset(seed=0)
        env.data.qpos[0] = 400  # metres, far past the edge of the floor as drawn
        for _ in range(20):
            env.step(np.ones(6))
    env = filmed.unwrapped
    assert env.mujoco_renderer.camera_id == env.model.camera("track").id
    assert env.data.camera("track").xpos[0] == pytest.approx(400, abs=2)
    assert not env.model.geom("floor").size[:2].any()
    np.testing.assert_array_equal(env.data.qpos, plain.unwrapped.data.qpos)


@pytest.mark.parametrize("task, camera", [("Reacher-v5", -1), ("Ant-v5", 0)])
def test_only_a_task_with_a_tracking_camera_is_followed(task, camera):
    assert Camera(gym.make(task)).unwrapped.mujoco_renderer.camera_id == camera


def test_refusals(aim, tmp_path):
    with pytest.raises(SystemExit, match="config.json can't be read"):
        play(tmp_path)
    with pytest.raises(SystemExit, match="must end in .mp4 or .gif"):
        play(aim, video=tmp_path / "film.txt")
    with pytest.raises(SystemExit, match="directory that exists"):
        play(aim, onnx=tmp_path / "typo/policy.onnx")
    with pytest.raises(SystemExit, match="--episodes must be"):
        play(aim, episodes=0)
    (aim / "actor.pt").write_text("damaged")
    with pytest.raises(SystemExit, match="actor.pt is damaged"):
        play(aim)
