# shellcheck shell=bash
# The spill directory keeps jobs working while the store's disk is full, so that
# the caller can run the command that frees it. It is in shared memory and has
# the store's layout. A small file that does not fit in the store is written
# there, and the store gets a symlink. For output, see collector_retry.pl.

# open_spill_directory sets SPILL. No file can be created below /dev/null.
open_spill_directory() {
  SPILL=/dev/shm/azshelter-$UID
  create_store_directories "$SPILL" || SPILL=/dev/null
}

# get_spill_path FILE sets SPILL_PATH. It omits the store ID from a work file's name,
# because ext4 needs a disk block for a symlink of 60 bytes or more.
get_spill_path() {
  SPILL_PATH=${1#"$STORE"}
  SPILL_PATH=$SPILL${SPILL_PATH/#\/work\/??????-//work/}
}

# write_file FILE COMMAND... writes the output of COMMAND, which may run twice.
write_file() {
  "${@:2}" >"$1" || write_spill_file "$@"
}

# write_spill_file FILE COMMAND... writes to the spill directory, and makes FILE a symlink.
write_spill_file() {
  local SPILL_PATH
  get_spill_path "$1"
  "${@:2}" >"$SPILL_PATH" && ln -sfT "$SPILL_PATH" "$1"
}

# append_file FILE COMMAND... spills only an empty FILE, since a failed append
# may have been partial.
append_file() {
  if [[ -s $1 ]]; then
    "${@:2}" >>"$1"
  else
    write_file "$@"
  fi
}

# remove_work_files WORK_PREFIX
remove_work_files() {
  local SPILL_PATH
  get_spill_path "$1"
  rm -f "$1".* "$SPILL_PATH".*
}

# load_output_losses JOB adds the collectors' records to JOB_FLAGS.
load_output_losses() {
  local stream record
  for stream in stdout stderr; do
    for record in {"$SPILL","$STORE"}/jobs/"$1.$stream.lost"; do
      [[ -L $record ]] || continue
      JOB_FLAGS+=,lost=$stream:$(readlink "$record")
      break
    done
  done
}
