package shell

import (
	"context"
	"fmt"
	"strings"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

// readAheadBytes is fetched at once for a caller that reads consecutive pages, which avoids most round trips.
const readAheadBytes = 1 << 20

// readAheadCache contains output of a finished job that follows the last page returned.
type readAheadCache struct {
	jobID driver.JobID
	// offset is where the next page and the data of snapshot start.
	offset   int64
	snapshot driver.JobSnapshot
}

func (s *Shell) getReadAhead(jobID driver.JobID, offset int64) (_ driver.JobSnapshot, isHit bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readAhead.snapshot, s.readAhead.jobID == jobID && s.readAhead.offset == offset
}

func (s *Shell) setReadAhead(cache readAheadCache) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readAhead = cache
}

// readPage returns the page of each stream that starts at offset.
func (s *Shell) readPage(ctx context.Context, read *jobRead, offset int64) (*jobs.Result, error) {
	fetchSize := s.outputLimit
	cached, isHit := s.getReadAhead(read.jobID, offset)
	// The last page bypasses the cache, because a background process may have appended to it.
	if isHit && cached.MaxStreamBytes() > offset+s.outputLimit {
		read.snapshot = cached
		fetchSize = max(s.outputLimit, readAheadBytes)
	} else if err := s.fetchSnapshot(ctx, read, &offset); err != nil {
		return nil, err
	}

	result := newResult(read.jobID, read.snapshot)
	stdout := s.newPageSource(ctx, read, driver.Stdout, fetchSize)
	stderr := s.newPageSource(ctx, read, driver.Stderr, fetchSize)
	if err := result.ReadOutput(stdout, stderr, &offset, s.outputLimit); err != nil {
		return nil, err
	}
	if result.NextOffset == nil && offset > 0 && stdout.Size > 0 && stderr.Size > 0 {
		result.Notice = strings.TrimSpace(fmt.Sprintf("%s The job wrote %d bytes of stdout and %d of stderr. The streams "+
			"share the offset, so pages read while the job was running can skip bytes of the shorter one: if you received "+
			"fewer, read again from offset 0.", result.Notice, stdout.Size, stderr.Size))
	}

	var cache readAheadCache
	if result.NextOffset != nil && read.snapshot.State == driver.Ended && s.outputLimit < readAheadBytes {
		cache = readAheadCache{jobID: read.jobID, offset: *result.NextOffset, snapshot: read.snapshot}
	}
	s.setReadAhead(cache)
	return result, nil
}

// newPageSource returns a source for one read at the offset of read.snapshot. The read consumes the snapshot's data,
// after extending it to fetchSize bytes if it is too short. The data that remains is the read-ahead.
func (s *Shell) newPageSource(ctx context.Context, read *jobRead, stream driver.Stream, fetchSize int64) output.Source {
	page := &read.snapshot.Streams[stream]
	readRange := func(start, end int64) (data []byte, err error) {
		length := end - start
		data = page.Data
		if int64(len(data)) < length {
			data, err = s.fetchRange(ctx, read, stream, start, min(start+fetchSize, page.TotalBytes), data)
			if err != nil {
				return nil, err
			}
		}
		page.Data = data[length:]
		return data[:length:length], nil
	}
	return output.Source{Size: page.TotalBytes, ReadRange: readRange}
}
