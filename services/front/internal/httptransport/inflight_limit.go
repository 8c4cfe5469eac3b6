package httptransport

import (
	"errors"
	"io"
	"net/http"
	"sync"
)

const (
	// maxInflightBytes limits the total size of one caller's in-flight requests, so that a caller cannot exhaust the
	// front's memory before a backend applies its limits.
	maxInflightBytes = 32 << 20
	// requestOverheadBytes is counted for each request in addition to its body.
	requestOverheadBytes = 64 << 10
)

var errInflightLimit = errors.New("the caller's in-flight requests exceed maxInflightBytes")

// withInflightLimit makes reads of a request body fail with errInflightLimit while the caller is over
// maxInflightBytes. The request must be authenticated.
func withInflightLimit(next http.Handler) http.Handler {
	counter := &inflightCounter{bytesByCaller: map[string]int64{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authInfo, _ := AuthInfoFromContext(r.Context())
		body := &countingBody{ReadCloser: r.Body, counter: counter, callerID: authInfo.Caller.ID}
		body.addBytes(requestOverheadBytes)
		defer func() { body.addBytes(-body.byteCount) }()
		r.Body = body
		next.ServeHTTP(w, r)
	})
}

// inflightCounter counts the bytes of each caller's in-flight requests.
type inflightCounter struct {
	mu            sync.Mutex // guards bytesByCaller
	bytesByCaller map[string]int64
}

// addBytes returns the caller's new total.
func (c *inflightCounter) addBytes(callerID string, delta int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.bytesByCaller[callerID] + delta
	if total == 0 {
		delete(c.bytesByCaller, callerID)
	} else {
		c.bytesByCaller[callerID] = total
	}
	return total
}

// countingBody is a request body that adds the bytes read to its caller's total.
type countingBody struct {
	io.ReadCloser
	counter   *inflightCounter
	callerID  string
	byteCount int64 // this request's part of the total
}

func (b *countingBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	callerTotal := b.addBytes(int64(n))
	if callerTotal > maxInflightBytes {
		return n, errInflightLimit
	}
	return n, err
}

// addBytes returns the caller's new total.
func (b *countingBody) addBytes(delta int64) int64 {
	b.byteCount += delta
	return b.counter.addBytes(b.callerID, delta)
}
