#!/usr/bin/env bash
# A fake Azure CLI. The emulator replaces the placeholders when it installs the script.
az_host=@AZ_HOST@
start_delay=@DELAY@
address=@ADDRESS@
cloud=@CLOUD@
arm_host=@ARM_HOST@
arm_audience=@ARM_AUDIENCE@
graph_host=@GRAPH_HOST@
tenant=@TENANT@
subscription=@SUBSCRIPTION@
user=@USER@

fail() { # status message
	printf 'ERROR: %s\n' "$2" >&2
	exit "$1"
}

# Sets $value to the first string member of $json whose name is $1.
read_field() {
	local pattern="\"$1\": \"([^\"]*)\""
	value=
	[[ $json =~ $pattern ]] && value=${BASH_REMATCH[1]}
}

# Sets $json to the response body, or exits with the response's error.
http_get() { # address host path header
	local response code
	exec 3<>"/dev/tcp/${1/://}" || fail 1 "Cannot connect to $2."
	printf 'GET %s HTTP/1.0\r\nHost: %s\r\n%s\r\n\r\n' "$3" "$2" "$4" >&3
	IFS= read -r -d '' response <&3
	exec 3<&-
	json=${response#*$'\r\n\r\n'}
	json=${json%$'\n'}
	[[ $response == HTTP/1.?\ 200* ]] && return
	read_field code
	code=$value
	read_field message
	fail 1 "${code:+($code) }${value:-$2 did not respond.}"
}

# Sets $token and $expires.
get_token() { # audience
	local endpoint=$address/oauth2/token
	if [[ $az_host == container ]]; then
		[[ $MSI_ENDPOINT ]] || fail 1 "Please run 'az login' to setup account."
		endpoint=${MSI_ENDPOINT#http://}
	fi
	http_get "${endpoint%%/*}" localhost "/${endpoint#*/}?resource=$1" 'Metadata: true'
	read_field access_token && token=$value
	read_field expires_on && expires=$value
}

call_api() { # audience host path
	get_token "$1"
	http_get "$address" "$2" "$3" "Authorization: Bearer $token"
}

# Replaces {"value": [...]} in $json with the array, as az does.
unwrap_list() {
	json=[${json#*[}
	json=${json%]*}]
	json=${json//$'\n  '/$'\n'}
}

# Prints $json, filtered by $query. The only supported JMESPath forms are "name" and "[].name".
print_result() {
	local line indent='  ' values=()
	if [[ -z $query ]]; then
		printf '%s\n' "$json"
		return
	fi
	[[ $query == '[].'* ]] && indent='    '
	while IFS= read -r line; do
		[[ $line == "$indent\"${query#'[].'}\": "* ]] || continue
		line=${line#*: }
		values+=("${line%,}")
	done <<<"$json"
	((${#values[@]})) || return 0
	if [[ $output == tsv ]]; then
		printf '%s\n' "${values[@]//\"/}"
	elif [[ $query == '[].'* ]]; then
		printf -v line '  %s,\n' "${values[@]}"
		printf '[\n%s\n]\n' "${line%,*}"
	else
		printf '%s\n' "${values[0]}"
	fi
}

[[ $start_delay == 0 ]] || sleep "$start_delay"
command_args=()
resource=$arm_audience
output=json
query=
while (($#)); do
	case $1 in
	--version) command_args+=(version) ;;
	--only-show-errors) ;;
	--resource | --scope | --tenant | --subscription | --query | --output | -o)
		(($# > 1)) || fail 2 "argument $1: expected one argument"
		case $1 in
		--resource) resource=$2 ;;
		--scope) resource=${2%/.default} ;;
		--tenant) [[ $2 == "$tenant" ]] || fail 1 "AADSTS90002: Tenant '$2' not found." ;;
		--subscription) subscription=$2 ;;
		--query) query=$2 ;;
		*) output=$2 ;;
		esac
		shift
		;;
	-*) fail 2 "unrecognized arguments: $1" ;;
	*) command_args+=("$1") ;;
	esac
	shift
done

case ${command_args[*]} in
'account get-access-token')
	get_token "$resource"
	printf -v json '{
  "accessToken": "%s",
  "expiresOn": "%(%F %T)T.000000",
  "expires_on": %s,
  "subscription": "%s",
  "tenant": "%s",
  "tokenType": "Bearer"
}' "$token" "$expires" "$expires" "$subscription" "$tenant"
	;;
'account show')
	call_api "$arm_audience" "$arm_host" "/subscriptions/$subscription?api-version=2022-12-01"
	read_field displayName
	printf -v json '{
  "environmentName": "%s",
  "id": "%s",
  "isDefault": true,
  "name": "%s",
  "state": "Enabled",
  "tenantId": "%s",
  "user": {
    "name": "%s",
    "type": "user"
  }
}' "$cloud" "$subscription" "$value" "$tenant" "$user"
	;;
'group list')
	call_api "$arm_audience" "$arm_host" "/subscriptions/$subscription/resourcegroups?api-version=2022-09-01"
	unwrap_list
	;;
'ad signed-in-user show') call_api "https://$graph_host/" "$graph_host" /v1.0/me ;;
'ad user list')
	call_api "https://$graph_host/" "$graph_host" /v1.0/users
	unwrap_list
	;;
version) json=$'{\n  "azure-cli": "2.0.0-emulated",\n  "extensions": {}\n}' ;;
*) fail 2 "'${command_args[*]}' is misspelled or not recognized by the system." ;;
esac
print_result
