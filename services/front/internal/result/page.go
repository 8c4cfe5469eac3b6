package result

import "github.com/azshelter/azshelter/internal/output"

// AsPage treats the output as the page that starts at offset. It adds no gap: if the page exceeds the size
// budget of a response, or ends inside a UTF-8 sequence, it shortens the page and lowers NextOffset.
func (c Command) AsPage(offset int64) Command {
	if c.IsBase64 {
		return c // Base64 needs no JSON escapes, and can end at any byte.
	}
	page := output.Page{Stdout: c.Stdout, Stderr: c.Stderr, Offset: offset, NextOffset: c.NextOffset}
	for isOverBudget(page.Stdout, page.Stderr) {
		page = page.Shorten(page.Len() * 3 / 4)
	}
	page = page.AlignToRunes(c.Running)
	c.Stdout = page.Stdout
	c.Stderr = page.Stderr
	c.NextOffset = page.NextOffset
	return c
}
