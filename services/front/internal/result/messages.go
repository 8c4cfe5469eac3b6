package result

import (
	"fmt"
	"strings"
)

// FormatState formats the state of a command for a status line or a job list.
func FormatState(isRunning bool, exitCode *int32) string {
	switch {
	case isRunning:
		return "still running"
	case exitCode == nil:
		return "exit code unknown"
	}
	return fmt.Sprintf("exit code %d", *exitCode)
}

func (c Command) formatStatusLine(stderr string, hadEscapes bool) string {
	state := FormatState(c.Running, c.ExitCode)
	if c.Killed {
		state = "killed"
	}
	fields := []string{state, fmt.Sprintf("%d ms", c.Duration.Milliseconds())}
	if c.Job != "" {
		fields = append(fields, "job "+c.Job)
	}
	if c.Directory != "" {
		fields = append(fields, fmt.Sprintf("started in %q", c.Directory))
	}
	if c.IsBase64 {
		fields = append(fields, "output in base64")
	}
	if hadEscapes {
		fields = append(fields, "terminal escape sequences removed")
	}
	stderrLineCount := strings.Count(stderr, "\n") + 1
	if stderrLineCount > 1 {
		fields = append(fields, fmt.Sprintf("the %d lines above are stderr", stderrLineCount))
	} else if stderr != "" {
		fields = append(fields, "the line above is stderr")
	}
	return "[" + strings.Join(fields, ", ") + "]"
}

// buildLossyOutputNotes names the streams that are not valid UTF-8, and the tool call that returns their bytes.
func (c Command) buildLossyOutputNotes(isStdoutLossy, isStderrLossy bool) []string {
	streamNames := "stdout and stderr"
	switch {
	case !isStdoutLossy && !isStderrLossy:
		return nil
	case !isStderrLossy:
		streamNames = "stdout"
	case !isStdoutLossy:
		streamNames = "stderr"
	}
	toolCall := "call shell_execute again, if the command is safe to repeat,"
	if c.Job != "" {
		toolCall = "call azure_job_output for this job"
	}
	return []string{fmt.Sprintf("The output is lossy: invalid UTF-8 in %s was replaced with U+FFFD, so do not write it "+
		"back to a file. For the exact bytes, %s with output_encoding %q.", streamNames, toolCall, Base64)}
}

// buildHints returns the next steps for a running job and for incomplete output.
func (c Command) buildHints(isTruncated bool) (hints []string) {
	if c.Running {
		hints = append(hints, "The job has not finished: do not run it again. "+
			"Wait for it with azure_job_output, or stop it with azure_job_cancel.")
	}
	switch {
	case c.NextOffset != nil && c.Running:
		hints = append(hints, fmt.Sprintf("For the next page, call azure_job_output with offset %d. Both streams share the "+
			"offset, so after the job has finished, call once without offset to read the rest of the shorter stream.",
			*c.NextOffset))
	case c.NextOffset != nil:
		hints = append(hints, fmt.Sprintf("There is more: call azure_job_output with offset %d.", *c.NextOffset))
	case (c.Stdout.HasUnknownLoss || c.Stderr.HasUnknownLoss) && c.Job != "":
		hints = append(hints, "The output is truncated, and part of it is lost: "+
			"azure_job_output with offset 0 pages through the rest.")
	case isTruncated && c.Job != "":
		hints = append(hints, "The output is truncated: azure_job_output with offset 0 pages through all that was stored.")
	case isTruncated:
		hints = append(hints, "The output is truncated: filter it, or redirect it to a file and read that in parts.")
	}
	return hints
}
