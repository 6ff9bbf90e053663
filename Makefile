PYTHON ?= python3
BIN := .venv/bin
# pip compiles nothing, which nearly halves its time, so Python must cache the modules that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test lint figures animation

train: .venv/requirements.installed
	$(BIN)/python ddpg_mme_continuous.py --env-id HalfCheetah-v4 --num-critics 4 $(FLAGS)

test: .venv/requirements-dev.installed
	$(BIN)/python -m pytest -q -rfEs --numprocesses 2 --dist worksteal

lint: .venv/requirements-dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/shellcheck benchmark.sh .ci/run

figures: .venv/requirements-dev.installed
	$(BIN)/python examples/theorems.py --path docs/figures/theorems.png
	$(BIN)/python -m results.update_docs

# The README's: the first three seconds, small enough to keep in git.
animation: .venv/requirements-dev.installed
	mkdir -p build
	$(BIN)/python -m mme_tools.play results/full/HalfCheetah-v4/ddpg_mme/seed1 --video build/cheetah.mp4
	"$$($(BIN)/python -c 'import imageio_ffmpeg; print(imageio_ffmpeg.get_ffmpeg_exe())')" -y -loglevel error \
		-t 3 -i build/cheetah.mp4 \
		-vf 'crop=iw:ih*0.65:0:ih*0.35,scale=320:-1,split[a][b];[a]palettegen=48[p];[b][p]paletteuse=dither=none' \
		docs/figures/cheetah.gif

.venv/%.installed: %.txt requirements.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r $<
	touch $@
