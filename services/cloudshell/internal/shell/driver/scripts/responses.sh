# shellcheck shell=bash
# shellcheck disable=SC2153 # load_job sets the JOB_ variables.
# The response writer. A response is one line of ASCII: NONCE|TAG|FIELD|...|. Each encode_ function appends fields to
# FRAME.

# Text up to this size is percent-encoded with builtins. Larger or binary data goes through gzip and base64.
MAX_INLINE_BYTES=8192
INLINE_CHARACTERS=$'\t\r\n -~'
# One more than the service accepts, so that it can detect an oversized file.
MAX_SESSION_RESPONSE_BYTES=$((4 * 1024 * 1024 + 1))
# The driver exits after this time without a response to write, so that a crashed service does not leak a terminal.
DRIVER_IDLE_TIMEOUT_SECONDS=600

# write_responses NONCE handles the lines of queue_response.
write_responses() {
  local -a request
  while read -r -t "$DRIVER_IDLE_TIMEOUT_SECONDS" -a request; do
    FRAME="$1|${request[1]}"
    "encode_${request[0]}" "${request[@]:2}"
    printf '%s|.\n' "$FRAME"
  done
  kill -HUP "$$"
}

# encode_status FIELD... appends "ok" or an error code (see errors.go), and any further fields.
encode_status() {
  local IFS='|'
  FRAME+="|$*"
}

# encode_state JOB appends the job's state, exit code, duration and flags.
encode_state() {
  load_job "$1"
  FRAME+="|$JOB_STATE|$JOB_EXIT_CODE|$((JOB_END_TIME - JOB_START_TIME))|$JOB_FLAGS"
}

# encode_snapshot JOB OFFSET LENGTH appends the state, then the size and one page of each stream. It reads the state
# first, so the output is complete if the state is "ended".
encode_snapshot() {
  local stream text size spilled_size
  encode_state "$1"
  read_file "$STORE/jobs/$1.directory" && FRAME+=,directory=$FILE_CONTENT
  for stream in stdout stderr; do
    text=''
    spilled_size=0
    # The spill file is checked first, because it is deleted once the store has its bytes.
    [[ -e $SPILL/jobs/$1.$stream ]] && spilled_size=$(stat -c %s "$SPILL/jobs/$1.$stream")
    # `read` fails at EOF, and succeeds at a NUL or at MAX_INLINE_BYTES.
    if ((spilled_size == 0)) && ! IFS='' read -r -d '' -n "$MAX_INLINE_BYTES" text <"$STORE/jobs/$1.$stream" &&
      [[ $text != *[^$INLINE_CHARACTERS]* ]]; then
      percent_encode "${text:$2:$3}"
      FRAME+="|${#text}|t$ENCODED"
    else
      size=$(stat -L -c %s "$STORE/jobs/$1.$stream")
      size=$((size > spilled_size ? size : spilled_size))
      FRAME+="|$size"
      encode_page "$1" "$stream" "$2" "$((size - $2 < $3 ? size - $2 : $3))"
    fi
  done
}

# encode_result JOB LENGTH SESSION appends the snapshot of a job that has exited, and the session file if the job
# changed it, so that the service updates its copy without another round trip.
encode_result() {
  encode_snapshot "$1" 0 "$2"
  if [[ $JOB_FLAGS, == *,saved,* ]]; then
    encode_session "$3"
  fi
}

# encode_page JOB STREAM OFFSET LENGTH
encode_page() {
  if (($4 <= 0)); then
    FRAME+='|t'
    return
  fi
  write_compressed_field read_stream "$@"
}

# write_compressed_field COMMAND... flushes FRAME, then writes the output of COMMAND as one field.
write_compressed_field() {
  printf '%s|z' "$FRAME"
  FRAME=''
  "$@" | gzip -3 | base64 -w 0
}

# read_stream JOB STREAM OFFSET LENGTH prints the range from the stream's file, and past its end from the spill file.
read_stream() {
  local file=$STORE/jobs/$1.$2 end=$(($3 + $4)) spill_fd boundary
  if ! exec {spill_fd}<"$SPILL/jobs/$1.$2"; then
    read_range "$3" "$end" <"$file"
    return
  fi
  boundary=$(stat -L -c %s "$file") || return
  boundary=$((boundary < $3 ? $3 : boundary > end ? end : boundary))
  read_range "$3" "$boundary" <"$file"
  read_range "$boundary" "$end" <&"$spill_fd"
}

# read_range START END prints that byte range of stdin.
read_range() {
  (($1 < $2)) && dd iflag=skip_bytes,count_bytes skip="$1" count="$(($2 - $1))" bs=128K status=none
}

# encode_jobs appends for each job: its ID, the fields of encode_state, its age, its output size and its summary.
encode_jobs() {
  local size file job now=${EPOCHREALTIME/./}
  local -A sizes
  is_store_intact || ensure_store
  while read -r size file; do
    job=${file%.*}
    [[ $job =~ ^[a-z2-7]{6}-[a-z2-7]{10}$ ]] || continue
    sizes[$job]=$((${sizes[$job]:-0} + size))
  done < <(cd "$STORE/jobs" && printf '%s\0' *.std{out,err} | du -L -b --files0-from=-)
  for job in "${!sizes[@]}"; do
    FRAME+="|$job"
    encode_state "$job"
    FRAME+="|$((now - JOB_START_TIME))|${sizes[$job]}|$JOB_SUMMARY"
  done
}

# encode_sessions appends the name and the SHA-256 digest of each session file.
encode_sessions() {
  local digest file
  local -a files=("$STORE"/sessions/*)
  ((${#files[@]})) || return
  while read -r digest file; do
    [[ $file == *[^[:alnum:]]* ]] || FRAME+="|$file|$digest"
  done < <(cd "$STORE/sessions" && sha256sum -- "${files[@]##*/}")
}

# encode_status_and_sessions FIELD... saves the service the round trip of a `sessions` request.
encode_status_and_sessions() {
  encode_status "$@"
  encode_sessions
}

# encode_session SESSION appends the content of the session file, which is empty if the file does not exist.
encode_session() {
  local part text
  local -a parts
  mapfile -d '' parts <"$STORE/sessions/$1"
  text=${parts[*]}
  if ((${#text} > MAX_INLINE_BYTES)); then
    write_compressed_field head -c "$MAX_SESSION_RESPONSE_BYTES" "$STORE/sessions/$1"
    return
  fi
  FRAME+='|t'
  for part in "${parts[@]}"; do
    percent_encode "$part"
    FRAME+=$ENCODED%00
  done
}

# percent_encode TEXT sets ENCODED. It also encodes underscores, so that no frame contains the delimiters of a Cloud
# Shell status block (see frame.go).
percent_encode() {
  local code
  ENCODED=${1//%/%25}
  ENCODED=${ENCODED//,/%2C}
  ENCODED=${ENCODED//|/%7C}
  ENCODED=${ENCODED//_/%5F}
  ENCODED=${ENCODED//$'\t'/%09}
  ENCODED=${ENCODED//$'\r'/%0D}
  ENCODED=${ENCODED//$'\n'/%0A}
  while [[ $ENCODED == *[^[:print:]]* && $ENCODED =~ [^[:print:]] ]]; do
    printf -v code %d "'${BASH_REMATCH[0]}"
    printf -v code %%%02X "$((code & 255))"
    ENCODED=${ENCODED//"${BASH_REMATCH[0]}"/$code}
  done
}
