# shellcheck shell=bash
# shellcheck disable=SC2154 # The supervisor sets __azshelter_work and __azshelter_spill.
# The bash command of a PowerShell job. Bash loads the session before it and saves the session
# afterwards, so both shells share the working directory and the environment variables.

# The session's PATH may no longer contain pwsh.
builtin type -P pwsh >/dev/null && __azshelter_pwsh=pwsh

# The invocation is one line, because otherwise PowerShell's error messages quote it. Bash
# quotes it if pwsh is killed, so bash's own stderr is discarded.
# shellcheck disable=SC2016 # These variables are PowerShell's.
{
  (AZSHELTER_WORK=$__azshelter_work AZSHELTER_SPILL=$__azshelter_spill \
    exec "${__azshelter_pwsh:-pwsh}" -NoLogo -NoProfile -NonInteractive -Command \
    '. "$env:AZSHELTER_WORK.ps1";' \
    'if ($__azshelterUsesInput) { & $__azshelterReadInput | . $__azshelterBlock } else { . $__azshelterBlock };' \
    '& $__azshelterSetExitCode') 2>&3 3>&-
} 3>&2 2>/dev/null
__azshelter_pwsh_exit_code=$?

{
  builtin mapfile -d '' __azshelter_changes <"$__azshelter_spill.changes" ||
    builtin mapfile -d '' __azshelter_changes <"$__azshelter_work.changes"
  for __azshelter_change in "${__azshelter_changes[@]}"; do
    case $__azshelter_change in
      /*) [[ $__azshelter_change -ef . ]] || builtin cd -- "$__azshelter_change" || ((1)) ;;
      *=*) builtin export -- "${__azshelter_change?}" ;;
      *) builtin unset -v -- "$__azshelter_change" ;;
    esac
  done
} 2>/dev/null
builtin exit "$__azshelter_pwsh_exit_code"
