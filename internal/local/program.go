package local

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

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

// explainStart adds to the kernel's words for a program that was found but did not start.
func explainStart(err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("%w; the program is there but its interpreter is not, so check its #! line, which must not end in CRLF", err)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%w; a script must start with a line such as #!/bin/sh", err)
	}
	return err
}
