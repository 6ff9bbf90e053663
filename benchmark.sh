#!/usr/bin/env bash
# Trains every task, algorithm and seed. Keeps to bash 3.2, which macOS ships.

usage() {
  cat <<'TEXT'
Usage: benchmark.sh [OPTIONS] [-- FLAGS FOR THE SCRIPTS]
With no options, the paper's experiment. Run it again to skip finished runs and continue the rest.
  --envs "A B"      tasks (default: the paper's four)
  --algos "A B"     any of ddpg, td3 and ddpg_mme (default: all)
  --seeds "1 2 3"   seeds (default: 1 to 10)
  --workers N       jobs at a time (default: the cores; with --slurm, no limit)
  --out DIR         runs go to DIR/{env}/{algo}/seed{N} (default: runs/benchmark)
  --dry-run         print the commands, one to a line, and run nothing
  --slurm           submit the jobs as one Slurm job array
PYTHON names the interpreter (default: the .venv beside this script, or else python3).
TEXT
}

die() {
  printf 'benchmark.sh: %s\n' "$1" >&2
  exit 2
}

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
python=$here/.venv/bin/python
[ -x "$python" ] || python=python3
python=${PYTHON:-$python}
envs="InvertedPendulum-v4 InvertedDoublePendulum-v4 Reacher-v4 HalfCheetah-v4"
algos="ddpg td3 ddpg_mme" seeds="1 2 3 4 5 6 7 8 9 10" workers="" out=runs/benchmark dry_run="" slurm=""

while [ $# -gt 0 ]; do
  case $1 in
    --envs | --algos | --seeds | --workers | --out)
      [[ $2 == *[![:space:]]* && $2 != -* ]] || die "$1 needs a value"
      printf -v "${1#--}" %s "$2"
      shift ;;
    --dry-run) dry_run=1 ;;
    --slurm) slurm=1 ;;
    -h | --help) usage; exit ;;
    --) shift; break ;;
    *) die "unknown option $1; flags for the scripts go after --" ;;
  esac
  shift
done
[[ -z $workers || $workers =~ ^[1-9][0-9]*$ ]] || die "--workers must be a whole number above 0, not $workers"
for flag in "$@"; do
  [[ ! $flag =~ ^--(env.id|seed|run.dir)(=|$) ]] || die "$flag is set for each job; use --envs, --seeds or --out"
done

set -f # the lists are split at spaces, but never matched against file names
distinct() { printf '%s\n' "$@" | awk '!seen[$0]++'; }
seed_list=() env_list=() algo_list=() folders=() flags=("$@")
for seed in $seeds; do
  [[ $seed =~ ^[0-9]{1,18}$ ]] || die "--seeds takes whole numbers with spaces between them, not $seed"
  seed_list+=($((10#$seed)))
done
# shellcheck disable=SC2086,SC2207 # splitting is meant
seed_list=($(distinct "${seed_list[@]}")) env_list=($(distinct $envs)) algo_list=($(distinct $algos))
for algo in "${algo_list[@]}"; do
  [ -f "$here/${algo}_continuous.py" ] || die "unknown algorithm $algo: there is no ${algo}_continuous.py"
done
for env in "${env_list[@]}"; do
  folder=${env//[^[:alnum:]._-]/-}
  [[ " ${folders[*]} " != *" $folder "* ]] || die "two tasks would share the directory $folder"
  folders+=("$folder")
done
jobs=$((${#seed_list[@]} * ${#env_list[@]} * ${#algo_list[@]}))

describe() { # sets dir and command for job $1. Seeds are outermost, so that a partial sweep is balanced
  local algo=${algo_list[$1 % ${#algo_list[@]}]}
  local task=$(($1 / ${#algo_list[@]} % ${#env_list[@]}))
  local seed=${seed_list[$1 / ${#algo_list[@]} / ${#env_list[@]}]}
  dir=$out/${folders[task]}/$algo/seed$seed
  command=(env OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$python" "$here/${algo}_continuous.py"
    --env-id "${env_list[task]}" --seed "$seed" --run-dir "$dir" "${flags[@]}")
}

become_job() { # the one last described
  mkdir -p -- "$dir" && exec "${command[@]}" >>"$dir/log.txt" 2>&1
}

is_finished() { # by the run's own account, since a script may exit 0 without having trained
  grep -Eqs '"finished_at": [1-9]' "$dir/config.json"
}

if [ -n "$dry_run" ]; then
  for ((job = 0; job < jobs; job++)); do
    describe $job
    printf -v line '%q ' "${command[@]}"
    printf '%s\n' "${line% }"
  done
  exit
fi

if [ -n "$slurm" ]; then
  command -v sbatch >/dev/null || die "--slurm needs sbatch, which is not on the PATH"
  most=$(scontrol show config 2>/dev/null | awk '$1 == "MaxArraySize" { print $3 }')
  [ $jobs -le "${most:=1001}" ] || die "$jobs jobs exceed Slurm's MaxArraySize of $most; submit fewer seeds at a time"
  mkdir -p "$out" || exit
  {
    printf '#!/usr/bin/env bash\ncd %q || exit\n' "$PWD"
    declare -p here python out seed_list env_list algo_list folders flags
    declare -f describe become_job is_finished
    # shellcheck disable=SC2016 # the job expands it
    echo 'describe "$SLURM_ARRAY_TASK_ID" && (become_job) && is_finished'
  } | sbatch --job-name ddpg-mme --array "0-$((jobs - 1))${workers:+%$workers}" --cpus-per-task 1 \
    --requeue --chdir "$out" --open-mode append
  exit
fi

mkdir -p "$out" || exit
workers=${workers:-$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc 2>/dev/null || sysctl -n hw.ncpu)}
gpus=${CUDA_VISIBLE_DEVICES-$(nvidia-smi --query-gpu=uuid --format=csv,noheader 2>/dev/null | grep ^GPU)}
[[ ${flags[*]} != *cuda:* ]] || gpus="" # the user has picked one
# shellcheck disable=SC2206 # splitting is meant
gpu_list=(${gpus//,/ })

pids=() job_of=() failures=() started=0 ended=0 # a worker has one job at a time, and keeps to one GPU
trap 'kill "${pids[@]}" 2>/dev/null; wait; echo "Stopped. The same command goes on from here." >&2; exit 130' INT TERM HUP
while [ $ended -lt $jobs ]; do
  for ((worker = 0; worker < workers && started < jobs; worker++)); do
    [ -z "${pids[worker]}" ] || continue
    describe $started
    printf 'started %s\n' "$dir"
    (
      [ ${#gpu_list[@]} -lt 2 ] || export CUDA_VISIBLE_DEVICES=${gpu_list[worker % ${#gpu_list[@]}]}
      become_job
    ) &
    pids[worker]=$! job_of[worker]=$((started++))
  done
  sleep 0.2
  for worker in "${!pids[@]}"; do
    kill -0 "${pids[worker]}" 2>/dev/null && continue
    describe "${job_of[worker]}"
    result=finished
    { wait "${pids[worker]}" && is_finished; } || result=FAILED failures+=("$dir/log.txt")
    unset 'pids[worker]'
    printf '[%d/%d] %s %s\n' $((++ended)) $jobs "$result" "$dir"
  done
done
if [ ${#failures[@]} -gt 0 ]; then
  printf '%s\n' "${#failures[@]} of $jobs jobs failed. Their logs:" "${failures[@]}" >&2
  exit 1
fi
