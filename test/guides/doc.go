// Package guides tests the pages in docs/guides by running their commands.
//
// The sh blocks of a page run in order, in one bash, with the emulator in place of Azure. A block is skipped if
// "<!-- not run: REASON -->" precedes it. Each line of a text block must appear in the output of the sh block before it.
package guides
