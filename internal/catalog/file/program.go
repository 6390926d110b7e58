package file

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// FindProgram returns the file that a command runs. As in a shell, a PATH that the
// command sets is the one searched.
func FindProgram(c *model.Command) (string, error) {
	name := c.Args[0]
	dirs, set := c.Env["PATH"]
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
