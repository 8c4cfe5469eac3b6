# shellcheck shell=bash
# shellcheck disable=SC2154 # The supervisor sets __azshelter_work and __azshelter_spill.
# The part of the prelude that writes snapshots of the shell's state. It uses `builtin` throughout, because a user
# function can shadow any command.

# Variables that are not saved: the prelude's, those that bash maintains, and those that are specific to one process.
__azshelter_excluded='@(_|__azshelter_*|AZSHELTER_JOB|BASH?(OPTS|PID|_@(ALIASES|ARGC|ARGV|ARGV0|CMDS|COMMAND|COMPAT|'
__azshelter_excluded+='EXECUTION_STRING|LINENO|MONOSECONDS|REMATCH|SOURCE|SUBSHELL|TRAPSIG|VERSINFO|VERSION|XTRACEFD))|'
__azshelter_excluded+='DIRSTACK|EPOCHREALTIME|EPOCHSECONDS|FUNCNAME|GROUPS|HISTCMD|LINENO|OPTIND|PIPESTATUS|PWD|RANDOM|'
__azshelter_excluded+='SECONDS|SHELLOPTS|SHLVL|SRANDOM)'

# __azshelter_list_variables PREFIX prints the names of the variables to save. compgen filters much faster than a loop.
__azshelter_list_variables() {
  builtin local __azshelter_extglob=-u
  builtin shopt -q extglob && __azshelter_extglob=-s
  builtin shopt -s extglob
  builtin compgen -v -P "$1" -X "$__azshelter_excluded"
  builtin shopt "$__azshelter_extglob" extglob
}

# __azshelter_write_file SUFFIX COMMAND... is write_file of spill.sh for the command's shell.
__azshelter_write_file() {
  "${@:2}" >|"$__azshelter_work.$1" || {
    "${@:2}" >|"$__azshelter_spill.$1" &&
      builtin command /bin/ln -sfT "$__azshelter_spill.$1" "$__azshelter_work.$1"
  }
}

# __azshelter_write_snapshot SUFFIX writes the shell's state in the format of session.sh. After a write error the file
# lacks the final `end` key, so that a missing name is not treated as unset.
__azshelter_write_snapshot() {
  builtin local __azshelter_names
  __azshelter_write_file names __azshelter_print_names || builtin return 1
  builtin mapfile -t __azshelter_names <"$__azshelter_work.names"
  __azshelter_write_file "$1" __azshelter_print_state
}

__azshelter_print_names() {
  __azshelter_list_variables var:
  builtin compgen -A function -P func: -X '__azshelter_*'
  # compgen omits an associative array that has no elements.
  builtin declare -A && builtin printf 'end\n'
}

# Each `return` has an argument, because in a trap the default is the status from before the trap.
__azshelter_print_state() {
  builtin local __azshelter_name __azshelter_extglob=-u
  builtin shopt -q extglob && __azshelter_extglob=-s
  builtin printf 'cwd\0' && builtin pwd &&
    builtin printf '\0posix\0%s\n\0extglob\0shopt %s extglob\n' "$__azshelter_posix" "$__azshelter_extglob" ||
    builtin return 1
  for __azshelter_name in "${__azshelter_names[@]}"; do
    case $__azshelter_name in
      *=*) ;;
      var:*) builtin printf '\0%s\0' "$__azshelter_name" && builtin declare -p "${__azshelter_name:4}" ;;
      func:*) builtin printf '\0%s\0' "$__azshelter_name" && builtin declare -pf -- "${__azshelter_name:5}" ;;
      'declare -A'*) builtin printf '\0var:%s\0%s\n' "${__azshelter_name##* }" "$__azshelter_name" ;;
    esac || builtin return 1
  done
  builtin printf '\0%s' "${__azshelter_hidden[@]}" end '' ''
}

# __azshelter_last_snapshot SUFFIX resets the options, traps and functions that could interfere, and writes a snapshot.
# No user code may run in this process afterwards.
__azshelter_last_snapshot() {
  __azshelter_exit_code=${__azshelter_exit_code:-0}
  __azshelter_posix=''
  # An unexported "y" comes from `set -o posix`, and shell options are not saved.
  if [[ ${POSIXLY_CORRECT+set} && ${POSIXLY_CORRECT@a}$POSIXLY_CORRECT != y ]]; then
    __azshelter_posix=${POSIXLY_CORRECT@a}
    __azshelter_posix="declare -g${__azshelter_posix//[^x]/} POSIXLY_CORRECT=${POSIXLY_CORRECT@Q}"
  fi
  # In POSIX mode a function cannot shadow `unset`.
  POSIXLY_CORRECT=y
  unset -f builtin
  unset POSIXLY_CORRECT
  builtin trap - ERR DEBUG RETURN
  # If the snapshot exceeds `ulimit -f`, the write fails and the shell keeps its exit code.
  builtin trap '' XFSZ
  builtin set +aeux
  builtin shopt -u nocasematch
  builtin umask 077
  __azshelter_reset_hooks
  [[ $__azshelter_has_exit_wrapper ]] && builtin unset -f exit
  [[ ${FUNCNAME[-1]} == __azshelter_* ]] || __azshelter_unset_locals
  __azshelter_write_snapshot "$1"
}

# __azshelter_unset_locals prevents saving the locals of a function in which the command exited. Bash cannot list
# them, so it sets the -t attribute on each global, and unsets the name until that attribute is visible.
__azshelter_unset_locals() {
  builtin local __azshelter_name __azshelter_names
  builtin mapfile -t __azshelter_names <<<"$(__azshelter_list_variables '')"
  for __azshelter_name in "${__azshelter_names[@]}"; do
    for _ in "${FUNCNAME[@]}"; do
      [[ -R $__azshelter_name ]] && builtin break
      builtin declare -gt "$__azshelter_name"
      [[ ${!__azshelter_name@a} == *t* ]] && builtin declare -g +t "$__azshelter_name" && builtin continue 2
      builtin unset -v "$__azshelter_name" || builtin break
    done
    # A nameref or a read-only variable shadows the global, so the session keeps its previous value.
    __azshelter_hidden+=("var:$__azshelter_name" hidden)
  done
}

# __azshelter_fork_snapshot SUFFIX writes a snapshot in a subshell, so the command can continue.
__azshelter_fork_snapshot() (
  __azshelter_last_snapshot "$1"
)
