# shellcheck shell=bash
# A supervisor runs one job and records its exit status. It is a fork of the driver that does not use the terminal, so
# it keeps running after the WebSocket closes. The functions after supervise_job use its local variables.

MAX_STREAM_KIB=$((1024 * 1024))
# execve fails with E2BIG for an argument or environment entry over MAX_ARG_STRLEN (128 KiB).
MAX_ARGUMENT_BYTES=131000
# How long to wait for collectors that are idle but have not reached EOF.
IDLE_TIMEOUT_MICROSECONDS=250000
# After a write error a collector may sleep for 2 seconds with input unread.
WRITE_ERROR_IDLE_TIMEOUT_MICROSECONDS=3000000
DRAIN_TIMEOUT_MICROSECONDS=5000000

# supervise_job TAG JOB WORK_PREFIX SESSION_FILE SHELL SUMMARY EXIT_TAG LENGTH
supervise_job() {
  local tag=$1 job=$2 work_prefix=$3 session_file=$4 shell=$5 summary=$6 exit_tag=$7 length=$8
  local job_prefix=$STORE/jobs/$2 claim exit_code end_time exit_record stdout_fd stderr_fd SPILL_PATH
  local -a collector_pids
  # Unlike an ignored signal, a handler is not inherited by the command.
  trap : HUP INT TERM PIPE

  read_process_stat "$BASHPID"
  claim="$PROCESS_KEY ${EPOCHREALTIME/./} $summary"
  get_spill_path "$work_prefix"
  if claim_job && create_job_files; then
    # The streams are pipes, because `>/dev/stderr` would truncate a regular file.
    exec {stdout_fd}> >(collect_output stdout)
    collector_pids+=($!)
    exec {stderr_fd}> >(collect_output stderr {stdout_fd}>&-)
    collector_pids+=($!)
    queue_response status "$tag" ok

    (exec_command)
    exit_code=$?
    end_time=${EPOCHREALTIME/./}
    exec {stdout_fd}>&- {stderr_fd}>&-

    save_session "$session_file" "$work_prefix"
    wait_for_collectors "${collector_pids[@]}"
    copy_restored_output "$job"
    exit_record="$exit_code $end_time $JOB_FLAGS"
    echo "$exit_record" 1<>"$job_prefix.exit" || write_file "$job_prefix.exit" echo "$exit_record"
    queue_response result "$exit_tag" "$job" "$length" "${session_file##*/}"
  fi
  exec rm -f "$work_prefix".* "$SPILL_PATH".*
}

# claim_job creates the claim with O_EXCL, so the job runs once however often its start request is retried.
claim_job() {
  local claim_file=$STORE/claims/$job claim_fd error='duplicate-job'
  set -o noclobber
  if { :; } {claim_fd}>"$claim_file"; then
    set +o noclobber
    if echo "$claim" >&"$claim_fd" || write_spill_file "$claim_file" echo "$claim"; then
      exec {claim_fd}>&- && return
    fi
    rm -f "$claim_file"
  fi
  [[ -e $claim_file ]] || error='store-unwritable'
  queue_response status "$tag" "$error"
  return 1
}

# create_job_files allocates the disk blocks of the job's records before the command can fill the disk; read_file
# treats a single newline as no record. On failure it releases the claim and rejects the job. restore.sh explains why
# the files stay open.
create_job_files() {
  [[ -e $session_file ]] && exec 8<"$session_file"
  get_start_directory
  if write_file "$job_prefix.directory" echo "$ENCODED" &&
    write_file "$job_prefix.shell" echo &&
    write_file "$job_prefix.exit" echo &&
    : >"$job_prefix.cut" &&
    exec 4<"$STORE/claims/$job" 5>>"$job_prefix.stdout" 6>>"$job_prefix.stderr" \
      7<>"$job_prefix.shell" 9<"$job_prefix.directory"; then
    return
  fi
  rm -f {"$STORE","$SPILL"}/{jobs/"$job".*,claims/"$job"}
  queue_response status "$tag" store-unwritable
  return 1
}

# collect_output STREAM executes collector.pl, which keeps reading after a write error, so the command gets no SIGPIPE.
collect_output() {
  trap '' XFSZ HUP TERM
  ulimit -f "$MAX_STREAM_KIB"
  # shellcheck disable=SC2094,SC2153 # The argument is only the prefix of the loss record. bootstrap.go sets COLLECTOR.
  exec perl -e "$COLLECTOR" -- "$COLLECTOR_RETRY" "$job_prefix.$1" "$SPILL/jobs/$job.$1" "$job_prefix.cut" \
    >>"$job_prefix.$1" {RESPONSE_FD}>&-
}

# exec_command executes a new `bash -c`, so that quoting, error messages and line numbers are those of plain bash.
# setsid detaches it from the controlling terminal.
exec_command() {
  local -a script
  local startup_script="__azshelter_work=${work_prefix@Q} __azshelter_spill=${SPILL_PATH@Q} $USER_STARTUP"$'\n'$PRELUDE
  read_process_stat "$BASHPID"
  echo "$PROCESS_KEY" >&7

  if [[ $shell == pwsh ]]; then
    set -- -c "$PWSH_LAUNCHER"
  else
    mapfile -d '' script <"$work_prefix.command"
    set -- -c -- "${script[0]}"
    should_run_from_file "${script[0]}" && set -- "$work_prefix.command"
    enable_az_client "${script[0]}"
  fi
  exec <"$work_prefix.stdin" >&"$stdout_fd" 2>&"$stderr_fd" 3<<<"$startup_script" \
    {stdout_fd}>&- {stderr_fd}>&- 4>&- 5>&- 6>&- 7>&- 9>&- {RESPONSE_FD}>&- {SLEEP_FD}>&-

  hash setsid
  exec_with_user_environment "$job" "${BASH_CMDS[setsid]}" "$BASH" "$@"
}

# exec_with_user_environment JOB COMMAND... declares the user's environment variables as locals, which shadow the
# driver's variables. A read-only variable cannot be shadowed, so the driver has none.
exec_with_user_environment() {
  eval "$USER_ENVIRONMENT" 2>/dev/null
  AZSHELTER_JOB=$1 BASH_ENV=/dev/fd/3 exec "${@:2}"
}

# should_run_from_file SCRIPT succeeds if SCRIPT is too long for -c, or may read BASH_COMMAND in an EXIT trap, where
# under -c it would contain the prelude's last command. Running from a file changes only the prefix of error messages.
should_run_from_file() {
  ((${#1} > MAX_ARGUMENT_BYTES)) || [[ $1 == *BASH_COMMAND* && $1 == *EXIT* ]]
}

# wait_for_collectors PID... waits until the output is written to the store. A background process may keep the pipes
# open indefinitely, so after idle_timeout it also returns if all collectors are sleeping.
wait_for_collectors() {
  local start_time=${EPOCHREALTIME/./} elapsed=0 pid is_any_alive is_any_busy idle_timeout=$IDLE_TIMEOUT_MICROSECONDS
  while ((elapsed < DRAIN_TIMEOUT_MICROSECONDS)); do
    is_any_alive=0
    is_any_busy=0
    for pid; do
      read_process_stat "$pid" || continue
      is_any_alive=1
      [[ $PROCESS_STATE == S ]] || is_any_busy=1
    done
    [[ -s $job_prefix.cut ]] && idle_timeout=$WRITE_ERROR_IDLE_TIMEOUT_MICROSECONDS
    ((is_any_alive && (is_any_busy || elapsed < idle_timeout))) || return
    if ((elapsed < 5000)); then
      sleep_builtin 0.0002
    else
      sleep_builtin 0.01
    fi
    elapsed=$((${EPOCHREALTIME/./} - start_time))
  done
}
