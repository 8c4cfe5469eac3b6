# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154 # Traps are expanded when they run. The supervisor sets __azshelter_work.
# The part of the prelude that writes a snapshot however the command exits. An EXIT trap does that, unless `exec` skips
# it or `trap` replaces it, so a DEBUG trap detects those two commands.
#
# A snapshot is named `after` only if no user code can follow it. Otherwise it is named `partial`, and the job's result
# reports that changes may be missing.

# __azshelter_disable_xtrace is a redirection that hides the prelude's commands from xtrace, even if BASH_XTRACEFD is
# set. __azshelter_restore_xtrace is the command that restores BASH_XTRACEFD. Bash flushes part of the hidden trace
# late, so it goes to descriptor 0, which by then is read-only again.
__azshelter_disable_xtrace='0>/dev/null >"/dev/null${BASH_XTRACEFD:+${__azshelter_work:0:('
__azshelter_disable_xtrace+='__azshelter_fds[++__azshelter_depth] = BASH_XTRACEFD, BASH_XTRACEFD = 0, 0)}}" 2>&1'
__azshelter_restore_xtrace='case ${BASH_XTRACEFD:+$((BASH_XTRACEFD = __azshelter_fds[__azshelter_depth--]))} in esac'
__azshelter_depth=0
__azshelter_fds=(2)
# The `&&` suppresses `set -e` and ERR traps, and preserves $?. A session variable can contain this text, from
# `$(trap -p)`, so the names in it must not change between versions.
__azshelter_default_exit_trap="{ __azshelter_last_snapshot after && ((1)); } $__azshelter_disable_xtrace"
__azshelter_exit_trap=$__azshelter_default_exit_trap
__azshelter_user_exit_trap=''
__azshelter_exit_code=''
__azshelter_traced_function=''
__azshelter_has_trap_wrapper=''
__azshelter_has_exit_wrapper=''
__azshelter_has_early_snapshot=''

__azshelter_init_debug_trap() {
  __azshelter_should_recheck=''
  __azshelter_previous_command=''
  __azshelter_rechecked_names=' '
  __azshelter_remaining_checks=2000
  # A function cannot read the RETURN trap, so the trap text itself lists it.
  __azshelter_debug_trap='{ __azshelter_inspect_command "$_" || { __azshelter_last_argument=$_
    { builtin trap -p RETURN; builtin declare -Ft; } >|"$__azshelter_work.traps" && ((1))
    __azshelter_trace_function "$__azshelter_last_argument"; }; '
  __azshelter_debug_trap+="$__azshelter_restore_xtrace; } $__azshelter_disable_xtrace"
}

# __azshelter_inspect_command LAST_ARGUMENT runs before each command, and fails if the command is a function call.
# Passing LAST_ARGUMENT preserves $_.
__azshelter_inspect_command() {
  ((BASHPID == $$)) || builtin return 0
  __azshelter_reset_hooks
  if [[ $__azshelter_should_recheck && ! $__azshelter_exit_code ]]; then
    __azshelter_should_recheck=''
    # The user's EXIT trap may already be running, in which case the chained trap never runs.
    __azshelter_chain_exit_trap && __azshelter_fork_snapshot partial
  fi
  # Scripts set traps early, so stop inspecting before a long loop is slowed down.
  if [[ $__azshelter_exit_code ]] || ((--__azshelter_remaining_checks <= 0)); then
    builtin trap '' DEBUG
    builtin return 0
  fi
  # Inside a trap, BASH_COMMAND remains the last command outside it.
  [[ $BASH_COMMAND == "$__azshelter_previous_command" ]] && builtin return 0
  __azshelter_previous_command=$BASH_COMMAND
  __azshelter_command="${BASH_COMMAND:0:300} "
  __azshelter_command_name=${__azshelter_command%% *}
  while [[ $__azshelter_command_name == @(*=*|command|builtin) && $__azshelter_command ]]; do
    __azshelter_command=${__azshelter_command#* }
    __azshelter_command_name=${__azshelter_command%% *}
  done

  case $__azshelter_command in
    'exec '* | '\exec '*) __azshelter_write_early_snapshot ;;
    'trap ' | 'trap -p'*)
      # Remove the prelude's EXIT trap, so that the listing shows only the user's.
      __azshelter_write_early_snapshot
      builtin trap -- "${__azshelter_user_exit_trap:--}" EXIT
      __azshelter_should_recheck=y
      ;;
    'trap '*) __azshelter_intercept_trap ;;
    'source '* | '. '*) __azshelter_should_recheck=y ;;
    '$'* | '"$'*) __azshelter_schedule_recheck ;;
    *) builtin declare -F -- "$__azshelter_command_name" && builtin return 1 ;;
  esac
  builtin return 0
}

# __azshelter_write_early_snapshot writes the `after` snapshot now. It is discarded if another command follows.
__azshelter_write_early_snapshot() {
  __azshelter_fork_snapshot after
  __azshelter_has_early_snapshot=y
}

# __azshelter_reset_hooks removes the snapshot, trace attribute and `trap` wrapper that applied to one command only.
__azshelter_reset_hooks() {
  [[ $__azshelter_has_early_snapshot ]] && builtin : >|"$__azshelter_work.after"
  [[ $__azshelter_traced_function ]] && builtin declare -f +t -- "$__azshelter_traced_function"
  [[ $__azshelter_has_trap_wrapper ]] && builtin unset -f trap
  __azshelter_has_early_snapshot=''
  __azshelter_traced_function=''
  __azshelter_has_trap_wrapper=''
}

# __azshelter_trace_function makes the called function inherit the DEBUG trap, unless it would also inherit a RETURN
# trap or the user traces functions.
__azshelter_trace_function() {
  if [[ -e $__azshelter_work.traps && ! -s $__azshelter_work.traps ]]; then
    __azshelter_traced_function=$__azshelter_command_name
    builtin declare -ft -- "$__azshelter_command_name"
  else
    __azshelter_schedule_recheck
  fi
}

# __azshelter_schedule_recheck rechecks the EXIT trap once for each command name, because each check forks.
__azshelter_schedule_recheck() {
  if [[ $__azshelter_rechecked_names != *" $__azshelter_command_name "* ]]; then
    __azshelter_rechecked_names+="$__azshelter_command_name "
    __azshelter_should_recheck=y
  fi
}

# __azshelter_intercept_trap defines a wrapper function for this one `trap` command, which may be the last command.
# It does not for ERR, DEBUG and RETURN traps, which would be local to the wrapper.
__azshelter_intercept_trap() {
  if [[ $BASH_COMMAND == 'trap '*' '@(EXIT|0)?( *) && $BASH_COMMAND != *' '@(ERR|DEBUG|RETURN)* && ! -o posix ]] &&
    ! builtin declare -F trap; then
    __azshelter_has_trap_wrapper=y
    # A failed `trap` is repeated without the redirection, to print its error.
    builtin eval "trap() { { if __azshelter_set_trap \"\$@\"; then $__azshelter_restore_xtrace;" \
      "else ! $__azshelter_restore_xtrace; fi; }" \
      "$__azshelter_disable_xtrace"' || builtin trap "$@"; }'
  else
    [[ $BASH_COMMAND == *' '@(EXIT|0)?( *) ]] && __azshelter_fork_snapshot partial
    __azshelter_should_recheck=y
  fi
}

__azshelter_set_trap() {
  __azshelter_reset_hooks
  __azshelter_should_recheck=y
  # shellcheck disable=SC2064 # These are the user's arguments.
  builtin trap "$@" || builtin return
  __azshelter_chain_exit_trap
  __azshelter_should_recheck=''
}

# __azshelter_chain_exit_trap wraps a new user EXIT trap in the prelude's, and fails if the trap has not changed.
__azshelter_chain_exit_trap() {
  builtin local __azshelter_arguments __azshelter_action
  builtin eval "__azshelter_arguments=($(builtin trap -p EXIT))"
  __azshelter_action=${__azshelter_arguments[2]-}
  [[ $__azshelter_action == "$__azshelter_exit_trap" ]] && builtin return 1
  if [[ $__azshelter_action == @(|-|"$__azshelter_default_exit_trap") ]]; then
    __azshelter_user_exit_trap=''
    __azshelter_exit_trap=$__azshelter_default_exit_trap
  elif (builtin eval "__azshelter_check_syntax() { $__azshelter_action"$'\n}'); then
    __azshelter_user_exit_trap=$__azshelter_action
    __azshelter_wrap_user_exit_trap
  else
    __azshelter_user_exit_trap=$__azshelter_action
    __azshelter_exit_trap=$__azshelter_action
  fi
  builtin trap -- "$__azshelter_exit_trap" EXIT
}

# __azshelter_wrap_user_exit_trap sets __azshelter_exit_trap. The user's trap must see $?, $_ and PIPESTATUS unchanged,
# so only `case` and a function definition precede it, and the command substitution in its redirection writes a
# snapshot and restores $?. A wrapper function replaces `exit`, which would skip the last snapshot.
__azshelter_wrap_user_exit_trap() {
  builtin local __azshelter_hook='case $SHELLOPTS in *posix*) ;; *) case ${__azshelter_has_exit_wrapper:=y} in esac; '
  __azshelter_hook+='exit() { { __azshelter_prepare_exit "$?" && ((1)); } '$__azshelter_disable_xtrace'; '
  # In an EXIT trap, `exit` without an argument keeps the shell's original exit code.
  __azshelter_hook+='builtin exit "${@-$((BASHPID == $$ ? __azshelter_exit_code : $?))}"; } ;; esac; '
  builtin declare -F exit && __azshelter_hook=''
  __azshelter_exit_trap='{ case ${__azshelter_exit_code:=$?} in esac; '
  __azshelter_exit_trap+="$__azshelter_hook$__azshelter_restore_xtrace; } $__azshelter_disable_xtrace; "
  __azshelter_exit_trap+="{ $__azshelter_user_exit_trap"$'\n'
  __azshelter_exit_trap+='} 2>&2$({ __azshelter_last_snapshot partial && ((1)); '
  __azshelter_exit_trap+='builtin exit "$__azshelter_exit_code"; } '
  __azshelter_exit_trap+="$__azshelter_disable_xtrace); $__azshelter_default_exit_trap"
}

# __azshelter_prepare_exit STATUS writes the last snapshot and returns STATUS.
__azshelter_prepare_exit() {
  builtin set +x
  ((BASHPID == $$)) && __azshelter_last_snapshot after
  builtin return "$1"
}
