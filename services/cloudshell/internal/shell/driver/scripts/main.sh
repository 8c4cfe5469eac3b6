# shellcheck shell=bash
# The driver replaces the terminal's shell. It has two processes: this one is the terminal's only reader, and the
# response writer (responses.sh) is its only writer. Other processes send responses with queue_response.
#
# Bash reads ahead on a terminal, into one buffer that all file descriptors share. So this process must not use
# `mapfile`, which would discard the buffered requests, and neither it nor its forks may `read` a file, which would
# return the buffered requests.

MAX_RUNNING_JOBS=64
MAX_SESSIONS=1000

# main NONCE NEW_STORE_ID CLIENT_ID
main() {
  exec 2>/dev/null
  shopt -s nullglob
  # shellcheck disable=SC2034 # sleep_builtin reads this pipe, which is never written.
  exec {SLEEP_FD}<> <(:)
  open_spill_directory
  exec {RESPONSE_FD}> >(write_responses "$1")
  exec >/dev/null

  if ! type -P perl; then
    queue_response status 0 perl-missing
  elif open_store "$2"; then
    replace_previous_driver "$STORE/work/driver.$3"
    queue_response status_and_sessions 0 ok "$STORE_ID"
  else
    queue_response status 0 store-unwritable
  fi
  read_requests
}

# replace_previous_driver PID_FILE sends SIGHUP to this client's previous driver. After an undetected disconnect that
# driver still occupies a terminal, and a console has a small terminal limit.
replace_previous_driver() {
  read_file "$1" && is_alive "$FILE_CONTENT" && kill -HUP "${FILE_CONTENT%:*}"
  read_process_stat "$$"
  write_file "$1" echo "$PROCESS_KEY"
}

# read_requests dispatches each line VERB|TAG|JOB|ARGUMENT... `read` fails on a line that a disconnect truncated, so
# a partial request is never executed.
read_requests() {
  local -a request
  while IFS='|' read -r -a request; do
    case ${request[0]} in
      upload) upload_chunk "${request[@]:1}" ;;
      start) start_job "${request[@]:1}" ;;
      cancel) run_detached cancel_job "${request[@]:1}" ;;
      remove) run_detached remove_jobs "${request[@]:1}" ;;
      restore) append_input "${request[@]:1}" && run_detached restore_session "${request[@]:1}" ;;
      unblock) run_detached unblock_sessions "${request[@]:1}" ;;
      state | snapshot | page | jobs | sessions | session) queue_response "${request[@]}" ;;
      quit) return ;;
    esac
  done
}

# queue_response KIND TAG ARGUMENT... makes the response writer call encode_KIND ARGUMENT... A pipe write of up to
# PIPE_BUF bytes is atomic, so processes may call it concurrently.
queue_response() {
  printf '%s\n' "$*" >&"$RESPONSE_FD"
}

# run_detached COMMAND... runs COMMAND in a new process group, which does not receive the terminal's SIGHUP. Job
# control also prevents bash from setting SIGINT to ignored in it.
run_detached() {
  set -m
  "$@" </dev/null &
  set +m
  disown
}

# upload_chunk TAG JOB COMMAND STDIN stores one chunk of a request that is too long for one line.
upload_chunk() {
  append_input "$@" && queue_response status "$1" ok
}

# append_input TAG JOB COMMAND STDIN appends to the job's work files. Their names include this driver's PID, because
# another driver may have received a part of the same request.
append_input() {
  local work_prefix=$STORE/work/$2.$$
  if ! is_store_intact; then
    queue_response status "$1" store-deleted
    return 1
  fi
  if ! append_file "$work_prefix.command" printf %b "$3" || ! append_file "$work_prefix.stdin" printf %b "$4"; then
    remove_work_files "$work_prefix"
    queue_response status "$1" store-unwritable
    return 1
  fi
}

# start_job TAG JOB COMMAND STDIN SESSION HAS_STATE SHELL SUMMARY EXIT_TAG LENGTH responds to TAG once the job exists,
# and to EXIT_TAG with the job's result when it exits.
start_job() {
  local tag=$1 job=$2 session_file=$STORE/sessions/$5 work_prefix=$STORE/work/$2.$$ error
  append_input "$@" || return

  if [[ -e $STORE/claims/$job ]]; then
    error='duplicate-job'
  elif [[ $6 == true && ! -e $session_file ]]; then
    error='session-missing'
  elif is_job_limit_reached; then
    error='too-many-jobs'
  elif is_session_limit_reached "$session_file"; then
    error='too-many-sessions'
  elif [[ $7 == pwsh ]] && ! write_file "$work_prefix.ps1" printf %s "$PWSH_PRELUDE"; then
    error='store-unwritable'
  else
    : >"$work_prefix.active"
    run_detached supervise_job "$tag" "$job" "$work_prefix" "$session_file" "${@:7}"
    return
  fi
  remove_work_files "$work_prefix"
  queue_response status "$tag" "$error"
}

is_job_limit_reached() {
  local markers=("$STORE"/work/*.active) marker running_count=0
  ((${#markers[@]} < MAX_RUNNING_JOBS)) && return 1
  for marker in "${markers[@]##*/}"; do
    load_job "${marker%%.*}"
    [[ $JOB_STATE == running || $JOB_STATE == absent ]] && ((running_count++))
  done
  ((running_count >= MAX_RUNNING_JOBS))
}

# is_session_limit_reached SESSION_FILE is false for an existing session and for the default session.
is_session_limit_reached() {
  [[ -e $1 || $1 == */default ]] && return 1
  local session_files=("$STORE"/sessions/*)
  ((${#session_files[@]} >= MAX_SESSIONS))
}
