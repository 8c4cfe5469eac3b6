//go:build linux

// Command runemulator runs the Azure emulator until it is interrupted, and prints the shell commands that make
// azshelter use it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/azshelter/azshelter/test/emulator"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := runEmulator(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func runEmulator(ctx context.Context) error {
	azure, err := emulator.Start(emulator.Options{})
	if err != nil {
		return err
	}
	defer azure.Close()
	fmt.Println("# The emulator runs until Ctrl-C. Its Cloud Shell is a real bash on this machine, with your rights.")
	fmt.Println("# In another shell, set these variables, then start azshelter or the MCP client that starts it:")
	for _, variable := range append(azure.Env(), "AZSHELTER_AZURE=full") {
		name, value, _ := strings.Cut(variable, "=")
		quoted, err := syntax.Quote(value, syntax.LangBash)
		if err != nil {
			return err
		}
		fmt.Printf("export %s=%s\n", name, quoted)
	}
	<-ctx.Done()
	return nil
}
