#!/bin/bash
# The script that `helm test` runs. Environment variables: URL, COMMAND and, optionally, TOKEN.
set -euo pipefail

request() {
  curl --silent --show-error --max-time 60 --retry 5 --retry-connrefused --cacert /run/azshelter/ca.crt \
    --header 'Content-Type: application/json' --header 'Accept: application/json, text/event-stream' \
    --data "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"$1\", \"params\": $2}" "${@:3}" "$URL"
}

status=$(request tools/list '{}' --output /dev/null --write-out '%{http_code}')
echo "Without a token: $status"
[[ $status == 401 ]]
if [[ ! -v TOKEN ]]; then
  echo 'Set test.tokenSecret to also test authenticated calls.'
  exit
fi

tools=$(request tools/list '{}' --fail --oauth2-bearer "${TOKEN//[[:space:]]/}" |
  jq --raw-output --exit-status '.result.tools[].name')
echo "Tools: ${tools//$'\n'/ }"
if [[ $tools == *shell_execute* ]]; then
  request tools/call "{\"name\": \"shell_execute\", \"arguments\": {\"command\": $COMMAND}}" \
    --fail --oauth2-bearer "${TOKEN//[[:space:]]/}" |
    jq --exit-status '., .result.structuredContent.exit_code == 0'
fi
