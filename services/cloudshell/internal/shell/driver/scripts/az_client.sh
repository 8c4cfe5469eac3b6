# shellcheck shell=bash
# For a command that starts with az, `hash -p` resolves az to az_client.py. The hash table is not saved in the session,
# and a user function or an assignment to PATH overrides it.

# enable_az_client SCRIPT appends to the caller's `startup_script`.
enable_az_client() {
  local directory=$STORE/az-$AZ_CLIENT_VERSION
  [[ $1 == az[[:space:]]* && -x /usr/bin/python3 ]] || return
  [[ -e $directory/az ]] || install_az_client "$directory"
  # The store's file system may be mounted noexec.
  [[ -x $directory/az ]] || return
  # With checkhash, bash falls back to PATH if the command deletes the store.
  startup_script+="builtin hash az 2>/dev/null && builtin hash -p ${directory@Q}/az az
    builtin shopt -s checkhash; builtin : bash"
}

# install_az_client DIRECTORY creates DIRECTORY atomically. If two jobs race, only the first `mv` succeeds.
install_az_client() {
  local temp_directory=$STORE/work/az.$BASHPID
  /usr/bin/python3 -ISc 'import sys; sys.exit(sys.version_info < (3, 9))' &&
    mkdir "$temp_directory" &&
    printf %s "$AZ_FORK_SERVER" >"$temp_directory/fork_server.py" &&
    printf %s "$AZ_CLIENT" >"$temp_directory/az" &&
    chmod 700 "$temp_directory/az" &&
    mv -T "$temp_directory" "$1"
  rm -rf "$temp_directory"
}
