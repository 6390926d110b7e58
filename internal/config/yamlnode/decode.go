package yamlnode

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/model"
)

// ErrUnquoted marks a number or boolean where a string is needed. Decode still stores its text.
var ErrUnquoted = errors.New("Kubernetes takes only text here") //nolint:staticcheck // It is a name.

// Decode fills the struct that v points to, by its json tags, and is as strict
// as "kubectl apply". It reads all that it can, and joins an *Error for each
// unknown key or value of the wrong type. It knows structs, lists, maps, strings,
// ints and booleans, and skips a json.Unmarshaler.
func Decode(f Field, v any) error { return decode(f, reflect.ValueOf(v).Elem()) }

func decode(f Field, v reflect.Value) error {
	if _, skipped := v.Addr().Interface().(json.Unmarshaler); skipped || f.Value.Tag == "!!null" {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		err := decode(f, v.Elem())
		if err != nil && v.Elem().Kind() == reflect.Int {
			v.SetZero() // Or it would pass for a 0 that was asked for.
		}
		return err
	case reflect.Struct, reflect.Map:
		return decodeMapping(f, v)
	case reflect.Slice:
		if f.Value.Kind != yaml.SequenceNode {
			return f.Errorf(`%s: want a list, each item starting with "- "`, f.Key)
		}
		v.Set(reflect.MakeSlice(v.Type(), len(f.Value.Content), len(f.Value.Content)))
		var errs []error
		for i, item := range f.Value.Content {
			errs = append(errs, decode(Field{f.Key, item.Line, Resolve(item)}, v.Index(i)))
		}
		return errors.Join(errs...)
	case reflect.Int:
		var n float64
		if f.Value.Decode(&n) != nil || n != float64(int32(n)) {
			return f.Errorf("%s: %q: want a whole number; write it with no quotes and no unit", f.Key, f.Value.Value)
		}
		v.SetInt(int64(n))
		return nil
	case reflect.Bool:
		if isText(f.Value) || f.Value.Decode(v.Addr().Interface()) != nil {
			return f.Errorf("%s: %q: want true or false; write it with no quotes", f.Key, f.Value.Value)
		}
		return nil
	default:
		if f.Value.Kind != yaml.ScalarNode {
			return f.Errorf(`%s: want text; write a list as "a,b"`, f.Key)
		}
		if v.SetString(f.Value.Value); !isText(f.Value) {
			return f.Errorf("%s: %s: %w; write %[2]q, with the quotes", f.Key, f.Value.Value, ErrUnquoted)
		}
		return nil
	}
}

func decodeMapping(parent Field, v reflect.Value) error {
	fields, err := Fields(parent.Value)
	if err != nil {
		return err
	}
	var errs []error
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
		for _, f := range fields {
			value := reflect.New(v.Type().Elem()).Elem()
			errs = append(errs, decode(f, value))
			v.SetMapIndex(reflect.ValueOf(f.Key), value)
		}
		return errors.Join(errs...)
	}
	var known []string
	for field := range v.Type().Fields() {
		known = append(known, field.Tag.Get("json"))
	}
	for _, f := range fields {
		if i := slices.Index(known, f.Key); i >= 0 {
			errs = append(errs, decode(f, v.Field(i)))
		} else {
			errs = append(errs, f.Errorf("%s: %w", f.Key, model.UnknownKey(f.Key, known)))
		}
	}
	return errors.Join(errs...)
}

// oldBooleans are strings in YAML 1.2, which this parser reads, but booleans in YAML
// 1.1, which kubectl reads.
var oldBooleans = strings.Fields("y Y yes Yes YES n N no No NO on On ON off Off OFF")

func isText(n *yaml.Node) bool {
	return n.Tag == "!!timestamp" || n.Tag == "!!str" && (n.Style != 0 || !slices.Contains(oldBooleans, n.Value))
}
