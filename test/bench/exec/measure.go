//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// measureMedians returns each variant's median time for work. It alternates between the variants in each round, so
// that a change in machine load affects all equally. The result is zero for a peer that fails the workload.
func measureMedians(ctx context.Context, work workload, variants []variant) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(variants))
	failed := make([]bool, len(variants))
	for round := -1; round < work.roundCount; round++ { // Round -1 is the warm-up.
		for i, variant := range variants {
			for n := 0; n < work.samplesPerRound && !failed[i]; n++ {
				elapsed, err := measureSample(ctx, work, variant)
				failed[i] = err != nil
				if failed[i] && !variant.isPeer {
					return nil, fmt.Errorf("%s: %w", variant.name, err)
				}
				if round >= 0 {
					samples[i] = append(samples[i], elapsed)
				}
			}
		}
	}
	medians := make([]time.Duration, len(variants))
	for i := range variants {
		slices.Sort(samples[i])
		if !failed[i] {
			medians[i] = samples[i][len(samples[i])/2]
		}
	}
	return medians, nil
}

// measureSample returns the duration of one call or, if work.inFlightCount is set, the mean interval between responses.
func measureSample(ctx context.Context, work workload, variant variant) (time.Duration, error) {
	if work.outputTree != nil {
		if err := work.outputTree.clearDirectory(); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	startTime := time.Now()
	if work.inFlightCount == 0 {
		err := work.checkResult(variant.run(ctx, work))
		elapsed := time.Since(startTime)
		if err == nil && work.outputTree != nil {
			err = work.outputTree.checkFiles()
		}
		return elapsed, err
	}
	const callsPerCaller = 25
	var callers errgroup.Group
	for range work.inFlightCount {
		callers.Go(func() error {
			for range callsPerCaller {
				if err := work.checkResult(variant.run(ctx, work)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := callers.Wait()
	return time.Since(startTime) / time.Duration(work.inFlightCount*callsPerCaller), err
}
