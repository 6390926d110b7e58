package check

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Input is one file.
type Input struct {
	Name string
	Data []byte
	// FromDirectory is set if the user named only the file's directory. The file may
	// then have nothing to do with Rouse.
	FromDirectory bool
}

// Read returns the files at the given paths. A directory means all YAML and JSON
// files below it that are not hidden, and "-" means stdin.
func Read(paths []string, stdin io.Reader) ([]Input, error) {
	var inputs []Input
	add := func(name string, found bool) error {
		if slices.ContainsFunc(inputs, func(in Input) bool { return filepath.Clean(in.Name) == filepath.Clean(name) }) {
			return nil
		}
		data, err := os.ReadFile(name)
		inputs = append(inputs, Input{name, data, found})
		return err
	}
	for _, path := range paths {
		var err error
		if path == "-" {
			var data []byte
			data, err = io.ReadAll(stdin)
			inputs = append(inputs, Input{Name: "stdin", Data: data})
		} else if info, _ := os.Stat(path); info == nil || !info.IsDir() {
			err = add(path, false)
		} else {
			err = walk(path, func(name string) error { return add(name, true) })
		}
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func walk(dir string, visit func(name string) error) error {
	root := dir + string(filepath.Separator) // So that a link to a directory is followed.
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		switch hidden := strings.HasPrefix(entry.Name(), "."); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !hasYAMLName(name):
			return nil
		}
		return visit(name)
	})
}

func hasYAMLName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
