package apikey

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file reads the name=value fields that may end a key's line.

const (
	tenantField = "tenant"
	weightField = "weight"
	limitField  = "maxConcurrency"
	classField  = "class"
)

var (
	fieldNames = []string{tenantField, weightField, limitField, classField}
	firstField = regexp.MustCompile(`\S*=`)
	tenantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$`)
)

// cutFields splits what follows a key. No namespace has an equals sign.
func cutFields(text string) (namespaces string, fields []string) {
	at := firstField.FindStringIndex(text)
	if at == nil {
		return text, nil
	}
	return strings.TrimSpace(text[:at[0]]), strings.Fields(text[at[0]:])
}

func isField(word string) bool {
	name, _, ok := strings.Cut(word, "=")
	return ok && slices.Contains(fieldNames, name)
}

// terms are what one line says of its tenant. What it leaves out is zero.
type terms struct {
	tenant, class string
	weight        float64
	limit         int
}

func parseFields(fields []string) (t terms, err error) {
	t.tenant = model.DefaultTenant
	seen := map[string]bool{}
	for _, field := range fields {
		if !isField(field) {
			return t, errors.New("after the key and its namespaces, " +
				"want only tenant=NAME, weight=N, maxConcurrency=N or class=batch, separated by spaces")
		}
		name, value, _ := strings.Cut(field, "=")
		if seen[name] {
			return t, fmt.Errorf("%s is given twice", name)
		}
		seen[name] = true
		if err := t.set(name, value); err != nil {
			return t, fmt.Errorf("%s: %w", name, err)
		}
	}
	if t.class == model.BatchClass && !seen[tenantField] {
		return t, errors.New("class belongs to a tenant, and would apply to every key that has none; add tenant=NAME")
	}
	return t, nil
}

func (t *terms) set(name, value string) (err error) {
	switch name {
	case tenantField:
		t.tenant = value
		if !tenantName.MatchString(value) {
			return errors.New("want up to 63 letters, digits and the signs . _ @ -, starting with a letter or a digit")
		}
	case weightField:
		t.weight, err = strconv.ParseFloat(value, 64)
		if inRange := t.weight >= 1e-3 && t.weight <= 1e6; err != nil || !inRange {
			return errors.New("want a number from 0.001 to 1000000, such as 2 or 0.5")
		}
	case limitField:
		t.limit, err = strconv.Atoi(value)
		if inRange := t.limit >= 1 && t.limit <= 1e6; err != nil || !inRange {
			return errors.New("want a whole number from 1 to 1000000; leave it out for no limit")
		}
	case classField:
		t.class = value
		if value != model.BatchClass && value != model.InteractiveClass {
			return errors.New("want batch, or interactive, which is the default")
		}
	}
	return nil
}

// statements are what the lines so far have said of one tenant.
type statements struct {
	weight statement[float64]
	limit  statement[int]
	class  statement[string]
}

// A statement is a field's value, and a line that gave it.
type statement[T comparable] struct {
	value T
	line  int
}

func (s *statements) add(t terms, line int) error {
	return cmp.Or(
		s.weight.add(weightField, t.weight, line),
		s.limit.add(limitField, t.limit, line),
		s.class.add(classField, t.class, line),
	)
}

func (s *statements) tenant() model.Tenant {
	return model.Tenant{Weight: s.weight.value, MaxConcurrency: s.limit.value, Batch: s.class.value == model.BatchClass}
}

// add takes the zero value for a field that was left out.
func (s *statement[T]) add(name string, value T, line int) error {
	var none T
	switch {
	case value == none:
	case s.value == none:
		s.value, s.line = value, line
	case s.value != value:
		return fmt.Errorf("%s differs from that on line %d, which has the same tenant; give it once, or give each key a tenant of its own", name, s.line)
	}
	return nil
}
