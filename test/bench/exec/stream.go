//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/azshelter/azshelter/internal/execclient"
	"github.com/azshelter/azshelter/test/harness"
)

// measureStreaming sends 1 GiB through cat and prints the server's peak memory, which should not depend on the size.
func measureStreaming(ctx context.Context, config harness.ProcessConfig) error {
	const size = 1 << 30
	server, client, err := startExec(config)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // The measurements are complete by then.
	before, err := server.ReadProcStatus("VmRSS")
	if err != nil {
		return err
	}
	startTime := time.Now()
	var received zeroCounter
	command := execclient.Command{
		Args:      []string{"cat"},
		Directory: config.Directory,
		Stdin:     io.LimitReader(zeroReader{}, size),
		Stdout:    &received,
		Stderr:    os.Stderr,
	}
	exitCode, err := command.Run(ctx, client)
	if err != nil || exitCode != 0 || received != size {
		return errors.Join(fmt.Errorf("cat returned %d bytes and exit code %d", received, exitCode), err)
	}
	elapsed := time.Since(startTime)
	peak, err := server.ReadProcStatus("VmHWM")
	fmt.Printf("\n1 GiB into cat and back over a gRPC stream: %.1f s; the server grew from %d to at most %d MiB\n",
		elapsed.Seconds(), before>>10, peak>>10)
	return err
}

type zeroReader struct{}

func (zeroReader) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

type zeroCounter int

func (c *zeroCounter) Write(data []byte) (int, error) {
	*c += zeroCounter(bytes.Count(data, []byte{0}))
	return len(data), nil
}
