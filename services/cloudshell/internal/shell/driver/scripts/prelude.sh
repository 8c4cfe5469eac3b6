# shellcheck shell=bash
# shellcheck disable=SC2154 # The supervisor sets __azshelter_work and __azshelter_spill, the prefixes of work files.
# The command's shell reads this file as BASH_ENV. It loads the session and sets the traps that write the final
# snapshot. Code that runs after the session is loaded uses `builtin`, because a user function can shadow any command.

__azshelter_pairs=()
[[ -e /dev/fd/8 ]] && mapfile -d '' __azshelter_pairs </dev/fd/8
exec 3<&- 8<&-
unset BASH_ENV
BASH_ARGV0=bash
readonly __azshelter_work __azshelter_spill

# __azshelter_load_entry KEY VALUE runs before any user function is defined, except for func: and extglob keys.
__azshelter_load_entry() {
  case $1 in
    blocked) return 1 ;;
    cwd) cd -- "${2%$'\n'}" || return ;;
    posix) __azshelter_posix=${2%$'\n'} ;;
    var:*) unset -v "${1#var:}" && eval "${2/#declare/declare -g}" ;;
    *) builtin eval "$2" ;;
  esac
}

# __azshelter_load_session exits if an entry fails to load, because the command must not run with an unexpected
# working directory or variable.
__azshelter_load_session() {
  local __azshelter_key_prefix __azshelter_i
  for __azshelter_key_prefix in blocked cwd posix var: func: extglob; do
    case $__azshelter_key_prefix in
      func:) shopt -s extglob ;;
      extglob) builtin shopt -u extglob ;;
    esac
    for ((__azshelter_i = 0; __azshelter_i < ${#__azshelter_pairs[@]}; __azshelter_i += 2)); do
      [[ ${__azshelter_pairs[__azshelter_i]} == "$__azshelter_key_prefix"* ]] || builtin continue
      builtin set -- "${__azshelter_pairs[__azshelter_i]}" "${__azshelter_pairs[__azshelter_i + 1]}"
      if ! __azshelter_load_entry "$@"; then
        __azshelter_write_file refused builtin printf '%s\0' "$@"
        builtin exit 1
      fi
      [[ $1 == func:* ]] && __azshelter_user_code+=$2
    done
  done
}

if [[ $__azshelter_bash_env ]]; then
  export BASH_ENV=$__azshelter_bash_env
  # shellcheck disable=SC1090 # The file is the user's.
  [[ -r $BASH_ENV ]] && source "$BASH_ENV"
fi

# A command that runs from a file is not scanned, and is assumed to set a trap.
__azshelter_user_code=${BASH_EXECUTION_STRING-"trap "}
{
  ((${#__azshelter_pairs[@]})) && __azshelter_load_session
  builtin unset -v __azshelter_pairs
  __azshelter_write_snapshot before
  # This is last, because POSIX mode rejects some function names.
  builtin eval "$__azshelter_posix"
} >/dev/null 2>&1

builtin trap -- "$__azshelter_default_exit_trap" EXIT
# A DEBUG trap slows every command, so it is set only if the code may run trap, exec or source.
case " $__azshelter_user_code" in
  *[!a-z]trap[!a-z]* | *[!a-z]exec[!a-z]* | *[!a-z]source[!a-z]* | *[[:space:]\;\&]'. '*)
    __azshelter_init_debug_trap
    builtin trap -- "$__azshelter_debug_trap" DEBUG
    ;;
esac
# This resets $_ to its value in a new shell.
builtin : bash
