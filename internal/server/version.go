package server

import "runtime/debug"

const module = "github.com/godwit-mq/godwit"

// version is set in a release, with -ldflags "-X github.com/godwit-mq/godwit/internal/server.version=...".
var version string

// Version names this build of Godwit. Outside a release it is what the Go toolchain recorded.
func Version() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, part := range append(build.Deps, &build.Main) {
			if part.Path == module && part.Version != "" {
				return part.Version
			}
		}
	}
	return "(devel)"
}
