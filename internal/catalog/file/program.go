package file

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// FindProgram returns the file that a command runs. As in a shell, a PATH that the
// command sets is the one searched.
func FindProgram(name string, env map[string]string) (string, error) {
	dirs, set := env["PATH"]
	if !set || strings.Contains(name, "/") {
		return exec.LookPath(name)
	}
	for _, dir := range filepath.SplitList(dirs) {
		if path, err := exec.LookPath(cmp.Or(dir, ".") + "/" + name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not in the PATH that env sets", name)
}
