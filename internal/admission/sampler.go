package admission

import (
	"sync"
	"time"

	"github.com/azshelter/azshelter/internal/audit"
)

const (
	sampleInterval = time.Minute
	// maxSampleCount is the number of records in each interval, for each service and reason.
	maxSampleCount = 10
)

// sampler limits the audit records of unauthenticated requests, which anyone can send at any rate.
type sampler struct {
	mu      sync.Mutex // guards windows and their fields
	windows map[sampleKey]*sampleWindow
}

// sampleKey has no value that a client chooses, so the number of windows is small.
type sampleKey struct{ service, reason string }

type sampleWindow struct {
	end          time.Time
	requestCount int
}

// writeSample writes record if it is among the first of its interval. The others are counted in one
// record at the end of the interval.
func (s *sampler) writeSample(log *audit.Log, record audit.Record) {
	window, requestCount := s.countRequest(sampleKey{record.Service, record.Reason})
	// These fields are the client's text, of up to 16 KiB.
	record.Command = nil
	record.Directory = ""
	record.Session = ""
	record.Job = ""
	record.Resource = ""
	if requestCount <= maxSampleCount {
		log.Write(record)
	} else if requestCount == maxSampleCount+1 {
		summary := audit.Record{Service: record.Service, Method: "sign-in", Outcome: record.Outcome, Reason: record.Reason}
		time.AfterFunc(time.Until(window.end), func() {
			s.mu.Lock()
			summary.OmittedCount = window.requestCount - maxSampleCount
			s.mu.Unlock()
			log.Write(summary)
		})
	}
}

func (s *sampler) countRequest(key sampleKey) (*sampleWindow, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.windows == nil {
		s.windows = map[sampleKey]*sampleWindow{}
	}
	now := time.Now()
	window := s.windows[key]
	if window == nil || !now.Before(window.end) {
		window = &sampleWindow{end: now.Add(sampleInterval)}
		s.windows[key] = window
	}
	window.requestCount++
	return window, window.requestCount
}
