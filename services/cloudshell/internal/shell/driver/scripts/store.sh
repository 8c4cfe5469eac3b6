# shellcheck shell=bash
# shellcheck disable=SC2034 # Functions return results in variables, to avoid a fork.
# The store contains all state that must persist after a terminal closes. All drivers of one user share it, including
# two versions during a rollout, so its format must not change:
#
#   machine             the random store ID, which changes only when the store is lost
#   claims/JOB          "SUPERVISOR START_TIME SUMMARY"; a lock file whose creator runs the job
#   jobs/JOB.stdout     and JOB.stderr, the output
#   jobs/JOB.cut        the truncation marker, which is not empty if an output write has failed
#   jobs/JOB.*.lost     the missing byte range of that stream; see collector_retry.pl
#   jobs/JOB.directory  the job's initial working directory, percent-encoded
#   jobs/JOB.shell      the process that runs the command
#   jobs/JOB.exit       "EXIT_CODE END_TIME FLAGS"
#   sessions/NAME       see session.sh
#   work/JOB.PID.*      temporary files of a running job
#   az-VERSION/         see az_client.sh
#
# Times are in microseconds. PIDs are reused, so a process is identified by a process key, PID:START_TIME.

# open_store NEW_STORE_ID sets STORE_ID.
open_store() {
  ensure_store || return
  if [[ -e $STORE/machine && ! $(<"$STORE/machine") =~ ^[a-z2-7]{6}$ ]]; then
    rm -f "$STORE/machine"
  fi
  if [[ ! -e $STORE/machine ]]; then
    # If two drivers start concurrently, only the first `ln` succeeds.
    write_file "$STORE/machine.$$" echo "$1" && ln "$STORE/machine.$$" "$STORE/machine"
    rm -f "$STORE/machine.$$"
  fi
  read_file "$STORE/machine" && STORE_ID=$FILE_CONTENT
}

# ensure_store recreates missing directories and the files of running jobs.
ensure_store() {
  create_store_directories "$STORE" && restore_jobs
}

# create_store_directories ROOT fails unless ROOT is a directory that this user owns.
create_store_directories() {
  [[ -e $1 ]] || mkdir -m 700 "$1"
  [[ -d $1 && -O $1 && ! -L $1 ]] && chmod 700 "$1" && mkdir -p "$1"/{claims,jobs,sessions,work}
}

# is_store_intact detects that a command has deleted the contents of TMPDIR.
is_store_intact() {
  read_file "$STORE/machine" && [[ $FILE_CONTENT == "$STORE_ID" ]] &&
    [[ -d $STORE/claims && -d $STORE/jobs && -d $STORE/sessions && -d $STORE/work ]]
}

# read_file FILE sets FILE_CONTENT, and fails if FILE is missing or empty.
read_file() {
  FILE_CONTENT=''
  [[ -e $1 ]] && FILE_CONTENT=$(<"$1")
  [[ $FILE_CONTENT ]]
}

# load_job JOB sets JOB_STATE, JOB_EXIT_CODE, JOB_START_TIME, JOB_END_TIME, JOB_FLAGS and JOB_SUMMARY.
load_job() {
  local job_prefix=$STORE/jobs/$1 supervisor fields
  JOB_STATE=running
  JOB_EXIT_CODE=0
  JOB_START_TIME=${EPOCHREALTIME/./}
  JOB_END_TIME=${EPOCHREALTIME/./}
  JOB_FLAGS=''
  JOB_SUMMARY=''
  has_job_files "$1" || ensure_store
  if ! read_file "$STORE/claims/$1"; then
    # An empty claim is still being written.
    [[ -e $STORE/claims/$1 ]] || JOB_STATE=absent
    return
  fi
  if [[ $FILE_CONTENT == removed ]]; then
    JOB_STATE=removed
    return
  fi
  supervisor=${FILE_CONTENT%% *}
  fields=${FILE_CONTENT#* }
  JOB_START_TIME=${fields%% *}
  JOB_SUMMARY=${fields#* }

  # Check the processes before JOB.exit, because a supervisor writes that file before it exits.
  is_alive "$supervisor" || { read_file "$job_prefix.shell" && is_alive "$FILE_CONTENT"; } || JOB_STATE=lost
  if read_file "$job_prefix.exit"; then
    JOB_STATE=ended
    JOB_EXIT_CODE=${FILE_CONTENT%% *}
    fields=${FILE_CONTENT#* }
    JOB_END_TIME=${fields%% *}
    JOB_FLAGS=${fields#* }
  fi
  if [[ $JOB_STATE == lost ]]; then
    JOB_END_TIME=$JOB_START_TIME
    # The symlinks of a restored job point into /proc/PID, and the PID may be reused.
    [[ -L $job_prefix.stdout ]] && rm -f "$job_prefix".std{out,err}
  fi
  [[ -s $job_prefix.cut ]] && JOB_FLAGS+=,cut
  load_output_losses "$1"
}

# remove_jobs TAG JOB... deletes the jobs' files. Each claim remains for one day, so that a retried start request is
# still rejected as a duplicate.
remove_jobs() {
  local job file cutoff_file=$STORE/work/yesterday
  local -a expired_files
  for job in "${@:2}"; do
    write_file "$STORE/claims/$job" echo removed
    expired_files+=({"$STORE","$SPILL"}/jobs/"$job".{std{out,err}{,.lost},cut,shell,exit,directory})
  done
  touch -d '1 day ago' "$cutoff_file"
  for file in {"$STORE","$SPILL"}/{claims/*,work/*.*} "$SPILL"/jobs/*; do
    job=${file##*/}
    [[ $file -ot $cutoff_file && ! -e $STORE/jobs/${job%%.*}.stdout ]] && expired_files+=("$file")
  done
  rm -f "${expired_files[@]}"
  queue_response status "$1" ok
}
