//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// compareStartup prints each stdio server's time from process start to its first command's result,
// and its memory use at that point.
func compareStartup(ctx context.Context, table io.Writer, variants []variant) error {
	const roundCount = 9
	if !isRowSelected("start") {
		return nil
	}
	rows := []string{"start to first result", "idle memory, MiB", "of which anonymous"}
	samples := make([][][]float64, len(rows))
	for row := range rows {
		samples[row] = make([][]float64, len(variants))
	}
	for range roundCount {
		for i, variant := range variants {
			if variant.stdio == nil {
				continue
			}
			measurements, err := measureStartup(ctx, variant.stdio)
			if err != nil {
				return fmt.Errorf("starting %s: %w", variant.name, err)
			}
			for row, measurement := range measurements {
				samples[row][i] = append(samples[row][i], measurement)
			}
		}
	}
	for row, name := range rows {
		fmt.Fprint(table, "\n", name, formatMedians(samples[row]))
	}
	return nil
}

// measureStartup returns the start-up time in milliseconds, and VmRSS and RssAnon in MiB.
func measureStartup(ctx context.Context, program *stdioProgram) ([]float64, error) {
	startTime := time.Now()
	server, run, err := program.start(ctx)
	if server == nil {
		return nil, err
	}
	defer func() {
		server.Stdin.Close()
		_ = server.Stop()
	}()
	if err == nil {
		err = echo.checkResult(run(ctx, echo))
	}
	measurements := []float64{time.Since(startTime).Seconds() * 1000}
	time.Sleep(100 * time.Millisecond)
	for _, kind := range []string{"VmRSS", "RssAnon"} {
		kibibytes, statusErr := server.ReadProcStatus(kind)
		measurements = append(measurements, float64(kibibytes)/1024)
		err = errors.Join(err, statusErr)
	}
	return measurements, err
}

func formatMedians(columns [][]float64) string {
	var row strings.Builder
	for _, samples := range columns {
		row.WriteString("\t")
		if samples != nil {
			fmt.Fprintf(&row, "%.1f", slices.Sorted(slices.Values(samples))[len(samples)/2])
		}
	}
	return row.String()
}
