// Command cloudshell benchmarks the Cloud Shell service against a baseline client that only waits for the
// prompt. Both use one emulator with the same latency and bandwidth. Their calls alternate, so that machine
// load affects both equally, and every result is checked.
//
//	go run ./test/bench/cloudshell [-only REGEX]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"
)

const (
	roundTrip = 40 * time.Millisecond
	megabyte  = 1_000_000
)

var rowFilter = flag.String("only", "", "measure only the rows whose names match this regular expression")

// client runs commands with as much concurrency as it supports, and returns the output of each.
type client interface {
	run(ctx context.Context, commands []string) ([]string, error)
}

// benchmark is one row of the table.
type benchmark struct {
	name                string
	roundCount          int
	commands, expected  []string
	baseline, azshelter client
	formatComparison    func(baseline, azshelter time.Duration) string
}

func main() {
	flag.Parse()
	rowPattern, err := regexp.Compile(*rowFilter)
	if err != nil {
		log.Fatalf("-only: %v", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	err = errors.Join(
		runBenchmarks(ctx, 1, buildTypicalBenchmarks, rowPattern),
		runBenchmarks(ctx, 100, buildLargeBenchmarks, rowPattern))
	if rowPattern.MatchString("idle terminals") {
		err = errors.Join(err, measureIdleTerminals(ctx))
	}
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func buildTypicalBenchmarks(e *environment) ([]benchmark, error) {
	var sleepCommands, sleepOutputs []string
	for i := range 8 {
		sleepCommands = append(sleepCommands, fmt.Sprint("sleep 0.5; echo ", i))
		sleepOutputs = append(sleepOutputs, fmt.Sprintln(i))
	}
	echoCommands := []string{"echo hi"}
	echoOutputs := []string{"hi\n"}
	reads, err := e.buildReadBenchmarks(5, 3)
	return append([]benchmark{
		{"echo hi", 100, echoCommands, echoOutputs, e.baseline, e.defaultService, formatRoundTrips},
		{
			"a first call", 5, echoCommands, echoOutputs,
			coldClient(e.newBaseline), coldClient(e.newDefaultService), formatRoundTrips,
		},
		{"8 half-second commands", 3, sleepCommands, sleepOutputs, e.baseline, e.defaultService, formatSpeedup},
	}, reads...), err
}

func buildLargeBenchmarks(e *environment) ([]benchmark, error) { return e.buildReadBenchmarks(100, 1) }

func (e *environment) buildReadBenchmarks(megabytes, roundCount int) ([]benchmark, error) {
	json := generateResourceList(megabytes * megabyte)
	commands := []string{"cat resources.json"}
	expected := []string{json}
	name := fmt.Sprint(megabytes, " MB of JSON")
	return []benchmark{
		{name + ", 16 MiB pages", roundCount, commands, expected, e.baseline, e.largePageService, formatSpeedup},
		{name + ", 128 KiB pages", roundCount, commands, expected, e.baseline, e.defaultService, formatSpeedup},
	}, os.WriteFile(filepath.Join(e.azure.Home(), "resources.json"), []byte(json), 0o600)
}

// benchmarkBuilder returns the benchmarks for an environment, and creates their input files in it.
type benchmarkBuilder func(*environment) ([]benchmark, error)

func runBenchmarks(ctx context.Context, megabytesPerSecond int, build benchmarkBuilder, rowPattern *regexp.Regexp) error {
	e := &environment{}
	defer e.close()
	if err := e.open(ctx, megabytesPerSecond*megabyte); err != nil {
		return err
	}
	benchmarks, err := build(e)
	if err != nil {
		return err
	}
	benchmarks = slices.DeleteFunc(benchmarks, func(b benchmark) bool { return !rowPattern.MatchString(b.name) })
	if len(benchmarks) == 0 {
		return nil
	}
	fmt.Printf("Cloud Shell, emulated: %s round trip, %d MB/s; medians\n", roundTrip, megabytesPerSecond)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\trounds\tprompt watcher\tazshelter\t")
	for _, b := range benchmarks {
		baseline, azshelter, err := b.measureMedians(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		fmt.Fprintf(table, "%s\t%d\t%.1f ms\t%.1f ms\t%s\n",
			b.name, b.roundCount, baseline.Seconds()*1000, azshelter.Seconds()*1000, b.formatComparison(baseline, azshelter))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (b benchmark) measureMedians(ctx context.Context) (baseline, azshelter time.Duration, err error) {
	var times [2][]time.Duration
	for range b.roundCount {
		for i, c := range []client{b.baseline, b.azshelter} {
			startTime := time.Now()
			got, err := c.run(ctx, b.commands)
			times[i] = append(times[i], time.Since(startTime))
			if err != nil {
				return 0, 0, err
			}
			if !slices.Equal(got, b.expected) {
				return 0, 0, errors.New("a command's output differs from the expected output")
			}
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	return times[0][b.roundCount/2], times[1][b.roundCount/2], nil
}

func formatRoundTrips(baseline, azshelter time.Duration) string {
	return fmt.Sprintf("%.2f round trips, against %.2f",
		float64(azshelter)/float64(roundTrip), float64(baseline)/float64(roundTrip))
}

func formatSpeedup(baseline, azshelter time.Duration) string {
	return fmt.Sprintf("%.2fx as fast", float64(baseline)/float64(azshelter))
}
