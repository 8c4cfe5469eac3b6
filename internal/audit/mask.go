package audit

import "github.com/azshelter/azshelter/internal/redact"

const (
	maskText = "***"
	// maxCommandBytes is how much of a command a record contains.
	maxCommandBytes = 16 << 10
	// lookaheadBytes past the limit are searched too, so that a truncated secret is still recognized.
	lookaheadBytes = 4 << 10
)

// Mask returns command with its secrets masked, truncated to maxCommandBytes. A command of one element is a script.
func Mask(command []string) (maskedCommand []string) {
	var arguments redact.ArgumentScanner
	findSecrets := arguments.Find
	if len(command) == 1 {
		findSecrets = redact.FindInScript
	}
	remainingBytes := maxCommandBytes
	for _, argument := range command {
		if remainingBytes <= 0 {
			return append(maskedCommand, "…")
		}
		spans := findSecrets(argument[:min(len(argument), remainingBytes+lookaheadBytes)])
		text := redact.Replace(argument[:min(len(argument), remainingBytes)], spans, maskText)
		if len(argument) > remainingBytes {
			text += "…"
		}
		maskedCommand = append(maskedCommand, text)
		remainingBytes -= len(argument) + 1
	}
	return maskedCommand
}
