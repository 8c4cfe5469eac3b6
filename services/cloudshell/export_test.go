package cloudshell

// NewWithTiming is New with custom timeouts and intervals.
var NewWithTiming = newService

// CallerCount returns the number of callers whose state is cached.
func (s *Service) CallerCount() int { return s.dispatcher.CallerCount() }
