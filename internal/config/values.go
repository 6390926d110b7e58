package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A value is a flag with its own parser. Given twice, the later one wins.
type value[T any] struct {
	at    *T
	parse func(string) (T, error)
}

func define[T any](fs *pflag.FlagSet, at *T, parse func(string) (T, error), name, usage string) {
	fs.Var(value[T]{at, parse}, name, usage)
}

func (value[T]) Type() string { return "value" }

func (v value[T]) Set(text string) (err error) {
	*v.at, err = v.parse(strings.TrimSpace(text))
	return err
}

func (v value[T]) String() string {
	if list, ok := any(*v.at).([]string); ok {
		return strings.Join(list, ",")
	}
	return fmt.Sprint(*v.at)
}

func listOf(parse func(string) (string, error)) func(string) ([]string, error) {
	return func(text string) ([]string, error) {
		items := model.ParseList(text)
		if len(items) == 0 {
			return nil, errors.New("must not be empty")
		}
		for i, item := range items {
			var err error
			if items[i], err = parse(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
}

func parseText(text string) (string, error) { return text, nil }

func parseListen(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", errors.New("want host:port or :port")
	}
	return text, nil
}

func parseTarget(text string) (string, error) {
	if _, err := parseListen(text); err != nil || strings.HasPrefix(text, ":") || strings.Contains(text, "/") {
		return "", errors.New("want host:port")
	}
	return text, nil
}

func parseNamespace(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	return model.ParseLabel(text)
}

func parseClaim(text string) (string, error) {
	if _, _, err := net.SplitHostPort(text); err == nil {
		return "", errors.New("want a host without a port")
	}
	return text, nil
}

func parseRoute(text string) (string, error) {
	if text != "*" && !strings.HasPrefix(text, "/") {
		return "", errors.New("want paths such as /sleep, or *")
	}
	return strings.ToLower(strings.TrimSuffix(text, "/")), nil
}

// parseOrigin returns an origin as browsers spell it.
func parseOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
		return "", errors.New("want origins such as https://chat.example.com or http://localhost:3000, with no path or wildcard; or * for all")
	}
	return strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}
