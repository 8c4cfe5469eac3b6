//go:build !linux

package workspace

import "os"

func isProcfs(*os.File) bool { return false }
