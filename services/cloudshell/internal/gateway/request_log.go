package gateway

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const (
	// Writes have a separate limit, so that reads and denials cannot displace them from the audit record.
	maxListedWriteCount = 1000
	maxListedOtherCount = 100
	maxDenialCount      = 3

	// The outcomes in the audit record's azure_requests, besides an HTTP status code.
	outcomeDenied         = "refused"
	outcomeTransportError = "unanswered"
)

// azBackgroundRequestPattern matches the optional requests that az sends on its own: suggestions after an error,
// its version check, and image aliases. A denial message for one would be mistaken for the command's failure.
var azBackgroundRequestPattern = regexp.MustCompile(`^(app\.aladdin\.microsoft\.com/|azure\.microsoft\.com/$` +
	`|raw\.githubusercontent\.com/Azure/(azure-cli/|azure-rest-api-specs/.*/aliases\.json$))`)

type requestCounter struct{ listedCount, omittedCount int }

// requestLog records a session's requests for the audit log, and its denials for the caller.
type requestLog struct {
	mu             sync.Mutex // guards the fields below
	entries        []string
	writes, others requestCounter
	denialMessages []string
	redactedCount  int
}

// Requests returns the audit entries of the requests that were denied, failed, wrote, or read from a data plane.
// It omits duplicates, and the requests with [Authorization.SkipAudit], such as plain reads of Resource Manager.
func (l *requestLog) Requests() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Clone(l.entries)
	if l.writes.omittedCount > 0 {
		entries = append(entries, fmt.Sprintf("and %d more changes", l.writes.omittedCount))
	}
	if l.others.omittedCount > 0 {
		entries = append(entries, fmt.Sprintf("and %d more reads or denials", l.others.omittedCount))
	}
	return entries
}

// Denials returns the messages of the first few denials and transport errors, because az may not print them.
func (l *requestLog) Denials() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.denialMessages)
}

// RedactedCount returns the number of values that were redacted in the responses so far.
func (l *requestLog) RedactedCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.redactedCount
}

// AddRedactedCount records that a route redacted count values.
func (l *requestLog) AddRedactedCount(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.redactedCount += count
}

// LogDenial records that request was denied, or its response withheld, because of err.
func (l *requestLog) LogDenial(request *http.Request, err error) {
	if azBackgroundRequestPattern.MatchString(NormalizeHost(request) + request.URL.Path) {
		err = nil
	}
	l.addEntry(request, outcomeDenied, err)
}

// LogTransportError records that request received no complete response.
func (l *requestLog) LogTransportError(request *http.Request, err error) {
	l.addEntry(request, outcomeTransportError, err)
}

func (l *requestLog) logResponse(request *http.Request, statusCode int) {
	l.addEntry(request, strconv.Itoa(statusCode), nil)
}

// addEntry also adds the message of err to the denials, unless err is nil.
func (l *requestLog) addEntry(request *http.Request, outcome string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counter := &l.others
	limit := maxListedOtherCount
	if !IsGetOrHead(request) && outcome != outcomeDenied {
		counter = &l.writes
		limit = maxListedWriteCount
	}
	entry := DescribeRequest(request) + " " + outcome
	switch {
	case slices.Contains(l.entries, entry):
	case counter.listedCount < limit:
		counter.listedCount++
		l.entries = append(l.entries, entry)
	default:
		counter.omittedCount++
	}

	message := errcode.Message(err)
	if err != nil && len(l.denialMessages) < maxDenialCount && !slices.Contains(l.denialMessages, message) {
		l.denialMessages = append(l.denialMessages, message)
	}
}
