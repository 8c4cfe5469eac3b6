# shellcheck shell=bash
# shellcheck disable=SC2034 # Functions return results in variables, to avoid a fork.
# Process inspection and job cancellation.

CANCEL_GRACE_SECONDS=5

# read_process_stat PID sets PROCESS_KEY, PROCESS_STATE, PROCESS_PPID and PROCESS_SID from /proc/PID/stat. It fails if
# the process has exited.
read_process_stat() {
  local FILE_CONTENT
  local -a fields
  read_file "/proc/$1/stat" || return
  # shellcheck disable=SC2206 # The fields after the program name contain no spaces or glob characters.
  fields=(${FILE_CONTENT##*) })
  PROCESS_STATE=${fields[0]}
  PROCESS_PPID=${fields[1]}
  PROCESS_SID=${fields[3]}
  PROCESS_KEY=$1:${fields[19]}
  [[ $PROCESS_STATE != [ZX] ]]
}

# is_alive PROCESS_KEY
is_alive() {
  [[ $1 ]] && read_process_stat "${1%:*}" && [[ $PROCESS_KEY == "$1" ]]
}

# sleep_builtin SECONDS sleeps without a fork.
sleep_builtin() {
  read -r -t "$1" -u "$SLEEP_FD"
  return 0
}

# cancel_job TAG JOB sends SIGTERM to the job's processes, and SIGKILL to those that remain after CANCEL_GRACE_SECONDS.
cancel_job() {
  local job=$2 shell_key pid kill_time deadline
  local -A process_tree
  deadline=$((SECONDS + 2 * CANCEL_GRACE_SECONDS))

  # A newly claimed job has no shell yet.
  until read_file "$STORE/jobs/$job.shell"; do
    load_job "$job"
    if [[ $JOB_STATE != running ]] || ((SECONDS > deadline)); then
      queue_response status "$1" ok
      return
    fi
    sleep_builtin 0.01
  done
  shell_key=$FILE_CONTENT

  if update_process_tree "$job" "$shell_key"; then
    # Signal the shell first, or it would start its next command when a child exits.
    is_alive "$shell_key" && kill -TERM "${shell_key%:*}"
    for pid in "${!process_tree[@]}"; do
      [[ $pid == "${shell_key%:*}" ]] || kill -TERM "$pid"
    done
    kill -CONT "${!process_tree[@]}"
  fi
  kill_time=$((SECONDS + CANCEL_GRACE_SECONDS))
  while update_process_tree "$job" "$shell_key" && ((SECONDS <= deadline)); do
    if ((SECONDS > kill_time)); then
      # Kill the shell first, or it would print that its child was killed.
      is_alive "$shell_key" && kill -KILL "${shell_key%:*}"
      kill -KILL "${!process_tree[@]}"
    fi
    sleep_builtin 0.1
  done
  queue_response status "$1" ok
}

# update_process_tree JOB SHELL_KEY updates the caller's `process_tree`, a map from PID to process key, and fails if it
# is empty. A process can call setsid, be reparented or clear its environment, so it belongs to the job if its session
# ID, its parent or its AZSHELTER_JOB matches.
update_process_tree() {
  local session_id=${2%:*} pid has_grown=1
  local -A parent_pids process_keys
  read_process_stat "$session_id" && [[ $PROCESS_KEY != "$2" ]] && session_id=reused
  for pid in "${!process_tree[@]}"; do
    is_alive "${process_tree[$pid]}" || unset "process_tree[$pid]"
  done
  for pid in /proc/[0-9]*; do
    pid=${pid#/proc/}
    read_process_stat "$pid" || continue
    parent_pids[$pid]=$PROCESS_PPID
    process_keys[$pid]=$PROCESS_KEY
    if [[ $PROCESS_KEY == "$2" || $PROCESS_SID == "$session_id" ]] || has_job_env "$pid" "$1"; then
      process_tree[$pid]=$PROCESS_KEY
    fi
  done
  while ((has_grown)); do
    has_grown=0
    for pid in "${!parent_pids[@]}"; do
      if [[ ! ${process_tree[$pid]} && ${process_tree[${parent_pids[$pid]}]} ]]; then
        process_tree[$pid]=${process_keys[$pid]}
        has_grown=1
      fi
    done
  done
  ((${#process_tree[@]}))
}

# has_job_env PID JOB succeeds if the environment of PID contains AZSHELTER_JOB=JOB.
has_job_env() {
  local -a environment
  mapfile -d '' environment <"/proc/$1/environ"
  [[ " ${environment[*]} " == *" AZSHELTER_JOB=$2 "* ]]
}
