package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
)

var columns = []string{"TIMESTAMP", "ContextTokens", "GeneratedTokens"}

// An arrival is one request of a trace.
type arrival struct {
	offset         time.Duration // from the first
	prompt, answer int           // in tokens
}

// readTrace returns the requests within span of the first.
func readTrace(path string, span time.Duration) ([]arrival, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(rows) < 2 || !slices.Equal(rows[0], columns) {
		return nil, fmt.Errorf("%s: want the columns %v and at least one request", path, columns)
	}

	var arrivals []arrival
	var first time.Time
	for i, row := range rows[1:] {
		at, badTime := time.Parse(time.DateTime, row[0])
		prompt, badPrompt := strconv.ParseUint(row[1], 10, 24)
		answer, badAnswer := strconv.ParseUint(row[2], 10, 20)
		if err := errors.Join(badTime, badPrompt, badAnswer); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+2, err)
		}
		if i == 0 {
			first = at
		}
		if at.Sub(first) >= span {
			break
		}
		arrivals = append(arrivals, arrival{at.Sub(first), int(prompt), max(int(answer), 1)})
	}
	return arrivals, nil
}
