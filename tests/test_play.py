import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import onnxruntime
import pytest
from helpers import TINY, eval_rows, python, toy

import td3_continuous as td3
from mme_tools.play import load, play
from mme_tools.video import Recorder


@pytest.fixture
def aim(run_dir):
    task = {"env_id": "toy_envs:Aim-v0", **toy(low=[[10, 0]], high=[[20, 100]])}
    td3.train(td3.Args(**TINY | task, run_dir=run_dir))
    return run_dir


def test_repeats_the_last_evaluation(train, run_dir, capsys):
    train(env_id="Reacher-v4")
    (run_dir / "checkpoint.pt").unlink()
    capsys.readouterr()
    play(run_dir)
    text = capsys.readouterr().out
    assert f"Return {float(eval_rows(run_dir)[-1]['return_mean']):.2f}" in text and "the same as" in text


def test_onnx_gives_the_actions_that_the_environment_gets(aim, tmp_path):
    result = python("-m", "mme_tools.play", aim, "--onnx", tmp_path / "policy.onnx")
    assert (result.returncode, result.stderr) == (0, "")
    _, agent, env = load(aim)
    observations = np.float32([[-30], [0.2], [5]])
    env.reset()
    for obs in observations:
        env.step(agent.act(obs))
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    for rows in (1, 3):
        [actions] = session.run(["action"], {"obs": observations[:rows]})
        np.testing.assert_allclose(actions, env.unwrapped.actions[:rows], rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("name", ["a film.mp4", "a film.gif"])
def test_the_video_has_the_first_episodes_frames(aim, tmp_path, monkeypatch, name):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    play(aim, video=tmp_path / name)
    header, *frames = imageio_ffmpeg.read_frames(str(tmp_path / name))
    assert header["size"] == (48, 32)
    assert [np.frombuffer(frame, np.uint8).mean() for frame in frames] == pytest.approx([40, 80, 120, 160, 200], abs=4)


def test_the_camera_follows_the_cheetah_and_leaves_the_physics_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its warnings to a file here
    plain, filmed = gym.make("HalfCheetah-v5"), Recorder(gym.make("HalfCheetah-v5"), tmp_path / "film.mp4")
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
def test_only_a_task_with_a_tracking_camera_is_followed(tmp_path, task, camera):
    assert Recorder(gym.make(task), tmp_path / "film.mp4").unwrapped.mujoco_renderer.camera_id == camera


def test_refusals(aim, tmp_path):
    with pytest.raises(SystemExit, match="config.json can't be read"):
        play(tmp_path)
    with pytest.raises(SystemExit, match="must end in .mp4 or .gif"):
        play(aim, video=tmp_path / "film.txt")
    with pytest.raises(SystemExit, match="directory that exists"):
        play(aim, onnx=tmp_path / "typo/policy.onnx")
    (aim / "actor.pt").write_text("damaged")
    with pytest.raises(SystemExit, match="actor.pt, which is damaged"):
        play(aim)
