package cloudshell

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/output"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
)

// convertResult returns nil for a nil result.
func convertResult(result *jobs.Result) *cloudshellv1.JobResult {
	if result == nil {
		return nil
	}
	converted := &cloudshellv1.JobResult{
		Job:       result.ID,
		ExitCode:  result.ExitCode,
		Duration:  durationpb.New(result.Duration),
		Running:   result.IsRunning,
		Notice:    result.Notice,
		Directory: result.Directory,
	}
	converted.Stdout, converted.StdoutGap = convertExcerpt(result.Stdout)
	converted.Stderr, converted.StderrGap = convertExcerpt(result.Stderr)
	return converted
}

func convertExcerpt(excerpt output.Excerpt) ([]byte, *cloudshellv1.Gap) {
	data, gap := excerpt.Join()
	if gap == nil {
		return data, nil
	}
	return data, &cloudshellv1.Gap{Offset: gap.Offset, Size: gap.Size}
}

func convertSummaries(summaries []jobs.Summary) (converted []*cloudshellv1.JobSummary) {
	for _, summary := range summaries {
		converted = append(converted, &cloudshellv1.JobSummary{
			Job:      summary.ID,
			Command:  summary.Command,
			Running:  summary.IsRunning,
			ExitCode: summary.ExitCode,
			Duration: durationpb.New(summary.Duration),
		})
	}
	return converted
}
