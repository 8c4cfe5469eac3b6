package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/front/internal/arguments"
	"github.com/azshelter/azshelter/services/front/internal/result"
)

var azureJobOutput = Tool{
	name: "azure_job_output",
	inputSchema: newInputSchema(
		newStringParam("job", "The job ID. Omit it to list the jobs."),
		newIntegerParam("timeout", 0, "Seconds to wait for job exit. 0 does not wait."),
		newIntegerParam("offset", 0, "The byte offset of a page of output: 0, then each result's next_offset."),
		outputEncodingParam,
	),
	outputSchema: newJobOutputSchema(),
	isEnabled:    Capabilities.HasAzure,
	describe: func(Capabilities) (string, mcp.ToolAnnotations) {
		description := "Wait for an Azure job and return its output and exit code. " +
			"Call it when an Azure tool returned running: true, or with offset to page through output that was truncated. " +
			"Without job, it lists recent jobs, which shows the outcome of a cancelled or disconnected call."
		return description, mcp.ToolAnnotations{
			Title:          "Read or list Azure jobs",
			ReadOnlyHint:   true,
			IdempotentHint: true,
			OpenWorldHint:  new(true),
		}
	},
	prepareCall: func(args *arguments.Arguments) callFunc {
		request := &cloudshellv1.ReadJobRequest{
			Job:     strings.TrimSpace(args.String("job")),
			Timeout: args.Duration("timeout"),
			Offset:  args.NonNegativeInt("offset"),
		}
		isBase64 := isBase64Requested(args)
		if request.GetJob() == "" {
			return listJobs
		}
		return func(ctx context.Context, backends Backends) *mcp.CallToolResult {
			response, err := backends.CloudShell.ReadJob(ctx, request)
			if err != nil {
				return newErrorResult(err)
			}
			output := convertJobResult(response.GetResult())
			output.IsBase64 = isBase64
			output.NextOffset = response.NextOffset
			if request.Offset != nil {
				output = output.AsPage(request.GetOffset())
			}
			return output.Result()
		}
	},
}

var azureJobCancel = Tool{
	name:         "azure_job_cancel",
	inputSchema:  newInputSchema(markRequired(newStringParam("job", "The job ID."))),
	outputSchema: result.Schema(newJobProperties()),
	isEnabled:    Capabilities.HasAzure,
	describe: func(Capabilities) (string, mcp.ToolAnnotations) {
		description := "Stop an Azure job's processes (SIGTERM, then SIGKILL) and return its output. " +
			"An operation that Azure has already accepted may continue, and a stopped deployment may be incomplete."
		return description, mcp.ToolAnnotations{
			Title:           "Stop an Azure job",
			DestructiveHint: new(true),
			IdempotentHint:  true,
			OpenWorldHint:   new(true),
		}
	},
	prepareCall: func(args *arguments.Arguments) callFunc {
		request := &cloudshellv1.CancelJobRequest{Job: strings.TrimSpace(args.String("job"))}
		return func(ctx context.Context, backends Backends) *mcp.CallToolResult {
			response, err := backends.CloudShell.CancelJob(ctx, request)
			if err != nil {
				return newErrorResult(err)
			}
			return convertJobResult(response.GetResult()).Result()
		}
	},
}

// jobSummary is an element of the jobs array in the result of azure_job_output.
type jobSummary struct {
	JobID      string `json:"job"`
	Command    string `json:"command"`
	IsRunning  bool   `json:"running"`
	ExitCode   *int32 `json:"exit_code,omitempty"`
	DurationMS int64  `json:"duration_ms"`
}

func (s jobSummary) String() string {
	return fmt.Sprintf("%s [%s, %d ms] %q", s.JobID, result.FormatState(s.IsRunning, s.ExitCode), s.DurationMS, s.Command)
}

func newJobOutputSchema() *jsonschema.Schema {
	properties := newJobProperties()
	properties["next_offset"] = &jsonschema.Schema{
		Type:        "integer",
		Description: "The offset of the next page. Absent on the last page of a finished job.",
	}
	properties["jobs"] = &jsonschema.Schema{
		Type:        "array",
		Description: "Only when job is omitted.",
		Items: &jsonschema.Schema{
			Type: "object",
			Properties: map[string]*jsonschema.Schema{
				"job":         {Type: "string"},
				"command":     {Type: "string"},
				"running":     {Type: "boolean"},
				"exit_code":   {Type: "integer"},
				"duration_ms": {Type: "integer"},
			},
		},
	}
	return result.Schema(properties)
}

func listJobs(ctx context.Context, backends Backends) *mcp.CallToolResult {
	response, err := backends.CloudShell.ListJobs(ctx, &cloudshellv1.ListJobsRequest{})
	if err != nil {
		return newErrorResult(err)
	}
	summaries := []jobSummary{}
	var lines []string
	for _, job := range response.GetJobs() {
		summary := jobSummary{
			JobID:      job.GetJob(),
			Command:    job.GetCommand(),
			IsRunning:  job.GetRunning(),
			ExitCode:   job.ExitCode,
			DurationMS: job.GetDuration().AsDuration().Milliseconds(),
		}
		summaries = append(summaries, summary)
		lines = append(lines, summary.String())
	}
	text := strings.Join(lines, "\n")
	structuredContent := map[string]any{"jobs": summaries}
	if notice := response.GetNotice(); notice != "" {
		text = cmp.Or(text, "This list has no jobs.") + "\n" + notice
		structuredContent["notes"] = notice
	}
	toolResult := result.Text(cmp.Or(text, "There are no jobs."))
	toolResult.StructuredContent = structuredContent
	return toolResult
}
