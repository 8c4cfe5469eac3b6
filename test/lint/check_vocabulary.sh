#!/usr/bin/env bash
# Prints each line of the given paths (default: all) that has a word from retired_vocabulary.txt, and then fails.
set -euo pipefail

list=$(dirname "$0")/retired_vocabulary.txt
pattern=$(grep -v '^#' "$list" | cut -f 1 | paste -s -d '|')
# Names that other projects or released formats define.
exempt='go mod tidy|azshelter[._]refusals|misspell'
# A word starts after a non-letter or at a change to upper case, and ends before anything but a lower-case letter.
word="(?:$exempt)(*SKIP)(*FAIL)|(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:$pattern)(?![a-z])"

status=0
git grep --untracked -nIP "$word" -- "${@:-.}" ':!test/lint' ':!*.sum' ':!*package-lock.json' ':!LICENSE' || status=$?
if ((status == 0)); then
  echo "These lines use retired vocabulary; $list has the terms to use." >&2
fi
((status == 1))
