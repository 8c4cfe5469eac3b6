# shellcheck shell=bash
# A session file is a list of KEY, VALUE pairs. Each key and each value is terminated by a NUL:
#
#   cwd        the working directory, and a newline
#   extglob    the shopt command for extglob, which functions with extended patterns require
#   posix      the command that sets POSIXLY_CORRECT, if any, and a newline
#   var:NAME   a command that declares or unsets the variable
#   func:NAME  a command that defines or unsets the function
#   blocked    "KEY VALUE" of the entry that failed to load; commands are rejected until unblock_sessions runs
#   replaced   marks a file that a newer version has replaced
#
# The command's shell writes snapshots in the same format before and after the command (see snapshot.sh). Only their
# difference is saved, so that a long job does not revert the changes of a concurrent job.

MAX_SESSION_BYTES=$((1024 * 1024))

# save_session SESSION_FILE WORK_PREFIX merges the job's changes into SESSION_FILE, and sets JOB_FLAGS.
save_session() {
  local -a before after
  local -A changes
  local is_partial
  JOB_FLAGS=''
  if [[ -e $2.refused ]]; then
    block_session "$@"
    return
  fi

  mapfile -d '' before <"$2.before"
  mapfile -d '' after <"$2.after"
  if [[ ${after[*]: -2:1} != end ]]; then
    mapfile -d '' after <"$2.partial"
    is_partial=y
  fi
  if [[ ${before[*]: -2:1} != end || ${after[*]: -2:1} != end ]]; then
    JOB_FLAGS=unsaved
  elif [[ ${before[*]} != "${after[*]}" ]]; then
    # If the session file was deleted, the changes alone must not become the session.
    if [[ -e /dev/fd/8 && ! -e $1 ]]; then
      JOB_FLAGS=unsaved
      return
    fi
    diff_snapshots
    ((${#changes[@]} == 0)) || merge_changes "$1" || JOB_FLAGS=unsaved
  fi
  [[ $is_partial && $JOB_FLAGS != @(unsaved|oversize) ]] && JOB_FLAGS+=,partial
}

# block_session SESSION_FILE WORK_PREFIX records the entry that the prelude failed to load, in the session file and in
# JOB_FLAGS.
block_session() {
  local -a entry
  local -A changes
  mapfile -d '' entry <"$2.refused"
  if [[ ${entry[0]} != blocked ]]; then
    entry[1]="${entry[0]} ${entry[1]:0:1000}"
    changes[blocked]=${entry[1]}
    merge_changes "$1"
  fi
  percent_encode "${entry[1]}"
  JOB_FLAGS+=,refused=$ENCODED
}

# get_start_directory sets ENCODED to the cwd of the session file that is open as descriptor 8, which is the version
# that the command's shell loads.
get_start_directory() {
  local -A entries
  read_session /dev/fd/8
  local directory=${entries[cwd]-$HOME_DIRECTORY$'\n'}
  percent_encode "${directory%$'\n'}"
}

# restore_session TAG JOB COMMAND STDIN SESSION creates SESSION, unless it exists, from the service's copy, which was
# uploaded as the stdin of JOB.
restore_session() {
  local work_prefix=$STORE/work/$2.$$ session_file=$STORE/sessions/$5 lock_fd status='store-unwritable'
  local -A entries
  read_session "$work_prefix.stdin"
  remove_work_files "$work_prefix"
  lock_sessions && { [[ -e $session_file ]] || write_session "$session_file"; }
  [[ -e $session_file ]] && status=ok
  queue_response status "$1" "$status"
}

# unblock_sessions TAG deletes the entry that failed to load from each blocked session. It keeps a cwd that exists
# again.
unblock_sessions() {
  local session_file key directory lock_fd status=ok
  local -a session_files
  local -A entries
  lock_sessions || status='store-unwritable'
  mapfile -d '' session_files < <(grep -lzZx blocked "$STORE"/sessions/* /dev/null)
  for session_file in "${session_files[@]}"; do
    entries=()
    read_session "$session_file"
    [[ $status == ok && ${entries[blocked]} ]] || continue
    key=${entries[blocked]%% *}
    directory=${entries[cwd]%$'\n'}
    [[ $key == cwd && -d $directory && -x $directory ]] || entries[${key:-blocked}]=''
    entries[blocked]=''
    write_session "$session_file" || status='store-unwritable'
  done
  queue_response status_and_sessions "$1" "$status"
}

# diff_snapshots fills the caller's `changes` from its `before` and `after`.
diff_snapshots() {
  local -A old_values
  local i key
  for ((i = 0; i < ${#before[@]}; i += 2)); do
    old_values[${before[i]}]=${before[i + 1]}
  done
  for ((i = 0; i < ${#after[@]}; i += 2)); do
    key=${after[i]}
    if [[ ${after[i + 1]} == hidden ]]; then
      unset "changes[$key]"
    elif [[ ${old_values[$key]} != "${after[i + 1]}" ]]; then
      changes[$key]=${after[i + 1]}
      [[ $key == var:* ]] && remove_unsafe_attributes "$key"
    fi
    old_values[$key]=''
  done
  for key in "${!old_values[@]}"; do
    [[ ${old_values[$key]} ]] || continue
    case $key in
      var:*) printf -v "changes[\$key]" 'unset -v %q' "${key#var:}" ;;
      func:*) printf -v "changes[\$key]" 'builtin unset -f %q' "${key#func:}" ;;
    esac
  done
}

# remove_unsafe_attributes KEY edits changes[KEY]. It removes -r, because the variable could never be changed again,
# and removes -x from a variable over MAX_ARGUMENT_BYTES, because every execve would fail with E2BIG.
remove_unsafe_attributes() {
  local declaration=${changes[$1]} attributes assignment
  # The offset 9 skips "declare -".
  attributes=${declaration:9:16}
  attributes=${attributes%% *}
  assignment=${declaration:9+${#attributes}}
  attributes=${attributes//[r-]/}
  if [[ $attributes == *x* ]] && ((${#assignment} > MAX_ARGUMENT_BYTES)); then
    attributes=${attributes//x/}
    percent_encode "${1#var:}"
    JOB_FLAGS+=,unexported=$ENCODED
  fi
  changes[$1]="declare -${attributes:--}$assignment"
}

# merge_changes SESSION_FILE applies the caller's `changes`. An empty value deletes its key.
merge_changes() {
  local -A entries
  local key lock_fd
  lock_sessions || return
  read_session "$1"
  for key in "${!changes[@]}"; do
    entries[$key]=${changes[$key]}
  done
  write_session "$1" || JOB_FLAGS=unsaved
  exec {lock_fd}>&-
}

# lock_sessions sets the caller's `lock_fd` to a descriptor with an exclusive flock on all session files.
lock_sessions() {
  exec {lock_fd}>>"$STORE/sessions/.lock" && flock -w 10 "$lock_fd"
}

# read_session FILE adds the pairs of FILE to the caller's `entries`.
read_session() {
  local -a pairs
  local i
  mapfile -d '' pairs <"$1"
  for ((i = 0; i + 1 < ${#pairs[@]}; i += 2)); do
    [[ ${pairs[i]} ]] && entries[${pairs[i]}]=${pairs[i + 1]}
  done
}

# write_session SESSION_FILE atomically replaces the file with the caller's `entries`, and updates JOB_FLAGS.
write_session() {
  local -a pairs
  local key old_fd size=0 status=0 spill_file=$SPILL/sessions/$STORE_ID.${1##*/}
  for key in "${!entries[@]}"; do
    [[ ${entries[$key]} ]] || continue
    pairs+=("$key" "${entries[$key]}")
    [[ $key == blocked ]] || ((size += ${#pairs[-1]}))
  done
  if ((size > MAX_SESSION_BYTES)); then
    JOB_FLAGS=oversize
    return
  fi

  [[ -e $1 ]] && exec {old_fd}>>"$1"
  if replace_session_file "$1" || { replace_session_file "$spill_file" && ln -sfT "$spill_file" "$1"; }; then
    [[ $old_fd ]] && printf 'replaced\0\0' >&"$old_fd"
    [[ -e $spill_file && ! -L $1 ]] && rm -f "$spill_file"
    JOB_FLAGS+=,saved
  else
    status=1
  fi
  [[ $old_fd ]] && exec {old_fd}>&-
  return "$status"
}

# replace_session_file FILE writes the caller's `pairs` to a temporary file, and renames it to FILE.
replace_session_file() {
  printf '%s\0' "${pairs[@]:-end}" >"${1%/*}/.next" && mv -f "${1%/*}/.next" "$1"
}
