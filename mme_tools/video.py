"""Records an environment's first episode, with or without a display."""

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from mme_tools.extras import require

GIF_PALETTE = ["-vf", "split[a][b];[a]palettegen[palette];[b][palette]paletteuse"]
ENCODINGS: dict[str, dict[str, Any]] = {
    ".mp4": {"macro_block_size": 2},
    ".gif": {"macro_block_size": 1, "codec": "gif", "pix_fmt_out": "pal8", "output_params": GIF_PALETTE},
}


@contextmanager
def explain_rendering() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sys.unraisablehook = lambda _: None  # a half-made viewer would add a traceback as it is freed
        sys.exit(
            f"Can't render: {error}\nWith no display, MuJoCo needs EGL. "
            "On Debian or Ubuntu: apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri"
        )


def prepare(path: Path) -> None:
    """Call before anything imports mujoco, which picks its renderer then."""
    require("video", "imageio_ffmpeg")
    if path.suffix.lower() not in ENCODINGS:
        sys.exit(f"--video must end in {' or '.join(ENCODINGS)}, but is {path}")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")
    with explain_rendering():
        import mujoco  # noqa: F401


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


class Recorder(gym.Wrapper):
    def __init__(self, env: gym.Env, path: Path) -> None:
        if "rgb_array" not in env.metadata.get("render_modes", []):
            sys.exit("Can't record: the environment has no render mode rgb_array")
        super().__init__(env)
        if hasattr(env.unwrapped, "mujoco_renderer"):
            follow_the_robot(env.unwrapped)
        self.path, self.recording = path, True
        self.encoder: Generator[None, np.ndarray | None, None] | None = None

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self.recording:
            with explain_rendering():
                frame = np.ascontiguousarray(self.env.render())  # (height, width, 3)
            self.encoder = self.encoder or self.start_encoder(frame.shape[1], frame.shape[0])
            self.encoder.send(frame)
            if terminated or truncated:
                self.encoder.close()
                self.recording = False
        return obs, reward, terminated, truncated, info

    def start_encoder(self, width: int, height: int) -> Generator[None, np.ndarray | None, None]:
        from imageio_ffmpeg import write_frames

        try:
            self.path.write_bytes(b"")  # ffmpeg would report this failure late, as a broken pipe
        except OSError as error:
            sys.exit(f"Can't write {self.path}: {error.strerror}")
        print("Recording the first episode", flush=True)
        options = ENCODINGS[self.path.suffix.lower()] | {"fps": self.metadata.get("render_fps", 30)}
        encoder = write_frames(str(self.path.resolve()), (width, height), ffmpeg_log_level="error", **options)
        encoder.send(None)
        return encoder
