//go:build !race

package decision

const histories = 10_000
