package shell

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

// maxConcurrentReads is enough requests in flight to fill the driver's flow-control window.
const maxConcurrentReads = 4

// readHeadAndTail returns the result for read.snapshot, whose data must start at offset 0.
func (s *Shell) readHeadAndTail(ctx context.Context, read *jobRead) (*jobs.Result, error) {
	newSource := func(stream driver.Stream) output.Source {
		page := read.snapshot.Streams[stream]
		loss := read.snapshot.ParseOutputLoss(stream)
		return output.Source{
			Size: page.TotalBytes,
			Loss: output.Loss{FirstOffset: loss.FirstOffset, LastOffset: loss.LastOffset, ByteCount: loss.ByteCount},
			ReadRange: func(start, end int64) ([]byte, error) {
				if start == 0 {
					return s.fetchRange(ctx, read, stream, start, end, page.Data)
				}
				return s.fetchRange(ctx, read, stream, start, end, nil)
			},
		}
	}
	result := newResult(read.jobID, read.snapshot)
	if err := result.ReadOutput(newSource(driver.Stdout), newSource(driver.Stderr), nil, s.outputLimit); err != nil {
		return nil, err
	}
	return result, nil
}

// fetchRange returns the bytes of stream from start up to end. prefix contains the bytes at start that are already
// available. Each request is retried separately, so a disconnect does not discard the completed ones.
func (s *Shell) fetchRange(
	ctx context.Context, read *jobRead, stream driver.Stream, start, end int64, prefix []byte,
) ([]byte, error) {
	data := make([]byte, max(0, end-start))
	prefixLength := copy(data, prefix)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReads)
	nextOffset := start + int64(prefixLength)
	for chunk := range slices.Chunk(data[prefixLength:], driver.PageBytes) {
		offset := nextOffset
		nextOffset += int64(len(chunk))
		group.Go(func() (err error) {
			defer panics.Recover(s.logger, &err)
			return s.fetchChunk(ctx, read, stream, offset, chunk)
		})
	}
	return data, group.Wait()
}

// fetchChunk fills chunk, of at most driver.PageBytes, with the bytes of stream at offset.
func (s *Shell) fetchChunk(ctx context.Context, read *jobRead, stream driver.Stream, offset int64, chunk []byte) error {
	return s.retryWithReconnect(ctx, &read.deadline, func(conn *connection) error {
		data, err := conn.Read(ctx, read.jobID, stream, offset, int64(len(chunk)))
		if err != nil {
			return err
		}
		if len(data) < len(chunk) {
			return errcode.JobLost.Rejectf("The output of job %s was deleted while it was being read: the Cloud Shell "+
				"container was replaced, or its temporary files deleted. %s", read.jobID, verifyBeforeRetryMessage)
		}
		copy(chunk, data)
		return nil
	})
}
