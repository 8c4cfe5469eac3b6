// Package version reports the version of this azshelter build.
package version

import "runtime/debug"

// releaseVersion is set by the linker for release archives and images.
var releaseVersion string

// String returns releaseVersion if it is set, and otherwise the module version from the build information.
func String() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
