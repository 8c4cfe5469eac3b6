//go:build linux

package cloudshell_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestOutputLimit_KeepsHeadAndTail(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withOutputLimit(10))
	f.assertStdout(`printf 0123456789`, "0123456789")

	result := f.runCommand(`printf 0123456789X; printf abcdefghijklmnop >&2`)
	f.assertResult(result, jobOutcome{Stdout: "012346789X", Stderr: "abcdelmnop"})
	if gap := result.GetStdoutGap(); gap.GetOffset() != 5 || gap.GetSize() != 1 {
		t.Errorf("stdout's gap is %v", gap)
	}
	if gap := result.GetStderrGap(); gap.GetOffset() != 5 || gap.GetSize() != 6 {
		t.Errorf("stderr's gap is %v", gap)
	}
}

// readAllPages reads all of a job's output, and passes each page to check.
func (f *fixture) readAllPages(job string, check func(*pb.JobResult)) (stdout, stderr []byte) {
	f.t.Helper()
	for offset := new(int64(0)); offset != nil; {
		response, err := f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: job, Offset: offset})
		result := f.requireResult(response.GetResult(), err)
		check(result)
		stdout = append(stdout, result.GetStdout()...)
		stderr = append(stderr, result.GetStderr()...)
		offset = response.NextOffset
	}
	return stdout, stderr
}

func TestPaging_ReturnsEveryByteAcrossDisconnects(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withOutputLimit(200_000))
	data := make([]byte, 2_200_000)
	_, _ = rand.Read(data)
	f.writeHomeFile("data", string(data))

	job := f.runCommand(`cat data; head -c 600000 data >&2`).GetJob()
	stdout, stderr := f.readAllPages(job, func(*pb.JobResult) { f.azure.DropSockets() })
	if !bytes.Equal(stdout, data) || !bytes.Equal(stderr, data[:600_000]) {
		t.Errorf("the output differs: got %d bytes of stdout and %d of stderr", len(stdout), len(stderr))
	}
}

func TestPaging_ReadsRunningJob(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withOutputLimit(10))
	job := f.startJob(`printf 0123456789abc; ` + formatBarrier("go") + `; printf def`)
	f.waitForBarrier("go")
	readPage := func(offset int64, timeout time.Duration) (string, *int64) {
		// This deadline is shorter than the request's timeout, which a full page must not wait for.
		ctx, cancel := context.WithTimeout(f.newContext(), testTimeout/2)
		defer cancel()
		response, err := f.ReadJob(ctx, &pb.ReadJobRequest{Job: job, Offset: &offset, Timeout: durationpb.New(timeout)})
		return string(f.requireResult(response.GetResult(), err).GetStdout()), response.NextOffset
	}
	assertPage := func(offset int64, timeout time.Duration, expected string, expectedNext *int64) {
		if got, next := readPage(offset, timeout); got != expected || !cmp.Equal(next, expectedNext) {
			t.Errorf("from %d: got %q, and next offset (-expected +got): %s", offset, got, cmp.Diff(expectedNext, next))
		}
	}
	assertPage(0, testTimeout, "0123456789", new(int64(10)))
	assertPage(10, 0, "abc", new(int64(13)))
	assertPage(13, 0, "", new(int64(13)))
	f.releaseBarrier("go")
	assertPage(13, testTimeout, "def", nil)
	assertPage(1<<30, testTimeout, "", nil)
}

func TestOutput_ReportsLossAtFileSizeLimit(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.writeHomeFile(".bashrc", `ulimit -f 100`)
	result := f.runCommand(`head -c 1000000 /dev/zero && echo survived >&2`)
	if len(result.GetStdout()) != 100<<10 || string(result.GetStderr()) != "survived\n" {
		t.Errorf("got %d bytes and %q", len(result.GetStdout()), result.GetStderr())
	}
	f.assertContains(result.GetNotice(), "output was not kept")
}

func TestPaging_LastPageReportsSkippedBytesOfShorterStream(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withOutputLimit(10))
	job := f.startJob(`printf 0123456789; ` + formatBarrier("go") + `; printf FAILED >&2`)
	first, err := f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: job, Offset: new(int64(0))})
	f.requireResult(first.GetResult(), err)
	f.releaseBarrier("go")
	last, err := f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: job, Offset: first.NextOffset})
	f.assertContains(f.requireResult(last.GetResult(), err).GetNotice(), "10 bytes of stdout and 6 of stderr")
}
