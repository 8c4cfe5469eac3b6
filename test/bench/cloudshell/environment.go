package main

import (
	"context"
	"slices"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/test/emulator"
)

// environment is one emulator and the clients that are compared on it.
type environment struct {
	azure            *emulator.Azure
	baseline         client
	defaultService   client // has the default output limit
	largePageService client // has the maximum output limit
	closers          []func()
}

func (e *environment) open(ctx context.Context, bytesPerSecond int) (err error) {
	e.azure, err = emulator.Start(emulator.Options{RoundTrip: roundTrip, BytesPerSecond: bytesPerSecond, MaxTerminals: 20})
	if err != nil {
		return err
	}
	e.closers = append(e.closers, func() { _ = e.azure.Close() })
	e.baseline, err = e.newBaseline(ctx)
	if err != nil {
		return err
	}
	e.defaultService, err = e.newDefaultService(ctx)
	if err != nil {
		return err
	}
	e.largePageService, err = e.newService(ctx, limits.MaxOutputBytes)
	return err
}

func (e *environment) newBaseline(ctx context.Context) (client, error) {
	watcher, err := dialPromptWatcher(ctx, e.azure)
	if err == nil {
		e.closers = append(e.closers, watcher.close)
	}
	return watcher, err
}

func (e *environment) newDefaultService(ctx context.Context) (client, error) {
	return e.newService(ctx, limits.DefaultOutputBytes)
}

func (e *environment) newService(ctx context.Context, outputBytes int) (client, error) {
	service, err := startService(ctx, e.azure, outputBytes)
	if err == nil {
		e.closers = append(e.closers, service.close)
	}
	return service, err
}

func (e *environment) close() {
	for _, closer := range slices.Backward(e.closers) {
		closer()
	}
}

// coldClient opens a new connection for each run, to a console that is already provisioned.
type coldClient func(context.Context) (client, error)

func (connect coldClient) run(ctx context.Context, commands []string) ([]string, error) {
	connected, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	return connected.run(ctx, commands)
}
