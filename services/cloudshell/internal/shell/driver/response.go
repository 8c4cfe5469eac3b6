package driver

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// response reads the fields of a frame in order. After a missing or malformed field the values that it returns are
// undefined, and checkComplete returns an error.
type response struct {
	fields      []string
	isMalformed bool
	// sequenceNumber increases in the order in which responses arrive.
	sequenceNumber int64
}

// require marks the response as malformed unless condition is true.
func (r *response) require(condition bool) {
	if !condition {
		r.isMalformed = true
	}
}

func (r *response) hasMoreFields() bool { return len(r.fields) > 0 }

// checkComplete returns errMalformedFrame if a field was malformed, missing or not read.
func (r *response) checkComplete() error {
	if r.isMalformed || r.hasMoreFields() {
		return errMalformedFrame
	}
	return nil
}

func (r *response) readString() string {
	if !r.hasMoreFields() {
		r.isMalformed = true
		return ""
	}
	field := r.fields[0]
	r.fields = r.fields[1:]
	return field
}

func (r *response) readInt() int64 {
	n, err := strconv.ParseInt(r.readString(), 10, 64)
	r.require(err == nil)
	return n
}

// readDuration reads microseconds. It returns 0 for a negative value, which results if Cloud Shell's clock is set back.
func (r *response) readDuration() time.Duration {
	return max(0, time.Duration(r.readInt())*time.Microsecond)
}

// readError returns nil for the field "ok", and otherwise the field as an Error.
func (r *response) readError() error {
	if code := r.readString(); code != "ok" {
		return Error(code)
	}
	return nil
}

func (r *response) readPageData() []byte { return r.readBytes(PageBytes) }

// readBytes reads "t" and percent-encoded text, or "z" and base64 of gzip data that decompresses to at most maxBytes.
func (r *response) readBytes(maxBytes int) []byte {
	field := r.readString()
	if encoded, isText := strings.CutPrefix(field, "t"); isText {
		return []byte(r.percentDecode(encoded))
	}
	encoded, isCompressed := strings.CutPrefix(field, "z")
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		r.isMalformed = true
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, int64(maxBytes)+1))
	r.require(isCompressed && err == nil && len(data) <= maxBytes)
	return data
}

func (r *response) percentDecode(encoded string) string {
	text, err := url.PathUnescape(encoded)
	r.require(err == nil)
	return text
}

func (r *response) readStatus() Status {
	status := Status{
		State:    State(r.readString()),
		ExitCode: int32(r.readInt()),
		Duration: r.readDuration(),
		Flags:    map[Flag][]string{},
	}
	r.require(status.State.isValid())
	for entry := range strings.FieldsFuncSeq(r.readString(), func(c rune) bool { return c == ',' }) {
		name, value, _ := strings.Cut(entry, "=")
		status.Flags[Flag(name)] = append(status.Flags[Flag(name)], r.percentDecode(value))
	}
	return status
}

// readSnapshot reads the response to a request for length bytes of each stream from offset.
func (r *response) readSnapshot(offset, length int64) JobSnapshot {
	snapshot := JobSnapshot{Status: r.readStatus()}
	for i := range snapshot.Streams {
		page := Page{TotalBytes: r.readInt(), Data: r.readPageData()}
		expectedLength := max(0, min(length, page.TotalBytes-offset))
		r.require(page.TotalBytes >= 0 && int64(len(page.Data)) == expectedLength)
		snapshot.Streams[i] = page
	}
	return snapshot
}

func (r *response) readJobList() []JobInfo {
	var jobs []JobInfo
	for r.hasMoreFields() {
		job := JobInfo{Job: JobID(r.readString()), Status: r.readStatus(), Age: r.readDuration(), Bytes: r.readInt()}
		summary, err := base64.StdEncoding.DecodeString(r.readString())
		r.require(err == nil && job.Job.IsValid())
		job.Summary = strings.ToValidUTF8(string(summary), "")
		jobs = append(jobs, job)
	}
	return jobs
}
