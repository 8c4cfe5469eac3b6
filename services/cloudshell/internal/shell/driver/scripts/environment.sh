# shellcheck shell=bash
# shellcheck disable=SC2034 # job.sh uses the variables that are set here.
# This file runs before the rest of the driver is parsed. Commands get the terminal's environment. The driver unsets
# it, so that no user variable affects the driver, and no driver variable overwrites a user variable.

# save_user_environment keeps values in positional parameters until it has unset the environment variables.
save_user_environment() {
  cd || cd / || exit
  unset OLDPWD
  # Without a terminal, az would install a missing extension without confirmation.
  export AZURE_EXTENSION_USE_DYNAMIC_INSTALL=${AZURE_EXTENSION_USE_DYNAMIC_INSTALL:-no}
  export AZURE_CORE_SURVEY_MESSAGE=${AZURE_CORE_SURVEY_MESSAGE:-false}

  # BASH_ENV and POSIXLY_CORRECT would prevent bash from reading the prelude, so the prelude restores them.
  set -- "${BASH_ENV-}" "${POSIXLY_CORRECT+declare -gx POSIXLY_CORRECT=${POSIXLY_CORRECT@Q}}"
  unset BASH_ENV POSIXLY_CORRECT
  set -- "$@" "$(type -P pwsh)" "$(export -p)" "${TMPDIR:-/tmp}" "$BASH" "$PWD"

  # shellcheck disable=SC2046 # Variable names contain no spaces.
  unset -v $(compgen -e) 2>/dev/null
  # shellcheck disable=SC2046 # Read-only variables cannot be unset, only unexported.
  export -n PATH $(compgen -e)
  PATH=/usr/bin:/bin
  LC_ALL=C
  USER_STARTUP="__azshelter_bash_env=${1@Q} __azshelter_posix=${2@Q} __azshelter_pwsh=${3@Q}"
  USER_ENVIRONMENT=$4
  STORE=$5/azshelter-$UID
  BASH=$6
  HOME_DIRECTORY=$7
}

save_user_environment
