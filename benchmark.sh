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
dirs=() commands=()
for seed in $seeds; do # outermost, so that a partial sweep is balanced
  [[ $seed =~ ^[0-9]+$ ]] || die "--seeds takes whole numbers with spaces between them, not $seed"
  for env in $envs; do
    for algo in $algos; do
      [ -f "$here/${algo}_continuous.py" ] || die "unknown algorithm $algo: there is no ${algo}_continuous.py"
      dir=$out/${env//[^[:alnum:]._-]/-}/$algo/seed$seed
      printf -v command '%q ' env OMP_NUM_THREADS=1 "$python" "$here/${algo}_continuous.py" \
        --env-id "$env" --seed "$seed" --run-dir "$dir" "$@"
      dirs+=("$dir") commands+=("${command% }")
    done
  done
done

job() { # the shell text that becomes job $1
  printf 'mkdir -p %q && exec %s >>%q 2>&1' "${dirs[$1]}" "${commands[$1]}" "${dirs[$1]}/log.txt"
}

if [ -n "$dry_run" ]; then
  printf '%s\n' "${commands[@]}"
  exit
fi

mkdir -p "$out" || exit
if [ -n "$slurm" ]; then
  command -v sbatch >/dev/null || die "--slurm needs sbatch, which is not on the PATH"
  {
    printf '#!/usr/bin/env bash\ncd %q || exit\n' "$PWD"
    for i in "${!dirs[@]}"; do
      printf '%s\n' "if [ \$SLURM_ARRAY_TASK_ID = $i ]; then $(job "$i"); fi"
    done
  } | sbatch --job-name ddpg-mme --array "0-$((${#dirs[@]} - 1))${workers:+%$workers}" --cpus-per-task 1 \
    --requeue --chdir "$out" --open-mode append
  exit
fi

workers=${workers:-$(nproc 2>/dev/null || sysctl -n hw.ncpu)}
pids=() failures=() started=0 ended=0
trap 'kill "${pids[@]}" 2>/dev/null; wait; echo "Stopped. The same command goes on from here." >&2; exit 130' INT TERM HUP
while [ $ended -lt ${#dirs[@]} ]; do
  while [ $started -lt ${#dirs[@]} ] && [ ${#pids[@]} -lt "$workers" ]; do
    printf 'started %s\n' "${dirs[started]}"
    eval "$(job $started)" &
    pids[started++]=$!
  done
  sleep 0.2
  for i in "${!pids[@]}"; do
    kill -0 "${pids[i]}" 2>/dev/null && continue
    result=finished
    wait "${pids[i]}" || result=FAILED failures+=("${dirs[i]}/log.txt")
    unset 'pids[i]'
    printf '[%d/%d] %s %s\n' $((++ended)) ${#dirs[@]} "$result" "${dirs[i]}"
  done
done
if [ ${#failures[@]} -gt 0 ]; then
  printf '%s\n' "${#failures[@]} of ${#dirs[@]} jobs failed. Their logs:" "${failures[@]}" >&2
  exit 1
fi
