package policy

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/azshelter/azshelter/internal/telemetry"
)

const (
	// The file is polled instead of watched with inotify, because Kubernetes updates a ConfigMap by replacing a
	// symlink two levels up, and an editor replaces a file with a rename.
	pollInterval = 500 * time.Millisecond
	// errorLogInterval is how often Watch logs the error of an unchanged, invalid file.
	errorLogInterval = time.Minute
)

// Source provides the current policy. It is safe for concurrent use.
type Source struct {
	// Path is empty if the policy was built from flags.
	Path        string
	current     atomic.Pointer[Policy]
	isStale     atomic.Bool
	currentText []byte
	// isAuthenticationOff is set from the initial policy, which also configures the listeners.
	isAuthenticationOff bool
}

// NewStaticSource returns a source that never changes.
func NewStaticSource(p *Policy) *Source {
	s := &Source{isAuthenticationOff: !p.RequiresAuth()}
	s.current.Store(p)
	return s
}

// Open loads a policy file.
func Open(path string) (*Source, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	p, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	s := NewStaticSource(p)
	s.Path = path
	s.currentText = text
	return s, nil
}

// Current returns the latest valid policy.
func (s *Source) Current() *Policy { return s.current.Load() }

// IsStale reports whether the file differs from Current because its content was rejected.
func (s *Source) IsStale() bool { return s.isStale.Load() }

// Watch polls the file and applies each valid change until ctx is done. While the file is invalid, it keeps the
// current policy and logs the error every minute.
func (s *Source) Watch(ctx context.Context, log *slog.Logger) {
	s.registerStaleGauge()
	var previousText, rejectedText []byte
	var lastErrorTime time.Time
	ticks := time.Tick(pollInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		text, err := readFile(s.Path)
		// Two reads must agree, because a partly written file can be a valid policy without its later rules.
		isStable := bytes.Equal(text, previousText)
		previousText = text
		if err == nil && bytes.Equal(text, s.currentText) {
			s.isStale.Store(false)
			continue
		}
		wasLogged := s.IsStale() && bytes.Equal(text, rejectedText) && time.Since(lastErrorTime) < errorLogInterval
		if !isStable || wasLogged {
			continue
		}
		if err == nil {
			err = s.reload(text)
		}
		s.isStale.Store(err != nil)
		if err != nil {
			rejectedText = text
			lastErrorTime = time.Now()
			log.Error("THE POLICY FILE IS INVALID, so the last valid policy stays in effect", "cause", err)
		} else {
			log.Info("reloaded the policy", "profiles", len(s.Current().Profiles))
		}
	}
}

func (s *Source) registerStaleGauge() {
	observe := func(_ context.Context, gauge metric.Int64Observer) error {
		var value int64
		if s.IsStale() {
			value = 1
		}
		gauge.Observe(value)
		return nil
	}
	_, _ = telemetry.Meter.Int64ObservableGauge("azshelter.policy.stale",
		metric.WithDescription("1 while the content of the policy file is rejected."), metric.WithInt64Callback(observe))
}

// reload parses text and makes it the current policy.
func (s *Source) reload(text []byte) error {
	p, err := Parse(s.Path, text)
	if err != nil {
		return err
	}
	if s.isAuthenticationOff && len(p.Issuers)+len(p.APIKeys) > 0 {
		return errors.New("enabling authentication requires a restart")
	}
	s.currentText = text
	s.current.Store(p)
	return nil
}
