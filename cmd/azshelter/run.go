package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/execclient"
	"github.com/azshelter/azshelter/internal/rpc"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

const (
	// exitCodeSIGINT is the exit code that a shell reports for a process terminated by SIGINT.
	exitCodeSIGINT = 128 + int(syscall.SIGINT)
	// signalDeliveryTimeout is how long exitLikeCommand waits to be terminated by its own signal.
	signalDeliveryTimeout = 100 * time.Millisecond
)

type runCommand struct {
	Address string `env:"AZSHELTER_EXEC_ADDRESS" default:"${exec}" help:"The 'serve exec' address."`

	TLSCA string `name:"tls-ca" type:"path" placeholder:"FILE" help:"@run-tls-ca"`

	Plaintext bool `help:"Disable TLS, if a service mesh encrypts the traffic."`

	TokenFile string `type:"path" placeholder:"FILE" help:"A file with an API key or token."`

	Directory string `placeholder:"DIR" help:"@directory"`

	Timeout uint32 `placeholder:"SECONDS" help:"The command's timeout. Default: the service's maximum."`

	Operators bool `help:"Interpret arguments such as '|' and '>' as shell operators, not as program arguments."`

	NoStdin bool `short:"n" help:"Do not read standard input, as with ssh -n."`

	Command []string `arg:"" passthrough:"partial" help:"The program and its arguments."`
}

func (c runCommand) Run(ctx context.Context) error {
	conn, err := rpc.Dial(c.Address, rpc.TLSOptions{CAFile: c.TLSCA, Plaintext: c.Plaintext}, rpc.RoundRobin)
	if err != nil {
		return err
	}
	if c.TokenFile != "" {
		token, err := auth.ReadToken(c.TokenFile)
		if err != nil {
			return err
		}
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	command := execclient.Command{
		Args:      trimDoubleDash(c.Command),
		Operators: c.Operators,
		Directory: c.Directory,
		Timeout:   time.Duration(c.Timeout) * time.Second,
		Stdin:     os.Stdin,
		Stdout:    os.Stdout,
		Stderr:    os.Stderr,
		Signals:   notifyForwardedSignals(),
	}
	if c.NoStdin {
		command.Stdin = strings.NewReader("")
	}
	exitCode, err := command.Run(ctx, execv1.NewExecServiceClient(conn))
	if err != nil {
		fmt.Fprintln(os.Stderr, "azshelter:", status.Convert(err).Message())
	}
	exitLikeCommand(exitCode)
	return nil
}

// notifyForwardedSignals returns a channel that receives the signals to forward to the remote command.
func notifyForwardedSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		// A signal that the parent ignores, such as SIGHUP under nohup, stays ignored.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// exitLikeCommand exits with the remote command's exit code. If SIGINT terminated the command, it raises SIGINT
// instead, because a shell breaks out of a loop only if its child was terminated by that signal.
func exitLikeCommand(exitCode int) {
	if self, err := os.FindProcess(os.Getpid()); err == nil && exitCode == exitCodeSIGINT {
		signal.Reset(os.Interrupt)
		if self.Signal(os.Interrupt) == nil {
			time.Sleep(signalDeliveryTimeout)
		}
	}
	os.Exit(exitCode)
}
