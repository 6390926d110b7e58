//go:build !linux

package local

func listeners(int) []string { return nil }
