"""Shows an environment's frames: in a video file, with or without a display, or in a window."""

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from mme_tools.extras import require

EGL_HINT = "\nWith no display, MuJoCo needs EGL. On Debian: apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri"
FASTEST_GIF = 50  # frames a second: delays are in hundredths, and viewers stretch one below 2 to 10


@contextmanager
def explain_rendering(uses_mujoco: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sys.unraisablehook = lambda _: None  # a half-made viewer would add a traceback as it is freed
        sys.exit(f"Can't render: {error}{EGL_HINT if uses_mujoco else ''}")


def prepare(video: Path | None, watch: bool) -> None:
    """Call before anything imports mujoco, which picks its renderer then."""
    require("video", "imageio_ffmpeg", "pygame")
    if video and video.suffix.lower() not in (".mp4", ".gif"):
        sys.exit(f"--video must end in .mp4 or .gif, but is {video}")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        if watch:
            sys.exit("--watch needs a display; without one, use --video")
        os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # or the window takes MuJoCo's OpenGL context
    with explain_rendering(uses_mujoco=True):
        import mujoco  # noqa: F401


def show(env: gym.Env, video: Path | None, watch: bool) -> gym.Env:
    if "rgb_array" not in env.metadata.get("render_modes", []):
        sys.exit("Can't render: the environment has no render mode rgb_array")
    env = Camera(env)
    if video:
        env = Recorder(env, video)
    return Window(env) if watch else env


def follow_the_robot(env: Any) -> None:
    """Gymnasium 1.4 leaves a task's tracking camera unused, so the robot soon leaves the picture, then the floor."""
    import mujoco

    model, renderer = env.model, env.mujoco_renderer
    camera = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, "track")
    if camera < 0 or renderer.camera_id >= 0:  # there is none, or the run chose a camera
        return
    renderer.camera_id = camera
    for floor in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE):
        size, material = model.geom_size[floor, :2], model.geom_matid[floor]
        if material >= 0 and size.all():
            model.mat_texrepeat[material] /= size  # keeps the squares' size
        size[:] = 0  # drawn without end; to the physics, a plane never has one


class Camera(gym.Wrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.uses_mujoco = hasattr(env.unwrapped, "mujoco_renderer")
        if self.uses_mujoco:
            follow_the_robot(env.unwrapped)

    def render(self) -> np.ndarray:
        with explain_rendering(self.uses_mujoco):
            return self.env.render()  # (height, width, 3)


class Window(gym.wrappers.HumanRendering):
    """Gymnasium's window, which keeps the task's pace, with a close button that works."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        import pygame

        if pygame.event.get(pygame.QUIT):
            sys.exit("The window was closed")
        return super().step(action)


class Recorder(gym.Wrapper):
    """Writes the first episode to a file."""

    def __init__(self, env: gym.Env, path: Path) -> None:
        super().__init__(env)
        self.path, self.recording = path, True
        self.encoder: Generator[None, np.ndarray | None] | None = None

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self.recording:
            frame = np.ascontiguousarray(self.env.render())
            self.encoder = self.encoder or self.start_encoder(frame.shape[1], frame.shape[0])
            self.encoder.send(frame)
            if terminated or truncated:
                self.encoder.close()
                self.recording = False
        return obs, reward, terminated, truncated, info

    def start_encoder(self, width: int, height: int) -> Generator[None, np.ndarray | None]:
        from imageio_ffmpeg import write_frames

        try:
            self.path.write_bytes(b"")  # ffmpeg would report this failure late, as a broken pipe
        except OSError as error:
            sys.exit(f"Can't write {self.path}: {error.strerror}")
        print("Recording the first episode", flush=True)
        fps = self.metadata.get("render_fps", 30)
        options: dict[str, Any] = {"macro_block_size": 2}
        if self.path.suffix.lower() == ".gif":
            filters = f"fps={min(fps, FASTEST_GIF)},split[a][b];[a]palettegen[palette];[b][palette]paletteuse"
            options = {"macro_block_size": 1, "codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", filters]}
        encoder = write_frames(str(self.path.resolve()), (width, height), fps=fps, ffmpeg_log_level="error", **options)
        encoder.send(None)
        return encoder
