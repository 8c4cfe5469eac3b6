package programs

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

// SystemDependencies returns what every program may read: installed software, configuration files that contain no
// secrets, and hardware information.
func SystemDependencies() Dependencies {
	libraries := resolveExisting("/",
		"lib", "lib32", "lib64", "usr/lib", "usr/lib32", "usr/lib64", "usr/libexec",
		"usr/local/lib", "usr/local/lib64", "usr/local/libexec", "nix/store")
	software := resolveExisting("/",
		"bin", "sbin", "usr/bin", "usr/sbin", "usr/include", "usr/share",
		"usr/local/bin", "usr/local/sbin", "usr/local/include", "usr/local/share")
	configuration := resolveExisting("/etc",
		"ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld.so.preload", "alternatives",
		"passwd", "group", "nsswitch.conf", "host.conf", "hosts", "services", "protocols",
		"localtime", "timezone", "locale.alias", "locale.conf", "os-release", "debian_version", "lsb-release",
		"gitconfig", "gitattributes", "magic", "mime.types", "terminfo", "fonts", "perl",
		"ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/openssl.cnf", "pki/ca-trust", "crypto-policies")
	for _, pattern := range []string{"/etc/python3*", "/etc/java*"} {
		matches, _ := filepath.Glob(pattern)
		configuration = append(configuration, resolveExisting("/", matches...)...)
	}
	systemInfo := resolveExisting("/",
		"proc/cpuinfo", "proc/meminfo", "proc/stat", "proc/loadavg", "proc/uptime", "proc/version", "proc/filesystems",
		"sys/devices/system/cpu", "sys/kernel/mm/transparent_hugepage")
	return Dependencies{Read: slices.Concat(libraries, software, configuration, systemInfo), Libraries: libraries}
}

// findInstallation returns the files that were installed with the program at programPath. For most prefixes it
// returns only the conventional subdirectories: ~/.cargo contains credentials, and a project with a bin directory
// can contain anything.
func findInstallation(programPath string) Dependencies {
	directory := filepath.Dir(programPath)
	prefix := filepath.Dir(directory)
	directoryName := filepath.Base(directory)
	pathInOpt, isInOpt := strings.CutPrefix(directory, "/opt/")
	switch {
	case prefix == "/usr" || paths.ContainsHomeDir(prefix):
		return Dependencies{}
	case detectVersionManager(directory) != "", directoryName == "bin" && isGoRoot(prefix):
		return newTreeDependencies(prefix)
	case directoryName == "bin" || directoryName == "sbin":
		libraries := resolveExisting(prefix, "lib", "lib64", "libexec", "Cellar")
		readable := slices.Concat(libraries, resolveExisting(prefix, "bin", "include", "pyvenv.cfg"))
		// Applications store the user's data in ~/.local/share.
		if filepath.Base(prefix) != ".local" {
			readable = append(readable, resolveExisting(prefix, "share", "ssl/openssl.cnf")...)
		}
		return Dependencies{Read: readable, Libraries: libraries}
	case isInOpt:
		packageName, _, _ := strings.Cut(pathInOpt, "/")
		return newTreeDependencies("/opt/" + packageName)
	}
	return Dependencies{}
}

func isGoRoot(directory string) bool {
	return hasEntry(directory, "go.env") && hasEntry(directory, "pkg/tool")
}

// newTreeDependencies allows reading, and loading shared libraries from, everything under root.
func newTreeDependencies(root string) Dependencies {
	return Dependencies{Read: paths.Set{root}, Libraries: paths.Set{root}}
}

// resolveExisting joins each of names to directory and resolves its symlinks. It omits paths that do not exist.
func resolveExisting(directory string, names ...string) (resolved paths.Set) {
	for _, name := range names {
		if path, err := filepath.EvalSymlinks(filepath.Join(directory, name)); err == nil {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

func hasEntry(directory, name string) bool { return len(resolveExisting(directory, name)) > 0 }
