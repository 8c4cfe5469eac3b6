package emulator

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Failure describes errors to inject in place of the next responses of ARM or the console.
type Failure struct {
	RequestCount int           // the number of requests to fail
	PathSuffix   string        // restricts the failure to requests whose path has this suffix
	Status       int           // the HTTP status
	Code         string        // the error code; if empty, the body is HTML, as from a reverse proxy
	RetryAfter   time.Duration // if set, the Retry-After header, rounded up to whole seconds
}

// Fail appends f to the queue of failures to inject.
func (a *Azure) Fail(f Failure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures = append(a.failures, f)
}

// Throttle makes ARM or the console respond to the next requestCount requests with 429.
func (a *Azure) Throttle(requestCount int, retryAfter time.Duration) {
	a.Fail(Failure{
		RequestCount: requestCount,
		Status:       http.StatusTooManyRequests,
		Code:         "TooManyRequests",
		RetryAfter:   retryAfter,
	})
}

func (a *Azure) withFailures(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f, shouldFail := a.takeFailure(r.URL.Path)
		if !shouldFail {
			next.ServeHTTP(w, r)
			return
		}
		if f.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(f.RetryAfter.Seconds()))))
		}
		if f.Code == "" {
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(f.Status)
			_, _ = w.Write([]byte("<html><body>" + http.StatusText(f.Status) + "</body></html>"))
			return
		}
		writeError(w, f.Status, f.Code, "%s.", http.StatusText(f.Status))
	}
}

func (a *Azure) takeFailure(path string) (Failure, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.failures, func(f Failure) bool {
		return f.RequestCount > 0 && strings.HasSuffix(path, f.PathSuffix)
	})
	if i < 0 {
		return Failure{}, false
	}
	a.failures[i].RequestCount--
	return a.failures[i], true
}
