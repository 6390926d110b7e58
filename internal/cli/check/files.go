package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/proxy/remote"
)

const fixLine = "correct that line"

// A fileCheck is the state of one run of Files: the objects read so far.
type fileCheck struct {
	*Report
	namespace  string
	subjects   []*scaledObject
	namespaces namespaces
}

// Files checks each model file alone, and all manifests as if they were applied
// together. Objects that name no namespace get the given one.
func Files(inputs []Input, namespace string, rouse *installed.Install) *Report {
	s := fileCheck{Report: &Report{}, namespace: namespace, namespaces: namespaces{}}
	for _, in := range inputs {
		roots, err := yamlnode.Documents(in.Data)
		switch {
		case isKeyFile(in, roots):
			s.KeyFiles++
			s.addErrors(in.Name, apikey.Validate(in.Data))
		case slices.ContainsFunc(roots, isManifest) || err != nil:
			s.addManifests(in, roots, err)
		case slices.ContainsFunc(roots, isRemotesFile):
			_, err := remote.Parse(in.Data)
			s.RemotesFiles++
			s.addErrors(in.Name, err)
		case !in.FromDirectory || slices.ContainsFunc(roots, isModelFile):
			s.checkModelFile(in, rouse.Config.Models)
		}
	}
	for _, subject := range s.subjects {
		subject.inheritInferenceService(s.namespaces.of(subject.Namespace))
	}
	ours := s.checkTriggers(s.subjects, []*installed.Install{rouse})
	for _, subject := range ours {
		s.checkRelatedObjects(subject, s.namespaces.of(subject.Namespace))
		s.checkContainers(subject, s.namespaces.of(subject.Namespace))
		s.checkStopping(subject, s.namespaces.of(subject.Namespace), fromFiles)
		s.checkParkedServer(subject, s.namespaces.of(subject.Namespace), noConfigMaps)
	}
	s.checkCards(ours, func(subject *scaledObject) placement {
		return place(subject, s.namespaces.of(subject.Namespace), nil, nil)
	})
	return s.Report
}

func isManifest(root *yaml.Node) bool {
	return yamlnode.Text(root, "kind")+yamlnode.Text(root, "apiVersion") != ""
}

var (
	// yamlMark is in any other file that Rouse reads, however badly that is written.
	yamlMark = regexp.MustCompile(`(^|[\r\n])[^#\r\n]*\b(models?|pools|remotes|kind|apiVersion)"?\s*:`)
	// keyLine starts with a word that is longer than YAML's null, and is no comment or separator.
	keyLine = regexp.MustCompile(`(^|[\r\n\x{FEFF}])\s*\w\S{4}`)
)

// isKeyFile goes by the name, or else by what the file is not, since any word can be a key.
func isKeyFile(in Input, roots []*yaml.Node) bool {
	isOurYAML := func(root *yaml.Node) bool { return isManifest(root) || isModelFile(root) || isRemotesFile(root) }
	isStructured := func(root *yaml.Node) bool { return root.Kind != yaml.ScalarNode }
	switch {
	case in.FromDirectory, yamlMark.Match(in.Data), slices.ContainsFunc(roots, isOurYAML):
		return false
	case strings.Contains(strings.ToLower(filepath.Base(in.Name)), "key"):
		return true
	case hasYAMLName(in.Name):
		return false
	}
	return keyLine.Match(in.Data) && !slices.ContainsFunc(roots, isStructured)
}

func isRemotesFile(root *yaml.Node) bool {
	remotes, _ := yamlnode.Find(root, "remotes")
	return remotes != nil && remotes.Kind == yaml.SequenceNode && !isModelFile(root)
}

// isModelFile tells a model file from other tools' files, which may have "models" too.
func isModelFile(root *yaml.Node) bool {
	endpoints, _ := yamlnode.Find(root, "models", "0", "endpoints")
	command, _ := yamlnode.Find(root, "models", "0", "command")
	return endpoints != nil || command != nil || yamlnode.Text(root, "models", "0", "model") != ""
}

func (r *Report) addErrors(name string, err error) {
	for _, e := range yamlnode.Split(err) {
		r.addMessage(Error, Place{name, e.Line}, e.Err.Error(), fixLine)
	}
}

func (r *Report) checkModelFile(in Input, defaults model.Defaults) {
	defaults.PoolsElsewhere = false // A server that reads a file has all of its pools.
	content, err := file.Parse(in.Data, file.DefaultsFor(in.Data, defaults))
	r.ModelFiles++
	r.addErrors(in.Name, err)
	roots, _ := yamlnode.Documents(in.Data)
	if len(roots) == 0 {
		return
	}
	if entries, _ := yamlnode.Find(roots[0], "models"); entries != nil && entries.Kind == yaml.SequenceNode {
		r.Models += len(entries.Content)
	}
	if err != nil {
		return
	}
	for i, o := range slices.Collect(catalog.Preview(content).Workloads()) {
		_, line := yamlnode.Find(roots[0], "models", strconv.Itoa(i))
		r.addWarnings(Place{in.Name, line}, o)
		if o.Command == nil {
			continue
		}
		_, line = yamlnode.Find(roots[0], "models", strconv.Itoa(i), "command")
		r.checkParkedCommand(Place{in.Name, line}, o.Settings.Park, o.Command)
		if _, err := file.FindProgram(o.Command.Args[0], o.Command.Env); err != nil {
			r.add(Warning, Place{in.Name, line}, fmt.Sprintf("command: %v", err), "install it or write its whole path, unless the file is for another machine")
		}
	}
}

// addManifests reports a syntax error, if any, and adds the documents before it.
func (s *fileCheck) addManifests(in Input, roots []*yaml.Node, err error) {
	switch {
	case err == nil:
	case in.FromDirectory && !bytes.Contains(in.Data, []byte("ScaledObject")) && !bytes.Contains(in.Data, []byte("models:")):
	case bytes.Contains(in.Data, []byte("{{")):
		e := yamlnode.Split(err)[0]
		s.add(Error, Place{in.Name, e.Line}, e.Err.Error(), "if this is a template, check what it renders: helm template CHART | rouse check -")
	default:
		s.addErrors(in.Name, err)
	}
	for _, object := range scaledobject.Unlist(roots) {
		s.addManifest(in.Name, object)
	}
}

func (s *fileCheck) addManifest(name string, root *yaml.Node) {
	if _, err := yamlnode.Fields(root); err != nil && root.Kind == yaml.MappingNode {
		s.addErrors(name, err) // Most often two objects with no "---" between them.
		return
	}
	apiVersion, kind := yamlnode.Text(root, "apiVersion"), yamlnode.Text(root, "kind")
	namespace := cmp.Or(yamlnode.Text(root, "metadata", "namespace"), s.namespace)
	n := s.namespaces.of(namespace)
	target, _ := yamlnode.Find(root, "spec", "scaleTargetRef")
	triggers, _ := yamlnode.Find(root, "spec", "triggers")
	var err error
	switch {
	case kind == "ScaledObject" || target != nil && triggers != nil: // Its kind may be misspelt.
		s.addScaledObject(name, root, n)
	case kind == "Deployment" && apiVersion == "apps/v1":
		err = appendDecoded(&n.deployments, root)
	case kind == "StatefulSet" && apiVersion == "apps/v1":
		err = appendDecoded(&n.statefulSets, root)
	case kind == "Service" && apiVersion == "v1":
		err = appendDecoded(&n.services, root)
	case kind == "HorizontalPodAutoscaler":
		err = appendDecoded(&n.hpas, root)
	}
	if err != nil {
		s.add(Note, Place{name, root.Line}, fmt.Sprintf("not checked: this %s, which is malformed: %v", kind, err), "see what kubectl apply --dry-run=server says")
	}
}

func (s *fileCheck) addScaledObject(name string, root *yaml.Node, n *namespaceObjects) {
	o, err := scaledobject.Decode(root, s.namespace)
	if err == nil {
		err = compileFormula(root, &o.Spec)
	}
	s.addErrors(name, err)
	added := &scaledObject{Object: o, at: func(path ...string) Place {
		_, line := yamlnode.Find(root, append([]string{"spec"}, path...)...)
		return Place{name, line}
	}}
	added.envSource = yamlnode.Text(root, "spec", "scaleTargetRef", "envSourceContainerName")
	for _, e := range yamlnode.Split(err) {
		added.refused = append(added.refused, Place{name, e.Line})
	}
	if i := slices.IndexFunc(n.scaledObjects, func(other *scaledObject) bool { return other.Name == o.Name }); i >= 0 {
		s.add(Error, added.at(), fmt.Sprintf("the ScaledObject %s is already defined at %s", o.Ref(), n.scaledObjects[i].at()),
			"rename one, or check apart the files that are applied apart")
		return
	}
	s.subjects, n.scaledObjects = append(s.subjects, added), append(n.scaledObjects, added)
}

func appendDecoded[T any](objects *[]T, root *yaml.Node) error {
	var fields map[string]any
	if err := root.Decode(&fields); err != nil {
		return err
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	var object T
	if err = json.Unmarshal(data, &object); err == nil {
		*objects = append(*objects, object)
	}
	return err
}
