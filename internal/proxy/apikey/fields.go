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

const tenantField, weightField, limitField = "tenant", "weight", "maxConcurrency"

var (
	fieldNames = []string{tenantField, weightField, limitField}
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

func parseFields(fields []string) (tenant string, stated model.Tenant, err error) {
	seen := map[string]bool{}
	for _, field := range fields {
		if !isField(field) {
			return "", stated, errors.New("after the key and its namespaces, want only tenant=NAME, weight=N or maxConcurrency=N, separated by spaces")
		}
		name, value, _ := strings.Cut(field, "=")
		if seen[name] {
			return "", stated, fmt.Errorf("%s is given twice", name)
		}
		seen[name] = true
		switch name {
		case tenantField:
			if tenant = value; !tenantName.MatchString(value) {
				return "", stated, errors.New("tenant: want up to 63 letters, digits and the signs . _ @ -, starting with a letter or a digit")
			}
		case weightField:
			stated.Weight, err = strconv.ParseFloat(value, 64)
			if inRange := stated.Weight >= 1e-3 && stated.Weight <= 1e6; err != nil || !inRange {
				return "", stated, errors.New("weight: want a number from 0.001 to 1000000, such as 2 or 0.5")
			}
		case limitField:
			if stated.MaxConcurrency, err = strconv.Atoi(value); err != nil || stated.MaxConcurrency < 1 || stated.MaxConcurrency > 1e6 {
				return "", stated, errors.New("maxConcurrency: want a whole number from 1 to 1000000; leave it out for no limit")
			}
		}
	}
	return cmp.Or(tenant, model.DefaultTenant), stated, nil
}

// statements are what the lines so far have said of one tenant.
type statements struct {
	weight statement[float64]
	limit  statement[int]
}

// A statement is a field's value, and a line that gave it.
type statement[T comparable] struct {
	value T
	line  int
}

func (s *statements) add(t model.Tenant, line int) error {
	return cmp.Or(s.weight.add(weightField, t.Weight, line), s.limit.add(limitField, t.MaxConcurrency, line))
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
