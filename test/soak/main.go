//go:build linux

// Command soak loads the three services with valid and abusive callers while it kills backends. It checks
// that every valid call is reported accurately and runs at most once, and that no service leaks resources.
// test/soak/run starts it with resource limits.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"
)

const (
	validCallerCount = 160
	// cloudShellCallerCount of the valid callers also use Cloud Shell.
	cloudShellCallerCount = 8
	abusiveCallerCount    = 40
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: soak AZSHELTER DURATION")
	}
	duration, err := time.ParseDuration(os.Args[2])
	if err == nil {
		err = runSoakTest(context.Background(), os.Args[1], duration)
	}
	if err != nil {
		log.Fatal("FAILED: ", err)
	}
	log.Print("passed")
}

func runSoakTest(ctx context.Context, binary string, duration time.Duration) (err error) {
	d, err := startDeployment(binary)
	defer func() { err = errors.Join(err, d.stop()) }()
	if err != nil {
		return err
	}
	var validCallers []*validCaller
	for i := range validCallerCount {
		validCallers = append(validCallers, &validCaller{
			caller:           d.newCaller(i),
			isCloudShellUser: i < cloudShellCallerCount,
			outcomes:         map[string]outcome{},
		})
	}
	// Terminals stay open after the load ends, so open them before measuring the initial resource usage.
	for _, v := range validCallers[:cloudShellCallerCount] {
		if err := v.sendCommand(ctx, runInCloudShell); err != nil {
			return err
		}
	}
	initialUsage, err := d.readResourceUsage(ctx)
	if err != nil {
		return err
	}

	loadCtx, stop := context.WithTimeout(ctx, duration)
	defer stop()
	var load sync.WaitGroup
	errs := make([]error, validCallerCount+abusiveCallerCount+1)
	for i, v := range validCallers {
		load.Go(func() {
			errs[i] = v.repeatAction(loadCtx, time.Second, func() error { return v.sendCommandOverRandomTransport(ctx) })
		})
	}
	for i := validCallerCount; i < validCallerCount+abusiveCallerCount; i++ {
		c := d.newCaller(i)
		abuseCase := abuseCases[i%len(abuseCases)]
		load.Go(func() {
			errs[i] = c.repeatAction(loadCtx, 10*time.Second, func() error { return abuseCase(ctx, c) })
		})
	}
	// Backends are killed only in the first half, so that the last ones run long enough to reveal a leak.
	load.Go(func() { errs[len(errs)-1] = d.killBackends(loadCtx, duration/2) })
	load.Wait()

	totals := map[outcome]int{}
	for _, v := range validCallers {
		errs = append(errs, v.checkExecutionLogs(ctx))
		for _, outcome := range v.outcomes {
			totals[outcome]++
		}
	}
	fmt.Printf("Valid calls: %v. Abusive calls: %d. Backends killed: %d.\n",
		totals, d.abusiveCallCount.Load(), d.killCount.Load())
	return errors.Join(append(errs, d.waitUntilIdle(ctx, initialUsage))...)
}
