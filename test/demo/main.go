//go:build linux

// Command demo calls every tool of a real azshelter against the Azure emulator, and prints the
// results as a model would receive them.
//
//	go run ./test/demo bin/azshelter
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

// lastJob is an argument placeholder for the job ID that the previous call returned.
const lastJob = "LAST_JOB"

var calls = []struct {
	title, tool string
	args        harness.Args
	shouldFail  bool
}{
	{
		title: "A pipeline in the sandbox",
		tool:  "shell_execute", args: harness.Args{"command": []string{"ls", "|", "head", "-3"}},
	},
	{
		title: "One disallowed stage rejects the whole command",
		tool:  "shell_execute", args: harness.Args{"command": []string{"ls", ";", "rm", "-rf", "x"}},
		shouldFail: true,
	},
	{
		title: "The kernel enforces the whitelist on child processes",
		tool:  "shell_execute", args: harness.Args{"command": []string{"find", ".", "-maxdepth", "0", "-exec", "id", `\;`}},
	},
	{
		title: "az in Cloud Shell",
		tool:  "azure_cli", args: harness.Args{"command": "group list"},
	},
	{
		title: "The exit code, stdout and stderr are reported separately",
		tool:  "azure_shell", args: harness.Args{"command": "cd /usr && pwd && echo oops >&2 && exit 3"},
	},
	{
		title: "Open a new terminal",
		tool:  "azure_shell_reconnect", args: harness.Args{},
	},
	{
		title: "A job keeps running after the call times out",
		tool:  "azure_shell", args: harness.Args{"command": "echo started in $PWD; sleep 600", "timeout": 1},
	},
	{
		title: "Read the job's output",
		tool:  "azure_job_output", args: harness.Args{"job": lastJob, "timeout": 0},
	},
	{
		title: "Cancel the job",
		tool:  "azure_job_cancel", args: harness.Args{"job": lastJob},
	},
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: demo AZSHELTER")
	}
	if err := runDemo(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func runDemo(ctx context.Context, binary string) (err error) {
	azure, err := emulator.Start(emulator.Options{})
	if err != nil {
		return err
	}
	defer azure.Close()
	config := harness.ProcessConfig{Binary: binary, Env: azure.Env()}
	server, err := config.WithEnv("ALLOW_COMMANDS=find,head,ls", "AZSHELTER_AZURE=full").Start("stdio")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	if err := server.Initialize(ctx); err != nil {
		return err
	}
	fmt.Println("The sandbox is real. Azure is an emulator on loopback, with a real bash and a fake az.")
	var result harness.Result
	for _, call := range calls {
		if call.args["job"] == lastJob {
			call.args["job"] = result.Job
		}
		fmt.Printf("\n# %s\n%s ", call.title, call.tool)
		arguments := json.NewEncoder(os.Stdout)
		arguments.SetEscapeHTML(false)
		if err := arguments.Encode(call.args); err != nil {
			return err
		}
		result, err = server.Call(ctx, call.tool, call.args)
		if err != nil {
			return err
		}
		fmt.Println("  " + strings.ReplaceAll(result.Text(), "\n", "\n  "))
		if result.IsError != call.shouldFail {
			return fmt.Errorf("%s: expected isError=%v, got %v", call.tool, call.shouldFail, result.IsError)
		}
	}
	return nil
}
