# shellcheck shell=bash
# A command may delete the store, as `rm -rf /tmp/*` does. A supervisor therefore keeps its job's files open, and any
# driver can restore them from /proc/PID/fd. Other driver versions depend on these descriptor numbers:
#
#   4  claims/JOB    5  JOB.stdout    6  JOB.stderr    7  JOB.shell    8  the session file    9  JOB.directory

ENOSPC=28

# restore_jobs recreates the deleted files of every running job.
restore_jobs() {
  local fd_directory job_prefix
  # shellcheck disable=SC2044 # These paths contain no spaces.
  for fd_directory in $(find /proc/[0-9]*/fd/4 -maxdepth 0 -lname "*/azshelter-$UID/claims/*" -printf '%h\n'); do
    # The claim may be in the spill directory, but the output is always in its store.
    job_prefix=$(readlink "$fd_directory/5")
    job_prefix=${job_prefix%.stdout*}
    # A supervisor's children inherit its descriptors, so compare the PID with the one in the claim.
    if [[ ${job_prefix%/jobs/*} -ef $STORE && $(<"$fd_directory/4") == "${fd_directory//[^0-9]/}":* ]]; then
      restore_job "$fd_directory" "${job_prefix##*/}"
    fi
  done
  return 0
}

# restore_job FD_DIRECTORY JOB creates symlinks for the output, which is still being written, and copies the other
# files. It restores the claim last, because the claim makes the job visible.
restore_job() {
  local job_prefix=$STORE/jobs/$2 session_file
  [[ -e $job_prefix.stdout ]] || ln -s "$1/5" "$job_prefix.stdout"
  [[ -e $job_prefix.stderr ]] || ln -s "$1/6" "$job_prefix.stderr"
  restore_file "$1/7" "$job_prefix.shell"
  restore_file "$1/9" "$job_prefix.directory"
  session_file=$(readlink "$1/8")
  if [[ $session_file ]] && ! grep -qzx replaced "$1/8"; then
    session_file=${session_file% (deleted)}
    # In the spill directory the name follows a store ID and a dot.
    restore_file "$1/8" "$STORE/sessions/${session_file##*[/.]}"
  fi
  restore_file "$1/4" "$STORE/claims/$2"
}

# restore_file SOURCE FILE atomically creates FILE as a copy of SOURCE, unless FILE exists.
restore_file() {
  local temp_file=$STORE/work/copy.$BASHPID
  [[ -e $2 ]] && return
  cat "$1" >"$temp_file" && ln "$temp_file" "$2"
  rm -f "$temp_file"
}

# copy_restored_output JOB replaces the output symlinks of a restored job with copies. The supervisor calls it before
# it exits, which closes the symlinks' targets.
copy_restored_output() {
  local file size temp_file=$STORE/work/copy.$BASHPID
  has_job_files "$1" || ensure_store
  for file in "$STORE/jobs/$1".std{out,err}; do
    [[ -L $file ]] || continue
    cat "$file" >"$temp_file" && mv -f "$temp_file" "$file" && continue
    # The disk is full. Keep the bytes that were copied, and report the remainder as lost.
    size=$(stat -c %s "$temp_file")
    size=${size:-0}
    JOB_FLAGS+=,lost=${file##*.}:$size:$size:$(($(stat -L -c %s "$file") - size)):$ENOSPC
    rm -f "$file" "$SPILL/jobs/${file##*/}"
    mv "$temp_file" "$file"
  done
}

# has_job_files JOB
has_job_files() {
  [[ -e $STORE/claims/$1 && -e $STORE/jobs/$1.stdout && -e $STORE/jobs/$1.stderr ]]
}
